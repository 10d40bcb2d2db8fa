"""Compiling a user's function of totals, once for all the runs and workers that use it."""

import hashlib
import inspect
import math
import re
import warnings
from collections import namedtuple
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from wdes_research._kernels.pricers import pointer
from wdes_research._kernels.sums import TABLE_COST
from wdes_research._utils.cache import cache_folder
from wdes_research._utils.component import Component
from wdes_research._utils.files import write_text
from wdes_research._utils.fingerprint import fingerprint
from wdes_research.fitness.plugins import PluginTerm
from wdes_research.problem.profile import random_profiles
from wdes_research.problem.space import Space
from wdes_research.version import __version__

# What Numba refuses in ordinary NumPy: a pattern in the source, and how to write it instead.
REWRITES = {
    r"keepdims\s*=": "for keepdims=True, add .reshape(-1, 1) to the result",
    r"mean\([^)]*axis|mean\(\d": "for x.mean(axis=0), write x.sum(axis=0) / x.shape[0]",
    r"norm\(.*axis": "for np.linalg.norm(x, axis=1), write np.sqrt((x**2).sum(axis=1))",
    r"(std|var|max|min|median|ptp)\(([^)]*axis|\d\))": "only sum takes axis=, so write a loop",
    r"\b(scipy|sklearn|torch|pd|stats)\.": "call NumPy alone, and no other library",
}
_OUTCOMES: dict[str, Any] = {}  # by key: the machine code, or why there is none

# `_entry` is a template. Each copy of it is given its own values of these names.
FITNESS: Any = None
STATE: Any = None
PARAMETERS: Any = None
SHAPE: Any = None


def _entry(totals: int, sizes: int) -> float:
    try:
        table = numba.carray(pointer(totals), SHAPE, np.float64)
        arrays = table, numba.carray(pointer(sizes), SHAPE[0], np.int64)
        # The tuples are added, since Numba takes no `*own` after other arguments.
        value = np.asarray(FITNESS(*(STATE + arrays + PARAMETERS))).mean()
    except Exception:
        return math.nan
    return value if math.isfinite(value) else math.nan


def _as_function(plugin: Component) -> tuple[Any, tuple[Any, ...]]:
    """A plain function, and the arguments before the totals. An instance's state is constant."""
    function = getattr(plugin.function, "py_func", plugin.function)
    if plugin.has_update:
        raise TypeError("it has an update method, and compiled code cannot change")
    if inspect.isfunction(function):
        return function, ()
    method: Any = type(function).__call__
    used = {k: v for k, v in vars(function).items() if k in method.__code__.co_names}
    return method, (namedtuple("State", used)(**used),)


def _compile(plugin: Component, shape: tuple[int, int], home: Path | None) -> Any:
    """The C function. Numba keeps it beside the file `home`, and loads it from there if it can."""
    function, state = _as_function(plugin)
    call = inspect.signature(function).bind(*state, None, None, **plugin.parameters)
    call.apply_defaults()
    names = {
        "FITNESS": numba.njit(error_model="numpy")(function),
        "STATE": state,
        "PARAMETERS": call.args[len(state) + 2 :],
        "SHAPE": shape,
    }
    code = _entry.__code__.replace(co_filename=str(home)) if home else _entry.__code__
    entry = FunctionType(code, {**globals(), **names})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        return numba.cfunc(TABLE_COST, cache=home is not None)(entry)


def _home(key: str) -> Path | None:
    """A file in the cache that stands for this function, or None if there is no room for one.

    It is empty, or says why the function does not compile.
    """
    path = cache_folder() / "fitness" / f"{key}.py"
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return path
    return None


def _reason(plugin: Component, error: Exception) -> str:
    """Why Numba gave up, in plain text: the rewrites that are known to help, or its own words."""
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(_as_function(plugin)[0])
    text = re.sub(r"\x1b\[[\d;]*m| at 0x[\da-f]+", "", str(error))
    if rewrites := [fix for pattern, fix in REWRITES.items() if re.search(pattern, source + text)]:
        return f"To compile it, rewrite it: {'; '.join(rewrites)}."
    lines = [line.strip() for line in text.splitlines() if line.strip() and "Failed in" not in line]
    return f"The reason: {' '.join(lines[:3])[:300].rstrip('.')}."


def _agrees(code: Any, term: PluginTerm, space: Space) -> bool:
    for profile in random_profiles(space)[:3]:
        totals = np.array(term.totals(profile), order="C")
        sizes = profile.sizes.copy()
        value = code.ctypes(totals.ctypes.data, sizes.ctypes.data)
        if not math.isclose(value, term.value(profile), rel_tol=1e-6):
            return False
    return True


def _outcome(term: PluginTerm, space: Space, shape: tuple[int, int], home: Path | None) -> Any:
    if home and (known_reason := home.read_text(encoding="utf-8")):
        return known_reason
    try:
        code = _compile(term.plugin, shape, home)
    except Exception as error:  # Numba raises many kinds
        reason = _reason(term.plugin, error)
        if home:
            with suppress(OSError):
                write_text(home, reason)
        return reason
    return code if _agrees(code, term, space) else "Its compiled form gives other values."


def machine_code(term: PluginTerm, space: Space) -> Any:
    """A function of totals as a C function; or, as text, the reason why it cannot be one."""
    term.value(random_profiles(space)[0])  # so that a fault in it is reported as a fault
    shape = (space.n_folds, term.features.shape[1])
    identity = (fingerprint(term.plugin), shape, __version__, numba.__version__)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
    if key not in _OUTCOMES:
        _OUTCOMES[key] = _outcome(term, space, shape, _home(key))
    outcome = _OUTCOMES[key]
    if isinstance(outcome, str) or _agrees(outcome, term, space):
        return outcome
    # Something that it reads has changed in a way that its fingerprint does not show.
    return _outcome(term, space, shape, None)
