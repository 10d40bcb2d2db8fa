"""Survival: which of the parents and offspring form the next population."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import moocore
import numpy as np
from deap import base, tools

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research._utils.seeding import with_own_random
from wdes_research.errors import whole_number

SURVIVALS = Registry("survival", "scores", "k", "rng")


class _Minimised(base.Fitness):
    def __init__(self, values: list[float]) -> None:
        self.weights = (-1.0,) * len(values)
        super().__init__(values)


def _by_deap(select: Callable[..., Any], scores: Array, k: int, rng: Rng, **keywords: Any) -> Array:
    entrants = [
        SimpleNamespace(index=n, fitness=_Minimised(row)) for n, row in enumerate(scores.tolist())
    ]
    chosen = with_own_random(select, int(rng.integers(2**32)))(entrants, k, **keywords)
    return np.array([entrant.index for entrant in chosen])


def _scaled(scores: Array) -> Array:
    """From 0 to 1, so that distances do not depend on the objectives' units."""
    spread = np.ptp(scores, axis=0)
    return (scores - scores.min(axis=0)) / np.where(spread > 0, spread, 1)


def _sort(scores: Array) -> str:
    return "log" if scores.shape[1] > 1 else "standard"  # the fast sort needs two objectives


def _by_rank_and_crowding(scores: Array) -> Array:
    ranks, crowding = moocore.pareto_rank(scores), np.zeros(len(scores))
    for rank in np.unique(ranks):
        rows = np.flatnonzero(ranks == rank)
        for values in _scaled(scores[rows]).T:
            order = np.argsort(values, kind="stable")
            crowding[rows[order[1:-1]]] += values[order[2:]] - values[order[:-2]]
            crowding[rows[order[[0, -1]]]] = np.inf
    return ranks + 0.5 / (1 + crowding)


def _by_strength_and_density(scores: Array) -> Array:
    gaps = (scaled := _scaled(scores))[:, None] - scaled
    dominates = (gaps <= 0).all(axis=2) & (gaps < 0).any(axis=2)
    distances = np.sort(np.linalg.norm(gaps, axis=2), axis=1)
    kth = min(math.isqrt(len(scores)), len(scores) - 1)
    return dominates.sum(axis=1) @ dominates + 1 / (distances[:, kth] + 2)


def merit(scores: Array, survival: str) -> Array:
    """One score for choosing parents: SPEA2's own fitness, or else NSGA-II's crowded comparison."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return (_by_strength_and_density if survival == "spea2" else _by_rank_and_crowding)(scores)


@SURVIVALS.builtin("best")
def best(scores: Array, k: int, rng: Rng) -> Array:
    """The best by the first objective, and then by the next. Of equals, the later survives."""
    return np.lexsort((-np.arange(len(scores)), *scores.T[::-1]))[:k]


@SURVIVALS.builtin("nsga2")
def nsga2(scores: Array, k: int, rng: Rng) -> Array:
    """By Pareto rank, then by crowding distance: DEAP's selNSGA2."""
    return _by_deap(tools.selNSGA2, scores, k, rng, nd=_sort(scores))


@SURVIVALS.builtin("nsga3")
def nsga3(scores: Array, k: int, rng: Rng, divisions: int | None = None) -> Array:
    """By Pareto rank, then by niches around reference directions: DEAP's selNSGA3."""
    objectives = scores.shape[1]
    if divisions is None:  # as many directions as there is room for
        fitting = (p for p in range(k, 0, -1) if math.comb(objectives + p - 1, p) <= k)
        divisions = next(fitting, 1)
    points = tools.uniform_reference_points(
        objectives, whole_number("divisions", divisions, 1, 1000)
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # a front of one point has no extent
        return _by_deap(
            tools.selNSGA3, _scaled(scores), k, rng, ref_points=points, nd=_sort(scores)
        )


@SURVIVALS.builtin("spea2")
def spea2(scores: Array, k: int, rng: Rng) -> Array:
    """By the strength of those that dominate it, then by density: DEAP's selSPEA2."""
    return _by_deap(tools.selSPEA2, _scaled(scores), k, rng)
