"""`ablate`."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from wdes_research._utils.cluster import cores
from wdes_research._utils.files import PathLike
from wdes_research._utils.fingerprint import Fingerprint, fingerprint
from wdes_research._utils.inputs import Guard, recording
from wdes_research.data.dataset import Dataset
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, warn
from wdes_research.fitness.objective import as_metrics
from wdes_research.fitness.specs import FitnessSpec, metric_specs
from wdes_research.problem.profile import LABELS
from wdes_research.request.keywords import StudyKeywords
from wdes_research.request.problem import Problem, say_left_out
from wdes_research.results.records import plain
from wdes_research.search.execution import check
from wdes_research.solution import make_problem
from wdes_research.studies.analysis.indicators import read_fronts
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.design import Configuration, check_key, design, seed_list
from wdes_research.studies.recipes import plugin_sources, recipe_of, starts_of
from wdes_research.studies.running import identity, run_stored
from wdes_research.studies.store import Store
from wdes_research.studies.workers import Task

OWN_OPTIONS = (
    "seeds",
    "grid",
    "vary",
    "configs",
    "metrics",
    "reference_front",
    "out",
    "jobs",
    "scheduler",
    "progress",
)


def named_datasets(data: Any, reading: dict[str, Any]) -> dict[str, Dataset]:
    """One dataset, or a list or dict of them, by name."""
    if isinstance(data, Mapping):
        return {str(name): as_dataset(source, **reading) for name, source in data.items()}
    several = isinstance(data, list | tuple) and all(
        isinstance(d, Dataset | str | os.PathLike) for d in data
    )
    loaded = [as_dataset(source, **reading) for source in (data if several else [data])]
    named = {Path(dataset.name).stem: dataset for dataset in loaded}
    if len(named) < len(loaded):
        raise WdesError("Two datasets have one name. Give them as a dict from name to dataset.")
    return named


class Prepared(NamedTuple):
    """A study before it runs."""

    tasks: list[Task]
    design: dict[str, Any]
    problems: dict[str, Problem]
    doubts: dict[str, tuple[Fingerprint, str]]


def _distinct(
    datasets: dict[str, Dataset], configs: list[Configuration], problems: dict[str, Problem]
) -> list[tuple[Configuration, list[tuple[Problem, Fingerprint]]]]:
    """Each configuration with its problems. Those that come to the same thing count once."""
    distinct: dict[tuple[str, ...], tuple[Configuration, list[tuple[Problem, Fingerprint]]]] = {}
    for config in configs:
        posed = []
        for name, data in datasets.items():
            several = config.fitness if config.plan.fitness[1:] else ""
            if (key := fingerprint([name, config.options, several])) not in problems:
                problems[key] = make_problem(data, config.plan, config.options, uses_all=False)
            check(problems[key], config.plan)
            posed.append((problems[key], identity(problems[key], config.plan)))
        label = config.label.partition(", ")[0] if config.named else ""
        distinct.setdefault(
            (label, *(identified.digest for _, identified in posed)), (config, posed)
        )
    return list(distinct.values())


def prepare(
    datasets: dict[str, Dataset],
    configs: list[Configuration],
    seeds: list[int],
    made: dict[str, Problem],
) -> Prepared:
    """Every run, and the study's index. `made` keeps the problems for the next call."""
    distinct, prepared = (
        _distinct(datasets, configs, made),
        Prepared([], {"configs": [], "runs": []}, {}, {}),
    )
    labels: Counter[str] = Counter()
    for config, _ in distinct:
        labels[config.label] += 1
        label = config.label + (f" #{labels[config.label]}" if labels[config.label] > 1 else "")
        names = {"label": label, "full_label": config.full_label, "method": str(config.plan.method)}
        prepared.design["configs"].append(
            {
                **names,
                "fitness": config.fitness,
                "levels": config.levels,
                "plan": recipe_of(config.plan),
            }
        )
    keys = {
        problem: fingerprint(problem)[:24]
        for problem in {p for _, pairs in distinct for p, _ in pairs}
    }
    for d, name in enumerate(datasets):
        for number, (config, posed) in enumerate(distinct):
            problem, identified = posed[d]
            prepared.problems[keys[problem]] = problem
            if starts := starts_of(problem, config.plan):
                prepared.design["configs"][number].setdefault("starts", {})[name] = starts
            for seed in seeds:
                key = f"{identified.digest[:24]}-{seed}"
                prepared.tasks.append(Task(key, problem, config.plan, seed))
                prepared.doubts[key] = identified, config.label
                entry = {"key": key, "dataset": name, "config": number, "seed": seed}
                prepared.design["runs"].append({**entry, "problem": keys[problem]})
    return prepared


def _metrics(
    metrics: Any, configs: list[Configuration], problems: Iterable[Problem]
) -> list[FitnessSpec]:
    """Those asked for, and the objectives of fronts, to set single splits against them."""
    asked = list(metric_specs(metrics))
    for problem in problems:
        as_metrics(problem, asked)  # so that a faulty one shows before the work
    fronts = [config.plan.fitness for config in configs if config.plan.fitness[1:]]
    shared = fronts[0] if 0 < len(fronts) < len(configs) else ()
    return list({str(spec): spec for spec in (*shared, *asked)}.values())


