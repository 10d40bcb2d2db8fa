"""Seeding code that draws from the global generators, without disturbing the caller's."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from wdes_research._utils.forks import in_forked_child
from wdes_research.errors import whole_number

_THREAD = threading.local()
_LOCKS = [threading.RLock()]  # a list, so that a forked child can put a free one in its place
in_forked_child(lambda: _LOCKS.append(threading.RLock()))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed `random` and `numpy.random` for a block, and then put their state back.

    DEAP's own loops and operators draw from `random`. Blocks in different threads take turns.

    Parameters
    ----------
    seed : int
        The seed.

    Yields
    ------
    None
        Use it in a `with` statement.

    Examples
    --------
    >>> import random
    >>> with wdes.seeded(0):
    ...     first = random.random()
    >>> with wdes.seeded(0):
    ...     random.random() == first
    True
    """
    seed = whole_number("seed", seed, 0, most=None)
    with _LOCKS[-1]:
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def seed_own_random(seed: int) -> None:
    """Seed the generators that this thread's `with_own_random` functions draw from."""
    _THREAD.seed = seed


def with_own_random(function: Callable[..., Any]) -> Callable[..., Any]:
    """A DEAP operator that draws from a generator of its own where it names `random`.

    `seeded` is not enough inside a Dask worker, whose own threads draw from the global one.
    """
    namespaces = vars(_THREAD).setdefault("namespaces", {})
    if function.__module__ not in namespaces:
        namespaces[function.__module__] = _own_namespace(function)
    namespace = namespaces[function.__module__]
    namespace["random"].seed(_THREAD.seed)
    # Seeding NumPy's generator is slow, and only this operator draws from it.
    if function.__name__ == "selNSGA3":
        namespace["numpy"].random.seed(_THREAD.seed)
    return namespace[function.__name__]


def _own_namespace(function: Callable[..., Any]) -> dict[str, Any]:
    """A copy of the function's module, in which `random` and `numpy.random` are new generators."""
    namespace = {**function.__globals__, "random": random.Random()}
    namespace["numpy"] = SimpleNamespace(**{**vars(np), "random": np.random.RandomState()})
    for name, value in function.__globals__.items():
        if isinstance(value, FunctionType) and value.__module__ == function.__module__:
            namespace[name] = FunctionType(value.__code__, namespace, name, value.__defaults__)
    return namespace
