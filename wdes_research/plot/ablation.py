"""A study's final scores."""

from typing import Any

import numpy as np
import pandas as pd

from wdes_research.errors import refuse_unknown
from wdes_research.plot import style
from wdes_research.results.measures import scored
from wdes_research.results.study import Study
from wdes_research.results.table import figure


def _by_dataset(study: Study, metric: str, dataset: str | None) -> list[tuple[Any, pd.DataFrame]]:
    return style.by_dataset(scored(study, metric).astype({metric: float}), dataset)


def comparison(
    study: Study, metric: str = "lwd", *, dataset: str | None = None, ax: Any = None
) -> Any:
    """Draw each configuration's runs as points, over a box of their median and quartiles.

    Parameters
    ----------
    study : Study
        What `ablate` returned.
    metric : str, default "lwd"
        A column of the runs.
    dataset : str, optional
        The one dataset to show. By default each gets a panel.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> configs = {"chance": {"method": "best_of_random"}, "paper": {"method": "wdes"}}
    >>> study = wdes.ablate(data, 2, configs=configs, evaluations=200, seeds=3, jobs=1)
    >>> wdes.plot.comparison(study).figure.savefig("figure.png")
    """
    style.expect(study, "comparison", Study)
    groups = _by_dataset(study, metric, dataset)
    configs = list(study.runs["config"].unique())
    width = 4.5 + 0.07 * min(style.LONGEST, max(map(len, configs)))
    axes = style.panels(ax, len(groups), (width, 1.2 + 0.32 * len(configs)))
    for own, (name, runs) in zip(axes, groups, strict=True):
        samples = [runs.loc[runs["config"] == c, metric].dropna().to_numpy() for c in configs]
        for row, values in enumerate(samples):
            if len(values):
                low, middle, high = np.percentile(values, [25, 50, 75])
                own.barh(row, high - low, 0.6, low, color=style.line(row)["color"], alpha=0.25)
                own.vlines(middle, row - 0.3, row + 0.3, color="black", zorder=3)
                heights = row + np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
                own.scatter(values, heights, s=7, color=style.line(row)["color"], zorder=2)
        own.use_sticky_edges = False
        own.set_yticks(range(len(configs)), map(style.text, configs), fontsize="small")
        own.set(ylim=(len(configs) - 0.5, -0.5), xlabel=style.metric_label(metric))
        own.set_title(style.text(name), fontsize="medium")
        style.log_if_wide(own, "x", runs[metric])
    return style.returned(axes)


def heatmap(
    study: Study, x: str, y: str, metric: str = "lwd", *, dataset: str | None = None, ax: Any = None
) -> Any:
    """Draw the median of a metric for each pair of levels of two factors.

    Parameters
    ----------
    study : Study
        What `ablate` returned.
    x : str
        The factor across.
    y : str
        The factor down.
    metric : str, default "lwd"
        A column of the runs.
    dataset : str, optional
        The one dataset to show. By default each gets a panel.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> grid = {"population": [4, 8], "mutation": ["swap", "shuffle"]}
    >>> study = wdes.ablate(data, 2, method="wdes", grid=grid, generations=2, seeds=2, jobs=1)
    >>> wdes.plot.heatmap(study, "population", "mutation").figure.savefig("figure.png")
    """
    style.expect(study, "heatmap", Study)
    refuse_unknown("factor", (x, y), study.factors)
    groups = _by_dataset(study, metric, dataset)
    axes = style.panels(ax, len(groups), (5.6, 4.0))
    for own, (name, runs) in zip(axes, groups, strict=True):
        table = runs.groupby([y, x])[metric].median().unstack()
        image = own.imshow(table, cmap="cividis", aspect="auto", origin="lower")
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            colour = "white" if np.less(image.norm(value), 0.55) else "black"
            own.text(
                column,
                row,
                "" if np.isnan(value) else figure(value),
                ha="center",
                va="center",
                c=colour,
            )
        own.set_xticks(range(table.shape[1]), map(style.text, table.columns))
        own.set_yticks(range(table.shape[0]), map(style.text, table.index))
        own.set(xlabel=style.text(x), ylabel=style.text(y))
        searches = ", ".join((runs["method"] + "/" + runs["fitness"]).unique())
        own.set_title(style.text(f"{name}: {searches}"), fontsize="medium")
        own.figure.colorbar(image, ax=own, label=f"Median {style.metric_label(metric)}")
    return style.returned(axes)
