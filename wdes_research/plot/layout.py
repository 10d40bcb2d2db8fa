"""Fitting a drawn figure to its width, so that no text is cut off, collides or covers the data."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator
from matplotlib.transforms import offset_copy

from wdes_research.errors import warn
from wdes_research.plot import lettering
from wdes_research.plot.paper import PAGE_HEIGHT, WIDTH, PaperFigure

CELL = "cell"  # the gid of a number that stands in a cell of an image
EDGE = "edge"  # the gid of a remark at the top or bottom of the axes, which gets its own room
ROW_LABELS = 0.55  # of a figure's width, at most; less where panels stand side by side
ROW_SPACING = 1.25  # in heights of a row's label
LEAST_HEIGHT = 11  # of the axes of curves, in font sizes
MARGIN = 0.05  # inches
NOTE_COLOUR = "#A34700"
LEGEND = {"frameon": False, "handlelength": 2.2, "handletextpad": 0.5, "columnspacing": 1.2}


def _size_in_inches(artist: Any) -> tuple[float, float]:
    """In inches."""
    box = artist.get_window_extent()
    return box.width / artist.figure.dpi, box.height / artist.figure.dpi


def _grid(ax: Any) -> Any:
    """The grid of a figure's panels. A colour bar may have put a panel into a grid of its own."""
    return ax.get_subplotspec().get_topmost_subplotspec().get_gridspec()


def _lists_names(axis: Any) -> bool:
    """Whether an axis lists names, as opposed to showing a scale."""
    return isinstance(axis.get_major_locator(), FixedLocator)


def _relabel(axis: Any, change: Any, **look: Any) -> None:
    labels = axis.get_ticklabels() if _lists_names(axis) else []
    if labels:
        axis.set_ticklabels([change(label) for label in labels], **look)


def _shown_labels(axis: Any) -> list[Text]:
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_majorticklocs(), axis.get_ticklabels(), strict=False)
    return [label for place, label in pairs if low <= place <= high and label.get_text()]


def _collide(axis: Any) -> bool:
    gap = 0.02 * axis.figure.dpi if axis.axis_name == "x" else 0
    boxes = [label.get_window_extent().padded(gap) for label in _shown_labels(axis)]
    return any(first.overlaps(second) for first, second in itertools.pairwise(boxes))


def _thin_out(axis: Any) -> None:
    """Fewer ticks on a scale, until their labels stand apart."""
    sparser: Any = (MaxNLocator(bins, steps=[1, 2, 5, 10]) for bins in (4, 3, 2, 1))
    if axis.get_scale() == "log":
        sparser = (LogLocator(subs=subs) for subs in ((1, 2, 5), (1, 3), (1,)))
    for locator in sparser:
        if not _collide(axis):
            return
        axis.set_major_locator(locator)


def _fit_ticks(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        if not _lists_names(axis):
            _thin_out(axis)
    if not _lists_names(ax.xaxis) or not _collide(ax.xaxis):
        return
    labels = ax.get_xticklabels()
    font = labels[0].get_fontproperties()
    room = 0.9 * _size_in_inches(ax)[0] / max(len(labels), np.ptp(ax.get_xlim()))
    words = [word for label in labels for word in label.get_text().split()]
    if all(lettering.inches(word, font) <= room for word in words):
        _relabel(ax.xaxis, lambda label: lettering.wrapped(label.get_text(), font, room))
    elif room > 2.5 * font.get_size_in_points() / 72:
        _relabel(ax.xaxis, Text.get_text, rotation=35, ha="right", rotation_mode="anchor")
    else:
        _relabel(ax.xaxis, Text.get_text, rotation=90)


def _typeset(ax: Axes, formulas: Sequence[str]) -> None:
    for label in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts):
        label.set_text(lettering.typeset(label.get_text(), formulas))
    for axis in (ax.xaxis, ax.yaxis):
        _relabel(axis, lambda label: lettering.typeset(label.get_text(), formulas))


