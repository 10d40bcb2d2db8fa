"""How long runs take to reach a target."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research.errors import WdesError, number, unknown
from wdes_research.results.measures import scored, sign
from wdes_research.results.table import Table
from wdes_research.support.arrays import Array

if TYPE_CHECKING:
    from wdes_research.results.study import Study

CLOCKS = ("generation", "evaluations", "seconds", "deltas")
KEYS = ["dataset", "config", "seed"]


def traces(study: "Study", metric: str, x: str) -> pd.DataFrame:
    """A row for each run, with its `times` and its best `scores` until each of them.

    A history holds only what was minimised. Any other metric is known at the run's end alone.
    """
    if x not in CLOCKS:
        raise unknown("clock", x, CLOCKS)
    runs, histories, rows = scored(study, metric), study.histories, []
    places = histories.groupby(KEYS, sort=False).indices
    times = histories[x].to_numpy(float)
    values = histories["hypervolume" if metric == "hypervolume" else "best"].to_numpy(float)
    for dataset, config, seed, fitness, score in runs[[*KEYS, "fitness", "score"]].to_numpy():
        own = places[dataset, config, seed]
        followed = metric in ("value", "hypervolume", fitness) and not np.isnan(values[own]).any()
        own = own if followed else own[-1:]
        scores = np.minimum.accumulate(sign(metric) * values[own]) if followed else [score]
        rows.append([dataset, config, followed, times[own], np.array(scores)])
    return pd.DataFrame(rows, columns=["dataset", "config", "followed", "times", "scores"])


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
