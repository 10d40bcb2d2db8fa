"""A study's runs as a factorial design."""

from typing import TYPE_CHECKING

import pandas as pd

from wdes_research.errors import refuse_unknown
from wdes_research.studies.analysis.measures import comparable

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

NO_LEVEL = "-"


def factor_named(study: "Study", name: str, *others: str) -> str:
    """A factor, or one of the other columns, by its name or by the word that it was renamed to."""
    known = [*study.factors, *others]
    name = name if name in known else study.records.labels.name(name)
    refuse_unknown("factor", [name], dict.fromkeys(known))
    return name


def lacking_factors(study: "Study") -> pd.DataFrame:
    """By configuration and factor, whether the setting was left out because it does not apply."""
    records = study.records
    skipped = {
        run.names["config"]: records.config(run.entry).get("skipped", ()) for run in records.ended
    }
    rows = [[factor in names for factor in study.factors] for names in skipped.values()]
    return pd.DataFrame(rows, list(skipped), study.factors, dtype=bool)


def crossed_runs(runs: pd.DataFrame, factors: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The runs that make up the grid, and the factors that vary among them.

    These are the runs of the methods that have the most factors, so baselines are left out.
    """
    settings = [factor for factor in factors if factor != "method"]
    method_has_factor = runs[settings].notna().groupby(runs["method"]).transform("any")
    factor_counts = method_has_factor.sum(axis=1)
    runs = runs[factor_counts == factor_counts.max()].astype(dict.fromkeys(factors, object))
    runs[factors] = runs[factors].where(runs[factors].notna(), NO_LEVEL)
    return runs, [factor for factor in factors if runs[factor].nunique() > 1]


def responses(study: "Study", metric: str) -> pd.DataFrame:
    """The runs that ended well, with the metric as `score`, and a level of every factor."""
    runs = comparable(study, metric)
    return runs.assign(score=runs[metric])


def is_factorial(runs: pd.DataFrame, factors: list[str]) -> bool:
    """Whether there is one configuration for every combination of the levels."""
    cells = runs.drop_duplicates("config")[factors]
    return bool(factors) and not cells.duplicated().any() and len(cells) == cells.nunique().prod()
