"""Terms on a fold's class shares: each class's part of the fold's labelled pixels."""

from abc import abstractmethod
from collections.abc import Callable
from typing import cast

import numpy as np

from wdes_research._kernels.jit import inner
from wdes_research._kernels.sums import FoldPricer
from wdes_research._utils.arrays import Array
from wdes_research.fitness.terms import FITNESS, OF_SPACE, Costs, Term
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space

# The temperature is WARMTH times one share's part of the value. With fewer than FEW_CLASSES classes
# that part is so large that most of the cooling would be spent molten.
WARMTH = 3.3
FEW_CLASSES = 11


class ShareTerm(Term):
    """A mean over folds of weighted terms per class.

    A subclass gives them twice: plain, in `table`, and compiled, as `cost`. `_kernels/sums.py`
    describes that function.

    The rows of its parameters are the dataset's shares, the weights, and the charge `undefined`.
    """

    cost: Callable[..., None]
    takes_stacks = True

    def __init__(self, space: Space, weights: Array, undefined: float) -> None:
        self.shares = space.totals / space.totals.sum()
        self.weights = weights
        self.undefined = undefined  # for a fold with no labelled pixel; above any defined value

    @abstractmethod
    def table(self, profile: Profile) -> Array:
        """The terms by fold and class, NaN where undefined."""

    def value(self, profile: Profile) -> float:
        return float(np.nansum(self.table(profile) * self.weights)) / len(profile.sizes)

    def penalty(self, profile: Profile) -> float:
        return self.undefined * int(self.is_undefined(profile).sum())

    def is_undefined(self, profile: Profile) -> Array:
        """By fold."""
        return (profile.totals > 0).sum(axis=-1) == 0

    def by_fold(self, profile: Profile) -> Array:
        terms = np.fmax(self.table(profile), 0)  # which turns NaN into 0
        values = (terms * self.weights).sum(axis=-1) / profile.space.n_folds
        return values + self.undefined * self.is_undefined(profile)

    def temperature(self, profile: Profile) -> float:
        # Each share of each fold holds a part of the value, and one swap can make it exact.
        space = profile.space
        return WARMTH * self.value(profile) / (space.n_folds * max(space.n_classes, FEW_CLASSES))

    def add_to(self, costs: Costs, weight: float) -> None:
        space = costs.space
        weights = weight * self.weights / space.n_folds
        parameters = np.array(np.broadcast_arrays(self.shares, weights, weight * self.undefined))
        counts = space.unit_counts
        costs.pricers.append(
            lambda: FoldPricer(type(self).cost, parameters, counts, space.unit_sizes, space.n_folds)
        )
        if self.excess(np.zeros((1, space.n_classes))) is None:
            costs.linear = False
            return

        def per_pixel() -> Array:
            fair = np.outer(counts.sum(axis=1), self.shares)
            return cast(Array, self.excess(counts - fair)) * weights

        costs.per_pixel.append(per_pixel)

    def excess(self, pixels: Array) -> Array | None:
        """A linear map of the pixels above each class's fair share, or None if there is none.

        The terms must be its absolute values divided by the fold's pixels. `milp` needs that form.
        """
        return None


@inner
def fold_pixels(
    parameters: Array, totals: Array, change: Array, sign: float, work: Array, out: Array
) -> None:
    """Put each candidate's pixels in work[0], and their inverse in work[1].

    A candidate that leaves the fold without any pixel is charged for that in `out`.
    """
    overall = work[0]
    inverse = work[1]
    undefined = parameters[2, 0]
    for j in range(len(out)):
        overall[j] = 0.0
    for c in range(len(totals)):
        total = totals[c]
        step = change[c]
        for j in range(len(out)):
            overall[j] += total + sign * step[j]
    for j in range(len(out)):
        inverse[j] = 1.0 / max(overall[j], 0.5)
        out[j] += undefined if overall[j] < 0.5 else 0.0


