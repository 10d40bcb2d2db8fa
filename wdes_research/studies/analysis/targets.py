"""How long runs take to reach a target."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, number, unknown
from wdes_research.studies.analysis.courses import course, courses
from wdes_research.studies.analysis.measures import scored, sign

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

CLOCKS = ("cost", "generation", "evaluations", "seconds", "deltas")
KEYS = ["dataset", "config", "seed"]


def traces(study: "Study", metric: str, x: str) -> pd.DataFrame:
    """A row for each run, with its `times` and its `scores`.

    A score is the worst that the run had from that time on. So a split reaches no target if the
    run later gave it up for a worse one, as it may do to cover the classes.
    """
    if x not in CLOCKS:
        raise unknown("clock", x, CLOCKS)
    runs = scored(study, metric)
    tables = {run.key: (history, trace) for run, history, trace in courses(study.records, metric)}
    is_users_column = metric in study.added_columns
    rows = []
    for position, score in zip(runs.index, runs["score"], strict=True):
        run = study.records.ended[position]
        history, trace = tables[run.key]
        curve = None if is_users_column else course(history, trace, metric, x)
        if curve is None:
            times = history[x].to_numpy(float)[-1:]
            scores = np.array([score])
        else:
            times, values = curve
            values = np.nan_to_num(sign(metric) * values, nan=np.inf)
            scores = np.maximum.accumulate(values[::-1])[::-1]
        if np.isnan(times).any():
            raise WdesError("This study was stored without its costs. Pass x='evaluations'.")
        rows.append([*map(run.names.get, KEYS), curve is not None, times, scores])
    return pd.DataFrame(rows, columns=[*KEYS, "followed", "times", "scores"])


def hitting_times(times: Array, scores: Array, targets: Any) -> Array:
    """When each target was first reached; infinity if never."""
    # A history's `best` and the same metric in a trace are summed in different orders.
    reachable = targets + 1e-12 * np.abs(targets)
    return np.append(times, np.inf)[np.searchsorted(-scores, -reachable)]


def time_to_target(study: "Study", metric: str, target: Any, x: str) -> pd.DataFrame:
    """Success rates and expected running times, by dataset and configuration."""
    if isinstance(target, Mapping):
        target = {study.records.labels.dataset(name): value for name, value in target.items()}
    rows = []
    for (dataset, config), runs in traces(study, metric, x).groupby(KEYS[:2], sort=False):
        if isinstance(target, Mapping) and dataset not in target:
            raise WdesError(f"There is no target for {dataset}. Give one for each dataset.")
        goal = number("target", target[dataset] if isinstance(target, Mapping) else target)
        curves = zip(runs["times"], runs["scores"], strict=True)
        hits = np.array(
            [hitting_times(times, scores, sign(metric) * goal) for times, scores in curves]
        )
        spent = np.minimum(hits, [times[-1] for times in runs["times"]])
        successes = np.isfinite(hits).sum()
        rows.append(
            {
                "dataset": dataset,
                "config": config,
                "runs": len(runs),
                "successes": successes,
                "success_rate": successes / len(runs),
                "ert": spent.sum() / successes if successes else np.inf,
                "median": np.median(hits),
                "measured": "throughout" if runs["followed"].all() else "at the end",
            }
        )
    return pd.DataFrame(rows)
