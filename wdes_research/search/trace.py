"""Every split that was a search's best when it was found, with its metrics."""

from collections.abc import Sequence

import numpy as np

from wdes_research._kernels.ranks import VALUES, VIOLATION
from wdes_research._utils.arrays import GENE, Array
from wdes_research.problem.profile import LABELS, Profile
from wdes_research.problem.space import Space

COLUMNS = ("evaluations", "deltas", "cost", "seconds", "best", "violation", *LABELS)
BATCH = 128


class Trace:
    """The metrics are worked out in batches, which costs next to nothing."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._clocks: list[tuple[float, ...]] = []
        self._waiting: list[Array] = []
        self._genes = np.full(space.n_units, -1, GENE)
        # For each row, the units that have moved since the row before, and their new folds.
        self.moves: list[tuple[Array, Array]] = []
        self._metrics = [np.empty((0, len(LABELS)))]

    def add(self, clocks: Sequence[float], score: list[float], genes: Array, table: Array) -> None:
        """Note a new best split. `clocks` holds the first four of the COLUMNS.

        The genes must not change afterwards.
        """
        self._clocks.append((*clocks, score[VALUES], score[VIOLATION]))
        units = (genes != self._genes).nonzero()[0].astype(np.int32)
        self.moves.append((units, genes.take(units)))
        self._genes = genes
        self._waiting.append(table.copy())
        if len(self._waiting) == BATCH:
            self._measure()

    def _measure(self) -> None:
        if self._waiting:
            stack = Profile.of_tables(self._space, np.empty(0, GENE), np.array(self._waiting))
            self._metrics.append(np.column_stack([stack.summed(name) for name in LABELS]))
            self._waiting = []

    def table(self) -> Array:
        """A row for each, with the COLUMNS."""
        self._measure()
        return np.hstack([np.array(self._clocks, float), np.vstack(self._metrics)])
