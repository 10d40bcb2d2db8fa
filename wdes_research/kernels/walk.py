"""Annealing by moves and exchanges of whole units, for groups and for users' fitness functions.

Fold sizes may change here, which rules out the running sums of the swap search. Each unit is
instead a vector of its departures from the dataset's mean; a fold costs the L1 norm of its
units' sum over its size. A user's fitness is reached through a C function pointer, so one cached
kernel serves compiled and plain Python functions alike.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wdes_research.kernels.costs import Coverage, Shares, coverage_change, share_costs
from wdes_research.kernels.jit import below, inner, kernel, tolerated, uniform
from wdes_research.support.arrays import Array

MOST_MOVED = 5
FEW_UNITS = 64  # with so few, the size limits block most single moves and swaps


class WalkTables(NamedTuple):
    """A problem and a fitness, as the walk reads them."""

    vectors: Array  # by unit; integers, so that sums are exact and vectorised
    unit: float  # the cost of one step of `vectors`
    counts: Array  # by unit and class
    images: Array  # by unit
    free: Array  # the units that are not pinned
    low: Array
    high: Array
    ideal: Array  # unrounded fold sizes
    sd: float


@intrinsic
def _call(typing: Any, address: Any, totals: Any, sizes: Any) -> Any:
    """Call the C function `double f(double *totals, int64 *sizes)` at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(types.voidptr)
        shape = ir.FunctionType(ir.DoubleType(), [pointer, pointer])
        function = builder.inttoptr(arguments[0], shape.as_pointer())
        return builder.call(function, [builder.inttoptr(a, pointer) for a in arguments[1:]])

    return types.float64(address, totals, sizes), generate


@inner
def _ask(address: int, totals: Array, sizes: Array) -> float:
    return _call(address, totals.ctypes.data, sizes.ctypes.data) if address else 0.0


@inner
def _propose(
    tables: WalkTables, genes: Array, moving: Array, stream: Array
) -> tuple[int, int, int]:
    """Fill `moving` with units that trade places between two folds; return these and the count."""
    free = tables.free
    moving[0], moving[1] = free[below(stream, len(free))], free[below(stream, len(free))]
    a, b, count = np.int64(genes[moving[0]]), np.int64(genes[moving[1]]), 2
    if tables.low[a] < tables.high[a] and uniform(stream) < 0.25:
        b, count = below(stream, len(tables.low)), 1
    if a != b and len(free) <= FEW_UNITS and tables.low[a] < tables.high[a]:
        for _ in range(below(stream, 2 * len(tables.low))):
            u = free[below(stream, len(free))]
            fresh = genes[u] == a or genes[u] == b
            for n in range(count):
                fresh &= moving[n] != u
            if fresh and count < MOST_MOVED:
                moving[count] = u
                count += 1
    return a, b, count


@inner
def _norms(first: Array, second: Array, gain: Array) -> tuple[int, int]:
    one = two = 0
    for d in range(len(gain)):
        one += np.uint32(abs(np.int32(first[d] + gain[d])))
        two += np.uint32(abs(np.int32(second[d] - gain[d])))
    return one, two


@inner
def _add(target: Array, source: Array, sign: int) -> None:
    if sign > 0:
        for d in range(len(target)):
            target[d] += source[d]
    else:
        for d in range(len(target)):
            target[d] -= source[d]


@inner
def _fold_cost(
    tables: WalkTables, shares: Shares, k: int, norm: int, size: int, totals: Array, work: Any
) -> float:
    cost = tables.unit * norm / size + tables.sd * abs(size - tables.ideal[k])
    if shares.used:
        still, out = work
        out[0, 0] = 0
        share_costs(shares, totals, still, 1.0, out)
        cost += out[0, 0]
    return cost


@inner
def _trade(tables: WalkTables, genes: Array, totals: Array, moving: Array, a: int, b: int) -> None:
    """Send each moving unit to the other fold. Doing it twice undoes it."""
    for u in moving:
        source = genes[u]
        genes[u] = a + b - source
        _add(totals[source], tables.counts[u], np.int64(-1))
        _add(totals[genes[u]], tables.counts[u], np.int64(1))


