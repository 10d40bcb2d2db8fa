"""DEAP individuals, defined here and not by `deap.creator`, so that they pickle."""

import array
import copy
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from deap import base, tools

from wdes_research._kernels.ranks import VALUES
from wdes_research._utils.arrays import GENE, Array
from wdes_research.errors import WdesError
from wdes_research.search.population import Population


class Score(tuple[float, ...]):
    """What `evaluate` returns: the objectives' values, and the two gaps that outrank them.

    Those are the violation of the constraints, and then the shortfall in coverage. Values from
    elsewhere, such as a penalty decorator's, have no `gaps`, and are compared as they are.
    """

    gaps: tuple[float, ...] | None = None

    def __new__(cls, values: Iterable[float], gaps: Sequence[float] | None = None) -> "Score":
        score = tuple.__new__(cls, values)
        score.gaps = None if gaps is None else tuple(gaps)
        return score

    def __reduce__(self) -> Any:
        return Score, (tuple(self), self.gaps)

    @classmethod
    def of_row(cls, row: list[float]) -> "Score":
        """The score in a row of `Population.scores`."""
        return cls(row[VALUES:], None if math.isnan(row[0]) else row[:VALUES])

    def as_row(self) -> list[float]:
        """The same the other way."""
        return [*(self.gaps or (math.nan, math.nan)), *self]


class Fitness(base.Fitness):
    """A minimised fitness. As everywhere in DEAP, the greater of two is the better."""

    score = Score(())  # its values; empty while it is not valid
    # These two outlast the values, until the offspring is evaluated: see `Population`.
    touched = 0
    to_beat: Sequence[float] = ()

    def __init__(self, objectives: int = 1) -> None:
        self.weights = (-1.0,) * objectives

    def _set(self, values: Sequence[float]) -> None:
        if len(values) != len(self.weights):
            raise WdesError(f"A fitness has {len(self.weights)} values, not {len(values)}.")
        self.score = values if type(values) is Score else Score(values)
        self.wvalues = tuple(map(operator.neg, values))

    def _delete(self) -> None:
        self.score = Fitness.score
        self.wvalues = ()

    values = property(operator.attrgetter("score"), _set, _delete)

    def _lead(self, other: "Fitness") -> int:
        """1 if its gaps are the smaller, -1 if the other's are, and 0 if the values decide."""
        ours = self.score.gaps
        theirs = other.score.gaps
        if ours == theirs or ours is None or theirs is None:
            return 0
        return 1 if ours < theirs else -1

    def dominates(self, other: "Fitness", obj: slice = slice(None)) -> bool:
        """Smaller gaps, or the same and no objective worse and one better."""
        lead = self._lead(other)
        return lead > 0 if lead else bool(super().dominates(other, obj))

    def __lt__(self, other: "Fitness") -> bool:
        lead = self._lead(other)
        return lead < 0 if lead else self.wvalues < other.wvalues

    def __le__(self, other: "Fitness") -> bool:
        lead = self._lead(other)
        return lead < 0 if lead else self.wvalues <= other.wvalues

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Fitness) and self.wvalues == other.wvalues and not self._lead(other)
        )

    def __hash__(self) -> int:
        return hash(self.wvalues)

    def __deepcopy__(self, memo: Any) -> "Fitness":
        other = Fitness.__new__(Fitness)
        other.__dict__ = self.__dict__.copy()
        return other


def fitness_of(population: Population, row: int) -> Fitness:
    """The fitness of a row, which is not valid if the row is stale."""
    score = population.scores[row].tolist()
    fitness = Fitness(len(score) - VALUES)
    if not population.stale[row]:
        fitness.values = Score.of_row(score)
    return fitness


def assign_crowding(individuals: Sequence[Any]) -> None:
    """Give each fitness its crowding distance, which DEAP's selTournamentDCD reads."""
    for front in tools.sortNondominated(individuals, len(individuals)):
        tools.emo.assignCrowdingDist(front)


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


class ListIndividual(list[int]):
    """What an operator that was written for DEAP gets. It knows its row of the population."""

    fitness: Fitness
    row: int

    @classmethod
    def entrant(cls, genes: list[int], values: list[float], row: int) -> "ListIndividual":
        """One of those that a selection chooses from."""
        individual = cls(genes)
        individual.fitness = Fitness(len(values))
        individual.fitness.values = values
        individual.row = row
        return individual
