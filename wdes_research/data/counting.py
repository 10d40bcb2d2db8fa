"""Running the counting jobs: from the cache, in threads, in processes, or on Dask."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError

from wdes_research.cluster import connected
from wdes_research.data.cache import Cache, stamp
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.jobs import Job, run_jobs
from wdes_research.data.pixels.reading import Reading
from wdes_research.errors import WdesError
from wdes_research.progress import bar

PROCESS_START = 0.6  # seconds; on work below about three times this, threads finish sooner
BATCH = 0.1  # seconds
PROBES = 4


def _absolute(job: Job) -> Job:
    """For a worker whose current folder is not ours."""
    arguments = tuple(a.absolute() if isinstance(a, Path) else a for a in job.arguments)
    return job._replace(path=job.path and job.path.absolute(), arguments=arguments)


def _batches(jobs: list[Job], given: ReadOptions) -> Iterator[list[Reading | str]]:
    """The outcomes, in order."""
    options = replace(given, scheduler=None, classes=None, remap=None, ignore=None)
    each, done = 1e-4, 0
    # The first also loads a decoder, so it is the fastest of a few that tells their cost.
    while done < min(PROBES, len(jobs)) and given.scheduler is None and (done < 2 or each < 1):
        started = time.perf_counter()
        outcome = run_jobs(jobs[done : done + 1], options)
        seconds = max(time.perf_counter() - started, 1e-4)
        each, done = min(each, seconds) if done else seconds, done + 1
        yield outcome
    size = 16 if given.scheduler is not None else max(1, int(BATCH / each))
    in_processes = each * len(jobs) > 3 * PROCESS_START
    workers = cpu_count() if given.jobs in (None, -1) else given.jobs
    if given.scheduler is not None or (in_processes and workers != 1):
        jobs = list(map(_absolute, jobs))
    batches = [jobs[n : n + size] for n in range(done, len(jobs), size)]
    if given.scheduler is not None:
        with connected(given.scheduler) as (_, client):
            futures = [client.submit(run_jobs, batch, options, pure=False) for batch in batches]
            yield from (future.result() for future in futures)
        return
    run = Parallel(
        workers,
        backend="loky" if in_processes else "threading",
        return_as="generator",
        batch_size=1,
    )
    try:
        yield from run(delayed(run_jobs)(batch, options) for batch in batches)
    except TerminatedWorkerError as error:
        raise WdesError("A worker died, most likely out of memory. Count with --jobs 1.") from error


def count_all(jobs: list[Job], source: Path, options: ReadOptions) -> list[Reading]:
    """Every job's reading, or an error that names all that failed. The rest stay in the cache."""
    with closing(Cache(source if options.cache else None)) as cache:
        stamps = [stamp(job, options) if options.cache else None for job in jobs]
        results: list[Reading | str | None] = list(map(cache.get, jobs, stamps))
        waiting = [n for n, result in enumerate(results) if result is None]
        rows = iter(waiting)
        with bar("Counting", len(waiting), options.progress if waiting else False) as progress:
            for batch in _batches([jobs[n] for n in waiting], options):
                fresh = []
                for result, n in zip(batch, rows, strict=False):
                    results[n] = result
                    if isinstance(result, Reading) and (own := stamps[n]):
                        fresh.append((jobs[n], own, result))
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
