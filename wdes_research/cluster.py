"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wdes_research.errors import WdesError, require


@contextmanager
def connected(scheduler: Any) -> Iterator[tuple[Any, Any]]:
    """The `distributed` module and a client: the one given, or our own to that address."""
    distributed = require("distributed", "dask", "Running on a Dask cluster")
    if not isinstance(scheduler, str):
        yield distributed, scheduler
        return
    try:
        client = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WdesError(f"No Dask scheduler answers at {scheduler}: {error}. Start one.") from error
    with client:
        yield distributed, client
