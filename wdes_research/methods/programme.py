"""Building a mixed-integer linear programme for SciPy, a block of variables at a time."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from scipy import optimize, sparse

from wdes_research._utils.arrays import Array
from wdes_research.annealing.meter import Meter


class Programme:
    """Minimise `cost` over variables that lie from `low` to `high`."""

    def __init__(self) -> None:
        self.cost = np.zeros(0)
        self.low = np.zeros(0)
        self.high = np.zeros(0)
        self._whole = np.zeros(0)
        self._entries: list[tuple[Array, Array, Array]] = []
        self._limits: list[Array] = []
        self._rows = 0

    def variables(self, shape: Any, high: float = 1.0, whole: bool = False) -> Array:
        """The indices of new variables, which are at least 0."""
        start = len(self.cost)
        count = int(np.prod(shape))
        self.cost = np.pad(self.cost, (0, count))
        self.low = np.pad(self.low, (0, count))
        self.high = np.append(self.high, np.full(count, high))
        self._whole = np.append(self._whole, np.full(count, whole))
        return np.arange(start, start + count).reshape(shape)

    def require(self, terms: Sequence[tuple[Array, Any]], low: float, high: float) -> None:
        """Keep the sum of matrix @ variables, over `terms`, from `low` to `high` in each row."""
        for variables, matrix in terms:
            block = sparse.coo_array(matrix if sparse.issparse(matrix) else np.atleast_2d(matrix))
            self._entries.append((block.data, self._rows + block.row, variables[block.col]))
        self._limits.append(np.tile([low, high], (block.shape[0], 1)))
        self._rows += block.shape[0]

    def cap_cost(self, most: float) -> None:
        """Turn the cost into a constraint, to make way for the next."""
        self.require([(np.arange(len(self.cost)), self.cost.copy())], -np.inf, most)
        self.cost[:] = 0

    def solve(self, seconds: float, meter: Meter) -> Any:
        """SciPy's result. HiGHS cannot be interrupted, so it runs in a thread that can be left."""
        values, rows, columns = map(np.concatenate, zip(*self._entries, strict=True))
        places = rows.astype(np.int32), columns.astype(np.int32)
        matrix = sparse.csc_array((values, places), shape=(self._rows, len(self.cost)))
        arguments = {
            "c": self.cost.copy(),
            "integrality": self._whole,
            "bounds": optimize.Bounds(self.low, self.high),
            "constraints": optimize.LinearConstraint(matrix, *np.vstack(self._limits).T),
            "options": {"time_limit": seconds, "mip_rel_gap": 1e-6},
        }
        answer: Future[Any] = Future()

        def work() -> None:
            try:
                answer.set_result(optimize.milp(**arguments))
            except Exception as error:
                answer.set_exception(error)

        if not meter.interrupted:
            threading.Thread(target=work, daemon=True).start()
        started = meter.seconds
        while not (answer.done() or meter.interrupted):
            meter.advance(meter.seconds / (started + seconds))
            wait([answer], timeout=0.1)
        return answer.result() if answer.done() else optimize.OptimizeResult(x=None, status=1)
