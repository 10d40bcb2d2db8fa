"""DEAP individuals, defined here and not by `deap.creator`, so that they pickle."""

import array
import copy
import operator
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from deap import base

from wdes_research._utils.arrays import GENE, Array
from wdes_research.errors import WdesError


class Score(tuple[float, ...]):
    """What `evaluate` returns: the objectives, and the shortfall in coverage that outranks them.

    It keeps the measured tables, so that an operator need not measure a parent again.
    """

    shortfall: float
    profile: Any

    def __new__(
        cls, values: Iterable[float], shortfall: float = 0.0, profile: Any = None
    ) -> "Score":
        score = tuple.__new__(cls, values)
        score.shortfall, score.profile = shortfall, profile
        return score

    def __reduce__(self) -> Any:
        return Score, (tuple(self), self.shortfall)

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is better."""
        return (self.shortfall, *self)

    def dominates(self, other: "Score") -> bool:
        """Better coverage, or the same and no objective worse and one better."""
        if self.shortfall != other.shortfall:
            return self.shortfall < other.shortfall
        return self < other and (len(self) == 1 or all(map(operator.le, self, other)))


def _rank(fitness: "Fitness") -> tuple[float, ...]:
    return (-fitness.shortfall, *fitness.wvalues)


class Fitness(base.Fitness):
    """A minimised fitness. As everywhere in DEAP, the greater of two is the better."""

    score = Score(())  # its values; empty while it is not valid

    def __init__(self, objectives: int = 1) -> None:
        self.weights = (-1.0,) * objectives

    def _set(self, values: Sequence[float]) -> None:
        if len(values) != len(self.weights):
            raise WdesError(f"A fitness has {len(self.weights)} values, not {len(values)}.")
        self.score = values if type(values) is Score else Score(values)
        self.wvalues = tuple(map(operator.neg, values))

    def _delete(self) -> None:
        self.score, self.wvalues = Fitness.score, ()

    values = property(operator.attrgetter("score"), _set, _delete)

    @property
    def shortfall(self) -> float:
        """The price of the classes that its folds lack."""
        return self.score.shortfall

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
        other.__dict__ = self.__dict__.copy()
        return other


class Individual(array.array):
    """The fold of each unit, with a `fitness`. It clones a hundred times faster than a list."""

    fitness: Fitness
    aim: tuple[float, ...]  # of its local search among several objectives, once it has had one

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
        other: Any = array.array.__new__(Individual, "i", self)
        if len(self.__dict__) > 1:
            other.__dict__ = copy.deepcopy(self.__dict__, memo)
        else:
            other.fitness = self.fitness.__deepcopy__(memo)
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
    scores = [individual.fitness.score for individual in population]
    values = np.fromiter(chain.from_iterable(scores), float).reshape(len(scores), -1)
    shortfalls = [score.shortfall for score in scores]
    if min(shortfalls) == max(shortfalls):
        return values
    spread = np.ptp(values, axis=0)
    behind = np.unique(shortfalls, return_inverse=True)[1]
    return values + np.outer(behind, np.where(spread > 0, 2 * spread, 1))
