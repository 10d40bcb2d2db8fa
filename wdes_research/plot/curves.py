"""Anytime curves: the best fitness, or the hypervolume, as a search goes on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wdes_research.errors import WdesError, unknown
from wdes_research.plot import style
from wdes_research.results.result import Result
from wdes_research.results.study import Study

CLOCKS = ("generation", "evaluations", "seconds", "deltas")
POINTS = 300
References = dict[tuple[str, str], dict[str, list[float]]]


def _tidy(source: Any) -> tuple[pd.DataFrame, References]:
    """Histories with the columns dataset, fitness, config and seed, and each one's references."""
    if isinstance(source, Study):
        return pd.DataFrame(source.histories), source.references
    source = [source] if isinstance(source, Result) else source
    named = source.items() if isinstance(source, Mapping) else [(None, r) for r in source]
    frames, references = [], {}
    for n, (name, result) in enumerate(named):
        config = f"{result.method}/{result.fitness}" if name is None else str(name)
        dataset = result.scorecard.dataset
        keys = {"dataset": dataset, "fitness": result.fitness, "config": config, "seed": n}
        frames.append(result.history.assign(**keys))
        if (dataset, config) not in references:
            references[dataset, config] = result.references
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
    drawn: list[float] = []
    for config, own in runs.groupby("config", sort=False):
        curve, look = _quartiles(own, x, y), style.line(order.index(str(config)))
        marker = "o" if len(curve) == 1 else None
        ax.plot(curve.index, curve["mid"], label=style.text(config), marker=marker, **look)
        ax.fill_between(
            curve.index, curve["low"], curve["high"], color=look["color"], alpha=0.15, lw=0
        )
        drawn += curve["mid"].tolist()
    ax.set_xlabel(x.capitalize())
    ax.locator_params(axis="x", integer=x != "seconds")
    return drawn


def _references(ax: Axes, references: dict[str, list[float]]) -> list[float]:
    names = {"random": "random (median)", "ips": "IPS", "bound": "lower bound"}
    for (name, label), dashes in zip(names.items(), ((1, 2), (5, 2), (6, 2, 1, 2)), strict=True):
        if name in references:
            ax.axhline(references[name][0], color=style.GREY, lw=1, dashes=dashes, label=label)
    return [values[0] for values in references.values()]


def _curves(source: Any, x: str, y: str, ax: Any, dataset: str | None) -> Any:
    x = "generation" if x == "generations" else x
    if x not in CLOCKS:
        raise unknown("x axis", x, CLOCKS)
    table, references = _tidy(source)
    if y not in table or table[y].isna().all():
        raise WdesError(f"These runs have no {y}. It is recorded by the method 'nsga2'.")
    if dataset is not None and dataset not in set(table["dataset"]):
        raise unknown("dataset", dataset, table["dataset"].unique())
    table = table[table[y].notna() & (dataset is None or table["dataset"] == dataset)]
    # Different fitness functions have different units, so each gets its own panel.
    # So does each problem, such as another number of folds, which has other reference lines.
    lines = {key: repr(own.get("random")) for key, own in references.items()}
    table = table.assign(
        problem=[lines[k] for k in zip(table["dataset"], table["config"], strict=True)]
    )
    groups = list(table.groupby(["dataset", "fitness", "problem"], sort=False))
    entries = max(runs["config"].nunique() for _, runs in groups)
    axes = style.panels(ax, len(groups), (6.4, 3.6 + 0.2 * entries * (entries > 4)))
    for own, (keys, runs) in zip(axes, groups, strict=True):
        name, fitness, _ = map(str, keys)
        drawn = _draw(own, runs, x, y, list(table["config"].unique()))
        seeds = runs.groupby("config")["seed"].nunique().max()
        spread = f": median and quartiles of {seeds} seeds" if seeds > 1 else ""
        own.set_title(
            style.text(name.replace("\\", "/").rpartition("/")[2]) + spread, fontsize="medium"
        )
        if y == "best":
            drawn += _references(own, references[name, runs["config"].iloc[0]])
            style.log_if_wide(own, "y", drawn)
            own.set_ylabel(f"Best {style.metric_label(fitness.partition(' & ')[0])}")
        else:
            own.set_ylabel("Hypervolume")
        place: Any = {"loc": "upper left", "bbox_to_anchor": (0, -0.18)} if entries > 4 else {}
        own.legend(fontsize="small", frameon=not place, framealpha=0.9, edgecolor="white", **place)
    return style.returned(axes)


def convergence(
    source: Any, x: str = "evaluations", *, dataset: str | None = None, ax: Any = None
) -> Any:
    """The best fitness so far, of a study, a result, or a list or dict of results.

    `x` is "generation", "evaluations", "seconds" or "deltas". The baselines and the lower bound
    are drawn as lines.
    """
    return _curves(source, x, "best", ax, dataset)


def hypervolume(
    source: Any, x: str = "generation", *, dataset: str | None = None, ax: Any = None
) -> Any:
    """The hypervolume of NSGA-II's archive; runs on one problem share their reference point."""
    return _curves(source, x, "hypervolume", ax, dataset)