def _share_row_labels(axes: Sequence[Axes], width: float) -> None:
    """Panels side by side with the same rows name them once. Long names are wrapped."""
    before = None
    for ax in axes:
        if _lists_names(ax.yaxis):
            ax.tick_params(labelleft=True)
            names = [label.get_text() for label in ax.get_yticklabels()]
            place: Any = ax.get_subplotspec()
            ax.tick_params(labelleft=place.is_first_col() or names != before)
            before = names
    labelled = [ax for ax in axes if ax.get_yticklabels()]
    in_a_row = [ax for ax in labelled if ax.get_subplotspec().is_first_row()]  # type: ignore[union-attr]
    across = _grid(axes[0]).ncols
    room = ROW_LABELS * width / max(1, len(in_a_row)) * (1 if across == 1 else 0.7)
    for ax in labelled:
        _relabel(
            ax.yaxis,
            lambda label: lettering.wrapped(label.get_text(), label.get_fontproperties(), room),
        )


def _needed_height(ax: Axes) -> float:
    """The inches in which a panel's rows, or its curves, can be read."""
    if not _lists_names(ax.yaxis) or not ax.axison:
        return LEAST_HEIGHT * mpl.rcParams["font.size"] / 72
    heights = np.array([_size_in_inches(label)[1] for label in ax.get_yticklabels()])
    if len(heights) < 2:
        return 0.3
    return float(ROW_SPACING * np.ptp(ax.get_ylim()) * (heights[1:] + heights[:-1]).max() / 2)


def _fit_labels(ax: Axes, originals: dict[Text, str], is_ours: bool) -> None:
    """Wrap the title and the axis labels. Each is centred on the axes, and may reach beyond."""
    width, height = _size_in_inches(ax)
    if is_ours:
        figure: Any = ax.figure
        columns = _grid(figure.axes[0]).ncols
        centre = (ax.get_position().x0 + ax.get_position().x1) / 2
        beyond = 2 * min(centre, 1 - centre) * figure.get_figwidth() - 2 * MARGIN
        width = beyond if columns == 1 else min(beyond, width + 0.15)
    for label, room in ((ax.title, width), (ax.xaxis.label, width), (ax.yaxis.label, height + 0.3)):
        label.set_text(originals.setdefault(label, label.get_text()))
        lettering.wrap(label, max(room, 0.8))


def _drop_crowded_cells(ax: Axes) -> None:
    """Remove the numbers in an image's cells if any is too wide. The colours still show them."""
    cells = [label for label in ax.texts if label.get_gid() == CELL]
    room = _size_in_inches(ax)[0] / np.ptp(ax.get_xlim())
    if any(_size_in_inches(label)[0] > room for label in cells):
        for label in cells:
            label.remove()


def _make_room_for_edges(ax: Axes) -> None:
    """Widen the y axis, so that the remarks at its ends lie over no data."""
    shares = {"top": 0.0, "bottom": 0.0}
    for label in ax.texts:
        if label.get_gid() == EDGE:
            shares[label.get_verticalalignment()] = min(
                0.4, _size_in_inches(label)[1] / _size_in_inches(ax)[1] + 0.01
            )
    if any(shares.values()):
        kept = 1 - sum(shares.values())
        ends = [(0, -shares["bottom"] / kept), (0, 1 + shares["top"] / kept)]
        ax.set_ylim(*(ax.transAxes + ax.transData.inverted()).transform(ends)[:, 1])


def _legend_options(entries: Mapping[str, Any], width: float) -> dict[str, Any]:
    """As many columns as fit a width in inches."""
    font = FontProperties(size=lettering.small())
    em = font.get_size_in_points() / 72
    key = em * (LEGEND["handlelength"] + LEGEND["handletextpad"] + LEGEND["columnspacing"])
    labels = [lettering.wrapped(label, font, width - key) for label in entries]
    widths = np.array([lettering.inches(label, font) + key for label in labels])
    fitting = [
        count
        for count in range(2, len(labels) + 1)
        if sum(map(max, np.array_split(widths, count))) <= width + em
    ]
    rows = math.ceil(len(labels) / max(fitting, default=1))
    count = min(n for n in (1, *fitting) if math.ceil(len(labels) / n) == rows)
    return {
        "handles": list(entries.values()),
        "labels": labels,
        "ncols": count,
        "prop": font,
        **LEGEND,
    }


