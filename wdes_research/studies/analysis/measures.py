"""The runs of a study, scored on one measure so that lower is better."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, listing, unknown, warn
from wdes_research.fitness.specs import FitnessSpec, metric_specs
from wdes_research.results import wording
from wdes_research.studies.analysis.courses import AUC, areas, under_auc
from wdes_research.studies.analysis.runs import INDICATORS, last_value
from wdes_research.studies.analysis.snapshots import refuse_unknown_values

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

OTHER_MEASURES = ("value", "auc", *INDICATORS, "seconds", "evaluations", "deltas", "cost")
# The columns of a history that hold values of the run's own fitness.
OF_FITNESS = ("best", "generation_best", "median", "worst")


def sign(metric: str) -> int:
    """The factor that makes lower better: -1 for the hypervolume, and else 1."""
    return -1 if metric == "hypervolume" else 1


def one_metric(metric: Any, what: str) -> tuple[str, tuple[FitnessSpec, ...]]:
    """The name of what a tuning or a path follows, and the fitness that must be scored for it."""
    if isinstance(metric, str) and (match := AUC.fullmatch(metric)):
        if not match[1]:
            return metric, ()
        name, specs = one_metric(match[1], what)
        return f"auc({name})", specs
    if metric in ("value", "hypervolume"):
        return metric, ()
    specs = metric_specs(metric)
    if len(specs) != 1:
        raise WdesError(f"{what} follows one metric. Give one, or weigh them as in lwd=1,pld=1.")
    return str(specs[0]), specs


def heading(study: "Study", metric: str) -> str:
    """What a measure is called in a table's head, and on an axis."""
    words = study.records.labels.words
    if metric in words:
        return words[metric]
    curve_metric = None if metric in study.added_columns else under_auc(study.records, metric)
    if curve_metric is None:
        return wording.metric_label(metric)
    if curve_metric == "value":
        curve_metric = study.runs["fitness"].iloc[0]
    without_unit = heading(study, curve_metric).partition(" (")[0]
    return f"AUC of {without_unit}"


def history_columns(study: "Study") -> list[str]:
    """The columns that the history of any run has."""
    return list(dict.fromkeys(name for run in study.records.good for name in run.record["columns"]))


def values_of(study: "Study", metric: str) -> pd.Series:
    """A measure of every run: a column of the runs, an `auc`, or a history's last value."""
    records = study.records
    if metric in study.runs:
        refuse_unknown_values(records, metric)
        try:
            return study.runs[metric].astype(float)
        except (TypeError, ValueError):
            raise WdesError(f"The column {metric!r} holds no numbers. Name a metric.") from None
    if metric in records.index.get("final_columns", ()):
        raise WdesError(
            f"{metric!r} was a column of the runs as they ended, so it is not known at an earlier "
            "cost. Set it on the study that study.at returns."
        )
    curve_metric = under_auc(records, metric)
    if curve_metric:
        area_by_run = areas(records, curve_metric)
        return pd.Series([area_by_run.get(run.key, np.nan) for run in records.ended])
    if metric in history_columns(study):
        return pd.Series([last_value(run.record, metric) for run in records.ended])
    if (study.runs["fitness"] == metric).all():  # what every run has minimised
        return values_of(study, "value")
    known = [*study.metrics, "auc", *study.runs.select_dtypes("number"), *history_columns(study)]
    error = unknown("metric", metric, dict.fromkeys(known))
    raise WdesError(f"{error} study.score(fitness) adds any fitness as a metric.")


def scored(study: "Study", metric: str) -> pd.DataFrame:
    """The runs that ended, with `score`: lower is better, and an undefined fitness is worst."""
    if study.runs["error"].notna().all():
        raise WdesError("No run of this study has ended well. See study.failures.")
    runs = pd.DataFrame(study.runs).assign(**{metric: values_of(study, metric)})
    runs = runs[runs["error"].isna()]
    is_blank = runs[metric].isna()
    if metric not in study.metrics and is_blank.any():
        if is_blank.all():
            raise WdesError(f"No run of this study has a value of {metric}. Name another metric.")
        cause = ""
        if metric in INDICATORS:
            cause = ": they are not scored on the objectives of the fronts"
        warn(
            f"{listing(runs.loc[is_blank, 'config'].unique())} has runs without {metric}, which "
            f"are left out{cause}."
        )
        runs = runs[~is_blank]
    return runs.assign(score=(runs[metric] * sign(metric)).fillna(np.inf))


def comparable(study: "Study", metric: str) -> pd.DataFrame:
    """The runs of `scored`. A measure that means different things in different runs is refused."""
    runs = scored(study, metric)
    curve_metric = under_auc(study.records, metric) or metric
    fitnesses = set()
    if curve_metric in ("value", *OF_FITNESS) and metric not in study.added_columns:
        fitnesses = set(runs["fitness"])
    elif curve_metric in INDICATORS:
        fitnesses = {run.names["fitness"] for run in study.records.good if run.has_front}
    if len(fitnesses) > 1:
        raise WdesError(f"Each fitness has its own {metric}. Compare on a metric such as 'lwd'.")
    return runs


def samples(study: "Study", metric: str) -> Iterator[tuple[Any, dict[Any, Array]]]:
    """For each dataset, each configuration's scores."""
    for dataset, runs in comparable(study, metric).groupby("dataset", sort=False):
        by_config = runs.groupby("config", sort=False)["score"]
        # A run spends its budget only to within one evaluation, so costs are rounded up.
        rounded = np.ceil if metric == "cost" else np.asarray
        yield dataset, {config: rounded(scores.to_numpy()) for config, scores in by_config}


def medians(study: "Study", metric: str) -> pd.DataFrame:
    """The median score by configuration and dataset. Ranks need every configuration on each."""
    table = pd.DataFrame(
        {
            dataset: {config: np.median(scores) for config, scores in by_config.items()}
            for dataset, by_config in samples(study, metric)
        }
    )
    tried = set(zip(study.runs["config"], study.runs["dataset"], strict=True))
    for config in table.index:
        untried = [dataset for dataset in table if (config, dataset) not in tried]
        if untried:
            raise WdesError(
                f"{config} has no run on {listing(untried)}, so it cannot be ranked there. Run it, "
                "or take what all share with study.where."
            )
    return table


def front_points(study: "Study") -> tuple[pd.DataFrame, list[str]]:
    """Every run's points in the space of the study's fronts, and the names of the objectives."""
    refuse_unknown_values(study.records, "igd_plus")
    fronts = pd.DataFrame(study.fronts)
    if fronts.empty:
        raise WdesError("This study has no front. Give a configuration the method 'nsga2'.")
    if fronts["fitness"].nunique() > 1:
        raise WdesError("The study's fronts have different objectives. Give them one fitness.")
    objectives = next(run.record["objectives"] for run in study.records.good if run.has_front)
    runs = scored(study, "igd_plus")
    singles = runs[~runs["config"].isin(fronts["config"])]
    kept = ["dataset", "config", "seed", *objectives]
    return pd.concat([points[kept] for points in (fronts, singles) if len(points)]), objectives
