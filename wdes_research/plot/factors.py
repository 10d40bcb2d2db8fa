"""Which settings matter, and which depend on each other."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wdes_research.errors import WdesError
from wdes_research.plot import canvas
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.anova import HIGHER, SEEDS
from wdes_research.studies.analysis.factors import crossed_runs, factor_named, responses
from wdes_research.studies.analysis.labels import level_text
from wdes_research.studies.analysis.path import AblationPath
from wdes_research.studies.analysis.statistics import mean_interval
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.tuning import Tuning

MOST_TERMS = 10
NO_FACTORS = "for lack of the factors or of a value"


def _draw_bars(ax: Axes, names: Any, shares: Any, colours: Any, label: str) -> None:
    ax.barh(range(len(names)), shares, 0.65, color=colours)
    ax.set_yticks(range(len(names)), map(canvas.text, names))
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _of_tuning(tuning: Tuning, ax: Any) -> Any:
    shares = tuning.importance()
    (panel,) = canvas.panels(ax, 1, (6.4, 1.5 + 0.32 * len(shares)))
    label = f"Importance for {canvas.metric_label(tuning.metric, tuning.confirmation)}"
    _draw_bars(panel, shares.index, shares, canvas.COLOURS[0], label)
    panel.set_title("How narrowly the best trials agree on each setting", fontsize="medium")
    return canvas.finish([panel])


def _annotate(ax: Axes, words: str, end: float, row: int) -> None:
    """A figure just right of a bar or an interval."""
    ax.annotate(
        words, (end, row), (5, 0), textcoords="offset points", va="center", size=canvas.small()
    )


def _draw_terms(ax: Axes, terms: Any, sizes: Any, label: str) -> None:
    """The largest terms of an analysis of variance, by their `sizes`, and then the rest."""
    columns = ["term", "share", "low", "high"]
    is_rest = terms["term"].isin([HIGHER, SEEDS])
    ordered = terms[~is_rest].sort_values("term", key=lambda own: -own.map(sizes))
    shown = ordered[:MOST_TERMS][columns].to_numpy().tolist()
    colours = [canvas.COLOURS[1 if ":" in term else 0] for term, *_ in shown]
    smaller = ordered[MOST_TERMS:]
    if len(smaller):
        shown.append([f"{len(smaller)} smaller terms", smaller["share"].sum(), np.nan, np.nan])
    shown += terms[is_rest][columns].to_numpy().tolist()
    colours += ["#b5b5b5"] * (len(shown) - len(colours))
    names, shares, low, high = zip(*shown, strict=True)
    words = [
        "three or more factors" if name == HIGHER else name.replace(":", " with ") for name in names
    ]
    _draw_bars(ax, words, shares, colours, label)
    ax.hlines(range(len(names)), low, high, color="black", lw=1)
    for row, (share, end) in enumerate(zip(shares, np.fmax(shares, high), strict=True)):
        _annotate(ax, f"{share:.1%}", end, row)
    ax.margins(x=0.2)


def importance(
    tuning: Study | Tuning, metric: str | None = None, *, dataset: str | None = None, ax: Any = None
) -> Any:
    """Draw each factor's and each pair's share of the variance, or a tuning's importances.

    Parameters
    ----------
    tuning : Study or Tuning
        What `ablate` or `tune` returned.
    metric : str, optional
        A column of a study's runs; "lwd" by default.
    dataset : str, optional
        The one dataset of a study to show. By default each gets a panel.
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
    >>> study = wdes.ablate(data, 2, method="wdes", grid=grid, evaluations=50, seeds=3, jobs=1)
    >>> wdes.plot.importance(study).figure.savefig("figure.png")
    """
    canvas.expect(tuning, "importance", Study, Tuning)
    if isinstance(tuning, Tuning):
        if metric is not None or dataset is not None:
            raise WdesError("A tuning has one metric, over all its datasets. Leave both out.")
        return _of_tuning(tuning, ax)
    study = tuning
    metric = metric or "lwd"
    table = study.anova(metric).dropna(subset="share")
    table = table[(table["term"] != HIGHER) | (table["share"] > 0)]
    groups = canvas.by_dataset(table, dataset, study)
    if not groups:
        raise WdesError(f"Every run has the same {metric}, so no factor explains any of it.")
    # One order for all panels, so that those side by side share their labels.
    sizes = pd.concat(terms for _, terms in groups).groupby("term")["share"].mean()
    rows = min(MOST_TERMS + 3, len(groups[0][1]))
    axes = canvas.panels(ax, len(groups), (6.8, 1.3 + 0.3 * rows), min(len(groups), 3))
    label = f"Share of the variance of {canvas.metric_label(metric, study)}, with 95% intervals"
    for panel, (name, terms) in zip(axes, groups, strict=True):
        _draw_terms(panel, terms, sizes, label)
        canvas.title(panel, name, source=study)
    runs = crossed_runs(responses(study, metric), study.factors)[0]
    return canvas.finish(axes, study, note=canvas.left_out(study, runs, NO_FACTORS, dataset))


def interaction(
    study: Study,
    x: str,
    hue: str,
    metric: str = "lwd",
    *,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw one factor's effect at each level of another. Lines that are not parallel interact.

    A point is the mean over the other factors, with a 95% interval over the seeds.

    Parameters
    ----------
    study : Study
        What `ablate` returned.
    x : str
        The factor across.
    hue : str
        The factor that gets a line for each level.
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
    >>> study = wdes.ablate(data, 2, method="wdes", grid=grid, evaluations=50, seeds=3, jobs=1)
    >>> wdes.plot.interaction(study, "population", "mutation").figure.savefig("figure.png")
    """
    canvas.expect(study, "interaction", Study)
    x = factor_named(study, x)
    hue = factor_named(study, hue)
    labels = study.records.labels
    if x == hue:
        raise WdesError("An interaction is between two factors. Name another as hue.")
    runs = crossed_runs(responses(study, metric), study.factors)[0]
    places = {level: position for position, level in enumerate(runs[x].unique())}
    hues = list(runs[hue].unique())
    groups = canvas.by_dataset(runs, dataset, study)
    axes = canvas.panels(ax, len(groups), (5.6, 3.8))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        for level, hue_runs in rows.groupby(hue, sort=False):
            by_seed = hue_runs.groupby(["seed", x], sort=False)["score"].mean().unstack(sort=False)
            intervals = [mean_interval(by_seed[x_level].dropna().to_numpy()) for x_level in by_seed]
            low, high = np.transpose(intervals)
            xs = [places[x_level] for x_level in by_seed]
            look = {"marker": "o", **canvas.line(hues.index(level)), "markevery": None}
            panel.plot(xs, by_seed.mean(), label=canvas.text(labels.level(hue, level)), **look)
            panel.vlines(xs, low, high, color=look["color"], lw=1)
        names = [canvas.text(level_text(labels.word(level))) for level in places]
        panel.set_xticks(range(len(places)), names)
        panel.set(xlim=(-0.3, len(places) - 0.7), xlabel=canvas.text(labels.word(x)))
        panel.set_ylabel(f"Mean {canvas.metric_label(metric, study)}")
        canvas.title(panel, name, source=study)
    note = canvas.left_out(study, runs, NO_FACTORS, dataset)
    return canvas.finish(axes, study, canvas.legend_of(axes), note)


