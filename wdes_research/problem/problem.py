"""`Problem`: a dataset with the parts and constraints of the split that is wanted."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array, Rng, read_only
from wdes_research._utils.declaring import takes
from wdes_research._utils.metering import EVALUATOR
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import ReadOptions
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import WdesError, listing, refuse_unknown, warn
from wdes_research.leakage.separation import Separation
from wdes_research.leakage.units import units_of
from wdes_research.options import PROBLEM_OPTIONS, PartKeywords, ProblemKeywords
from wdes_research.problem import genes as valid
from wdes_research.problem.building import make_space, number_units
from wdes_research.problem.limits import FREE
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space
from wdes_research.request.posing import pose


def say_left_out(problems: Iterable["Problem"]) -> None:
    """Tell a researcher, once, what a split to train on would have kept together."""
    accounts = (problem.separation.account for problem in problems)
    if left_out := dict.fromkeys(what for account in accounts for what in account.left_out):
        warn(
            f"Only what is declared is kept together here, which leaves out {listing(left_out)}. "
            "To use or decline them, pass groups='group' or 'none', duplicates='group' or 'off', "
            "or a block."
        )


@takes(PartKeywords, ProblemKeywords)
class Problem:
    """What a search must solve. It is read-only, and in the order of the caller's data.

    A *unit* is what moves: a group, or else an image. Each *gene* is the fold of one unit.

    A problem is for studying a search, so it keeps together only what is declared, and says what
    that leaves out. `split` uses all that is known.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.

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
        self, data: Any, folds: int | str | None = None, **options: Unpack[ProblemKeywords]
    ) -> None:
        refuse_unknown("option", options, PROBLEM_OPTIONS)
        posed = pose(as_dataset(data), {"folds": folds, **options}, ReadOptions(), uses_all=False)
        vars(self).update(data=posed.data, space=posed.space, separation=posed.separation)
        say_left_out([self])

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Problem is read-only, so {name} cannot be set.")

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "space": self.space, "separation": self.separation}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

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

    @cached_property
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
        partition = Partition(self.space.parts, self.expand(genes), groups=self.groups)
        return self.separation.account.buffered(partition)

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
        """Measure a split by fold and class.

        During a search this is free for a split that was evaluated, and else an evaluation.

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
        measure = Profile.of if (evaluator := EVALUATOR.get()) is None else evaluator.measured
        return measure(self.space, ordered).table(metric).copy()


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
    pins = rules.inner_pins.get(fold, np.full(len(problem.ids), FREE, GENE))[rows][order]
    account, weights = rules.account.take(rows), outer.class_weights[used]
    try:
        parts, ordered = Parts.asked(len(part), rules.inner, None, None), part.subset(order)
        space = make_space(
            ordered,
            parts,
            units_of(account.take(order), np.array(ordered.ids, object), parts, pins),
            pins,
            rules.inner_tolerance,
            weights / weights.mean() if weights.any() else np.ones(len(weights)),
            outer.covariates._replace(values=outer.covariates.values[places]),
        )
    except WdesError as error:
        raise WdesError(
            f"In the training set of fold {outer.parts.names[fold]}: {error}"
        ) from error
    return problem_of(space, part, Separation(replace(account, is_settled=True)))


def genes_of(problem: Problem, assignment: Array) -> Array:
    """From a fold per image to a fold per unit."""
    genes = np.empty(problem.n_units, GENE)
    genes[problem.units] = assignment
    return genes
