"""`ablate`."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wdes_research.calls.solving import make_problem
from wdes_research.data.dataset import Dataset
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, warn
from wdes_research.methods.execute import check
from wdes_research.problem.problem import Problem
from wdes_research.results.study import Study
from wdes_research.studies.design import Config, check_key, design, seed_list
from wdes_research.studies.running import identity, run_stored
from wdes_research.studies.store import Store, assemble
from wdes_research.studies.workers import Task
from wdes_research.support.cluster import cores
from wdes_research.support.files import PathLike
from wdes_research.support.fingerprint import fingerprint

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
        distinct.setdefault(tuple(identity(p, config.plan) for p in own), (config, own))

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
    tasks, index = _prepare(datasets, found, seed_list(seeds))
    if not tasks:
        raise WdesError("The study has no run. Give at least one dataset.")
    index |= {"factors": factors, "datasets": {name: own.hash for name, own in datasets.items()}}

    store = None if out is None else Store(out)
    if store:
        index["datasets"] = store.check(index["datasets"])
    records = run_stored(tasks, store, jobs, scheduler, progress, index)
    study = assemble(index, records)
    if store:
        store.finish(index, study)
    if len(failures := study.failures):
        warn(
            f"{len(failures):,} of {len(study.runs):,} runs failed; see study.failures. The first, "
            f"of {failures['config'].iloc[0]}: {failures['error'].iloc[0]}"
        )
    return study
