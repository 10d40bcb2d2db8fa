"""Curves that grow in a notebook while a search or a study runs. Elsewhere nothing is drawn."""

import io
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from wdes_research._utils.arrays import Array
from wdes_research.plot import canvas, lettering
from wdes_research.search.watcher import Watcher
from wdes_research.studies.analysis.labels import Labels
from wdes_research.studies.analysis.runs import Record

DRAWING_SHARE = 0.03  # at most this share of the time goes into drawing
FIRST_FRAME = 0.05  # the seconds that a frame is taken to cost until one has been drawn
LEAST_PAUSE = 0.2  # seconds
SIZE = (7.0, 3.0)  # inches of a row of panels, of which there are one or two
LEGEND_KEY = 0.6  # inches that a line of the legend takes beside its text
POINTS = 100


def notebook() -> Any:
    """IPython's shell, if this process is the kernel of a notebook."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(shell, "kernel") else None


def png_of(figure: Figure) -> bytes:
    """A figure as a picture, made for speed."""
    picture = io.BytesIO()
    FigureCanvasAgg(figure).print_png(picture, pil_kwargs={"compress_level": 1})
    return picture.getvalue()


class _Screen:
    """One picture in a cell's output, which is drawn anew as often as that costs little."""

    def __init__(self, draw: Callable[[], Figure]) -> None:
        self._draw = draw
        self._output: Any = None
        self._due = time.perf_counter() + FIRST_FRAME / DRAWING_SHARE

    def offer(self) -> None:
        if time.perf_counter() >= self._due:
            self.show()

    def show(self) -> None:
        from IPython.display import Image, display

        started = time.perf_counter()
        picture = Image(png_of(self._draw()))
        if self._output is None:
            self._output = display(picture, display_id=True)
        else:
            self._output.update(picture)
        ended = time.perf_counter()
        self._due = ended + max(LEAST_PAUSE, (ended - started) / DRAWING_SHARE)


def _figure(count: int, legend_rows: int = 0) -> tuple[Figure, list[Axes]]:
    """Panels within fixed margins, since working out a layout takes longer than drawing."""
    across = min(count, 2)
    down = math.ceil(count / across)
    width = SIZE[0] + 2 * (across - 1)
    below = 0.18 * legend_rows
    height = SIZE[1] * down + below
    figure = Figure((width, height), dpi=96)
    figure.set_layout_engine("none")
    margins = {"left": 0.9 / width, "right": 1 - 0.2 / width, "top": 1 - 0.3 / height}
    grid = figure.add_gridspec(
        down, across, bottom=(0.55 + below) / height, wspace=0.28, hspace=0.42, **margins
    )
    return figure, canvas.panels([figure.add_subplot(grid[n]) for n in range(count)], count)


def _rescale(ax: Axes) -> None:
    ax.relim()
    ax.autoscale_view()


class Live(Watcher):
    """The callback that `live` returns."""

    def __init__(self) -> None:
        self._screen: _Screen | None = None
        self._axes: Axes | None = None
        self._costs: list[float] = []
        self._values: list[float] = []
        self._objectives: Sequence[str] = ()
        self._front: Array | None = None

    def __reduce__(self) -> Any:
        return Live, ()  # a worker has no notebook, and a study's hash must not see the curve

    def __call__(self, row: Mapping[str, Any]) -> None:
        front = row.get("front", {})
        self.watch(row, list(front), np.column_stack(list(front.values())) if front else None)

    def watch(self, row: Mapping[str, Any], objectives: Sequence[str], front: Array | None) -> None:
        if self._screen is None:
            if (shell := notebook()) is None:
                return
            self._screen = _Screen(self._draw)
            shell.events.register("post_execute", self._finish)  # no row says that it is the last
        if row["generation"] == 0:
            self._costs.clear()
            self._values.clear()
        self._costs.append(row["cost"])
        self._values.append(row["best"])
        self._objectives = objectives
        self._front = front
        self._screen.offer()

    def _finish(self) -> None:
        notebook().events.unregister("post_execute", self._finish)
        screen = self._screen
        self._screen = None
        if screen:
            screen.show()

    def _draw(self) -> Any:
        if self._axes is None:
            _, axes = _figure(1)
            self._axes = axes[0]
            self._axes.plot([], [], color=canvas.COLOURS[0], drawstyle="steps-post", markersize=4)
        ax = self._axes
        (curve,) = ax.lines
        if self._front is None:
            curve.set(data=(self._costs, self._values), marker="o", markevery=[-1])
            ax.set(xlabel=canvas.clock_label("cost"), ylabel="Best fitness")
            state = f"Best {self._values[-1]:,.4g}"
        else:
            x, y = self._objectives[:2]
            points = np.array(sorted(self._front[:, :2].tolist()))
            # With more objectives only two are shown, and a line through the points would zigzag.
            line = "-" if len(self._objectives) == 2 else "none"
            curve.set(data=points.T, marker="o", markevery=None, linestyle=line)
            ax.set(xlabel=canvas.metric_label(x), ylabel=canvas.metric_label(y))
            state = f"A front of {len(points)}"
        ax.set_title(f"{state} at a cost of {self._costs[-1]:,.0f}", fontsize="medium")
        _rescale(ax)
        return ax.figure


