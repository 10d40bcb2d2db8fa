"""Intervals for a model's score: a jackknife that leaves out one group of images at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from wdes_research._utils.arrays import Array
from wdes_research.results.summary import FEWEST_GROUPS
from wdes_research.scores.confusion import class_mean

# Below these the intervals did not hold: see docs/stability.md.
FEWEST_PAIRED = 10  # for a difference between two models
FEWEST_HOLDERS = 10  # the groups that hold a class, for that class's score
# The standard error that a class in too few groups is taken to have, as a share of its score.
RARE_CLASS_ERROR = 1 / 3


@dataclass(frozen=True)
class Jackknife:
    """Each class's score and their mean, of all groups and without each group in turn."""

    classes: Array
    classes_left: Array  # groups x classes
    mean: float
    means_left: Array
    holders: Array  # the groups that hold each class

    @classmethod
    def of(cls, numerators: Array, denominators: Array, occurs: Array) -> "Jackknife":
        """From the scores' fractions and whether the class occurs, each by group and class."""
        numerator = numerators.sum(axis=0)
        denominator = denominators.sum(axis=0)
        classes = numerator / np.where(denominator > 0, denominator, np.nan)
        is_in_others = np.count_nonzero(denominators, axis=0) > (denominators > 0)
        left_out = (numerator - numerators) / np.where(
            is_in_others, denominator - denominators, np.nan
        )
        return cls(
            classes, left_out, float(class_mean(classes)), class_mean(left_out), occurs.sum(axis=0)
        )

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
            return f"the images form {len(self.means_left)} groups, and an interval needs {fewest}"
        if 2 * self.is_rare.sum() > np.count_nonzero(self.holders):
            return f"most classes are in fewer than {FEWEST_HOLDERS} groups"
        return ""

    def error(self, fewest: int = FEWEST_GROUPS) -> tuple[float, float]:
        """The mean's standard error and degrees of freedom; NaN where they would not hold."""
        if self.obstacle(fewest):
            return np.nan, np.nan
        variance, degrees = _variance(self.means_left)
        # The jackknife cannot see how a rare class varies, so each such class adds two terms.
        # The first is for the uncertainty of its score. The second is for the chance that another
        # sample lacks the class, which would move the mean.
        classes = np.isfinite(self.classes).sum()
        rare = self.classes[self.is_rare]
        chance_of_lacking = np.exp(-self.holders[self.is_rare])
        variance += ((RARE_CLASS_ERROR * rare / classes) ** 2).sum()
        variance += (((rare - self.mean) / classes) ** 2 * chance_of_lacking / 2).sum()
        return float(np.sqrt(variance)), float(degrees)

    def margin(self, alpha: float = 0.05, fewest: int = FEWEST_GROUPS) -> float:
        """Half the width of the mean's interval."""
        error, degrees = self.error(fewest)
        return float(stats.t.ppf(1 - alpha / 2, degrees) * error)

    def class_margins(self) -> Array:
        """Half the width of each class's 95% interval."""
        variance, degrees = _variance(self.classes_left)
        has_one = (self.holders >= FEWEST_HOLDERS) & (len(self.means_left) >= FEWEST_GROUPS)
        return np.where(has_one, stats.t.ppf(0.975, degrees) * np.sqrt(variance), np.nan)


def _variance(left_out: Array) -> tuple[Array, Array]:
    """The jackknife's variance, and Satterthwaite's degrees of freedom.

    Those are fewer where a few groups make up most of the variance.
    """
    groups = len(left_out)
    squares = (left_out - left_out.mean(axis=0)) ** 2
    total = squares.sum(axis=0)
    concentration = (squares**2).sum(axis=0) / np.where(total > 0, total**2, np.inf) - 1 / groups
    degrees = 2 / np.maximum(concentration, 2 / max(1, groups - 1))
    return total * (groups - 1) / groups, degrees
