"""A model's scores by class, and their spread over folds."""

from typing import Any

import numpy as np

from wdes_research.plot import canvas
from wdes_research.scores.confusion import SCORES
from wdes_research.scores.folds import FoldScores
from wdes_research.studies.analysis.stability import Stability


def class_scores_size(scores: FoldScores) -> tuple[float, float]:
    """The inches that `class_scores` needs."""
    return 6.4, 1.6 + 0.22 * len(scores.outcomes.classes)


def class_scores(scores: FoldScores, score: str = "iou", *, ax: Any = None) -> Any:
    """Draw each class's score with its 95% interval, below their mean.

    Parameters
    ----------
    scores : FoldScores
        What `score_folds` returned.
    score : "accuracy", "f1" or "iou", default "iou"
        The score.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> scores = wdes.score_folds(data, np.arange(40) % 2, data.counts[:, :, None] * np.eye(3))
    >>> wdes.plot.class_scores(scores).get_xlabel()
    'IoU, with 95% intervals'
    """
    canvas.expect(scores, "class_scores", FoldScores)
    table = scores.by_class(score).dropna(subset=score).sort_values(score, ascending=False)
    (ax,) = canvas.panels(ax, size=class_scores_size(scores))
    mean = [scores.overall[score], *scores.interval(score)]
    values, low, high = np.vstack([mean, table[[score, "low", "high"]]]).T
    rows = np.arange(len(values))
    colour = canvas.line(0)["color"]
    has_interval = ~np.isnan(low)
    ax.axvline(mean[0], color=canvas.GREY, linewidth=0.6)
    ax.hlines(rows, low, high, [canvas.line(1)["color"], *[colour] * len(table)], linewidth=2)
    faces = np.where(has_interval, colour, "white").tolist()
    ax.scatter(values, rows, 26, faces, edgecolors=colour, zorder=3, clip_on=False)
    ax.set_yticks(rows, ["mean of the classes", *map(canvas.text, table.index)])
    hollow = "" if has_interval.all() else " (hollow: in too few groups for one)"
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(f"{SCORES[score]}, with 95% intervals{hollow}")
    return canvas.finish([ax])


def stability(comparison: Stability, score: str | None = None, *, ax: Any = None) -> Any:
    """Draw a bar for each method: a score's deviation over folds, with its 95% interval.

    Parameters
    ----------
    comparison : Stability
        What `compare_stability` returned.
    score : "accuracy", "f1" or "iou", optional
        The one score to show. By default each gets a panel.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> found = wdes.compare_stability(data, matrices, 2, methods=["random"], seeds=3, jobs=1)
    >>> wdes.plot.stability(found, "iou").figure.savefig("figure.png")
    """
    canvas.expect(comparison, "stability", Stability)
    tables = {name: comparison.compare(name) for name in ([score] if score else SCORES)}
    methods = list(map(canvas.text, comparison.scores["method"].unique()))
    width = 2.9 + 0.08 * max(map(len, methods)) / len(tables)
    height = 1.3 + 0.35 * len(methods)
    axes = canvas.panels(ax, len(tables), (width, height), columns=3)
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        rows = np.arange(len(table))
        colours = [canvas.GREY] + [canvas.COLOURS[0]] * (len(table) - 1)
        margin = (table["high"] - table["std"]).fillna(0)
        panel.barh(rows, table["std"], 0.65, xerr=margin, color=colours, capsize=3)
        panel.set_yticks(rows, methods)
        panel.tick_params(labelleft=panel is axes[0] or ax is not None)
        panel.set(ylim=(len(table) - 0.5, -0.5), xlim=(0, None), xlabel="Std over folds")
        panel.locator_params(axis="x", nbins=4, prune="upper")
        panel.set_title(f"{SCORES[name]} (macro)", fontsize="medium")
    return canvas.finish(axes)
