"""Each factor's and each pair's share of a metric's variance.

Every seed is a whole copy of the design, and the configurations share their seeds. So a term is
tested against its own variation from seed to seed, as in a repeated-measures analysis.
"""

import itertools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import linalg, stats

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, listing, warn
from wdes_research.studies.analysis.factors import crossed_runs, is_factorial, responses
from wdes_research.studies.analysis.statistics import jackknife_interval

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

HIGHER = "higher"
SEEDS = "seeds"


def _bases(levels: pd.DataFrame) -> dict[str, Array]:
    """For each term, orthonormal columns that span what it adds to the terms before it."""
    terms = [(name,) for name in levels] + list(itertools.combinations(levels, 2))
    explained = np.full((len(levels), 1), len(levels) ** -0.5)
    bases = {}
    for term in [*terms, None]:  # None stands for all interactions of three factors or more
        if term is None:
            cells = np.arange(len(levels))
        else:
            cells = levels.groupby(list(term)).ngroup().to_numpy()
        columns = np.eye(cells.max() + 1)[cells]
        unexplained = columns - explained @ (explained.T @ columns)
        vectors, lengths, _ = linalg.svd(unexplained, full_matrices=False)
        basis = vectors[:, lengths > 1e-8]
        name = HIGHER if term is None else ":".join(term)
        bases[name] = basis
        explained = np.hstack([explained, basis])
    return bases


def _shares(scores: Array, bases: dict[str, Array]) -> Array:
    """Each term's share of the sum of squares, and last the share of the seeds.

    `scores` has a row for each seed and a column for each configuration.
    """
    means = scores.mean(axis=0)
    squares = [len(scores) * np.square(means @ basis).sum() for basis in bases.values()]
    squares.append(np.square(scores - means).sum())
    total = np.square(scores - scores.mean()).sum()
    return np.array(squares) / (total or np.nan)


def _p_value(scores: Array, basis: Array) -> float:
    """An F test whose degrees of freedom allow for unequal noise (Huynh and Feldt)."""
    seeds = len(scores)
    degrees = basis.shape[1]
    if seeds < 2 or not degrees:
        return np.nan
    contrasts = scores @ basis
    signal = np.square(contrasts.mean(axis=0)).sum()
    noise = np.atleast_2d(np.cov(contrasts.T))
    if np.trace(noise) <= 1e-20 * np.square(scores).mean():  # all seeds give the same
        return np.nan
    effective_degrees = np.trace(noise) ** 2 / np.square(noise).sum()
    if seeds - 1 > effective_degrees + 1e-9:
        corrected = (seeds * effective_degrees - 2) / (seeds - 1 - effective_degrees)
        effective_degrees = min(degrees, max(effective_degrees, corrected))
    statistic = seeds * signal / np.trace(noise)
    return float(stats.f.sf(statistic, effective_degrees, effective_degrees * (seeds - 1)))


def _of_dataset(dataset: str, runs: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    table = runs.pivot(index="seed", columns="config", values="score")
    if table.dropna().empty:
        raise WdesError(
            f"On {dataset} no seed has a value in every configuration. See study.failures."
        )
    lacking = table.index[table.isna().any(axis=1)]
    if len(lacking):
        warn(f"On {dataset}, the seeds {listing(lacking)} lack some runs, and are left out.")
    levels = runs.drop_duplicates("config").set_index("config").loc[table.columns, factors]
    scores = table.dropna().to_numpy()
    bases = _bases(levels.astype(str))
    shares = _shares(scores, bases)
    low = high = np.full(len(shares), np.nan)
    if len(scores) > 2:
        left_out = [_shares(np.delete(scores, seed, axis=0), bases) for seed in range(len(scores))]
        low, high = np.clip(jackknife_interval(shares, np.array(left_out)), 0, 1)
    p_values = [*(_p_value(scores, basis) for basis in bases.values()), np.nan]
    rows = pd.DataFrame(
        {
            "dataset": dataset,
            "term": [*bases, SEEDS],
            "share": shares,
            "low": low,
            "high": high,
            "p": p_values,
        }
    )
    confounded = [term for term, basis in bases.items() if term != HIGHER and not basis.shape[1]]
    rows.loc[rows["term"].isin(confounded), ["share", "low", "high"]] = np.nan
    if not is_factorial(runs, factors):
        unknown = f", and cannot tell {listing(confounded)} at all" if confounded else ""
        warn(
            "This design is no full grid, so it cannot separate the terms: each share leaves out "
            f"what the terms before it explain{unknown}. Cross the factors with grid=."
        )
    return rows


def anova(study: "Study", metric: str) -> pd.DataFrame:
    """A row for each dataset and term."""
    runs, factors = crossed_runs(responses(study, metric), study.factors)
    if not factors:
        raise WdesError("No factor varies in this study. Give ablate a grid.")
    datasets = runs.groupby("dataset", sort=False)
    tables = [_of_dataset(str(name), rows, factors) for name, rows in datasets]
    table = pd.concat(tables, ignore_index=True)
    word = study.records.labels.word
    table["term"] = [":".join(map(word, term.split(":"))) for term in table["term"]]
    return table
