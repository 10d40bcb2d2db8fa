"""Pareto fronts."""

import itertools
import textwrap
from collections.abc import Mapping
from typing import Any

import moocore
import numpy as np
import pandas as pd
from deap.tools import HallOfFame
from matplotlib.axes import Axes

from wdes_research.errors import WdesError
from wdes_research.plot import canvas
from wdes_research.plot.points import chosen, label_plane, points_of, series_for
from wdes_research.plot.series import Series
from wdes_research.plot.sources import joined
from wdes_research.results.result import NO_CONFLICT, Result
from wdes_research.results.table import format_number


def _other_points(result: Result, baselines: Mapping[str, Result] | None) -> pd.DataFrame:
    """The points to show beside a result's front: its references, and the given baselines."""
    points = {
        "IPS" if name == "ips" else "random (median)": values
        for name, values in result.references.items()
    }
    for name, other in (baselines or {}).items():
        known = {**other.metrics, **dict(zip(other.objectives, other.values, strict=True))}
        lacking = [goal for goal in result.objectives if known.get(goal) is None]
        if lacking:
            raise WdesError(f"The baseline {name!r} has no {lacking[0]}. Run it with that fitness.")
        points[name] = [known[goal] for goal in result.objectives]  # type: ignore[misc]
    return pd.DataFrame(points, index=result.objectives).T.rename(canvas.text)


def _mark_near_ones(
    ax: Axes, front: pd.DataFrame, others: pd.DataFrame, looks: list[Any], source: Any = None
) -> None:
    """Mark the splits beside a front. Those that lie far from it are only named at the edge.

    The index of `others` holds their labels, as they are to be shown.
    """
    pair = list(front.columns[:2])
    corner = front[pair].max()
    ends = corner + np.maximum(np.ptp(front[pair], axis=0), 0.05 * corner.abs())
    is_near = (others[pair] <= ends).all(axis=1)
    far = []
    for (name, point), near, look in zip(others[pair].iterrows(), is_near, looks, strict=True):
        if near:
            ax.scatter(point.iloc[0], point.iloc[1], s=50, label=name, zorder=3, **look)
        else:
            far.append(f"↗ {name}: {', '.join(map(format_number, point))}")
    canvas.name_distant_values(ax, far)
    label_plane(ax, pd.concat([front, others[is_near]]), pair, source)


def _look(n: int) -> dict[str, Any]:
    """A colour and a marker. Their cycles differ in length, so no two pairs are alike."""
    turn, shape = divmod(n, len(canvas.COLOURS) * len(canvas.MARKERS))
    shape = turn * len(canvas.MARKERS) + shape % len(canvas.MARKERS)
    return {"color": canvas.line(n)["color"], "marker": canvas.marker(shape)}


def _draw_plane(
    ax: Axes, front: pd.DataFrame, knee: int | None, others: pd.DataFrame, label: str
) -> None:
    """Two objectives on the axes, and a third as the colour."""
    x, y, *third = front.columns
    if third:
        values = front[third[0]]
        norm = "log" if values.min() > 0 and values.max() > 4 * values.min() else None
        dots = ax.scatter(front[x], front[y], 34, values, cmap="viridis", norm=norm, label=label)
        bar = ax.figure.colorbar(dots, ax=ax, label=canvas.metric_label(third[0]))
        canvas.log_if_wide(bar.ax, "y", values)
    else:
        ordered = front.sort_values(x)
        ax.step(ordered[x], ordered[y].cummin(), where="post", color=canvas.COLOURS[0], lw=0.8)
        ax.scatter(front[x], front[y], s=18, color=canvas.COLOURS[0], label=label)
    if knee is not None:
        look: Any = {
            "marker": "*",
            "facecolor": "none" if third else canvas.COLOURS[1],
            "edgecolor": canvas.COLOURS[1],
        }
        ax.scatter(
            front[x][knee], front[y][knee], s=260 if third else 170, zorder=3, label="knee", **look
        )
    _mark_near_ones(ax, front, others, [_look(n + 2) for n in range(len(others))])


