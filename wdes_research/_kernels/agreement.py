"""How far splits agree, whatever their folds are called."""

import numpy as np

from wdes_research._kernels.jit import kernel
from wdes_research._utils.arrays import Array


@kernel
def mean_distance(splits: Array) -> float:
    """One less the adjusted Rand index of `splits[0, n]` and `splits[1, n]`, as a mean over n."""
    _, count, units = splits.shape
    folds, total = splits.max() + 1, 0.0
    table = np.zeros((folds, folds), np.int32)
    for n in range(count):
        first, second = splits[0, n], splits[1, n]
        table[:] = 0
        for unit in range(units):
            table[np.uint32(first[unit]), np.uint32(second[unit])] += 1
        in_first = in_second = in_both = 0.0  # twice the pairs of units that share a fold
        for one in range(folds):
            row = column = 0.0
            for other in range(folds):
                row, column = row + table[one, other], column + table[other, one]
                in_both += table[one, other] * (table[one, other] - 1.0)
            in_first, in_second = in_first + row * (row - 1), in_second + column * (column - 1)
        most, chance = (in_first + in_second) / 2, in_first * in_second / (units * (units - 1))
        total += (most - in_both) / (most - chance) if most > chance else 0.0
    return total / count
