"""Seeding the global generators without disturbing the caller's."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wdes_research.errors import whole

_LOCK = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed `random` and `numpy.random` for a block, then put their state back.

    DEAP's own loops and operators draw from `random`. Blocks in different threads take turns.
    """
    seed = whole("seed", seed, 0)
    with _LOCK:
        ours, numpys = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(ours)
            np.random.set_state(numpys)