def _draw_single_point(ax: Axes, point: pd.Series) -> None:
    values = "\n".join(
        f"{canvas.metric_label(str(name))}: {format_number(value)}" for name, value in point.items()
    )
    words = textwrap.fill(NO_CONFLICT, 45)
    ax.text(0.5, 0.5, f"{words}\n\n{values}", ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()


def _draw_one_front(
    ax: Any, front: pd.DataFrame, knee: int | None, others: pd.DataFrame, label: str
) -> Any:
    (panel,) = canvas.panels(ax)
    if len(front) == 1:
        _draw_single_point(panel, front.iloc[0])
    elif front.shape[1] > 3:
        _draw_parallel_axes(panel, front, knee, others, label)
    else:
        _draw_plane(panel, front, knee, others, label)
    return canvas.finish([panel], legend=canvas.legend_of([panel]))


def _of_deap(members: HallOfFame, names: list[str] | None) -> pd.DataFrame:
    points = pd.DataFrame([tuple(member.fitness.values) for member in members]).drop_duplicates()
    names = names or [f"objective {n + 1}" for n in points.columns]
    if points.shape[1] < 2 or len(names) != points.shape[1]:
        raise WdesError(
            f"This front has {points.shape[1]} objectives. It needs two or more, and a name for "
            "each if objectives is given."
        )
    return points.set_axis(names, axis=1).reset_index(drop=True)


def _draw_parallel_axes(
    ax: Axes, front: pd.DataFrame, knee: int | None, others: pd.DataFrame, label: str
) -> None:
    values = pd.concat([front, others[front.columns]])
    low = values.min()
    high = values.max()
    is_log_scale = (low > 0) & (high > 4 * low)
    spread = np.where(is_log_scale, np.log(values.clip(lower=1e-300)), values)
    scaled = (spread - spread.min(axis=0)) / np.where(high > low, np.ptp(spread, axis=0), 1)
    lines = ax.plot(scaled[: len(front)].T, color=canvas.COLOURS[0], alpha=0.3, lw=0.9)
    lines[0].set_label(label)
    if knee is not None:
        ax.plot(scaled[knee], color=canvas.COLOURS[1], lw=2.5, label="knee")
    for n, name in enumerate(others.index):
        ax.plot(scaled[len(front) + n], "--", label=name, **_look(n + 2))
    for n, name in enumerate(front.columns):
        ax.vlines(n, 0, 1, color=canvas.GREY, lw=0.8)
        for height, value, side in ((1.03, high[name], "bottom"), (-0.03, low[name], "top")):
            ax.text(n, height, format_number(value), ha="center", va=side, fontsize=canvas.small())
    names = []
    for name in front.columns:
        scale = "\n(log scale)" if is_log_scale[name] else ""
        names.append(canvas.metric_label(name) + scale)
    ax.set_xticks(range(len(names)), names)
    ax.set(yticks=[], ylim=(-0.15, 1.15), xlim=(-0.3, len(names) - 0.7), ylabel="Lower is better")
    ax.spines[["left", "bottom"]].set_visible(False)


def _draw_several_fronts(
    ax: Axes, points: pd.DataFrame, names: list[str], series: dict[str, Series], source: Any
) -> None:
    """Draw each configuration's front. Of several seeds, that with the median hypervolume."""
    reference = points[names].max() + 0.1 * np.ptp(points[names], axis=0) + 1e-300
    looks = {config: _look(n) for n, config in enumerate(series)}
    median_fronts = {}
    for config, runs in points.groupby("config", sort=False):
        fronts = [run[names] for _, run in runs.groupby("seed")]
        fronts.sort(key=lambda front: moocore.hypervolume(front, ref=reference))
        median_fronts[str(config)] = fronts[len(fronts) // 2].sort_values(names)
    lines = {
        config: front for config, front in median_fronts.items() if len(front) > 1
    } or median_fronts
    for config, front in lines.items():
        x, y = front.to_numpy().T
        look = looks[config]
        ax.step(x, np.minimum.accumulate(y), where="post", **{**series[config].look, "lw": 0.8})
        ax.scatter(x, y, s=14 if len(x) > 1 else 50, label=series[config].label, zorder=3, **look)
    singles = [config for config in median_fronts if config not in lines]
    labels = [series[config].label for config in singles]
    others = pd.DataFrame([median_fronts[config].iloc[0] for config in singles], labels, names)
    _mark_near_ones(ax, pd.concat(lines.values()), others, list(map(looks.get, singles)), source)


def pareto(
    result: Any,
    objectives: list[str] | None = None,
    *,
    baselines: Mapping[str, Result] | None = None,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw a front with its knee and baselines, or several fronts together.

    A third objective is shown by colour, and more are drawn in parallel coordinates.

    Parameters
    ----------
    result : Study, Result, DEAP's ParetoFront, or a list or dict of results
        The runs to show.
    objectives : list of str, optional
        The objectives to show; all by default. For a `ParetoFront`, their names.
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
    if isinstance(result, Result):
        front = pd.DataFrame(result.front)
        knee = front.to_numpy().tolist().index(result.repeats[0].pick().values)
        front = front[chosen(list(front.columns), objectives)]
        label = canvas.text(canvas.label_of(result))
        return _draw_one_front(ax, front, knee, _other_points(result, baselines), label)
    if baselines:
        raise WdesError("baselines goes with one result. Put them among the results instead.")
    if isinstance(result, HallOfFame):
        front = _of_deap(result, objectives)
        return _draw_one_front(ax, front, None, front[:0], "front")
    source = joined(result)
    points, names = points_of(source, "pareto")
    groups = canvas.by_dataset(points, dataset, source)
    series = series_for(source, points)
    pairs = list(itertools.combinations(chosen(names, objectives), 2))
    axes = canvas.panels(ax, len(groups) * len(pairs), columns=3 if len(pairs) > 1 else None)
    for panel, ((name, rows), pair) in zip(axes, itertools.product(groups, pairs), strict=True):
        _draw_several_fronts(panel, rows, list(pair), series, source)
        seeds = rows["seed"].nunique()
        canvas.title(panel, name, f": the median run of {seeds}" if seeds > 1 else "", source)
    note = canvas.left_out(source, points, "for lack of these objectives", dataset)
    return canvas.finish(axes, source, canvas.legend_of(axes), note)
