"""The spread of a model's scores over folds."""

from typing import Any

import numpy as np

from wdes_research.metrics.confusion import SCORES
from wdes_research.plot import style
from wdes_research.results.scores import Stability


def stability(comparison: Stability, score: str | None = None, *, ax: Any = None) -> Any:
    """A bar a method: a score's deviation over folds, with its 95% interval over seeds.

    Accuracy, F1 and IoU get a panel each, unless `score` names one.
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
