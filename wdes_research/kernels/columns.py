"""A table's columns, sorted once, from which any split is measured without sorting."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wdes_research.kernels.jit import leaf
from wdes_research.support.arrays import Array


class Columns(NamedTuple):
    """Each column's entries above its least value, in rising order."""

    images: int
    least: Array
    start: Array  # column c is start[c]:start[c + 1] of the arrays below
    row: Array
    value: Array  # less the column's least
    before: Array  # the sum of the column's earlier values


def sort_columns(columns: Iterable[Array]) -> Columns:
    """Prepare columns of equal length."""
    least, rows, values = [], [], []
    for strided in columns:
        column = np.asarray(strided, dtype=float)
        least.append(column.min())
        above = np.flatnonzero(column > least[-1])
        rows.append(above[np.argsort(column[above], kind="stable")].astype(np.uint32))
        values.append(column[rows[-1]] - least[-1])
    return Columns(
        len(column),
        np.array(least),
        np.cumsum([0, *map(len, rows)], dtype=np.int64),
        np.concatenate(rows),
        np.concatenate(values),
        np.concatenate([np.cumsum(value) - value for value in values]),
    )


def steps(columns: Columns, c: int) -> tuple[Array, Array]:
    """A column's distinct values (less the least), and the images above each but the last."""
    value = columns.value[columns.start[c] : columns.start[c + 1]]
    first = np.flatnonzero(np.diff(value, prepend=0))
    return np.concatenate(([0], value[first])), len(value) - first


def measure(columns: Columns, folds: Array, n_folds: int) -> tuple[Array, Array, Array, Array]:
    """Fold sizes; and by fold and column: W1 from the whole, the total, the count of non-zeros."""
    sizes, tables = np.zeros(n_folds, np.int64), np.empty((3, n_folds, len(columns.least)))
    _measure(*columns, np.array(folds, np.uint32), sizes, tables, np.empty((n_folds, 8)))
    return sizes, tables[0], tables[1], tables[2]


@leaf
def _measure(
    n: int,
    least: Array,
    start: Array,
    rows: Array,
    values: Array,
    earlier: Array,
    folds: Array,
    sizes: Array,
    tables: Array,
    state: Array,
) -> None:
    """W1 is the area between two quantile functions. A fold's r-th value x spans the quantiles from
    r / size to (r + 1) / size, and the whole column's function crosses x at x's own position, so
    each entry costs O(1). Quantiles are scaled by images * size to stay whole numbers.

    Entries are taken from the top down. A fold's `state` is its size and the inverse, the lower
    end of its last entry's span, the whole column's area up to there, its W1 and its total.
    """
    for fold in folds:
        sizes[fold] += 1
    for c in range(len(least)):
        first, count = np.uint64(start[c]), start[c + 1] - start[c]
        zeros, last = n - count, start[c + 1] - 1
        whole = earlier[last] + values[last] if count else 0.0
        for k in range(len(sizes)):
            size = float(sizes[k])
            state[k, 0], state[k, 1], state[k, 2] = size, 1 / max(size, 1.0), size * n
            state[k, 3], state[k, 4], state[k, 5] = whole * size, 0.0, 0.0
        for t in range(count - 1, -1, -1):
            e = first + np.uint64(t)  # unsigned, so that no index is checked for its sign
            k, x = folds[rows[e]], values[e]
            size, high, to_high = state[k, 0], state[k, 2], state[k, 3]
            low = high - n
            at = max(int(low * state[k, 1]) - zeros, 0)
            beyond = max(low - (zeros + at) * size, 0.0)
            to_low = earlier[first + np.uint64(at)] * size + beyond * values[first + np.uint64(at)]
            cross = min(max((zeros + t) * size, low), high)
            to_cross = min(max(earlier[e] * size, to_low), to_high)  # areas rise with quantiles
            state[k, 4] += x * (2 * (cross - low) - n) + (
                (to_high - to_cross) - (to_cross - to_low)
            )
            state[k, 5] += x
            state[k, 2], state[k, 3] = low, to_low
        for k in range(len(sizes)):
            size = state[k, 0]
            tables[0, k, c] = max(state[k, 4] + state[k, 3], 0.0) / (n * max(size, 1.0))
            tables[1, k, c] = state[k, 5] + least[c] * size
            tables[2, k, c] = size if least[c] > 0 else size - state[k, 2] / n
