"""Every split that was a search's best when it was found, with its metrics."""

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.operators.annealing.meter import Meter
from wdes_research.problem.profile import LABELS, Profile, stacked_metrics

COLUMNS = ("evaluations", "deltas", "cost", "seconds", "best", *LABELS)
BATCH = 128


class Trace:
    """The metrics are worked out in batches, which costs next to nothing."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._clocks: list[tuple[float, ...]] = []
        self._waiting: list[Profile] = []
        self._metrics = [np.empty((0, len(LABELS)))]

    def add(self, profile: Profile, value: float) -> None:
        """Note a new best split."""
        meter = self._meter
        self._clocks.append((meter.evaluations, meter.deltas, meter.cost, meter.seconds, value))
        self._waiting.append(profile)
        if len(self._waiting) == BATCH:
            self._measure()

    def _measure(self) -> None:
        if self._waiting:
            self._metrics.append(stacked_metrics(self._waiting))
            self._waiting = []

    def table(self) -> Array:
        """A row for each, with the COLUMNS."""
        self._measure()
        return np.hstack([np.array(self._clocks, float), np.vstack(self._metrics)])
