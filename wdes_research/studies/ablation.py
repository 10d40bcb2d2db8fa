"""`ablate`: running every configuration of a design on every dataset and seed."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from wdes_research._utils.files import PathLike
from wdes_research._utils.fingerprint import Fingerprint, fingerprint, package_digest
from wdes_research._utils.inputs import Guard, recording
from wdes_research.data.dataset import Dataset
from wdes_research.data.loader import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, listing, warn
from wdes_research.fitness.objective import as_metrics
from wdes_research.fitness.specs import FitnessSpec, metric_specs
from wdes_research.request.keywords import StudyKeywords
from wdes_research.request.problem import Problem, say_left_out
from wdes_research.search.execution import check
from wdes_research.solution import make_problem
from wdes_research.studies.analysis.indicators import read_fronts
from wdes_research.studies.analysis.metrics import completed
from wdes_research.studies.analysis.runs import Record, Records
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.design import Configuration, check_key, design, seed_list
from wdes_research.studies.execution import LIVE, Execution, run_fingerprint, run_stored, task_of
from wdes_research.studies.recipes import plugin_hashes, plugin_sources, recipe_of, starts_of
from wdes_research.studies.store import Store
from wdes_research.studies.workers import Task

BY_DATASET = ("metadata", "embeddings", "images", "groups", "pin")  # these belong to one dataset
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


def _dataset(source: Any, reading: dict[str, Any]) -> Dataset:
    if isinstance(source, Problem):
        raise WdesError(
            "A study takes datasets, and makes a problem for each configuration. Pass "
            "problem.data, with the folds and groups as keywords."
        )
    return as_dataset(source, **reading)


def named_datasets(data: Any, reading: dict[str, Any]) -> dict[str, Dataset]:
    """One dataset, or a list or dict of them, by name."""
    if isinstance(data, Mapping):
        return {str(name): _dataset(source, reading) for name, source in data.items()}
    is_list = isinstance(data, list | tuple) and all(
        isinstance(source, Dataset | Problem | str | os.PathLike) for source in data
    )
    sources = data if is_list else [data]
    loaded = [_dataset(source, reading) for source in sources]
    named = {Path(dataset.name).stem: dataset for dataset in loaded}
    if len(named) < len(loaded):
        raise WdesError("Two datasets have one name. Give them as a dict from name to dataset.")
    return named


@dataclass
class Prepared:
    """A study before it runs."""

    tasks: list[Task]
    index: dict[str, Any]
    problems: dict[str, Problem]


def _options_for(name: str, options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """A problem's options on one dataset. Some may be given as a dict by dataset."""
    own = dict(options)
    for key in BY_DATASET:
        given = options.get(key)
        if isinstance(given, Mapping) and given.keys() & set(names):
            lacking = [dataset for dataset in names if dataset not in given]
            if lacking:
                raise WdesError(
                    f"{key} is given by dataset, but not for {listing(lacking)}. Add that, with "
                    "None if it has none."
                )
            own[key] = given[name]
    return own


# A configuration, with its problem on each dataset and the fingerprint of its runs there.
WithProblems = tuple[Configuration, list[tuple[Problem, Fingerprint]]]


def _has_front(config: Configuration) -> bool:
    return len(config.plan.fitness) > 1


def _distinct(
    datasets: dict[str, Dataset], configs: list[Configuration], cache: dict[str, Problem]
) -> list[WithProblems]:
    """Each configuration with its problems. Those that lead to the same runs count once."""
    distinct: dict[tuple[Any, ...], WithProblems] = {}
    for config in configs:
        by_dataset = []
        for name, data in datasets.items():
            options = _options_for(name, config.options, datasets)
            objectives = config.fitness if _has_front(config) else ""
            key = fingerprint([name, options, objectives])
            if key not in cache:
                cache[key] = make_problem(data, config.plan, options, uses_all=False)
            problem = cache[key]
            check(problem, config.plan)
            by_dataset.append((problem, run_fingerprint(problem, config.plan)))
        digests = [hashed.digest for _, hashed in by_dataset]
        distinct.setdefault((config.name, *digests), (config, by_dataset))
    return list(distinct.values())


def _config_records(configs: list[Configuration]) -> list[Record]:
    """The configurations as a study's index lists them."""
    labels: Counter[str] = Counter()
    stored = []
    for config in configs:
        labels[config.label] += 1
        number = labels[config.label]
        stored.append(
            {
                "label": config.label + (f" #{number}" if number > 1 else ""),
                "full_label": config.full_label,
                "method": config.method,
                "fitness": config.fitness,
                "levels": config.levels,
                "skipped": config.skipped,
                "code": fingerprint([package_digest(), config.plan])[:24],
                "plugins": plugin_hashes(config.plan),
                "plan": recipe_of(config.plan),
            }
        )
    return stored


def prepare(
    datasets: dict[str, Dataset],
    configs: list[Configuration],
    seeds: list[int],
    problem_cache: dict[str, Problem],
) -> Prepared:
    """Every run, and the study's index. `problem_cache` keeps the problems for the next call."""
    distinct = _distinct(datasets, configs, problem_cache)
    stored = _config_records([config for config, _ in distinct])
    used = {problem for _, by_dataset in distinct for problem, _ in by_dataset}
    keys = {problem: fingerprint(problem)[:24] for problem in used}
    entries = []
    # Tasks are grouped by their problem, since a worker keeps only a few problems in memory.
    tasks: dict[str, list[Task]] = {}
    for position, name in enumerate(datasets):
        for number, (config, by_dataset) in enumerate(distinct):
            problem, hashed = by_dataset[position]
            starts = starts_of(problem, config.plan)
            if starts:
                stored[number].setdefault("starts", {})[name] = starts
            for seed in seeds:
                task = task_of(problem, config.plan, seed, hashed, config.label)
                tasks.setdefault(keys[problem], []).append(task)
                entry = {"key": task.key, "dataset": name, "config": number, "seed": seed}
                entries.append({**entry, "problem": keys[problem]})
    # Going seed by seed, an interrupted study has run each configuration about equally often.
    places = {seed: place for place, seed in enumerate(seeds)}
    ordered = []
    for group in tasks.values():
        ordered += sorted(group, key=lambda task: places[task.seed])
    problems = {key: problem for problem, key in keys.items()}
    return Prepared(ordered, {"configs": stored, "runs": entries}, problems)


