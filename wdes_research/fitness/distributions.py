"""Terms on the distribution of each class over the images of a fold."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, number
from wdes_research.fitness.features import FeatureDistributions
from wdes_research.fitness.shares import FEW_CLASSES, WARMTH
from wdes_research.fitness.terms import FITNESS, OF_SPACE, Costs, Term
from wdes_research.problem.bound import column_bounds
from wdes_research.problem.profile import Profile, random_profiles
from wdes_research.problem.space import Space


@dataclass(frozen=True, eq=False)
class _OfDistribution(Term):
    weights: Array  # by class
    takes_stacks = True

    @abstractmethod
    def table(self, profile: Profile) -> Array:
        """The errors by fold and class."""

    def by_fold(self, profile: Profile) -> Array:
        return (self.table(profile) * self.weights).sum(axis=-1) / profile.space.n_folds

    def temperature(self, profile: Profile) -> float:
        return self.value(profile) / profile.space.n_images  # a swap moves one image in N


class Wasserstein(_OfDistribution):
    """The distance between a fold's and the dataset's counts of each class.

    `_kernels/columns.py` measures it, and `swaps.py` and `walk.py` there price its moves.
    """

    def table(self, profile: Profile) -> Array:
        return profile.distance

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.distance[: len(self.weights)] += weight * self.weights / costs.space.n_folds


@dataclass(frozen=True, eq=False)
class MeanCount(_OfDistribution):
    """The error of each class's mean count. Its moves are priced as `Wasserstein`'s are.

    With a light weight it only nudges a search that the Wasserstein terms lead. With a heavy one it
    is as stiff as a term on shares, and needs that term's warmth so as not to freeze the split.
    """

    warmth: float = 0.0

    def temperature(self, profile: Profile) -> float:
        space = profile.space
        means = space.n_folds * max(space.n_classes, FEW_CLASSES)
        return max(super().temperature(profile), self.warmth * self.value(profile) / means)

    def table(self, profile: Profile) -> Array:
        overall = profile.space.totals / profile.space.n_images
        return np.abs(profile.totals / profile.sizes[..., None] - overall)

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.mean += weight * self.weights / costs.space.n_folds


class Presence(_OfDistribution):
    """The error of the share of images that hold each class."""

    def table(self, profile: Profile) -> Array:
        overall = profile.present.sum(axis=-2, keepdims=True) / profile.space.n_images
        return np.abs(profile.present / profile.sizes[..., None] - overall)

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.presence += weight * self.weights / costs.space.n_folds


@FITNESS.builtin("lwd", arguments=OF_SPACE, weighs_classes=True)
def lwd(space: Space) -> Wasserstein:
    """Label Wasserstein Distance in pixels: the paper's fitness."""
    return Wasserstein(space.class_weights / space.n_classes)


@FITNESS.builtin("lwd_relative", arguments=OF_SPACE, weighs_classes=True)
def lwd_relative(space: Space) -> Wasserstein:
    """LWD with each class divided by its mean, so that a rare class has an equal say."""
    return Wasserstein(lwd(space).weights * space.n_images / space.totals)


@FITNESS.builtin("covariates", arguments=OF_SPACE)
def covariates(space: Space) -> FeatureDistributions:
    """How far the --balance columns are from the whole, each relative to random splits."""
    if not space.covariates.names:
        raise WdesError("The fitness 'covariates' needs columns. Name them with --balance.")
    typical = np.median([list(p.covariates().values()) for p in random_profiles(space)], axis=0)
    weights = 1 / (np.where(typical > 0, typical, 1) * len(typical))
    owners = space.covariates.owners
    return FeatureDistributions(space, space.covariates.values, len(owners) * weights[owners])


@FITNESS.builtin("balanced", arguments=OF_SPACE, weighs_classes=True, covers=True)
def balanced(
    space: Space, relative: float = 1.0, means: float = 0.1, presence: float = 0.1
) -> list[tuple[float, Term]]:
    """The default: every class in every fold, then lwd and lwd_relative, scaled by their bounds."""
    bounds = column_bounds(space, space.sizes)
    weights = np.zeros(space.n_classes)
    for term, share in ((lwd(space), 1), (lwd_relative(space), number("relative", relative, 0))):
        scale = (term.weights * bounds).sum()
        if scale == 0:  # the bound is reached by repeated images
            scale = np.median([term.value(profile) for profile in random_profiles(space)])
        weights += term.weights * share / (scale or 1)
    means = number("means", means, 0)
    mean_count = space.totals / np.count_nonzero(space.counts, axis=0)
    return [
        (1.0, Wasserstein(weights)),
        (means, MeanCount(weights, warmth=min(max((means - 1) / 10, 0), WARMTH))),
        (number("presence", presence, 0), Presence(weights * mean_count)),
    ]
