"""Mutations."""

import numpy as np

from wdes_research._kernels.jit import new_seed
from wdes_research._kernels.variation import shuffle_genes, swap_genes
from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research.errors import number, whole_number
from wdes_research.operators.guidance import cell_costs
from wdes_research.problem.problem import Problem

MUTATIONS = Registry("mutation", "problem", "genes", "rng")
CANDIDATES = 32


@MUTATIONS.builtin("shuffle")
def shuffle(problem: Problem, genes: Array, rng: Rng, gene_prob: float = 0.2) -> Array:
    """Each gene swaps with a random other with probability `gene_prob`: the paper's."""
    if len(problem.free) > 1:
        shuffle_genes(genes, problem.free, number("gene_prob", gene_prob, 0, 1), new_seed(rng))
    return genes


@MUTATIONS.builtin("swap")
def swap(problem: Problem, genes: Array, rng: Rng, k: int = 1) -> Array:
    """`k` swaps between different folds."""
    swap_genes(genes, problem.free, whole_number("k", k, 1), new_seed(rng))
    return genes


@MUTATIONS.builtin("pairwise")
def pairwise(problem: Problem, genes: Array, rng: Rng) -> Array:
    """The folds are paired at random, and each pair gets one swap: for partition crossover."""
    free, order = problem.free, rng.permutation(problem.n_folds).tolist()
    members = free[np.argsort(genes[free], kind="stable")]
    ends = np.cumsum(np.bincount(genes[free], minlength=problem.n_folds)).tolist()
    starts, draws = [0, *ends], rng.random(problem.n_folds).tolist()
    for one, other in zip(order[::2], order[1::2], strict=False):
        if ends[one] > starts[one] and ends[other] > starts[other]:
            for fold, target in ((one, other), (other, one)):
                place = starts[fold] + int(draws[fold] * (ends[fold] - starts[fold]))
                genes[members[place]] = target
    return genes


@MUTATIONS.builtin("move")
def move(problem: Problem, genes: Array, rng: Rng) -> Array:
    """Some units go to another fold, as far as the size limits allow; or else one swap."""
    (low, high), free = problem.size_limits, problem.free
    if (low < high).any() and rng.random() < 0.5:
        sizes = np.bincount(genes, problem.unit_sizes, problem.n_folds)
        source, target = rng.choice(problem.n_folds, 2, replace=False)
        room = int(min(sizes[source] - low[source], high[target] - sizes[target]))
        members = rng.permutation(free[genes[free] == source])
        moved = members[np.cumsum(problem.unit_sizes[members]) <= rng.integers(max(room, 0) + 1)]
        if len(moved):
            genes[moved] = target
            return genes
    return swap(problem, genes, rng)


@MUTATIONS.builtin("guided")
def guided(problem: Problem, genes: Array, rng: Rng, by: str = "lwd") -> Array:
    """One swap aimed at the worst class and fold, with the fold that errs most the other way."""
    costs = cell_costs(problem, genes, by)
    fold, label = np.unravel_index(costs.argmax(), costs.shape)
    pixels = problem.unit_counts[:, label]
    fair = problem.unit_sizes * (pixels.sum() / len(problem.ids))
    excess = np.bincount(genes, pixels - fair, problem.n_folds)
    opposed = excess * np.copysign(1, excess[fold])
    other = np.where(np.arange(len(excess)) == fold, np.inf, opposed).argmin()
    mine, theirs = (problem.free[genes[problem.free] == k] for k in (fold, other))
    if len(mine) and len(theirs):
        # Of a few random swaps, the one that comes nearest to levelling the two folds.
        i, j = rng.choice(mine, CANDIDATES), rng.choice(theirs, CANDIDATES)
        best = np.abs(pixels[i] - pixels[j] - (excess[fold] - excess[other]) / 2).argmin()
        genes[i[best]], genes[j[best]] = other, fold
    return genes


@MUTATIONS.builtin("none")
def none(problem: Problem, genes: Array, rng: Rng) -> Array:
    """No mutation."""
    return genes
