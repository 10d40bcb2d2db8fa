"""Where local searches are headed among several objectives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.fitness.objective import Objective

SPREAD = 30.0  # between the ends of a sweep, one objective outweighs another by up to this
# A front's weights, in powers of ten of the leading objective's. Stiff objectives are nearly
# ignored at the first, and nearly alone at the second.
LIGHTEST = -1.5
HEAVIEST = 2.0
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


def leading(objectives: Sequence[Objective]) -> int:
    """The objective that must be fitted first: one with a Wasserstein term, as ramp.py explains."""
    return next((m for m, goal in enumerate(objectives) if goal.distance_weights.any()), 0)


def _powers(places: Array, lead: int) -> Array:
    """Logarithms of weights, from places between 0 and 1 for each objective but the leading one."""
    return np.insert(LIGHTEST + (HEAVIEST - LIGHTEST) * places, lead, 0, axis=1)


def _places(count: int, others: int, rng: Rng) -> Array:
    """Spread evenly along each axis. The first is at the lightest, and each axis has its end."""
    even = np.linspace(0, 1, count) if count > 1 else np.full(1, 0.5)
    places = np.column_stack([even, *(rng.permutation(even) for _ in range(others - 1))])
    if others > 1:
        corners = np.vstack([np.zeros(others), np.eye(others)])[:count]
        places[: len(corners)] = corners
    return places[np.argsort(places.sum(axis=1), kind="stable")]


def path(count: int, objectives: Sequence[Objective], rng: Rng) -> tuple[Array, list[int]]:
    """Weights from the leading objective outwards; and for each, the nearest that comes earlier."""
    places = _places(count, len(objectives) - 1, rng)
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    sources = [0, *(int(distances[n, :n].argmin()) for n in range(1, count))]
    return 10 ** _powers(places, leading(objectives)), sources


def aims(values: Array, objectives: Sequence[Objective], rng: Rng) -> Array:
    """An even spread of weights. Each offspring gets those that favour what it is already good at.

    No two generations get the same spread, which fills the front's gaps.
    """
    from scipy.optimize import linear_sum_assignment

    count = len(values)
    strata = [rng.permutation(count) for _ in objectives[1:]]
    places = (np.column_stack(strata) + rng.random(len(strata))) / count
    powers = _powers(places, leading(objectives))
    ranks = values.argsort(axis=0, kind="stable").argsort(axis=0)
    centred = powers - powers.mean(axis=1, keepdims=True)
    powers = powers[linear_sum_assignment(ranks @ centred.T)[1]]
    return 10 ** (np.round(powers / STEP) * STEP)


class Gap(NamedTuple):
    """The space between two neighbouring points of a front with two objectives."""

    start: int  # the one of them that is better on the leading objective
    width: float  # as a share of the front's range, on logarithmic axes where values are positive
    weights: Array  # of the sum on which the two points tie


def widest_gap(values: Array, lead: int) -> Gap | None:
    """The widest gap of a front, whose objectives are scaled as in a sum. One point has none."""
    if len(values) < 2:
        return None
    order = np.argsort(values[:, lead])
    points = values[order]
    places = np.log(points) if (points > 0).all() else points
    widths = (np.abs(np.diff(places, axis=0)) / np.ptp(places, axis=0)).max(axis=1)
    widest = int(widths.argmax())
    sides = np.abs(points[widest + 1] - points[widest])
    weights = np.ones(2)
    weights[1 - lead] = np.clip(sides[lead] / sides[1 - lead], 10**LIGHTEST, 10**HEAVIEST)
    return Gap(int(order[widest]), float(widths[widest]), weights)
