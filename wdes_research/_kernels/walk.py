"""Annealing by moves and exchanges of whole units.

Fold sizes may change here, which rules out the running sums of the swap search. Each unit is
instead a vector of its departures from the dataset's mean; a fold costs the L1 norm of its
units' sum over its size.
"""

import math
from typing import NamedTuple

import numpy as np

from wdes_research._kernels.coverage import Coverage, coverage_change
from wdes_research._kernels.jit import below, inner, kernel, tolerated, uniform
from wdes_research._kernels.pricers import commit_all, price_all
from wdes_research._utils.arrays import Array

MOST_MOVED = 5
FEW_UNITS = 64  # with so few, the size limits block most single moves and swaps
TIGHT = 4  # images between a fold's least and greatest size


class WalkTables(NamedTuple):
    """A problem and a fitness, as the walk reads them."""

    vectors: Array  # by unit; integers, so that sums are exact and vectorised
    unit: float  # the cost of one step of `vectors`
    holds: Array  # by unit and class, 1 or 0
    images: Array  # by unit
    free: Array  # the units that are not pinned
    low: Array
    high: Array
    ideal: Array  # unrounded fold sizes
    sd: float


@inner
def _even_up(
    tables: WalkTables, genes: Array, moving: Array, count: int, a: int, b: int, stream: Array
) -> int:
    """Add units to a move until as many images go each way, and return their new count.

    Without this, tight size limits would only let units of equal size trade places.
    """
    surplus = 0
    for u in moving[:count]:
        surplus += tables.images[u] if genes[u] == a else -tables.images[u]
    for _ in range(4 * len(tables.low)):
        if surplus == 0 or count == MOST_MOVED:
            break
        u = tables.free[below(stream, len(tables.free))]
        qualifies = genes[u] == (b if surplus > 0 else a) and tables.images[u] < 2 * abs(surplus)
        for n in range(count):
            qualifies &= moving[n] != u
        if qualifies:
            surplus += tables.images[u] if genes[u] == a else -tables.images[u]
            moving[count] = u
            count += 1
    return count


@inner
def _propose(
    tables: WalkTables, genes: Array, moving: Array, stream: Array
) -> tuple[int, int, int]:
    """Fill `moving` with units that trade places. Returns their two folds, and their count."""
    free = tables.free
    moving[0] = free[below(stream, len(free))]
    moving[1] = free[below(stream, len(free))]
    a = np.int64(genes[moving[0]])
    b = np.int64(genes[moving[1]])
    count = 2
    if tables.low[a] < tables.high[a] and uniform(stream) < 0.25:
        b = below(stream, len(tables.low))
        count = 1
    if a != b and len(free) <= FEW_UNITS and tables.low[a] < tables.high[a]:
        for _ in range(below(stream, 2 * len(tables.low))):
            u = free[below(stream, len(free))]
            qualifies = genes[u] == a or genes[u] == b
            for n in range(count):
                qualifies &= moving[n] != u
            if qualifies and count < MOST_MOVED:
                moving[count] = u
                count += 1
    if a != b and tables.high[a] - tables.low[a] <= TIGHT:
        count = _even_up(tables, genes, moving, count, a, b, stream)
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
def _fold_cost(tables: WalkTables, k: int, norm: int, size: int) -> float:
    return tables.unit * norm / size + tables.sd * abs(size - tables.ideal[k])


