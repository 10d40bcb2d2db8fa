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

    @property
    def span(self) -> float:
        """The share of the whole cooling."""
        return self.cooling[1] - self.cooling[0]

    def part(self, start: float, end: float) -> "Schedule":
        """A share of the effort, which goes through the same stages."""
        first, width = self.progress[0], self.progress[1] - self.progress[0]
        progress = first + start * width, first + end * width
        return replace(self, effort=self.effort * (end - start), progress=progress)

    def stages(self, chunks: int, meter: Meter) -> Iterator[tuple[float, int]]:
        """For each chunk of work, its stage and the most moves that it may price.

        A limit hurries the cooling, so that it still ends.
        """
        meter.prepared = meter.prepared or meter.seconds
        first, width = self.progress[0], self.progress[1] - self.progress[0]
        for chunk in range(1, chunks + 1):
            if meter.stop:
                return
            overall = meter.advance(first + width * (chunk - 1) / chunks)
            done = min(1.0, max(chunk / chunks, (overall - first) / width))
            if moves := meter.moves_until(first + width * done):
                yield self.cooling[0] + done * self.span, moves
            if done == 1:
                return
