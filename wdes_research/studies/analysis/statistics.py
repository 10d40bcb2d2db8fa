"""Small statistics for comparing configurations over seeds. Lower values are better."""

import numpy as np
from scipy import optimize, stats

from wdes_research._utils.arrays import Array

EXACT = 100  # runs in two samples, up to which every order is counted


def median_interval(values: Array) -> tuple[float, float]:
    """Two of the values that hold the true median 95% of the time or more. It takes six."""
    ordered = np.sort(values)
    outside = int((stats.binom.cdf(np.arange(len(values)), len(values), 0.5) <= 0.025).sum())
    return (float(ordered[outside - 1]), float(ordered[-outside])) if outside else (np.nan, np.nan)


def jackknife_interval(estimate: Array, left_out: Array) -> tuple[Array, Array]:
    """A 95% interval, from the estimates that leave out one independent unit each, in rows."""
    units = len(left_out)
    reach = stats.t.ppf(0.975, units - 1) * np.sqrt((units - 1) * left_out.var(axis=0))
    return estimate - reach, estimate + reach


def mean_interval(values: Array, alpha: float = 0.05) -> tuple[float, float]:
    """An interval for the mean, from Student's t; of 95% by default."""
    if len(values) < 2:
        return np.nan, np.nan
    reach = (
        stats.t.ppf(1 - alpha / 2, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values))
    )
    return float(values.mean() - reach), float(values.mean() + reach)


def ratio_of_means(ours: Array, theirs: Array) -> tuple[float, float, float]:
    """The ratio of two independent samples' means, with Fieller's 95% interval.

    With a handful of seeds a bootstrap would be too narrow. There is no interval where the
    second mean may be 0.
    """
    a = ours.mean()
    b = theirs.mean()
    ratio = float(a / b) if b else np.nan
    fewest = min(len(ours), len(theirs))
    if fewest < 2:
        return ratio, np.nan, np.nan
    u, v = (stats.t.ppf(0.975, fewest - 1) ** 2 * x.var(ddof=1) / len(x) for x in (ours, theirs))
    if not b * b > v:
        return ratio, np.nan, np.nan
    reach = np.sqrt(a * a * v + (b * b - v) * u)
    return ratio, float((a * b - reach) / (b * b - v)), float((a * b + reach) / (b * b - v))


def chance_below(ours: Array, theirs: Array) -> float:
    """Vargha and Delaney's A12."""
    ranks = stats.rankdata(np.concatenate([theirs, ours]))
    n = len(theirs)
    return float((ranks[:n].sum() - n * (n + 1) / 2) / (n * len(ours)))


def a12(ours: Array, theirs: Array) -> tuple[float, float, float]:
    """The chance that a run of ours is below one of theirs, with a 95% interval.

    The interval is Newcombe's (2006, method 5), which stays wide where few runs lie wholly apart.
    """
    seen = chance_below(ours, theirs)
    pairs = len(ours) * len(theirs)
    size = (len(ours) + len(theirs)) / 2
    if min(len(ours), len(theirs)) < 2:
        return seen, np.nan, np.nan

    def excess(chance: float) -> float:
        shape = (1 - chance) / (2 - chance) + chance / (1 + chance)
        variance = chance * (1 - chance) * (1 + (size - 1) * shape) / pairs
        return abs(seen - chance) - 1.96 * np.sqrt(variance)

    low = optimize.brentq(excess, 0, seen - 1e-9) if seen > 0 else 0.0
    high = optimize.brentq(excess, seen + 1e-9, 1) if seen < 1 else 1.0
    return seen, low, high


def rank_test(ours: Array, theirs: Array) -> float:
    """The two-sided p-value of the Mann-Whitney U test: exact, with ties too, for small samples."""
    ranks = np.rint(2 * stats.rankdata(np.concatenate([ours, theirs]))).astype(int)
    if np.ptp(ranks) == 0:
        return 1.0
    if len(ranks) > EXACT:
        return float(stats.mannwhitneyu(ranks[: len(ours)], ranks[len(ours) :]).pvalue)
    # By the number of runs that are ours and the sum of their ranks, the ways to choose them.
    ways = np.zeros((len(ours) + 1, ranks.sum() + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    chances = ways[-1] / ways[-1].sum()
    seen = ranks[: len(ours)].sum()
    return float(min(1, 2 * min(chances[: seen + 1].sum(), chances[seen:].sum())))


def holm(p_values: Array) -> Array:
    """P-values adjusted by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
