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
    """A log keeps every redraw, so it gets whole lines, and few."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


def bar(label: str, total: float, shown: bool | None, counted: bool = True) -> Any:
    """A bar with the time left. With `shown=None` it appears only once the work proves slow."""
    count = " {n_fmt}/{total_fmt}" if counted else ""
    live = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=label,
        file=sys.stderr if live else _Lines(),
        disable=shown is False or sys.stderr is None,
        delay=0 if shown else 5,
        leave=False,
        mininterval=0.2 if live else 1 if total == 1 else 5,
        miniters=0,
        smoothing=0,
        bar_format="{desc} {percentage:3.0f}%|{bar:20}|" + count + " {remaining} left",
    )


def reach(shown: Any, done: float, seconds: float) -> None:
    """Move a bar on. The time left follows from `seconds` of work, which leave out compiling."""
    shown.start_t = time.time() - seconds
    shown.update(max(0.0, done - shown.n))
