"""Valid genes: drawing them, checking them, and the one place where they are repaired."""

import numpy as np
import pandas as pd
import scipy  # its parts load on first use

from wdes_research._kernels.jit import new_stream
from wdes_research._kernels.sizes import even_out, find_invalid, fit_sizes
from wdes_research._kernels.variation import shared_units
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research.errors import WdesError
from wdes_research.problem.limits import FREE
from wdes_research.problem.space import Space

FIRST = np.zeros(1, np.int64)  # as rows of a matrix: the first alone
PAIR = np.arange(2, dtype=np.int64)  # and the first two


def is_valid(space: Space, genes: Array) -> bool:
    """Whether genes, or all rows of them, are fold numbers that keep the pins and the sizes."""
    matrix = np.array(genes, GENE, order="C", ndmin=2)
    rows = np.arange(len(matrix))
    sizes = np.empty(space.n_folds, np.int64)
    return not find_invalid(matrix, rows, *space.size_rules, sizes, rows)


def check_fold_numbers(space: Space, genes: Array) -> None:
    """Refuse genes that would send a kernel beyond its arrays."""
    if np.maximum.reduce(np.asarray(genes, GENE).view(np.uint32), None) >= space.n_folds:
        raise WdesError(f"Genes must be fold numbers from 0 to {space.n_folds - 1}.")


def repair_rows(space: Space, genes: Array, rows: Array, stream: Array) -> int:
    """Make some rows of a matrix of fold numbers valid, in place, with few changes.

    A valid row stays as it is. Returns the number of genes that were changed.
    """
    sizes = np.empty(space.n_folds, np.int64)
    invalid = np.empty(len(rows), np.int64)
    count = find_invalid(genes, rows, *space.size_rules, sizes, invalid)
    if count == 0:
        return 0
    rows = invalid[:count]
    low, high, example, _ = space.limits
    has_pins = len(space.free) < space.n_units
    can_even_out = space.exact and space.n_units == space.n_images
    if can_even_out and not has_pins:
        return even_out(genes, rows, space.free, low, sizes, stream)
    given = genes[rows]
    if has_pins:
        genes[rows] = np.where(space.pinned == FREE, given, space.pinned)
    if can_even_out:
        even_out(genes, rows, space.free, low, sizes, stream)
    else:
        steps = 8 * (2000 + 20 * len(space.free))
        for row in rows:
            if not fit_sizes(genes[row], space.unit_sizes, space.free, low, high, steps, stream):
                genes[row] = example
    return int(np.count_nonzero(genes[rows] != given))


def repair(space: Space, genes: Array, rng: Rng) -> Array:
    """Valid genes that differ little from `genes`, and not at all if those are valid."""
    matrix = np.array(genes, GENE, ndmin=2)
    if not is_valid(space, matrix):
        check_fold_numbers(space, np.where(space.pinned == FREE, matrix, 0))
        repair_rows(space, matrix, FIRST, new_stream(rng))
    return matrix[0]


def random_genes(space: Space, rng: Rng) -> Array:
    """A random valid split."""
    genes = space.pinned.copy()
    order = rng.permutation(space.free)
    room = space.memo("room", lambda: _room(space))
    if space.n_units == space.n_images:
        genes[order] = np.repeat(np.arange(space.n_folds), room)
        return genes
    sizes = space.unit_sizes[order]
    genes[order] = np.searchsorted(np.cumsum(room), np.cumsum(sizes) - sizes / 2)
    return repair(space, genes, rng)


def _room(space: Space) -> Array:
    """The images that each fold wants beside its pinned ones."""
    held = space.pinned != FREE
    filled = np.bincount(space.pinned[held], space.unit_sizes[held], space.n_folds)
    return space.sizes - filled.astype(np.int64)


def partition_key(genes: Array) -> bytes:
    """The same for splits that differ only in how their folds are numbered."""
    return pd.factorize(genes)[0].astype(GENE).tobytes()


def matchings(genes: Array, rows: Array, kinds: Array) -> Array:
    """By pair of rows, and by fold of its second: the like fold of its first.

    Only folds of one kind are matched.
    """
    assign = scipy.optimize.linear_sum_assignment
    numbers = [assign(shared, True)[1] for shared in shared_units(genes, rows, kinds)]
    return np.array(numbers, GENE)


def align(first: Array, second: Array, kinds: Array) -> Array:
    """`second`, renumbered to agree best with `first`."""
    pair = np.array([first, second], GENE)
    return matchings(pair, PAIR, np.asarray(kinds, np.int64))[0][second]
