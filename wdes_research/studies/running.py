"""Running each task once: what a run is known by, and resuming from a store."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.fingerprint import Fingerprint, package_digest
from wdes_research._utils.progress import bar
from wdes_research.errors import listing, warn
from wdes_research.request.problem import Problem
from wdes_research.request.starts import given_starts
from wdes_research.search.config import Config
from wdes_research.studies.analysis.runs import compact
from wdes_research.studies.store import Store
from wdes_research.studies.workers import Task, run_all


def identity(problem: Problem, plan: Config) -> Fingerprint:
    """A hash of all that decides a run but its seed. Files count by what was read from them."""
    initial, space = plan.initial, problem.space
    if not isinstance(initial, Component):
        starts = [problem.encode(genes).tobytes() for genes in given_starts(initial, problem)]
        plan = replace(plan, initial=starts)
    # Only a user's function can see the metadata, the groups' names, and the order of the rows.
    seen = problem if plan.plugins or plan.callbacks else None
    arrays = (space.units, space.pinned, space.class_weights, *space.covariates[1:])
    constraints = [repr(space.parts), space.tolerance, *(array.tobytes() for array in arrays)]
    rounds = problem.separation
    return Fingerprint([package_digest(), problem.data.hash, constraints, rounds, seen, plan])


def is_doubtful(identified: Fingerprint, label: str) -> bool:
    """Whether stored runs could be stale without the hash showing it. If so, that is said."""
    if identified.unseen:
        warn(
            f"The stored runs of {label} are made again, since there is no telling whether this "
            f"has changed: {listing(dict.fromkeys(identified.unseen), 3)}. Pass such values in as "
            "parameters, and the runs are reused."
        )
    return bool(identified.unseen)


def run_stored(
    tasks: list[Task],
    store: Store | None,
    jobs: int,
    scheduler: Any,
    progress: bool | None,
    doubts: Mapping[str, tuple[Fingerprint, str]],
) -> dict[str, Any]:
    """Each task's record, by its key. Only those that the store lacks, or that failed, are run.

    `doubts` has each task's identity and label, by its key.
    """
    records = {}
    if store:
        stored = {task.key: store.get(task.key) for task in tasks}
        records = {key: run for key, run in stored.items() if run and run["error"] is None}
        stale = {doubt for doubt in set(map(doubts.__getitem__, records)) if is_doubtful(*doubt)}
        records = {key: compact(run) for key, run in records.items() if doubts[key] not in stale}
    pending = list({task.key: task for task in tasks if task.key not in records}.values())
    with bar("Runs", len(pending), progress) as shown:
        for key, record in run_all(pending, jobs, scheduler):
            records[key] = compact(record)
            if store:
                store.put(key, record)
            shown.update()
    return records
