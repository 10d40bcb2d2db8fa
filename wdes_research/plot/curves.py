"""Anytime curves: the best fitness, or the hypervolume, as a search goes on."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wdes_research.errors import WdesError
from wdes_research.fitness.specs import metric_specs
from wdes_research.plot import canvas
from wdes_research.plot.series import Series, in_columns, legend_of, one_each, series_of
from wdes_research.plot.sources import clock_of, courses_of, curves_of, joined
from wdes_research.problem.profile import LABELS
from wdes_research.results.table import format_number
from wdes_research.studies.analysis.labels import FEW
from wdes_research.studies.analysis.measures import OF_FITNESS
from wdes_research.studies.analysis.study import Study

POINTS = 300
NEAR = 0.35  # a reference line is drawn if it is within this share of the curves' span from them
REFERENCE_LABELS = {"random": "random (median)", "ips": "IPS", "bound": "lower bound"}
REFERENCE_DASHES = {"random": ":", "ips": "--", "bound": "-."}


def _quartiles(runs: pd.DataFrame) -> pd.DataFrame:
    """The quartiles of some runs at common values of x. A run keeps its last value once it ends."""
    grid = np.unique(np.concatenate(runs["xs"].tolist()))
    grid = grid[grid >= max(xs[0] for xs in runs["xs"])]
    grid = grid[np.unique(np.linspace(0, len(grid) - 1, POINTS).astype(int))]
    values = [ys[xs.searchsorted(grid, "right") - 1] for xs, ys in runs[["xs", "ys"]].to_numpy()]
    return pd.DataFrame(np.percentile(values, [25, 50, 75], axis=0).T, grid, ["low", "mid", "high"])


def _draw_curve(
    ax: Axes, curve: pd.DataFrame, series: Series, has_band: bool, in_steps: bool
) -> None:
    # The best so far holds until the next record; a slope would show gains before they came.
    look = {**series.look, "drawstyle": "steps-post" if in_steps else "default"}
    ax.plot(curve.index, curve["mid"], label=series.label, **look)
    if has_band:
        band: Any = {"step": "post" if in_steps else None, "alpha": 0.15, "linewidth": 0}
        ax.fill_between(curve.index, curve["low"], curve["high"], color=look["color"], **band)


def _as_point(series: Series) -> Series:
    """A run with one split is a dot, whose shape says what dashes would."""
    shape = canvas.marker(canvas.DASHES.index(series.look.get("linestyle", "-")))
    look = {"marker": shape, **series.look, "linestyle": "none", "markevery": None}
    return series._replace(look=look, keys={series.label: look})


def _set_y_range(ax: Axes, values: list[float], marks: dict[str, float]) -> set[str]:
    """Fill the axes with the curves. Returns the marks near them, and names the others."""
    values = [value for value in values if np.isfinite(value)] or [0.0]
    canvas.log_if_wide(ax, "y", values)
    scale = np.log if ax.get_yscale() == "log" else np.asarray
    low, high = scale([min(values), max(values)])
    reach = NEAR * (high - low) or np.inf
    near = {
        name: value
        for name, value in marks.items()
        if low - reach <= scale(max(value, 1e-300)) <= high + reach
    }
    shown = [*values, *near.values()]
    ends = scale(np.array([min(shown), max(shown)]))
    if ends[1] > ends[0]:
        ends = ends + np.array([-0.08, 0.08]) * (ends[1] - ends[0])
        ax.set_ylim(*(np.exp(ends) if scale is np.log else ends))
    far = {name: value for name, value in marks.items() if name not in near}
    above = []
    below = []
    for name, value in far.items():
        if value > max(values):
            above.append(f"↑ {name}: {format_number(value)}")
        elif value < min(values):
            below.append(f"↓ {name}: {format_number(value)}")
    canvas.name_distant_values(ax, above)
    canvas.name_distant_values(ax, below, "bottom")
    return set(near)


def _draw_panel(
    ax: Axes,
    runs: pd.DataFrame,
    curves: dict[str, pd.DataFrame],
    series: dict[str, Series],
    y: str,
    is_metric: bool,
) -> list[Series]:
    """Draw one panel's curves and reference lines, and return what was drawn.

    `curves` also holds the curves of the other panels that share this one's scale.
    """
    configs = [config for config in series if config in set(runs["config"])]
    single_points = {config for config in configs if len(curves[config]) == 1}
    references = {}
    if y in OF_FITNESS or is_metric:
        known = runs[runs["fitness"] == y] if is_metric else runs
        first_references: dict[str, list[float]] = next(iter(known["references"]), {})
        references = {name: values[0] for name, values in first_references.items()}
        lines = [curve for curve in curves.values() if len(curve) > 1] or list(curves.values())
        marks = {REFERENCE_LABELS[name]: value for name, value in references.items()}
        marks |= {
            series[config].label: curves[config]["mid"].iloc[0]
            for config in configs
            if config in single_points
        }
        values = np.concatenate([curve.to_numpy().ravel() for curve in lines]).tolist()
        near = _set_y_range(ax, values, marks)
        configs = [
            config
            for config in configs
            if config not in single_points or series[config].label in near
        ]
        references = {
            name: value for name, value in references.items() if REFERENCE_LABELS[name] in near
        }
    drawn = [
        _as_point(series[config]) if config in single_points else series[config]
        for config in configs
    ]
    in_steps = is_metric or y in ("best", "hypervolume")
    for config, one in zip(configs, drawn, strict=True):
        _draw_curve(ax, curves[config], one, _has_bands(runs, series), in_steps)
    for name, value in references.items():
        look: Any = {"color": "#909090", "linewidth": 0.8, "linestyle": REFERENCE_DASHES[name]}
        ax.axhline(value, label=REFERENCE_LABELS[name], **look)
        drawn.append(Series(REFERENCE_LABELS[name], look, {REFERENCE_LABELS[name]: look}))
    return drawn


def _has_bands(runs: pd.DataFrame, series: dict[str, Series]) -> bool:
    """Whether a panel's curves are few enough, and each has a colour for its band."""
    colours = [series[config].look["color"] for config in runs["config"].unique()]
    return len(colours) <= FEW and len(set(colours)) == len(colours)


