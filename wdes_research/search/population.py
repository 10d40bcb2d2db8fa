"""`Population`: arrays with a row for each individual."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wdes_research._kernels.ranks import VALUES
from wdes_research._utils.arrays import Array
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space


@dataclass(eq=False, slots=True)
class Population:
    """Splits with what is known of them. Genes are in id order, as the space has them.

    A row is *stale* from when its genes change until it is evaluated. Until then its other arrays
    still describe its parent.
    """

    genes: Array  # by row and unit
    tables: Array  # by row, the measurements that `_kernels.columns.Gauge` describes
    by_fold: Array  # by row, fold and objective: that fold's part of the value
    scores: Array  # by row, the score that `_kernels.ranks` describes; infinite if there is none
    stale: Array
    touched: Array  # by row, a bit for each kind of operator that has changed it
    to_beat: Array  # by touched row, its better parent's score
    # The same rows as DEAP's individuals, once a tool that a user has registered has needed them.
    individuals: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.genes)

    def take(self, rows: Array) -> "Population":
        """Copies of some rows. No operator has touched them yet."""
        scores = self.scores.take(rows, 0)
        return Population(
            self.genes.take(rows, 0),
            self.tables.take(rows, 0),
            self.by_fold.take(rows, 0),
            scores,
            self.stale.take(rows),
            np.zeros(len(rows), np.int64),
            np.empty(scores.shape),
            self.individuals and [self.individuals[row] for row in rows],
        )

    def __add__(self, other: "Population") -> "Population":
        individuals = None
        if self.individuals or other.individuals:
            individuals = [*(self.individuals or [None] * len(self))]
            individuals += other.individuals or [None] * len(other)
        scores = np.concatenate((self.scores, other.scores))
        return Population(
            np.concatenate((self.genes, other.genes)),
            np.concatenate((self.tables, other.tables)),
            np.concatenate((self.by_fold, other.by_fold)),
            scores,
            np.concatenate((self.stale, other.stale)),
            np.zeros(len(scores), np.int64),
            np.empty(scores.shape),
            individuals,
        )

    def evaluated(self) -> "Population":
        """The rows that are not stale. The others are left over when a limit ends the run."""
        return self.take(np.flatnonzero(~self.stale)) if np.count_nonzero(self.stale) else self

    def profile(self, space: Space, rows: Array) -> Profile:
        """The stacked measurements of some rows."""
        return Profile.of_tables(space, self.genes.take(rows, 0), self.tables.take(rows, 0))

    @property
    def values(self) -> Array:
        """By row and objective."""
        return self.scores[:, VALUES:]

    def ranked_values(self) -> Array:
        """The values, raised so that a row comes after all with less violation or shortfall.

        A selection or a survival gets these, and so needs to know of neither.
        """
        gaps = self.scores[:, :VALUES]
        if not np.count_nonzero(gaps):
            return self.values
        # A penalty decorator's values come without gaps. They are taken to have the largest.
        gaps = np.where(np.isnan(gaps), np.nan_to_num(gaps).max(axis=0), gaps)
        levels = np.unique(gaps[:, 0] + 1j * gaps[:, 1], return_inverse=True)[1]  # by both in turn
        spread = np.ptp(self.values, axis=0)
        return self.values + np.outer(levels, np.where(spread > 0, 2 * spread, 1))

    def best(self, count: int) -> "Population":
        """The `count` best rows, by the first objective and then by the next."""
        return self.take(np.lexsort(self.ranked_values().T[::-1])[:count])
