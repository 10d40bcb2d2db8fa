"""Users' fitness functions as C function pointers, for the walk to call."""

import ctypes
import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from wdes_research.errors import PluginError, warn
from wdes_research.fitness.objective import Objective, ask
from wdes_research.metrics.profile import random_profiles
from wdes_research.search.meter import Meter
from wdes_research.support.arrays import Array
from wdes_research.support.fingerprint import fingerprint
from wdes_research.support.registry import Component

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p)
SIGNATURE = types.float64(types.CPointer(types.float64), types.CPointer(types.int64))
_COMPILED: dict[tuple[str, int, int], Any] = {}


def _compile(plugin: Component, folds: int, classes: int) -> Any:
    function = getattr(plugin.function, "py_func", plugin.function)
    call = inspect.signature(function).bind(None, None, **plugin.parameters)
    call.apply_defaults()
    fast, own = numba.njit(error_model="numpy")(function), call.args[2:]

    def entry(totals: Any, sizes: Any) -> float:
        try:
            arrays = numba.carray(totals, (folds, classes)), numba.carray(sizes, folds)
            value = fast(*(arrays + own))  # Numba takes no `*own` after other arguments
        except Exception:
            return math.nan
        return value if math.isfinite(value) else math.nan

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        return numba.cfunc(SIGNATURE)(entry)


def _compiled(objective: Objective) -> Any:
    """The objective's one function of totals as machine code, or None."""
    (_, plugin), *others = objective.plugins
    if others or plugin.traits.get("on") != "totals":
        return None
    problem = objective.problem
    probes = random_profiles(problem)[:3]
    expected = [ask(plugin, problem, p.genes, p.totals, p.sizes) for p in probes]
    key = (fingerprint(plugin), problem.n_folds, len(problem.classes))
    if key not in _COMPILED:
        try:
            code = _compile(plugin, *key[1:])
            call = CALLBACK(code.address)
            copies = [(p.totals.copy(), p.sizes.copy()) for p in probes]
            found = [call(totals.ctypes.data, sizes.ctypes.data) for totals, sizes in copies]
            agrees = np.allclose(found, expected, rtol=1e-6, atol=0)
            _COMPILED[key] = code if agrees else "its compiled form gives other values"
        except Exception as error:  # Numba raises many kinds
            lines = [line for line in str(error).splitlines() if line and "Failed in" not in line]
            _COMPILED[key] = " ".join(lines[:3])[:300]
    if isinstance(_COMPILED[key], str):
        warn(
            f"Numba cannot compile the fitness {plugin.name!r}, so it runs as Python on a smaller "
            f"budget: {_COMPILED[key]}"
        )
        return None
    return _COMPILED[key]


class Hook:
    """The users' part of an objective: compiled if it can be, else called back in Python."""

    def __init__(self, objective: Objective, meter: Meter) -> None:
        self._objective, self._meter = objective, meter
        self._code = _compiled(objective) if objective.plugins else None
        self.in_python = bool(objective.plugins) and self._code is None
        self._error: BaseException | None = None
        self._alive: Any = None

    def bind(self, genes: Array, totals: Array, sizes: Array) -> tuple[int, float]:
        """The address and weight of a function of these arrays, which the walk keeps current."""
        if self._code is not None:
            return self._code.address, self._objective.plugins[0][0]
        if not self.in_python:
            return 0, 0.0
        self._alive = CALLBACK(self._callback(genes, totals, sizes))
        return ctypes.cast(self._alive, ctypes.c_void_p).value or 0, 1.0

    def _callback(self, genes: Array, totals: Array, sizes: Array) -> Callable[[int, int], float]:
        def call(_totals: int, _sizes: int) -> float:
            try:
                # The budget's last evaluation is kept for scoring what the walk has found.
                if self._meter.stop or self._meter.evaluations + 1 == self._meter.most_evaluations:
                    return math.nan
                self._meter.evaluations += 1
                return self._objective.asked(genes, totals, sizes)
            except BaseException as error:  # it cannot pass through the kernel
                self._error = error
                return math.nan

        return call

    def check(self, cost: float) -> None:
        """Raise whatever ended the walk."""
        if self._error is not None:
            raise self._error
        if math.isnan(cost) and self._code is not None:
            raise PluginError(
                f"The fitness {self._objective.plugins[0][1].name!r} raised an error or returned "
                "NaN or infinity during the search. Return a large finite number for a bad split."
            )
