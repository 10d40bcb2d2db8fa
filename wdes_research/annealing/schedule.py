"""The cooling schedule: where a search is between hot (0) and frozen (1), whatever its moves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from wdes_research.annealing.meter import Meter

# Work is counted in the kernels' elementary steps, so that a seed gives the same split anywhere.
WORK = 2e9  # of a search at effort 1
CHUNK = 2e7  # between looks at the clock and at Ctrl-C
QUENCH = 0.98  # from this stage on, only improvements are taken


@dataclass(frozen=True)
class Schedule:
    """One call's part of a search."""

    effort: float  # in whole default searches
    cooling: tuple[float, float] = (0.0, 1.0)  # the stages that it goes through
    progress: tuple[float, float] = (0.0, 1.0)  # how far the whole run is before and after it
    may_ramp: bool = False  # whether a sum's weights may rise with the stages: see ramp.py
    held: tuple[float, float] | None = None  # the stages that a ramp holds in place of `cooling`

    @property
    def span(self) -> float:
        """The share of the whole cooling."""
        return self.cooling[1] - self.cooling[0]

    def between(self, low: float, high: float) -> "Schedule | None":
        """The part that lies between two stages, with its share of the effort; or None."""
        low = max(low, self.cooling[0])
        high = min(high, self.cooling[1])
        if high - low <= 1e-9:
            return None
        if (low, high) == self.cooling:
            return self
        first = self.progress[0]
        pace = (self.progress[1] - first) / self.span
        progress = (first + (low - self.cooling[0]) * pace, first + (high - self.cooling[0]) * pace)
        effort = self.effort * (high - low) / self.span
        return replace(self, effort=effort, cooling=(low, high), progress=progress)

    def stages(self, chunks: int, meter: Meter) -> Iterator[tuple[float, int]]:
        """For each chunk of work, its stage and the most moves that it may price.

        A limit hurries the cooling, so that it still ends.
        """
        meter.prepared = meter.prepared or meter.seconds
        first = self.progress[0]
        width = self.progress[1] - self.progress[0]
        warmest, coldest = self.held or self.cooling
        for chunk in range(1, chunks + 1):
            if meter.stop:
                return
            overall = meter.advance(first + width * (chunk - 1) / chunks)
            done = min(1.0, max(chunk / chunks, (overall - first) / width))
            if moves := meter.moves_until(first + width * done):
                yield warmest + done * (coldest - warmest), moves
            if done == 1:
                return
