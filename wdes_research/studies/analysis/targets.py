"""How long runs take to reach a target."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, number, unknown
from wdes_research.results.table import Table
from wdes_research.studies.analysis.measures import scored, sign

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

CLOCKS = ("cost", "generation", "evaluations", "seconds", "deltas")
KEYS = ["dataset", "config", "seed"]


def course(
    history: pd.DataFrame, trace: pd.DataFrame | None, column: str, x: str
) -> tuple[Array, Array] | None:
    """When a run's best split changed, and a value of each; then the run's end. None if unknown."""
    table = trace if trace is not None and column in trace else history
    if column not in table or (column != "hypervolume" and "hypervolume" in history):
        return None  # of a front, the split that is returned is known only at the end
    if x in table:
        times = table[x].to_numpy(float)
    else:
        times = history["cost"].searchsorted(table["cost"].to_numpy() - 1e-9).astype(float)
    values = table[column].to_numpy(float)
    return np.append(times, history[x].iloc[-1]), np.append(values, values[-1])


def traces(study: "Study", metric: str, x: str) -> pd.DataFrame:
    """A row for each run, with its `times`, and the `scores` that it kept to from each on.

    So a split that the run later gave up for a worse one, as for coverage, reaches no target.
    """
    if x not in CLOCKS:
        raise unknown("clock", x, CLOCKS)
    runs, courses, rows = scored(study, metric), study.courses(), []
    for dataset, config, seed, fitness, score in runs[[*KEYS, "fitness", "score"]].to_numpy():
        history, trace = courses[dataset, config, seed]
        is_traced = trace is not None and metric in trace
        followed = course(
            history, trace, "best" if metric in ("value", fitness) and not is_traced else metric, x
        )
        times, scores = history[x].to_numpy(float)[-1:], np.array([score])
        if followed is not None:
            values = np.nan_to_num(sign(metric) * followed[1], nan=np.inf)
            times, scores = followed[0], np.maximum.accumulate(values[::-1])[::-1]
        if np.isnan(times).any():
            raise WdesError("This study was stored without its costs. Pass x='evaluations'.")
        rows.append([dataset, config, seed, followed is not None, times, scores])
    return pd.DataFrame(rows, columns=[*KEYS, "followed", "times", "scores"])


def hitting_times(times: Array, scores: Array, targets: Any) -> Array:
    """When each target was first reached; infinity if never."""
    return np.append(times, np.inf)[np.searchsorted(-scores, -np.asarray(targets))]


def time_to_target(study: "Study", metric: str, target: Any, x: str) -> Table:
    """Success rates and expected running times, by dataset and configuration."""
    rows = []
    for (dataset, config), runs in traces(study, metric, x).groupby(KEYS[:2], sort=False):
        if isinstance(target, Mapping) and dataset not in target:
            raise WdesError(f"There is no target for {dataset}. Give one for each dataset.")
        goal = number("target", target[dataset] if isinstance(target, Mapping) else target)
        pairs = zip(runs["times"], runs["scores"], strict=True)
        hits = np.array([hitting_times(*pair, sign(metric) * goal) for pair in pairs])
        spent, successes = np.minimum(hits, [t[-1] for t in runs["times"]]), np.isfinite(hits).sum()
        rows.append(
            {"dataset": dataset, "config": config, "runs": len(runs), "successes": successes}
            | {"success_rate": successes / len(runs)}
            | {"ert": spent.sum() / successes if successes else np.inf, "median": np.median(hits)}
            | {"measured": "throughout" if runs["followed"].all() else "at the end"}
        )
    return Table(rows)
