"""Where work runs: on so many cores, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import cpu_count

from wdes_research.errors import WdesError, require, whole_number


def cores(jobs: int | None) -> int:
    """The number of workers for a `jobs` option: all cores by default."""
    return cpu_count() if jobs in (None, -1) else whole_number("jobs", jobs, 1)


@contextmanager
def connected(scheduler: Any) -> Iterator[tuple[Any, Any]]:
    """The `distributed` module and a client: the one given, or our own to an address or cluster."""
    distributed = require("distributed", "dask", "Running on a Dask cluster")
    if hasattr(scheduler, "submit"):
        yield distributed, scheduler
        return
    try:
        client = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise WdesError(f"No Dask scheduler answers at {scheduler}: {error}. Start one.") from error
    with client:
        yield distributed, client
