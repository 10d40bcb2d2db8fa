"""Stepping along a Pareto front, with each split's shares beside it."""

import functools
from typing import Any

from matplotlib.figure import Figure

from wdes_research.errors import require
from wdes_research.plot import canvas
from wdes_research.plot.animation import notebook, png_of
from wdes_research.plot.folds import shares, shares_size
from wdes_research.plot.fronts import pareto
from wdes_research.results.result import Result
from wdes_research.results.table import format_number

FRONT_WIDTH = 4.4  # inches


def _draw(result: Result, row: int, make_figure: Any) -> Any:
    width, height = shares_size(result)
    figure = make_figure(figsize=(FRONT_WIDTH + width, max(height, 3.8)), layout="constrained")
    axes = figure.subplots(1, 2, width_ratios=[FRONT_WIDTH, width])
    left, right = axes
    point = result.pick(row)
    pareto(result, result.objectives[:3], ax=left)
    if len(result.front) > 1:
        left.scatter(*point.values[:2], s=240, facecolor="none", edgecolor="black", zorder=4)
    values = zip(result.objectives, map(format_number, point.values), strict=True)
    left.set_title(canvas.text(", ".join(map(" ".join, values))), fontsize="medium")
    shares(point, ax=right)
    right.set_title(f"result.pick({row})", fontsize="medium")
    return axes


def explore(result: Result) -> Any:
    """In a notebook, a widget with a slider. Elsewhere, the Axes of the result's own point."""
    result = result.repeats[0].with_inner({})  # so that any of its points can be picked
    points = result.front.to_numpy().tolist()
    start = points.index(result.values)
    if notebook() is None:
        import matplotlib.pyplot as plt

        return _draw(result, start, plt.figure)
    widgets = require("ipywidgets", "notebooks", "Stepping along a front")

    @functools.cache
    def picture(row: int) -> bytes:
        return png_of(_draw(result, row, Figure)[0].figure)

    slider = widgets.IntSlider(
        start, 0, len(points) - 1, description="Point", continuous_update=False
    )
    image = widgets.Image(value=picture(start), format="png")
    widgets.dlink((slider, "value"), (image, "value"), picture)
    return widgets.VBox([slider, image])
