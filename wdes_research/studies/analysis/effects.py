"""What each factor changes, overall and at each level of another."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research.errors import refuse_unknown
from wdes_research.results.table import Table
from wdes_research.studies.analysis import statistics
from wdes_research.studies.analysis.factors import NO_LEVEL, responses

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

COLUMNS = ["factor", "from", "to", "pairs", "change", "low", "high"]
VANISHED = 0.25  # of a main effect; less is as good as none


def _contrasts(runs: pd.DataFrame, factors: list[str]) -> Iterator[tuple[list[Any], pd.DataFrame]]:
    """For each later level of a factor: its names, and its runs paired with the first level's."""
    for factor in factors:
        keys = ["dataset", "seed", *(other for other in factors if other != factor)]
        first, *others = (rows for _, rows in runs.groupby(factor, sort=False))
        for level in others:
            pairs = first.merge(level, on=keys, suffixes=("_from", ""))
            pairs = pairs.dropna(subset=["score", "score_from"])
            if len(pairs):
                yield [factor, first[factor].iloc[0], level[factor].iloc[0]], pairs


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


def _overturned(pairs: pd.DataFrame, others: list[str]) -> str:
    """The levels of other factors at which an effect vanishes or turns round, beyond chance."""
    overall, named = _by_seed(pairs), []
    if not np.prod(statistics.mean_interval(overall.to_numpy())) > 0:  # nothing to overturn
        return ""
    levels = [(other, *level) for other in others for level in pairs.groupby(other, sort=False)]
    for other, level, rows in levels:
        here = _by_seed(rows)
        low, high = statistics.mean_interval(
            (here - overall).dropna().to_numpy(), 0.05 / len(levels)
        )
        if low * high > 0 and here.mean() * overall.mean() < VANISHED * overall.mean() ** 2:
            named.append(f"{other}={level} ({here.mean():+.0%})")
    return ", ".join(named)


def effects(study: "Study", metric: str, by: str | None) -> Table:
    """A row for each factor and level, and with `by` for each of that factor's levels."""
    factors, rows = study.factors, []
    refuse_unknown("factor", [] if by is None else [by], factors)
    runs = responses(study, metric).astype(dict.fromkeys(factors, object))
    runs[factors] = runs[factors].where(runs[factors].notna(), NO_LEVEL)
    for names, pairs in _contrasts(runs, factors):
        others = [factor for factor in factors if factor != names[0]]
        if by is None:
            rows.append([*names, *_figures(pairs), _overturned(pairs, others)])
        elif by in others:
            rows += [
                [level, *names, *_figures(some)] for level, some in pairs.groupby(by, sort=False)
            ]
    columns = [*COLUMNS, "overturned_by"] if by is None else [by, *COLUMNS]
    table = Table(rows, columns=columns, dtype=object)  # or a level of 100 becomes 100.0
    return Table(table.astype({"pairs": int} | dict.fromkeys(COLUMNS[4:], float)))
