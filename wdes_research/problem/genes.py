"""Valid genes: drawing them, checking them, and the one place where they are repaired."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from wdes_research.kernels.jit import new_stream
from wdes_research.kernels.sizes import fit_sizes
from wdes_research.problem.pins import FREE
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import GENE, Array, Rng


def fold_sizes(problem: Problem, genes: Array) -> Array:
    """Images in each fold."""
    weights = None if problem.groups is None else problem._unit_sizes
    return np.bincount(genes, weights, problem.n_folds).astype(np.int64)


def _sizes_fit(problem: Problem, sizes: Array) -> bool:
    return bool(((problem._limits.low <= sizes) & (sizes <= problem._limits.high)).all())


def is_valid(problem: Problem, genes: Array) -> bool:
    """Whether genes keep the pins and the size limits."""
    pins_kept = ((problem.pinned == FREE) | (problem.pinned == genes)).all()
    return bool(pins_kept) and _sizes_fit(problem, fold_sizes(problem, genes))


def repair(problem: Problem, genes: Array, rng: Rng) -> Array:
    """Valid genes that differ little from `genes`, and not at all if those are valid."""
    genes = np.where(problem.pinned == FREE, genes, problem.pinned).astype(GENE)
    sizes = fold_sizes(problem, genes)
    if _sizes_fit(problem, sizes):
        return genes
    low, high, example, _ = problem._limits
    free = problem._free
    if (low == high).all() and problem.n_units == len(problem.ids):
        surplus, movable = sizes - low, genes[free]
        leaving = [
            rng.choice(free[movable == fold], surplus[fold], replace=False)
            for fold in np.flatnonzero(surplus > 0)
        ]
        vacancies = np.repeat(np.arange(len(low)), np.maximum(-surplus, 0))
        genes[np.concatenate(leaving)] = rng.permutation(vacancies)
        return genes
    steps = 8 * (2000 + 20 * len(free))
    if fit_sizes(genes, problem._unit_sizes, free, low, high, steps, new_stream(rng)):
        return genes
    return example.copy()


def random_genes(problem: Problem, rng: Rng) -> Array:
    """A random valid split."""
    genes, units = problem.pinned.copy(), problem._unit_sizes
    held = genes != FREE
    room = problem.sizes - np.bincount(genes[held], units[held], problem.n_folds)
    order = rng.permutation(problem._free)
    genes[order] = np.searchsorted(np.cumsum(room), np.cumsum(units[order]) - units[order] / 2)
    return repair(problem, genes, rng)


def partition_key(genes: Array) -> bytes:
    """The same for splits that differ only in how their folds are numbered."""
    return pd.factorize(genes)[0].astype(GENE).tobytes()


def overlap(first: Array, second: Array) -> Array:
    """How many genes each fold of `first` shares with each fold of `second`."""
    folds = int(max(first.max(), second.max())) + 1
    return np.bincount(first * np.int64(folds) + second, minlength=folds**2).reshape(folds, folds)


def align(first: Array, second: Array, kinds: Array) -> Array:
    """`second`, renumbered to agree best with `first`. Only folds of one kind trade numbers."""
    shared = overlap(first, second) - 4 * len(first) * (kinds[:, None] != kinds)
    return np.argsort(linear_sum_assignment(shared, maximize=True)[1]).astype(GENE)[second]


def fold_kinds(problem: Problem) -> Array:
    """Equal for folds that can trade numbers: of one ratio and role, and without pins."""
    kinds = pd.factorize(np.round(problem.ratios, 9) + problem._parts.priority)[0]
    held = np.unique(problem.pinned[problem.pinned != FREE])
    kinds[held] = -1 - held
    return kinds
