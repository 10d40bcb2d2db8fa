"""A study's configurations, each described alone or set against a baseline."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError
from wdes_research.studies.analysis import measures, statistics
from wdes_research.studies.analysis.caveats import identical
from wdes_research.studies.analysis.runs import INDICATORS

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

EFFECT = ("a12", "a12_low", "a12_high")


def summary(study: "Study", metric: str) -> pd.DataFrame:
    """A row for each dataset and configuration."""
    rows = []
    groups = measures.scored(study, metric).groupby(["dataset", "config"], sort=False)
    for (dataset, config), runs in groups:
        values = runs[metric]
        ranked = values.fillna(np.inf).to_numpy()
        low, high = statistics.median_interval(ranked)
        rows.append(
            {
                "dataset": dataset,
                "config": config,
                "runs": len(runs),
                "median": np.median(ranked),
                "low": low,
                "high": high,
                "mean": values.mean(),
                "std": values.std(),
                "cost": runs["cost"].median(),
                "seconds": runs["seconds"].median(),
            }
        )
    return pd.DataFrame(rows).replace(np.inf, np.nan)


def _against_baseline(samples: dict[str, Array], base: str) -> pd.DataFrame:
    theirs = samples[base]
    rows = []
    for config, ours in samples.items():
        row: dict[str, Any] = {"config": config, "median": np.median(ours)}
        if config != base:
            row |= dict(zip(EFFECT, statistics.a12(ours, theirs), strict=True))
            row["p"] = statistics.rank_test(ours, theirs)
        rows.append(row)
    table = pd.DataFrame(rows, columns=["config", "median", "ratio", *EFFECT, "p"])
    table["ratio"] = table["median"] / np.median(theirs)
    table["p_holm"] = table["p"].astype(float)
    is_other = table["config"] != base
    table.loc[is_other, "p_holm"] = statistics.holm(table.loc[is_other, "p"].to_numpy(float))
    return table


def compare(study: "Study", metric: str, base: str, alpha: float) -> pd.DataFrame:
    """A row for each dataset and configuration, with a verdict."""
    # Runs that end with the same split can still differ in other measures, such as their cost.
    same_as_baseline: list[str] = []
    if metric in (*study.metrics, "value", *INDICATORS):
        same_as_baseline = next((same for same in identical(study.records) if base in same), [])
    pieces = []
    for dataset, samples in measures.samples(study, metric):
        if base not in samples:
            raise WdesError(f"The baseline {base!r} has no run on {dataset}. Choose another.")
        table = _against_baseline(samples, base)
        table.insert(0, "dataset", dataset)
        verdicts = {
            "baseline": table["config"] == base,
            "identical": table["config"].isin(same_as_baseline),
            "not significant": table["p_holm"] >= alpha,
            "better": table["a12"] > 0.5,
        }
        table["verdict"] = np.select(list(verdicts.values()), list(verdicts), "worse")
        costs = study.runs[study.runs["dataset"] == dataset].groupby("config")["cost"].median()
        table["cost"] = table["config"].map(costs)
        pieces.append(table)
    table = pd.concat(pieces, ignore_index=True)
    table["median"] *= measures.sign(metric)
    return table.replace([np.inf, -np.inf], np.nan)
