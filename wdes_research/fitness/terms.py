"""Every built-in fitness is a set of weights on the same few terms, so one kernel serves all."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research.metrics.profile import Profile
from wdes_research.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class Terms:
    """Weights on quantities that are averaged over folds. 0 stands for an array of zeros."""

    distance: Any = 0.0  # by column: W1
    mean: Any = 0.0  # by class: the error of the mean count
    presence: Any = 0.0  # by class: the error of the share of images that hold it
    pld: Any = 0.0  # by class
    share_error: Any = 0.0  # by class
    lwd_cumulative: float = 0.0
    sd: float = 0.0
    missing: Any = 0.0  # by class; summed over folds

    def __add__(self, other: "Terms") -> "Terms":
        return Terms(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def __mul__(self, factor: float) -> "Terms":
        return Terms(*(getattr(self, f.name) * factor for f in fields(self)))

    @cached_property
    def used(self) -> tuple[str, ...]:
        """The names of the terms that have a weight."""
        return tuple(f.name for f in fields(self) if np.any(getattr(self, f.name)))

    def penalties(self, problem: Problem) -> tuple[float, float]:
        """The cost of a fold of one class, and of a fold with no labelled pixel.

        Each exceeds every defined value: odds are at most the pixel total, a share error at
        most the inverse of the share, and a cumulative distance at most the number of classes.
        """
        totals = problem._totals
        lopsided = 2 * float(np.sum(self.pld) * totals.sum())
        bounded = np.sum(self.share_error * totals.sum() / totals)
        return lopsided, lopsided + 2 * float(bounded + self.lwd_cumulative * len(totals))

    def parts(self, profile: Profile) -> dict[str, float]:
        """Each weighted term, over the folds where it is defined."""
        problem, sizes = profile.problem, profile.sizes[:, None]
        parts = {}
        for name in self.used:
            if name == "distance":
                table = profile.distance
            elif name == "mean":
                table = np.abs(profile.totals / sizes - problem._totals / sizes.sum())
            elif name == "presence":
                table = np.abs(profile.present / sizes - profile.present.sum(0) / sizes.sum())
            elif name == "missing":
                table = (profile.table(name).sum(axis=0) - profile.allowance) * len(sizes)
            else:
                table = profile.table(name)
            parts[name] = float(np.nansum(table * getattr(self, name))) / len(sizes)
        return parts

    def penalty(self, profile: Profile) -> float:
        """What is charged for undefined folds. It falls with their number, so it guides."""
        held = np.count_nonzero(profile.totals, axis=1)
        if held.min() > 1:
            return 0.0
        lopsided, blank = self.penalties(profile.problem)
        return float(lopsided * (held == 1).sum() + blank * (held == 0).sum())

    def value(self, profile: Profile) -> float:
        """The fitness: always finite."""
        return sum(self.parts(profile).values()) + self.penalty(profile)
