"""The run under way, for the calls that a user's code makes without naming it.

`problem.breakdown`, `audit`, `split` and `make_toolbox` measure splits. Inside a plug-in that must
be charged to the run. The package's own code is handed its run as an argument.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wdes_research.search.run import Run

CURRENT_RUN: ContextVar["Run | None"] = ContextVar("run", default=None)


@contextmanager
def charged_to(run: "Run | None") -> Iterator[None]:
    """A block whose measurements this run counts. With None they are free."""
    token = CURRENT_RUN.set(run)
    try:
        yield
    finally:
        CURRENT_RUN.reset(token)
