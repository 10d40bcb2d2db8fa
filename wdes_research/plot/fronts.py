"""Pareto fronts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.plot import style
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


def pareto(
    result: Result,
    objectives: list[str] | None = None,
    *,
    baselines: Mapping[str, Result] | None = None,
    ax: Any = None,
) -> Any:
    """A front with its knee, random splits, IPS and any other `baselines`.

    Two `objectives` are drawn as a plane, and more as parallel coordinates.
    """
    front = pd.DataFrame(result.front)
    refuse_unknown("objective", objectives or (), front.columns)
    front = front[list(objectives or front.columns)]
    if front.shape[1] < 2:
        raise WdesError("A front needs two or more objectives to be drawn.")
    (own,) = style.panels(ax)
    draw = _plane if front.shape[1] == 2 else _parallel
    label = style.text(f"{result.method}/{result.fitness}")
    draw(
        own,
        front,
        result.front.to_numpy().tolist().index(result.repeats[0].pick().values),
        _others(result, baselines),
        label,
    )
    return own
