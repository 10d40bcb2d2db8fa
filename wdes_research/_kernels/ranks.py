"""From the tables of many splits to their scores, and comparing those.

A *score* is a row: the violation of the constraints, the shortfall in coverage, and then a value
for each objective. The first two outrank the values.
"""

import numpy as np

from wdes_research._kernels.jit import inner, leaf
from wdes_research._utils.arrays import Array

# The columns of a score.
VIOLATION = 0
SHORTFALL = 1
VALUES = 2


@leaf
def weigh_distances(tables: Array, rows: Array, weights: Array, by_fold: Array) -> None:
    """Set each fold's part of each objective to the weighted sum of its Wasserstein distances."""
    objectives, classes = weights.shape
    for row in rows:
        for fold in range(tables.shape[1]):
            for m in range(objectives):
                total = 0.0
                for c in range(classes):
                    total += weights[m, c] * tables[row, fold, 1 + c]
                by_fold[row, fold, m] = total


@leaf
def add_up(
    tables: Array,
    by_fold: Array,
    rows: Array,
    absent: Array,
    untrained: Array,
    training: Array,
    scores: Array,
    stale: Array,
) -> None:
    """Give rows their scores, but for any violation. The middle three arguments price coverage."""
    folds, classes = absent.shape
    for row in rows:
        shortfall = 0.0
        for c in range(classes):
            is_trained = False
            for fold in range(folds):
                if tables[row, fold, 1 + classes + c] == 0:
                    shortfall += absent[fold, c]
                elif training[fold]:
                    is_trained = True
            shortfall += 0.0 if is_trained else untrained[c]
        scores[row, VIOLATION] = 0.0
        scores[row, SHORTFALL] = shortfall
        for m in range(by_fold.shape[2]):
            value = 0.0
            for fold in range(folds):
                value += by_fold[row, fold, m]
            scores[row, VALUES + m] = value
        stale[row] = False


@inner
def _precedes(first: Array, second: Array) -> bool:
    """Whether the first score is the lower in the first column where the two differ."""
    for column in range(len(first)):
        if first[column] != second[column]:
            return first[column] < second[column]
    return False


@inner
def _dominates(first: Array, second: Array, start: int) -> bool:
    """Whether from column `start` on nothing is worse and something is better."""
    is_better = False
    for column in range(start, len(first)):
        if first[column] > second[column]:
            return False
        is_better |= first[column] < second[column]
    return is_better


@inner
def _copy(target: Array, source: Array) -> None:
    for column in range(len(target)):
        target[column] = source[column]


@leaf
def touch(
    scores: Array, to_beat: Array, touched: Array, rows: Array, operator: int, in_pairs: bool
) -> None:
    """Note that an operator is about to change these rows. Mates must beat the better of them."""
    for row in rows:
        if touched[row] == 0:
            _copy(to_beat[row], scores[row])
        touched[row] |= 1 << operator
    for n in range(0, len(rows) if in_pairs else 0, 2):
        first = to_beat[rows[n]]
        second = to_beat[rows[n + 1]]
        if _precedes(first, second):
            _copy(second, first)
        else:
            _copy(first, second)


@leaf
def tally(scores: Array, to_beat: Array, touched: Array, stale: Array, counts: Array) -> None:
    """Count the evaluated offspring, and those that beat their parents, and clear their marks.

    `counts` has those two numbers for each operator, and then for all operators together.
    """
    everyone = len(counts) - 1
    for row in range(len(touched)):
        if touched[row] == 0 or stale[row]:
            continue
        score = scores[row]
        parent = to_beat[row]
        if score[VIOLATION] == parent[VIOLATION] and score[SHORTFALL] == parent[SHORTFALL]:
            has_won = _dominates(score, parent, np.int64(VALUES))
        else:
            has_won = _precedes(score, parent)
        has_parent = parent[VALUES] < np.inf
        for operator in range(len(counts) if has_parent else 0):
            if operator == everyone or touched[row] & (1 << operator):
                counts[operator, 0] += 1
                counts[operator, 1] += has_won
        touched[row] = 0


@leaf
def has_as_good(points: Array, score: Array, rounding: float) -> bool:
    """Whether any row of values is nowhere worse than a score's, but for a share of `rounding`."""
    for point in range(len(points)):
        is_as_good = True
        for m in range(points.shape[1]):
            value = score[VALUES + m]
            is_as_good &= points[point, m] <= value + rounding * abs(value)
        if is_as_good:
            return True
    return False


@leaf
def rank_and_crowd(
    values: Array, order: Array, orders: Array, ranks: Array, crowding: Array
) -> None:
    """Each row's Pareto rank, from 0, and its crowding distance in its front (Deb et al. 2002).

    `order` sorts the rows by all objectives in turn, so that a row comes after those that dominate
    it. Column m of `orders` sorts them by objective m.
    """
    fronts = 0
    for place, row in enumerate(order):
        rank = 0
        for other in order[:place]:
            if ranks[other] >= rank and _dominates(values[other], values[row], np.int64(0)):
                rank = ranks[other] + 1
        ranks[row] = rank
        crowding[row] = 0.0
        fronts = max(fronts, rank + 1)
    for m in range(values.shape[1]):
        for front in range(fronts):
            lowest = highest = -1
            for row in orders[:, m]:
                if ranks[row] == front:
                    lowest = row if lowest < 0 else lowest
                    highest = row
            spread = values[highest, m] - values[lowest, m]
            before = middle = -1
            for row in orders[:, m]:
                if ranks[row] == front:
                    if before >= 0 and spread > 0:
                        crowding[middle] += (values[row, m] - values[before, m]) / spread
                    before = middle
                    middle = row
            crowding[lowest] = crowding[highest] = np.inf
