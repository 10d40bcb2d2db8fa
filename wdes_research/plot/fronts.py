"""Pareto fronts."""

import itertools
from collections.abc import Mapping
from typing import Any

import moocore
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wdes_research.errors import WdesError
from wdes_research.plot import style
from wdes_research.plot.points import chosen, label_plane, points_of
from wdes_research.results.result import Result
from wdes_research.results.table import figure

MARKERS = "s^DvP<>"


def _others(result: Result, baselines: Mapping[str, Result] | None) -> pd.DataFrame:
    points = {"IPS" if n == "ips" else "random (median)": v for n, v in result.references.items()}
    for name, other in (baselines or {}).items():
        known = {**other.metrics, **dict(zip(other.objectives, other.values, strict=True))}
        if lacking := [goal for goal in result.objectives if known.get(goal) is None]:
            raise WdesError(f"The baseline {name!r} has no {lacking[0]}. Run it with that fitness.")
        points[name] = [known[goal] for goal in result.objectives]  # type: ignore[misc]
    return pd.DataFrame(points, index=result.objectives).T


def _plane(ax: Axes, front: pd.DataFrame, knee: int, others: pd.DataFrame, label: str) -> None:
    x, y = front.columns
    ordered = front.sort_values(x)
    ax.step(ordered[x], ordered[y].cummin(), where="post", color=style.COLOURS[0], lw=0.8)
    ax.scatter(front[x], front[y], s=18, color=style.COLOURS[0], label=label)
    ax.scatter(
        front[x][knee],
        front[y][knee],
        s=170,
        marker="*",
        color=style.COLOURS[1],
        zorder=3,
        label="knee",
    )
    for n, (name, point) in enumerate(others.iterrows()):
        colour, marker = style.line(n + 2)["color"], MARKERS[n % len(MARKERS)]
        ax.scatter(point[x], point[y], marker=marker, color=colour, label=style.text(name))
    for which, name in (("x", x), ("y", y)):
        style.log_if_wide(ax, which, [*front[name], *others[name]])
    ax.set(xlabel=style.metric_label(x), ylabel=style.metric_label(y))
    ax.legend(fontsize="small")


def _parallel(ax: Axes, front: pd.DataFrame, knee: int, others: pd.DataFrame, label: str) -> None:
    values = pd.concat([front, others[front.columns]])
    low, high = values.min(), values.max()
    logged = (low > 0) & (high > 4 * low)
    spread = np.where(logged, np.log(values.clip(lower=1e-300)), values)
    scaled = (spread - spread.min(axis=0)) / np.where(high > low, np.ptp(spread, axis=0), 1)
    lines = ax.plot(scaled[: len(front)].T, color=style.COLOURS[0], alpha=0.3, lw=0.9)
    lines[0].set_label(label)
    ax.plot(scaled[knee], color=style.COLOURS[1], lw=2.5, label="knee")
    for n, name in enumerate(others.index):
        look = {"color": style.line(n + 2)["color"], "marker": MARKERS[n % len(MARKERS)]}
        ax.plot(scaled[len(front) + n], "--", label=style.text(name), **look)
    for n, name in enumerate(front.columns):
        ax.vlines(n, 0, 1, color=style.GREY, lw=0.8)
        for height, value, side in ((1.03, high[name], "bottom"), (-0.03, low[name], "top")):
            ax.text(n, height, figure(value), ha="center", va=side, fontsize="small")
    names = [style.metric_label(n) + ("\n(log scale)" if logged[n] else "") for n in front.columns]
    ax.set_xticks(range(len(names)), names)
    ax.set(yticks=[], ylim=(-0.12, 1.12), xlim=(-0.3, len(names) - 0.7), ylabel="Lower is better")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.legend(
        fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3
    )


def _several(ax: Axes, points: pd.DataFrame, names: list[str], order: list[str]) -> None:
    """Each configuration's front; of several seeds, the run in the middle by hypervolume."""
    reference = points[names].max() + 0.1 * np.ptp(points[names], axis=0) + 1e-300
    for config, runs in points.groupby("config", sort=False):
        n, fronts = order.index(str(config)), [own[names] for _, own in runs.groupby("seed")]
        fronts.sort(key=lambda own: moocore.hypervolume(own, ref=reference))
        x, y = fronts[len(fronts) // 2].sort_values(names).to_numpy().T
        colour, marker = style.line(n)["color"], ("o" + MARKERS)[n % (len(MARKERS) + 1)]
        ax.step(x, np.minimum.accumulate(y), where="post", color=colour, lw=0.8)
        size = 14 if len(x) > 1 else 50
        ax.scatter(x, y, s=size, marker=marker, color=colour, label=style.text(config), zorder=3)


def pareto(
    result: Any,
    objectives: list[str] | None = None,
    *,
    baselines: Mapping[str, Result] | None = None,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw a front with its knee and baselines, or several fronts together.

    Three or more objectives are drawn in parallel coordinates.

    Parameters
    ----------
    result : Study, Result, or a list or dict of results
        The runs to show.
    objectives : list of str, optional
        The objectives to show; all by default.
    baselines : dict of Result, optional
        Further splits to mark.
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
    >>> wdes.plot.pareto(study).figure.savefig("figure.png")
    """
    if not isinstance(result, Result):
        if baselines:
            raise WdesError("baselines goes with one result. Put them among the results instead.")
        points, names = points_of(result, "pareto")
        groups, order = style.by_dataset(points, dataset), list(points["config"].unique())
        pairs = list(itertools.combinations(chosen(names, objectives), 2))
        axes = style.panels(ax, len(groups) * len(pairs))
        for own, ((name, rows), pair) in zip(axes, itertools.product(groups, pairs), strict=True):
            _several(own, rows, list(pair), order)
            seeds = rows["seed"].nunique()
            label_plane(own, rows, pair)
            style.title(own, name, f": the median run of {seeds}" if seeds > 1 else "")
        style.legend(axes, ax is None)
        return style.returned(axes)
    front = pd.DataFrame(result.front)
    knee = front.to_numpy().tolist().index(result.repeats[0].pick().values)
    front = front[chosen(list(front.columns), objectives)]
    (own,) = style.panels(ax)
    draw = _plane if front.shape[1] == 2 else _parallel
    draw(
        own,
        front,
        knee,
        _others(result, baselines),
        style.text(f"{result.method}/{result.fitness}"),
    )
    return own
