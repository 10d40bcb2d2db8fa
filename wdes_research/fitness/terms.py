"""What a fitness term is, and how it tells the search kernels what it costs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from wdes_research._kernels.columns import Columns, joined
from wdes_research._kernels.pricers import Pricer
from wdes_research._utils.arrays import Array
from wdes_research._utils.registry import Registry
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space

# A built-in is a function of the space, and returns a term or a list of (weight, term) pairs.
FITNESS = Registry("fitness", "problem", "assignment")
OF_SPACE = ("space",)


@dataclass
class Costs:
    """A fitness as the kernels and the exact solver read it. Each weight is that of one fold."""

    space: Space
    columns: Columns  # the classes, and after them any features that are compared as they are
    distance: Array  # by column: on the Wasserstein distance
    mean: Array  # by class: on the error of the mean count
    presence: Array  # by class: on the error of the share of images that hold it
    missing: Array  # by class: on its absence
    size: float = 0.0  # on the error of the size
    # Any other cost brings its own code. It is made only if a local search runs.
    pricers: list[Callable[[], Pricer]] = field(default_factory=list)
    # Blocks of features by unit that cost |their sum|_1 over the fold's pixels, for the solver.
    per_pixel: list[Callable[[], Array]] = field(default_factory=list)
    linear: bool = True  # whether the solver can express all of it

    @classmethod
    def none(cls, space: Space) -> "Costs":
        """No cost at all."""
        return cls(space, space.columns, *np.zeros((4, space.n_classes)))

    def add_columns(self, columns: Columns, weights: Array) -> None:
        """Charge for the Wasserstein distance in further columns."""
        self.columns = joined([self.columns, columns])
        self.distance = np.append(self.distance, weights)


class Term(ABC):
    """One quantity that a search can minimise."""

    takes_stacks = False  # whether `by_fold` takes the profiles of many splits at once
    may_wait = True  # whether the annealing may hold its weight back at first

    @abstractmethod
    def by_fold(self, profile: Profile) -> Array:
        """Each fold's part of the value and the penalty."""

    @abstractmethod
    def temperature(self, profile: Profile) -> float:
        """The size of the changes that matter near this split, so that annealing needs no scale."""

    @abstractmethod
    def add_to(self, costs: Costs, weight: float) -> None:
        """Tell the kernels what it costs."""

    def value(self, profile: Profile) -> float:
        """Its value for a split, over the folds where it is defined."""
        return float(self.by_fold(profile).sum())

    def table(self, profile: Profile) -> Array:
        """Its terms as a user reads them: by fold, or by fold and column."""
        return self.by_fold(profile) * len(profile.sizes)

    def amounts(self, space: Space) -> Array:
        """By unit, how much it holds of each column of `table`."""
        return space.unit_counts

    def penalty(self, profile: Profile) -> float:
        """The charge for folds where it is undefined: above any defined value, for each of them."""
        return 0.0

    def reported(self, profile: Profile) -> float:
        """Its exact value as a metric, NaN where it is undefined."""
        return np.nan if self.penalty(profile) else self.value(profile)
