"""Configurations compared over many datasets (Demsar 2006)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, require
from wdes_research.results import wording
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.tables import StudyTable

MOST_PERMUTED_CELLS = 100  # a larger table of ranks gets its p-value from chi-squared


@dataclass(repr=False, eq=False)
class Friedman(wording.Summarised):
    """What `Study.friedman` returns."""

    statistic: float
    p: float
    ranks: pd.Series  # each configuration's mean rank, best first
    posthoc: StudyTable  # Nemenyi's p-value for each pair
    critical_difference: float  # of mean ranks, at `alpha`
    alpha: float
    by_permutation: bool = False  # whether `p` comes from permuting the ranks, or from chi-squared

    @property
    def p_text(self) -> str:
        """The p-value, and how it was found."""
        name = "permutation p" if self.by_permutation else "p"
        return f"{name} = {format_number(self.p)}"

    def _blocks(self) -> list[Any]:
        verdict = "differ" if self.p < self.alpha else "do not differ significantly"
        head = [
            f"Friedman's test: the configurations {verdict} (chi-squared "
            f"{format_number(self.statistic)}, {self.p_text}).",
            f"Mean ranks differ at {self.alpha:g} if they are "
            f"{format_number(self.critical_difference)} apart (Nemenyi).",
        ]
        against = self.posthoc[self.ranks.index[0]]
        table = pd.DataFrame({"mean rank": self.ranks, "p against the best": against})
        table = table.loc[self.ranks.index].rename(self.posthoc.attrs.get("short", {}))
        return [head, table.map(format_number).reset_index(names="config")]


def _by_permutation(ranks: Array) -> float:
    """The p-value from permuting the ranks, since chi-squared fails on few datasets.

    All permutations are tried if they are few. Otherwise a fixed sample of them is.
    """

    def squared_rank_sums(*by_config: Array, axis: int) -> Array:
        return np.square([ranks.sum(axis=axis) for ranks in by_config]).sum(axis=0)

    options = {"permutation_type": "samples", "alternative": "greater", "random_state": 0}
    return float(
        stats.permutation_test(ranks, squared_rank_sums, n_resamples=20_000, **options).pvalue
    )


def friedman(medians: pd.DataFrame, alpha: float) -> Friedman:
    """The test on a table with a row for each configuration and a column for each dataset."""
    configs, datasets = medians.shape
    if configs < 3 or datasets < 2:
        raise WdesError(
            f"Friedman's test needs three configurations and two datasets, not {configs} and "
            f"{datasets}. Add some, or use study.compare."
        )
    posthocs = require("scikit_posthocs", "stats", "Friedman's post-hoc test")
    ranks = medians.rank(na_option="bottom")
    tied = (ranks.nunique() == 1).all()
    statistic, p_value = (0.0, 1.0) if tied else stats.friedmanchisquare(*ranks.to_numpy())
    by_permutation = not tied and configs * datasets <= MOST_PERMUTED_CELLS
    if by_permutation:
        p_value = _by_permutation(ranks.to_numpy())
    pairs = posthocs.posthoc_nemenyi_friedman(ranks.T.to_numpy()).to_numpy()
    quantile = stats.studentized_range.ppf(1 - alpha, configs, np.inf) / np.sqrt(2)
    critical_difference = quantile * np.sqrt(configs * (configs + 1) / (6 * datasets))
    return Friedman(
        float(statistic),
        float(p_value),
        ranks.mean(axis=1).sort_values(kind="stable"),
        StudyTable(pairs, index=ranks.index.rename("config"), columns=ranks.index),
        float(critical_difference),
        alpha,
        by_permutation,
    )
