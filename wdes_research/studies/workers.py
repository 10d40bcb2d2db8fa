"""Running tasks in this process, in joblib's workers, or on a Dask cluster."""

import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle
from joblib import Parallel, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import get_active_backend

from wdes_research._utils.cluster import connected
from wdes_research._utils.component import ends_a_trial
from wdes_research._utils.fingerprint import Fingerprint
from wdes_research.data.splits.stored import write_partition
from wdes_research.errors import WdesError, WdesWarning
from wdes_research.request.problem import Problem
from wdes_research.request.starts import ordered_starts
from wdes_research.search.config import Config
from wdes_research.search.execution import execute, precompile
from wdes_research.solution import genes_of_result, result_of, with_inner_folds
from wdes_research.studies.analysis.encoding import pack
from wdes_research.studies.analysis.traces import FrontLog, pack_moves

Outcome = tuple[str, dict[str, Any]]
WORKER_DIED = {"error": "The worker process died: it ran out of memory, or a plug-in crashed it."}
BATCH = 8  # runs per worker, on a backend that returns nothing until all have ended


class Task(NamedTuple):
    """One run that is still to be made."""

    key: str
    problem: Problem
    plan: Config
    seed: int
    label: str = ""
    unseen: tuple[str, ...] = ()  # what may have changed without its key showing that


def _record(task: Task) -> dict[str, Any]:
    """Make a run, and return all that a study stores of it."""
    problem = task.problem
    plan = task.plan
    front_log = FrontLog()
    if len(plan.fitness) > 1:
        callbacks = (*plan.callbacks, front_log)
        plan = replace(plan, callbacks=callbacks)
    run = execute(problem, plan, ordered_starts(plan.initial, problem), task.seed)
    if run.meter.interrupted:
        raise KeyboardInterrupt  # half a run must not be stored as a whole one
    result = result_of(run, problem, task.plan, task.seed)
    assert result.trace is not None
    front = [result.pick(row) for row in range(len(run.front or ()))]
    inner = with_inner_folds(result, problem, task.plan).partition.inner
    in_python = [annealer.in_python for annealer in run.tools.local_search.annealers.values()]
    # A fitness in Python gets fewer moves, which matters only if no time limit sets the budget.
    is_budget_affected = task.plan.time_limit is None and bool(in_python)
    return {
        "error": None,
        "metrics": result.metrics,
        "objectives": result.objectives,
        "values": result.values,
        "violations": result.violations,
        "terms": result.terms,
        "seconds": result.seconds,
        "stopped": result.stopped,
        "settings": result.settings,
        "versions": result.versions,
        "proof": result.proof,
        "warnings": result.warnings,
        "columns": list(result.history),
        "history": pack(result.history.to_numpy(float)),
        "trace_columns": list(result.trace),
        "trace": pack(result.trace.to_numpy(float)),
        "moves": None if front else pack_moves(run.trace.moves),
        "front_log": front_log.packed() if front else None,
        "split": pack(genes_of_result(result, problem)),
        "inner": {str(fold): write_partition(partition) for fold, partition in inner.items()},
        "front": [point.values for point in front],
        "front_splits": [pack(genes_of_result(point, problem)) for point in front],
        "reference_point": run.front.reference_point.tolist() if run.front else None,
        "references": result.references,
        "in_python": any(in_python) if is_budget_affected else None,
    }


def _run(task: Task) -> Outcome:
    try:
        return task.key, _record(task)
    except Exception as error:
        if ends_a_trial(error):
            raise
        if isinstance(error, WdesError):
            return task.key, {"error": str(error)}
        return task.key, {"error": f"{type(error).__name__}: {error}"}


# A worker is sent the same problem for many runs. Keeping the object also keeps its cached tables.
_unpickle_problem = functools.lru_cache(4)(cloudpickle.loads)


def _run_packed(key: str, parent_pid: int, problem: bytes, plan: bytes, seed: int) -> Outcome:
    unpickled, modules = cloudpickle.loads(plan)
    if os.getpid() != parent_pid:
        warnings.filterwarnings("ignore", category=WdesWarning)  # the parent has given them once
        sys.modules.update(modules)  # a worker outlives a study, and may hold older copies
    return _run(Task(key, _unpickle_problem(problem), unpickled, seed))


def _pickled(plan: Config) -> bytes:
    """A plan with the user's modules as they are now, since a worker may not find them."""
    modules = Fingerprint(plan).modules
    with ExitStack() as stack:
        for name in modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, modules[name])
        return cloudpickle.dumps((plan, modules))


def _packed(tasks: list[Task]) -> dict[str, tuple[Any, ...]]:
    """The arguments of `_run_packed` for each task, by its key.

    Problems and plans are pickled here, so that every kind of worker gets the same bytes.
    """
    pickles: dict[int, bytes] = {}

    def pickle_once(part: Any, pickle: Callable[[Any], bytes]) -> bytes:
        if id(part) not in pickles:
            try:
                pickles[id(part)] = pickle(part)
            except Exception as error:
                raise WdesError(
                    f"A plug-in cannot be sent to a worker ({error}). Run with jobs=1."
                ) from error
        return pickles[id(part)]

    calls = {}
    for task in tasks:
        problem = pickle_once(task.problem, cloudpickle.dumps)
        plan = pickle_once(task.plan, _pickled)
        calls[task.key] = (task.key, os.getpid(), problem, plan, task.seed)
    return calls


def _on_joblib(tasks: list[Task], jobs: int) -> Iterator[Outcome]:
    pending = _packed(tasks)
    streams = get_active_backend()[0].supports_return_generator

    def run_batch(calls: list[Any]) -> Iterator[Outcome]:
        return_as = "generator_unordered" if streams else "list"
        parallel = Parallel(jobs, return_as=return_as, batch_size=1)
        for key, record in parallel(delayed(_run_packed)(*call) for call in calls):
            del pending[key]
            yield key, record

    batch_size = len(pending) if streams else BATCH * jobs
    while pending:
        try:
            yield from run_batch(list(pending.values())[:batch_size])
        except TerminatedWorkerError:
            # When a worker dies, all runs under way are lost. Repeating them one by one shows
            # which of them killed it.
            for key in list(pending)[: 2 * jobs]:
                try:
                    yield from run_batch([pending[key]])
                except TerminatedWorkerError:
                    del pending[key]
                    yield key, WORKER_DIED


def _on_dask(tasks: list[Task], scheduler: Any) -> Iterator[Outcome]:
    with connected(scheduler) as (distributed, client):
        calls = _packed(tasks)
        keys = {client.submit(_run_packed, *call, pure=False): key for key, call in calls.items()}
        try:
            for future in distributed.as_completed(keys, loop=client.loop):
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    yield keys[future], WORKER_DIED
        finally:
            if client.status == "running":
                client.cancel(list(keys))


def run_all(tasks: list[Task], jobs: int, scheduler: Any) -> Iterator[Outcome]:
    """Each task's key and record, as it ends. A run that fails gives a record of its error."""
    if scheduler is not None or jobs > 1:
        # Compiling here spares each worker from doing it.
        one_of_each = {(id(task.problem), id(task.plan)): task for task in tasks}
        for task in one_of_each.values():
            with suppress(WdesError):  # the runs themselves will report the error
                precompile(task.problem, task.plan)
    if scheduler is not None and tasks:
        return _on_dask(tasks, scheduler)
    if jobs > 1 and len(tasks) > 1:
        return _on_joblib(tasks, jobs)
    return map(_run, tasks)
