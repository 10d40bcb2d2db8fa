"""The points of several fronts, from a study or from results."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.plot import canvas
from wdes_research.plot.series import Series, one_each
from wdes_research.results.result import Result
from wdes_research.studies.analysis.measures import front_points
from wdes_research.studies.analysis.study import Study


def points_of(source: Any, plot: str) -> tuple[pd.DataFrame, list[str]]:
    """Points with their dataset, config and seed, and the names of the objectives."""
    if isinstance(source, Study):
        points, names = front_points(source)
        order = {config: n for n, config in enumerate(source.runs["config"].unique())}
        return points.iloc[points["config"].map(order).argsort(kind="stable")], names
    if not isinstance(source, Mapping | list | tuple) or not source:
        source = [source]
    if isinstance(source, Mapping):
        named = list(source.items())
    else:
        named = [(None, item) for item in source]
    for _, item in named:
        # A study among other sources is refused. The error for any other kind names both.
        kinds = (Result,) if isinstance(item, Study) else (Result, Study)
        canvas.expect(item, plot, *kinds)
    names = max((item.objectives for _, item in named), key=len)
    frames: list[pd.DataFrame] = []
    for name, item in named:
        config = canvas.label_of(item) if name is None else str(name)
        known = {**item.metrics, **dict(zip(item.objectives, item.values, strict=True))}
        frame = pd.DataFrame(item.front) if len(item.objectives) > 1 else pd.DataFrame([known])
        lacking = [goal for goal in names if goal not in frame.dropna(axis=1)]
        if lacking:
            raise WdesError(f"{config} has no {lacking[0]}. Run it with that fitness or metric.")
        seed = sum(other["config"].iloc[0] == config for other in frames)
        frames.append(frame[names].assign(dataset=item.scorecard.dataset, config=config, seed=seed))
    return pd.concat(frames), names


def chosen(names: list[str], objectives: Sequence[str] | None) -> list[str]:
    """The objectives to draw."""
    refuse_unknown("objective", objectives or (), names)
    if len(objectives or names) < 2:
        raise WdesError("A front needs two or more objectives to be drawn.")
    return list(objectives or names)


def series_for(source: Any, points: pd.DataFrame) -> dict[str, Series]:
    """A look for each configuration. A study's are the same in all its plots."""
    if isinstance(source, Study):
        return one_each(source.records.labels.short)
    return one_each({config: config for config in points["config"]})


def label_plane(ax: Axes, points: pd.DataFrame, pair: Sequence[str], source: Any = None) -> None:
    """Name and scale the axes of two objectives."""
    for which, name in zip("xy", pair, strict=True):
        canvas.log_if_wide(ax, which, points[name])
    ax.set_xlabel(canvas.metric_label(pair[0], source))
    ax.set_ylabel(canvas.metric_label(pair[1], source))