def live() -> Live:
    """Make a callback that draws a search in a notebook as it runs: its best fitness, or its front.

    Drawing gets 3% of the time, and the last picture comes when the cell ends. Outside a
    notebook the callback does nothing.

    Returns
    -------
    callable
        For `callbacks=` of `split`.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, 2, method="wdes", callbacks=[wdes.plot.live()], seed=0)
    """
    return Live()


class _StudyCurves:
    """Each configuration's median over the runs that have ended, by dataset and fitness."""

    def __init__(self, index: Record) -> None:
        self._configs = index["configs"]
        self._labels = Labels(index)
        self._entries = defaultdict(list)
        for entry in index["runs"]:
            self._entries[entry["key"]].append(entry)
        self._ended = 0
        self._failed = 0
        self._runs: dict[tuple[str, int], list[tuple[Array, Array]]] = defaultdict(list)
        self._changed: set[tuple[str, int]] = set()
        self._lines: dict[tuple[str, int], Any] = {}
        self.screen = _Screen(self._draw)

    def add(self, key: str, record: Record) -> None:
        self._ended += 1
        if record["error"] is not None:
            self._failed += 1
            return
        columns = record["columns"]
        shown = ("cost", "hypervolume" if "hypervolume" in columns else "best")
        costs, values = (record["history"][:, columns.index(name)] for name in shown)
        for entry in self._entries[key]:
            self._runs[entry["dataset"], entry["config"]].append((costs, values))
            self._changed.add((entry["dataset"], entry["config"]))
        self.screen.offer()

    def _make_lines(self) -> None:
        pairs = dict.fromkeys(
            (entry["dataset"], entry["config"])
            for entries in self._entries.values()
            for entry in entries
        )
        panels = list(dict.fromkeys((name, self._configs[n]["fitness"]) for name, n in pairs))
        compact, caption = self._labels.compact()
        labels = list(map(canvas.text, compact.values()))
        font = FontProperties(size="small")
        widest = max(lettering.inches(label, font) for label in labels)
        across = max(1, int(SIZE[0] / (LEGEND_KEY + widest)))
        labels = [lettering.wrapped(label, font, SIZE[0] - LEGEND_KEY) for label in labels]
        lines = sum(1 + label.count("\n") for label in labels)
        figure, axes = _figure(len(panels), math.ceil(lines / across) + bool(caption))
        for ax, (_, fitness) in zip(axes, panels, strict=True):
            about = "hypervolume" if " & " in fitness else f"best {canvas.metric_label(fitness)}"
            ax.set(xlabel=canvas.clock_label("cost"), ylabel=f"Median {about}")
        for name, n in pairs:
            ax = axes[panels.index((name, self._configs[n]["fitness"]))]
            (self._lines[name, n],) = ax.plot([], [], drawstyle="steps-post", **canvas.line(n))
        keys = {n: curve for (_, n), curve in self._lines.items()}
        figure.legend(
            keys.values(),
            [labels[n] for n in keys],
            title=canvas.text(caption),
            title_fontsize="small",
            fontsize="small",
            loc="lower center",
            ncols=across,
            frameon=False,
            borderpad=0,
        )

    def _draw(self) -> Any:
        if not self._lines:
            self._make_lines()
        for pair in self._changed:
            runs = self._runs[pair]
            first = max(costs[0] for costs, _ in runs)
            last = max(costs[-1] for costs, _ in runs)
            grid = np.linspace(first, last, POINTS if last > first else 1)
            values = [ys[costs.searchsorted(grid, "right") - 1] for costs, ys in runs]
            self._lines[pair].set_data(grid, np.median(values, axis=0))
            if last == first:  # a baseline has one split
                self._lines[pair].set(marker="o", markevery=None)
        self._changed.clear()
        done = f"{self._ended:,} of {len(self._entries):,} runs"
        done += f", {self._failed:,} failed" if self._failed else ""
        for ax, name in {curve.axes: name for (name, _), curve in self._lines.items()}.items():
            ax.set_title(f"{canvas.text(name)} ({done})", fontsize="medium")
            _rescale(ax)
        return ax.figure


@contextmanager
def study_curves(index: Record) -> Iterator[Callable[[str, Record], None] | None]:
    """Yield a function that adds an ended run to a study's curves, or None outside a notebook."""
    if notebook() is None:
        yield None
        return
    curves = _StudyCurves(index)
    try:
        yield curves.add
    finally:
        curves.screen.show()
