"""A floor under the Wasserstein metrics of every split with given fold sizes."""

import numpy as np

from wdes_research._kernels.columns import steps
from wdes_research._utils.arrays import Array
from wdes_research.problem.space import Space


def _least_errors(counts: Array, sizes: Array) -> Array:
    """For each m, the least sum of |m_k / size_k - m / N| over whole m_k that add up to m.

    Round every fair share down, and hand out what is left by the cheapest steps. A first step
    up may cost less than nothing; any further step, up or down, costs 1 / size at best in the
    largest fold. Folds of one size are handled together, so many folds cost no more than few.
    """
    size, alike = np.unique(sizes, return_counts=True)
    down, remainder = np.divmod(np.outer(counts, size), sizes.sum())
    fraction = remainder / sizes.sum()
    first = (1 - 2 * fraction) / size
    further = 1 / size.max()
    cost = (fraction / size + np.minimum(first + further, 0)) @ alike
    order = np.argsort(first, axis=1)
    step = np.take_along_axis(np.clip(first, -further, further), order, axis=1)
    earlier = np.cumsum(alike[order], axis=1) - alike[order]
    taken = np.clip((counts - down @ alike)[:, None] - earlier, 0, alike[order])
    return cost + (step * taken).sum(axis=1)


def column_bounds(space: Space, sizes: Array) -> Array:
    """By class, a floor under the mean over folds of its W1. It ignores groups and pins."""
    images = space.n_images
    pieces = np.array_split(np.arange(images), 1 + images // 50_000)
    errors = np.concatenate([_least_errors(piece, sizes) for piece in pieces]) / len(sizes)
    bounds = []
    for column in range(len(space.columns.least)):
        values, above = steps(space.columns, column)
        bounds.append((np.diff(values) * errors[above]).sum())
    return np.array(bounds)


def lower_bounds(space: Space, sizes: Array) -> dict[str, float]:
    """The floors under `lwd` and `lwd_relative`."""
    bounds = column_bounds(space, sizes)
    relative = bounds / (space.totals / space.n_images)
    return {"lwd": float(bounds.mean()), "lwd_relative": float(relative.mean())}
