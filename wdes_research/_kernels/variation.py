"""The inner loops of the built-in mutations and crossovers, and of counting what repair changed."""

import numpy as np

from wdes_research._kernels.jit import below, kernel, leaf, uniform
from wdes_research._utils.arrays import Array


@kernel
def shuffle_genes(genes: Array, free: Array, chance: float, seed: int) -> None:
    """Each free gene swaps with a random other, with some chance."""
    stream = np.full(1, seed, np.uint64)
    for place in range(len(free)):
        if uniform(stream) < chance:
            other = (place + 1 + below(stream, len(free) - 1)) % len(free)
            i, j = free[place], free[other]
            genes[i], genes[j] = genes[j], genes[i]


@kernel
def swap_genes(genes: Array, free: Array, swaps: int, seed: int) -> None:
    """Swap random free genes of different folds, if there are any."""
    stream = np.full(1, seed, np.uint64)
    for unit in free:
        if genes[unit] != genes[free[0]]:
            break
    else:
        return
    for _ in range(swaps):
        i = j = free[below(stream, len(free))]
        while genes[j] == genes[i]:
            j = free[below(stream, len(free))]
        genes[i], genes[j] = genes[j], genes[i]


@kernel
def with_fold_of(base: Array, donor: Array, fold: int, seed: int) -> Array:
    """`base` with the donor's whole fold. Displaced units fill the places that it empties."""
    stream, child, emptied, count = np.full(1, seed, np.uint64), base.copy(), base.copy(), 0
    for unit in range(len(base)):
        if donor[unit] == fold and base[unit] != fold:
            place = below(stream, count + 1)  # shuffled as it is filled
            emptied[count] = emptied[place]
            emptied[place], child[unit] = base[unit], fold
            count += 1
    filled = 0
    for unit in range(len(base) if count else 0):
        if base[unit] == fold and donor[unit] != fold:
            child[unit] = emptied[filled % count]
            filled += 1
    return child


@kernel
def shared_units(first: Array, second: Array, kinds: Array) -> Array:
    """By fold of `second` and of `first`; far below 0 for folds of different kinds."""
    shared = np.zeros((len(kinds), len(kinds)))
    for unit in range(len(first)):
        shared[second[unit], first[unit]] += 1
    for one in range(len(kinds)):
        for other in range(len(kinds)):
            if kinds[one] != kinds[other]:
                shared[one, other] -= 4 * len(first)
    return shared


@leaf
def overwrite(target: Array, repaired: Array, given: Array) -> int:
    """Copy repaired genes into an individual, and count those that differ from the given ones."""
    changed = 0
    for unit in range(len(target)):
        changed += repaired[unit] != given[unit]
        target[unit] = repaired[unit]
    return changed
