"""The run under way, for the calls that a user's code makes without naming it.

`problem.breakdown`, `audit`, `split` and `make_toolbox` measure splits. Inside a plug-in that must
be charged to the run. The package's own code is handed its run as an argument.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wdes_research.search.run import Run

CURRENT_RUN: ContextVar["Run | None"] = ContextVar("run", default=None)


class ChargedTo:
    """A block whose measurements this run counts. With None they are free.

    It is a class, since it surrounds each call of a plug-in and `contextmanager` is slow.
    """

    __slots__ = ("_run", "_token")

    def __init__(self, run: "Run | None") -> None:
        self._run = run

    def __enter__(self) -> None:
        self._token = CURRENT_RUN.set(self._run)

    def __exit__(self, *error: object) -> None:
        CURRENT_RUN.reset(self._token)