@kernel
def walk(
    tables: WalkTables,
    shares: Shares,
    coverage: Coverage,
    genes: Array,
    totals: Array,
    sizes: Array,
    plugin: int,
    weight: float,
    steps: int,
    uphill: float,
    pace: float,
    thermostat: Array,
    stream: Array,
) -> tuple[int, float, float]:
    """Price up to `steps` moves of `genes`. Returns the count, the final coverage cost and cost.

    `totals` and `sizes` are kept current for the function at address `plugin` (0: none), which
    ends the walk by returning NaN. A user's fitness has no known scale, so the temperature in
    `thermostat` is steered, at `pace`, until the share `uphill` of uphill moves is taken.
    """
    vectors, counts, training = tables.vectors, tables.counts, coverage.training
    folds, classes = totals.shape
    sums, gain = np.zeros((folds, vectors.shape[1]), np.int32), np.zeros(vectors.shape[1], np.int32)
    present, trained = np.zeros((folds, classes), np.int64), np.zeros(classes, np.int64)
    moving, moved = np.zeros(MOST_MOVED, np.int64), np.zeros(classes, np.int64)
    cost, scratch = np.zeros(folds), (np.zeros((classes, 1)), np.zeros((4, 1)))
    totals.fill(0)
    sizes.fill(0)
    for u, k in enumerate(genes):
        _add(sums[k], vectors[u], np.int64(1))
        _add(totals[k], counts[u], np.int64(1))
        sizes[k] += tables.images[u]
        for c in range(classes):
            present[k, c] += counts[u, c] > 0
            trained[c] += training[k] * (counts[u, c] > 0)
    for k in range(folds):
        norm = _norms(sums[k], sums[k], gain)[0]
        cost[k] = _fold_cost(tables, shares, k, norm, sizes[k], totals[k], scratch)
    theirs = weight * _ask(plugin, totals, sizes)

    priced, eager = 0, plugin != 0 or shares.used
    for _ in range(20 * steps if len(tables.free) and not math.isnan(theirs) else 0):
        if priced == steps:
            break
        a, b, count = _propose(tables, genes, moving, stream)
        grows = 0
        for u in moving[:count]:
            grows += tables.images[u] if genes[u] == b else -tables.images[u]
        size_a, size_b = sizes[a] + grows, sizes[b] - grows
        if a == b or size_a < tables.low[a] or size_a > tables.high[a]:
            continue
        if size_b < tables.low[b] or size_b > tables.high[b]:
            continue
        moved.fill(0)
        for u in moving[:count]:
            sign, own = 1 if genes[u] == b else -1, counts[u]
            for c in range(classes):
                moved[c] += sign * (own[c] > 0)
        gaps = 0.0
        for c in range(classes):
            in_a, in_b = present[a, c], present[b, c]
            if moved[c] != 0 and min(in_a, in_b) <= MOST_MOVED:
                gaps += coverage_change(coverage, c, a, b, in_a, in_b, trained[c], moved[c])
        if gaps > 2.0**100:  # coverage is a constraint here, so the fitness need not be asked
            continue
        priced += 1
        gain.fill(0)
        for u in moving[:count]:
            _add(gain, vectors[u], np.int64(1 if genes[u] == b else -1))
        norm_a, norm_b = _norms(sums[a], sums[b], gain)
        if eager:
            _trade(tables, genes, totals, moving[:count], a, b)
        sizes[a], sizes[b] = size_a, size_b
        cost_a = _fold_cost(tables, shares, a, norm_a, size_a, totals[a], scratch)
        cost_b = _fold_cost(tables, shares, b, norm_b, size_b, totals[b], scratch)
        asked = weight * _ask(plugin, totals, sizes)
        delta = (cost_a - cost[a]) + (cost_b - cost[b]) + (asked - theirs) + gaps
        taken = delta <= 0
        if delta > 0:
            if thermostat[0] == 0:
                thermostat[0] = 0.01 * delta
            taken = delta < tolerated(stream, thermostat[0])
            thermostat[0] *= 1 + pace * (uphill - taken)
        if taken != eager:
            _trade(tables, genes, totals, moving[:count], a, b)
        if not taken:
            sizes[a], sizes[b] = size_a - grows, size_b + grows
            if math.isnan(delta):
                theirs = delta
                break
            continue
        cost[a], cost[b], theirs = cost_a, cost_b, asked
        _add(sums[a], gain, np.int64(1))
        _add(sums[b], gain, np.int64(-1))
        for c in range(classes):
            present[a, c] += moved[c]
            present[b, c] -= moved[c]
            trained[c] += moved[c] * (training[a] - training[b])

    gaps = 0.0
    for c in range(classes):
        gaps += coverage.untrained[c] * (trained[c] == 0)
        for k in range(folds):
            gaps += coverage.absent[k, c] * (present[k, c] == 0)
    return priced, gaps, cost.sum() + theirs
