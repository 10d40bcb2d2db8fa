"""Laying a problem and a fitness out as the kernels read them."""

from collections.abc import Callable, Iterator

import numpy as np

from wdes_research._kernels.columns import steps
from wdes_research._kernels.coverage import Coverage
from wdes_research._kernels.swaps import SwapTables
from wdes_research._kernels.walk import WalkTables
from wdes_research._utils.arrays import Array
from wdes_research.fitness.terms import Costs
from wdes_research.problem.coverage import coverage_prices
from wdes_research.problem.limits import FREE

SWAP_LEVELS = 1024
WALK_LEVELS = 64
WALK_CELLS = 100_000_000  # 400 MB of unit vectors
CONSTRAINT = 2.0**200  # above any fitness, and a power of two so that prices cancel exactly


Check = Callable[[], None]  # called between columns; it raises once the time is up


def coverage_weights(costs: Costs, constraint: bool) -> Coverage:
    """Coverage as a constraint, or else as far as the fitness has `missing` among its terms."""
    absent, untrained, training = coverage_prices(costs.space)
    if constraint:
        return Coverage(absent * CONSTRAINT, untrained * CONSTRAINT, training)
    return Coverage(np.zeros_like(absent) + costs.missing, np.zeros_like(untrained), training)


def _bins(gaps: Array, levels: int) -> Array:
    """The first gap of each bin. Wide gaps get finer bins, and the gap above zero its own."""
    if len(gaps) <= levels:
        return np.arange(len(gaps))
    mass = np.cumsum(np.sqrt(gaps))
    cuts = np.searchsorted(mass, np.linspace(mass[0], mass[-1], levels, endpoint=False), "right")
    return np.unique(np.append(cuts, 0))


def swap_tables(costs: Costs, check: Check = lambda: None) -> SwapTables:
    """Tables for the swap search. Each column has one spare level, for its highest images."""
    space = costs.space
    distance = costs.distance
    presence = costs.presence
    mean = costs.mean
    columns = costs.columns
    images = space.n_images
    classes = space.n_classes
    rows = []
    levels = []
    values = []
    widths = []
    aboves = []
    start = [0]
    reach = 0.0
    for c, least in enumerate(columns.least):
        check()
        span = slice(columns.start[c], columns.start[c + 1])
        distinct, above = steps(columns, c)
        first = _bins(np.diff(distinct), SWAP_LEVELS if distance[c] else 1)
        edges = distinct[np.append(first, len(above))]
        # A bin's whole width is charged at the gap that spans its middle.
        middle = np.searchsorted(distinct, (edges[:-1] + edges[1:]) / 2, "left") - 1
        middle = np.maximum(middle, first)
        width = np.append(np.diff(edges) * distance[c], 0)
        row = columns.row[span]
        value = columns.value[span]
        if c < classes and least > 0:  # its lowest images hold the class too, so they need entries
            bottom = np.flatnonzero(space.counts[:, c] == least).astype(row.dtype)
            row = np.append(bottom, row)
            value = np.append(np.zeros(len(bottom)), value)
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
    is_single = (space.pinned == FREE) & (space.unit_sizes == 1)
    movable_units = np.where(is_single, np.arange(space.n_units), -1)
    return SwapTables(
        first=np.append(0, np.cumsum(np.bincount(row, minlength=images))).astype(np.int64),
        column=np.repeat(np.arange(len(rows), dtype=np.uint32), list(map(len, rows)))[order],
        level=np.concatenate(levels)[order],
        value=np.concatenate(values)[order],
        start=np.array(start, np.int64),
        width=np.concatenate(widths).astype(np.float32),
        above=np.concatenate(aboves),
        mean=space.totals / images,
        mean_weight=mean,
        reach=float(reach or 1.0),
        unit=movable_units[space.units],
    )


def _column_features(costs: Costs, c: int, levels: int) -> Array:
    """By unit and bin, how much of the bin lies below the values of the unit's images."""
    space = costs.space
    columns = costs.columns
    span = slice(columns.start[c], columns.start[c + 1])
    distinct = steps(columns, c)[0]
    if len(distinct) == 1:  # a constant column
        return np.zeros((space.n_units, 0))
    edges = distinct[np.append(_bins(np.diff(distinct), levels), len(distinct) - 1)]
    value = columns.value[span]
    unit = space.units[columns.row[span]]
    level = np.searchsorted(edges, value) - 1
    shape = (space.n_units, len(edges) - 1)
    cell = unit * shape[1] + level
    cells = shape[0] * shape[1]
    inside = np.bincount(cell, minlength=cells).reshape(shape)
    higher = inside.sum(axis=1, keepdims=True) - inside.cumsum(axis=1)
    return np.bincount(cell, value - edges[level], cells).reshape(shape) + higher * np.diff(edges)


def unit_features(costs: Costs, levels: int, check: Check = lambda: None) -> Iterator[Array]:
    """Blocks of weighted, centred features by unit. A fold costs |their sum|_1 over its size."""
    space = costs.space
    sizes = costs.space.unit_sizes

    def centred(features: Array) -> Array:
        check()
        return features - np.outer(sizes, features.sum(axis=0) / sizes.sum())

    yield np.zeros((space.n_units, 0))
    for c in np.flatnonzero(costs.distance).tolist():
        yield centred(costs.distance[c] * _column_features(costs, c, levels))
    if costs.mean.any():
        yield centred(space.unit_counts * costs.mean)
    if costs.presence.any():
        yield centred(space.by_unit(space.counts > 0) * costs.presence)


def walk_tables(costs: Costs, cells: float = WALK_CELLS, check: Check = lambda: None) -> WalkTables:
    """Tables for the walk, with as many levels as fit in `cells`."""
    space = costs.space
    sizes = costs.space.unit_sizes
    levels = int(np.clip(cells / (space.n_units * len(costs.columns.least)), 2, WALK_LEVELS))
    blocks = [block.astype(np.float32) for block in unit_features(costs, levels, check)]
    largest = max(float(np.abs(block).sum(axis=0).max(initial=0)) for block in blocks)
    unit = (largest or 1.0) / 2**29  # so that no fold's sum can overflow
    vectors = np.zeros((space.n_units, sum(block.shape[1] for block in blocks)), np.int32)
    end = vectors.shape[1]
    while blocks:
        check()
        block = blocks.pop()
        vectors[:, end - block.shape[1] : end] = np.rint(block / unit)
        end -= block.shape[1]
    low, high, _, _ = space.limits
    holds = (space.unit_counts > 0).astype(np.int8, order="C")
    ideal = space.ratios * sizes.sum()
    return WalkTables(vectors, unit, holds, sizes, space.free, low, high, ideal, float(costs.size))
