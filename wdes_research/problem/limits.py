"""The fold sizes that a valid split may have."""

from typing import NamedTuple

import numpy as np

from wdes_research._utils.arrays import GENE, Array

FREE = -1  # the pin of a unit that may go anywhere


class Limits(NamedTuple):
    """Each fold's least and greatest size, and genes that are known to keep to them."""

    low: Array
    high: Array
    example: Array
    met: bool  # False where the groups forced the limits beyond the tolerance


def pack(units: Array, pinned: Array, sizes: Array) -> Array:
    """Largest unit first, each into the fold with most room. No fold is left empty."""
    genes = pinned.copy()
    filled = np.bincount(genes[genes != FREE], units[genes != FREE], len(sizes)).astype(np.int64)
    free = np.flatnonzero(genes == FREE)
    if (units == 1).all():
        genes[free] = np.repeat(np.arange(len(sizes), dtype=GENE), sizes - filled)
        return genes
    for placed, unit in enumerate(free[np.argsort(-units[free], kind="stable")]):
        room = sizes - filled
        if len(free) - placed <= (filled == 0).sum():
            room = np.where(filled == 0, room, -units.sum())
        genes[unit] = room.argmax()
        filled[genes[unit]] += units[unit]
    return genes


def size_limits(units: Array, pinned: Array, sizes: Array, ideal: Array, slack: float) -> Limits:
    """Limits within `slack` images of the ideal sizes, or as near as the groups allow.

    A fold that its pins already fill takes nothing more.
    """
    held = pinned != FREE
    rest = np.flatnonzero(np.bincount(pinned[held], units[held], len(sizes)) < sizes)
    low = sizes.copy()
    high = sizes.copy()
    genes = pinned.copy()
    met = True
    if len(rest):
        inside = ~held | np.isin(pinned, rest)
        pins = np.where(held, np.searchsorted(rest, pinned), FREE).astype(GENE)[inside]
        of_rest = _limits(units[inside], pins, sizes[rest], ideal[rest], slack)
        low[rest] = of_rest.low
        high[rest] = of_rest.high
        genes[inside] = rest[of_rest.example]
        met = of_rest.met
    return Limits(low, high, genes, met)


def _limits(units: Array, pinned: Array, sizes: Array, ideal: Array, slack: float) -> Limits:
    low = np.maximum(1, np.minimum(sizes, np.ceil(ideal - slack - 1e-9))).astype(np.int64)
    high = np.maximum(sizes, np.floor(ideal + slack + 1e-9)).astype(np.int64)
    if slack == 0:
        low, high = sizes.copy(), sizes.copy()
    genes = pack(units, pinned, sizes)
    reached = np.bincount(genes, units)
    if ((low <= reached) & (reached <= high)).all():
        return Limits(low, high, genes, True)

    from wdes_research._kernels.jit import new_stream
    from wdes_research._kernels.sizes import fit_sizes

    free = np.flatnonzero(pinned == FREE)
    free = free[np.argsort(units[free], kind="stable")]  # so that row order has no say
    stream = new_stream(np.random.default_rng(0))
    steps = min(2_000_000, 1000 * len(free) ** 2 + 1)
    if fit_sizes(genes, units.copy(), free, low, high, steps, stream):
        return Limits(low, high, genes, True)
    # No fold may stray further than the worst one must; within that, leave the search some room.
    reached = np.bincount(genes, units).astype(np.int64)
    worst = max((low - reached).max(), (reached - high).max())
    low = np.where(reached < low, np.maximum(reached - int(slack), low - worst), low)
    high = np.where(reached > high, np.minimum(reached + int(slack), high + worst), high)
    return Limits(np.maximum(low, 1), high, genes, False)
