"""What a local search gets as its `fitness`, and its directions among several objectives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.operators.annealing.annealer import Annealer
from wdes_research.operators.annealing.meter import Stopped
from wdes_research.operators.annealing.schedule import Schedule
from wdes_research.problem.problem import Problem
from wdes_research.toolbox.evaluator import Evaluator

SPREAD = 30.0  # between the ends of a front, one objective outweighs another by up to this


def directions(objectives: int, count: int) -> tuple[Array, Array]:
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


class LocalFitness:
    """A function of genes that counts, keeps a budget, and remembers the best that it has seen."""

    def __init__(
        self,
        problem: Problem,
        evaluator: Evaluator,
        weights: Array,
        budget: int,
        valid: Callable[[Any], Array],
        annealer: Callable[[], Annealer],
        schedule: Schedule,
    ) -> None:
        self._problem, self._evaluator, self._weights, self._left = (
            problem,
            evaluator,
            weights,
            budget,
        )
        self._valid, self._annealer, self._schedule = valid, annealer, schedule
        self.best: Array | None = None
        self._least = np.inf

    def __call__(self, genes: Any) -> float:
        meter = self._evaluator.meter
        # The run's last evaluation is kept for scoring what the local search has found.
        if self._left <= 0 or meter.stop or not meter.affords(2):
            raise Stopped
        self._left -= 1
        valid = self._valid(genes)
        score = self._evaluator(self._problem.encode(valid))
        value = float(self._evaluator.with_coverage(score) @ self._weights)
        if value < self._least:
            self.best, self._least = valid, value
        return value

    def anneal(self, genes: Any, rng: Rng) -> Array:
        """Run the compiled annealing, for this call's stage of cooling and share of the work."""
        start = self._problem.encode(self._valid(genes))
        return self._problem.decode(self._annealer()(start, self._schedule, rng))
