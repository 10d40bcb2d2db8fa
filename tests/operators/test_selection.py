"""Each selection draws parents with the chances of its definition."""

from types import SimpleNamespace

import numpy as np
import pytest
from deap import tools

import wdes_research as wdes

SCORES = np.array([3.0, 1.0, 4.0, 2.0, 8.0])
PLACES = np.array([2, 0, 3, 1, 4])  # 0 is the best
DRAWS = 40_000
PROBLEM = wdes.Problem(wdes.synthetic(20, 3), folds=2)


def shares(spec, scores=SCORES):
    selection = wdes.make_operator("selection", spec, PROBLEM)
    chosen = selection(scores, DRAWS, np.random.default_rng(0))
    assert len(chosen) == DRAWS
    return np.bincount(chosen, minlength=len(scores)) / DRAWS


def tournament_chances(size):
    """One wins if no entrant is better, and not all are worse."""
    return ((5 - PLACES) / 5) ** size - ((4 - PLACES) / 5) ** size


@pytest.mark.parametrize(
    ("spec", "chances"),
    [
        ("tournament", tournament_chances(3)),
        ("tournament(size=1)", [0.2] * 5),
        ("tournament(size=2)", tournament_chances(2)),
        ("deap.selTournament", tournament_chances(3)),
        ("deap.selTournament(tournsize=5)", tournament_chances(5)),
        ("rank", [0.2, 0.4, 0.1, 0.3, 0.0]),
        ("rank(pressure=1.5)", [0.2, 0.3, 0.15, 0.25, 0.1]),
        ("roulette", np.array([5, 7, 4, 6, 0]) / 22),
        ("truncation", [1 / 3, 1 / 3, 0, 1 / 3, 0]),
        ("truncation(share=0.2)", [0, 1, 0, 0, 0]),
        ("random", [0.2] * 5),
        ("deap.selRandom", [0.2] * 5),
    ],
)
def test_a_selection_has_the_chances_of_its_definition(spec, chances):
    assert shares(spec) == pytest.approx(chances, abs=0.01)


@pytest.mark.parametrize("spec", ["tournament", "rank", "roulette"])
def test_equal_scores_have_equal_chances(spec):
    first, second, third, _ = shares(spec, np.array([1.0, 1.0, 1.0, 2.0]))
    assert [first, second] == pytest.approx([third] * 2, abs=0.015)


def test_our_tournament_is_deaps():
    entrants = [SimpleNamespace(fitness=-score, row=row) for row, score in enumerate(SCORES)]
    with wdes.seeded(0):
        winners = [entrant.row for entrant in tools.selTournament(entrants, DRAWS, 3)]
    assert shares("tournament") == pytest.approx(np.bincount(winners) / DRAWS, abs=0.012)


def test_deaps_choice_of_the_best_takes_the_lowest():
    selection = wdes.make_operator("selection", tools.selBest, PROBLEM)
    assert list(selection(SCORES, 3, np.random.default_rng(0))) == [1, 3, 0]


# Rows 0 and 3 end the first front, row 1 has more room than row 2, and the rest are dominated.
POINTS = [(0, 10), (4, 4), (9, 1), (10, 0), (5, 5), (11, 11)]


def parents_ranked(survival):
    """The order in which a selection is told to prefer the points."""
    seen = []

    def spy(scores, k, rng):
        seen.append(scores.copy())
        return range(k)

    toolbox = wdes.make_toolbox(PROBLEM, ["lwd", "pld"], selection=spy, survival=survival, seed=0)
    population = toolbox.population(n=len(POINTS))
    for individual, point in zip(population, POINTS, strict=True):
        individual.fitness.values = point
    toolbox.parents(population, 2)
    return seen[0]


def test_nsga2_prefers_parents_by_rank_and_then_by_room():
    merit = parents_ranked("nsga2")
    assert merit[0] == merit[3] < merit[1] < merit[2] < merit[4] < merit[5]


def test_spea2_prefers_parents_by_the_strength_of_their_dominators_and_then_by_room():
    points = np.array(POINTS) / 11
    distances = np.sort(np.linalg.norm(points[:, None] - points, axis=2), axis=1)
    raw = [0, 0, 0, 0, 2, 1 + 2 + 1 + 1 + 1]
    assert parents_ranked("spea2") == pytest.approx(raw + 1 / (distances[:, 2] + 2))
