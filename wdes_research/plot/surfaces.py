"""Attainment surfaces: what a share of the runs reach."""

from collections.abc import Sequence
from typing import Any

import moocore
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.plot import canvas
from wdes_research.plot.points import chosen, label_plane, points_of, series_for
from wdes_research.plot.series import Series
from wdes_research.plot.sources import joined
from wdes_research.studies.analysis.study import Study

CELLS = 300


def _height(points: Array, xs: Array) -> Array:
    """The least second objective among the points that are no worse than each x in the first."""
    points = points[np.argsort(points[:, 0])]
    least = np.append(np.inf, np.minimum.accumulate(points[:, 1]))
    return least[np.searchsorted(points[:, 0], xs, "right")]


def _draw_surfaces(
    ax: Axes, runs: pd.DataFrame, pair: list[str], end: Array, series: Series, band: bool
) -> None:
    runs = runs.sort_values("seed")
    run_numbers, _ = pd.factorize(runs["seed"])
    attained = moocore.eaf(runs[pair].to_numpy(float), run_numbers, percentiles=[25, 50, 75])
    xs = np.unique([*attained[:, 0], end[0]])
    low, mid, high = (
        np.minimum(_height(attained[np.isclose(attained[:, 2], level), :2], xs), end[1])
        for level in (25, 50, 75)
    )
    start = int(np.argmax(mid < end[1]))
    look = series.look
    ax.step(
        [xs[start], *xs[start:]], [end[1], *mid[start:]], where="post", label=series.label, **look
    )
    if band:
        ax.fill_between(xs, low, high, step="post", color=look["color"], alpha=0.15, lw=0)


def _draw_difference(
    ax: Axes, points: pd.DataFrame, pair: list[str], end: Array, compared: dict[str, Series]
) -> None:
    xs, ys = (
        np.unique([*np.quantile(points[name], np.linspace(0, 1, CELLS), method="nearest"), last])
        for name, last in zip(pair, end, strict=True)
    )
    shares = []
    for config in compared:
        runs = points[points["config"] == config].groupby("seed")
        heights = np.array([_height(front[pair].to_numpy(float), xs[:-1]) for _, front in runs])
        shares.append((heights[:, None] <= ys[:-1, None]).mean(axis=0))
    mesh = ax.pcolormesh(
        xs, ys, shares[0] - shares[1], cmap="RdBu", vmin=-1, vmax=1, rasterized=True
    )
    label = f"Runs that reach it: {' less '.join(one.label for one in compared.values())}"
    ax.figure.colorbar(mesh, ax=ax, label=label, format=PercentFormatter(1))


def attainment(
    source: Any,
    objectives: list[str] | None = None,
    *,
    difference: Sequence[str] | None = None,
    dataset: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the front that half of each configuration's runs reach, in a band from 25% to 75%.

    Parameters
    ----------
    source : Study, Result, or a list or dict of results
        The runs to show.
    objectives : list of str, optional
        The objectives to show; all by default.
    difference : (str, str), optional
        Two configurations, to show where one reaches more often than the other.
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
    >>> wdes.plot.attainment(study).figure.savefig("figure.png")
    """
    source = joined(source)
    points, names = points_of(source, "attainment")
    pair = chosen(names, objectives)
    series = series_for(source, points)
    if len(pair) != 2 or (difference is not None and len(set(difference)) != 2):
        raise WdesError("Attainment is drawn for two objectives, and a difference for two configs.")
    note = canvas.left_out(source, points, "for lack of these objectives", dataset)
    if difference:
        if isinstance(source, Study):
            difference = list(map(source.records.labels.find, difference))
        refuse_unknown("configuration", difference, points["config"].unique())
        points = points[points["config"].isin(difference)]
        note = ""
    groups = canvas.by_dataset(points, dataset, source)
    axes = canvas.panels(ax, len(groups))
    for panel, (name, rows) in zip(axes, groups, strict=True):
        values = rows[pair].to_numpy(float)
        end = values.max(axis=0) + 0.05 * np.ptp(values, axis=0) + 1e-12
        if difference:
            _draw_difference(
                panel, rows, pair, end, {config: series[config] for config in difference}
            )
        for config, runs in rows.groupby("config", sort=False):
            _draw_surfaces(panel, runs, pair, end, series[str(config)], not difference)
        label_plane(panel, rows, pair, source)
        panel.set(xlim=(None, end[0]), ylim=(None, end[1]))
        canvas.title(panel, name, f": reached by half of {rows['seed'].nunique()} runs", source)
    return canvas.finish(axes, source, canvas.legend_of(axes), note)
