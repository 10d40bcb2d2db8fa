"""The spread of a model's scores under several ways of splitting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wdes_research.errors import unknown
from wdes_research.results import wording
from wdes_research.results.table import Table, format_number
from wdes_research.scores.confusion import SCORES
from wdes_research.studies.analysis import statistics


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
    headline: tuple[str, ...] = ()  # a fixed model's overall score, with its interval

    @property
    def spreads(self) -> Table:
        """A row per method and seed: each score's standard deviation over that split's folds."""
        by_split = self.scores.groupby(["method", "seed"], sort=False)
        return Table(by_split[list(SCORES)].std().reset_index())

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
            `low` and `high` are a 95% t interval for `std`. `ratio` is `std` divided by the
            baseline's, with a 95% interval by Fieller's theorem.
        """
        if score not in SCORES:
            raise unknown("score", score, SCORES)
        by_method = self.spreads.groupby("method", sort=False)[score]
        samples = {method: spreads.to_numpy() for method, spreads in by_method}
        baseline = next(iter(samples)) if baseline is None else baseline
        if baseline not in samples:
            raise unknown("method", baseline, samples)
        means = self.scores.groupby("method")[score].mean()
        rows = []
        for method, spreads in samples.items():
            ratio = (1.0, np.nan, np.nan)
            if method != baseline:
                ratio = statistics.ratio_of_means(spreads, samples[baseline])
            low, high = np.maximum(statistics.mean_interval(spreads), 0)
            rows.append([method, len(spreads), means[method], spreads.mean(), low, high, *ratio])
        names = ["std", "low", "high", "ratio", "ratio_low", "ratio_high"]
        return Table(rows, columns=["method", "seeds", "mean", *names])

    def _blocks(self) -> list[Any]:
        table = self.compare().set_index("method").map(format_number).replace("undefined", "")
        head = "Mean IoU and its standard deviation over folds, with 95% intervals over seeds."
        first = self.headline or ["A deviation over folds is no interval; score_folds gives one."]
        return [[*first, head], table.reset_index()]
