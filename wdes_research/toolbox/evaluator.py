"""Scoring genes, counting each evaluation, and keeping the best seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import moocore
import numpy as np

from wdes_research.fitness.objective import Objective, weighted_sum
from wdes_research.metrics.coverage import coverage_prices, shortfall
from wdes_research.metrics.profile import Profile
from wdes_research.search.meter import Meter
from wdes_research.space.genes import partition_key
from wdes_research.space.space import Space
from wdes_research.support.arrays import Array
from wdes_research.toolbox.individual import Score

REPEATED = 2.0**300
UNSORTED = 500  # evaluations that wait to be compared with the archive, at most


def undominated(scores: Sequence[Score]) -> list[int]:
    """The distinct non-dominated scores among those with the best coverage."""
    least = min(score.shortfall for score in scores)
    level = [n for n, score in enumerate(scores) if score.shortfall == least]
    rounded = [[float(f"{value:.12g}") for value in scores[n]] for n in level]
    return [n for n, kept in zip(level, moocore.is_nondominated(rounded), strict=True) if kept]


@dataclass
class Evaluator:
    """Every full evaluation of a search goes through one of these. Its genes are the space's."""

    objectives: tuple[Objective, ...]
    coverage: bool
    meter: Meter
    taboo: frozenset[bytes] = frozenset()  # earlier repeats, which rank below any other split
    best: Array | None = None
    best_rank: tuple[float, ...] = (math.inf, math.inf)
    _archive: list[tuple[Score, Array]] = field(default_factory=list)
    _unsorted: int = 0

    @property
    def space(self) -> Space:
        """The space that the objectives are on."""
        return self.objectives[0].space

    def __call__(self, genes: Array) -> Score:
        profile = Profile.of(self.space, genes)
        behind = shortfall(profile) if self.coverage else 0.0
        if self.taboo and partition_key(genes) in self.taboo:
            behind = REPEATED
        score = Score([objective.value(profile) for objective in self.objectives], behind)
        self.meter.evaluations += 1
        if (behind, *score) < self.best_rank:
            self.best, self.best_rank = genes.copy(), (behind, *score)
        if len(score) > 1:
            self._archive.append((score, genes.copy()))
            self._unsorted += 1
            if self._unsorted == UNSORTED:
                self.archive()
        return score

    def archive(self) -> list[tuple[Score, Array]]:
        """With several objectives: every distinct non-dominated split that was evaluated."""
        if self._unsorted:
            kept = undominated([score for score, _ in self._archive])
            self._archive, self._unsorted = [self._archive[n] for n in kept], 0
        return self._archive

    @cached_property
    def scales(self) -> Array:
        """Each objective's size in random splits."""
        return np.array([objective.typical() for objective in self.objectives])

    def weights(self, given: Sequence[float]) -> Array:
        """Weights on the raw objectives, from weights on the scaled ones."""
        return np.array(given, float) / (self.scales if len(self.objectives) > 1 else 1)

    def blend(self, weights: Sequence[float]) -> Objective:
        """One objective for a local search to follow."""
        return weighted_sum(self.objectives, self.weights(weights).tolist())

    def with_coverage(self, score: Score) -> Array:
        """Values that carry the coverage too: a missing class costs ten random splits."""
        if not score.shortfall:
            return np.array(score)
        return score + 10 * self.scales * score.shortfall / max(
            coverage_prices(self.space)[0].max(), 1
        )