def _fill_margins(axes: Sequence[Axes], entries: Mapping[str, Any], note: str) -> list[float]:
    """Put the legend below the panels and the note above. Returns the inches that each takes."""
    figure: Any = axes[0].figure
    width = figure.get_figwidth() - 2 * MARGIN
    legend = remark = None
    if entries:
        owner: Any = axes[0] if len(axes) == 1 else figure
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 0}
        options = _legend_options(entries, width - 0.1)
        legend = owner.legend(**options, **place, bbox_transform=figure.transFigure)
    if note:
        corner = offset_copy(figure.transFigure, figure, MARGIN, -0.02)
        look = {"va": "top", "size": lettering.small(), "color": NOTE_COLOUR}
        remark = axes[0].text(0, 1, note, transform=corner, **look)  # type: ignore[arg-type]
        lettering.wrap(remark, width)
    for artist in filter(None, (legend, remark)):
        artist.set_in_layout(False)
        figure.in_margins.append(artist)
    return [_size_in_inches(artist)[1] + MARGIN if artist else 0 for artist in (legend, remark)]


def _fit_own(axes: Sequence[Axes], entries: Mapping[str, Any], note: str) -> None:
    """The width stays. The height grows by what the legend, the note and the rows need."""
    figure: Any = axes[0].figure
    engine = figure.get_layout_engine()
    rows = _grid(axes[0]).nrows
    _share_row_labels(axes, figure.get_figwidth())
    below, above = _fill_margins(axes, entries, note)
    needed = max(map(_needed_height, axes))
    originals: dict[Text, str] = {}

    def grow(inches: float) -> None:
        height = figure.get_figheight() + inches
        figure.set_figheight(height)
        engine.set(rect=(0, below / height, 1, 1 - (below + above) / height))
        engine.execute(figure)

    for ax in figure.axes:  # so that the first layout has room for the axes
        _fit_labels(ax, originals, False)
    lacking = max(0, rows * (needed + 0.6) - figure.get_figheight())
    grow(below + above + lacking)
    for _ in range(2):  # wrapped labels take height, and a new height wraps them anew
        for ax in figure.axes:
            _fit_labels(ax, originals, True)
            _fit_ticks(ax)
        engine.execute(figure)
        lacking = needed - min(_size_in_inches(ax)[1] for ax in axes)
        if lacking < 0.01:
            break
        grow(rows * lacking)
    figure.is_finished = True
    if WIDTH.get() and figure.get_figheight() > PAGE_HEIGHT:
        warn(
            f"This figure needs a height of {figure.get_figheight():.0f} inches to be read, which "
            "is more than a page has. Make it wider, or show fewer datasets or configurations."
        )


def _fit_given(axes: Sequence[Axes], entries: Mapping[str, Any], note: str) -> None:
    """A user's figure keeps its size. Only a layout engine can make room around its axes."""
    first = axes[0]
    figure: Any = first.figure
    for ax in axes:
        _fit_labels(ax, {}, False)
        _fit_ticks(ax)
    width = _size_in_inches(first)[0]
    if entries and getattr(figure.figure.get_layout_engine(), "adjust_compatible", True):
        first.legend(entries.values(), entries, fontsize=lettering.small(), framealpha=0.8)
    elif entries:
        drop = (first.bbox.y0 - (first.xaxis.get_tightbbox() or first.bbox).y0) / figure.dpi
        under = offset_copy(first.transAxes, figure.figure, 0, -drop)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under}
        first.legend(**_legend_options(entries, width), **place)
    if note:
        rise = _size_in_inches(first.title)[1] + 0.15
        over = offset_copy(first.transAxes, figure.figure, 0, rise)
        remark = first.text(
            0, 1, note, transform=over, va="bottom", size=lettering.small(), c=NOTE_COLOUR
        )
        lettering.wrap(remark, width)


def fit(
    axes: Sequence[Axes], entries: Mapping[str, Any], note: str, formulas: Sequence[str]
) -> None:
    """Give drawn panels their legend and their note, and make everything fit."""
    figure = axes[0].figure
    is_ours = isinstance(figure, PaperFigure) and not figure.is_finished
    if formulas:
        owned_axes = figure.axes if is_ours else axes
        for ax in owned_axes:
            _typeset(ax, formulas)
    entries = {lettering.typeset(label, formulas): key for label, key in entries.items()}
    note = lettering.typeset(note, formulas)
    if is_ours:
        _fit_own(axes, entries, note)
    else:
        _fit_given(axes, entries, note)
    for ax in axes:
        for label in ax.texts:
            if label.get_gid() == EDGE:
                lettering.wrap(label, _size_in_inches(ax)[0])
        _make_room_for_edges(ax)
        if is_ours:
            _drop_crowded_cells(ax)
