"""Mutations."""

import numpy as np

from wdes_research.errors import number, whole
from wdes_research.metrics.profile import Profile
from wdes_research.operators.guidance import cell_costs
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array, Rng
from wdes_research.support.registry import Registry

MUTATIONS = Registry("mutation", "problem", "genes", "rng")
CANDIDATES = 32


@MUTATIONS.builtin("shuffle")
def shuffle(problem: Problem, genes: Array, rng: Rng, gene_prob: float = 0.2) -> Array:
    """Each gene swaps with a random other with probability `gene_prob`: the paper's."""
    free = problem._free
    if len(free) > 1:
        chosen = np.flatnonzero(rng.random(len(free)) < number("gene_prob", gene_prob, 0, 1))
        others = (chosen + rng.integers(1, len(free), size=len(chosen))) % len(free)
        values = genes[free].tolist()
        for i, j in zip(chosen.tolist(), others.tolist(), strict=True):
            values[i], values[j] = values[j], values[i]
        genes[free] = values
    return genes


@MUTATIONS.builtin("swap")
def swap(problem: Problem, genes: Array, rng: Rng, k: int = 1) -> Array:
    """`k` swaps between different folds."""
    free = problem._free
    for _ in range(whole("k", k, 1) if len(free) else 0):
        i = free[rng.integers(len(free))]
        others = free[genes[free] != genes[i]]
        if len(others):
            j = others[rng.integers(len(others))]
            genes[i], genes[j] = genes[j], genes[i]
    return genes


@MUTATIONS.builtin("guided")
def guided(problem: Problem, genes: Array, rng: Rng, by: str = "lwd") -> Array:
    """One swap aimed at the worst class and fold, with the fold that errs most the other way."""
    profile = Profile.of(problem, genes)
    costs = cell_costs(profile, by)
    fold, label = np.unravel_index(costs.argmax(), costs.shape)
    excess = profile.totals[:, label] - profile.sizes * problem._totals[label] / len(problem.ids)
    opposed = excess * np.copysign(1, excess[fold])
    other = np.where(np.arange(len(excess)) == fold, np.inf, opposed).argmin()
    mine, theirs = (problem._free[genes[problem._free] == k] for k in (fold, other))
    if len(mine) and len(theirs):
        # Of a few random swaps, the one that comes nearest to levelling the two folds.
        i, j = rng.choice(mine, CANDIDATES), rng.choice(theirs, CANDIDATES)
        pixels = problem._unit_counts[:, label]
        best = np.abs(pixels[i] - pixels[j] - (excess[fold] - excess[other]) / 2).argmin()
        genes[i[best]], genes[j[best]] = other, fold
    return genes


@MUTATIONS.builtin("none")
def none(problem: Problem, genes: Array, rng: Rng) -> Array:
    """No mutation."""
    return genes
