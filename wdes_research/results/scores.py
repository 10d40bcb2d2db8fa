"""A model's scores by fold, and their spread under several ways of splitting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.errors import listing, unknown
from wdes_research.metrics.confusion import SCORES
from wdes_research.results import statistics, wording
from wdes_research.results.table import Table, figure


@dataclass(repr=False, eq=False)
class FoldScores(wording.Summarised):
    """A model's scores by fold, in which each class counts equally. `score_folds` returns them.

    Attributes
    ----------
    folds : DataFrame
        For each fold: accuracy, F1, IoU and the number of absent classes.
    classes : DataFrame
        IoU by fold and class; NaN where the class is absent.
    absent : str
        What an absent class counted for.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> float(wdes.score_folds(data, np.arange(40) % 2, matrices).std["iou"])
    0.0
    """

    folds: Table  # a row per fold: accuracy, f1, iou, and the number of absent classes
    classes: Table  # IoU by fold and class; NaN where the class is absent
    absent: str

    @property
    def mean(self) -> pd.Series:
        """Each score's mean over the folds."""
        return self.folds[list(SCORES)].mean()

    @property
    def std(self) -> pd.Series:
        """Each score's sample standard deviation over the folds."""
        return self.folds[list(SCORES)].std()

    def _blocks(self) -> list[Any]:
        table = pd.DataFrame(self.folds).set_axis(self.folds.index.astype(str))
        ends = pd.DataFrame({"mean": self.mean, "std": self.std}).T
        table = pd.concat([table, ends]).map(figure).replace("undefined", "")
        lacking = self.classes.columns[self.classes.isna().any()]
        rule = "is left out of its means" if self.absent == "skip" else "scores 0 there"
        note = f"A class that a fold lacks {rule}: {listing(lacking)}."
        return [table.reset_index(names="fold"), [note] if len(lacking) else []]


@dataclass(repr=False, eq=False)
class Stability(wording.Summarised):
    """A model's scores under several ways of splitting. `compare_stability` returns them.

    Attributes
    ----------
    scores : DataFrame
        A row for each method, seed and fold.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> found = wdes.compare_stability(data, matrices, 2, methods=["random"], seeds=3, jobs=1)
    >>> found.spreads["iou"].tolist()
    [0.0, 0.0, 0.0]
    """

    scores: Table  # a row per method, seed and fold

    @property
    def spreads(self) -> Table:
        """A row per method and seed: each score's standard deviation over that split's folds."""
        return Table(
            self.scores.groupby(["method", "seed"], sort=False)[list(SCORES)].std().reset_index()
        )

    def compare(self, score: str = "iou", baseline: str | None = None) -> Table:
        """Compare the methods by a score's deviation over folds, averaged over seeds.

        Parameters
        ----------
        score : "accuracy", "f1" or "iou", default "iou"
            The score.
        baseline : str, optional
            A method; the first by default.

        Returns
        -------
        DataFrame
            `low` and `high` are a 95% t interval for `std`. `ratio` is `std` over the baseline's,
            with a 95% interval by Fieller's theorem.
        """
        if score not in SCORES:
            raise unknown("score", score, SCORES)
        by_method = self.spreads.groupby("method", sort=False)[score]
        samples = {method: own.to_numpy() for method, own in by_method}
        baseline = next(iter(samples)) if baseline is None else baseline
        if baseline not in samples:
            raise unknown("method", baseline, samples)
        means, rows = self.scores.groupby("method")[score].mean(), []
        for method, own in samples.items():
            ratio = (1.0, np.nan, np.nan)
            if method != baseline:
                ratio = statistics.ratio_of_means(own, samples[baseline])
            spread = own.mean(), *np.maximum(statistics.mean_interval(own), 0)
            rows.append([method, len(own), means[method], *spread, *ratio])
        names = ["std", "low", "high", "ratio", "ratio_low", "ratio_high"]
        return Table(rows, columns=["method", "seeds", "mean", *names])

    def _blocks(self) -> list[Any]:
        table = self.compare().set_index("method").map(figure).replace("undefined", "")
        head = "Mean IoU and its standard deviation over folds, with 95% intervals over seeds."
        return [[head], table.reset_index()]
