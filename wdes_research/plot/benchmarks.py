"""Plots over many datasets and many trials."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from wdes_research.errors import require
from wdes_research.plot import style
from wdes_research.plot.grouping import in_columns, series_of, short_labels
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.measures import sign
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.targets import hitting_times, traces

TARGETS = 20


def critical_difference(
    study: Study, metric: str = "lwd", *, alpha: float = 0.05, ax: Any = None
) -> Any:
    """Draw mean ranks over the datasets. A bar joins those that Nemenyi's test cannot part.

    This needs the `stats` extra.

    Parameters
    ----------
    study : Study
        What `ablate` returned.
    metric : str, default "lwd"
        A column of the runs.
    alpha : float, default 0.05
        The level of significance.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> data = {f"d{n}": wdes.synthetic(40, 3, seed=n) for n in range(3)}
    >>> grid = {"method": ["random", "ips", "iterative_presence"]}
    >>> study = wdes.ablate(data, 2, grid=grid, seeds=2, jobs=1)
    >>> wdes.plot.critical_difference(study).figure.savefig("figure.png")
    """
    style.expect(study, "critical_difference", Study)
    test, order = study.friedman(metric, alpha), list(study.runs["config"].unique())
    labels = short_labels(order, style.LONGEST)
    size = (5 + 0.12 * style.widest(labels.values()), 1.5 + 0.17 * len(order))
    (panel,) = style.panels(ax, 1, size)
    require("scikit_posthocs", "stats", "This plot").critical_difference_diagram(
        test.ranks.rename(labels),
        test.posthoc.rename(index=labels, columns=labels) >= alpha,
        ax=panel,
        color_palette={labels[config]: style.line(n)["color"] for n, config in enumerate(order)},
    )
    panel.spines["top"].set_visible(True)
    panel.set_title(
        f"Mean rank by {style.metric_label(metric)} on {study.runs['dataset'].nunique()} datasets"
        f"\n(Friedman p = {format_number(test.p)}, "
        f"critical difference {test.critical_difference:.2f})",
        fontsize="medium",
    )
    style.note_costs([panel], study)
    return panel


def ecdf(
    study: Study,
    metric: str = "lwd",
    x: str = "cost",
    *,
    targets: Any = None,
    hue: str | None = None,
    col: str | None = None,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the share of runs and targets that have been reached, as a search goes on.

    Parameters
    ----------
    study : Study
        What `ablate` returned.
    metric : str, default "lwd"
        A column of the runs.
    x : str, default "cost"
        The budget on the x axis: "cost", "generation", "evaluations", "seconds" or "deltas".
    targets : list of float, optional
        By default they are spread over the values that the runs went through.
    hue : str, optional
        A factor that gives the colour. Of many configurations, by default the largest.
    col : str, optional
        A factor that gets a panel for each level.
    dataset : str, optional
        The one dataset to show. By default all are pooled.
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
    >>> wdes.plot.ecdf(study).figure.savefig("figure.png")
    """
    style.expect(study, "ecdf", Study)
    hits: dict[str, list[Any]] = {config: [] for config in study.runs["config"].unique()}
    groups = style.by_dataset(traces(study, metric, x), dataset)
    for _, runs in groups:
        ends = np.array([[curve[0], curve[-1]] for curve in runs["scores"]])
        ends = ends[np.isfinite(ends).all(axis=1)]
        best, start = ends[:, 1].min(), np.median(ends[:, 0])
        spaced = (np.geomspace if best > 0 else np.linspace)(best, max(best, start), TARGETS)
        goals = spaced if targets is None else sign(metric) * np.atleast_1d(targets)
        for config, times, scores in runs[["config", "times", "scores"]].to_numpy():
            hits[config] += hitting_times(times, scores, goals).tolist()
    series, last = (
        series_of(study, metric, hue, col),
        max(times[-1] for _, runs in groups for times in runs["times"]),
    )
    columns = in_columns(pd.DataFrame({"config": list(series)}), series)
    axes = style.panels(ax, len(columns), (6.4 if len(columns) < 3 else 4.4, 4.0), 4)
    about = f"{len(goals)} targets for {style.metric_label(metric)}"
    about += f", on {len(groups)} datasets" if len(groups) > 1 else ""
    for panel, (title, shown) in zip(axes, columns, strict=True):
        for config in shown["config"]:
            reached = np.sort([time for time in hits[config] if np.isfinite(time)])
            shares = np.arange(len(reached) + 1) / max(1, len(hits[config]))
            xs = [*reached[:1], *reached, last] if len(reached) else [0, last]
            look = {
                "label": series[config].label,
                "lw": 1.5 if len(shown) <= 8 else 0.9,
                **series[config].look,
            }
            panel.step(xs, [*shares, shares[-1]], where="post", **look)
        panel.set(
            xlabel=style.clock_label(x), ylabel="Runs and targets reached", ylim=(-0.02, 1.02)
        )
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set_title(f"{style.text(title)}: {about}" if title else about, fontsize="medium")
    style.legend(axes, ax is None)
    style.note_costs(axes, study)
    return style.returned(axes)