@kernel
def walk(
    tables: WalkTables,
    pricers: Array,
    guards: Array,
    coverage: Coverage,
    genes: Array,
    steps: int,
    uphill: float,
    pace: float,
    thermostat: Array,
    stream: Array,
) -> tuple[int, float, float]:
    """Price up to `steps` moves of `genes`, and make those that are accepted.

    Returns their number, the final cost of coverage, and the final cost without the pricers'. The
    last is NaN if a pricer ended the walk.

    Groups and users' functions have no known scale, so the temperature in `thermostat` is steered,
    at `pace`, until the share `uphill` of uphill moves is taken. `guards` are the pricers of a
    user's constraints. They are slow, so they are asked only about the moves that would be made.
    """
    vectors = tables.vectors
    holds = tables.holds
    training = coverage.training
    folds = len(training)
    classes = holds.shape[1]
    sums = np.zeros((folds, vectors.shape[1]), np.int32)
    gain = np.zeros(vectors.shape[1], np.int32)
    present = np.zeros((folds, classes), np.int64)
    trained = np.zeros(classes, np.int64)
    moving = np.zeros(MOST_MOVED, np.int64)
    moved = np.zeros(classes, np.int64)
    leaving = np.zeros(MOST_MOVED, np.int64)
    arriving = np.zeros(MOST_MOVED, np.int64)
    cost = np.zeros(folds)
    sizes = np.zeros(folds, np.int64)
    asked = np.zeros(1)
    for u, k in enumerate(genes):
        _add(sums[k], vectors[u], np.int64(1))
        sizes[k] += tables.images[u]
        for c in range(classes):
            present[k, c] += holds[u, c]
            trained[c] += training[k] * holds[u, c]
    for k in range(folds):
        cost[k] = _fold_cost(tables, k, _norms(sums[k], sums[k], gain)[0], sizes[k])

    priced = 0
    tries = 3 if tables.high[0] - tables.low[0] <= TIGHT else 20  # evening up is dearer
    for _ in range(tries * steps):
        if priced == steps or len(tables.free) == 0:
            break
        b, a, count = _propose(tables, genes, moving, stream)  # so at least one unit arrives in a
        grows = 0
        for u in moving[:count]:
            grows += tables.images[u] if genes[u] == b else -tables.images[u]
        size_a, size_b = sizes[a] + grows, sizes[b] - grows
        if a == b or size_a < tables.low[a] or size_a > tables.high[a]:
            continue
        if size_b < tables.low[b] or size_b > tables.high[b]:
            continue
        moved.fill(0)
        n_leaving = n_arriving = 0
        for u in moving[:count]:
            sign = 1 if genes[u] == b else -1
            held = holds[u]
            if sign < 0:
                leaving[n_leaving] = u
                n_leaving += 1
            else:
                arriving[n_arriving] = u
                n_arriving += 1
            for c in range(classes):
                moved[c] += sign * held[c]
        coverage_cost = 0.0
        for c in range(classes):
            in_a, in_b = present[a, c], present[b, c]
            if moved[c] != 0 and min(in_a, in_b) <= MOST_MOVED:
                coverage_cost += coverage_change(
                    coverage, c, a, b, in_a, in_b, trained[c], moved[c]
                )
        # So high a cost means that coverage is a constraint, and the fitness need not be asked.
        if coverage_cost > 2.0**100:
            continue
        priced += 1
        gain.fill(0)
        for u in moving[:count]:
            _add(gain, vectors[u], np.int64(1 if genes[u] == b else -1))
        norm_a, norm_b = _norms(sums[a], sums[b], gain)
        cost_a = _fold_cost(tables, a, norm_a, size_a)
        cost_b = _fold_cost(tables, b, norm_b, size_b)
        asked[0] = 0.0
        move = (a, b, size_a, size_b, leaving[:n_leaving])
        price_all(pricers, (*move, arriving[1:n_arriving]), arriving[:1], asked)
        delta = (cost_a - cost[a]) + (cost_b - cost[b]) + asked[0] + coverage_cost
        if math.isnan(delta):
            return priced, 0.0, delta
        if delta > 0:
            if thermostat[0] == 0:
                thermostat[0] = 0.01 * delta
            taken = delta < tolerated(stream, thermostat[0])
            thermostat[0] *= 1 + pace * (uphill - taken)
            if not taken:
                continue
        asked[0] = 0.0
        price_all(guards, (*move, arriving[1:n_arriving]), arriving[:1], asked)
        if math.isnan(asked[0]):
            return priced, 0.0, asked[0]
        if asked[0] > 0:
            continue
        commit_all(pricers, (*move, arriving[:n_arriving]))
        commit_all(guards, (*move, arriving[:n_arriving]))
        for u in moving[:count]:
            genes[u] = a + b - genes[u]
        cost[a] = cost_a
        cost[b] = cost_b
        sizes[a] = size_a
        sizes[b] = size_b
        _add(sums[a], gain, np.int64(1))
        _add(sums[b], gain, np.int64(-1))
        for c in range(classes):
            present[a, c] += moved[c]
            present[b, c] -= moved[c]
            trained[c] += moved[c] * (training[a] - training[b])

    coverage_cost = 0.0
    for c in range(classes):
        coverage_cost += coverage.untrained[c] * (trained[c] == 0)
        for k in range(folds):
            coverage_cost += coverage.absent[k, c] * (present[k, c] == 0)
    return priced, coverage_cost, cost.sum()
