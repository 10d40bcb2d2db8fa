"""A table's columns, sorted once, from which any split is measured without sorting."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wdes_research.kernels.jit import inner, kernel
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


@kernel
def measure(columns: Columns, folds: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """By fold and column: W1 from the whole column, the total, and the count of non-zeros.

    W1 is the area between two quantile functions. A fold's r-th value x spans the quantiles from
    r / size to (r + 1) / size, and the whole column's function crosses x at x's own position, so
    each entry costs O(1). Quantiles are scaled by images * size to stay whole numbers.
    """
    n, shape = columns.images, (len(sizes), len(columns.least))
    distance, totals, present = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    rank, area = np.empty(len(sizes), np.int64), np.empty(len(sizes))
    for c in range(shape[1]):
        span = slice(columns.start[c], columns.start[c + 1])
        row, value, before = columns.row[span], columns.value[span], columns.before[span]
        zeros = n - len(row)
        for image in row:
            present[np.uint32(folds[image]), c] += 1
        for k, size in enumerate(sizes):
            rank[k] = size - int(present[k, c])
            area[k] = distance[k, c] = _area(rank[k] * n, max(size, 1), zeros, value, before)
        for t in range(len(row)):
            k, x = np.uint32(folds[row[t]]), value[t]  # unsigned, so no index is checked for sign
            size = sizes[k]
            low, own = rank[k] * n, (zeros + t) * size
            to_high = _area(low + n, size, zeros, value, before)
            cross = min(max(own, low), low + n)
            to_cross = min(max(before[t] * size, area[k]), to_high)  # areas rise with quantiles
            distance[k, c] += x * (2 * (cross - low) - n) + (
                (to_high - to_cross) - (to_cross - area[k])
            )
            area[k] = to_high
            rank[k] += 1
            totals[k, c] += x
        for k, size in enumerate(sizes):
            distance[k, c] = max(distance[k, c], 0.0) / (n * size)
            totals[k, c] += columns.least[c] * size
            if columns.least[c] > 0:
                present[k, c] = size
    return distance, totals, present


@inner
def _area(quantile: int, size: int, zeros: int, value: Array, before: Array) -> float:
    """The integral of the whole column's quantile function up to a scaled quantile."""
    t = min(int(quantile / size) - zeros, len(value) - 1)
    if t < 0:
        return 0.0
    return before[np.uint64(t)] * size + (quantile - (zeros + t) * size) * value[np.uint64(t)]
