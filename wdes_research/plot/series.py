"""How a figure tells configurations apart: by colour, dashes, markers, width and panels."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from wdes_research.plot import canvas
from wdes_research.studies.analysis.factors import (
    crossed_runs,
    factor_named,
    is_factorial,
    lacking_factors,
)
from wdes_research.studies.analysis.labels import FEW, shortened
from wdes_research.studies.analysis.measures import values_of
from wdes_research.studies.analysis.study import Study

Look = dict[str, Any]
MOST_COLUMNS = 4
# After the colour and the panels, each further factor gets the next of these.
CHANNELS: tuple[list[Look], ...] = (
    [{"linestyle": dash} for dash in canvas.DASHES],
    [canvas.marked(position) for position in range(len(canvas.MARKERS))],
    [{"linewidth": 0.7}, {"linewidth": 1.8}],
)


class Series(NamedTuple):
    """How one configuration is drawn."""

    label: str
    look: Look
    keys: dict[str, Look]  # the lines of the legend that explain its look, its colour's first
    column: str | None = None  # its panel's title; None for every panel


def one_each(labels: Mapping[str, str]) -> dict[str, Series]:
    """A look of its own for each label. `labels` has each configuration's."""
    looks = {
        label: canvas.line(position)
        for position, label in enumerate(dict.fromkeys(labels.values()))
    }
    return {
        config: Series(canvas.text(label), looks[label], {canvas.text(label): looks[label]})
        for config, label in labels.items()
    }


def legend_of(series: Iterable[Series]) -> dict[str, Line2D]:
    """The colours, and then what the dashes, the markers and the widths stand for."""
    keys = [(rank, *key) for one in series for rank, key in enumerate(one.keys.items())]
    keys.sort(key=lambda key: key[0])
    return {label: Line2D([], [], **look) for _, label, look in keys}


def _largest_factors(study: Study, metric: str) -> list[str]:
    """The factors of a full grid, by the size of their effect. Other designs have none."""
    runs = pd.DataFrame(study.runs).assign(score=values_of(study, metric))
    runs, factors = crossed_runs(runs.dropna(subset="score"), study.factors)
    if runs.empty or not is_factorial(runs, factors):
        return []
    ranks = runs.groupby("dataset")["score"].rank(pct=True)
    spreads = {
        factor: ranks.groupby(runs[factor].astype(str)).transform("mean").var()
        for factor in factors
    }
    return sorted(factors, key=spreads.__getitem__, reverse=True)


def _levels(study: Study) -> pd.DataFrame:
    """By configuration and factor, `factor=level`; blank where it lacks the factor."""
    labels = study.records.labels
    rows = {run.names["config"]: run.names for run in study.records.ended}
    factors = list(dict.fromkeys([*study.factors, "method", "fitness"]))
    values = pd.DataFrame(list(rows.values()), list(rows), dtype=object)[factors]
    lacks = values.isna().groupby(values["method"]).transform("all")
    lacks |= lacking_factors(study).reindex(columns=factors, fill_value=False)
    texts = {
        factor: [labels.level(factor, level) for level in values[factor]] for factor in factors
    }
    return pd.DataFrame(texts, values.index).mask(lacks, "")


def _colours(names: Iterable[str]) -> dict[str, str]:
    names = list(dict.fromkeys(names))
    many = map(to_hex, colormaps["turbo"](np.linspace(0.05, 0.95, len(names))))
    palette = canvas.COLOURS if len(names) <= len(canvas.COLOURS) else many
    return dict(zip(names, palette, strict=False))


