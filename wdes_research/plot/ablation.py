"""A study's final scores."""

from typing import Any

import numpy as np
import pandas as pd

from wdes_research.errors import refuse_unknown
from wdes_research.plot import style
from wdes_research.plot.grouping import FEW, Series, in_columns, series_of, short_labels
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.measures import scored
from wdes_research.studies.analysis.study import Study

WIDTH = 100  # letters in a line of a row's label


def _by_dataset(study: Study, metric: str, dataset: str | None) -> list[tuple[Any, pd.DataFrame]]:
    return style.by_dataset(scored(study, metric).astype({metric: float}), dataset)


def _rows(ax: Any, runs: pd.DataFrame, metric: str, series: dict[str, Series]) -> None:
    configs = list(runs["config"].unique())
    if len(configs) > FEW:
        configs = list(runs.groupby("config")["score"].median().sort_values(kind="stable").index)
    for row, config in enumerate(configs):
        if len(values := runs.loc[runs["config"] == config, metric].dropna().to_numpy()):
            low, middle, high = np.percentile(values, [25, 50, 75])
            colour, heights = series[config].look["color"], np.linspace(-0.2, 0.2, len(values) + 2)
            ax.barh(row, high - low, 0.6, low, color=colour, alpha=0.25)
            ax.vlines(middle, row - 0.3, row + 0.3, color="black", zorder=3)
            ax.scatter(
                values, row + heights[1:-1], s=7, color=colour, zorder=2, label=series[config].label
            )
    labels, ax.use_sticky_edges = short_labels(configs, WIDTH), False
    ax.set_yticks(range(len(configs)), [labels[config] for config in configs], fontsize="small")
    ax.set(ylim=(len(configs) - 0.5, -0.5), xlabel=style.metric_label(metric))
    if len(configs) > FEW:
        ax.grid(axis="y", color="#eeeeee")
        ax.set_axisbelow(True)


def comparison(
    study: Study,
    metric: str = "lwd",
    *,
    hue: str | None = None,
    col: str | None = None,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw each configuration's runs as points, over a box of their median and quartiles.

    Many configurations are sorted by their median.

    Parameters
    ----------
    study : Study
        What `ablate` returned.
    metric : str, default "lwd"
        A column of the runs.
    hue : str, optional
        A factor that gives the colour. Of many configurations, by default the largest.
    col : str, optional
        A factor that gets a panel for each level.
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
    groups, series = _by_dataset(study, metric, dataset), series_of(study, metric, hue, col)
    if col is None:  # a row for each configuration needs no columns
        series = {config: one._replace(column=None) for config, one in series.items()}
    panels = [(name, runs, *column) for name, runs in groups for column in in_columns(runs, series)]
    labels = short_labels(list(panels[0][3]["config"].unique()), WIDTH).values()
    lines = sum(1 + 0.6 * label.count("\n") for label in labels)
    size = 4.5 + 0.07 * style.widest(labels), 1.2 + (0.32 if len(labels) <= FEW else 0.21) * lines
    axes = style.panels(ax, len(panels), size)
    for panel, (name, every, title, runs) in zip(axes, panels, strict=True):
        _rows(panel, runs, metric, series)
        panel.update_datalim(
            [(every[metric].min(), 0), (every[metric].max(), 0)]
            if every[metric].notna().any()
            else []
        )
        panel.autoscale_view(scaley=False)
        panel.set_title(style.text(f"{name}, {title}" if title else name), fontsize="medium")
        style.log_if_wide(panel, "x", every[metric])
    if len({one.label for one in series.values()}) < len(series):
        style.legend(axes, ax is None)
    style.note_costs(axes, study)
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
    for panel, (name, runs) in zip(axes, groups, strict=True):
        table = runs.groupby([y, x])[metric].median().unstack()
        image = panel.imshow(table, cmap="cividis", aspect="auto", origin="lower")
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            colour = "white" if np.less(image.norm(value), 0.55) else "black"
            panel.text(
                column,
                row,
                "" if np.isnan(value) else format_number(value),
                ha="center",
                va="center",
                c=colour,
            )
        panel.set_xticks(range(table.shape[1]), map(style.text, table.columns))
        panel.set_yticks(range(table.shape[0]), map(style.text, table.index))
        panel.set(xlabel=style.text(x), ylabel=style.text(y))
        searches = ", ".join((runs["method"] + "/" + runs["fitness"]).unique())
        panel.set_title(style.text(f"{name}: {searches}"), fontsize="medium")
        panel.figure.colorbar(image, ax=panel, label=f"Median {style.metric_label(metric)}")
    style.note_costs(axes, study)
    return style.returned(axes)
