"""DEAP individuals, defined here and not by `deap.creator`, so that they pickle."""

import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from deap import base

from wdes_research.support.arrays import GENE, Array


class Score(tuple[float, ...]):
    """What `evaluate` returns: the objectives, and the shortfall in coverage that outranks them."""

    shortfall: float

    def __new__(cls, values: Iterable[float], shortfall: float = 0.0) -> "Score":
        score = super().__new__(cls, values)
        score.shortfall = shortfall
        return score


class Fitness(base.Fitness):
    """A minimised fitness. As everywhere in DEAP, the greater of two is the better."""

    def __init__(self, objectives: int = 1) -> None:
        self.weights = (-1.0,) * objectives
        self.shortfall = 0.0
        super().__init__()

    def _set(self, values: Sequence[float]) -> None:
        self.setValues(values)
        self.shortfall = getattr(values, "shortfall", 0.0)

    values = property(base.Fitness.getValues, _set, base.Fitness.delValues)

    @property
    def _rank(self) -> tuple[float, ...]:
        return (-self.shortfall, *self.wvalues)

    def dominates(self, other: "Fitness", obj: slice = slice(None)) -> bool:
        """Better coverage, or the same and no objective worse and one better."""
        if self.shortfall != other.shortfall:
            return self.shortfall < other.shortfall
        return bool(super().dominates(other, obj))

    def __lt__(self, other: "Fitness") -> bool:
        return self._rank < other._rank

    def __le__(self, other: "Fitness") -> bool:
        return self._rank <= other._rank

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fitness) and self._rank == other._rank

    def __hash__(self) -> int:
        return hash(self._rank)

    def __deepcopy__(self, memo: Any) -> "Fitness":
        twin = Fitness.__new__(Fitness)
        twin.__dict__.update(self.__dict__)
        return twin


class Individual(array.array):
    """A fold number a unit, with a `fitness`. It clones a hundred times faster than a list."""

    fitness: Fitness

    def __new__(cls, genes: Any, fitness: Fitness) -> "Individual":
        raw = genes if isinstance(genes, bytes) else np.asarray(genes, dtype=GENE).tobytes()
        individual: Any = super().__new__(cls, "i", raw)
        individual.fitness = fitness
        return individual

    @property
    def genes(self) -> Array:
        """A NumPy view of the genes."""
        return np.frombuffer(self, dtype=GENE)

    def __deepcopy__(self, memo: Any) -> "Individual":
        return Individual(self.tobytes(), self.fitness.__deepcopy__(memo))

    def __copy__(self) -> "Individual":
        return self.__deepcopy__(None)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Individual, (self.tobytes(), self.fitness)


def scores_of(population: Sequence[Individual]) -> Array:
    """One number each, lower for the better: a shortfall puts one behind all with less."""
    values = np.array([individual.fitness.values[0] for individual in population])
    behind = np.unique([i.fitness.shortfall for i in population], return_inverse=True)[1]
    return values + behind * (2 * np.ptp(values) or 1.0)
