"""Where local searches are headed among several objectives."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng

SPREAD = 30.0  # between the ends of a sweep, one objective outweighs another by up to this
WIDEST = 1.75  # powers of ten between two weights, at most
STEP = 0.0625  # aims are rounded to this, so that offspring can share a local search's tables


def sweep_weights(objectives: int, count: int) -> tuple[Array, Array]:
    """Weight vectors, and each one's share of the work.

    First comes each objective alone, and these ends get half of the work. The rest are blends whose
    ratios are evenly spread on a log scale.
    """
    if objectives == 1:
        return np.ones((count, 1)), np.full(count, 1 / count)
    blends = max(0, count - objectives)
    if objectives == 2:
        powers = np.column_stack([np.linspace(1, -1, blends), np.zeros(blends)])
    else:
        powers = np.random.default_rng(0).random((blends, objectives))
    weights = np.vstack([np.eye(objectives), SPREAD**powers])[:count]
    shares = np.where(np.arange(count) < objectives, 1 / objectives, 1 / max(1, blends))
    return weights / weights.sum(axis=1, keepdims=True), shares / shares.sum()


def _spread(count: int, objectives: int, rng: Rng) -> Array:
    """Logarithms of weights. No two generations get the same, which fills the front's gaps."""
    if objectives == 2:
        places = (np.arange(count) + rng.random()) / count
        return np.outer(places - 0.5, [-WIDEST, WIDEST])
    aims = WIDEST * np.vstack([np.eye(objectives), rng.random((count, objectives))])[:count]
    return aims - aims.mean(axis=1, keepdims=True)


def aims(values: Array, rng: Rng) -> Array:
    """An even spread of weights. Each offspring gets those that favour what it is already good at.

    Weights that were merely inherited drift: while the annealing is hot, one end of the front is
    dominated, dies out and does not come back.
    """
    from scipy.optimize import linear_sum_assignment

    spread = _spread(len(values), values.shape[1], rng)
    places = values.argsort(axis=0, kind="stable").argsort(axis=0)
    spread = spread[linear_sum_assignment(places @ spread.T)[1]]
    return 10 ** (np.round((spread - spread[:, :1]) / STEP) * STEP)
