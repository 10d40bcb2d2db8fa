"""`Space`: what a search works on. Its images are in id order, so row order has no say."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from wdes_research._utils.arrays import GENE, Array, read_only
from wdes_research.data.dataset import Dataset
from wdes_research.data.splits.parts import Parts
from wdes_research.problem.limits import FREE, Limits

if TYPE_CHECKING:
    from wdes_research._kernels.columns import Columns

T = TypeVar("T")


class Covariates(NamedTuple):
    """Columns whose distributions are to be balanced. A category has a 0/1 column per value."""

    names: tuple[str, ...]
    values: Array  # by image and column
    owners: Array  # the covariate that each column belongs to


@dataclass(frozen=True, eq=False, repr=False)
class Space:
    """An immutable problem. A *unit* is a group, or else an image; a *gene* is a unit's fold."""

    data: Dataset
    parts: Parts
    groups: Array | None  # each image's group
    units: Array  # each image's unit
    pinned: Array  # each unit's pinned fold, or FREE
    sizes: Array  # each fold's target size
    limits: Limits
    tolerance: float
    class_weights: Array
    covariates: Covariates

    def __post_init__(self) -> None:
        for name in ("groups", "units", "pinned", "sizes", "class_weights"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_only(array))

    def __reduce__(self) -> Any:
        return Space, tuple(getattr(self, field.name) for field in fields(self))  # nothing cached

    @property
    def counts(self) -> Array:
        """Pixels by image and class."""
        return read_only(self.data.counts)

    @cached_property
    def n_images(self) -> int:
        """The number of images."""
        return len(self.units)

    @cached_property
    def n_units(self) -> int:
        """The number of genes."""
        return len(self.pinned)

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.data.classes)

    @cached_property
    def n_folds(self) -> int:
        """The number of parts."""
        return len(self.parts.names)

    @cached_property
    def ratios(self) -> Array:
        """Each fold's wanted share of the images."""
        return read_only(np.array(self.parts.ratios))

    @cached_property
    def exact(self) -> bool:
        """Whether every valid split has the same fold sizes."""
        return bool((self.limits.low == self.limits.high).all())

    @cached_property
    def is_loose(self) -> bool:
        """Whether the units are single images, and yet the fold sizes may vary."""
        return self.n_units == self.n_images and not self.exact

    @cached_property
    def free(self) -> Array:
        """The units that are not pinned."""
        return np.flatnonzero(self.pinned == FREE)

    @cached_property
    def fold_kinds(self) -> Array:
        """Equal for folds that can trade numbers: of one ratio and role, and without pins."""
        traits = list(zip(np.round(self.ratios, 9).tolist(), self.parts.roles, strict=True))
        kinds = np.array([traits.index(trait) for trait in traits])
        held = np.unique(self.pinned[self.pinned != FREE])
        kinds[held] = -1 - held
        return kinds

    @cached_property
    def size_rules(self) -> tuple[Array, Array, Array, Array]:
        """Pins, unit sizes and limits, for the kernels.

        All are writable, since Numba compiles a kernel again for arrays that are read-only.
        """
        return self.pinned.copy(), self.unit_sizes, self.limits.low, self.limits.high

    @cached_property
    def unit_sizes(self) -> Array:
        """The images in each unit."""
        return np.bincount(self.units).astype(np.int64)

    @cached_property
    def unit_counts(self) -> Array:
        """Pixels by unit and class."""
        return read_only(self.by_unit(self.counts))

    @cached_property
    def totals(self) -> Array:
        """Pixels by class."""
        return self.counts.sum(axis=0, dtype=float)

    @cached_property
    def holders(self) -> Array:
        """How many units hold each class."""
        return np.count_nonzero(self.unit_counts, axis=0)

    @cached_property
    def columns(self) -> "Columns":
        """The classes' counts, sorted for measuring."""
        from wdes_research._kernels.columns import sort_columns

        return sort_columns(self.counts.T)

    @cached_property
    def covariate_columns(self) -> "Columns":
        """The covariates' values, sorted for measuring. There must be some."""
        from wdes_research._kernels.columns import sort_columns

        return sort_columns(self.covariates.values.T)

    @cached_property
    def _memo(self) -> dict[Any, Any]:
        return {}

    def memo(self, key: Any, compute: Callable[[], T]) -> T:
        """Something that higher layers work out once for this space."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def by_unit(self, features: Array) -> Array:
        """Features of images, summed over each unit."""
        if self.n_units == self.n_images:
            return features
        sums = np.zeros((self.n_units, features.shape[1]), np.result_type(features, np.int64))
        np.add.at(sums, self.units, features)
        return sums

    def decode(self, genes: Array) -> Array:
        """From a fold per unit to a fold per image."""
        return genes if self.n_units == self.n_images else genes[self.units]

    def encode(self, folds: Array) -> Array:
        """From a fold per image to a fold per unit."""
        genes = np.empty(self.n_units, GENE)
        genes[self.units] = folds
        return genes

    def with_fold_closed(self, genes: Array, fold: int) -> "Space":
        """The space in which `fold` stays exactly as it is in `genes`."""
        sizes = np.bincount(genes, self.unit_sizes).astype(np.int64)
        low = np.minimum(self.limits.low, sizes)
        high = np.maximum(self.limits.high, sizes)
        low[fold] = high[fold] = sizes[fold]
        limits = Limits(low, high, genes, self.limits.met)
        pinned = np.where(genes == fold, genes, self.pinned)
        return replace(self, pinned=pinned, sizes=sizes, limits=limits)
