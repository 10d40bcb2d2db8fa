"""Where each offspring's local search is headed, among several objectives.

An aim is the logarithms of the weights. Each generation gets a fresh, even spread of them, and each
offspring takes the one nearest to its parent's. Aims that were merely inherited drift: while the
annealing is hot, one end of the front is dominated, dies out and does not come back.
"""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.toolbox.individual import Individual

WIDEST = 1.75  # powers of ten between two weights, at most
STEP = 0.0625  # aims are rounded to this, so that offspring can share a local search's tables


def _spread(count: int, objectives: int, rng: Rng) -> Array:
    """By offspring and objective. No two generations get the same, which fills the front's gaps."""
    if objectives == 2:
        places = (np.arange(count) + rng.random()) / count
        return np.outer(places - 0.5, [-WIDEST, WIDEST])
    aims = WIDEST * np.vstack([np.eye(objectives), rng.random((count, objectives))])[:count]
    return aims - aims.mean(axis=1, keepdims=True)


def aims(offspring: list[Individual], rng: Rng) -> Array:
    """Give each offspring its aim, and return those as weights."""
    from scipy.optimize import linear_sum_assignment

    spread = _spread(len(offspring), len(offspring[0].fitness.weights), rng)
    inherited = np.array([getattr(child, "aim", 0 * spread[0]) for child in offspring])
    spread = spread[linear_sum_assignment(np.square(inherited[:, None] - spread).sum(axis=2))[1]]
    for child, aim in zip(offspring, spread, strict=True):
        child.aim = tuple(aim.tolist())
    return 10 ** (np.round((spread - spread[:, :1]) / STEP) * STEP)
