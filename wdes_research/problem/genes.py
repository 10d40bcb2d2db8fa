"""Valid genes: drawing them, checking them, and the one place where they are repaired."""

import numpy as np
import pandas as pd
import scipy  # its parts load on first use

from wdes_research._kernels.jit import new_stream
from wdes_research._kernels.sizes import even_out, fit_sizes, keeps_limits
from wdes_research._kernels.variation import shared_units
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research.errors import WdesError
from wdes_research.problem.limits import FREE
from wdes_research.problem.space import Space


def is_valid(space: Space, genes: Array) -> bool:
    """Whether writable genes are fold numbers that keep the pins and the size limits."""
    sizes = np.zeros(space.n_folds, np.int64)
    return keeps_limits(np.asarray(genes, GENE), *space.size_rules, sizes)


def no_fold_numbers(space: Space) -> WdesError:
    """The error for genes that the kernels must not get."""
    return WdesError(f"Genes must be fold numbers from 0 to {space.n_folds - 1}.")


def repair(space: Space, genes: Array, rng: Rng) -> Array:
    """Valid genes that differ little from `genes`, and not at all if those are valid."""
    if len(space.free) < space.n_units:
        genes = np.where(space.pinned == FREE, genes, space.pinned)
    genes, free, (low, high, example, _) = np.array(genes, GENE), space.free, space.limits
    sizes = np.zeros(len(low), np.int64)
    if keeps_limits(genes, *space.size_rules, sizes):
        return genes
    if sum(sizes.tolist()) < space.n_images:
        raise no_fold_numbers(space)
    if space.exact and space.n_units == space.n_images:
        even_out(genes, free, sizes - low, np.array([rng.bit_generator.random_raw()], np.uint64))
        return genes
    steps = 8 * (2000 + 20 * len(free))
    if fit_sizes(genes, space.unit_sizes, free, low, high, steps, new_stream(rng)):
        return genes
    return example.copy()


def random_genes(space: Space, rng: Rng) -> Array:
    """A random valid split."""
    genes, units = space.pinned.copy(), space.unit_sizes
    held = genes != FREE
    room = space.sizes - np.bincount(genes[held], units[held], space.n_folds)
    order = rng.permutation(space.free)
    if space.n_units == space.n_images:
        genes[order] = np.repeat(np.arange(space.n_folds), room.astype(np.int64))
        return genes
    genes[order] = np.searchsorted(np.cumsum(room), np.cumsum(units[order]) - units[order] / 2)
    return repair(space, genes, rng)


def partition_key(genes: Array) -> bytes:
    """The same for splits that differ only in how their folds are numbered."""
    return pd.factorize(genes)[0].astype(GENE).tobytes()


def matching(first: Array, second: Array, kinds: Array) -> Array:
    """For each fold of `second`, the like fold of `first`. Only folds of one kind are matched."""
    shared = shared_units(first, second, kinds)
    return scipy.optimize.linear_sum_assignment(shared, maximize=True)[1].astype(GENE)


def align(first: Array, second: Array, kinds: Array) -> Array:
    """`second`, renumbered to agree best with `first`."""
    return matching(first, second, kinds)[second]
