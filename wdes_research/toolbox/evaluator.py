"""Scoring genes, counting each evaluation, and keeping the best seen."""

import math
from dataclasses import dataclass

from wdes_research.fitness.objective import Objective
from wdes_research.metrics.coverage import shortfall
from wdes_research.metrics.profile import Profile
from wdes_research.problem.genes import partition_key
from wdes_research.problem.problem import Problem
from wdes_research.search.meter import Meter
from wdes_research.support.arrays import Array
from wdes_research.toolbox.individual import Score

REPEATED = 2.0**300


@dataclass
class Evaluator:
    """Every full evaluation of a search goes through one of these."""

    objectives: tuple[Objective, ...]
    coverage: bool
    meter: Meter
    taboo: frozenset[bytes] = frozenset()  # earlier repeats, which rank below any other split
    best: Array | None = None
    best_rank: tuple[float, ...] = (math.inf, math.inf)

    @property
    def problem(self) -> Problem:
        """The problem that the objectives are on."""
        return self.objectives[0].problem

    def __call__(self, genes: Array) -> Score:
        profile = Profile.of(self.problem, genes)
        behind = shortfall(profile) if self.coverage else 0.0
        if self.taboo and partition_key(genes) in self.taboo:
            behind = REPEATED
        score = Score((objective.value(profile) for objective in self.objectives), behind)
        self.meter.evaluations += 1
        if (behind, *score) < self.best_rank:
            self.best, self.best_rank = genes.copy(), (behind, *score)
        return score
