"""The costs that both local searches share: class shares within a fold, and coverage."""

from typing import NamedTuple

from wdes_research.kernels.jit import inner
from wdes_research.support.arrays import Array


class Shares(NamedTuple):
    """Weights on the metrics that depend on a fold's class shares alone."""

    used: bool
    share: Array  # of each class in the whole dataset
    pld: Array
    error: Array
    cumulative: float
    lopsided: float  # the cost of a fold that one class fills
    blank: float  # the cost of a fold with no labelled pixel


class Coverage(NamedTuple):
    """What it costs when a class is absent."""

    absent: Array  # by fold and class
    untrained: Array  # by class: absent from every training fold
    training: Array  # by fold, 1 or 0


@inner
def share_costs(shares: Shares, totals: Array, change: Array, sign: float, out: Array) -> None:
    """Add to out[0, j] the cost of a fold whose class totals are totals + sign * change[:, j].

    The other rows of `out` are scratch. Candidates are the inner loop, so it is vectorised.
    """
    cost, whole, inverse, running = out[0], out[1], out[2], out[3]
    width, blank = len(cost), shares.blank
    for j in range(width):
        whole[j] = running[j] = 0.0
    for c in range(len(totals)):
        total, step = totals[c], change[c]
        for j in range(width):
            whole[j] += total + sign * step[j]
    for j in range(width):
        inverse[j] = 1.0 / max(whole[j], 0.5)
        cost[j] += blank if whole[j] < 0.5 else 0.0
    for c in range(len(totals)):
        total, step, share = totals[c], change[c], shares.share[c]
        if shares.error[c] > 0:
            weight = shares.error[c] / share
            for j in range(width):
                cost[j] += weight * abs((total + sign * step[j]) * inverse[j] - share)
        if shares.cumulative > 0:
            weight = shares.cumulative
            for j in range(width):
                running[j] += (total + sign * step[j]) * inverse[j] - share
                cost[j] += weight * abs(running[j])
        if shares.pld[c] > 0:
            weight, odds, lopsided = shares.pld[c], share / (1 - share), shares.lopsided
            for j in range(width):
                own = total + sign * step[j]
                rest = whole[j] - own
                term = weight * abs(own / max(rest, 0.5) - odds)
                cost[j] += lopsided if rest < 0.5 and own > 0.5 else term


@inner
def coverage_change(
    coverage: Coverage, c: int, a: int, b: int, in_a: int, in_b: int, trained: int, moved: int
) -> float:
    """The change in cost when `moved` more holders of class c go from fold b to fold a."""
    gained = moved * (coverage.training[a] - coverage.training[b])
    return (
        coverage.absent[a, c] * (int(in_a + moved == 0) - int(in_a == 0))
        + coverage.absent[b, c] * (int(in_b - moved == 0) - int(in_b == 0))
        + coverage.untrained[c] * (int(trained + gained == 0) - int(trained == 0))
    )
