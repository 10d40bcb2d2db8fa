"""Survival: which of the parents and offspring form the next population.

`scores` has a row for each of them and a column for each objective. Lower is better.
"""

import math
from types import SimpleNamespace

import numpy as np
from deap import base, tools

from wdes_research._kernels.ranks import rank_and_crowd
from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research._utils.seeds import seed_own_random, with_own_random
from wdes_research.errors import whole_number

SURVIVALS = Registry("survival", "scores", "k", "rng", deap=("individuals", "k"), gets_state=True)


def _scaled(scores: Array) -> Array:
    """From 0 to 1, so that distances do not depend on the objectives' units."""
    spread = np.ptp(scores, axis=0)
    return (scores - scores.min(axis=0)) / np.where(spread > 0, spread, 1)


def ranks_and_crowding(scores: Array) -> tuple[Array, Array]:
    """Each row's Pareto rank, from 0, and its crowding distance within its front."""
    values = np.array(scores, float, order="C")
    orders = values.argsort(axis=0, kind="stable")
    ranks = np.empty(len(values), np.int64)
    crowding = np.empty(len(values))
    rank_and_crowd(values, np.lexsort(values.T[::-1]), orders, ranks, crowding)
    return ranks, crowding


def crowded_comparison(scores: Array) -> Array:
    """NSGA-II's order as one score: the Pareto rank, and within it the more isolated first."""
    ranks, crowding = ranks_and_crowding(scores)
    return ranks + 0.5 / (1 + crowding)


def _distances(scores: Array) -> Array:
    """Between each two rows. A row's distance from itself is infinite, so it is no neighbour."""
    scaled = _scaled(scores)
    distances = np.linalg.norm(scaled[:, None] - scaled, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances


def strength_and_density(scores: Array) -> Array:
    """SPEA2's fitness. It is below 1 for the rows that no other dominates."""
    gaps = scores[:, None] - scores
    dominates = (gaps <= 0).all(axis=2) & (gaps < 0).any(axis=2)
    strength = dominates.sum(axis=1)
    to_kth_neighbour = np.sort(_distances(scores), axis=1)[:, math.isqrt(len(scores)) - 1]
    return strength @ dominates + 1 / (to_kth_neighbour + 2)


def reference_points(objectives: int, k: int, divisions: int | None = None) -> Array:
    """NSGA-III's directions. By default there are as many as `k` survivors leave room for."""
    if divisions is None:
        fitting = (p for p in range(k, 0, -1) if math.comb(objectives + p - 1, p) <= k)
        divisions = next(fitting, 1)
    return tools.uniform_reference_points(objectives, whole_number("divisions", divisions, 1, 1000))


class _Minimised(base.Fitness):
    def __init__(self, values: list[float]) -> None:
        self.weights = (-1.0,) * len(values)
        super().__init__(values)


@SURVIVALS.builtin("best")
def best(scores: Array, k: int, rng: Rng) -> Array:
    """The best by the first objective, and then by the next. Of equals, the later survives."""
    last_first = np.lexsort(scores[::-1].T[::-1])
    return len(scores) - 1 - last_first[:k]


@SURVIVALS.builtin("nsga2")
def nsga2(scores: Array, k: int, rng: Rng) -> Array:
    """By Pareto rank, then by crowding distance (Deb et al. 2002)."""
    ranks, crowding = ranks_and_crowding(scores)
    return np.lexsort((-crowding, ranks))[:k]


@SURVIVALS.builtin("nsga3")
def nsga3(scores: Array, k: int, rng: Rng, divisions: int | None = None) -> Array:
    """By Pareto rank, then by niches around reference directions: DEAP's selNSGA3."""
    objectives = scores.shape[1]
    points = reference_points(objectives, k, divisions)
    entrants = [
        SimpleNamespace(row=row, fitness=_Minimised(values))
        for row, values in enumerate(_scaled(scores).tolist())
    ]
    sort = "log" if objectives > 1 else "standard"  # the fast sort needs two objectives
    seed_own_random(int(rng.integers(2**32)))
    with np.errstate(divide="ignore", invalid="ignore"):  # a front of one point has no extent
        chosen = with_own_random(tools.selNSGA3)(entrants, k, points, sort)
    return np.array([entrant.row for entrant in chosen])


@SURVIVALS.builtin("spea2", merit=strength_and_density)
def spea2(scores: Array, k: int, rng: Rng) -> Array:
    """By the strength of those that dominate it, then by density (Zitzler et al. 2001)."""
    fitness = strength_and_density(scores)
    kept = np.flatnonzero(fitness < 1)
    if len(kept) <= k:
        return np.argsort(fitness, kind="stable")[:k]
    distances = _distances(scores)
    while len(kept) > k:
        # The one nearest to a neighbour goes. The second nearest neighbour breaks a tie, and so on.
        nearest_first = np.sort(distances[np.ix_(kept, kept)], axis=1)
        kept = np.delete(kept, np.lexsort(nearest_first.T[::-1])[0])
    return kept
