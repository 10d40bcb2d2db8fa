"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def bar(label: str, total: float, shown: bool | None, counted: bool = True) -> Any:
    """A bar with the time left. With `shown=None` it appears only once the work proves slow."""
    count = " {n_fmt}/{total_fmt}" if counted else ""
    live = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=label,
        disable=shown is False or sys.stderr is None,
        delay=0 if shown else 5,
        leave=False,
        mininterval=0.2 if live else 2,  # a log file keeps every redraw
        bar_format="{desc} {percentage:3.0f}%|{bar:20}|" + count + " {remaining} left{postfix}",
    )
