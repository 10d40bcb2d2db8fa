"""Choosing parents. Lower scores are better."""

import math

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research.errors import number, whole_number

SELECTIONS = Registry("selection", "scores", "k", "rng", deap=("individuals", "k"), gets_state=True)


def _in_proportion(weights: Array, k: int, rng: Rng) -> Array:
    return rng.choice(len(weights), k, p=weights / weights.sum() if weights.any() else None)


@SELECTIONS.builtin("tournament")
def tournament(scores: Array, k: int, rng: Rng, size: int = 3) -> Array:
    """The best of `size` drawn at random: the paper's."""
    draws = rng.random((k, whole_number("A tournament's size", size, 1)))
    entrants = (draws * len(scores)).astype(np.int64)  # three times faster than rng.integers
    return entrants[np.arange(k), scores.take(entrants).argmin(axis=1)]


@SELECTIONS.builtin("rank")
def rank(scores: Array, k: int, rng: Rng, pressure: float = 2.0) -> Array:
    """Linear ranking: the best is `pressure` (1 to 2) times as likely as the average."""
    number("pressure", pressure, 1, 2)
    ordered = np.sort(scores)
    place = (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right") - 1) / 2
    return _in_proportion(pressure - 2 * (pressure - 1) * place / max(1, len(scores) - 1), k, rng)


@SELECTIONS.builtin("roulette")
def roulette(scores: Array, k: int, rng: Rng) -> Array:
    """In proportion to the lead over the worst score."""
    return _in_proportion(scores.max() - scores, k, rng)


@SELECTIONS.builtin("truncation")
def truncation(scores: Array, k: int, rng: Rng, share: float = 0.5) -> Array:
    """At random from the best `share`."""
    kept = max(1, math.ceil(number("share", share, 0, 1) * len(scores)))
    return rng.choice(np.argsort(scores, kind="stable")[:kept], k)


@SELECTIONS.builtin("random")
def at_random(scores: Array, k: int, rng: Rng) -> Array:
    """No selection pressure: a control."""
    return rng.integers(len(scores), size=k)