def _by_channels(
    study: Study, levels: pd.DataFrame, hue: str, col: str | None
) -> dict[str, Series]:
    """The colour shows `hue`. A baseline that lacks it has a colour of its own."""
    short = study.records.labels.short
    hues = {config: level or short[config] for config, level in levels[hue].items()}
    colours = _colours(hues.values())
    crossed = levels[levels[hue] != ""]
    cells = crossed.groupby([hue] if col in (None, hue) else [hue, col])
    others = [
        factor
        for factor in levels
        if factor not in (hue, col) and (cells[factor].nunique() > 1).any()
    ]
    series = {}
    for config, name in hues.items():
        look: Look = {"color": colours[name]}
        keys = {canvas.text(name): dict(look)}
        for factor, channel in zip(others, CHANNELS, strict=False):
            known = [level for level in crossed[factor].unique() if level]
            level = levels[factor][config]
            if config in crossed.index and level and len(known) <= len(channel):
                look |= channel[known.index(level)]
                keys[canvas.text(level)] = {"color": "#222222", **channel[known.index(level)]}
        series[str(config)] = Series(canvas.text(short[str(config)]), look, keys)
    return series


def _by_turns(series: dict[str, Series]) -> dict[str, Series]:
    """Where the factors are too many, each configuration gets its own line in the legend."""
    turns: Counter[str] = Counter()
    changed = {}
    for config, one in series.items():
        colour = one.look["color"]
        look = {"color": colour, **canvas.pattern(turns[colour])}
        turns[colour] += 1
        changed[config] = one._replace(look=look, keys={one.label: look})
    return changed


def _are_distinct(series: dict[str, Series]) -> bool:
    """Whether no two in a panel look alike. A solid line of the usual width is the default."""
    for column in {one.column for one in series.values()}:
        shown = [one for one in series.values() if one.column in (None, column)]
        looks = {repr(sorted({"linestyle": "-", **one.look}.items())) for one in shown}
        if len(looks) < len(shown):
            return False
    return True


def _by_rest(study: Study, levels: pd.DataFrame, col: str) -> dict[str, Series]:
    """A look for each label, without the level that its panel's title already shows."""
    rests = {}
    for config, parts in study.records.labels.parts.items():
        kept = tuple(level for level in parts.levels if level != levels[col][config])
        rests[config] = parts._replace(levels=kept)
    short = shortened({str(parts): parts for parts in rests.values()})
    return one_each({config: short[str(parts)] for config, parts in rests.items()})


def _first_factor_within(runs: pd.DataFrame, factors: list[str], most_levels: int) -> str | None:
    """The first of these factors that has no more than so many levels, if there is one."""
    return next((factor for factor in factors if runs[factor].nunique() <= most_levels), None)


def series_of(study: Study, metric: str, hue: str | None, col: str | None) -> dict[str, Series]:
    """How each configuration is drawn.

    If there are many, the two factors with the largest effects set the colour and the panels.
    """
    hue = hue and factor_named(study, hue, "method", "fitness")
    col = col and factor_named(study, col, "method", "fitness")
    runs = study.runs
    panels = runs[col].nunique() if col else 1
    if hue is None and runs["config"].nunique() > FEW * panels:
        factors = [factor for factor in _largest_factors(study, metric) if factor != col]
        hue = _first_factor_within(runs, factors, len(canvas.COLOURS))
        if hue and not col:
            others = [factor for factor in factors if factor != hue]
            col = _first_factor_within(runs, others, MOST_COLUMNS)
    if not hue and not col:
        return one_each(study.records.labels.short)
    levels = _levels(study)
    series = _by_channels(study, levels, hue, col) if hue else _by_rest(study, levels, str(col))
    if col:
        series = {
            config: one._replace(column=levels[col][config] or None)
            for config, one in series.items()
        }
    return series if _are_distinct(series) else _by_turns(series)


def in_columns(
    runs: pd.DataFrame, series: dict[str, Series]
) -> list[tuple[str | None, pd.DataFrame]]:
    """Each column's title and runs. A baseline that lacks the factor is in every column."""
    columns = runs["config"].map({config: one.column for config, one in series.items()})
    titles = columns.dropna().unique()
    if not len(titles):
        return [(None, runs)]
    return [(title, runs[columns.isna() | (columns == title)]) for title in titles]
