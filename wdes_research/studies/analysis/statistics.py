"""Small statistics for comparing configurations over seeds. Lower values are better."""

import numpy as np
from scipy import optimize, stats

from wdes_research._utils.arrays import Array

MOST_EXACT_RUNS = 100  # the rank test is exact if both samples together are no larger


def median_interval(values: Array) -> tuple[float, float]:
    """Two of the values that enclose the true median at least 95% of the time.

    Fewer than six values give no such interval, and then both ends are NaN.
    """
    ordered = np.sort(values)
    tail_chances = stats.binom.cdf(np.arange(len(values)), len(values), 0.5)
    rank = int((tail_chances <= 0.025).sum())
    if not rank:
        return np.nan, np.nan
    return float(ordered[rank - 1]), float(ordered[-rank])


def jackknife_interval(estimate: Array, left_out: Array) -> tuple[Array, Array]:
    """A 95% interval. Each row of `left_out` is the estimate without one independent unit."""
    units = len(left_out)
    margin = stats.t.ppf(0.975, units - 1) * np.sqrt((units - 1) * left_out.var(axis=0))
    return estimate - margin, estimate + margin


def mean_interval(values: Array, alpha: float = 0.05) -> tuple[float, float]:
    """An interval for the mean, from Student's t; of 95% by default."""
    if len(values) < 2:
        return np.nan, np.nan
    quantile = stats.t.ppf(1 - alpha / 2, len(values) - 1)
    margin = quantile * np.std(values, ddof=1) / np.sqrt(len(values))
    return float(values.mean() - margin), float(values.mean() + margin)


def ratio_of_means(ours: Array, theirs: Array) -> tuple[float, float, float]:
    """The ratio of two independent samples' means, with Fieller's 95% interval.

    With a handful of seeds a bootstrap would be too narrow. There is no interval where the
    second mean may be 0.
    """
    numerator = ours.mean()
    denominator = theirs.mean()
    ratio = float(numerator / denominator) if denominator else np.nan
    fewest = min(len(ours), len(theirs))
    if fewest < 2:
        return ratio, np.nan, np.nan
    # Each error is the squared margin of its mean's own interval.
    squared_quantile = stats.t.ppf(0.975, fewest - 1) ** 2
    numerator_error = squared_quantile * ours.var(ddof=1) / len(ours)
    denominator_error = squared_quantile * theirs.var(ddof=1) / len(theirs)
    divisor = denominator * denominator - denominator_error
    if not divisor > 0:
        return ratio, np.nan, np.nan
    centre = numerator * denominator
    margin = np.sqrt(numerator * numerator * denominator_error + divisor * numerator_error)
    return ratio, float((centre - margin) / divisor), float((centre + margin) / divisor)


def chance_below(ours: Array, theirs: Array) -> float:
    """The chance that a value of ours is below one of theirs: Vargha and Delaney's A12."""
    ranks = stats.rankdata(np.concatenate([theirs, ours]))
    count = len(theirs)
    pairs_below = ranks[:count].sum() - count * (count + 1) / 2
    return float(pairs_below / (count * len(ours)))


def a12(ours: Array, theirs: Array) -> tuple[float, float, float]:
    """The chance that a run of ours is below one of theirs, with a 95% interval.

    The interval is Newcombe's (2006, method 5), which stays wide where few runs lie wholly apart.
    """
    observed = chance_below(ours, theirs)
    pairs = len(ours) * len(theirs)
    size = (len(ours) + len(theirs)) / 2
    if min(len(ours), len(theirs)) < 2:
        return observed, np.nan, np.nan

    def excess(chance: float) -> float:
        shape = (1 - chance) / (2 - chance) + chance / (1 + chance)
        variance = chance * (1 - chance) * (1 + (size - 1) * shape) / pairs
        return abs(observed - chance) - 1.96 * np.sqrt(variance)

    low = optimize.brentq(excess, 0, observed - 1e-9) if observed > 0 else 0.0
    high = optimize.brentq(excess, observed + 1e-9, 1) if observed < 1 else 1.0
    return observed, low, high


def rank_test(ours: Array, theirs: Array) -> float:
    """The two-sided p-value of the Mann-Whitney U test: exact, with ties too, for small samples."""
    # Tied values share a rank that may end in a half. Doubling makes all ranks whole.
    ranks = np.rint(2 * stats.rankdata(np.concatenate([ours, theirs]))).astype(int)
    if np.ptp(ranks) == 0:
        return 1.0
    if len(ranks) > MOST_EXACT_RUNS:
        return float(stats.mannwhitneyu(ranks[: len(ours)], ranks[len(ours) :]).pvalue)
    # ways[k, s] is the number of ways to choose k runs whose ranks add up to s.
    ways = np.zeros((len(ours) + 1, ranks.sum() + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    chances = ways[-1] / ways[-1].sum()
    observed = ranks[: len(ours)].sum()
    smaller_tail = min(chances[: observed + 1].sum(), chances[observed:].sum())
    return float(min(1, 2 * smaller_tail))


def holm(p_values: Array) -> Array:
    """P-values adjusted by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
