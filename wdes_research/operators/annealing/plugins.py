"""Users' fitness functions as pricers: compiled where Numba can, and else called back in Python."""

import ctypes
import inspect
import math
import warnings
from collections import namedtuple
from typing import Any

import numba
import numpy as np

from wdes_research._kernels.pricing import pointer
from wdes_research._kernels.sums import TABLE_COST, TablePricer
from wdes_research._utils.component import Component
from wdes_research._utils.fingerprint import fingerprint
from wdes_research.errors import warn
from wdes_research.fitness.plugins import PluginTerm
from wdes_research.operators.annealing.meter import Meter, Stopped
from wdes_research.problem.profile import random_profiles
from wdes_research.problem.space import Space

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)
_COMPILED: dict[tuple[str, int, int], Any] = {}


def _compile(plugin: Component, folds: int, width: int) -> Any:
    function, state = getattr(plugin.function, "py_func", plugin.function), ()
    if plugin.learns:
        raise TypeError("it has an update method, and compiled code cannot change")
    if not inspect.isfunction(function):  # an instance: its attributes become constants
        method: Any = type(function).__call__
        used = {k: v for k, v in vars(function).items() if k in method.__code__.co_names}
        state, function = (namedtuple("State", used)(**used),), method
    call = inspect.signature(function).bind(*state, None, None, **plugin.parameters)
    call.apply_defaults()
    fast, parameters = numba.njit(error_model="numpy")(function), call.args[len(state) + 2 :]

    def entry(totals: int, sizes: int) -> float:
        try:
            table = numba.carray(pointer(totals), (folds, width), np.float64)
            arrays = table, numba.carray(pointer(sizes), folds, np.int64)
            value = fast(
                *(state + arrays + parameters)
            )  # Numba takes no `*own` after other arguments
        except Exception:
            return math.nan
        return value if math.isfinite(value) else math.nan

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        return numba.cfunc(TABLE_COST)(entry)


def _compiled(term: PluginTerm, space: Space) -> Any:
    """A function of totals as machine code, or None."""
    probes = random_profiles(space)[:3]
    expected = list(map(term.value, probes))
    key = (fingerprint(term.plugin), space.n_folds, term.features.shape[1])
    if key not in _COMPILED:
        try:
            code = _compile(term.plugin, *key[1:])
            copies = [(np.array(term.totals(p), order="C"), p.sizes.copy()) for p in probes]
            values = [
                code.ctypes(totals.ctypes.data, sizes.ctypes.data) for totals, sizes in copies
            ]
            agrees = np.allclose(values, expected, rtol=1e-6, atol=0)
            _COMPILED[key] = code if agrees else "its compiled form gives other values"
        except Exception as error:  # Numba raises many kinds
            lines = [line for line in str(error).splitlines() if line and "Failed in" not in line]
            _COMPILED[key] = " ".join(lines[:3])[:300]
    if isinstance(_COMPILED[key], str):
        warn(
            f"Numba cannot compile the fitness {term.plugin.name!r}, so it runs as Python on a "
            f"smaller budget: {_COMPILED[key]}"
        )
        return None
    return _COMPILED[key]


class PluginPricer(TablePricer):
    """One user's term. A call in Python counts as an evaluation, if this pricer is `counted`."""

    def __init__(self, weight: float, term: PluginTerm, space: Space, meter: Meter) -> None:
        super().__init__(weight, term.features, space.unit_sizes, space.n_folds)
        self._term, self._meter, self.counted = term, meter, True
        self._code = _compiled(term, space) if term.on_totals else None
        self.in_python = self._code is None
        self._error: BaseException | None = None
        if self._code is None:
            self._code = CALLBACK(self._call)
            self.helper, self.call_cost = ctypes.cast(self._code, ctypes.c_void_p).value or 0, 0
        else:
            self.helper = self._code.address

    def _call(self, totals: int, sizes: int) -> float:
        meter = self._meter
        try:
            if self.counted:
                # The budget's last evaluation is kept for scoring what the search has found.
                if meter.stop or not meter.affords(2):
                    raise Stopped
                meter.evaluations += 1
            return self._term.ask(self.genes, self.sums, self.sizes)
        except BaseException as error:  # it cannot pass through the kernel
            self._error = error
            return math.nan

    def check(self) -> None:
        """After a kernel has met a NaN: raise what this term has to say about it."""
        error, self._error = self._error, None
        if error is not None:
            raise error
        if not self.in_python and self.failed:
            raise self._term.plugin.fault(
                "raised an error or returned NaN or infinity during the search. Return a large "
                "finite number for a bad split"
            )
