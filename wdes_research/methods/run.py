"""A search under way: its history, and the rules that stop it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wdes_research.problem.problem import Problem
from wdes_research.search.meter import Meter
from wdes_research.support.arrays import Array, Rng
from wdes_research.support.registry import Component
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.settings import Settings
from wdes_research.toolbox.workshop import Workshop

EVALUATIONS = 3000  # about what the paper's settings spend


@dataclass
class Run:
    """What a method works with. The best split so far is always in `evaluator.best`."""

    evaluator: Evaluator
    settings: Settings
    rng: Rng
    jobs: int = 1
    history: list[dict[str, float]] = field(default_factory=list)
    archive: Sequence[Any] = ()  # a Pareto front's individuals
    proof: dict[str, Any] | None = None
    ended: str | None = None
    _record: tuple[Any, int] = (None, 0)  # the best so far, and the generation that found it

    @property
    def problem(self) -> Problem:
        """The problem, in id order."""
        return self.evaluator.problem

    @property
    def meter(self) -> Meter:
        """The work done."""
        return self.evaluator.meter

    @property
    def stop(self) -> str | None:
        """Why the search must end now, if it must."""
        return self.ended or self.meter.stop

    @property
    def budget(self) -> int:
        """Evaluations, for a method that has no generations."""
        return self.meter.most_evaluations or max(1, round(EVALUATIONS * self.settings.effort))

    def workshop(self) -> Workshop:
        """The operators of this run."""
        return Workshop(self.evaluator, self.settings, self.rng, self.jobs)

    def log(self, values: Sequence[float] | Array, **more: float) -> None:
        """Add a generation with these fitness values to the history, and apply the stop rules."""
        generation, settings = len(self.history), self.settings
        row = {
            "generation": generation,
            "evaluations": self.meter.evaluations,
            "deltas": self.meter.deltas,
            "seconds": self.meter.seconds,
            "best": self.evaluator.best_rank[1],
            "generation_best": float(np.min(values)),
            "median": float(np.median(values)),
            "worst": float(np.max(values)),
            **more,
        }
        self.history.append(row)
        standing = more.get("hypervolume", self.evaluator.best_rank)
        if standing != self._record[0]:
            self._record = standing, generation
        if generation - self._record[1] >= (settings.stagnation or math.inf):
            self.ended = "stagnation"
        if settings.target is not None and row["best"] <= settings.target:
            self.ended = "target"
        for callback in settings.callbacks:
            assert self.evaluator.best is not None
            best = self.problem._caller.expand(self.problem._to_caller(self.evaluator.best))
            name = getattr(callback, "__name__", "callback")
            answer = Component("callback", name, callback)({**row, "assignment": best})
            if isinstance(answer, bool | np.bool_) and answer:
                self.ended = "callback"
