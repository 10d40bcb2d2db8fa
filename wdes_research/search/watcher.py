"""A callback that needs no genes, such as the live plot."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from wdes_research._utils.arrays import Array


class Watcher(ABC):
    """A run calls `watch`, and copies nothing for it.

    The copies that other callbacks get take a seventh of the time where generations are short.
    """

    @abstractmethod
    def watch(self, row: Mapping[str, Any], objectives: Sequence[str], front: Array | None) -> None:
        """See a row of the history, and the front's values by point and objective."""
