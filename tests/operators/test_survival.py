"""Each survival keeps what its authors define: on fixed matrices, and beside DEAP and pymoo."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

import wdes_research as wdes

PROBLEM = wdes.Problem(wdes.synthetic(20, 3), folds=2)
# A front of five, in which row 2 is the most crowded and row 3 the next, and then two more fronts.
POINTS = np.array([(0, 20), (4, 8), (12, 3), (13, 2), (20, 0), (6, 9), (14, 4), (21, 21)], float)


def survivors(spec, scores, k):
    survival = wdes.make_operator("survival", spec, PROBLEM)
    rows = survival(np.array(scores, float), k, np.random.default_rng(0))
    assert len(rows) == k
    return set(np.asarray(rows).tolist())


def by_deap(select, scores, k):
    minimised = type("Minimised", (base.Fitness,), {"weights": (-1.0,) * scores.shape[1]})
    entrants = [SimpleNamespace(row=n, fitness=minimised(tuple(s))) for n, s in enumerate(scores)]
    return {entrant.row for entrant in select(entrants, k)}


def test_best_keeps_the_lowest_and_of_equals_the_later():
    assert survivors("best", [[3], [1], [4], [2]], 2) == {1, 3}
    assert survivors("best", [[1], [2], [1]], 1) == {2}
    assert survivors("best", [[1, 1], [1, 5], [2, 0]], 1) == {0}


@pytest.mark.parametrize("spec", ["nsga2", "nsga3", "spea2"])
def test_whole_fronts_survive_in_their_order(spec):
    assert survivors(spec, POINTS, 5) == {0, 1, 2, 3, 4}
    assert survivors(spec, POINTS, 7) == {0, 1, 2, 3, 4, 5, 6}
    assert survivors(spec, [[3], [1], [4], [2]], 2) == {1, 3}


def test_nsga2_drops_the_most_crowded_first():
    assert survivors("nsga2", POINTS, 4) == {0, 1, 2, 4}
    assert survivors("nsga2", POINTS, 3) == {0, 1, 4}
    assert survivors("nsga2", POINTS, 2) == {0, 4}


@pytest.mark.parametrize("objectives", [2, 3])
@pytest.mark.parametrize("seed", range(10))
def test_nsga2_keeps_what_deap_and_pymoo_keep(objectives, seed):
    scores = np.random.default_rng(seed).random((60, objectives)) * 10.0 ** np.arange(objectives)
    fronts = NonDominatedSorting().do(scores)
    k = len(fronts[0]) + len(fronts[1]) - 1
    crowding = calc_crowding_distance(scores[fronts[1]])
    (dropped,) = {*fronts[0], *fronts[1]} - survivors("nsga2", scores, k)
    assert crowding[list(fronts[1]).index(dropped)] == crowding.min()
    if np.isfinite(crowding.min()):
        assert survivors("nsga2", scores, k) == by_deap(tools.selNSGA2, scores, k)


def test_nsga3_keeps_the_point_nearest_to_each_reference_direction():
    along = np.array([0, 0.1, 0.3, 0.48, 0.6, 0.9, 1])
    line = np.column_stack([along, 1 - along]) * [1, 1000]
    assert survivors("nsga3(divisions=2)", line, 3) == {0, 3, 6}


def plain_spea2(scores, k):
    """Zitzler, Laumanns and Thiele (2001), on objectives that are scaled from 0 to 1."""
    points = (scores - scores.min(axis=0)) / np.ptp(scores, axis=0)
    rows = range(len(points))
    beats = {
        (i, j)
        for i, j in itertools.permutations(rows, 2)
        if (points[i] <= points[j]).all() and (points[i] < points[j]).any()
    }

    def distances(i, others):
        return sorted(math.dist(points[i], points[j]) for j in others if j != i)

    strength = [sum((i, j) in beats for j in rows) for i in rows]
    raw = [sum(strength[j] for j in rows if (j, i) in beats) for i in rows]
    fitness = [raw[i] + 1 / (distances(i, rows)[math.isqrt(len(rows)) - 1] + 2) for i in rows]
    kept = [i for i in rows if raw[i] == 0]
    if len(kept) <= k:
        return set(np.argsort(fitness)[:k].tolist())
    while len(kept) > k:
        kept.remove(min(kept, key=lambda i: distances(i, kept)))
    return set(kept)


@pytest.mark.parametrize("seed", range(10))
def test_spea2_thins_a_large_front_as_its_paper_and_deap_do(seed):
    along = np.r_[0, 1, np.random.default_rng(seed).random(14)]
    scores = np.column_stack([along, (1 - along) ** 2])
    assert survivors("spea2", scores, 7) == plain_spea2(scores, 7)
    assert survivors("spea2", scores, 7) == by_deap(tools.selSPEA2, scores, 7)


@pytest.mark.parametrize("objectives", [2, 3])
@pytest.mark.parametrize("seed", range(10))
def test_spea2_fills_up_with_dominated_points_as_its_paper_does_in_any_order(objectives, seed):
    scores = np.random.default_rng(seed).random((32, objectives))
    assert survivors("spea2", scores, 16) == plain_spea2(scores, 16)
    assert survivors("spea2", scores, 16) == {31 - n for n in survivors("spea2", scores[::-1], 16)}
