"""Anytime curves: the best fitness, or the hypervolume, as a search goes on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from deap.tools import Logbook
from matplotlib.axes import Axes

from wdes_research.errors import WdesError, unknown
from wdes_research.plot import style
from wdes_research.results.result import Result
from wdes_research.results.study import Study
from wdes_research.results.table import figure
from wdes_research.results.targets import CLOCKS

POINTS = 300
NEAR = 0.35  # a reference line is drawn if it is within this share of the curves' span from them
NAMES = {"random": "random (median)", "ips": "IPS", "bound": "lower bound"}
DASHES = {"random": (1, 2), "ips": (5, 2), "bound": (6, 2, 1, 2)}
References = dict[tuple[str, str], dict[str, list[float]]]


def _of_logbook(logbook: Logbook) -> pd.DataFrame:
    """DEAP's records under our names. Of a statistic with several objectives, the first."""
    chapters = [pd.DataFrame(list(own)) for own in (logbook, *logbook.chapters.values())]
    frame = pd.concat(chapters, axis=1)
    frame = frame.loc[:, ~frame.columns.duplicated()].map(lambda cell: np.ravel(cell)[0])
    frame["generation"] = frame.get("gen", frame.index)
    for name in {"nevals", "evals"} & set(frame.columns):
        frame["evaluations"] = frame[name].cumsum()
    return frame.assign(best=frame["min"].cummin()) if "min" in frame else frame


def _tidy(source: Any, plot: str) -> tuple[pd.DataFrame, References]:
    """Histories with the columns dataset, fitness, config and seed, and each one's references."""
    if isinstance(source, Study):
        return pd.DataFrame(source.histories), source.references
    if not isinstance(source, Mapping | list | tuple) or isinstance(source, Logbook) or not source:
        source = [source]
    named = source.items() if isinstance(source, Mapping) else [(None, r) for r in source]
    frames, references = [], {}
    for n, (name, own) in enumerate(named):
        style.expect(own, plot, Result, Logbook, *[Study] * (not isinstance(own, Study)))
        if isinstance(own, Logbook):
            keys = {"dataset": "", "fitness": "fitness", "config": str(name or "logbook")}
        else:
            config = style.label_of(own) if name is None else str(name)
            keys = {"dataset": own.scorecard.dataset, "fitness": own.fitness, "config": config}
        history = _of_logbook(own) if isinstance(own, Logbook) else own.history
        frames.append(history.assign(**keys, seed=n))
        if (key := (keys["dataset"], keys["config"])) not in references:
            references[key] = getattr(own, "references", {})
    return pd.concat(frames), references


