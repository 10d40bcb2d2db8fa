"""Each scheme forms the next population as its definition says. Here a test deals the scores."""

import numpy as np
import pytest

import wdes_research as wdes

DATA = wdes.synthetic(40, 3, rarity=0.5)


def populations(parents, children, **settings):
    """The sorted scores of the first two populations, if the splits score these values in turn."""
    waiting, dealt, seen = [], {}, []

    def fitness(problem, assignment):
        return dealt.get(assignment.tobytes(), 99.0)

    def deal(problem, rng):
        genes = problem.random_genes(rng)
        dealt[problem.expand(genes).tobytes()] = waiting.pop(0) if waiting else 99.0
        return genes

    def selection(scores, k, rng):
        seen.append(sorted(scores))
        return np.zeros(k, int)

    waiting += [*parents, *children]
    wdes.split(
        DATA,
        2,
        method="wdes",
        fitness=fitness,
        initial=deal,
        selection=selection,
        crossover="none",
        mutation=lambda problem, genes, rng: deal(problem, rng),
        mutation_prob=1,
        population=len(parents),
        generations=2,
        seed=0,
        **settings,
    )
    return seen


@pytest.mark.parametrize(
    ("settings", "offspring", "expected"),
    [
        ({}, [8, 2, 6], [2, 6, 8]),
        ({"elitism": 1}, [8, 6], [1, 6, 8]),
        ({"elitism": 2}, [8], [1, 3, 8]),
        ({"scheme": "mu_plus_lambda"}, [8, 2, 6], [1, 2, 3]),
        ({"scheme": "mu_plus_lambda", "offspring": 1}, [4], [1, 3, 4]),
        ({"scheme": "mu_comma_lambda"}, [8, 2, 6, 9, 7, 4], [2, 4, 6]),
        ({"scheme": "mu_comma_lambda", "offspring": 4}, [8, 9, 6, 7], [6, 7, 8]),
    ],
)
def test_a_scheme_keeps_whom_it_should(settings, offspring, expected):
    assert populations([5, 1, 3], offspring, **settings) == [[1, 3, 5], expected]


@pytest.mark.parametrize(("crossing", "mutating"), [(0.5, 0.2), (0.9, 0.6)])
def test_operators_are_applied_with_their_probabilities(crossing, mutating):
    calls = {"crossover": 0, "mutation": 0}

    def crossover(problem, a, b, rng):
        calls["crossover"] += 1
        return a, b

    def mutation(problem, genes, rng):
        calls["mutation"] += 1
        return genes

    operators = {"crossover": crossover, "mutation": mutation}
    chances = {"crossover_prob": crossing, "mutation_prob": mutating}
    wdes.split(DATA, 2, method="wdes", generations=40, seed=0, **operators, **chances)
    assert calls["crossover"] / 2000 == pytest.approx(crossing, abs=0.04)
    assert calls["mutation"] / 4000 == pytest.approx(mutating, abs=0.03)


def test_one_plus_one_mutates_the_best_so_far_and_of_equals_the_later():
    tried = []

    def coarse(problem, assignment):
        return float(assignment[:10].sum() // 2)

    def fitness(problem, assignment):
        tried.append(assignment.copy())
        return coarse(problem, assignment)

    start = (np.arange(40) < 20).astype(int)
    wdes.split(DATA, 2, method="one_plus_one", fitness=fitness, initial=start, evaluations=60)
    first = next(n for n, genes in enumerate(tried) if (genes != start).sum() == 2)
    parent = start
    for child in tried[first : first + 59]:
        assert (child != parent).sum() == 2
        if coarse(None, child) <= coarse(None, parent):
            parent = child
    assert coarse(None, parent) < coarse(None, start)
