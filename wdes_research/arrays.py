"""Array types shared by every layer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rng: TypeAlias = np.random.Generator
GENE = np.int32


def read_only(array: Array) -> Array:
    """A view of `array` that refuses writes."""
    view = array.view()
    view.flags.writeable = False
    return view
