"""The one place where work is counted and limits are kept."""

from collections.abc import Callable
from dataclasses import dataclass, field

from wdes_research._kernels.jit import clock

UNLIMITED = 2**62


class Stopped(BaseException):
    """Ends work whose budget is spent. It is no Exception, so that a plug-in does not catch it."""


@dataclass
class Meter:
    """Full evaluations, a local search's deltas, and seconds."""

    most_cost: int | None = None
    most_seconds: float | None = None
    units: int = 2  # a move changes two of them, and costs that share of an evaluation
    on_progress: Callable[[float], None] | None = None
    evaluations: int = 0
    deltas: int = 0
    interrupted: bool = False
    ended: str | None = None  # the rule that has stopped the search, if one has
    prepared: float | None = None  # the seconds spent before the local search could start
    started: float = field(default_factory=clock)

    @property
    def cost(self) -> float:
        """All work so far, in evaluations."""
        return (self.evaluations * self.units + self.deltas * 2) / self.units  # one rounding only

    def affords(self, evaluations: int) -> bool:
        """Whether so many more evaluations keep to the budget."""
        return self.affordable(evaluations) == evaluations

    def affordable(self, evaluations: int) -> int:
        """How many of some more evaluations keep to the budget."""
        if self.most_cost is None:
            return evaluations
        left = self.most_cost - self.evaluations + (-2 * self.deltas) // self.units
        return max(0, min(evaluations, left))

    def moves_until(self, progress: float) -> int:
        """The moves that bring the cost to a share of the budget, but for a last evaluation."""
        if self.most_cost is None:
            return UNLIMITED
        return max(0, int((min(progress, 1) * self.most_cost - 1 - self.cost) * self.units / 2))

    @property
    def seconds(self) -> float:
        """Time since the search began."""
        return clock() - self.started

    @property
    def stop(self) -> str | None:
        """Why the search must end now, if it must."""
        return self.ended or self.urgent_stop or (None if self.affordable(1) else "evaluations")

    @property
    def urgent_stop(self) -> str | None:
        """Ctrl-C or the time limit, which end even work that costs no evaluation."""
        if self.interrupted:
            return "interrupted"
        if self.most_seconds is not None and self.seconds >= self.most_seconds:
            return "time_limit"
        return None

    def check(self) -> None:
        """Raise `Stopped` if the search must end now."""
        if self.stop:
            raise Stopped

    def advance(self, done: float) -> float:
        """Report the share of planned work done; return it, or that of a nearer limit."""
        if self.most_seconds is not None:
            spent = min(self.prepared or 0.0, 0.9 * self.most_seconds)
            done = max(done, (self.seconds - spent) / (self.most_seconds - spent))
        if self.most_cost is not None:
            done = max(done, self.cost / self.most_cost)
        if self.on_progress:
            self.on_progress(min(done, 1.0))
        return min(done, 1.0)
