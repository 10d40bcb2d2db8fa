"""The inner loops of the built-in mutations and crossovers.

Each changes some rows of a matrix of genes in place. A crossover takes its rows two by two.
`streams` holds the state of a generator for each row, or for each pair.
"""

import numpy as np

from wdes_research._kernels.jit import below, inner, kernel, leaf, random_bits, uniform
from wdes_research._utils.arrays import Array

ONE_WAY = 0.25  # the chance that a pair of folds moves an image, where their sizes allow it


@leaf
def shuffle_genes(genes: Array, rows: Array, streams: Array, free: Array, chance: float) -> None:
    """Each free gene swaps with a random other, with some chance."""
    for n, row in enumerate(rows):
        split = genes[row]
        stream = streams[n:]
        for place in range(len(free)):
            if uniform(stream) < chance:
                other = below(stream, len(free) - 1)
                other += other >= place
                i, j = free[place], free[other]
                split[i], split[j] = split[j], split[i]


@inner
def _share_one_fold(split: Array, free: Array) -> bool:
    for unit in free:  # noqa: SIM110 (Numba has no generator expressions)
        if split[unit] != split[free[0]]:
            return False
    return True


@leaf
def swap_genes(genes: Array, rows: Array, streams: Array, free: Array, swaps: int) -> None:
    """Swap random free genes of different folds, if there are any."""
    for n, row in enumerate(rows):
        split = genes[row]
        stream = streams[n:]
        if _share_one_fold(split, free):
            continue
        for _ in range(swaps):
            i = j = free[below(stream, len(free))]
            while split[j] == split[i]:
                j = free[below(stream, len(free))]
            split[i], split[j] = split[j], split[i]


@inner
def _member(split: Array, free: Array, fold: int, stream: Array) -> int:
    """A random free unit of a fold that has one."""
    while True:
        unit = free[below(stream, len(free))]
        if split[unit] == fold:
            return unit


@leaf
def swap_in_pairs(
    genes: Array, rows: Array, streams: Array, free: Array, low: Array, high: Array, work: Array
) -> None:
    """Pair the folds at random, and make one swap in each pair.

    `low` and `high` limit each fold's number of free units. Within them a unit may move alone.
    """
    order = work[0]
    members = work[1]
    for n, row in enumerate(rows):
        split = genes[row]
        stream = streams[n:]
        for fold in range(len(order)):
            place = below(stream, fold + 1)  # shuffled as it is filled
            order[fold] = order[place]
            order[place] = fold
            members[fold] = 0
        for unit in free:
            members[np.uint32(split[unit])] += 1
        for place in range(0, len(order) - 1, 2):
            one = order[place]
            other = order[place + 1]
            if members[one] == 0 or members[other] == 0:
                continue
            leaving = _member(split, free, one, stream)
            has_room = members[one] > low[one] and members[other] < high[other]
            if not has_room or uniform(stream) >= ONE_WAY:
                split[_member(split, free, other, stream)] = one
            split[leaving] = other


@inner
def _mask(stream: Array, chance: float) -> int:
    """32 bits, each of which is set with some chance. For a fair coin one draw gives them all."""
    if chance == 0.5:
        return np.int64(random_bits(stream) >> np.uint64(32))
    mask = 0
    for place in range(32):
        mask |= (uniform(stream) < chance) << place
    return mask


@leaf
def exchange_genes(genes: Array, rows: Array, streams: Array, chance: float) -> None:
    """Each gene of a pair is exchanged with some chance."""
    for n in range(len(streams)):
        first = genes[rows[2 * n]]
        second = genes[rows[2 * n + 1]]
        stream = streams[n:]
        for start in range(0, len(first), 32):
            ours = first[start : start + 32]
            theirs = second[start : start + 32]
            mask = _mask(stream, chance)
            for place in range(len(ours)):
                # Arithmetic, since a branch on a coin's toss is mispredicted half of the time.
                difference = (theirs[place] - ours[place]) * ((mask >> place) & 1)
                ours[place] += difference
                theirs[place] -= difference


@inner
def _take_fold(
    child: Array, base: Array, donor: Array, fold: int, emptied: Array, stream: Array
) -> None:
    """Make `child` the `base` with the donor's fold. Displaced units fill the places it empties."""
    count = 0
    for unit in range(len(base)):
        child[unit] = base[unit]
        if donor[unit] == fold and base[unit] != fold:
            place = below(stream, count + 1)  # shuffled as it is filled
            emptied[count] = emptied[place]
            emptied[place] = base[unit]
            child[unit] = fold
            count += 1
    if count == 0:
        return
    filled = 0
    for unit in range(len(base)):
        if base[unit] == fold and donor[unit] != fold:
            child[unit] = emptied[filled % count]
            filled += 1


