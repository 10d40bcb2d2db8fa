"""A search's history, and the rules that stop it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import moocore
import numpy as np

from wdes_research._kernels.agreement import mean_distance
from wdes_research._utils.arrays import GENE, Array
from wdes_research._utils.component import Component
from wdes_research._utils.metering import charged_to
from wdes_research.problem.problem import Problem
from wdes_research.problem.profile import random_profiles
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.individual import Individual
from wdes_research.toolbox.settings import Settings

PAIRS = 12  # sampled for the diversity


def diversity(population: Sequence[Individual]) -> float:
    """One less the mean adjusted Rand index: 0 for copies, about 1 for unrelated splits."""
    half = len(population) // 2
    if not half:
        return 0.0
    count = min(half, PAIRS)
    sampled = bytearray().join([*population[:count], *population[half : half + count]])
    return mean_distance(np.frombuffer(sampled, GENE).reshape(2, count, -1))


class History:
    """A row per generation. `caller` is the problem in the order in which callbacks see it."""

    def __init__(self, evaluator: Evaluator, settings: Settings, caller: Problem) -> None:
        self._evaluator, self._settings, self._caller = evaluator, settings, caller
        self.rows: list[dict[str, float]] = []
        self._record: tuple[Any, int] = (None, 0)  # the best so far, and when it was found

    @cached_property
    def reference_point(self) -> Array:
        """A little worse than any of the problem's random splits, so every run has the same."""
        space, goals = self._evaluator.space, self._evaluator.objectives
        worst = np.array([max(map(goal.value, random_profiles(space))) for goal in goals])
        for n, goal in enumerate(goals):
            if goal.name == "sd":  # random splits have the best sd, not the worst
                worst[n] = max(worst[n], space.tolerance * space.n_images + 1)
        return worst + np.where(worst == 0, 1, 0.1 * np.abs(worst))

    def _front(self) -> dict[str, float]:
        if not (archive := self._evaluator.archive()):
            return {}
        points, reference = np.array([score for score, _ in archive]), self.reference_point
        volume = moocore.hypervolume(points / abs(reference), ref=np.sign(reference))
        return {"hypervolume": float(volume), "front": len(archive)}

    @property
    def evaluations(self) -> float:
        """Those that the rows account for."""
        return self.rows[-1]["evaluations"] if self.rows else 0

    def _clocks(self) -> dict[str, float]:
        meter = self._evaluator.meter
        work = {"evaluations": meter.evaluations, "deltas": meter.deltas, "cost": meter.cost}
        return {**work, "seconds": meter.seconds}

    def update_clocks(self) -> None:
        """Let the last row account for all that was spent."""
        self.rows[-1].update(self._clocks())

    def add(self, values: Sequence[float], **more: float) -> None:
        """Add a generation with these fitness values, and apply the stop rules."""
        generation, evaluator, ordered = len(self.rows), self._evaluator, sorted(values)
        middle = len(ordered) // 2
        row = {
            "generation": generation,
            **self._clocks(),
            "best": evaluator.best_rank[1],
            "generation_best": ordered[0],
            "median": (ordered[middle] + ordered[~middle]) / 2,
            "worst": ordered[-1],
            **more,
            **self._front(),
        }
        self.rows.append(row)
        settings, standing = self._settings, row.get("hypervolume", evaluator.best_rank)
        if standing != self._record[0]:
            self._record = standing, generation
        if generation - self._record[1] >= (settings.stagnation or math.inf):
            evaluator.ended = "stagnation"
        if settings.target is not None and row["best"] <= settings.target:
            evaluator.ended = "target"
        for callback in settings.callbacks:
            assert evaluator.best is not None
            best = self._caller.expand(self._caller.decode(evaluator.best))
            name = getattr(callback, "__name__", "callback")
            with charged_to(None):  # it only watches
                answer = Component("callback", name, callback)({**row, "assignment": best})
            if isinstance(answer, bool | np.bool_) and answer:
                evaluator.ended = "callback"
