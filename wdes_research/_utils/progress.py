"""Progress bars, on standard error."""

import io
import sys
import time
from typing import Any

from tqdm import tqdm
from tqdm.std import TqdmDefaultWriteLock

from wdes_research._utils.forks import hold_across_fork

hold_across_fork(TqdmDefaultWriteLock.th_lock)


class _Lines(io.TextIOBase):
    """Writes each state of a bar as a line of its own, since a log file cannot be redrawn."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


def bar(label: str, total: float, shown: bool | None, counted: bool = True) -> Any:
    """A bar with the time left. With `shown=None` it appears only once the work proves slow."""
    count = " {n_fmt}/{total_fmt}" if counted else ""
    can_redraw = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if can_redraw:
        interval = 0.2
    elif total == 1:
        interval = 1
    else:
        interval = 5
    return tqdm(
        total=total,
        desc=label,
        file=sys.stderr if can_redraw else _Lines(),
        disable=shown is False or sys.stderr is None,
        delay=0 if shown else 5,
        leave=False,
        mininterval=interval,
        miniters=0,
        smoothing=0,
        bar_format="{desc} {percentage:3.0f}%|{bar:20}|" + count + " {remaining} left",
    )


def reach(progress_bar: Any, done: float, seconds: float) -> None:
    """Move a bar on to `done`. The time left is estimated from `seconds`, the time of work so far.

    The bar's own clock would count the time of compiling too.
    """
    progress_bar.start_t = time.time() - seconds
    progress_bar.update(max(0.0, done - progress_bar.n))
