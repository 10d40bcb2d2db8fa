"""How far splits agree, whatever their folds are called."""

import numpy as np

from wdes_research._kernels.jit import leaf
from wdes_research._utils.arrays import Array


@leaf
def mean_distance(genes: Array, pairs: int, shared: Array) -> float:
    """One less the adjusted Rand index, as a mean over some pairs of rows.

    Each of the first rows is paired with the one half the matrix further on. `shared` is working
    space, by fold and fold.
    """
    half = len(genes) // 2
    units = genes.shape[1]
    folds = len(shared)
    total = 0.0
    for n in range(pairs):
        first = genes[n]
        second = genes[half + n]
        for one in range(folds):
            for other in range(folds):
                shared[one, other] = 0
        for unit in range(units):
            shared[np.uint32(first[unit]), np.uint32(second[unit])] += 1
        in_first = in_second = in_both = 0.0  # twice the pairs of units that share a fold
        for one in range(folds):
            row = column = 0.0
            for other in range(folds):
                row += shared[one, other]
                column += shared[other, one]
                in_both += shared[one, other] * (shared[one, other] - 1.0)
            in_first += row * (row - 1)
            in_second += column * (column - 1)
        most = (in_first + in_second) / 2
        chance = in_first * in_second / (units * (units - 1))
        total += (most - in_both) / (most - chance) if most > chance else 0.0
    return total / pairs
