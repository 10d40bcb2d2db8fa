"""Running the counting jobs: from the cache, in threads, in processes, or on Dask."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from multiprocessing import current_process
from pathlib import Path

from joblib import Parallel, delayed
from joblib.externals.loky import BrokenProcessPool

from wdes_research._utils.cache import Cache
from wdes_research._utils.cluster import connected, cores
from wdes_research._utils.progress import bar
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.cache import SIZED_BY_PHOTO, key_of, packed, unpacked
from wdes_research.data.pixels.jobs import Job, run_jobs
from wdes_research.data.pixels.reading import Reading
from wdes_research.errors import WdesError

PROCESS_START = 0.6  # seconds; on work below about three times this, threads finish sooner
BATCH = 0.2  # seconds
PROBES = 4
Outcomes = list[Reading | str]


def _absolute(job: Job) -> Job:
    """For a worker whose current folder is not ours."""
    arguments = tuple(a.absolute() if isinstance(a, Path) else a for a in job.arguments)
    return job._replace(path=job.path and job.path.absolute(), arguments=arguments)


def _in_parallel(
    batches: list[list[Job]], options: ReadOptions, workers: int, processes: bool
) -> Iterator[Outcomes]:
    pool = Parallel(workers, "loky" if processes else "threading", return_as="generator")
    try:
        yield from pool(delayed(run_jobs)(list(map(_absolute, jobs)), options) for jobs in batches)
    except BrokenProcessPool as error:
        raise WdesError("A worker died, most likely out of memory. Count with --jobs 1.") from error


def _batches(jobs: list[Job], given: ReadOptions) -> Iterator[Outcomes]:
    """The outcomes, in order."""
    options = replace(given, scheduler=None, classes=None, remap=None, ignore=None)
    if given.scheduler is not None:
        with connected(given.scheduler) as (_, client):
            batches = [list(map(_absolute, jobs[n : n + 16])) for n in range(0, len(jobs), 16)]
            futures = [client.submit(run_jobs, batch, options, pure=False) for batch in batches]
            yield from (future.result() for future in futures)
        return
    each, done = 1e-4, 0
    # The first also loads a decoder, so it is the fastest of a few that tells their cost.
    while done < min(PROBES, len(jobs)) and (done < 2 or each < 1):
        started = time.perf_counter()
        outcome = run_jobs(jobs[done : done + 1], options)
        seconds = max(time.perf_counter() - started, 1e-4)
        each, done = min(each, seconds) if done else seconds, done + 1
        yield outcome
    size, workers = max(1, int(BATCH / each)), cores(given.jobs)
    batches = [jobs[n : n + size] for n in range(done, len(jobs), size)]
    if workers == 1 or len(batches) < 2:
        yield from (run_jobs(batch, options) for batch in batches)
    else:
        # A daemon, such as a data loader's worker, may have no child processes.
        processes = each * len(jobs) > 3 * PROCESS_START and not current_process().daemon
        yield from _in_parallel(batches, options, workers, processes)


def count_all(jobs: list[Job], options: ReadOptions) -> list[Reading]:
    """Every job's reading, or an error that names all that failed. The rest stay in the cache."""
    with closing(Cache("counts", options.cache)) as cache:
        keys = [key_of(job, options) if options.cache else None for job in jobs]
        results: list[Reading | str | None] = [unpacked(key and cache.get(key)) for key in keys]
        waiting = [n for n, result in enumerate(results) if result is None]
        rows = iter(waiting)
        with bar("Counting", len(waiting), options.progress if waiting else False) as progress:
            for batch in _batches([jobs[n] for n in waiting], options):
                fresh = []
                for result, n in zip(batch, rows, strict=False):
                    results[n] = result
                    key = keys[n]
                    if key and isinstance(result, Reading) and SIZED_BY_PHOTO not in result.remarks:
                        fresh.append((key, packed(result)))
                cache.put(fresh)
                progress.update(len(batch))
    faults = [
        f"\n  {j.name}: {r}." for j, r in zip(jobs, results, strict=True) if isinstance(r, str)
    ]
    if faults:
        causes = {result for result in results if isinstance(result, str)}
        shown = faults[:3] if len(causes) == 1 and len(faults) == len(jobs) else faults
        more = f"\n  and {len(faults) - len(shown):,} more" if len(shown) < len(faults) else ""
        raise WdesError(f"{len(faults):,} of {len(jobs):,} cannot be read:{''.join(shown)}{more}")
    return [result for result in results if isinstance(result, Reading)]
