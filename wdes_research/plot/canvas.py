"""What all plots share: colours, panels, legends and notes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from wdes_research.errors import WdesError, listing, unknown
from wdes_research.methods import METHODS
from wdes_research.plot import layout
from wdes_research.plot.lettering import small as small
from wdes_research.plot.lettering import text as text
from wdes_research.plot.paper import PAGE, WIDTH, PaperFigure
from wdes_research.results import wording
from wdes_research.studies.analysis.caveats import cut_at, unequal_costs
from wdes_research.studies.analysis.measures import heading
from wdes_research.studies.analysis.study import Study

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^DvP<>"
GREY = "#595959"
LONGEST = 70  # letters of a label for which a figure makes room on one line
NARROWEST = 2.7  # inches of a panel, at a font size of 10
TALLEST = 8.0  # inches of panels that leave room on a page for a legend and a caption


class Panels(np.ndarray):
    """The Axes of a plot with several panels. Like a single Axes, the array has a `figure`."""

    @property
    def figure(self) -> Any:
        """The figure that the panels are on."""
        return self.flat[0].figure


def metric_label(name: str, source: Any = None) -> str:
    """An axis label for a metric or a fitness, in a study's own words."""
    return text(heading(source, name) if isinstance(source, Study) else wording.metric_label(name))


def clock_label(x: str) -> str:
    """An axis label for a budget."""
    return "Cost (evaluations)" if x == "cost" else x.capitalize()


def marker(n: int) -> Any:
    """The n-th marker. Beyond the usual shapes come stars with more and more points."""
    return MARKERS[n] if n < len(MARKERS) else (n - len(MARKERS) + 4, 1, 0)


def line(n: int) -> dict[str, Any]:
    """The look of the n-th series. No two are alike."""
    rest, colour = divmod(n, len(COLOURS))
    return {"color": COLOURS[colour], **pattern(rest)}


def pattern(n: int) -> dict[str, Any]:
    """The n-th way to tell lines of one colour apart: by dashes, and then by markers too."""
    shape, dash = divmod(n, len(DASHES))
    return {"linestyle": DASHES[dash]} | (marked(shape - 1) if shape else {})


def marked(n: int) -> dict[str, Any]:
    """The look of a line with the n-th marker here and there along it."""
    return {"marker": marker(n), "markevery": (0.03 * (n % 6), 0.18), "markersize": 4}


def _columns(count: int, wanted: int | None, width: float, narrowest: float) -> int:
    if wanted and width / wanted >= 0.8 * narrowest:
        return min(count, wanted)
    rows = math.ceil(count / max(1, int(width / narrowest)))
    return math.ceil(count / rows)


