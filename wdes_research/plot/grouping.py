"""How a figure tells many configurations apart: short labels, colours and columns."""

import re
import textwrap
from typing import Any, NamedTuple

import pandas as pd

from wdes_research.errors import refuse_unknown
from wdes_research.plot import style
from wdes_research.studies.analysis.factors import crossed_runs, is_factorial
from wdes_research.studies.analysis.study import Study

FEW = 8  # configurations that can each have a look of their own
FADED = {"color": "#b5b5b5", "linestyle": "-", "zorder": 1}


class Series(NamedTuple):
    """How one configuration is drawn. Several may share a label, and then share their look."""

    label: str
    look: dict[str, Any]
    column: str | None = None  # its panel's title; None for every panel


def _items(label: str) -> list[str]:
    """A label's method, fitness and levels. A comma within brackets parts nothing."""
    head, *levels = re.split(r", (?![^()\[\]]*[)\]])", label)
    method, slash, fitness = head.partition("/")
    return [method, slash + fitness, *levels]


def short_labels(configs: list[str], width: int = 1000) -> dict[str, str]:
    """Each label without what all share, and on as many lines as it needs."""
    items = {config: _items(config) for config in configs}
    shared = set.intersection(*map(set, items.values())) if len(configs) > 1 else set()
    labels = {}
    for config, (method, fitness, *levels) in items.items():
        fitnesses = {other[1] for other in items.values()} - {""}
        head = "" if method in shared else method
        head += fitness if len(fitnesses) > 1 or len(configs) == 1 else ""
        kept = [head.lstrip("/"), *(level for level in levels if level not in shared)]
        label = ", ".join(filter(None, kept)) or config
        labels[config] = style.text(textwrap.fill(label, width, break_on_hyphens=False))
    return (
        labels if len(set(labels.values())) == len(labels) else {c: style.text(c) for c in configs}
    )


def one_each(configs: list[str]) -> dict[str, Series]:
    """A look of its own for every configuration."""
    labels = short_labels(configs, style.LONGEST)
    return {config: Series(labels[config], style.line(n)) for n, config in enumerate(configs)}


def largest_factors(study: Study, metric: str) -> list[str]:
    """The factors of a full grid, by the size of their effect. Other designs have none."""
    runs, factors = crossed_runs(pd.DataFrame(study.runs.dropna(subset=metric)), study.factors)
    if runs.empty or not is_factorial(runs, factors):
        return []
    ranks = runs.groupby("dataset")[metric].rank(pct=True)
    spreads = {f: ranks.groupby(runs[f].astype(str)).transform("mean").var() for f in factors}
    return sorted(factors, key=spreads.__getitem__, reverse=True)


def _best_few(study: Study, metric: str, configs: list[str]) -> dict[str, Series]:
    """The first configuration and the best ones, in front of the faded rest."""
    ranks = study.runs.groupby("dataset")[metric].rank(pct=True, ascending=metric != "hypervolume")
    best = ranks.groupby(study.runs["config"]).median().drop(configs[0]).nsmallest(5).index
    shown, labels = [configs[0], *best], short_labels(configs, style.LONGEST)
    rest = Series(f"{len(configs) - len(shown)} others", FADED)
    series = {config: Series(labels[config], style.line(n)) for n, config in enumerate(shown)}
    return series | {config: rest for config in configs if config not in series}


def _by_factors(study: Study, hue: str | None, col: str | None) -> dict[str, Series]:
    configs = study.runs.drop_duplicates("config").set_index("config", drop=False)
    lacks = {
        factor: configs[factor].isna().groupby(configs["method"]).transform("all")
        for factor in filter(None, (hue, col))
    }
    columns = dict.fromkeys(configs.index)
    if col is not None:
        columns |= {
            c: f"{col}={style.level(level)}" for c, level in configs.loc[~lacks[col], col].items()
        }
    if hue is None:  # what is left of the label, once the panel has said its part
        rests = {
            c: ", ".join(p for p in c.split(", ") if p != columns[c]) or c for c in configs.index
        }
        short = short_labels(list(dict.fromkeys(rests.values())), style.LONGEST)
        labels = {config: short[rest] for config, rest in rests.items()}
    else:
        labels = {
            c: style.text(f"{hue}={style.level(level)}")
            for c, level in configs.loc[~lacks[hue], hue].items()
        }
        labels |= {c: style.text(method) for c, method in configs.loc[lacks[hue], "method"].items()}
    looks = {label: style.line(n) for n, label in enumerate(dict.fromkeys(labels.values()))}
    return {
        config: Series(label, looks[label], columns[config]) for config, label in labels.items()
    }


def series_of(study: Study, metric: str, hue: str | None, col: str | None) -> dict[str, Series]:
    """By configuration. Of many, the two largest factors take the colour and the columns."""
    refuse_unknown("factor", filter(None, (hue, col)), [*study.factors, "method", "fitness"])
    configs = list(study.runs["config"].unique())
    if hue is None and len(configs) > FEW * (1 if col is None else study.runs[col].nunique()):
        factors = [f for f in largest_factors(study, metric) if f != col]
        hue = next((f for f in factors if study.runs[f].nunique() <= len(style.COLOURS)), None)
        if hue is None and col is None:
            return _best_few(study, metric, configs)
        col = col or next((f for f in factors if f != hue and study.runs[f].nunique() <= 4), None)
    return one_each(configs) if hue is None and col is None else _by_factors(study, hue, col)


def in_columns(
    runs: pd.DataFrame, series: dict[str, Series]
) -> list[tuple[str | None, pd.DataFrame]]:
    """Each column's title and runs. A baseline that lacks the factor is in every column."""
    columns = runs["config"].map({config: one.column for config, one in series.items()})
    titles = columns.dropna().unique()
    return [(title, runs[columns.isna() | (columns == title)]) for title in titles] or [
        (None, runs)
    ]
