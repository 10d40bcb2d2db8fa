"""Pricers for costs of per-fold sums of features: fold by fold, or of the whole table at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from wdes_research._kernels.jit import inner, leaf
from wdes_research._kernels.pricers import (
    COMMIT,
    MATRIX,
    PARTNERS,
    PRICE,
    VECTOR,
    Pricer,
    caller,
    compiled,
    slot,
)
from wdes_research._utils.arrays import GENE, Array

# cost(parameters, totals, size, change, sign, work, out) adds to out[j] the cost of a fold whose
# sums are totals + sign * change[:, j]. `work` has three rows of scratch. With the candidates in
# the inner loop, the code is vectorised.
FOLD_COST = types.void(MATRIX, VECTOR, types.int64, MATRIX, types.float64, MATRIX, VECTOR)
TABLE_COST = types.float64(types.int64, types.int64)  # of the addresses of the sums and the sizes
WEIGHT, COST_NOW, COST_AFTER = range(3)  # the numbers that a TablePricer keeps
_fold_cost = caller(FOLD_COST)
_table_cost = caller(TABLE_COST)


@leaf
def _add_by_fold(features: Array, genes: Array, sums: Array) -> None:
    for unit in range(len(genes)):
        row = features[unit]
        total = sums[genes[unit]]
        for f in range(len(row)):
            total[f] += row[f]


def fold_sums(features: Array, genes: Array, folds: int) -> Array:
    """Features by unit, summed over each fold."""
    sums = np.zeros((folds, features.shape[1]))
    _add_by_fold(np.require(features, float, "CW"), np.array(genes, GENE), sums)
    return sums


@inner
def _shift(features: Array, units: Array, source: Array, target: Array) -> None:
    for unit in units:
        unit_features = features[unit]
        for f in range(len(unit_features)):
            source[f] -= unit_features[f]
            target[f] += unit_features[f]


def _price_folds(
    header: Array,
    a: int,
    b: int,
    size_a: int,
    size_b: int,
    leaving: Array,
    arriving: Array,
    partners: Array,
    out: Array,
) -> None:
    features = slot(header, 0, np.float64)
    parameters = slot(header, 1, np.float64)
    sums = slot(header, 2, np.float64)
    block = slot(header, 3, np.float64)
    rest = slot(header, 4, np.float64)
    work = slot(header, 5, np.float64)
    width = features.shape[1]
    in_block = work[3]
    # Most partners are those of the last call, whose features are in the block already.
    for j, partner in enumerate(partners):
        if in_block[j] != partner:
            in_block[j] = partner
            for f in range(width):
                block[f, j] = features[partner, f]
    for f in range(width):
        rest[0, f] = sums[a, f]
        rest[1, f] = sums[b, f]
    _shift(features, leaving, rest[0], rest[1])
    _shift(features, arriving, rest[1], rest[0])
    now = sums[a, width] + sums[b, width]
    after = work[4, : len(out)]
    for j in range(len(out)):
        after[j] = 0.0
    _fold_cost(header[2], (parameters, rest[0], size_a, block, 1.0, work, after))
    _fold_cost(header[2], (parameters, rest[1], size_b, block, -1.0, work, after))
    for j in range(len(out)):
        out[j] += after[j] - now


def _commit_folds(
    header: Array, a: int, b: int, size_a: int, size_b: int, leaving: Array, arriving: Array
) -> None:
    features = slot(header, 0, np.float64)
    parameters = slot(header, 1, np.float64)
    sums = slot(header, 2, np.float64)
    block = slot(header, 3, np.float64)
    width = features.shape[1]
    work = slot(header, 5, np.float64)
    _shift(features, leaving, sums[a], sums[b])
    _shift(features, arriving, sums[b], sums[a])
    for k, size in ((a, size_a), (b, size_b)):
        cost = sums[k, width:]
        cost[0] = 0.0
        _fold_cost(header[2], (parameters, sums[k, :width], size, block, 0.0, work, cost))


class FoldPricer(Pricer):
    """A cost that is a sum over folds of `cost`, a function with the signature FOLD_COST."""

    def __init__(
        self,
        cost: Callable[..., None],
        parameters: Array,
        features: Array,
        sizes: Array,
        folds: int,
    ) -> None:
        super().__init__()
        self.price = compiled(_price_folds, PRICE)
        self.commit = compiled(_commit_folds, COMMIT)
        self.helper = compiled(cost, FOLD_COST).address
        self._parameters = np.array(parameters, float, order="C", ndmin=2)
        self._features = np.ascontiguousarray(features, float)
        self._sizes = sizes
        width = features.shape[1]
        self._sums = np.zeros((folds, width + 1))  # the last column holds the fold's cost
        self.call_cost = 25 * width
        self.partner_cost = 0.6 * width
        self.commit_cost = 25 * width

    def arrays(self) -> list[Array]:
        width = self._features.shape[1]
        block = np.zeros((width, PARTNERS))
        rest = np.zeros((2, width))
        work = np.full((5, PARTNERS), -1.0)
        return [self._features, self._parameters, self._sums, block, rest, work]

    def cost(self) -> float:
        return float(self._sums[:, -1].sum())

    def reset(self, genes: Array) -> None:
        self._sums[:, :-1] = fold_sums(self._features, genes, len(self._sums))
        none = np.empty(0, np.int64)
        for k, size in enumerate(np.bincount(genes, self._sizes)):
            self.apply(k, k, size, size, none, none)  # a move of nothing, for the fold's cost


@inner
def _place(genes: Array, units: Array, fold: int) -> None:
    for unit in units:
        genes[unit] = fold


def _price_table(
    header: Array,
    a: int,
    b: int,
    size_a: int,
    size_b: int,
    leaving: Array,
    arriving: Array,
    partners: Array,
    out: Array,
) -> None:
    features = slot(header, 0, np.float64)
    sums = slot(header, 1, np.float64)
    sizes = slot(header, 2, np.int64)[0]
    genes = slot(header, 3, np.int32)[0]
    values = slot(header, 4, np.float64)[0]
    kept = slot(header, 5, np.float64)
    addresses = np.int64(sums.ctypes.data), np.int64(sizes.ctypes.data)
    if np.isnan(values[COST_NOW]):
        values[COST_NOW] = _table_cost(header[2], addresses)
    old_a, old_b = sizes[a], sizes[b]
    # The two rows are saved and put back, since undoing the move by subtraction would round them.
    for f in range(sums.shape[1]):
        kept[0, f] = sums[a, f]
        kept[1, f] = sums[b, f]
    sizes[a], sizes[b] = size_a, size_b
    _shift(features, leaving, sums[a], sums[b])
    _place(genes, leaving, b)
    for units in (arriving, partners):
        _shift(features, units, sums[b], sums[a])
        _place(genes, units, a)
    values[COST_AFTER] = _table_cost(header[2], addresses)
    out[0] += values[WEIGHT] * (values[COST_AFTER] - values[COST_NOW])
    sizes[a], sizes[b] = old_a, old_b
    _place(genes, leaving, a)
    for units in (arriving, partners):
        _place(genes, units, b)
    for f in range(sums.shape[1]):
        sums[a, f] = kept[0, f]
        sums[b, f] = kept[1, f]


def _commit_table(
    header: Array, a: int, b: int, size_a: int, size_b: int, leaving: Array, arriving: Array
) -> None:
    features = slot(header, 0, np.float64)
    sums = slot(header, 1, np.float64)
    sizes = slot(header, 2, np.int64)[0]
    genes = slot(header, 3, np.int32)[0]
    values = slot(header, 4, np.float64)[0]
    _shift(features, leaving, sums[a], sums[b])
    _shift(features, arriving, sums[b], sums[a])
    _place(genes, leaving, b)
    _place(genes, arriving, a)
    sizes[a] = size_a
    sizes[b] = size_b
    values[COST_NOW] = values[COST_AFTER]


class TablePricer(Pricer):
    """Any cost of a split, asked for one move at a time. A commit must follow its own price.

    The cost is the C function at `helper`, with the signature TABLE_COST. While it runs, `sums`,
    `sizes` and `genes` are those of the split in question. It ends a kernel by returning NaN.
    """

    def __init__(self, weight: float, features: Array, unit_sizes: Array, folds: int) -> None:
        super().__init__()
        self.price = compiled(_price_table, PRICE)
        self.commit = compiled(_commit_table, COMMIT)
        self._features = np.ascontiguousarray(features, float)
        self._unit_sizes = unit_sizes
        self.sums = np.zeros((folds, features.shape[1]))
        self.sizes = np.zeros(folds, np.int64)
        self.genes = np.zeros(len(features), np.int32)
        self._values = np.array([[weight, np.nan, np.nan]])
        self.call_cost = 4 * self.sums.size

    @property
    def failed(self) -> bool:
        """Whether the cost was NaN when it was last asked."""
        return bool(np.isnan(self._values[0, COST_NOW:]).any())

    def arrays(self) -> list[Array]:
        state: list[Any] = [self.sums, self.sizes[None], self.genes[None], self._values]
        return [self._features, *state, np.zeros((2, self.sums.shape[1]))]

    def cost(self) -> float:
        return float(self._values[0, WEIGHT] * self._values[0, COST_NOW])

    def reset(self, genes: Array) -> None:
        self.genes[:] = genes
        self._values[0, COST_NOW] = np.nan
        self.sums[:] = fold_sums(self._features, genes, len(self.sums))
        self.sizes[:] = np.bincount(genes, self._unit_sizes)
