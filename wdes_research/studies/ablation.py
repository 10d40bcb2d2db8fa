"""`ablate`."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from wdes_research.calls.solving import make_problem
from wdes_research.cluster import cores
from wdes_research.data.dataset import Dataset
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.data.splits import pairs_of
from wdes_research.errors import WdesError, warn, whole
from wdes_research.files import PathLike
from wdes_research.fingerprint import fingerprint
from wdes_research.methods.execute import check, warm_up
from wdes_research.methods.plan import Plan
from wdes_research.problem.problem import Problem
from wdes_research.progress import bar
from wdes_research.results.study import Study
from wdes_research.studies.design import Config, check_key, design
from wdes_research.studies.store import Store, assemble
from wdes_research.studies.workers import Task, run_all
from wdes_research.version import __version__

OWN_OPTIONS = ("seeds", "grid", "vary", "configs", "out", "jobs", "scheduler", "progress")


def _datasets(data: Any, reading: dict[str, Any]) -> dict[str, Dataset]:
    if isinstance(data, Mapping):
        return {str(name): as_dataset(own, **reading) for name, own in data.items()}
    several = isinstance(data, list) and all(
        isinstance(d, Dataset | str | os.PathLike) for d in data
    )
    loaded = [as_dataset(own, **reading) for own in (data if several else [data])]
    named = {Path(own.name).stem: own for own in loaded}
    if len(named) < len(loaded):
        raise WdesError("Two datasets have one name. Give them as a dict from name to dataset.")
    return named


def _seeds(seeds: Any) -> list[int]:
    if not hasattr(seeds, "__iter__") or isinstance(seeds, str):
        return list(range(whole("seeds", seeds, 1)))
    return list(dict.fromkeys(whole("A seed", seed, 0) for seed in seeds))


def _identity(problem: Problem, plan: Plan) -> str:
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


def _prepare(
    datasets: dict[str, Dataset], configs: list[Config], seeds: list[int]
) -> tuple[list[Task], dict[str, Any]]:
    """Every run, and the study's index. Configurations that come to the same thing run once."""
    problems: dict[str, Problem] = {}
    distinct: dict[tuple[str, ...], tuple[Config, list[Problem]]] = {}
    for config in configs:
        own = []
        for name, data in datasets.items():
            key = fingerprint(
                [name, config.options, config.fitness if config.plan.fitness[1:] else ""]
            )
            if key not in problems:
                problems[key] = make_problem(data, config.plan, config.options)
            check(problems[key], config.plan)
            own.append(problems[key])
        distinct.setdefault(tuple(_identity(p, config.plan) for p in own), (config, own))

    index: dict[str, Any] = {"configs": [], "runs": []}
    labels: Counter[str] = Counter()
    for config, _ in distinct.values():
        labels[config.label] += 1
        label = config.label + (f" #{labels[config.label]}" if labels[config.label] > 1 else "")
        names = {"method": str(config.plan.method), "fitness": config.fitness}
        index["configs"].append({"label": label, **names, "levels": config.levels})
    tasks = {}
    for d, name in enumerate(datasets):
        for number, (identities, (config, own)) in enumerate(distinct.items()):
            for seed in seeds:
                key = f"{identities[d][:24]}-{seed}"
                tasks[key] = Task(key, own[d], config.plan, seed)
                index["runs"].append({"key": key, "dataset": name, "config": number, "seed": seed})
    return list(tasks.values()), index


def ablate(
    data: Any,
    folds: int | None = None,
    *,
    method: Any = None,
    seeds: Any = 30,
    grid: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    configs: list[Mapping[str, Any]] | None = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Run every configuration on every dataset with the same seeds.

    `data` is one dataset, or a list or dict of them. Configurations come from `grid` (every
    combination), `vary` (one factor at a time from the base) and `configs` (a list); a key such
    as "selection.size" sets a component's parameter. Other keywords are those of `split`, and
    form the base. With `out`, each run is stored as it ends and never repeated. Runs use `jobs`
    processes (all cores by default), or a Dask `scheduler` (an address or a client).
    """
    reading = {name: options.pop(name) for name in READ_OPTIONS if name in options}
    for key in options:
        check_key(key, (*OWN_OPTIONS, *READ_OPTIONS))
    if jobs is not None and scheduler is not None:
        raise WdesError("Give either jobs or scheduler, not both.")
    jobs = cores(jobs)
    found, factors = design({"folds": folds, "method": method, **options}, grid, vary, configs)
    datasets = _datasets(data, reading)
    tasks, index = _prepare(datasets, found, _seeds(seeds))
    if not tasks:
        raise WdesError("The study has no run. Give at least one dataset and one seed.")
    index |= {"factors": factors, "datasets": {name: own.hash for name, own in datasets.items()}}

    store, records = None if out is None else Store(out), {}
    if store:
        index["datasets"] = store.check(index["datasets"])
        stored = {task.key: store.get(task.key) for task in tasks}
        records = {key: run for key, run in stored.items() if run and run["error"] is None}
        store.begin(index)
    pending = [task for task in tasks if task.key not in records]
    if pending:
        warm_up()  # here, so that the workers find the kernels on disk
    with bar("Runs", len(pending), progress) as shown:
        for key, record in run_all(pending, jobs, scheduler):
            records[key] = record
            if store:
                store.put(key, record)
            shown.update()
    study = assemble(index, records)
    if store:
        store.finish(study)
    if len(failures := study.failures):
        warn(
            f"{len(failures):,} of {len(study.runs):,} runs failed; see study.failures. The first, "
            f"of {failures['config'].iloc[0]}: {failures['error'].iloc[0]}"
        )
    return study
