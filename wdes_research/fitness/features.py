"""Terms that compare a fold's rows of features with the dataset's, in compiled code of our own."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._kernels.columns import Columns, sort_columns
from wdes_research._kernels.sums import FoldPricer, fold_sums
from wdes_research._utils.arrays import Array, as_array
from wdes_research._utils.component import Component
from wdes_research._utils.context import ChargedTo
from wdes_research.data.dataset import id_order
from wdes_research.fitness.terms import Costs, Term
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space
from wdes_research.problem.view import View


def checked_rows(plugin: Component, problem: View, given: Any) -> Array:
    """The features that a plug-in gave, as a row of numbers for each image in id order."""
    if given is None:
        raise plugin.fault(
            "has no features: it returned None. If it reads problem.embeddings, pass embeddings="
        )
    try:
        rows = as_array(given.toarray() if hasattr(given, "toarray") else given).astype(float)
    except (TypeError, ValueError):
        raise plugin.fault("has features that are not all numbers") from None
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or len(rows) != len(problem.ids) or not rows.size:
        raise plugin.fault(
            f"has features of shape {rows.shape}. Give a row for each of the "
            f"{len(problem.ids):,} images"
        )
    if not np.isfinite(rows).all():
        raise plugin.fault("has features that are NaN or infinite. Give finite numbers")
    return rows[id_order(problem.ids)]


class FeatureDistributions(Term):
    """The Wasserstein distance in each column, as a weighted mean over folds and columns.

    The kernels of `lwd` measure it and price its moves.
    """

    takes_stacks = True

    def __init__(self, space: Space, rows: Array, weights: Array | float = 1.0) -> None:
        self._rows = rows
        self._weights = np.full(rows.shape[1], weights) / rows.shape[1] / space.n_folds

    @cached_property
    def _columns(self) -> Columns:
        return sort_columns(self._rows.T)

    def table(self, profile: Profile) -> Array:
        return profile.distance_on(self._columns)

    def amounts(self, space: Space) -> Array:
        return space.by_unit(self._rows)

    def by_fold(self, profile: Profile) -> Array:
        return (self.table(profile) * self._weights).sum(axis=-1)

    def temperature(self, profile: Profile) -> float:
        return self.value(profile) / profile.space.n_images  # a swap moves one image in N

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.add_columns(self._columns, weight * self._weights)


class _FeatureMeans(Term):
    """A norm of the difference between a fold's mean row and the dataset's; a mean over folds.

    A subclass gives the norm twice: plain, in `table`, and as `cost`, which
    `_kernels.sums.FOLD_COST` describes. The one parameter of `cost` is the weight.
    """

    cost: Callable[..., None]

    def __init__(self, space: Space, rows: Array) -> None:
        self._centred = space.by_unit(rows - rows.mean(axis=0))

    def differences(self, profile: Profile) -> Array:
        """By fold and column, the fold's mean less the dataset's."""
        sums = fold_sums(self._centred, profile.genes, len(profile.sizes))
        return sums / profile.sizes[:, None]

    @abstractmethod
    def table(self, profile: Profile) -> Array:
        """Terms whose mean is the value."""

    def amounts(self, space: Space) -> Array:
        return self._centred

    def by_fold(self, profile: Profile) -> Array:
        table = self.table(profile)
        return table.reshape(len(table), -1).sum(axis=1) / table.size

    def temperature(self, profile: Profile) -> float:
        # Each mean that swaps can fit holds a part of the value. They can fit about one per image.
        space = profile.space
        fitted = min(space.n_folds * self._centred.shape[1] / 2, space.n_images)
        return self.value(profile) / fitted

    def add_to(self, costs: Costs, weight: float) -> None:
        space = costs.space
        per_fold = np.array(weight / space.n_folds)
        layout = (self._centred, space.unit_sizes, space.n_folds)
        costs.pricers.append(lambda: FoldPricer(type(self).cost, per_fold, *layout))
        costs.linear = False


class MeanAbsoluteError(_FeatureMeans):
    """The mean over columns of the absolute difference."""

    def table(self, profile: Profile) -> Array:
        return np.abs(self.differences(profile))

    @staticmethod
    def cost(
        given: Array, totals: Array, size: int, change: Array, sign: float, work: Array, out: Array
    ) -> None:
        weight = given[0, 0] / (size * len(totals))
        for f in range(len(totals)):
            total = totals[f]
            step = change[f]
            for j in range(len(out)):
                out[j] += weight * abs(total + sign * step[j])


class EuclideanError(_FeatureMeans):
    """The Euclidean length of the difference."""

    def table(self, profile: Profile) -> Array:
        return np.linalg.norm(self.differences(profile), axis=1)

    @staticmethod
    def cost(
        given: Array, totals: Array, size: int, change: Array, sign: float, work: Array, out: Array
    ) -> None:
        squares = work[0]
        for j in range(len(out)):
            squares[j] = 0.0
        for f in range(len(totals)):
            total = totals[f]
            step = change[f]
            for j in range(len(out)):
                squares[j] += (total + sign * step[j]) ** 2
        for j in range(len(out)):
            out[j] += given[0, 0] / size * math.sqrt(squares[j])


DISTANCES: dict[str, Callable[[Space, Array], Term]] = {
    "l1": MeanAbsoluteError,
    "l2": EuclideanError,
    "wasserstein": FeatureDistributions,
}


def feature_term(plugin: Component, problem: View) -> Term:
    """The term of a function that `register_features` has registered."""
    with ChargedTo(None):
        rows = checked_rows(plugin, problem, plugin.start(problem)(problem))
    return DISTANCES[str(plugin.traits.distance)](problem.space, rows)
