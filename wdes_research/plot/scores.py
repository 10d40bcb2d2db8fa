"""The spread of a model's scores over folds."""

from typing import Any

import numpy as np

from wdes_research.metrics.confusion import SCORES
from wdes_research.plot import style
from wdes_research.results.scores import Stability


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
    style.expect(comparison, "stability", Stability)
    tables = {name: comparison.compare(name) for name in ([score] if score else SCORES)}
    methods = list(map(style.text, comparison.scores["method"].unique()))
    size = (2.9 + 0.08 * max(map(len, methods)) / len(tables), 1.3 + 0.35 * len(methods))
    axes = style.panels(ax, len(tables), size, columns=3)
    for own, (name, table) in zip(axes, tables.items(), strict=True):
        rows = np.arange(len(table))
        colours = [style.GREY] + [style.COLOURS[0]] * (len(table) - 1)
        reach = (table["high"] - table["std"]).fillna(0)
        own.barh(rows, table["std"], 0.65, xerr=reach, color=colours, capsize=3)
        own.set_yticks(rows, methods)
        own.tick_params(labelleft=own is axes[0] or ax is not None)
        own.set(ylim=(len(table) - 0.5, -0.5), xlim=(0, None), xlabel="Std over folds")
        own.locator_params(axis="x", nbins=4, prune="upper")
        own.set_title(f"{SCORES[name]} (macro)", fontsize="medium")
    return style.returned(axes)
