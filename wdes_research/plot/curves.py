"""Anytime curves: the best fitness, or the hypervolume, as a search goes on."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wdes_research.errors import WdesError
from wdes_research.plot import style
from wdes_research.plot.grouping import Series, in_columns, one_each, series_of
from wdes_research.plot.sources import clock_of, courses_of, curves_of
from wdes_research.problem.profile import LABELS
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.study import Study

POINTS = 300
NEAR = 0.35  # a reference line is drawn if it is within this share of the curves' span from them
NAMES = {"random": "random (median)", "ips": "IPS", "bound": "lower bound"}
DASHES = {"random": (1, 2), "ips": (5, 2), "bound": (6, 2, 1, 2)}
OF_FITNESS = ("best", "generation_best", "median", "worst")  # columns in the fitness's own unit


def _quartiles(runs: pd.DataFrame) -> pd.DataFrame:
    """Over seeds, at common values of x. A run that has ended keeps its last value."""
    grid = np.unique(np.concatenate(runs["xs"].tolist()))
    grid = grid[grid >= max(xs[0] for xs in runs["xs"])]
    grid = grid[np.unique(np.linspace(0, len(grid) - 1, POINTS).astype(int))]
    values = [ys[xs.searchsorted(grid, "right") - 1] for xs, ys in runs[["xs", "ys"]].to_numpy()]
    return pd.DataFrame(np.percentile(values, [25, 50, 75], axis=0).T, grid, ["low", "mid", "high"])


def _draw(ax: Axes, curve: pd.DataFrame, series: Series, is_alone: bool, in_steps: bool) -> None:
    """A configuration that shares its look with others gets a thin line, and no band."""
    # The best so far holds until the next record; a slope would show gains before they came.
    look = {**series.look, "drawstyle": "steps-post" if in_steps else "default"}
    look |= {"marker": "o" if len(curve) == 1 else None, "lw": 1.5 if is_alone else 0.9}
    ax.plot(curve.index, curve["mid"], label=series.label, **look)
    if is_alone:
        band, step = (curve["low"], curve["high"]), "post" if in_steps else None
        ax.fill_between(curve.index, *band, step=step, color=look["color"], alpha=0.15, lw=0)  # type: ignore[arg-type]


def _frame(ax: Axes, values: list[float], marks: dict[str, float]) -> set[str]:
    """Fill the axes with the curves. Returns the marks near them, and names the others."""
    values = [value for value in values if np.isfinite(value)] or [0.0]
    style.log_if_wide(ax, "y", values)
    scale = np.log if ax.get_yscale() == "log" else np.asarray
    low, high = scale(min(values)), scale(max(values))
    reach = NEAR * (high - low) or np.inf
    near = {k: v for k, v in marks.items() if low - reach <= scale(max(v, 1e-300)) <= high + reach}
    shown = [*values, *near.values()]
    ends = scale(np.array([min(shown), max(shown)]))
    if ends[1] > ends[0]:
        ends = ends + np.array([-0.08, 0.08]) * (ends[1] - ends[0])
        ax.set_ylim(*(np.exp(ends) if scale is np.log else ends))
    far = {name: value for name, value in marks.items() if name not in near}
    style.name_far_ones(
        ax, [f"↑ {k}: {format_number(v)}" for k, v in far.items() if v > max(values)]
    )
    style.name_far_ones(
        ax, [f"↓ {k}: {format_number(v)}" for k, v in far.items() if v < min(values)], 0.01
    )
    return set(near)


def _panel(
    ax: Axes, runs: pd.DataFrame, curves: dict[str, pd.DataFrame], series: dict[str, Series], y: str
) -> None:
    """`curves` also holds those of the columns beside this panel, which share its scale."""
    configs, references = [c for c in series if c in set(runs["config"])], {}
    drawn = configs
    if y in (*OF_FITNESS, *LABELS):
        known = runs[runs["fitness"] == y] if y in LABELS else runs
        references = {
            name: values[0] for name, values in next(iter(known["references"]), {}).items()
        }
        lines = [curve for curve in curves.values() if len(curve) > 1] or list(curves.values())
        points = {series[c].label: curves[c]["mid"].iloc[0] for c in configs if len(curves[c]) == 1}
        marks = {NAMES[name]: value for name, value in references.items()} | points
        near = _frame(
            ax, np.concatenate([curve.to_numpy().ravel() for curve in lines]).tolist(), marks
        )
        drawn = [c for c in configs if len(curves[c]) > 1 or series[c].label in near]
        references = {name: value for name, value in references.items() if NAMES[name] in near}
    labels = [series[config].label for config in configs]
    for config in drawn:
        is_alone = labels.count(series[config].label) == 1
        _draw(ax, curves[config], series[config], is_alone, y in ("best", "hypervolume", *LABELS))
    for name, value in references.items():
        ax.axhline(value, color=style.GREY, lw=1, dashes=DASHES[name], label=NAMES[name])


def _y_label(y: str, fitness: str) -> str:
    if y in LABELS:
        return f"{style.metric_label(y)} of the best split"
    label = y.replace("_", " ").capitalize()
    return (
        f"{label} {style.metric_label(fitness.partition(' & ')[0])}" if y in OF_FITNESS else label
    )


def _curves(
    source: Any, plot: str, x: str, y: str, factors: tuple[Any, Any], ax: Any, dataset: str | None
) -> Any:
    courses = courses_of(source, plot)
    x = clock_of(courses, x)
    table = pd.concat(runs for _, runs in style.by_dataset(curves_of(courses, x, y), dataset))
    if isinstance(source, Study):
        series = series_of(source, y if y in source.runs else "lwd", *factors)
    elif any(factors):
        raise WdesError("hue and col name a study's factors. Leave them out for results.")
    else:
        series = one_each(list(table["config"].unique()))
    # Different fitness functions have different units, so each gets its own panel.
    # So does each problem, such as another number of folds, which has other reference lines.
    in_units = y in (*OF_FITNESS, "hypervolume")
    table["unit"] = table["fitness"] if in_units else ""
    table["problem"] = [
        repr(known.get("random")) if in_units else "" for known in table["references"]
    ]
    panels = []
    for _, runs in table.groupby(["dataset", "unit", "problem"], sort=False):
        curves = {str(config): _quartiles(some) for config, some in runs.groupby("config")}
        panels += [(title, some, curves) for title, some in in_columns(runs, series)]
    columns = max(2, len({title for title, _, _ in panels}))
    axes = style.panels(ax, len(panels), (6.4 if columns < 3 else 4.4, 3.8), min(columns, 4))
    for panel, (title, runs, curves) in zip(axes, panels, strict=True):
        _panel(panel, runs, curves, series, y)
        seeds = runs.groupby("config")["seed"].nunique().max()
        how = (
            "medians"
            if any(one.column for one in series.values()) or len(curves) > 8
            else "median and quartiles"
        )
        more = (f", {title}" if title else "") + (f": {how} of {seeds} seeds" if seeds > 1 else "")
        style.title(panel, runs["dataset"].iloc[0], style.text(more))
        panel.set(xlabel=style.clock_label(x), ylabel=_y_label(y, runs["fitness"].iloc[0]))
        panel.locator_params(axis="x", integer=x != "seconds")
    style.legend(axes, ax is None)
    style.note_costs(axes, source)
    return style.returned(axes)


def convergence(
    source: Any,
    x: str = "cost",
    y: str = "best",
    *,
    hue: str | None = None,
    col: str | None = None,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the course of searches, with the baselines and the lower bound.

    Parameters
    ----------
    source : Study, Result, Logbook, or a list or dict of them
        The runs. Several of one configuration show as their median and quartiles.
    x : str, default "cost"
        The budget on the x axis: "cost", "generation", "evaluations", "seconds" or "deltas".
    y : str, default "best"
        Any column of the history; or a built-in metric, whatever the runs minimised.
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
    >>> wdes.plot.convergence(study).figure.savefig("figure.png")
    """
    return _curves(source, "convergence", x, y, (hue, col), ax, dataset)


def hypervolume(source: Any, x: str = "cost", *, dataset: str | None = None, ax: Any = None) -> Any:
    """Draw the hypervolume of each run's front. Runs on one problem share a reference point.

    Parameters
    ----------
    source : Study, Result, or a list or dict of results
        The runs to show.
    x : str, default "cost"
        The budget on the x axis: "cost", "generation", "evaluations", "seconds" or "deltas".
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
    >>> options = {"evaluations": 100, "local_search": False, "seeds": 2, "jobs": 1}
    >>> study = wdes.ablate(data, 2, method="nsga2", **options)
    >>> wdes.plot.hypervolume(study).figure.savefig("figure.png")
    """
    return _curves(source, "hypervolume", x, "hypervolume", (None, None), ax, dataset)
