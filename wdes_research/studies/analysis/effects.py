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
VANISHED = 0.25  # an effect below this share of the main effect counts as none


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
    """Pair the runs at each factor's first level with those at each of its later levels.

    Yields the factor and its two levels, and then the pairs.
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


def _changes_by_seed(pairs: pd.DataFrame) -> pd.Series:
    """Each seed's mean change, as a share of the first level's mean."""
    scale = pairs.groupby("dataset")["score_from"].transform("mean").abs().replace(0, np.nan)
    changes = (pairs["score"] - pairs["score_from"]) / scale
    return changes.groupby(pairs["seed"]).mean().dropna()


def _figures(pairs: pd.DataFrame) -> list[float]:
    """The number of pairs, their mean change, and the ends of its interval."""
    changes = _changes_by_seed(pairs).to_numpy()
    return [
        len(pairs),
        changes.mean() if len(changes) else np.nan,
        *statistics.mean_interval(changes),
    ]


def _differs_from_zero(changes: pd.Series, alpha: float) -> bool:
    low, high = statistics.mean_interval(changes.to_numpy(), alpha)
    return low * high > 0


def _overturned(pairs: pd.DataFrame, others: list[str], labels: Labels) -> str:
    """The levels of other factors at which an effect vanishes or turns round, beyond chance."""
    overall = _changes_by_seed(pairs)
    if not _differs_from_zero(overall, 0.05):
        return ""
    effect = overall.mean()
    levels = [(other, *level) for other in others for level in pairs.groupby(other, sort=False)]
    named = []
    for other, level, rows in levels:
        at_level = _changes_by_seed(rows)
        differences = (at_level - overall).dropna()
        is_significant = _differs_from_zero(differences, 0.05 / len(levels))
        has_vanished = at_level.mean() * effect < VANISHED * effect**2
        if is_significant and has_vanished:
            named.append(f"{labels.level(other, level)} ({at_level.mean():+.0%})")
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
            for level, level_pairs in pairs.groupby(by, sort=False):
                rows.append([labels.word(level), *words, *_figures(level_pairs)])
    columns = [*COLUMNS, "overturned_by"] if by is None else [labels.word(by), *COLUMNS]
    table = pd.DataFrame(rows, columns=columns, dtype=object)  # or a level of 100 becomes 100.0
    return table.astype({"pairs": int} | dict.fromkeys(COLUMNS[4:], float))
