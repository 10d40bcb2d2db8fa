"""A table's columns, sorted once, from which any split is measured without sorting."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wdes_research._kernels import lanes
from wdes_research._kernels.jit import inner, leaf
from wdes_research._kernels.lanes import LANES
from wdes_research._utils.arrays import GENE, Array

SIZE, SPAN_END, DISTANCE, TOTAL = range(4)  # the columns of `state` in `_measure_many`
PLACE, LAST_PLACE = range(2)  # the columns of its `cursor`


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
    least = []
    rows = []
    values = []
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


def joined(blocks: Sequence[Columns]) -> Columns:
    """The columns of several tables on the same images, side by side."""
    lengths = np.concatenate([np.diff(block.start) for block in blocks])
    return Columns(
        images=blocks[0].images,
        least=np.concatenate([block.least for block in blocks]),
        start=np.cumsum([0, *lengths], dtype=np.int64),
        row=np.concatenate([block.row for block in blocks]),
        value=np.concatenate([block.value for block in blocks]),
        before=np.concatenate([block.before for block in blocks]),
    )


class Gauge:
    """Measures splits on some columns. It holds working space, so it serves one thread.

    A split's *table* has a row for each fold: the fold's size, and then by column its W1 from the
    whole, its total, and its count of non-zeros. `parts` takes a table apart.
    """

    def __init__(self, columns: Columns, units: Array, n_folds: int) -> None:
        self.shape = (n_folds, 1 + 3 * len(columns.least))
        folds = np.empty(columns.images, np.uint32)
        sizes = np.empty(n_folds, np.int64)
        layout = (np.array(units, np.uint32), folds, sizes)
        self._is_few = n_folds <= LANES
        self._arguments: tuple[Any, ...]
        if self._is_few:
            self._arguments = (*columns[:-1], *layout, np.zeros((n_folds + 4) * LANES))
        else:
            state = np.empty((n_folds, 4))
            cursor = np.empty((n_folds, 2), np.uint64)
            areas = np.empty(columns.images + 2 * n_folds)
            self._arguments = (*columns, *layout, state, cursor, areas)

    def fill(self, genes: Array, rows: Array, tables: Array) -> None:
        """Measure some rows of a matrix of genes, into the same rows of `tables`."""
        measure = _measure_few if self._is_few else _measure_many
        measure(genes, rows, tables, *self._arguments)

    def __call__(self, genes: Array) -> Array:
        """The tables of a matrix of genes, or the table of one split."""
        matrix = np.array(genes, GENE, order="C", ndmin=2)
        tables = np.empty((len(matrix), *self.shape))
        self.fill(matrix, np.arange(len(matrix)), tables)
        return tables if np.ndim(genes) == 2 else tables[0]


def parts(tables: Array) -> tuple[Array, Array, Array, Array]:
    """The sizes, distances, totals and counts of non-zeros in one table, or in a stack of them."""
    width = tables.shape[-1] // 3
    return (
        tables[..., 0].astype(np.int64),
        tables[..., 1 : 1 + width],
        tables[..., 1 + width : 1 + 2 * width],
        tables[..., 1 + 2 * width :],
    )


@inner
def _place(genes: Array, units: Array, folds: Array, sizes: Array, table: Array) -> None:
    """Give each image its unit's fold, and count the folds' images."""
    for k in range(len(sizes)):
        sizes[k] = 0
    for image in range(len(folds)):
        fold = np.uint32(genes[units[image]])
        folds[image] = fold
        sizes[fold] += 1
    for k in range(len(sizes)):
        table[k, 0] = sizes[k]


@leaf
def _measure_few(
    genes: Array,
    splits: Array,
    tables: Array,
    n: int,
    least: Array,
    start: Array,
    rows: Array,
    values: Array,
    units: Array,
    folds: Array,
    sizes: Array,
    scratch: Array,
) -> None:
    """W1 is the area between two distribution functions, summed here for all folds at once.

    Entries are taken from the top down. A fold's `gap` is its share of images above a value less
    the dataset's, scaled by images * size to stay whole. An image of fold k adds row k of `steps`.
    """
    aligned = scratch[(8 - np.int64(scratch.ctypes.data) // 8 % 8) :]  # to a cache line
    areas = aligned
    gaps = aligned[LANES:]
    totals = aligned[2 * LANES :]
    steps = aligned[3 * LANES :]
    width = len(least)
    for split in splits:
        table = tables[split]
        _place(genes[split], units, folds, sizes, table)
        for fold in range(len(sizes)):
            for k in range(len(sizes)):
                steps[fold * LANES + k] = n * (k == fold) - sizes[k]
        for c in range(len(least)):
            area = lanes.zeros()
            gap = lanes.zeros()
            higher = 0.0
            lanes.store(totals, gap)
            for t in range(start[c + 1] - 1, start[c] - 1, -1):
                e = np.uint64(t)  # unsigned, so that it is not checked for its sign
                fold = folds[rows[e]]
                x = values[e]
                area = lanes.plus_area(area, higher - x, gap)
                gap = lanes.plus(gap, steps, fold)
                higher = x
                totals[fold] += x
            lanes.store(areas, lanes.plus_area(area, higher, gap))
            lanes.store(gaps, gap)
            for k in range(len(sizes)):
                size = sizes[k]
                count = start[c + 1] - start[c]
                table[k, 1 + c] = areas[k] / (n * max(size, 1))
                table[k, 1 + width + c] = totals[k] + least[c] * size
                table[k, 1 + 2 * width + c] = size if least[c] > 0 else (gaps[k] + size * count) / n


@leaf
def _measure_many(
    genes: Array,
    splits: Array,
    tables: Array,
    n: int,
    least: Array,
    start: Array,
    rows: Array,
    values: Array,
    earlier: Array,
    units: Array,
    folds: Array,
    sizes: Array,
    state: Array,
    cursor: Array,
    areas: Array,
) -> None:
    """Measure W1 in constant time for each entry, however many folds there are.

    W1 is the area between two quantile functions. A fold's r-th value x spans the quantiles
    from r / size to (r + 1) / size, and the whole column's function crosses x at x's own position.
    Quantiles are scaled by images * size to stay whole numbers.

    Entries are taken from the top down. A fold's `state` is its size, the lower end of its last
    entry's span, its W1 and its total. `areas` holds the whole column's area up to the end of each
    span, down to the first 0; a fold's `cursor` is its place there, and that of the 0.
    """
    one = np.uint64(1)  # indices are unsigned, so that none is checked for its sign
    width = len(least)
    for split in splits:
        table = tables[split]
        _place(genes[split], units, folds, sizes, table)
        for c in range(len(least)):
            first = np.uint64(start[c])
            count = start[c + 1] - start[c]
            zeros = n - count
            used = np.uint64(0)
            for k in range(len(sizes)):
                size = float(sizes[k])
                state[k, SIZE] = size
                state[k, SPAN_END] = size * n
                state[k, DISTANCE] = 0.0
                state[k, TOTAL] = 0.0
                if k and sizes[k] == sizes[k - 1]:  # folds of one size have the same spans
                    cursor[k, PLACE] = cursor[k - 1, PLACE]
                    cursor[k, LAST_PLACE] = cursor[k - 1, LAST_PLACE]
                    continue
                cursor[k, PLACE] = used
                end = size * n
                inverse = 1 / max(size, 1.0)
                while end > zeros * size:
                    at = min(max(int(end * inverse) - zeros, 0), count - 1)
                    e = first + np.uint64(at)
                    areas[used] = earlier[e] * size + (end - (zeros + at) * size) * values[e]
                    used = used + one
                    end = end - n
                areas[used] = 0.0
                cursor[k, LAST_PLACE] = used
                used = used + one
            for t in range(count - 1, -1, -1):
                e = first + np.uint64(t)
                k = folds[rows[e]]
                x = values[e]
                size = state[k, SIZE]
                high = state[k, SPAN_END]
                place = cursor[k, PLACE]
                low = high - n
                below = min(place + one, cursor[k, LAST_PLACE])
                to_high = areas[place]
                to_low = areas[below]
                cross = min(max((zeros + t) * size, low), high)
                to_cross = min(max(earlier[e] * size, to_low), to_high)  # areas rise with quantiles
                areas_apart = (to_high - to_cross) - (to_cross - to_low)
                state[k, DISTANCE] += x * (2 * (cross - low) - n) + areas_apart
                state[k, TOTAL] += x
                state[k, SPAN_END] = low
                cursor[k, PLACE] = below
            for k in range(len(sizes)):
                size = state[k, SIZE]
                area = max(state[k, DISTANCE] + areas[cursor[k, PLACE]], 0.0)
                table[k, 1 + c] = area / (n * max(size, 1.0))
                table[k, 1 + width + c] = state[k, TOTAL] + least[c] * size
                without = 0.0 if least[c] > 0 else state[k, SPAN_END] / n
                table[k, 1 + 2 * width + c] = size - without
