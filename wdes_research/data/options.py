"""What a reader is told."""

from dataclasses import dataclass
from typing import Any

from wdes_research.errors import whole

READ_OPTIONS = ("ignore", "classes", "format")  # those that decide what is read


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load`."""

    ignore: Any = None
    classes: Any = None
    jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.jobs not in (None, -1):
            whole("jobs", self.jobs, 1)