def ablation_path(path: AblationPath, *, ax: Any = None) -> Any:
    """Draw the metric after each change of a path, with its interval.

    Parameters
    ----------
    path : AblationPath
        What `ablation_path` returned.
    ax : Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    Axes
        The axes.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> ends = {"source": {"method": "wdes"}, "target": {"mutation": "swap", "population": 4}}
    >>> path = wdes.ablation_path(data, 2, **ends, evaluations=150, seeds=2, jobs=1)
    >>> wdes.plot.ablation_path(path).figure.savefig("figure.png")
    """
    canvas.expect(path, "ablation_path", AblationPath)
    steps = path.steps
    study = path.study
    datasets = study.runs["dataset"].unique()
    (panel,) = canvas.panels(ax, 1, (6.8, 1.3 + 0.4 * len(steps)))
    rows = np.arange(len(steps))
    medians = steps["median"].to_numpy()
    panel.plot(medians, rows, color="#c5dcea", marker="o", markerfacecolor=canvas.COLOURS[0])
    panel.hlines(rows, steps["low"], steps["high"], color="black", lw=1)
    for row, end in enumerate(np.fmax(medians, steps["high"])):
        words = format_number(medians[row])
        if row and medians[row - 1]:
            change = (medians[row] - medians[row - 1]) / abs(medians[row - 1])
            words += f" ({change:+.0%})"
        _annotate(panel, words, end, row)
    names = ["source"]
    for setting, value in steps[["setting", "value"]][1:].to_numpy():
        names.append(f"then {study.records.labels.level(setting, value)}")
    panel.set_yticks(rows, map(canvas.text, names))
    label = f"Median {canvas.metric_label(path.metric, study)}"
    label += ", divided by the source's" if len(datasets) > 1 else ""
    panel.set(ylim=(len(steps) - 0.5, -0.5), xlabel=label)
    panel.margins(x=0.18)
    about = datasets[0] if len(datasets) == 1 else f"{len(datasets)} datasets"
    canvas.title(panel, about, source=study)
    return canvas.finish([panel], study)
