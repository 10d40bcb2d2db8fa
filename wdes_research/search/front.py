"""`Front`: every distinct non-dominated split that a run has evaluated."""

import operator
from functools import cached_property

import moocore
import numpy as np

from wdes_research._kernels.ranks import VALUES, has_as_good
from wdes_research._utils.arrays import Array
from wdes_research.problem.profile import random_profiles
from wdes_research.search.population import Population
from wdes_research.search.scorer import Scorer

ROUNDING = 1e-12  # values that differ by less than this share count as equal


class Front:
    """Only splits with the least violation and shortfall so far are on it."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self.values = np.empty((0, len(scorer.objectives)))  # by point and objective
        self.genes: list[Array] = []
        self._gaps = [np.inf, np.inf]
        self._volume: float | None = None
        for goal, reference in zip(scorer.objectives, self.reference_point, strict=True):
            goal.check_scale(abs(reference))

    def __len__(self) -> int:
        return len(self.genes)

    def offer(self, population: Population, rows: Array) -> None:
        """Add each row unless a split here is as good, and drop the splits that it dominates."""
        for row in rows.tolist():
            score = population.scores[row]
            gaps = score[:VALUES].tolist()
            if gaps < self._gaps:
                self._gaps = gaps
                self.values = self.values[:0]
                self.genes = []
            if gaps == self._gaps and not has_as_good(self.values, score, ROUNDING):
                self._add(population.genes[row], score[VALUES:].tolist())

    def _add(self, genes: Array, values: list[float]) -> None:
        floors = [value - ROUNDING * abs(value) for value in values]
        points = self.values.tolist()
        kept = [n for n, point in enumerate(points) if any(map(operator.lt, point, floors))]
        self.values = np.array([*(points[n] for n in kept), values])
        self.genes = [*(self.genes[n] for n in kept), genes.copy()]
        self._volume = None

    @cached_property
    def reference_point(self) -> Array:
        """A little worse than any of the problem's random splits, so every run has the same."""
        space = self._scorer.space
        goals = self._scorer.objectives
        worst = np.array([max(map(goal.value, random_profiles(space))) for goal in goals])
        for m, goal in enumerate(goals):
            if goal.name == "sd":  # random splits have the best sd, not the worst
                worst[m] = max(worst[m], space.tolerance * space.n_images + 1)
        return worst + np.where(worst == 0, 1, 0.1 * np.abs(worst))

    @property
    def hypervolume(self) -> float:
        """The share of the box below the reference point that the front dominates."""
        if self._volume is None:
            reference = self.reference_point
            scaled = self.values / np.abs(reference)
            self._volume = float(moocore.hypervolume(scaled, ref=np.sign(reference)))
        return self._volume