def _y_label(source: Any, y: str, fitness: str, is_metric: bool) -> str:
    if is_metric:
        return f"{canvas.metric_label(y, source)} of the best split"
    label = canvas.metric_label(y, source)
    if label == canvas.text(y):
        label = canvas.text(y.replace("_", " ").capitalize())
    if y in OF_FITNESS:
        return f"{label} {canvas.metric_label(fitness.partition(' & ')[0], source)}"
    return label


def _series(source: Any, table: pd.DataFrame, y: str, hue: Any, col: Any) -> dict[str, Series]:
    if isinstance(source, Study):
        known = [
            name
            for name in (y, "lwd")
            if name in source.metrics and not source.records.lacking(name)
        ]
        return series_of(source, known[0] if known else "cost", hue, col)
    if hue or col:
        raise WdesError("hue and col name a study's factors. Leave them out for results.")
    return one_each({config: config for config in table["config"]})


def _with_panel_keys(table: pd.DataFrame, y: str) -> pd.DataFrame:
    """Add the columns `unit` and `problem`. Curves share a panel only if they agree in both.

    A fitness curve's unit is its fitness. Problems, such as those with different numbers of folds,
    are told apart by the values of their random splits.
    """
    problems = [repr(references.get("random")) for references in table["references"]]
    table = table.assign(unit=table["fitness"], problem=problems)
    if y == "hypervolume":  # a single split is rated on the objectives of the fronts
        is_front = table["fitness"].str.contains(" & ")
        for name in ("unit", "problem"):
            fronts = table[name].where(is_front).groupby(table["dataset"]).transform("first")
            table[name] = table[name].where(is_front, fronts).fillna("")
    return table if y in (*OF_FITNESS, "hypervolume") else table.assign(unit="", problem="")


def _curves(
    source: Any, plot: str, x: str, y: Any, hue: Any, col: Any, ax: Any, dataset: str | None
) -> Any:
    source = joined(source)
    spec = None if isinstance(y, str) else metric_specs(y)[0]
    y = "best" if y == "value" else str(spec or y)
    courses = courses_of(source, plot, y, spec)
    x = clock_of(courses, x)
    metrics = source.metrics if isinstance(source, Study) else list(LABELS)
    groups = canvas.by_dataset(curves_of(courses, x, y, metrics), dataset, source)
    table = _with_panel_keys(pd.concat(runs for _, runs in groups), y)
    series = _series(source, table, y, hue, col)
    is_metric = y not in ("hypervolume", *OF_FITNESS) and (
        y in (*LABELS, *table["fitness"]) or not any(y in run.history for run in courses)
    )
    panels = []
    for _, runs in table.groupby(["dataset", "unit", "problem"], sort=False):
        curves = {str(config): _quartiles(some) for config, some in runs.groupby("config")}
        panels += [(title, some, curves) for title, some in in_columns(runs, series)]
    columns = len({title for title, _, _ in panels})
    axes = canvas.panels(ax, len(panels), (6.4, 3.8), columns if columns > 1 else None)
    drawn = []
    said = None
    for panel, (title, runs, curves) in zip(axes, panels, strict=True):
        drawn += _draw_panel(panel, runs, curves, series, y, is_metric)
        seeds = runs.groupby("config")["seed"].nunique().max()
        how = "median and quartiles" if _has_bands(runs, series) else "medians"
        more = f", {title}" if title else ""
        if seeds > 1 and (how, seeds) != said:  # a title repeats nothing of the one before it
            more += f": {how} of {seeds} seeds"
        said = (how, seeds)
        canvas.title(panel, runs["dataset"].iloc[0], more, source)
        panel.set_xlabel(canvas.clock_label(x))
        panel.set_ylabel(_y_label(source, y, runs["fitness"].iloc[0], is_metric))
        panel.locator_params(axis="x", integer=x != "seconds")
    why = f"for lack of a curve of {canvas.word(y, source)}"
    if isinstance(source, Study):
        note = canvas.left_out(source, table, why, dataset)
    else:
        asked = [run.config for run in courses if dataset in (None, run.dataset)]
        note = canvas.not_shown((config for config in asked if config not in series), why)
    references = [one for one in drawn if one.label in REFERENCE_LABELS.values()]
    legend = legend_of(one for one in drawn if one not in references) | legend_of(references)
    return canvas.finish(axes, source, legend, note)


def convergence(
    source: Any,
    x: str = "cost",
    y: Any = "best",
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
    y : str or function, default "best"
        Any column of the history, a built-in metric, or the runs' fitness. Of a study, any
        fitness, whatever its runs minimised.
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
    return _curves(source, "convergence", x, y, hue, col, ax, dataset)


def hypervolume(source: Any, x: str = "cost", *, dataset: str | None = None, ax: Any = None) -> Any:
    """Draw the hypervolume of each run's front. Runs on one problem share a reference point.

    In a study, a search for one split counts as a front of one point.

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
    return _curves(source, "hypervolume", x, "hypervolume", None, None, ax, dataset)
