"""`Problem`: a dataset with the parts and constraints of the split that is wanted."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, id_order, with_inputs
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import ReadOptions
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, number, refuse_unknown, warn, whole
from wdes_research.lookalikes.checking import MODES, Check, check
from wdes_research.metrics.profile import Profile
from wdes_research.partition.parts import Parts, named_numbers
from wdes_research.partition.rounds import Partition
from wdes_research.problem.groups import find_groups, joined, look_alike_groups
from wdes_research.problem.metadata import covariates, with_metadata
from wdes_research.problem.pins import inner_pins, parted_by_pins, pinned_images
from wdes_research.problem.separation import (
    BY_GROUP,
    Separation,
    folds_of_groups,
    nearness_of,
    with_look_alikes,
)
from wdes_research.problem.sequences import default_stretch, find_sequences, stretches
from wdes_research.space import genes as valid
from wdes_research.space.building import make_space, number_units
from wdes_research.space.limits import FREE
from wdes_research.space.space import Space
from wdes_research.support.arrays import GENE, Array, Rng, read_only
from wdes_research.support.inputs import recording

GROUP_TOLERANCE = 0.02


def without_empty_classes(data: Dataset) -> Dataset:
    """The dataset less the classes that have no pixel."""
    used = data.counts.any(axis=0)
    if used.all():
        return data
    names = np.array(data.classes, dtype=object)
    warn(f"No image has a pixel of {listing(names[~used])}, so it is left out.")
    objects = data.origin.objects
    origin = replace(data.origin, objects=None if objects is None else objects[:, used])
    return replace(data, counts=data.counts[:, used], classes=tuple(names[used]), origin=origin)


def _class_weights(spec: Any, known: tuple[str, ...], used: tuple[str, ...]) -> Array:
    given = {} if spec is None else named_numbers("class_weights", spec)
    refuse_unknown("class in class_weights:", given, known)
    weights = np.array([number(f"The weight of {n!r}", given.get(n, 1), 0) for n in used])
    if not weights.any():
        raise WdesError("Every class has weight 0. Give at least one a weight above 0.")
    return weights / weights.mean()


def _look_alikes(data: Dataset, duplicates: Any, images: Any, embeddings: Any) -> Array | None:
    """The groups of look-alikes, if they are to stay together and there are any."""
    if not isinstance(duplicates, Check):  # `split` has already compared the photos
        refuse_unknown("choice for duplicates:", [] if duplicates is None else [duplicates], MODES)
        if duplicates != "group":
            return None
        duplicates = check(data, duplicates, images, embeddings, ReadOptions())
    labels = look_alike_groups(data, duplicates.found)
    return None if labels is None or len(set(labels)) == len(labels) else labels


def _tolerance(labels: Array | None, declared: bool, parts: Parts) -> float:
    """A few small sets of look-alikes among single images still allow exact sizes."""
    if labels is None:
        return 0
    sizes = pd.Series(labels).value_counts()
    few = 2 * (sizes == 1).sum() >= len(labels) and sizes.max() <= min(parts.ratios) * len(labels)
    return 0 if few and not declared else GROUP_TOLERANCE


class Problem:
    """What a search must solve. It is read-only, and in the order of the caller's data.

    A *unit* is what moves: a group, or else an image. Each *gene* is the fold of one unit.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    folds : int or "groups", optional
        The number of equal folds. Without it or `ratios` there are 5. With "groups", each group is
        a fold of its own name.
    ratios : dict or str, optional
        Named parts in place of folds, such as `{"train": 70, "val": 15, "test": 15}`.
    test : float, optional
        The share of a held-out part beside the folds.
    groups : str, array, Series or dict, optional
        A metadata column, or each image's group. A group stays in one part.
    group_pattern : str, optional
        A regular expression. What it captures in an id is that image's group.
    block : float, optional
        The side of the squares on a map that form the groups.
    coordinates : list of str, optional
        The metadata columns for `block`. By default x and y, or lon and lat.
    size_tolerance : float, optional
        How far a part's size may be off, as a share of the dataset: 0.02 with groups, and else 0.
    metadata : path or DataFrame, optional
        A table of facts with a row for each image, or for each group of `group_pattern`.
    pin : path, dict, Series or Result, optional
        An earlier split, whose images stay where they are.
    balance : str or list of str, optional
        Metadata columns to balance too, or "folder".
    class_weights : dict, optional
        How much each class matters; 1 for those not named.
    duplicates : str, optional
        "group" keeps photos that look alike together.
    images : path, optional
        The folder of the photos, if they are not in the source.
    embeddings : array, DataFrame or path, optional
        A vector for each image, to compare in place of the photos.
    sequence : str or list of str, optional
        A regular expression that captures an id's source and position, or two metadata columns.
    stretch : int, optional
        The images of a sequence that stay together. By default four stretches fill the smallest
        part.
    buffer : float, optional
        The gap between training and held-out images: a number of images in a sequence, or a
        distance on a map.
    inner : int, optional
        The number of inner folds within each fold's training set.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> problem = wdes.Problem(data, folds=2, groups=np.arange(40) // 4)
    >>> genes = problem.random_genes(np.random.default_rng(0))
    >>> len(genes), len(problem.expand(genes))
    (10, 40)
    """

    data: Dataset
    space: Space  # the same problem in id order, as the search reads it
    separation: Separation  # its buffer and its inner folds

    def __init__(
        self,
        data: Any,
        folds: int | str | None = None,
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
        duplicates: Any = None,
        images: Any = None,
        embeddings: Any = None,
        sequence: Any = None,
        stretch: int | None = None,
        buffer: float | None = None,
        inner: int | None = None,
    ) -> None:
        given = with_metadata(as_dataset(data), metadata, group_pattern)
        data, by_group = without_empty_classes(given), isinstance(folds, str) and folds == BY_GROUP
        parts = None if by_group else Parts.asked(len(data), folds, ratios, test)
        labels = find_groups(data, groups, group_pattern, block, coordinates)
        sequences = find_sequences(data, sequence)
        nearness = nearness_of(data, sequences, block, coordinates, buffer)
        with recording() as read:
            alike = _look_alikes(data, duplicates, images, embeddings)
            if parts is None:
                unused = {"ratios": ratios, "test": test, "pin": pin, "stretch": stretch}
                parts, pins = folds_of_groups(labels, unused)
                nearness = nearness if alike is None else with_look_alikes(nearness, alike)
            else:
                buffered = nearness is not None or buffer is not None
                pins = pinned_images(pin, data, parts.names, group_pattern, buffered)
            inner = None if inner is None else whole("inner", inner, 2)
            within = {} if inner is None else inner_pins(pin, data, parts, inner)
        if inner is not None and not parts.folds:
            raise WdesError(
                "Inner folds divide the training set of a fold. Use --folds, not --ratios."
            )
        if sequences is not None and stretch is None and labels is None:
            stretch = default_stretch(sequences, parts)
        pieces, rows = stretches(sequences, stretch), id_order(data.ids)
        if sequences is not None and not by_group:
            pieces = parted_by_pins(
                pieces, pins, rows[np.argsort(sequences.places[rows], kind="stable")], "stretches"
            )
        labels = joined(labels, pieces)
        separation = Separation(nearness, inner, within, labels is not None, by_group, stretch)
        if not by_group:
            labels = joined(labels, parted_by_pins(alike, pins, rows, "sets of look-alikes"))
        data = with_inputs(data, read)
        if size_tolerance is None:
            size_tolerance = 0 if by_group else _tolerance(labels, separation.declared, parts)
        ordered = data if (np.diff(rows) > 0).all() else data.subset(rows)
        space = make_space(
            ordered,
            parts,
            None if labels is None else labels[rows],
            pins[rows],
            number("size_tolerance (a share of the dataset)", size_tolerance, 0, 0.99),
            _class_weights(class_weights, given.classes, data.classes),
            covariates(ordered, list(map(str, as_list(balance)))),
        )
        self.__setstate__({"data": data, "space": space, "separation": separation})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Problem is read-only, so {name} cannot be set.")

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "space": self.space, "separation": self.separation}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"separation": Separation(), **state})

    def __fingerprint__(self) -> Any:
        space = self.space
        arrays = (space.pinned, space.sizes, space.class_weights, space.covariates.values)
        groups = None if space.groups is None else space.groups.tolist()
        return [
            self.data,
            repr(space.parts),
            space.tolerance,
            groups,
            self.separation,
            [a.tobytes() for a in arrays],
        ]

    def __repr__(self) -> str:
        grouped = "" if self.groups is None else f" in {self.n_units:,} groups"
        return (
            f"<Problem: {len(self.ids):,} images{grouped}, {len(self.classes)} classes, "
            f"{self.n_folds} folds>"
        )

    @cached_property
    def _ranks(self) -> Array:
        """Each image's place in the space."""
        return np.argsort(id_order(self.ids))

    @cached_property
    def _places(self) -> Array | slice:
        """Each unit's number in the space."""
        if self.data is self.space.data:
            return slice(None)
        places = np.empty(self.n_units, np.int64)
        places[self.units] = self.space.units[self._ranks]
        return places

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
    def class_weights(self) -> Array:
        """How much each class matters, scaled to a mean of 1."""
        return self.space.class_weights

    @property
    def metadata(self) -> pd.DataFrame:
        """A copy of the metadata, with a row per image."""
        return self.data.metadata.copy()

    @property
    def n_folds(self) -> int:
        """The number of parts, `test` included."""
        return self.space.n_folds

    @property
    def fold_names(self) -> tuple[int | str, ...]:
        """The name of each fold number."""
        return self.space.parts.names

    @property
    def roles(self) -> tuple[str, ...]:
        """What each part is for: "fold", "train", "val" or "test"."""
        return self.space.parts.roles

    @property
    def ratios(self) -> Array:
        """Each fold's wanted share of the images."""
        return self.space.ratios

    @property
    def sizes(self) -> Array:
        """Each fold's target size, in images."""
        return self.space.sizes

    @property
    def size_limits(self) -> tuple[Array, Array]:
        """The least and the greatest size that each fold may have."""
        return read_only(self.space.limits.low), read_only(self.space.limits.high)

    @cached_property
    def groups(self) -> Array | None:
        """Each image's group, or None if there are no groups."""
        groups = self.space.groups
        return None if groups is None else read_only(groups[self._ranks])

    @cached_property
    def units(self) -> Array:
        """Each image's unit. Groups are numbered as they first appear."""
        return read_only(number_units(self.groups, len(self.ids)))

    @property
    def n_units(self) -> int:
        """The number of genes."""
        return self.space.n_units

    @cached_property
    def pinned(self) -> Array:
        """Each unit's pinned fold, or -1."""
        return read_only(self.space.pinned[self._places])

    @cached_property
    def free(self) -> Array:
        """The units that are not pinned."""
        return read_only(np.flatnonzero(self.pinned < 0))

    @cached_property
    def unit_sizes(self) -> Array:
        """The number of images in each unit."""
        return read_only(self.space.unit_sizes[self._places])

    @cached_property
    def unit_counts(self) -> Array:
        """Pixels by unit and class."""
        grouped = self.groups is not None
        return read_only(self.space.unit_counts[self._places]) if grouped else self.counts

    def expand(self, genes: Any) -> Array:
        """Turn a fold per unit into a fold per image.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.

        Returns
        -------
        array
            The assignment.
        """
        genes = np.asarray(genes, dtype=GENE)
        return genes.copy() if self.groups is None else genes[self.units]

    def partition(self, genes: Any) -> Partition:
        """Give the split that genes stand for.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.

        Returns
        -------
        Partition
            Its parts, buffers and rounds.
        """
        return self.separation.apply(Partition(self.space.parts, self.expand(genes)))

    def encode(self, genes: Any) -> Array:
        """Bring genes to the id order of `space`.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.

        Returns
        -------
        array
            A copy of the genes.
        """
        ordered = np.empty(self.n_units, GENE)
        ordered[self._places] = genes
        return ordered

    def decode(self, genes: Array) -> Array:
        """Bring genes from the id order of `space` to this problem's order.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.

        Returns
        -------
        array
            The genes.
        """
        return genes[self._places]

    def random_genes(self, rng: Rng) -> Array:
        """Draw a random split.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of chance.

        Returns
        -------
        array
            Genes that keep the pins and the sizes.
        """
        return self.decode(valid.random_genes(self.space, rng))

    def is_valid(self, genes: Any) -> bool:
        """Check genes.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.

        Returns
        -------
        bool
            Whether they keep the pins and the sizes.
        """
        return valid.is_valid(self.space, self.encode(genes))

    def repair(self, genes: Any, rng: Rng) -> Array:
        """Make genes keep the pins and the sizes.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.
        rng : numpy.random.Generator
            The source of chance.

        Returns
        -------
        array
            Genes that differ little from these, and not at all if these are valid.
        """
        return self.decode(valid.repair(self.space, self.encode(genes), rng))

    def breakdown(self, genes: Any, metric: str = "lwd") -> Array:
        """Measure a split by fold and class. This counts as no evaluation.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.
        metric : str, default "lwd"
            A built-in metric.

        Returns
        -------
        array
            The metric's terms; NaN where one is undefined.
        """
        ordered = self.encode(genes)
        if ordered.view(np.uint32).max() >= self.n_folds:
            raise valid.no_fold_numbers(self.space)
        return Profile.of(self.space, ordered).table(metric)


