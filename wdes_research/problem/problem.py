"""`Problem`: a dataset with the parts and constraints of the split that is wanted."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.loading import as_dataset
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, number, refuse_unknown, warn
from wdes_research.problem.groups import find_groups
from wdes_research.problem.limits import Limits, size_limits
from wdes_research.problem.metadata import covariates, with_metadata
from wdes_research.problem.parts import Parts, apportion, named_numbers, sizes_above
from wdes_research.problem.pins import FREE, pinned_images, pinned_units
from wdes_research.support.arrays import GENE, Array, read_only

if TYPE_CHECKING:
    from wdes_research.kernels.columns import Columns

GROUP_TOLERANCE = 0.02


def without_empty_classes(data: Dataset) -> Dataset:
    """The dataset less the classes that have no pixel."""
    used = data.counts.any(axis=0)
    if used.all():
        return data
    names = np.array(data.classes, dtype=object)
    warn(f"No image has a pixel of {listing(names[~used])}, so it is left out.")
    return replace(data, counts=data.counts[:, used], classes=tuple(names[used]))


def _class_weights(spec: Any, known: tuple[str, ...], used: tuple[str, ...]) -> Array:
    given = {} if spec is None else named_numbers("class_weights", spec)
    refuse_unknown("class in class_weights:", given, known)
    weights = np.array([number(f"The weight of {n!r}", given.get(n, 1), 0) for n in used])
    if not weights.any():
        raise WdesError("Every class has weight 0. Give at least one a weight above 0.")
    return weights / weights.mean()


def _number_units(groups: Array | None, images: int) -> Array:
    return np.arange(images) if groups is None else pd.factorize(groups)[0].astype(np.int64)


class Problem:
    """What a search must solve. It is read-only, and in the order of the caller's data.

    A *unit* is what moves: a group, or else an image. *Genes* hold a fold number a unit.
    The options are those of `split`.
    """

    data: Dataset
    groups: Array | None  # each image's group
    units: Array  # each image's unit; groups are numbered as they first appear
    sizes: Array  # each fold's target size
    pinned: Array  # each unit's pinned fold, or -1
    class_weights: Array  # scaled to a mean of 1
    _parts: Parts
    _limits: Limits
    _tolerance: float
    _balance: tuple[str, ...]
    _covariates: Array
    _owners: Array
    # For a twin in id order: the caller's problem, and there the place of each of its images.
    _origin: "tuple[Problem, Array] | None"

    def __init__(
        self,
        data: Any,
        folds: int | None = None,
        *,
        ratios: Any = None,
        test: float | None = None,
        groups: Any = None,
        group_pattern: str | None = None,
        block: float | None = None,
        coordinates: Any = None,
        size_tolerance: float | None = None,
        metadata: Any = None,
        pin: Any = None,
        balance: Any = None,
        class_weights: Any = None,
    ) -> None:
        given = with_metadata(as_dataset(data), metadata)
        data = without_empty_classes(given)
        parts = Parts.asked(len(data), folds, ratios, test)
        labels = find_groups(data, groups, group_pattern, block, coordinates)
        units = _number_units(labels, len(data))
        if size_tolerance is None:
            size_tolerance = 0 if labels is None else GROUP_TOLERANCE
        balance = tuple(map(str, as_list(balance)))
        columns, owners = covariates(data, list(balance))
        self._set(
            data=data,
            groups=labels,
            units=units,
            pinned=pinned_units(
                pinned_images(pin, data, parts.names, group_pattern), units, labels
            ),
            class_weights=_class_weights(class_weights, given.classes, data.classes),
            _parts=parts,
            _tolerance=number("size_tolerance (a share of the dataset)", size_tolerance, 0, 0.99),
            _balance=balance,
            _covariates=columns,
            _owners=owners,
            _origin=None,
        )
        self._set(sizes=self._target_sizes())
        self._set(_limits=self._size_limits())

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            vars(self)[name] = read_only(value) if isinstance(value, np.ndarray) else value

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Problem is read-only, so {name} cannot be set.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in Problem.__annotations__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __repr__(self) -> str:
        grouped = "" if self.groups is None else f" in {self.n_units:,} groups"
        return (
            f"<Problem: {len(self.ids):,} images{grouped}, {len(self.classes)} classes, "
            f"{self.n_folds} folds>"
        )

    def _target_sizes(self) -> Array:
        images, names, unit = len(self.ids), self.fold_names, self._unit_name
        if self.n_units < self.n_folds:
            raise WdesError(
                f"{self.n_units:,} {unit}{'s' * (self.n_units > 1)} cannot fill {self.n_folds} "
                "folds. Ask for fewer folds"
                + ("." if self.groups is None else ", or use finer groups.")
            )
        wanted = apportion(images, self.ratios)
        if not wanted.all():
            raise WdesError(
                f"With {images:,} images, the part {names[wanted.argmin()]!r} would be empty. "
                "Give it a larger ratio."
            )
        held = self.pinned != FREE
        filled = np.bincount(self.pinned[held], self._unit_sizes[held], self.n_folds)
        if (filled == 0).sum() > (~held).sum():
            raise WdesError(
                f"The pins leave {(~held).sum()} free {unit}s for {(filled == 0).sum()} empty "
                "folds. Pin fewer images, or ask for fewer folds."
            )
        sizes = sizes_above(images, self._parts.ratios, np.maximum(1, filled).astype(np.int64))
        over = np.flatnonzero(filled > np.ceil(self.ratios * images * (1 - 1e-12)) + self._slack)
        if len(over):
            full = listing(
                f"{'fold ' * isinstance(names[k], int)}{names[k]} "
                f"({filled[k]:,.0f} pinned, {wanted[k]:,} wanted)"
                for k in over
            )
            warn(f"The pins overfill {full}. The sizes aimed at are {listing(sizes, 12)}.")
        return sizes

    def _size_limits(self) -> Limits:
        ideal = self.ratios * len(self.ids)
        if (np.abs(self.sizes - ideal) > max(self._slack, 1)).any():  # pins moved the targets
            ideal = self.sizes.astype(float)
        return size_limits(self._unit_sizes, self.pinned, self.sizes, ideal, self._slack)

    @property
    def counts(self) -> Array:
        """Pixels by image and class."""
        return read_only(self.data.counts)

    @property
    def ids(self) -> tuple[str, ...]:
        """Each image's id."""
        return self.data.ids

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that have a pixel."""
        return self.data.classes

    @property
    def metadata(self) -> pd.DataFrame:
        """A copy of the metadata, a row an image."""
        return self.data.metadata.copy()

    @property
    def n_folds(self) -> int:
        """The number of parts, `test` included."""
        return len(self._parts.names)

    @property
    def fold_names(self) -> tuple[int | str, ...]:
        """The name of each fold number."""
        return self._parts.names

    @property
    def ratios(self) -> Array:
        """Each fold's wanted share of the images."""
        return np.array(self._parts.ratios)

    @property
    def n_units(self) -> int:
        """The number of genes."""
        return len(self.pinned)

    def expand(self, genes: Any) -> Array:
        """From a fold number a unit to a fold number an image."""
        genes = np.asarray(genes, dtype=GENE)
        return genes.copy() if self.groups is None else genes[self.units]

    @property
    def _unit_name(self) -> str:
        return "image" if self.groups is None else "group"

    @property
    def _slack(self) -> float:
        return self._tolerance * len(self.ids)

    @cached_property
    def _memo(self) -> dict[str, Any]:
        """What higher layers work out once for this problem."""
        return {}

    @cached_property
    def _unit_sizes(self) -> Array:
        return np.bincount(self.units).astype(np.int64)

    @cached_property
    def _unit_counts(self) -> Array:
        if self.groups is None:
            return self.counts
        counts = np.zeros((self.n_units, len(self.classes)), np.int64)
        np.add.at(counts, self.units, self.counts)
        return counts

    @property
    def _unit_presence(self) -> Array:
        """By unit and class, the images that hold it."""
        return np.transpose([np.bincount(self.units, column > 0) for column in self.counts.T])

    @cached_property
    def _free(self) -> Array:
        return np.flatnonzero(self.pinned == FREE)

    @cached_property
    def _totals(self) -> Array:
        return self.counts.sum(axis=0, dtype=float)

    @cached_property
    def _holders(self) -> Array:
        """How many units hold each class."""
        return np.count_nonzero(self._unit_counts, axis=0)

    @cached_property
    def _columns(self) -> "Columns":
        from wdes_research.kernels.columns import sort_columns

        return sort_columns([*self.counts.T, *self._covariates.T])

    def _in_id_order(self) -> "Problem":
        """The twin that searches run on, so that the order of the rows has no say."""
        rows = id_order(self.data.ids)
        if (rows == np.arange(len(rows))).all():
            return self
        groups = None if self.groups is None else self.groups[rows]
        twin = copy(self)  # by __getstate__, so without what is cached
        twin._set(data=self.data.subset(rows), groups=groups, _origin=(self, rows))
        twin._set(units=_number_units(groups, len(rows)), _covariates=self._covariates[rows])
        twin._set(pinned=self.pinned[twin._caller_units])
        twin._set(_limits=twin._size_limits())
        return twin

    def _with_fold_closed(self, genes: Array, fold: int) -> "Problem":
        """A twin in which `fold` stays exactly as it is in `genes`."""
        twin = copy(self)  # by __getstate__, so without what is cached
        sizes = np.bincount(genes, self._unit_sizes).astype(np.int64)
        low, high = np.minimum(self._limits.low, sizes), np.maximum(self._limits.high, sizes)
        low[fold] = high[fold] = sizes[fold]
        twin._set(pinned=np.where(genes == fold, genes, self.pinned), sizes=sizes)
        twin._set(_limits=self._limits._replace(low=low, high=high, example=genes))
        return twin

    @property
    def _caller(self) -> "Problem":
        return self if self._origin is None else self._origin[0]

    @cached_property
    def _caller_units(self) -> Array:
        """For each unit here, its number in the caller's problem."""
        places = np.arange(self.units.max() + 1)
        if self._origin is not None:
            places[self.units] = self._caller.units[self._origin[1]]
        return places

    def _genes_of(self, folds: Array) -> Array:
        """Genes from a fold number for each of the caller's images."""
        genes = np.empty(self.n_units, GENE)
        genes[self._caller.units] = folds
        return genes[self._caller_units]

    def _to_caller(self, genes: Array) -> Array:
        """A copy of `genes` in the caller's order."""
        theirs = np.empty(len(genes), GENE)
        theirs[self._caller_units] = genes
        return theirs