def _metrics(
    metrics: Any, configs: list[Configuration], problems: Iterable[Problem]
) -> list[FitnessSpec]:
    """The metrics to score the runs on, beside the usual ones.

    If only some configurations have a front, its objectives are among them. Single splits can then
    be compared with the fronts.
    """
    asked = list(metric_specs(metrics))
    for problem in problems:
        as_metrics(problem, asked)  # a faulty metric fails here, before any run is made
    fronts = [config.plan.fitness for config in configs if _has_front(config)]
    is_mixed = bool(fronts) and len(fronts) < len(configs)
    objectives = fronts[0] if is_mixed else ()
    by_name = {str(spec): spec for spec in (*objectives, *asked)}
    return list(by_name.values())


def _objectives(configs: list[Configuration]) -> list[str]:
    """The objectives of the study's fronts, if it has any."""
    kinds = {tuple(map(str, config.plan.fitness)) for config in configs if _has_front(config)}
    if len(kinds) > 1:
        raise WdesError(
            "One reference front cannot rate fronts of different objectives. Give them one fitness."
        )
    return list(next(iter(kinds), ()))


def _live_curves(index: Record, execution: Execution) -> Any:
    """A context that yields the callback for live curves, or None if they are not wanted."""
    if execution.progress != LIVE:
        return nullcontext()
    from wdes_research.plot.animation import study_curves

    return study_curves(index)


def run_design(
    datasets: dict[str, Dataset],
    configs: list[Configuration],
    factors: list[str],
    seeds: list[int],
    metrics: Any,
    out: PathLike | None,
    execution: Execution,
    *,
    reference_front: Any = None,
    known: dict[str, Record] | None = None,
    may_stop: bool = False,
) -> Study:
    """Run some configurations, and store them if there is a folder.

    `known` holds the records of runs that were made before, and gains these. With `may_stop`, an
    interrupt gives the runs that have ended.
    """
    ended = {} if known is None else known
    prepared = prepare(datasets, configs, seeds, {})
    tasks = prepared.tasks
    index = prepared.index
    problems = prepared.problems
    if not tasks:
        raise WdesError("The study has no run. Give at least one dataset.")
    if not ended:
        say_left_out(problems.values())
    asked = _metrics(metrics, configs, problems.values())
    index["factors"] = factors
    index["datasets"] = {name: data.hash for name, data in datasets.items()}
    index["metrics"] = list(map(str, asked))
    with recording() as read:
        if reference_front is not None:
            objectives = _objectives(configs)
            index["reference_fronts"] = read_fronts(reference_front, list(datasets), objectives)
    store = None if out is None else Store(out)
    if store:
        guard = Guard(read, *(problem.data.origin.inputs for problem in problems.values()))
        index["datasets"] = store.check(index["datasets"], guard)
        store.begin(index)
        store.keep_sources(plugin_sources(configs))
        for key, problem in problems.items():
            store.keep(key, problem)

    def on_end(key: str, record: Record) -> None:
        ended[key] = record
        if draw_run:
            draw_run(key, record)

    pending = [task for task in tasks if task.key not in ended]
    try:
        with _live_curves(index, execution) as draw_run:
            run_stored(pending, store, execution, on_end)
    except KeyboardInterrupt:
        if not (may_stop and ended):
            raise
        warn("The study was interrupted. Give it out=, and a second call goes on where it stopped.")
    records = Records(index, ended, problems.__getitem__)
    if not store:
        return Study(records).score(asked)
    scored = Study(store.with_scores(records)).score(asked)
    # Reading the scores back puts the columns in the order that `load_study` gives.
    study = Study(completed(store.with_scores(scored.records)))
    store.finish(index, study)
    return study


def warn_of_notes(study: Study) -> None:
    """Warn of what a reader of a study must know, and of its failed runs."""
    for note in study.notes:
        warn(note)
    failures = study.failures
    if len(failures):
        warn(
            f"{len(failures):,} of {len(study.runs):,} runs failed; see study.failures. The first, "
            f"of {failures['config'].iloc[0]}: {failures['error'].iloc[0]}"
        )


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
    progress: bool | str | None = None,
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
    progress : bool or "live", optional
        Whether to show a progress bar. By default one appears after five seconds. In a notebook,
        "live" also draws the curves of the runs that have ended.
    **options
        Keywords of `split`, which form the base of every configuration. `metadata`, `embeddings`,
        `images`, `groups` and `pin` may be dicts by dataset.

    Returns
    -------
    Study
        The runs. If it is interrupted and has no `out`, those that have ended.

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
    execution = Execution(jobs, scheduler, progress)
    study = run_design(
        named_datasets(data, reading),
        planned,
        factors,
        seed_list(seeds),
        metrics,
        out,
        execution,
        reference_front=reference_front,
        may_stop=out is None,
    )
    warn_of_notes(study)
    return study