@leaf
def exchange_folds(
    genes: Array, rows: Array, streams: Array, costs: Array, numbers: Array, work: Array
) -> None:
    """Each of a pair takes the other's fold whose cost is furthest below that of its own.

    `costs` is by parent and fold. `numbers` gives each fold of a second parent the number of the
    first parent's like fold.
    """
    first = work[0]
    second = work[1]
    emptied = work[2]
    for n in range(len(streams)):
        ours = genes[rows[2 * n]]
        theirs = genes[rows[2 * n + 1]]
        for unit in range(len(ours)):
            first[unit] = ours[unit]
            second[unit] = numbers[n, np.uint32(theirs[unit])]
        most = -np.inf
        least = np.inf
        worse = better = 0
        for fold in range(numbers.shape[1]):
            lead = costs[2 * n, numbers[n, fold]] - costs[2 * n + 1, fold]
            if lead > most:
                most = lead
                worse = numbers[n, fold]
            if lead < least:
                least = lead
                better = numbers[n, fold]
        _take_fold(ours, first, second, worse, emptied, streams[n:])
        _take_fold(theirs, second, first, better, emptied, streams[n:])


@kernel
def shared_units(genes: Array, rows: Array, kinds: Array) -> Array:
    """For each pair of rows, how many units each fold of the second shares with each of the first.

    Folds of unlike kinds get a number far below 0, so that they are never matched.
    """
    folds = len(kinds)
    shared = np.zeros((len(rows) // 2, folds, folds))
    for n in range(len(shared)):
        first = genes[rows[2 * n]]
        second = genes[rows[2 * n + 1]]
        for unit in range(len(first)):
            shared[n, np.uint32(second[unit]), np.uint32(first[unit])] += 1
        for one in range(folds):
            for other in range(folds):
                if kinds[one] != kinds[other]:
                    shared[n, one, other] -= 4 * len(first)
    return shared


@inner
def _label_trading_sets(first: Array, second: Array, sets: Array) -> None:
    """Give one label to the folds that exchange units between two splits, directly or not."""
    for fold in range(len(sets)):
        sets[fold] = fold
    for unit in range(len(first)):
        if first[unit] != second[unit]:
            kept = sets[first[unit]]
            dropped = sets[second[unit]]
            if kept == dropped:
                continue
            for fold in range(len(sets)):
                if sets[fold] == dropped:
                    sets[fold] = kept


@inner
def _exchange_rows(first: Array, second: Array) -> None:
    for column in range(len(first)):
        first[column], second[column] = second[column], first[column]


@leaf
def recombine_sets(
    genes: Array,
    tables: Array,
    by_fold: Array,
    rows: Array,
    blend: Array,
    absent: Array,
    work: Array,
) -> None:
    """Of each set of folds that trade only among themselves, a pair's first gets the better side.

    The second gets the other side. Folds take their rows of `tables` and `by_fold` with them.
    `absent` prices a fold's lack of each class, which counts before the objectives' `blend`.
    """
    sets = work[0]
    is_taken = work[1]
    folds, classes = absent.shape
    for n in range(0, len(rows), 2):
        ours = rows[n]
        theirs = rows[n + 1]
        first, second = genes[ours], genes[theirs]
        _label_trading_sets(first, second, sets)
        for label in range(folds):
            more_gaps = more_cost = 0.0
            for fold in range(folds):
                if sets[fold] != label:
                    continue
                for c in range(classes):
                    total = 1 + classes + c
                    more_gaps += absent[fold, c] * (tables[theirs, fold, total] == 0)
                    more_gaps -= absent[fold, c] * (tables[ours, fold, total] == 0)
                for m in range(len(blend)):
                    more_cost += blend[m] * (by_fold[theirs, fold, m] - by_fold[ours, fold, m])
            is_taken[label] = more_cost <= 0 if more_gaps == 0 else more_gaps < 0
        for unit in range(len(first)):
            if first[unit] != second[unit] and is_taken[sets[first[unit]]]:
                first[unit], second[unit] = second[unit], first[unit]
        for fold in range(folds):
            if is_taken[sets[fold]]:
                _exchange_rows(tables[ours, fold], tables[theirs, fold])
                _exchange_rows(by_fold[ours, fold], by_fold[theirs, fold])
