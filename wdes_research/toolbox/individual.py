"""DEAP individuals, defined here and not by `deap.creator`, so that they pickle."""

import array
import copy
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


def _rank(fitness: "Fitness") -> tuple[float, ...]:
    return (-fitness.shortfall, *fitness.wvalues)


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

    def dominates(self, other: "Fitness", obj: slice = slice(None)) -> bool:
        """Better coverage, or the same and no objective worse and one better."""
        if self.shortfall != other.shortfall:
            return self.shortfall < other.shortfall
        return bool(super().dominates(other, obj))

    def __lt__(self, other: "Fitness") -> bool:
        return _rank(self) < _rank(other)

    def __le__(self, other: "Fitness") -> bool:
        return _rank(self) <= _rank(other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fitness) and _rank(self) == _rank(other)

    def __hash__(self) -> int:
        return hash(_rank(self))

    def __deepcopy__(self, memo: Any) -> "Fitness":
        other = Fitness.__new__(Fitness)
        other.__dict__.update(self.__dict__)
        return other


class Individual(array.array):
    """The fold of each unit, with a `fitness`. It clones a hundred times faster than a list."""

    fitness: Fitness

    def __new__(cls, genes: Any, fitness: Fitness) -> "Individual":
        raw = genes if isinstance(genes, bytes) else np.asarray(genes, dtype=GENE).tobytes()
        individual: Any = super().__new__(cls, "i", raw)
        individual.fitness = fitness
        return individual

    @property
    def genes(self) -> Array:
        """A NumPy view of the genes."""
        return np.frombuffer(self, GENE)

    def __deepcopy__(self, memo: Any) -> "Individual":
        other = Individual(self.tobytes(), self.fitness.__deepcopy__(memo))
        for name in vars(self).keys() - {"fitness"}:
            setattr(other, name, copy.deepcopy(getattr(self, name), memo))
        return other

    def __copy__(self) -> "Individual":
        return self.__deepcopy__({})

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Individual, (self.tobytes(), self.fitness), vars(self)


def clone(individual: Any) -> Any:
    """A deep copy, without the overhead of `copy.deepcopy` where it is one of ours."""
    return (
        individual.__deepcopy__({}) if type(individual) is Individual else copy.deepcopy(individual)
    )


def scores_of(population: Sequence[Individual]) -> Array:
    """By individual and objective. A shortfall puts one behind all that have less."""
    values = -np.array([individual.fitness.wvalues for individual in population])
    shortfalls = [individual.fitness.shortfall for individual in population]
    if min(shortfalls) == max(shortfalls):
        return values
    spread = np.ptp(values, axis=0)
    behind = np.unique(shortfalls, return_inverse=True)[1]
    return values + np.outer(behind, np.where(spread > 0, 2 * spread, 1))
