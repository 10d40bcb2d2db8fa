"""`ablation_path`: from one configuration to another, the most helpful change first."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.declarations import given
from wdes_research._utils.files import PathLike
from wdes_research._utils.fingerprint import fingerprint
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, listing
from wdes_research.options import PROBLEM_OPTIONS
from wdes_research.results.table import Table
from wdes_research.search.config import Config
from wdes_research.search.execution import EVALUATIONS
from wdes_research.studies.ablation import named_datasets, run_design
from wdes_research.studies.analysis.measures import comparable, one_metric, sign
from wdes_research.studies.analysis.path import AblationPath
from wdes_research.studies.analysis.runs import Record
from wdes_research.studies.analysis.statistics import median_interval
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.design import check_key, config_of, design, level_of, seed_list
from wdes_research.studies.execution import Execution

BUDGETS = ("evaluations", "effort", "time_limit")
SOURCE = "source"
Settings = dict[str, Any]


def _plan(settings: Settings) -> Config | None:
    """The plan of these settings, or None if they do not go together."""
    try:
        return config_of(given(settings, settings)).plan
    except WdesError:
        return None


def _identity(settings: Settings) -> str:
    """A hash that is equal for settings that lead to the same runs."""
    return fingerprint([_plan(settings), given(settings, PROBLEM_OPTIONS)])


def _ends(
    source: Mapping[str, Any], target: Mapping[str, Any], shared: Settings
) -> tuple[Settings, Settings]:
    """The first and the last configuration in full, with the same budget.

    The target keeps the source's method unless it names its own.
    """
    for key in (*source, *target, *shared):
        check_key(key)
    budgets = [given(settings, BUDGETS) for settings in (target, source, shared)]
    budget: Settings = {}
    for own in budgets:
        budget |= own
    if any(own.items() - budget.items() for own in budgets):
        raise WdesError(
            "Every step of a path has the same budget. Give one, beside source and target."
        )
    if "evaluations" not in budget and "time_limit" not in budget:
        budget["evaluations"] = EVALUATIONS
    shared = {**shared, **budget}
    start = {**shared, **source}
    end = {"method": start.get("method"), **shared, **target}
    for settings in (start, end):
        config_of(given(settings, settings))  # raises an error if they are not valid
    if _identity(start) == _identity(end):
        raise WdesError("source and target are the same configuration. Change a setting.")
    return start, end


def _moves(current: Settings, end: Settings) -> dict[tuple[str, ...], Settings]:
    """The configurations that are one change nearer to the end, by the settings that change.

    If no single change is both valid and effective, the only move is to make all at once.
    """
    differing = [
        key
        for key in {**current, **end}
        if fingerprint(current.get(key)) != fingerprint(end.get(key))
    ]
    current_identity = _identity(current)
    moves: dict[tuple[str, ...], Settings] = {}
    for key in differing:
        changed = {**current, key: end.get(key)}
        if _plan(changed) and _identity(changed) != current_identity:
            moves[(key,)] = changed
    return moves or {tuple(differing): end}


def _metric_by_seed(study: Study, metric: str, source: str) -> pd.DataFrame:
    """The metric, with a row for each seed and a column for each configuration.

    With several datasets, a cell is the geometric mean of the ratios to the source's median.
    """
    if len(study.failures):
        raise WdesError(f"A run of the path failed: {study.failures['error'].iloc[0]}")
    runs = comparable(study, metric)
    if runs["dataset"].nunique() == 1:
        return runs.pivot(index="seed", columns="config", values=metric)
    source_medians = runs[runs["config"] == source].groupby("dataset")[metric].median()
    if not (source_medians > 0).all():
        raise WdesError(
            f"Several datasets are rated by their ratio to the source's {metric}, which is not "
            "above 0."
        )
    ratios = runs[metric] / runs["dataset"].map(source_medians)
    logs = np.log(ratios.clip(lower=1e-12))
    return np.exp(logs.groupby([runs["seed"], runs["config"]]).mean().unstack())


def _steps(changes: list[tuple[str, Any]], values: pd.DataFrame) -> Table:
    """The table of a path. `values` has a column for each change, in the same order."""
    rows = []
    for (setting, level), (_, sample) in zip(changes, values.items(), strict=True):
        low, high = median_interval(sample.to_numpy())
        rows.append([setting, level, sample.median(), low, high])
    figures = ["median", "low", "high"]
    steps = Table(rows, columns=["setting", "value", *figures], dtype=object)
    return Table(steps.astype(dict.fromkeys(figures, float)))


def ablation_path(
    data: Any,
    folds: int | None = None,
    *,
    source: Mapping[str, Any],
    target: Mapping[str, Any],
    metric: Any = "lwd",
    seeds: Any = 10,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> AblationPath:
    """Go from one configuration to another, one setting at a time, the most helpful first.

    Every candidate is run, at the same cost: 3,000 evaluations unless a budget is given.

    Parameters
    ----------
    data : Dataset, path, or a list or dict of them
        The datasets.
    folds : int, optional
        The number of folds; 5 if no parts are given.
    source : dict
        The configuration to start from, as keywords of `split`.
    target : dict
        The one to end at, such as a tuning's `best`. A setting that it lacks gets its default.
    metric : str or function, default "lwd"
        What a step is judged by: its median over the seeds.
    seeds : int or list of int, default 10
        How many seeds each candidate gets, or which.
    out : path, optional
        A folder in which each run is stored as it ends, so that it is never repeated.
    jobs : int, optional
        The cores to use; all by default.
    scheduler : str, Client or cluster, optional
        A Dask cluster to run on, in place of `jobs`.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **options
        Keywords of `split` that all steps share, such as `evaluations`.

    Returns
    -------
    AblationPath
        The steps, and their runs.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> ends = {"source": {"method": "wdes"}, "target": {"mutation": "swap", "population": 4}}
    >>> path = wdes.ablation_path(data, 2, **ends, evaluations=150, seeds=2, jobs=1)
    >>> sorted(path.steps["setting"])
    ['mutation', 'population', 'source']
    """
    shared = {
        key: value for key, value in {"folds": folds, **options}.items() if key not in READ_OPTIONS
    }
    current, end = _ends(source, target, given(shared, shared))
    metric_name, added_metrics = one_metric(metric, "A path")
    datasets = named_datasets(data, given(options, READ_OPTIONS))
    execution = Execution(jobs, scheduler, progress)
    path = {SOURCE: current}
    changes: list[tuple[str, Any]] = [(SOURCE, None)]
    known: dict[str, Record] = {}

    def run(candidates: dict[str, Settings]) -> Study:
        named = {label: given(settings, settings) for label, settings in candidates.items()}
        configs, factors = design({}, None, None, named)
        return run_design(
            datasets, configs, factors, seed_list(seeds), added_metrics, out, execution, known=known
        )

    while _identity(current) != _identity(end):
        moves = _moves(current, end)
        labels = {f"{len(path)}. {' and '.join(keys)}": keys for keys in moves}
        candidates = {label: moves[keys] for label, keys in labels.items()}
        study = run(path | candidates)
        medians = _metric_by_seed(study, metric_name, SOURCE)[list(labels)].median()
        best = str((sign(metric_name) * medians).fillna(np.inf).idxmin())
        keys = labels[best]
        current = moves[keys]
        path[best] = current
        plan = config_of(given(current, current)).plan
        levels = [level_of(key, current, plan) for key in keys]
        level = levels[0] if len(keys) == 1 else listing(levels, 99)
        changes.append((" and ".join(keys), level))
    study = run(path)
    values = _metric_by_seed(study, metric_name, SOURCE)[list(path)]
    return AblationPath(_steps(changes, values), study, metric_name)
