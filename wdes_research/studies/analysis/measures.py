"""The runs of a study, scored on one measure so that lower is better."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, listing, unknown, warn
from wdes_research.studies.analysis.runs import INDICATORS

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

OTHER_MEASURES = ("value", *INDICATORS, "seconds", "evaluations", "deltas", "cost")


def sign(metric: str) -> int:
    """-1 for the one measure that is better when higher."""
    return -1 if metric == "hypervolume" else 1


def scored(study: "Study", metric: str) -> pd.DataFrame:
    """The runs that ended, with `score`: lower is better, and undefined is worst."""
    known = [name for name in (*study.metrics, *OTHER_MEASURES) if name in study.runs]
    if metric not in known:
        error = unknown("metric", metric, known)
        raise WdesError(f"{error} study.score(fitness) adds any fitness as a metric.")
    runs = pd.DataFrame(study.runs[study.runs["error"].isna()])
    if runs.empty:
        raise WdesError("No run of this study has ended well. See study.failures.")
    if metric in INDICATORS and runs[metric].isna().any():
        warn(
            f"{listing(runs.loc[runs[metric].isna(), 'config'].unique())} has runs without "
            f"{metric}, which are left out: they are not scored on the objectives of the fronts."
        )
        runs = runs[runs[metric].notna()]
    return runs.assign(score=(runs[metric].astype(float) * sign(metric)).fillna(np.inf))


def comparable(study: "Study", metric: str) -> pd.DataFrame:
    """The same, if the measure means one thing for all of them."""
    runs = scored(study, metric)
    searched = runs if metric == "value" else study.fronts if metric in INDICATORS else None
    if searched is not None and searched["fitness"].nunique() > 1:
        raise WdesError(f"Each fitness has its own {metric}. Compare on a metric such as 'lwd'.")
    return runs


def samples(study: "Study", metric: str) -> Iterator[tuple[Any, dict[Any, Array]]]:
    """For each dataset, each configuration's scores."""
    for dataset, runs in comparable(study, metric).groupby("dataset", sort=False):
        by_config = runs.groupby("config", sort=False)["score"]
        # A budget is spent to within an evaluation, and less than that is no difference.
        exact = np.ceil if metric == "cost" else np.asarray
        yield dataset, {config: exact(scores.to_numpy()) for config, scores in by_config}


def medians(study: "Study", metric: str) -> pd.DataFrame:
    """The median score by configuration and dataset."""
    return pd.DataFrame(
        {
            d: {c: np.median(s) for c, s in by_config.items()}
            for d, by_config in samples(study, metric)
        }
    )


def front_points(study: "Study") -> tuple[pd.DataFrame, list[str]]:
    """Every run's points in the space of the study's fronts, and the names of the objectives."""
    fronts = pd.DataFrame(study.fronts)
    if fronts.empty:
        raise WdesError("This study has no front. Give a configuration the method 'nsga2'.")
    if fronts["fitness"].nunique() > 1:
        raise WdesError("The study's fronts have different objectives. Give them one fitness.")
    objectives = list(fronts.columns[list(fronts.columns).index("seed") + 1 :])
    runs = scored(study, "igd_plus")
    singles = runs[~runs["config"].isin(fronts["config"])]
    kept = ["dataset", "config", "seed", *objectives]
    return pd.concat([points[kept] for points in (fronts, singles) if len(points)]), objectives
