"""`View`: a space in the order of the caller's data, which is how a user's code sees it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array, Rng, read_only
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.problem import genes as valid
from wdes_research.problem.construction import number_units
from wdes_research.problem.space import Space


class View:
    """All of a `Problem` that a search needs. It is handed counts, units and limits."""

    data: Dataset
    space: Space  # the same problem in id order, as the search reads it

    def __init__(self, space: Space, data: Dataset | None = None) -> None:
        """Without `data` the view is in id order."""
        vars(self).update(space=space, data=space.data if data is None else data)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Problem is read-only, so {name} cannot be set.")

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
    def embeddings(self) -> Array | None:
        """What `embeddings` gave, with a row for each image; or None."""
        return None if self.data.embeddings is None else read_only(self.data.embeddings)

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
        if self.data is self.space.data and np.shape(genes)[-1:] == (self.n_units,):
            return np.array(genes, GENE, order="C")
        ordered = np.empty((*np.shape(genes)[:-1], self.n_units), GENE)
        ordered[..., self._places] = genes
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
        return genes[..., self._places]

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


def genes_of(problem: View, assignment: Array) -> Array:
    """From a fold per image to a fold per unit."""
    genes = np.empty(problem.n_units, GENE)
    genes[problem.units] = assignment
    return genes
