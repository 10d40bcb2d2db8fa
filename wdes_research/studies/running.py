"""Running each task once: what a run is known by, and resuming from a store."""

from dataclasses import replace
from typing import Any

from wdes_research.data.splits.reading import pairs_of
from wdes_research.methods.execute import warm_up
from wdes_research.methods.plan import Plan
from wdes_research.problem.problem import Problem
from wdes_research.studies.store import Store
from wdes_research.studies.workers import Task, run_all
from wdes_research.support.fingerprint import fingerprint
from wdes_research.support.progress import bar
from wdes_research.version import __version__


def identity(problem: Problem, plan: Plan) -> str:
    """A hash of all that decides a run but its seed. Files count by what was read from them."""
    initial = plan.settings.initial
    if not (isinstance(initial, str) and initial in ("random", "ips")):
        plan = replace(
            plan, settings=replace(plan.settings, initial=pairs_of(initial, problem.ids))
        )
    # Only a user's function can see the metadata, and the order of the rows.
    seen = [problem.ids, problem.metadata.to_csv()] if plan.plugins else None
    twin = problem._in_id_order()
    arrays = (twin.units, twin.pinned, twin.class_weights, twin._covariates, twin._owners)
    constraints = [twin._parts, twin._tolerance, *(array.tobytes() for array in arrays)]
    return fingerprint([__version__, problem.data.hash, constraints, seen, plan])


def run_stored(
    tasks: list[Task],
    store: Store | None,
    jobs: int,
    scheduler: Any,
    progress: bool | None,
    index: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Each task's record, by its key. Only those that the store lacks, or that failed, are run."""
    records = {}
    if store:
        stored = {task.key: store.get(task.key) for task in tasks}
        records = {key: run for key, run in stored.items() if run and run["error"] is None}
        store.begin(index)
    pending = list({task.key: task for task in tasks if task.key not in records}.values())
    if pending:
        warm_up()  # here, so that the workers find the kernels on disk
    with bar("Runs", len(pending), progress) as shown:
        for key, record in run_all(pending, jobs, scheduler):
            records[key] = record
            if store:
                store.put(key, record)
            shown.update()
    return records
