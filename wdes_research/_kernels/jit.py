"""How kernels are compiled, and the random numbers they draw."""

import math
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.forks import hold_across_fork

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: with it, one seed gives different splits on different processors.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _compile(function: F, **options: Any) -> F:
    njit: Any = numba.njit
    try:
        return njit(cache=True, **OPTIONS, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return njit(**OPTIONS, **options)(function)


def kernel(function: F) -> F:
    """Compile `function` on first use, and keep the result on disk where there is room."""
    return _compile(function)


def leaf(function: F) -> F:
    """A kernel that allocates nothing. It compiles faster, having no references to count."""
    return _compile(function, _nrt=False)


def inner(function: F) -> F:
    """A kernel that allocates nothing and is called only by kernels.

    It skips reference counting, which for our tuples of arrays costs more than the work.
    """
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile `function` now, as a C function that allocates nothing, for kernels to call."""
    options = {"error_model": "numpy", "_nrt": False}
    try:
        return numba.cfunc(signature, cache=True, **options)(function)
    except RuntimeError:
        return numba.cfunc(signature, **options)(function)


class _Announcer(event.Listener):
    """Explains the pause of a first run. Loading from the cache raises no event."""

    said = False

    def on_start(self, event: Any) -> None:
        dispatcher = event.data["dispatcher"]
        is_ours = (dispatcher.py_func.__module__ or "").startswith("wdes_research.")
        if is_ours and dispatcher.stats.cache_path and not self.said:
            self.said = True
            print(
                "Compiling code for this step. It is kept for next time.",
                file=sys.stderr,
                flush=True,
            )

    def on_end(self, event: Any) -> None:
        """Nothing more needs saying."""


event.register("numba:compile", _Announcer())
hold_across_fork(global_compiler_lock)


class _Stopwatch(event.Listener, threading.local):
    """The time that this thread has spent on compiling or loading kernels."""

    seconds = 0.0
    depth = 0
    since = 0.0

    def on_start(self, event: Any) -> None:
        if self.depth == 0:
            self.since = time.perf_counter()
        self.depth += 1

    def on_end(self, event: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.perf_counter() - self.since


_STOPWATCH = _Stopwatch()
event.register("numba:compiler_lock", _STOPWATCH)


def clock() -> float:
    """Seconds on a clock that stands still while kernels compile, so no search pays for that."""
    return time.perf_counter() - _STOPWATCH.seconds


def new_stream(rng: Rng) -> Array:
    """The state of a kernel's own generator, far cheaper to pass and draw from than NumPy's."""
    return rng.integers(2**63, size=1, dtype=np.uint64)


def new_streams(rng: Rng, count: int) -> Array:
    """A state for each of `count` rows. One call for all draws the same as one call for each."""
    return rng.bit_generator.random_raw(count)


@inner
def random_bits(stream: Array) -> int:
    """64 random bits, from the generator SplitMix64."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inner
def uniform(stream: Array) -> float:
    """A number in [0, 1)."""
    return np.int64(random_bits(stream) >> np.uint64(11)) * 2.0**-53


@inner
def below(stream: Array, limit: int) -> int:
    """A whole number in [0, limit)."""
    return int(uniform(stream) * limit)


@inner
def tolerated(stream: Array, temperature: float) -> float:
    """The rise in cost that the Metropolis rule accepts this time."""
    return -temperature * math.log(1.0 - uniform(stream))
