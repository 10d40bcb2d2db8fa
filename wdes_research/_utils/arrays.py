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


def as_array(value: Any) -> Array:
    """An array from anything like one, a tensor on any device included."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
