"""What each factor changes, overall and at each level of another."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research.studies.analysis import statistics
from wdes_research.studies.analysis.factors import (
    NO_LEVEL,
    factor_named,
    lacking_factors,
    responses,
)
from wdes_research.studies.analysis.labels import Labels

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

COLUMNS = ["factor", "from", "to", "pairs", "change", "low", "high"]
VANISHED = 0.25  # of a main effect; less is as good as none


def _at_every_level(runs: pd.DataFrame, factor: str, lacks: pd.Series) -> pd.DataFrame:
    """A run to which a factor does not apply would have been the same at each of its levels."""
    is_lacking = lacks[runs["config"]].to_numpy()
    levels = runs.loc[~is_lacking, factor].unique()
    if not is_lacking.any() or not len(levels):
        return runs
    copies = [runs[is_lacking].assign(**{factor: level}) for level in levels]
    return pd.concat([runs[~is_lacking], *copies]).sort_index(kind="stable")


def _contrasts(
    runs: pd.DataFrame, factors: list[str], lacks: pd.DataFrame
) -> Iterator[tuple[list[Any], pd.DataFrame]]:
    """For each later level of a factor: its names, and its runs paired with the first level's.

    `lacks` says, by configuration and factor, where a setting does not apply.
    """
    for factor in factors:
        others = [other for other in factors if other != factor]
        rows = runs[~lacks.loc[runs["config"], factor].to_numpy()]
        for other in others:
            rows = _at_every_level(rows, other, lacks[other])
        levels = [level for _, level in rows.groupby(factor, sort=False)]
        for level in levels[1:]:
            pairs = levels[0].merge(level, on=["dataset", "seed", *others], suffixes=("_from", ""))
            pairs = pairs.dropna(subset=["score", "score_from"])
            if len(pairs):
                yield [factor, levels[0][factor].iloc[0], level[factor].iloc[0]], pairs


def _by_seed(pairs: pd.DataFrame) -> pd.Series:
    """Each seed's mean change, as a share of the first level's mean."""
    scale = pairs.groupby("dataset")["score_from"].transform("mean").abs().replace(0, np.nan)
    return ((pairs["score"] - pairs["score_from"]) / scale).groupby(pairs["seed"]).mean().dropna()


def _figures(pairs: pd.DataFrame) -> list[float]:
    changes = _by_seed(pairs).to_numpy()
    return [
        len(pairs),
        changes.mean() if len(changes) else np.nan,
        *statistics.mean_interval(changes),
    ]


def _overturned(pairs: pd.DataFrame, others: list[str], labels: Labels) -> str:
    """The levels of other factors at which an effect vanishes or turns round, beyond chance."""
    overall = _by_seed(pairs)
    named = []
    if not np.prod(statistics.mean_interval(overall.to_numpy())) > 0:  # nothing to overturn
        return ""
    levels = [(other, *level) for other in others for level in pairs.groupby(other, sort=False)]
    for other, level, rows in levels:
        here = _by_seed(rows)
        low, high = statistics.mean_interval(
            (here - overall).dropna().to_numpy(), 0.05 / len(levels)
        )
        if low * high > 0 and here.mean() * overall.mean() < VANISHED * overall.mean() ** 2:
            named.append(f"{labels.level(other, level)} ({here.mean():+.0%})")
    return ", ".join(named)


def effects(study: "Study", metric: str, by: str | None) -> pd.DataFrame:
    """A row for each factor and level, and with `by` for each of that factor's levels."""
    factors = study.factors
    labels = study.records.labels
    by = None if by is None else factor_named(study, by)
    runs = responses(study, metric).astype(dict.fromkeys(factors, object))
    runs[factors] = runs[factors].where(runs[factors].notna(), NO_LEVEL)
    rows = []
    for names, pairs in _contrasts(runs, factors, lacking_factors(study)):
        others = [factor for factor in factors if factor != names[0]]
        words = list(map(labels.word, names))
        if by is None:
            rows.append([*words, *_figures(pairs), _overturned(pairs, others, labels)])
        elif by in others:
            for level, some in pairs.groupby(by, sort=False):
                rows.append([labels.word(level), *words, *_figures(some)])
    columns = [*COLUMNS, "overturned_by"] if by is None else [labels.word(by), *COLUMNS]
    table = pd.DataFrame(rows, columns=columns, dtype=object)  # or a level of 100 becomes 100.0
    return table.astype({"pairs": int} | dict.fromkeys(COLUMNS[4:], float))
