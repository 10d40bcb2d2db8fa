"""Checking fold sizes, and bringing them within their limits."""

import numpy as np

from wdes_research._kernels.jit import below, inner, kernel, leaf, tolerated
from wdes_research._utils.arrays import Array


@inner
def _keeps_limits(
    genes: Array, pinned: Array, units: Array, low: Array, high: Array, sizes: Array
) -> bool:
    """Whether genes are fold numbers that keep the pins and the size limits.

    It counts the folds' images into `sizes`, up to the first gene that is no fold or breaks a pin.
    """
    for k in range(len(sizes)):
        sizes[k] = 0
    for u in range(len(genes)):
        fold = np.uint32(genes[u])
        if fold >= len(sizes) or (pinned[u] >= 0 and pinned[u] != genes[u]):
            return False
        sizes[fold] += units[u]
    fits = True
    for k in range(len(sizes)):
        fits &= low[k] <= sizes[k] <= high[k]
    return fits


@leaf
def find_invalid(
    genes: Array,
    rows: Array,
    pinned: Array,
    units: Array,
    low: Array,
    high: Array,
    sizes: Array,
    invalid: Array,
) -> int:
    """List in `invalid` those of `rows` that are no valid split, and return their number."""
    count = 0
    for row in rows:
        if not _keeps_limits(genes[row], pinned, units, low, high, sizes):
            invalid[count] = row
            count += 1
    return count


@leaf
def even_out(
    genes: Array, rows: Array, free: Array, wanted: Array, surplus: Array, stream: Array
) -> int:
    """Move random free images from the folds that have too many to those that have too few.

    Returns the number of images that were moved.
    """
    moved = 0
    for row in rows:
        split = genes[row]
        for k in range(len(surplus)):
            surplus[k] = -wanted[k]
        for fold in split:
            surplus[np.uint32(fold)] += 1
        for k in range(len(surplus)):
            while surplus[k] < 0:
                image = free[below(stream, len(free))]
                if surplus[split[image]] > 0:
                    surplus[split[image]] -= 1
                    split[image] = k
                    surplus[k] += 1
                    moved += 1
    return moved


@inner
def _excess(size: int, low: int, high: int) -> float:
    # The fourth power puts the worst fold first, and an empty fold is worse than any.
    return 1e30 if size == 0 else float(max(low - size, size - high, 0)) ** 4


@kernel
def fit_sizes(
    genes: Array, units: Array, free: Array, low: Array, high: Array, steps: int, stream: Array
) -> bool:
    """Move and swap free units until the sizes fit, or as nearly as `steps` tries get them.

    Descent comes first, so that an easy repair changes few genes; annealing follows.
    """
    sizes = np.zeros(len(low), np.int64)
    for u in range(len(genes)):
        sizes[genes[u]] += units[u]
    best = genes.copy()
    least = np.inf
    changed = True
    for step in range(steps + 1):
        if changed:
            changed = False
            total = 0.0
            for k in range(len(sizes)):
                total += _excess(sizes[k], low[k], high[k])
            if total == 0:
                return True
            if total < least:
                least = total
                for u in range(len(genes)):
                    best[u] = genes[u]
        if len(free) == 0:
            break
        u = free[below(stream, len(free))]
        v = free[below(stream, len(free))]
        a = genes[u]
        b = genes[v]
        moved = units[u] - units[v]
        if step % 2:  # every other try moves one unit, in place of a swap
            v = u
            b = np.int32(below(stream, len(low)))
            moved = units[u]
        if a == b:
            continue
        old = _excess(sizes[a], low[a], high[a]) + _excess(sizes[b], low[b], high[b])
        new = _excess(sizes[a] - moved, low[a], high[a])
        new += _excess(sizes[b] + moved, low[b], high[b])
        # The first eighth of the steps only descends. Each further eighth cools once.
        cycle = 8 * step / steps
        heat = 0.0 if cycle < 1 else 0.3 * units[u] * (1 - cycle % 1) ** 3
        if new < old or (heat > 0 and new**0.25 < old**0.25 + tolerated(stream, heat)):
            genes[v] = a
            genes[u] = b
            changed = True
            sizes[a] -= moved
            sizes[b] += moved
    for u in range(len(genes)):
        genes[u] = best[u]
    return False
