"""A study's final scores."""

from typing import Any

import numpy as np
import pandas as pd

from wdes_research.errors import WdesError
from wdes_research.plot import canvas, layout
from wdes_research.plot.series import Series, in_columns, legend_of, series_of
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.factors import factor_named
from wdes_research.studies.analysis.labels import FEW, level_text
from wdes_research.studies.analysis.measures import scored
from wdes_research.studies.analysis.study import Study


def _order(runs: pd.DataFrame) -> list[str]:
    """A few configurations stay in the order of the design. Many are sorted, the best first."""
    configs = list(runs["config"].unique())
    if len(configs) <= FEW:
        return configs
    ranks = runs.groupby(["dataset", "config"])["score"].median().groupby("dataset").rank()
    return list(ranks.groupby("config").mean().sort_values(kind="stable").index)


def _draw_rows(
    ax: Any, runs: pd.DataFrame, configs: list[str], metric: str, series: dict[str, Series]
) -> None:
    for row, config in enumerate(configs):
        values = runs.loc[runs["config"] == config, metric].dropna().to_numpy()
        if len(values):
            low, middle, high = np.percentile(values, [25, 50, 75])
            colour = series[config].look["color"]
            heights = row + np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
            ax.barh(row, high - low, 0.6, low, color=colour, alpha=0.25)
            ax.vlines(middle, row - 0.3, row + 0.3, color="black", zorder=3)
            ax.scatter(values, heights, s=7, color=colour, zorder=2, label=series[config].label)
    ax.use_sticky_edges = False
    labels = [series[config].label for config in configs]
    ax.set_yticks(range(len(configs)), labels, fontsize=canvas.small())
    ax.set_ylim(len(configs) - 0.5, -0.5)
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

    Many configurations are sorted by their median, or by its mean rank over the datasets.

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
    canvas.expect(study, "comparison", Study)
    table = scored(study, metric)
    series = series_of(study, metric, hue, col)
    labels, caption = study.records.labels.compact()
    # Each configuration has its own row, so panels are split by a factor only if `col` asks for it.
    for config, one in series.items():
        series[config] = one._replace(label=canvas.text(labels[config]), column=col and one.column)
    panels = [
        (name, runs[metric].dropna(), *column)
        for name, runs in canvas.by_dataset(table, dataset, study)
        for column in in_columns(runs, series)
    ]
    order = _order(pd.concat([runs for *_, runs in panels]))
    rows = [[config for config in order if config in set(runs["config"])] for *_, runs in panels]
    label_width = 0.07 * max(len(labels[config]) for config in order)
    size = (4.5 + label_width, 1.2 + 0.32 * len(rows[0]))
    # Panels with the same rows can stand side by side, and name their rows only once.
    if all(configs == rows[0] for configs in rows):
        axes = canvas.panels(ax, len(panels), size, columns=min(len(panels), 3))
    else:
        axes = canvas.panels(ax, len(panels), size, narrowest=canvas.NARROWEST + label_width)
    axes[0].set_ylabel(canvas.text(caption), fontsize=canvas.small())
    for panel, configs, (name, values, title, runs) in zip(axes, rows, panels, strict=True):
        _draw_rows(panel, runs, configs, metric, series)
        if len(values):  # the columns of a dataset share a scale
            panel.update_datalim([(values.min(), 0), (values.max(), 0)])
        panel.autoscale_view(scaley=False)
        panel.set_xlabel(canvas.metric_label(metric, study))
        canvas.title(panel, name, f", {title}" if title else "", study)
        canvas.log_if_wide(panel, "x", values)
    # Points have no dashes, so the legend needs only each series' first key, which is its colour.
    colours = []
    for one in series.values():
        label, look = next(iter(one.keys.items()))
        colours.append(one._replace(keys={label: look}))
    legend = legend_of(colours)
    needs_legend = not legend.keys() <= {one.label for one in series.values()}
    why = f"for lack of {canvas.word(metric, study)}"
    note = canvas.left_out(study, table.dropna(subset=metric), why, dataset)
    return canvas.finish(axes, study, legend if needs_legend else None, note)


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
    canvas.expect(study, "heatmap", Study)
    x = factor_named(study, x)
    y = factor_named(study, y)
    word = study.records.labels.word
    crossed = scored(study, metric).dropna(subset=[x, y])
    groups = canvas.by_dataset(crossed, dataset, study)
    if x == y or not groups:
        raise WdesError("A heat map needs runs with a level of each of two factors. Name others.")
    axes = canvas.panels(ax, len(groups), (5.6, 4.0), narrowest=3.4)
    for panel, (name, runs) in zip(axes, groups, strict=True):
        table = runs.groupby([y, x])[metric].median().unstack()
        image = panel.imshow(table, cmap="cividis", aspect="auto", origin="lower")
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            if not np.isnan(value):
                colour = "white" if np.less(image.norm(value), 0.55) else "black"
                look: Any = {"ha": "center", "va": "center", "color": colour, "gid": layout.CELL}
                panel.text(column, row, format_number(value), **look)
        for axis, factor, levels in (
            (panel.xaxis, x, table.columns),
            (panel.yaxis, y, table.index),
        ):
            names = [canvas.text(level_text(word(level))) for level in levels]
            axis.set_ticks(range(len(levels)), names)
            axis.set_label_text(canvas.text(word(factor)))
        searches = (runs["method"].map(word) + "/" + runs["fitness"].map(word)).unique()
        canvas.title(panel, name, f": {', '.join(searches)}", study)
        panel.figure.colorbar(image, ax=panel, label=f"Median {canvas.metric_label(metric, study)}")
    note = canvas.left_out(study, crossed, "for lack of these factors or of a value", dataset)
    return canvas.finish(axes, study, note=note)
