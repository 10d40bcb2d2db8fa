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

PROCESS_START = 0.6  # the seconds that starting processes takes; short work uses threads instead
BATCH_SECONDS = 0.2  # the seconds of work in a batch
PROBES = 4  # the jobs that are timed to estimate the cost of the rest
CLUSTER_BATCH = 16  # the jobs in one Dask task
Outcomes = list[Reading | str]


def _absolute(job: Job) -> Job:
    """The job with absolute paths, since a worker may have another current folder."""
    arguments = tuple(
        argument.absolute() if isinstance(argument, Path) else argument
        for argument in job.arguments
    )
    return job._replace(path=job.path and job.path.absolute(), arguments=arguments)


def _in_parallel(
    batches: list[list[Job]], options: ReadOptions, workers: int, processes: bool
) -> Iterator[Outcomes]:
    pool = Parallel(workers, "loky" if processes else "threading", return_as="generator")
    try:
        yield from pool(delayed(run_jobs)(list(map(_absolute, jobs)), options) for jobs in batches)
    except BrokenProcessPool as error:
        raise WdesError("A worker died, most likely out of memory. Count with --jobs 1.") from error


def _in_batches(jobs: list[Job], size: int) -> list[list[Job]]:
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def _run(jobs: list[Job], given: ReadOptions) -> Iterator[Outcomes]:
    """Run the jobs, and yield their outcomes in order, a batch at a time."""
    options = replace(given, scheduler=None, classes=None, remap=None, ignore=None)
    if given.scheduler is not None:
        with connected(given.scheduler) as (_, client):
            batches = _in_batches(list(map(_absolute, jobs)), CLUSTER_BATCH)
            futures = [client.submit(run_jobs, batch, options, pure=False) for batch in batches]
            yield from (future.result() for future in futures)
        return
    # Time a few jobs and take the fastest, because the first one also loads a decoder.
    seconds_per_job = 1e-4
    done = 0
    while done < min(PROBES, len(jobs)) and (done < 2 or seconds_per_job < 1):
        started = time.perf_counter()
        outcome = run_jobs(jobs[done : done + 1], options)
        seconds = max(time.perf_counter() - started, 1e-4)
        seconds_per_job = min(seconds_per_job, seconds) if done else seconds
        done += 1
        yield outcome
    workers = cores(given.jobs)
    batches = _in_batches(jobs[done:], max(1, int(BATCH_SECONDS / seconds_per_job)))
    if workers == 1 or len(batches) < 2:
        yield from (run_jobs(batch, options) for batch in batches)
    else:
        # A daemon, such as a data loader's worker, may have no child processes.
        processes = seconds_per_job * len(jobs) > 3 * PROCESS_START and not current_process().daemon
        yield from _in_parallel(batches, options, workers, processes)


def _raise_failures(jobs: list[Job], results: list[Reading | str | None]) -> None:
    """Raise one error that names every failed job. If all failed alike, three are enough."""
    failures = [
        f"\n  {job.name}: {result}."
        for job, result in zip(jobs, results, strict=True)
        if isinstance(result, str)
    ]
    if not failures:
        return
    causes = {result for result in results if isinstance(result, str)}
    shown = failures[:3] if len(causes) == 1 and len(failures) == len(jobs) else failures
    more = f"\n  and {len(failures) - len(shown):,} more" if len(shown) < len(failures) else ""
    raise WdesError(f"{len(failures):,} of {len(jobs):,} cannot be read:{''.join(shown)}{more}")


def count_all(jobs: list[Job], options: ReadOptions) -> list[Reading]:
    """Every job's reading. If some jobs fail, the readings of the others are still cached."""
    with closing(Cache("counts", options.cache)) as cache:
        keys = [key_of(job, options) if options.cache else None for job in jobs]
        results: list[Reading | str | None] = [unpacked(key and cache.get(key)) for key in keys]
        waiting = [row for row, result in enumerate(results) if result is None]
        rows = iter(waiting)
        with bar("Counting", len(waiting), options.progress if waiting else False) as progress:
            for batch in _run([jobs[row] for row in waiting], options):
                fresh = []
                for result, row in zip(batch, rows, strict=False):
                    results[row] = result
                    key = keys[row]
                    if key and isinstance(result, Reading) and SIZED_BY_PHOTO not in result.remarks:
                        fresh.append((key, packed(result)))
                cache.put(fresh)
                progress.update(len(batch))
    _raise_failures(jobs, results)
    return [result for result in results if isinstance(result, Reading)]
