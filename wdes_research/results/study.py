"""`Study`: the tables of an ablation, and their analysis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.errors import WdesError, number, unknown
from wdes_research.metrics.profile import LABELS
from wdes_research.results import statistics, wording
from wdes_research.results.table import Table
from wdes_research.support.arrays import Array

MEASURES = (*LABELS, "value", "hypervolume", "seconds", "evaluations", "deltas")


@dataclass(repr=False, eq=False)
class Study(wording.Summarised):
    """What `ablate` returns. Every run is scored on every metric, whatever it minimised."""

    runs: Table  # a row a dataset, configuration and seed
    histories: Table  # a row a run and generation
    fronts: Table  # a row a run and point of its Pareto front
    factors: list[str]
    _references: dict[tuple[str, str], dict[str, list[float]]]  # by dataset and configuration

    @property
    def failures(self) -> Table:
        """The runs that failed, with their errors."""
        return Table(
            self.runs.loc[self.runs["error"].notna(), ["dataset", "config", "seed", "error"]]
        )

    def _scored(self, metric: str) -> pd.DataFrame:
        """The runs that ended, with `score`: lower is better, and undefined is worst."""
        if metric not in MEASURES or metric not in self.runs:
            raise unknown("metric", metric, [name for name in MEASURES if name in self.runs])
        runs = pd.DataFrame(self.runs[self.runs["error"].isna()])
        if runs.empty:
            raise WdesError("No run of this study has ended well. See study.failures.")
        if metric == "hypervolume":
            runs = runs[runs[metric].notna()]
        score = runs[metric].astype(float) * (-1 if metric == "hypervolume" else 1)
        return runs.assign(score=score.fillna(np.inf))

    def _comparable(self, metric: str) -> pd.DataFrame:
        runs = self._scored(metric)
        if metric in ("value", "hypervolume") and runs["fitness"].nunique() > 1:
            raise WdesError(
                f"Each fitness has its own {metric}. Compare on a metric such as 'lwd'."
            )
        return runs

    def _samples(self, metric: str) -> Iterator[tuple[Any, dict[Any, Array]]]:
        for dataset, runs in self._comparable(metric).groupby("dataset", sort=False):
            by_config = runs.groupby("config", sort=False)["score"]
            yield dataset, {config: scores.to_numpy() for config, scores in by_config}

    def summary(self, metric: str = "lwd") -> Table:
        """By dataset and configuration: the median with its 95% interval, the mean and spread."""
        rows = []
        for (dataset, config), runs in self._scored(metric).groupby(
            ["dataset", "config"], sort=False
        ):
            values = runs[metric].astype(float)
            ranked = values.fillna(np.inf).to_numpy()
            low, high = statistics.median_interval(ranked)
            rows.append(
                {
                    "dataset": dataset,
                    "config": config,
                    "runs": len(runs),
                    "median": np.median(ranked),
                }
                | {"low": low, "high": high, "mean": values.mean(), "std": values.std()}
                | {"seconds": runs["seconds"].median()}
            )
        return Table(rows).replace(np.inf, np.nan)

    def _baseline(self, baseline: Any) -> str:
        configs = self.runs.drop_duplicates("config")
        if isinstance(baseline, dict):
            for name, value in baseline.items():
                if name not in (*self.factors, "method", "fitness"):
                    raise unknown("factor", name, self.factors)
                configs = configs[configs[name] == value]
            if len(configs) != 1:
                raise WdesError(
                    f"{baseline} picks {len(configs)} configurations. It must pick one."
                )
        elif baseline is not None:
            named = configs[(configs["config"] == baseline) | (configs["method"] == baseline)]
            if len(named) != 1:
                raise unknown("configuration", baseline, configs["config"])
            configs = named
        return str(configs["config"].iloc[0])

    def compare(self, metric: str = "lwd", baseline: Any = None, alpha: float = 0.05) -> Table:
        """Each configuration against a baseline (the first, a label, or a dict of factors).

        `p` is Mann-Whitney's, and `p_holm` is corrected within each dataset. `a12` is the chance
        that a run beats one of the baseline's, with its 95% bootstrap interval.
        """
        base, alpha = self._baseline(baseline), number("alpha", alpha, 0, 1)
        tables = []
        for dataset, samples in self._samples(metric):
            if base not in samples:
                raise WdesError(f"The baseline {base!r} has no run on {dataset}. Choose another.")
            theirs, rows = samples[base], []
            for config, ours in samples.items():
                row = {"dataset": dataset, "config": config, "median": np.median(ours)}
                if config != base:
                    effect = statistics.a12(ours, theirs)
                    row |= dict(zip(("a12", "a12_low", "a12_high"), effect, strict=True))
                    row["p"] = statistics.rank_test(ours, theirs)
                rows.append(row)
            columns = ["dataset", "config", "median", "ratio", "a12", "a12_low", "a12_high", "p"]
            table = pd.DataFrame(rows, columns=columns)
            table["ratio"] = table["median"] / np.median(theirs)
            tested = table["config"] != base
            table["p_holm"] = table["p"].astype(float)
            table.loc[tested, "p_holm"] = statistics.holm(table.loc[tested, "p"].to_numpy(float))
            table["verdict"] = np.select(
                [~tested, table["p_holm"] >= alpha, table["a12"] > 0.5],
                ["baseline", "not significant", "better"],
                "worse",
            )
            tables.append(table)
        result = Table(pd.concat(tables, ignore_index=True))
        result["median"] *= -1 if metric == "hypervolume" else 1
        return Table(result.replace([np.inf, -np.inf], np.nan))

    def ranks(self, metric: str = "lwd") -> Table:
        """Each configuration's rank (1 is best) by its median on each dataset, and their mean."""
        medians = {d: {c: np.median(s) for c, s in own.items()} for d, own in self._samples(metric)}
        ranks = pd.DataFrame(medians).rank(na_option="bottom")
        ranks.insert(0, "mean_rank", ranks.mean(axis=1))
        return Table(ranks.sort_values("mean_rank", kind="stable").reset_index(names="config"))

    def effects(self, metric: str = "lwd") -> Table:
        """The main effect of each factor: the mean change at each level, from its first level.

        Only runs that agree in dataset, seed and every other factor are compared, so this is
        sound for a grid and for one factor at a time. `low` and `high` are a 95% interval over
        seeds. Changes are shares of the first level's mean on that dataset.
        """
        runs = self._comparable(metric)
        runs = runs.assign(score=runs[metric].astype(float)).astype(
            dict.fromkeys(self.factors, object)
        )
        runs[self.factors] = runs[self.factors].where(runs[self.factors].notna(), "-")
        rows = []
        for factor in self.factors:
            keys = ["dataset", "seed", *(other for other in self.factors if other != factor)]
            first, *others = (own for _, own in runs.groupby(factor, sort=False))
            for level in others:
                pairs = first.merge(level, on=keys, suffixes=("_from", ""))
                scale = pairs.groupby("dataset")["score_from"].transform("mean").abs()
                change = (
                    (pairs["score"] - pairs["score_from"]) / scale.replace(0, np.nan)
                ).dropna()
                if len(change):
                    by_seed = change.groupby(pairs["seed"]).mean().to_numpy()
                    low, high = statistics.mean_interval(by_seed)
                    names = factor, first[factor].iloc[0], level[factor].iloc[0]
                    rows.append([*names, len(change), by_seed.mean(), low, high])
        columns = ["factor", "from", "to", "pairs", "change", "low", "high"]
        table = Table(rows, columns=columns, dtype=object)  # or a level of 100 becomes 100.0
        return Table(table.astype({"pairs": int} | dict.fromkeys(columns[4:], float)))

    def _blocks(self) -> list[Any]:
        sizes = [
            wording.counted(self.runs[column].nunique(), noun)
            for column, noun in (
                ("dataset", "dataset"),
                ("config", "configuration"),
                ("seed", "seed"),
            )
        ]
        failed = len(self.failures)
        head = [f"A study of {', '.join(sizes)}: {len(self.runs):,} runs, {failed:,} failed."]
        if failed == len(self.runs):
            return [head]
        shown = ["lwd", "lwd_relative", "pld", "missing", "seconds"]
        runs = self._scored("lwd")
        medians = runs.groupby(["config", "dataset"], sort=False)[shown].median()
        table = medians.map(wording.figure).reset_index()
        return [[*head, "Medians over seeds:"], table[["config", *shown, "dataset"]]]