@FITNESS.builtin("share_error", arguments=OF_SPACE, weighs_classes=True)
class ShareError(ShareTerm):
    """The relative error of each class's pixel share."""

    def __init__(self, space: Space) -> None:
        weights = space.class_weights / space.n_classes
        super().__init__(space, weights, 2 * (weights * space.totals.sum() / space.totals).sum())

    def table(self, profile: Profile) -> Array:
        return profile.table("share_error")

    def excess(self, pixels: Array) -> Array:
        return pixels / self.shares

    @staticmethod
    def cost(
        parameters: Array,
        totals: Array,
        size: int,
        change: Array,
        sign: float,
        work: Array,
        out: Array,
    ) -> None:
        fold_pixels(parameters, totals, change, sign, work, out)
        inverse = work[1]
        for c in range(len(totals)):
            total = totals[c]
            step = change[c]
            share = parameters[0, c]
            weight = parameters[1, c] / share
            for j in range(len(out)):
                out[j] += weight * abs((total + sign * step[j]) * inverse[j] - share)


@FITNESS.builtin("lwd_cumulative", arguments=OF_SPACE)
class CumulativeShares(ShareTerm):
    """LWD as the paper's formula prints it, on cumulative class shares."""

    def __init__(self, space: Space) -> None:
        super().__init__(space, np.ones(space.n_classes), 2.0 * space.n_classes)

    def table(self, profile: Profile) -> Array:
        return profile.table("lwd_cumulative")

    def excess(self, pixels: Array) -> Array:
        return pixels.cumsum(axis=1)

    @staticmethod
    def cost(
        parameters: Array,
        totals: Array,
        size: int,
        change: Array,
        sign: float,
        work: Array,
        out: Array,
    ) -> None:
        fold_pixels(parameters, totals, change, sign, work, out)
        inverse = work[1]
        running = work[2]
        for j in range(len(out)):
            running[j] = 0.0
        for c in range(len(totals)):
            total = totals[c]
            step = change[c]
            share = parameters[0, c]
            weight = parameters[1, c]
            for j in range(len(out)):
                running[j] += (total + sign * step[j]) * inverse[j] - share
                out[j] += weight * abs(running[j])


@FITNESS.builtin("pld", arguments=OF_SPACE, weighs_classes=True)
class PixelOdds(ShareTerm):
    """Pixel Label Distribution: the error of each class's odds."""

    def __init__(self, space: Space) -> None:
        # With one class it is undefined for every split, and there is nothing to guide.
        weights = space.class_weights / space.n_classes * (space.n_classes > 1)
        super().__init__(space, weights, 2 * weights.sum() * space.totals.sum())
        self._odds = space.totals / np.maximum(space.totals.sum() - space.totals, 1)

    def table(self, profile: Profile) -> Array:
        return profile.table("pld")

    def by_fold(self, profile: Profile) -> Array:
        totals = profile.totals
        rest = np.add.reduce(totals, -1, keepdims=True) - totals
        if np.count_nonzero(rest) < rest.size:
            return super().by_fold(profile)
        # No term is undefined, as is usual, and then this is three times as quick.
        terms = np.abs(totals / rest - self._odds) * self.weights
        return np.add.reduce(terms, -1) / profile.space.n_folds

    def is_undefined(self, profile: Profile) -> Array:
        return (profile.totals > 0).sum(axis=-1) <= 1

    def reported(self, profile: Profile) -> float:
        return super().reported(profile) if len(self.shares) > 1 else np.nan

    @staticmethod
    def cost(
        parameters: Array,
        totals: Array,
        size: int,
        change: Array,
        sign: float,
        work: Array,
        out: Array,
    ) -> None:
        fold_pixels(parameters, totals, change, sign, work, out)
        overall = work[0]
        undefined = parameters[2, 0]
        if len(totals) == 1:
            return
        for c in range(len(totals)):
            total = totals[c]
            step = change[c]
            weight = parameters[1, c]
            odds = parameters[0, c] / (1 - parameters[0, c])
            for j in range(len(out)):
                moved = total + sign * step[j]
                rest = overall[j] - moved
                term = weight * abs(moved / max(rest, 0.5) - odds)
                out[j] += undefined if rest < 0.5 and moved > 0.5 else term
