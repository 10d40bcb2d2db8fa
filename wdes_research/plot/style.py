"""What all plots share: colours, panels, and users' text kept as text."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from wdes_research.errors import WdesError, unknown
from wdes_research.methods import METHODS
from wdes_research.results import wording
from wdes_research.studies.analysis.caveats import unequal_costs

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
GREY = "#595959"
LONGEST = 70  # letters in a line of a label


def text(value: object) -> str:
    """Safe from mathtext, and from the rule that hides legend labels starting with `_`."""
    label = str(value)
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")


def level(value: Any) -> str:
    """A factor's level as a label shows it."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def metric_label(name: str) -> str:
    """An axis label for a metric or a fitness."""
    return text(wording.metric_label(name))


def clock_label(x: str) -> str:
    """An axis label for a budget."""
    return "Cost (evaluations)" if x == "cost" else x.capitalize()


def line(n: int) -> dict[str, Any]:
    """The look of the n-th series."""
    return {
        "color": COLOURS[n % len(COLOURS)],
        "linestyle": DASHES[n // len(COLOURS) % len(DASHES)],
    }


def panels(
    ax: Any, count: int = 1, size: tuple[float, float] = (6.4, 4.0), columns: int = 2
) -> list[Axes]:
    """The Axes that were given, or those of a new figure with `size` inches a panel."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise WdesError(f"This plot has {count} panels. Give as many Axes, or none.")
    else:
        import matplotlib.pyplot as plt

        columns = min(count, columns)
        rows = math.ceil(count / columns)
        figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        axes = [figure.add_subplot(rows, columns, n + 1) for n in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def returned(axes: Sequence[Axes]) -> Any:
    """One Axes, or an array of several."""
    return axes[0] if len(axes) == 1 else np.array(axes)


def log_if_wide(ax: Axes, which: str, values: Any) -> None:
    """A log scale with plain labels, if the values are positive and span more than a factor 4."""
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values)]
    if not values.size or values.min() <= 0 or values.max() < 4 * values.min():
        return
    getattr(ax, f"set_{which}scale")("log")
    axis, span = getattr(ax, f"{which}axis"), values.max() / values.min()
    axis.set_major_locator(
        LogLocator(subs=(1, 2, 3, 5, 7) if span < 10 else (1, 2, 5) if span < 100 else (1,))
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def expect(source: Any, plot: str, *kinds: type) -> None:
    """Refuse a source of the wrong kind."""
    if not isinstance(source, kinds):
        names = " or ".join(f"a {kind.__name__}" for kind in kinds)
        raise WdesError(f"plot.{plot} draws {names}, not a {type(source).__name__}.")


def widest(labels: Any) -> int:
    """The most letters in a line of some labels."""
    return max(len(line) for label in labels for line in label.split("\n"))


def note_costs(axes: Sequence[Axes], source: Any) -> None:
    """Say above a study's figure if its configurations spent very different costs."""
    if hasattr(source, "runs") and (note := unequal_costs(source.runs)):
        words = text(textwrap.fill(note, 80))
        place: Any = {"xytext": (0, 22), "xycoords": "axes fraction", "textcoords": "offset points"}
        axes[0].annotate(words, (0, 1), size="small", color=COLOURS[1], **place)


def name_far_ones(ax: Axes, marks: list[str], height: float = 0.99) -> None:
    """Name at the edge what lies too far off to be drawn."""
    side = "top" if height > 0.5 else "bottom"
    if marks:
        ax.text(
            0.99,
            height,
            "\n".join(marks),
            ha="right",
            va=side,
            transform=ax.transAxes,
            size="small",
            c=GREY,
        )


def legend(axes: Sequence[Axes], is_ours: bool) -> None:
    """One legend for all panels: under a figure of ours, or else in the first panel."""
    pairs = (pair for ax in axes for pair in zip(*ax.get_legend_handles_labels(), strict=True))
    entries = {label: handle for handle, label in pairs}
    if not entries:
        return
    if not is_ours:
        axes[0].legend(entries.values(), entries, fontsize="small", framealpha=0.8)
        return
    figure: Any = axes[0].figure
    width, height = figure.get_size_inches()
    lines = sum(1 + label.count("\n") for label in entries)
    columns = max(1, min(len(entries), int(width / (0.75 + 0.07 * widest(entries)))))
    figure.set_size_inches(width, height + 0.2 * lines / columns)
    owner, place = figure, {"loc": "outside lower center"}
    if len(axes) == 1:
        owner, place = axes[0], {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}  # type: ignore[dict-item]
    owner.legend(entries.values(), entries, fontsize="small", ncols=columns, frameon=False, **place)


def title(ax: Axes, dataset: object, more: str = "") -> None:
    """A dataset's name, without its folders."""
    ax.set_title(text(str(dataset).replace("\\", "/").rpartition("/")[2]) + more, fontsize="medium")


def by_dataset(table: Any, dataset: str | None) -> list[tuple[Any, Any]]:
    """The rows of each dataset, or of the one that is named."""
    if dataset is not None and dataset not in set(table["dataset"]):
        raise unknown("dataset", dataset, table["dataset"].unique())
    return [pair for pair in table.groupby("dataset", sort=False) if dataset in (None, pair[0])]


def label_of(result: Any) -> str:
    """A result's method, and its fitness if it searched for one."""
    method = METHODS.all().get(result.method)
    blind = method is not None and method.traits.blind
    return str(result.method if blind else f"{result.method}/{result.fitness}")
