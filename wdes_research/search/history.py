"""A search's history, and the rules that stop it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wdes_research._kernels.agreement import mean_distance
from wdes_research._utils.arrays import Array
from wdes_research.search.config import Config
from wdes_research.search.state import VARIATIONS

PAIRS = 12  # sampled for the diversity
SUCCESS_COLUMNS = [f"{kind}_success" for kind in VARIATIONS]


def diversity(genes: Array, folds: int) -> float:
    """One less the mean adjusted Rand index: 0 for copies, about 1 for unrelated splits."""
    pairs = min(len(genes) // 2, PAIRS)
    return mean_distance(genes, pairs, np.empty((folds, folds), np.int32)) if pairs else 0.0


def value_columns(values: Sequence[float]) -> dict[str, float]:
    """The history's summary of one generation's fitness."""
    ordered = sorted(values)
    middle = len(ordered) // 2
    median = (ordered[middle] + ordered[~middle]) / 2
    return {"generation_best": ordered[0], "median": median, "worst": ordered[-1]}


class Successes:
    """What the operators have achieved in one generation."""

    def __init__(self) -> None:
        # By kind of operator, and last for all of them: the offspring, and those that improved.
        self.counts = np.zeros((len(VARIATIONS) + 1, 2), np.int64)
        self.varied = 0  # the genes that operators gave
        self.repaired = 0  # those of them that repair then changed

    def of(self, kind: str | None) -> tuple[float, int]:
        """The success rate and the number of offspring, of one kind of operator or of all."""
        applied, improved = self.counts[VARIATIONS.index(kind) if kind in VARIATIONS else -1]
        return (float(improved / applied) if applied else math.nan), int(applied)

    def columns(self) -> dict[str, float]:
        """The same for the history."""
        columns = {
            name: improved / applied if applied else math.nan
            for name, (applied, improved) in zip(
                SUCCESS_COLUMNS, self.counts.tolist(), strict=False
            )
        }
        columns["repaired"] = self.repaired / self.varied if self.varied else math.nan
        return columns


class History:
    """A row for each generation."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.rows: list[dict[str, float]] = []
        self._standing: Any = None  # the best score or the hypervolume
        self._last_gain = 0  # the generation in which that last changed

    def add(self, row: dict[str, float], standing: Any, is_feasible: bool) -> str | None:
        """Add a row. Returns the name of a rule that now stops the search, if there is one."""
        generation = len(self.rows)
        self.rows.append(row)
        if standing != self._standing:
            self._standing = standing
            self._last_gain = generation
        config = self._config
        if config.target is not None and row["best"] <= config.target and is_feasible:
            return "target"
        if generation - self._last_gain >= (config.stagnation or math.inf):
            return "stagnation"
        return None