def _quartiles(runs: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """Over seeds, at common values of x. A run that has ended keeps its last value."""
    each = [run for _, run in runs.groupby("seed")]
    grid = np.unique(runs[x])
    grid = grid[grid >= max(run[x].iloc[0] for run in each)]
    grid = grid[np.unique(np.linspace(0, len(grid) - 1, POINTS).astype(int))]
    values = [run[y].to_numpy()[run[x].searchsorted(grid, "right") - 1] for run in each]
    return pd.DataFrame(np.percentile(values, [25, 50, 75], axis=0).T, grid, ["low", "mid", "high"])


def _draw(ax: Axes, runs: pd.DataFrame, x: str, y: str, order: list[str]) -> list[float]:
    """Returns the values that the axes must show: those of the curves, but not lone points."""
    curves = {str(c): _quartiles(own, x, y) for c, own in runs.groupby("config", sort=False)}
    for config, curve in curves.items():
        look, marker = style.line(order.index(config)), "o" if len(curve) == 1 else None
        # The best so far holds until the next record; a slope would show gains before they came.
        step: Any = "post" if y in ("best", "hypervolume") else None
        look |= {"marker": marker, "drawstyle": "steps-post" if step else "default"}
        ax.plot(curve.index, curve["mid"], label=style.text(config), **look)
        band = curve["low"], curve["high"]
        ax.fill_between(curve.index, *band, step=step, color=look["color"], alpha=0.15, lw=0)
    ax.set_xlabel(x.capitalize())
    ax.locator_params(axis="x", integer=x != "seconds")
    shown = [own for own in curves.values() if len(own) > 1] or curves.values()
    return [value for own in shown for value in own.to_numpy().ravel()]


def _frame(ax: Axes, values: list[float], references: dict[str, list[float]]) -> None:
    """Fill the axes with the curves. What lies far from them is named at the edge."""
    style.log_if_wide(ax, "y", values)
    scale = np.log if ax.get_yscale() == "log" else np.asarray
    low, high = scale(min(values)), scale(max(values))
    reach = NEAR * (high - low) or np.inf
    marks = {NAMES[name]: own[0] for name, own in references.items()}
    marks |= {
        str(own.get_label()): np.ravel(own.get_ydata())[0]
        for own in ax.lines
        if np.size(own.get_ydata()) == 1
    }
    near = [own for own in marks.values() if low - reach <= scale(max(own, 1e-300)) <= high + reach]
    for name, own in references.items():
        ax.axhline(own[0], color=style.GREY, lw=1, dashes=DASHES[name], label=NAMES[name])
    ends = scale(np.array([min(values + near), max(values + near)]))
    if ends[1] > ends[0]:
        ends = ends + np.array([-0.08, 0.08]) * (ends[1] - ends[0])
        ax.set_ylim(*(np.exp(ends) if scale is np.log else ends))
    for arrow, height, side in (("↑", 0.99, "top"), ("↓", 0.01, "bottom")):
        far = {
            n: v for n, v in marks.items() if v not in near and (v > max(values)) == (side == "top")
        }
        words = "   ".join(f"{arrow} {name}: {figure(value)}" for name, value in far.items())
        ax.text(
            0.99,
            height,
            words,
            ha="right",
            va=side,
            transform=ax.transAxes,
            size="small",
            c=style.GREY,
        )


def _curves(source: Any, plot: str, x: str, y: str, ax: Any, dataset: str | None) -> Any:
    x = "generation" if x == "generations" else x
    if x not in CLOCKS:
        raise unknown("x axis", x, CLOCKS)
    table, references = _tidy(source, plot)
    x = "generation" if x == "evaluations" and x not in table else x
    if y == "hypervolume" and y not in table:
        raise WdesError(f"These runs have no {y}. It is recorded by methods such as 'nsga2'.")
    recorded = (
        table.select_dtypes("number")
        .dropna(axis=1, how="all")
        .columns.drop("seed", errors="ignore")
    )
    for name in {x, y} - set(recorded):
        hint = " A logbook needs the statistic 'min' for it." if name == "best" else ""
        raise WdesError(f"{unknown('column of the history', name, recorded)}{hint}")
    table = pd.concat(own for _, own in style.by_dataset(table, dataset))
    order, table = list(table["config"].unique()), table[table[y].notna()]
    # Different fitness functions have different units, so each gets its own panel.
    # So does each problem, such as another number of folds, which has other reference lines.
    in_units = y in ("best", "generation_best", "median", "worst", "hypervolume")
    lines = {key: repr(own.get("random")) * in_units for key, own in references.items()}
    problems = [lines[key] for key in zip(table["dataset"], table["config"], strict=True)]
    table = table.assign(problem=problems, fitness=table["fitness"] if in_units else "")
    groups = list(table.groupby(["dataset", "fitness", "problem"], sort=False))
    axes = style.panels(ax, len(groups), (6.4, 3.8))
    for own, (keys, runs) in zip(axes, groups, strict=True):
        name, fitness, _ = map(str, keys)
        drawn = _draw(own, runs, x, y, order)
        seeds = runs.groupby("config")["seed"].nunique().max()
        style.title(own, name, f": median and quartiles of {seeds} seeds" if seeds > 1 else "")
        label = y.replace("_", " ").capitalize()
        if in_units and y != "hypervolume":
            _frame(own, drawn, references[name, runs["config"].iloc[0]])
            label = f"{label} {style.metric_label(fitness.partition(' & ')[0])}"
        own.set_ylabel(label)
    style.legend(axes, ax is None)
    return style.returned(axes)


def convergence(
    source: Any,
    x: str = "evaluations",
    y: str = "best",
    *,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the course of searches, with the baselines and the lower bound.

    Parameters
    ----------
    source : Study, Result, Logbook, or a list or dict of them
        The runs. Several of one configuration show as their median and quartiles.
    x : str, default "evaluations"
        The budget on the x axis: "generation", "evaluations", "seconds" or "deltas".
    y : str, default "best"
        Any column of the history.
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
    return _curves(source, "convergence", x, y, ax, dataset)


def hypervolume(
    source: Any, x: str = "generation", *, dataset: str | None = None, ax: Any = None
) -> Any:
    """Draw the hypervolume of each run's front. Runs on one problem share a reference point.

    Parameters
    ----------
    source : Study, Result, or a list or dict of results
        The runs to show.
    x : str, default "generation"
        The budget on the x axis: "generation", "evaluations", "seconds" or "deltas".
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
    return _curves(source, "hypervolume", x, "hypervolume", ax, dataset)