def _objectives(configs: list[Configuration]) -> list[str]:
    """Those of the study's fronts, if it has any."""
    kinds = {tuple(map(str, config.plan.fitness)) for config in configs if config.plan.fitness[1:]}
    if len(kinds) > 1:
        raise WdesError(
            "One reference front cannot rate fronts of different objectives. Give them one fitness."
        )
    return list(next(iter(kinds), ()))


def conduct(
    datasets: dict[str, Dataset],
    configs: list[Configuration],
    factors: list[str],
    seeds: list[int],
    metrics: Any,
    reference_front: Any = None,
    *,
    known: dict[str, Any] | None = None,
    **how: Any,
) -> Study:
    """Run a design. `how` holds `out`, `jobs`, `scheduler` and `progress`.

    `known` holds the records of runs that were made before, and gains these.
    """
    if how["jobs"] is not None and how["scheduler"] is not None:
        raise WdesError("Give either jobs or scheduler, not both.")
    jobs, records = cores(how["jobs"]), {} if known is None else known
    tasks, index, problems, doubts = prepare(datasets, configs, seeds, {})
    if not tasks:
        raise WdesError("The study has no run. Give at least one dataset.")
    if not records:
        say_left_out(problems.values())
    index |= {"factors": factors, "datasets": {name: data.hash for name, data in datasets.items()}}
    asked = _metrics(metrics, configs, problems.values())
    with recording() as read:
        if reference_front is not None:
            index["reference_fronts"] = read_fronts(
                reference_front, list(datasets), _objectives(configs)
            )
    store = None if how["out"] is None else Store(how["out"])
    if store:
        guard = Guard(read, *(problem.data.origin.inputs for problem in problems.values()))
        index["datasets"] = store.check(index["datasets"], guard)
        store.begin(index)
        store.keep_sources(plugin_sources(configs))
        for key, problem in problems.items():
            store.keep(key, problem)
    waiting = [task for task in tasks if task.key not in records]
    records |= run_stored(waiting, store, jobs, how["scheduler"], how["progress"], doubts)
    study = Study(index, records, problems.__getitem__).score(asked)
    if store:
        keys, added = [entry["key"] for entry in index["runs"]], study.metrics[len(LABELS) :]
        columns = plain(study.runs[added]).items()
        scores = {name: dict(zip(keys, values, strict=True)) for name, values in columns}
        store.finish({**index, "scores": scores}, study)
    return study


def ablate(
    data: Any,
    folds: int | None = None,
    *,
    method: Any = None,
    seeds: Any = 30,
    grid: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    configs: list[Mapping[str, Any]] | Mapping[str, Mapping[str, Any]] | None = None,
    metrics: Any = None,
    reference_front: Any = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **options: Unpack[StudyKeywords],
) -> Study:
    """Run every configuration on every dataset with the same seeds.

    Parameters
    ----------
    data : Dataset, path, or a list or dict of them
        The datasets.
    folds : int, optional
        The number of folds; 5 if no parts are given.
    method : str, function or class, optional
        The method of the configurations that name none.
    seeds : int or list of int, default 30
        How many seeds each configuration gets, or which.
    grid : dict of lists, optional
        Every combination of these values. A key such as "selection.size" sets a component's
        parameter.
    vary : dict of lists, optional
        The base, and then one factor at a time.
    configs : list or dict of dicts, optional
        Configurations, with names if it is a dict.
    metrics : list, optional
        Further fitness functions on which every run is scored.
    reference_front : DataFrame, path or dict of them, optional
        What IGD+ and epsilon are measured against; by dataset, if there are several. By default it
        is the best points of all runs, which change with the configurations.
    out : path, optional
        A folder in which each run is stored as it ends, so that it is never repeated.
    jobs : int, optional
        The cores to use; all by default.
    scheduler : str, Client or cluster, optional
        A Dask cluster to run on, in place of `jobs`.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **options
        Keywords of `split`, which form the base of every configuration.

    Returns
    -------
    Study
        The runs.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> configs = {"chance": {"method": "best_of_random"}, "paper": {"method": "wdes"}}
    >>> study = wdes.ablate(data, 2, configs=configs, evaluations=200, seeds=3, jobs=1)
    >>> len(study.runs)
    6
    """
    reading = {name: value for name, value in options.items() if name in READ_OPTIONS}
    base = {name: value for name, value in options.items() if name not in READ_OPTIONS}
    for key in base:
        check_key(key, (*OWN_OPTIONS, *READ_OPTIONS))
    planned, factors = design({"folds": folds, "method": method, **base}, grid, vary, configs)
    how = {"out": out, "jobs": jobs, "scheduler": scheduler, "progress": progress}
    datasets = named_datasets(data, reading)
    study = conduct(datasets, planned, factors, seed_list(seeds), metrics, reference_front, **how)
    for note in study.notes:
        warn(note)
    if len(failures := study.failures):
        warn(
            f"{len(failures):,} of {len(study.runs):,} runs failed; see study.failures. The first, "
            f"of {failures['config'].iloc[0]}: {failures['error'].iloc[0]}"
        )
    return study
