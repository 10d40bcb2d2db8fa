"""Laying a problem and a fitness out as the kernels read them."""

from collections.abc import Iterator

import numpy as np

from wdes_research.fitness.terms import Terms
from wdes_research.kernels.columns import steps
from wdes_research.kernels.costs import Coverage, Shares
from wdes_research.kernels.swaps import SwapTables
from wdes_research.kernels.walk import WalkTables
from wdes_research.metrics.coverage import coverage_prices
from wdes_research.problem.pins import FREE
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array

SWAP_LEVELS = 1024
WALK_LEVELS = 64
WALK_CELLS = 100_000_000  # 400 MB of unit vectors
CONSTRAINT = 2.0**200  # above any fitness, and a power of two so that prices cancel exactly


def _spread(weight: Array | float, length: int, folds: int) -> Array:
    """A term's weights, an entry a column, as the weight of one fold."""
    return np.zeros(length) + np.divide(weight, folds)


def share_weights(problem: Problem, terms: Terms) -> Shares:
    """The terms that depend on class shares."""
    classes, folds = len(problem.classes), problem.n_folds
    return Shares(
        bool({"pld", "share_error", "lwd_cumulative"} & set(terms.used)),
        problem._totals / problem._totals.sum(),
        _spread(terms.pld, classes, folds),
        _spread(terms.share_error, classes, folds),
        float(terms.lwd_cumulative / folds),
        *terms.penalties(problem),
    )


def coverage_weights(problem: Problem, terms: Terms, constraint: bool) -> Coverage:
    """Coverage as a constraint, or else as far as the fitness has `missing` among its terms."""
    absent, untrained, training = coverage_prices(problem)
    if constraint:
        return Coverage(absent * CONSTRAINT, untrained * CONSTRAINT, training)
    return Coverage(np.zeros_like(absent) + terms.missing, np.zeros_like(untrained), training)


def _bins(gaps: Array, levels: int) -> Array:
    """The first gap of each bin. Wide gaps get finer bins, and the gap above zero its own."""
    if len(gaps) <= levels:
        return np.arange(len(gaps))
    mass = np.cumsum(np.sqrt(gaps))
    cuts = np.searchsorted(mass, np.linspace(mass[0], mass[-1], levels, endpoint=False), "right")
    return np.unique(np.append(cuts, 0))


def swap_tables(problem: Problem, terms: Terms) -> SwapTables:
    """Tables for the swap search. Each column has one spare level, for its highest images."""
    columns, images, classes = problem._columns, len(problem.ids), len(problem.classes)
    distance = _spread(terms.distance, len(columns.least), problem.n_folds)
    presence = _spread(terms.presence, classes, problem.n_folds)
    mean = _spread(terms.mean, classes, problem.n_folds)
    rows, levels, values, widths, aboves, start, reach = [], [], [], [], [], [0], 0.0
    for c, least in enumerate(columns.least):
        span = slice(columns.start[c], columns.start[c + 1])
        distinct, above = steps(columns, c)
        first = _bins(np.diff(distinct), SWAP_LEVELS if distance[c] else 1)
        edges = distinct[np.append(first, len(above))]
        # A bin's whole width is charged at the gap that spans its middle.
        middle = np.searchsorted(distinct, (edges[:-1] + edges[1:]) / 2, "left") - 1
        middle = np.maximum(middle, first)
        width = np.append(np.diff(edges) * distance[c], 0)
        row, value = columns.row[span], columns.value[span]
        if c < classes and least > 0:
            bottom = np.flatnonzero(problem.counts[:, c] == least).astype(row.dtype)
            row, value = np.append(bottom, row), np.append(np.zeros(len(bottom)), value)
        elif c < classes:
            width[0] += presence[c]
        reach += width.sum() + (mean[c] * (least + distinct[-1]) if c < classes else 0)
        rows.append(row)
        levels.append((start[-1] + np.searchsorted(distinct[middle], value)).astype(np.uint32))
        values.append(value + least)
        widths.append(width)
        aboves.append(np.append(above[middle] / images, 0))
        start.append(start[-1] + len(width))
    row = np.concatenate(rows)
    order = np.argsort(row, kind="stable")
    return SwapTables(
        np.append(0, np.cumsum(np.bincount(row, minlength=images))).astype(np.int64),
        np.repeat(np.arange(len(rows), dtype=np.uint32), list(map(len, rows)))[order],
        np.concatenate(levels)[order],
        np.concatenate(values)[order],
        np.array(start, np.int64),
        np.concatenate(widths).astype(np.float32),
        np.concatenate(aboves),
        problem._totals / images,
        mean,
        float(reach or 1.0),
        problem.pinned == FREE,
    )


def _column_features(problem: Problem, c: int, levels: int) -> Array:
    """By unit and bin, how much of the bin lies below the values of the unit's images."""
    columns = problem._columns
    span = slice(columns.start[c], columns.start[c + 1])
    distinct = steps(columns, c)[0]
    edges = distinct[np.append(_bins(np.diff(distinct), levels), len(distinct) - 1)]
    value, unit = columns.value[span], problem.units[columns.row[span]]
    own = np.searchsorted(edges, value) - 1
    shape = (problem.n_units, len(edges) - 1)
    cell, cells = unit * shape[1] + own, shape[0] * shape[1]
    inside = np.bincount(cell, minlength=cells).reshape(shape)
    higher = inside.sum(axis=1, keepdims=True) - inside.cumsum(axis=1)
    return np.bincount(cell, value - edges[own], cells).reshape(shape) + higher * np.diff(edges)


def unit_features(problem: Problem, terms: Terms, levels: int) -> Iterator[Array]:
    """Blocks of weighted, centred features by unit. A fold costs |their sum|_1 over its size."""
    folds, sizes = problem.n_folds, problem._unit_sizes
    distance = _spread(terms.distance, len(problem._columns.least), folds)

    def centred(features: Array) -> Array:
        return features - np.outer(sizes, features.sum(axis=0) / sizes.sum())

    yield np.zeros((problem.n_units, 0))
    for c in np.flatnonzero(distance).tolist():
        yield centred(distance[c] * _column_features(problem, c, levels))
    if "mean" in terms.used:
        yield centred(problem._unit_counts * terms.mean / folds)
    if "presence" in terms.used:
        yield centred(problem._unit_presence * terms.presence / folds)


def walk_tables(problem: Problem, terms: Terms, cells: float = WALK_CELLS) -> WalkTables:
    """Tables for the walk, with as many levels as fit in `cells`."""
    folds, sizes = problem.n_folds, problem._unit_sizes
    levels = int(np.clip(cells / (problem.n_units * len(problem._columns.least)), 2, WALK_LEVELS))
    blocks = [block.astype(np.float32) for block in unit_features(problem, terms, levels)]
    largest = max(float(np.abs(block).sum(axis=0).max(initial=0)) for block in blocks)
    unit = (largest or 1.0) / 2**29  # so that no fold's sum can overflow
    vectors = np.zeros((problem.n_units, sum(block.shape[1] for block in blocks)), np.int32)
    end = vectors.shape[1]
    while blocks:
        block = blocks.pop()
        vectors[:, end - block.shape[1] : end] = np.rint(block / unit)
        end -= block.shape[1]
    low, high, _, _ = problem._limits
    counts, ideal = problem._unit_counts.astype(float), problem.ratios * sizes.sum()
    return WalkTables(
        vectors, unit, counts, sizes, problem._free, low, high, ideal, float(terms.sd / folds)
    )
