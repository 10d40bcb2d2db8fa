"""Small statistics for comparing configurations over seeds. Lower values are better."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from wdes_research.support.arrays import Array

RESAMPLES = 2000
CELLS = 500_000  # resampled values in memory at once


def _bootstrap(statistic: Callable[..., Any], *samples: Array) -> tuple[float, float]:
    """A 95% percentile interval, the same at every call."""
    if min(map(len, samples)) < 2:
        return np.nan, np.nan
    with np.errstate(invalid="ignore"):  # an undefined metric ranks as infinity
        low, high = stats.bootstrap(
            samples,
            statistic,
            n_resamples=RESAMPLES,
            batch=max(1, CELLS // sum(map(len, samples))),
            method="percentile",
            random_state=0,
        ).confidence_interval
    return float(low), float(high)


def median_interval(values: Array) -> tuple[float, float]:
    """A 95% bootstrap interval for the median."""
    return _bootstrap(np.median, values)


def mean_interval(values: Array) -> tuple[float, float]:
    """A 95% interval for the mean, from Student's t."""
    if len(values) < 2:
        return np.nan, np.nan
    reach = stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)


def ratio_of_means(ours: Array, theirs: Array) -> tuple[float, float, float]:
    """The ratio of two independent samples' means, with Fieller's 95% interval.

    With a handful of seeds a bootstrap would be too narrow. There is no interval where the
    second mean may be 0.
    """
    a, b = ours.mean(), theirs.mean()
    ratio, fewest = float(a / b) if b else np.nan, min(len(ours), len(theirs))
    if fewest < 2:
        return ratio, np.nan, np.nan
    u, v = (stats.t.ppf(0.975, fewest - 1) ** 2 * x.var(ddof=1) / len(x) for x in (ours, theirs))
    if not b * b > v:
        return ratio, np.nan, np.nan
    reach = np.sqrt(a * a * v + (b * b - v) * u)
    return ratio, float((a * b - reach) / (b * b - v)), float((a * b + reach) / (b * b - v))


def chance_below(ours: Array, theirs: Array, axis: int = -1) -> Array:
    """Vargha and Delaney's A12."""
    ranks = stats.rankdata(np.concatenate([theirs, ours], axis=axis), axis=axis)
    n, m = theirs.shape[axis], ours.shape[axis]
    return (ranks.take(range(n), axis).sum(axis=axis) - n * (n + 1) / 2) / (n * m)


def a12(ours: Array, theirs: Array) -> tuple[float, float, float]:
    """The chance that a run of ours is below one of theirs, with a 95% bootstrap interval."""
    return float(chance_below(ours, theirs)), *_bootstrap(chance_below, ours, theirs)


def rank_test(ours: Array, theirs: Array) -> float:
    """The two-sided p-value of the Mann-Whitney U test."""
    both = np.concatenate([ours, theirs])
    return 1.0 if (both == both[0]).all() else float(stats.mannwhitneyu(ours, theirs).pvalue)


def holm(p_values: Array) -> Array:
    """P-values adjusted by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
