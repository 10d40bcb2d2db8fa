"""Adapters for those of DEAP's own operators that suit a split. Pass the function, or its name."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from deap import tools

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.seeding import with_own_random
from wdes_research.errors import number, whole_number
from wdes_research.operators.crossover import CROSSOVERS, Children
from wdes_research.operators.mutation import MUTATIONS
from wdes_research.operators.selection import SELECTIONS
from wdes_research.problem.problem import Problem


def _run(operator: Callable[..., Any], rng: Rng, *arguments: Any) -> Any:
    return with_own_random(operator, int(rng.integers(2**32)))(*arguments)


def _mate(operator: Callable[..., Any], a: Array, b: Array, rng: Rng, *arguments: Any) -> Children:
    # Lists, because DEAP exchanges slices, and those of an array are views.
    first, second = _run(operator, rng, a.tolist(), b.tolist(), *arguments)
    return np.array(first), np.array(second)


def _mutate(operator: Callable[..., Any], genes: Array, rng: Rng, *arguments: Any) -> Array:
    return np.array(_run(operator, rng, genes.tolist(), *arguments)[0])


def _select(
    operator: Callable[..., Any], scores: Array, k: int, rng: Rng, *arguments: Any
) -> Array:
    entrants = [SimpleNamespace(fitness=-score, index=n) for n, score in enumerate(scores.tolist())]
    return np.resize([chosen.index for chosen in _run(operator, rng, entrants, k, *arguments)], k)


@CROSSOVERS.builtin("deap.cxOnePoint")
def _one_point(problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
    """DEAP's one-point crossover."""
    return _mate(tools.cxOnePoint, a, b, rng)


@CROSSOVERS.builtin("deap.cxTwoPoint")
def _two_point(problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
    """DEAP's two-point crossover."""
    return _mate(tools.cxTwoPoint, a, b, rng)


@CROSSOVERS.builtin("deap.cxUniform")
def _uniform(problem: Problem, a: Array, b: Array, rng: Rng, indpb: float = 0.5) -> Children:
    """DEAP's uniform crossover."""
    return _mate(tools.cxUniform, a, b, rng, number("indpb", indpb, 0, 1))


@MUTATIONS.builtin("deap.mutShuffleIndexes")
def _shuffle(problem: Problem, genes: Array, rng: Rng, indpb: float = 0.2) -> Array:
    """DEAP's shuffle."""
    return _mutate(tools.mutShuffleIndexes, genes, rng, number("indpb", indpb, 0, 1))


@MUTATIONS.builtin("deap.mutUniformInt")
def _redraw(
    problem: Problem,
    genes: Array,
    rng: Rng,
    low: int = 0,
    up: int | None = None,
    indpb: float = 0.01,
) -> Array:
    """DEAP's redrawing of single genes, by default among all folds."""
    last = problem.n_folds - 1
    span = (
        int(number("low", low, 0, last)),
        int(number("up", last if up is None else up, low, last)),
    )
    return _mutate(tools.mutUniformInt, genes, rng, *span, number("indpb", indpb, 0, 1))


@MUTATIONS.builtin("deap.mutInversion")
def _invert(problem: Problem, genes: Array, rng: Rng) -> Array:
    """DEAP's reversal of a stretch of genes."""
    return _mutate(tools.mutInversion, genes, rng)


@SELECTIONS.builtin("deap.selTournament")
def _tournament(scores: Array, k: int, rng: Rng, tournsize: int = 3) -> Array:
    """DEAP's tournament."""
    return _select(tools.selTournament, scores, k, rng, whole_number("tournsize", tournsize, 1))


@SELECTIONS.builtin("deap.selBest")
def _best(scores: Array, k: int, rng: Rng) -> Array:
    """DEAP's choice of the best."""
    return _select(tools.selBest, scores, k, rng)


@SELECTIONS.builtin("deap.selRandom")
def _random(scores: Array, k: int, rng: Rng) -> Array:
    """DEAP's choice at random."""
    return _select(tools.selRandom, scores, k, rng)
