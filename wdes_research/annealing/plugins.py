"""A user's fitness and constraints as pricers, which the kernels ask about one move at a time."""

import ctypes
import math
from collections.abc import Callable

import numpy as np

from wdes_research._kernels.sums import TablePricer
from wdes_research._utils.arrays import Array, Rng
from wdes_research.annealing.compilation import machine_code
from wdes_research.annealing.meter import Meter, Stopped
from wdes_research.fitness.constraints import Constraints
from wdes_research.fitness.plugins import USE_A_CONSTRAINT, PluginTerm
from wdes_research.problem.genes import repair
from wdes_research.problem.space import Space

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)
PATIENCE = 5000  # tries without a smaller violation, after which the constraints count as unmet


class _Callback(TablePricer):
    """A pricer that can call back into Python. An error there waits until the kernel has ended."""

    _error: BaseException | None = None

    def call_back(self, function: Callable[[], float]) -> None:
        """Make the kernels ask this function, which reads `genes`, `sums` and `sizes`."""

        def guarded(totals: int, sizes: int) -> float:
            try:
                return function()
            except BaseException as error:  # it cannot pass through the kernel
                self._error = error
                return math.nan

        self._code = CALLBACK(guarded)
        self.helper = ctypes.cast(self._code, ctypes.c_void_p).value or 0

    def check(self) -> None:
        """After a kernel has met a NaN: raise the error behind it, if it was this pricer's."""
        error = self._error
        self._error = None
        if error is not None:
            raise error


class PluginPricer(_Callback):
    """One user's term.

    A function of totals prices moves at the usual cost, compiled if Numba can compile it. If Numba
    cannot, it still does so under a budget of evaluations, so that its spelling has no say. Any
    other function is `in_python`: it gets few calls, which count as evaluations if it is `counted`.
    """

    def __init__(self, weight: float, term: PluginTerm, space: Space, meter: Meter) -> None:
        super().__init__(weight, term.features, space.unit_sizes, space.n_folds)
        self.term = term
        self._meter = meter
        self.counted = True
        code = machine_code(term, space) if term.on_totals else ""
        self.why_not_compiled = code if isinstance(code, str) else None
        has_budget = meter.most_cost is not None
        self.in_python = isinstance(code, str) and not (term.on_totals and has_budget)
        if isinstance(code, str):
            self.call_back(self._call)
        else:
            self._code = code
            self.helper = code.address
        if self.in_python:
            self.call_cost = 0

    def _call(self) -> float:
        meter = self._meter
        if meter.urgent_stop:
            raise Stopped
        if self.in_python and self.counted:
            # The budget's last evaluation is kept for scoring what the search has found.
            if meter.stop or not meter.affords(2):
                raise Stopped
            meter.evaluations += 1
        answer = self.term.ask(self.genes, self.sums, self.sizes)
        return float(answer if isinstance(answer, float) else answer.mean())

    def check(self) -> None:
        super().check()
        if self.why_not_compiled is None and self.failed:
            raise self.term.plugin.fault(
                f"raised an error or returned NaN or infinity during the search. {USE_A_CONSTRAINT}"
            )


class Guard(_Callback):
    """A user's constraints. The kernels make no move that would add to their violation."""

    def __init__(self, constraints: Constraints, space: Space, meter: Meter) -> None:
        super().__init__(1.0, np.zeros((space.n_units, 0)), space.unit_sizes, space.n_folds)
        self._constraints = constraints
        self._space = space
        self._meter = meter
        self.call_back(lambda: self.violation(self.genes))

    def violation(self, genes: Array) -> float:
        """The sum of a split's violations."""
        if self._meter.urgent_stop:
            raise Stopped
        return self._constraints.total(genes)

    def satisfy(self, genes: Array, rng: Rng) -> None:
        """Lower the violation in place, by a climber that ignores the fitness.

        Nothing says which units matter, so each try changes a number of them that is drawn on a
        logarithmic scale. Large changes find a few images among many, and small ones keep them.
        """
        space = self._space
        least = self.violation(genes)
        last_gain = 0
        for attempt in range(10 * PATIENCE):
            if least == 0 or attempt - last_gain > PATIENCE:
                return
            count = min(len(space.free), round(2 * len(space.free) ** rng.random() ** 2))
            units = rng.choice(space.free, count, replace=False)
            trial = genes.copy()
            trial[units] = np.roll(genes[units], 1)
            if not space.exact:
                trial[units[0]] = rng.integers(space.n_folds)
            trial = repair(space, trial, rng)
            violation = self.violation(trial)
            last_gain = attempt if violation < least else last_gain
            if violation <= least:
                genes[:] = trial
                least = violation
