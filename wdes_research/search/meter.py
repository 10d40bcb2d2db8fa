"""The one place where work is counted and limits are kept."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Meter:
    """Full evaluations, a local search's deltas, and seconds."""

    most_evaluations: int | None = None
    most_seconds: float | None = None
    on_progress: Callable[[float], None] = lambda done: None
    evaluations: int = 0
    deltas: int = 0
    interrupted: bool = False
    prepared: float | None = None  # the seconds spent before the local search could start
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        """Time since the search began."""
        return time.perf_counter() - self.started

    @property
    def stop(self) -> str | None:
        """Why the search must end now, if it must."""
        if self.interrupted:
            return "interrupted"
        if self.most_seconds is not None and self.seconds >= self.most_seconds:
            return "time_limit"
        if self.most_evaluations is not None and self.evaluations >= self.most_evaluations:
            return "evaluations"
        return None

    def advance(self, done: float) -> float:
        """Report the share of planned work done; return it, or that of a nearer limit."""
        if self.most_seconds is not None:
            spent = min(self.prepared or 0.0, 0.9 * self.most_seconds)
            done = max(done, (self.seconds - spent) / (self.most_seconds - spent))
        if self.most_evaluations is not None:
            done = max(done, self.evaluations / self.most_evaluations)
        self.on_progress(min(done, 1.0))
        return min(done, 1.0)
