"""Who is charged when a split is measured: the search under way, if there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# The search's evaluator. Lower layers only ask it for `measured(space, genes)`.
EVALUATOR: ContextVar[Any] = ContextVar("evaluator", default=None)


@contextmanager
def charged_to(evaluator: Any) -> Iterator[None]:
    """A block whose measurements this evaluator counts. With None they are free."""
    token = EVALUATOR.set(evaluator)
    try:
        yield
    finally:
        EVALUATOR.reset(token)
