"""The Jensen-Shannon divergence between a fold's class shares and the dataset's."""

import math

import numpy as np

from wdes_research._kernels.jit import inner
from wdes_research._utils.arrays import Array
from wdes_research.fitness.shares import ShareTerm, fold_pixels
from wdes_research.fitness.terms import FITNESS, OF_SPACE
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space

NEAR = 0.5  # up to this gap, the series below is right to one part in 100,000


@inner
def _series(gap: float) -> float:
    """(1 + g) ln(1 + g) + (1 - g) ln(1 - g), without the logarithms, which do not vectorise."""
    s = gap * gap
    return s * (1 + s * (1 / 6 + s * (1 / 15 + s * (1 / 28 + s * (1 / 45 + s / 66)))))


@FITNESS.builtin("js", arguments=OF_SPACE, metric="JS divergence")
class JensenShannon(ShareTerm):
    """The Jensen-Shannon divergence of the class shares, in nats."""

    def __init__(self, space: Space) -> None:
        super().__init__(space, np.ones(space.n_classes), 2 * math.log(2))

    def table(self, profile: Profile) -> Array:
        from scipy.special import xlog1py

        with np.errstate(invalid="ignore"):
            shares = profile.totals / profile.totals.sum(axis=-1, keepdims=True)
        both = shares + self.shares
        gap = (shares - self.shares) / both
        return both / 4 * (xlog1py(1 + gap, gap) + xlog1py(1 - gap, -gap))

    @staticmethod
    def cost(
        parameters: Array,
        totals: Array,
        size: int,
        change: Array,
        sign: float,
        work: Array,
        out: Array,
    ) -> None:
        fold_pixels(parameters, totals, change, sign, work, out)
        inverse = work[1]
        for c in range(len(totals)):
            total = totals[c]
            step = change[c]
            share = parameters[0, c]
            weight = parameters[1, c] / 4
            far = 0
            for j in range(len(out)):
                fold_share = (total + sign * step[j]) * inverse[j]
                gap = (fold_share - share) / (fold_share + share)
                far += abs(gap) > NEAR
                out[j] += weight * (fold_share + share) * _series(gap)
            if not far:
                continue
            for j in range(len(out)):  # those beyond the series' range are corrected
                fold_share = (total + sign * step[j]) * inverse[j]
                gap = min(abs(fold_share - share) / (fold_share + share), 1 - 1e-15)
                if gap > NEAR:
                    exact = (1 + gap) * math.log(1 + gap) + (1 - gap) * math.log(1 - gap)
                    out[j] += weight * (fold_share + share) * (exact - _series(gap))
