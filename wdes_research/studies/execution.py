"""Running each task only once: a run is filed under a hash, and a stored one is reused."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from wdes_research._utils.cluster import cores
from wdes_research._utils.component import Component
from wdes_research._utils.fingerprint import Fingerprint, package_digest
from wdes_research._utils.progress import bar
from wdes_research.errors import WdesError, listing, warn
from wdes_research.request.problem import Problem
from wdes_research.request.starts import given_starts
from wdes_research.search.config import Config
from wdes_research.studies.analysis.runs import Record, compact
from wdes_research.studies.store import Store
from wdes_research.studies.workers import Task, run_all

LIVE = "live"


@dataclass(frozen=True)
class Execution:
    """Where runs are made, and what is shown meanwhile. None of it changes a result."""

    jobs: int | None = None
    scheduler: Any = None
    progress: bool | str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.scheduler is not None:
            raise WdesError("Give either jobs or scheduler, not both.")
        if isinstance(self.progress, str) and self.progress != LIVE:
            raise WdesError(f"progress must be True, False or 'live', not {self.progress!r}.")
        cores(self.jobs)

    @property
    def shows_bar(self) -> bool | None:
        """Whether to show a progress bar. None means: only if the work proves slow."""
        return None if isinstance(self.progress, str) else self.progress


def run_fingerprint(problem: Problem, plan: Config) -> Fingerprint:
    """A hash of all that decides a run but its seed. Files count by what was read from them."""
    initial = plan.initial
    space = problem.space
    if not isinstance(initial, Component):
        starts = [problem.encode(genes).tobytes() for genes in given_starts(initial, problem)]
        plan = replace(plan, initial=starts)
    # Only a user's function can see the metadata, the groups' names, and the order of the rows.
    seen_by_plugins = problem if plan.plugins or plan.callbacks else None
    arrays = (space.units, space.pinned, space.class_weights, *space.covariates[1:])
    constraints = [repr(space.parts), space.tolerance, *(array.tobytes() for array in arrays)]
    return Fingerprint(
        [
            package_digest(),
            problem.data.hash,
            constraints,
            problem.separation,
            seen_by_plugins,
            plan,
        ]
    )


def task_of(problem: Problem, plan: Config, seed: int, hashed: Fingerprint, label: str) -> Task:
    """A run, filed under the hash that `run_fingerprint` gave."""
    unseen = tuple(dict.fromkeys(hashed.unseen))
    return Task(f"{hashed.digest[:24]}-{seed}", problem, plan, seed, label, unseen)


def _reusable(tasks: list[Task], store: Store) -> dict[str, Record]:
    """The stored runs that ended well, unless they could be stale without the hash showing it."""
    records = {}
    stale = {}
    for task in tasks:
        record = store.get(task.key)
        if record is None or record["error"] is not None:
            continue
        if task.unseen:
            stale[task.label] = task.unseen
        else:
            records[task.key] = compact(record)
    for label, unseen in stale.items():
        warn(
            f"The stored runs of {label} are made again, since there is no telling whether this "
            f"has changed: {listing(unseen, 3)}. Pass such values in as parameters, and the runs "
            "are reused."
        )
    return records


def run_stored(
    tasks: list[Task],
    store: Store | None,
    execution: Execution,
    on_end: Callable[[str, Record], None] = lambda key, record: None,
) -> dict[str, Record]:
    """Each task's record, by its key. Only those that the store lacks, or that failed, are run.

    `on_end` is given each key and record as soon as it is there.
    """
    records = _reusable(tasks, store) if store else {}
    for key, record in records.items():
        on_end(key, record)
    pending_by_key = {task.key: task for task in tasks if task.key not in records}
    pending = list(pending_by_key.values())
    with bar("Runs", len(pending), execution.shows_bar) as progress_bar:
        for key, record in run_all(pending, cores(execution.jobs), execution.scheduler):
            records[key] = compact(record)
            if store:
                store.put(key, record)
            on_end(key, records[key])
            progress_bar.update()
    return records
