"""Which settings matter, and which depend on each other."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.plot import style
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.anova import HIGHER, SEEDS
from wdes_research.studies.analysis.factors import crossed_runs, responses
from wdes_research.studies.analysis.path import AblationPath
from wdes_research.studies.analysis.statistics import mean_interval
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.tuning import Tuning

MOST_TERMS = 10


def _bars(ax: Axes, names: Any, shares: Any, colours: Any, label: str) -> None:
    ax.barh(range(len(names)), shares, 0.65, color=colours)
    ax.set_yticks(range(len(names)), map(style.text, names))
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=label)
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _of_tuning(tuning: Tuning, ax: Any) -> Axes:
    shares = tuning.importance()
    (panel,) = style.panels(ax, 1, (6.4, 1.5 + 0.32 * len(shares)))
    label = f"Importance for {style.metric_label(tuning.metric)}"
    _bars(panel, shares.index, shares, style.COLOURS[0], label)
    title = "How narrowly the best trials agree on each setting.\nablation_path says what it gains."
    panel.set_title(title, fontsize="medium")
    return panel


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
    style.expect(tuning, "importance", Study, Tuning)
    if isinstance(tuning, Tuning):
        if metric is not None or dataset is not None:
            raise WdesError("A tuning has one metric, over all its datasets. Leave both out.")
        return _of_tuning(tuning, ax)
    table = tuning.anova(metric or "lwd").dropna(subset="share")
    groups = style.by_dataset(table[(table["term"] != HIGHER) | (table["share"] > 0)], dataset)
    rows = min(MOST_TERMS + 3, len(groups[0][1]))
    axes = style.panels(ax, len(groups), (6.8, 1.3 + 0.3 * rows))
    for panel, (name, terms) in zip(axes, groups, strict=True):
        is_rest = terms["term"].isin([HIGHER, SEEDS])
        ordered = terms[~is_rest].sort_values("share", ascending=False)
        shown = [*ordered[:MOST_TERMS][["term", "share", "low", "high"]].to_numpy().tolist()]
        colours = [style.COLOURS[1 if ":" in term else 0] for term, *_ in shown]
        if len(small := ordered[MOST_TERMS:]):
            shown.append([f"{len(small)} smaller terms", small["share"].sum(), np.nan, np.nan])
        shown += terms[is_rest][["term", "share", "low", "high"]].to_numpy().tolist()
        names, shares, low, high = zip(*shown, strict=True)
        names = tuple(
            {HIGHER: "three or more factors"}.get(n, n.replace(":", " with ")) for n in names
        )
        label = (
            f"Share of the variance of {style.metric_label(metric or 'lwd')}, with 95% intervals"
        )
        _bars(panel, names, shares, colours + ["#b5b5b5"] * (len(shown) - len(colours)), label)
        panel.hlines(range(len(names)), low, high, color="black", lw=1)
        for row, (share, end) in enumerate(zip(shares, np.fmax(shares, high), strict=True)):
            panel.annotate(
                f"{share:.1%}",
                (end, row),
                (4, 0),
                textcoords="offset points",
                va="center",
                size="small",
            )
        panel.margins(x=0.12)
        style.title(panel, name)
    style.note_costs(axes, tuning)
    return style.returned(axes)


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
    style.expect(study, "interaction", Study)
    refuse_unknown("factor", (x, hue), study.factors)
    if x == hue:
        raise WdesError("An interaction is between two factors. Name another as hue.")
    runs = crossed_runs(responses(study, metric), study.factors)[0]
    places = {level: n for n, level in enumerate(runs[x].unique())}
    groups = style.by_dataset(runs, dataset)
    axes = style.panels(ax, len(groups), (5.6, 3.8))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        for n, (level, some) in enumerate(rows.groupby(hue, sort=False)):
            by_seed = some.groupby(["seed", x], sort=False)["score"].mean().unstack(sort=False)
            low, high = np.transpose(
                [mean_interval(by_seed[k].dropna().to_numpy()) for k in by_seed]
            )
            xs, look = [places[k] for k in by_seed], style.line(n)
            panel.plot(
                xs,
                by_seed.mean(),
                marker="o",
                label=style.text(f"{hue}={style.level(level)}"),
                **look,
            )
            panel.vlines(xs, low, high, color=look["color"], lw=1)
        panel.set_xticks(range(len(places)), [style.text(style.level(level)) for level in places])
        panel.set(xlim=(-0.3, len(places) - 0.7), xlabel=style.text(x))
        panel.set_ylabel(f"Mean {style.metric_label(metric)}")
        style.title(panel, name)
    style.legend(axes, ax is None)
    style.note_costs(axes, study)
    return style.returned(axes)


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
    style.expect(path, "ablation_path", AblationPath)
    steps, datasets = path.steps, path.study.runs["dataset"].unique()
    (panel,) = style.panels(ax, 1, (6.8, 1.3 + 0.4 * len(steps)))
    rows, medians = np.arange(len(steps)), steps["median"].to_numpy()
    panel.plot(medians, rows, marker="o", color=style.COLOURS[0])
    panel.hlines(rows, steps["low"], steps["high"], color="black", lw=1)
    for row, end in enumerate(np.fmax(medians, steps["high"])):
        change = (
            f" ({medians[row] / medians[row - 1] - 1:+.0%})" if row and medians[row - 1] else ""
        )
        words = format_number(medians[row]) + change
        panel.annotate(
            words, (end, row), (7, 0), textcoords="offset points", va="center", size="small"
        )
    changes = [
        f"{name}={style.level(value)}" for name, value in steps[["setting", "value"]][1:].to_numpy()
    ]
    panel.set_yticks(rows, map(style.text, ["source", *(f"then {change}" for change in changes)]))
    label = f"Median {style.metric_label(path.metric)}" + (
        " over the source's" if len(datasets) > 1 else ""
    )
    panel.set(ylim=(len(steps) - 0.5, -0.5), xlabel=label)
    panel.margins(x=0.18)
    style.title(panel, datasets[0] if len(datasets) == 1 else f"{len(datasets)} datasets")
    style.note_costs([panel], path.study)
    return panel