def problem_of(
    space: Space, data: Dataset | None = None, separation: Separation | None = None
) -> Problem:
    """The problem of a space, in the order of `data`: by default, in id order."""
    problem = Problem.__new__(Problem)
    state = {"data": space.data if data is None else data, "space": space}
    problem.__setstate__({**state, "separation": separation or Separation()})
    return problem


def inner_problem(problem: Problem, fold: int, rows: Array) -> Problem:
    """The problem of dividing an outer fold's training set, under the same constraints."""
    outer, rules, part = problem.space, problem.separation, problem.data.subset(rows)
    used, order = part.counts.any(axis=0), id_order(part.ids)
    names = tuple(np.array(part.classes, dtype=object)[used])
    part = replace(part, counts=part.counts[:, used], classes=names)
    places = np.argsort(id_order(problem.ids))[rows][order]
    groups = None if outer.groups is None else outer.groups[places]
    weights = outer.class_weights[used]
    try:
        space = make_space(
            part.subset(order),
            Parts.asked(len(part), rules.inner, None, None),
            groups,
            rules.inner_pins.get(fold, np.full(len(problem.ids), FREE, GENE))[rows][order],
            GROUP_TOLERANCE if rules.by_group else outer.tolerance,
            weights / weights.mean() if weights.any() else np.ones(len(weights)),
            outer.covariates._replace(values=outer.covariates.values[places]),
        )
    except WdesError as error:
        raise WdesError(
            f"In the training set of fold {outer.parts.names[fold]}: {error}"
        ) from error
    return problem_of(
        space, part, Separation(rules.nearness and rules.nearness.take(rows), declared=True)
    )


def genes_of(problem: Problem, assignment: Array) -> Array:
    """From a fold per image to a fold per unit."""
    genes = np.empty(problem.n_units, GENE)
    genes[problem.units] = assignment
    return genes
