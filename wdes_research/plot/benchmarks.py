"""Plots over many datasets and many trials."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import PercentFormatter

from wdes_research.errors import require
from wdes_research.plot import canvas, lettering
from wdes_research.plot.series import in_columns, legend_of, series_of
from wdes_research.studies.analysis.measures import sign
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.targets import hitting_times, traces

TARGETS = 20
LABEL_SHARE = 0.3  # of a diagram's width, on each side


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
    canvas.expect(study, "critical_difference", Study)
    posthocs = require("scikit_posthocs", "stats", "This plot")
    test = study.friedman(metric, alpha)
    study_labels = study.records.labels
    (panel,) = canvas.panels(ax, 1, (7.0, 1.5))
    figure: Any = panel.figure
    font = FontProperties(size=canvas.small())
    room = LABEL_SHARE * figure.get_figwidth()
    if ax is not None:
        room *= panel.get_position().width
    names, caption = study_labels.compact()
    labels = {}
    for config, rank in test.ranks.items():
        words = lettering.typeset(canvas.text(names[str(config)]), study_labels.formulas)
        labels[config] = lettering.wrapped(f"{words} ({rank:.2f})", font, room)
    if ax is None:  # half of the labels stand on each side, and the bars take rows too
        lines = max(label.count("\n") + 1 for label in labels.values())
        rows = len(labels) // 2 + 3
        figure.set_figheight(0.8 + rows * (0.5 + 1.3 * lines) * canvas.small() / 72)
    colours = {
        labels[config]: canvas.line(position)["color"]
        for position, config in enumerate(study_labels.short)
        if config in labels
    }
    posthocs.critical_difference_diagram(
        test.ranks.rename(labels),
        test.posthoc.rename(index=labels, columns=labels) >= alpha,
        ax=panel,
        label_fmt_left="{label} ",
        label_fmt_right=" {label}",
        label_props={"fontproperties": font},
        color_palette=colours,
    )
    panel.spines["top"].set_visible(True)
    panel.set_title(
        f"Mean rank by {canvas.metric_label(metric, study)} on {study.runs['dataset'].nunique()} "
        f"datasets\n(Friedman's {test.p_text}, critical difference {test.critical_difference:.2f})",
        fontsize="medium",
    )
    absent = [config for config in study_labels.short if config not in labels]
    notes = [
        caption and f"Labels give: {caption}.",
        canvas.not_shown(absent, f"for lack of {canvas.word(metric, study)}"),
    ]
    return canvas.finish([panel], study, note=" ".join(filter(None, notes)))


def _default_targets(runs: pd.DataFrame) -> Any:
    """Targets from the best value that any run ended at to the one that runs usually start from."""
    ends = np.array([[curve[0], curve[-1]] for curve in runs["scores"]])
    ends = ends[np.isfinite(ends).all(axis=1)]
    best = ends[:, 1].min()
    start = max(best, np.median(ends[:, 0]))
    if best > 0:
        return np.geomspace(best, start, TARGETS)
    return np.linspace(best, start, TARGETS)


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
    canvas.expect(study, "ecdf", Study)
    table = traces(study, metric, x)
    groups = canvas.by_dataset(table, dataset, study)
    hits: dict[str, list[float]] = {}
    for _, runs in groups:
        goals = _default_targets(runs) if targets is None else sign(metric) * np.atleast_1d(targets)
        for config, times, scores in runs[["config", "times", "scores"]].to_numpy():
            hits.setdefault(config, []).extend(hitting_times(times, scores, goals))
    series = {
        config: one for config, one in series_of(study, metric, hue, col).items() if config in hits
    }
    last = max(times[-1] for _, runs in groups for times in runs["times"])
    columns = in_columns(pd.DataFrame({"config": list(series)}), series)
    axes = canvas.panels(ax, len(columns), (6.4, 4.0))
    about = f"{len(goals)} targets for {canvas.metric_label(metric, study)}"
    about += f", on {len(groups)} datasets" if len(groups) > 1 else ""
    for panel, (title, shown) in zip(axes, columns, strict=True):
        for config in shown["config"]:
            reached = np.sort([time for time in hits[config] if np.isfinite(time)])
            shares = np.arange(len(reached) + 1) / len(hits[config])
            xs = [*reached[:1], *reached, last] if len(reached) else [0, last]
            one = series[config]
            panel.step(xs, [*shares, shares[-1]], where="post", label=one.label, **one.look)
        panel.set_xlabel(canvas.clock_label(x))
        panel.set(ylabel="Runs and targets reached", ylim=(-0.02, 1.02))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set_title(f"{canvas.text(title)}: {about}" if title else about, fontsize="medium")
    note = canvas.left_out(study, table, f"for lack of {canvas.word(metric, study)}", dataset)
    return canvas.finish(axes, study, legend_of(series.values()), note)
