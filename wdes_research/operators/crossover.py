"""Crossovers. They may break the fold sizes: the toolbox repairs every child."""

import numpy as np

from wdes_research._kernels.jit import new_seed
from wdes_research._kernels.variation import with_fold_of
from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.metering import EVALUATOR
from wdes_research._utils.registry import Registry
from wdes_research.errors import number
from wdes_research.operators.guidance import fold_costs
from wdes_research.problem.genes import align, matching
from wdes_research.problem.problem import Problem
from wdes_research.problem.profile import Profile

CROSSOVERS = Registry("crossover", "problem", "a", "b", "rng")
Children = tuple[Array, Array]


def _exchange(a: Array, b: Array, where: Array) -> Children:
    difference = (b - a) * where  # several times faster than np.where on a random mask
    return a + difference, b - difference


@CROSSOVERS.builtin("uniform")
def uniform(problem: Problem, a: Array, b: Array, rng: Rng, gene_prob: float = 0.5) -> Children:
    """Each gene is exchanged with probability `gene_prob`: the paper's."""
    return _exchange(a, b, rng.random(len(a)) < number("gene_prob", gene_prob, 0, 1))


@CROSSOVERS.builtin("one_point")
def one_point(problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
    """The genes after a random point are exchanged."""
    return _exchange(a, b, np.arange(len(a)) >= rng.integers(1, len(a)))


@CROSSOVERS.builtin("two_point")
def two_point(problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
    """The genes between two random points are exchanged."""
    start, end = np.sort(1 + rng.choice(len(a), 2, replace=False))
    return _exchange(a, b, (start <= np.arange(len(a))) & (np.arange(len(a)) < end))


@CROSSOVERS.builtin("aligned")
def aligned(problem: Problem, a: Array, b: Array, rng: Rng, gene_prob: float = 0.5) -> Children:
    """Uniform, after renumbering one parent's folds to match the other's."""
    return uniform(problem, a, align(a, b, problem.space.fold_kinds), rng, gene_prob)


@CROSSOVERS.builtin("foldwise")
def foldwise(problem: Problem, a: Array, b: Array, rng: Rng, by: str = "lwd") -> Children:
    """Each child takes over, whole, the other parent's fold that most beats its own."""
    lead, other_costs = fold_costs(problem, a, by), fold_costs(problem, b, by)
    numbers = matching(a, b, problem.space.fold_kinds)
    lead[numbers] -= other_costs
    b = numbers.take(b)
    return (
        with_fold_of(a, b, int(lead.argmax()), new_seed(rng)),
        with_fold_of(b, a, int(lead.argmin()), new_seed(rng)),
    )


def _trading_sets(a: Array, b: Array, folds: int) -> Array:
    """A number for each fold, shared by those that exchange units between two splits."""
    sets, differs = list(range(folds)), a != b
    for one, other in set(zip(a[differs].tolist(), b[differs].tolist(), strict=True)):
        low, high = sorted((sets[one], sets[other]))
        sets = [low if label == high else label for label in sets]
    return np.array(sets)


@CROSSOVERS.builtin("partition")
def partition(problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
    """Of each set of folds that trade only among themselves, the first child takes the better side.

    The fitness is a sum over folds, so both children are scored without an evaluation.
    """
    space, evaluator = problem.space, EVALUATOR.get()
    measure = Profile.of if evaluator is None else evaluator.measured
    ours, theirs = (measure(space, problem.encode(genes)) for genes in (a, b))
    if evaluator is None:  # outside a search there is no fitness but the paper's
        gaps, costs = np.zeros(space.n_folds), (theirs.table("lwd") - ours.table("lwd")).sum(axis=1)
    else:
        gaps, costs = np.subtract(evaluator.by_fold(theirs), evaluator.by_fold(ours))
    sets = _trading_sets(a, b, space.n_folds)
    more_gaps, more_cost = (np.bincount(sets, changes)[sets] for changes in (gaps, costs))
    is_taken = np.where(more_gaps == 0, more_cost <= 0, more_gaps < 0)
    children = ours.with_folds_of(theirs, is_taken), theirs.with_folds_of(ours, is_taken)
    for child in children if evaluator else ():
        evaluator.prepay(child)
    return problem.decode(children[0].genes), problem.decode(children[1].genes)


@CROSSOVERS.builtin("none")
def none(problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
    """No crossover."""
    return a, b
