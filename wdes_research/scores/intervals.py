"""Intervals for a model's score: a jackknife that leaves out one group of images at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from wdes_research._utils.arrays import Array
from wdes_research.scores.confusion import class_mean

# Below these the intervals did not hold: see docs/stability.md.
FEWEST_GROUPS, FEWEST_PAIRED, FEWEST_HOLDERS = 20, 10, 10
RARE_DOUBT = 1 / 3  # of its score: how far a class in too few groups is taken to be off


@dataclass(frozen=True)
class Jackknife:
    """Each class's score and their mean, of all groups and without each group in turn."""

    classes: Array
    classes_left: Array  # groups x classes
    mean: float
    means_left: Array
    holders: Array  # the groups that hold each class

    @classmethod
    def of(cls, above: Array, below: Array, holds: Array) -> "Jackknife":
        """From the numerators and denominators of the scores, by group and class."""
        totals = above.sum(axis=0), below.sum(axis=0)
        is_left = np.count_nonzero(below, axis=0) > (below > 0)
        classes = totals[0] / np.where(totals[1] > 0, totals[1], np.nan)
        left = (totals[0] - above) / np.where(is_left, totals[1] - below, np.nan)
        return cls(classes, left, float(class_mean(classes)), class_mean(left), holds.sum(axis=0))

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        return Jackknife(
            self.classes - other.classes,
            self.classes_left - other.classes_left,
            self.mean - other.mean,
            self.means_left - other.means_left,
            self.holders,
        )

    @property
    def is_rare(self) -> Array:
        """Whether each scored class is in too few groups for an interval."""
        return (self.holders < FEWEST_HOLDERS) & ~np.isnan(self.classes)

    def obstacle(self, fewest: int = FEWEST_GROUPS) -> str:
        """Why the mean has no interval, if it has none."""
        if len(self.means_left) < fewest:
            return f"the images form {len(self.means_left)} groups, and one needs {fewest}"
        if 2 * self.is_rare.sum() > np.count_nonzero(self.holders):
            return f"most classes are in fewer than {FEWEST_HOLDERS} groups"
        return ""

    def error(self, fewest: int = FEWEST_GROUPS) -> tuple[float, float]:
        """The mean's standard error and degrees of freedom; NaN where they would not hold."""
        if self.obstacle(fewest):
            return np.nan, np.nan
        variance, freedom = _spread(self.means_left)
        doubts = RARE_DOUBT * self.classes[self.is_rare] / np.isfinite(self.classes).sum()
        # Such a class also moves the mean by whether it occurs at all.
        pulls = (self.classes[self.is_rare] - self.mean) / np.isfinite(self.classes).sum()
        variance += (doubts**2 + pulls**2 * np.exp(-self.holders[self.is_rare]) / 2).sum()
        return float(np.sqrt(variance)), float(freedom)

    def reach(self, alpha: float = 0.05, fewest: int = FEWEST_GROUPS) -> float:
        """Half the width of the mean's interval."""
        error, freedom = self.error(fewest)
        return float(stats.t.ppf(1 - alpha / 2, freedom) * error)

    def class_reaches(self) -> Array:
        """Half the width of each class's 95% interval."""
        variance, freedom = _spread(self.classes_left)
        has_one = (self.holders >= FEWEST_HOLDERS) & (len(self.means_left) >= FEWEST_GROUPS)
        return np.where(has_one, stats.t.ppf(0.975, freedom) * np.sqrt(variance), np.nan)


def _spread(left: Array) -> tuple[Array, Array]:
    """The jackknife's variance, with Satterthwaite's freedom: less where a few groups decide."""
    groups, squares = len(left), (left - left.mean(axis=0)) ** 2
    total = squares.sum(axis=0)
    peak = (squares**2).sum(axis=0) / np.where(total > 0, total**2, np.inf) - 1 / groups
    freedom = 2 / np.maximum(peak, 2 / max(1, groups - 1))
    return total * (groups - 1) / groups, freedom
