"""A search's history, and the rules that stop it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import moocore
import numpy as np

from wdes_research.metrics.profile import random_profiles
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array
from wdes_research.support.component import Component
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.individual import Individual
from wdes_research.toolbox.settings import Settings

PAIRS = 12  # sampled for the diversity


def _pairs_within(counts: Array) -> float:
    return float(counts @ (counts - 1)) / 2


def _pairs(a: Array, b: Array) -> list[float]:
    """The pairs of units that share a fold in `a`, in `b`, and in both."""
    width = int(b.max()) + 1
    cells = a * np.int64(width) + b
    if width > 256:  # a table of fold against fold would be mostly empty
        counts = np.bincount(a), np.bincount(b), np.unique(cells, return_counts=True)[1]
    else:
        table = np.bincount(cells, minlength=width**2).reshape(-1, width)
        counts = table.sum(axis=1), table.sum(axis=0), table.ravel()
    return list(map(_pairs_within, counts))


def diversity(population: Sequence[Individual]) -> float:
    """One less the mean adjusted Rand index: 0 for copies, about 1 for unrelated splits."""
    distances = []
    half = len(population) // 2
    for first, second in zip(population[: min(half, PAIRS)], population[half:], strict=False):
        in_a, in_b, both = _pairs(first.genes, second.genes)
        most, chance = (in_a + in_b) / 2, in_a * in_b / math.comb(len(first), 2)
        distances.append((most - both) / (most - chance) if most > chance else 0.0)
    return float(np.mean(distances)) if distances else 0.0


class History:
    """A row per generation. `caller` is the problem in the order in which callbacks see it."""

    def __init__(self, evaluator: Evaluator, settings: Settings, caller: Problem) -> None:
        self._evaluator, self._settings, self._caller = evaluator, settings, caller
        self.rows: list[dict[str, float]] = []
        self.ended: str | None = None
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

    def add(self, values: Sequence[float] | Array, **more: float) -> None:
        """Add a generation with these fitness values, and apply the stop rules."""
        generation, evaluator, meter = len(self.rows), self._evaluator, self._evaluator.meter
        row = {
            "generation": generation,
            "evaluations": meter.evaluations,
            "deltas": meter.deltas,
            "seconds": meter.seconds,
            "best": evaluator.best_rank[1],
            "generation_best": float(np.min(values)),
            "median": float(np.median(values)),
            "worst": float(np.max(values)),
            **more,
            **self._front(),
        }
        self.rows.append(row)
        settings, standing = self._settings, row.get("hypervolume", evaluator.best_rank)
        if standing != self._record[0]:
            self._record = standing, generation
        if generation - self._record[1] >= (settings.stagnation or math.inf):
            self.ended = "stagnation"
        if settings.target is not None and row["best"] <= settings.target:
            self.ended = "target"
        for callback in settings.callbacks:
            assert evaluator.best is not None
            best = self._caller.expand(self._caller.decode(evaluator.best))
            name = getattr(callback, "__name__", "callback")
            answer = Component("callback", name, callback)({**row, "assignment": best})
            if isinstance(answer, bool | np.bool_) and answer:
                self.ended = "callback"