def panels(
    ax: Any,
    count: int = 1,
    size: tuple[float, float] = (6.4, 4.0),
    columns: int | None = None,
    narrowest: float = NARROWEST,
) -> list[Axes]:
    """The Axes that were given, or those of a new figure.

    A new figure has panels of `size` inches, in so many `columns`, as far as its width allows.
    """
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise WdesError(f"This plot has {count} panels. Give as many Axes, or none.")
    else:
        import matplotlib.pyplot as plt

        scale = mpl.rcParams["font.size"] / 10
        width = WIDTH.get() or min(PAGE, size[0] * count)
        across = _columns(count, columns, width, narrowest * scale)
        height = min(size[1] * scale, max(2.3 * scale, 0.66 * width / across))
        is_too_tall = height * math.ceil(count / across) > TALLEST
        if is_too_tall and width / (across + 1) >= 0.75 * narrowest * scale:
            across += 1
            height = min(height, 2.3 * scale)
        rows = math.ceil(count / across)
        inches = (width, height * rows)
        figure = plt.figure(figsize=inches, layout="constrained", FigureClass=PaperFigure)
        grid = figure.add_gridspec(rows, across)
        axes = [figure.add_subplot(grid[n]) for n in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def legend_of(axes: Sequence[Axes]) -> dict[str, Any]:
    """By label, all that the panels hold."""
    pairs = (pair for ax in axes for pair in zip(*ax.get_legend_handles_labels(), strict=True))
    return {label: handle for handle, label in pairs}


def word(name: str, source: Any) -> str:
    """A metric's name as a study has renamed it, for use in a sentence."""
    return str(source.records.labels.word(name)) if isinstance(source, Study) else name


def not_shown(configs: Iterable[str], why: str) -> str:
    """A sentence that names the configurations that a figure leaves out, if there are any."""
    names = list(dict.fromkeys(configs))
    return f"Not shown, {why}: {listing(names, len(names))}." if names else ""


def left_out(study: Any, rows: Any, why: str, dataset: str | None = None) -> str:
    """A sentence that names the configurations of a study that are not among the drawn rows."""
    if not isinstance(study, Study):
        return ""
    drawn = set(zip(rows["dataset"], rows["config"], strict=True))
    wanted = study.records.labels.dataset(dataset)
    pairs = zip(study.runs["dataset"], study.runs["config"], strict=True)
    absent = [
        config for name, config in pairs if (name, config) not in drawn and wanted in (None, name)
    ]
    return not_shown(absent, why)


def finish(
    axes: Sequence[Axes],
    source: Any = None,
    legend: Mapping[str, Any] | None = None,
    note: str = "",
) -> Any:
    """Finish a figure, and give its one Axes or an array of several.

    Above a study's figure stands what a reader must know of its costs, and the note.
    """
    formulas = []
    if isinstance(source, Study):
        labels = source.records.labels
        formulas = labels.formulas
        notes = [cut_at(source.records), unequal_costs(source.runs), note]
        note = labels.shorten(" ".join(filter(None, notes)))
    layout.fit(axes, legend or {}, text(note), formulas)
    return axes[0] if len(axes) == 1 else np.array(axes).view(Panels)


def log_if_wide(ax: Axes, which: str, values: Any) -> None:
    """A log scale with plain labels, if the values are positive and span more than a factor 4."""
    values = np.asarray(values, dtype=float)
    values = values[np.isfinite(values)]
    if not values.size or values.min() <= 0 or values.max() < 4 * values.min():
        return
    getattr(ax, f"set_{which}scale")("log")
    axis = getattr(ax, f"{which}axis")
    span = values.max() / values.min()
    steps: tuple[int, ...] = (1,)
    if span < 10:
        steps = (1, 2, 3, 5, 7)
    elif span < 100:
        steps = (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())


def expect(source: Any, plot: str, *kinds: type) -> None:
    """Refuse a source of the wrong kind."""
    if not isinstance(source, kinds):
        names = " or ".join(f"a {kind.__name__}" for kind in kinds)
        raise WdesError(f"plot.{plot} draws {names}, not a {type(source).__name__}.")


def name_distant_values(ax: Axes, marks: list[str], side: str = "top") -> None:
    """Name at the top or the bottom what lies too far off to be drawn."""
    if marks:
        height = 0.99 if side == "top" else 0.01
        look: Any = {"ha": "right", "va": side, "size": small(), "color": GREY, "gid": layout.EDGE}
        ax.text(0.99, height, "\n".join(marks), transform=ax.transAxes, in_layout=False, **look)


def title(ax: Axes, dataset: object, more: str = "", source: Any = None) -> None:
    """A dataset's name. That of a single result is shown without its folders."""
    name = str(dataset)
    if not isinstance(source, Study):
        name = name.replace("\\", "/").rpartition("/")[2]
    ax.set_title(text(name + more), fontsize="medium")


def by_dataset(table: Any, dataset: str | None, source: Any = None) -> list[tuple[Any, Any]]:
    """The rows of each dataset, or of the one that is named."""
    if isinstance(source, Study):
        dataset = source.records.labels.dataset(dataset)
    if dataset is not None and dataset not in set(table["dataset"]):
        raise unknown("dataset", dataset, table["dataset"].unique())
    return [pair for pair in table.groupby("dataset", sort=False) if dataset in (None, pair[0])]


def label_of(result: Any) -> str:
    """A result's method, and its fitness if it searched for one."""
    method = METHODS.all().get(result.method)
    is_baseline = method is not None and method.traits.ignores_fitness
    return str(result.method if is_baseline else f"{result.method}/{result.fitness}")
