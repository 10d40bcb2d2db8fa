"""Operators that were written for DEAP, and DEAP's penalty decorators."""

import random

import numpy as np
import pytest
from deap import algorithms, tools

import wdes_research as wdes
from tests import plain
from wdes_research.methods.genetic import evolve

DATA = wdes.synthetic(60, 4, rarity=0.6)
SMALL = {"method": "wdes", "population": 8, "generations": 5, "seed": 0}


def my_cx(a, b):
    cut = random.randrange(len(a))
    a[cut:], b[cut:] = b[cut:], a[cut:]
    return a, b


def my_mut(individual, indpb):
    for place in range(len(individual)):
        if np.random.random() < indpb:
            individual[place] = individual[place - 1]
    return (individual,)


def my_select(individuals, k):
    return [max(random.sample(individuals, 3), key=lambda one: one.fitness) for _ in range(k)]


def test_deaps_kinds_of_operator_search_and_repeat_and_leave_the_generators_alone():
    operators = {
        "crossover": wdes.from_deap(my_cx),
        "mutation": wdes.from_deap(my_mut, indpb=0.05),
        "selection": wdes.from_deap(my_select),
    }
    before = random.getstate()
    first, second = (
        wdes.split(DATA, 3, method="wdes", generations=20, seed=0, **operators) for _ in range(2)
    )
    assert random.getstate() == before and first.assignment.equals(second.assignment)
    assert first.history["median"].iloc[-1] < 0.8 * first.history["median"].iloc[0]
    assert first.sizes.tolist() == [20] * 3
    assert first.settings["mutation"] == "my_mut(indpb=0.05)"


def test_an_individual_is_a_list_in_the_callers_order_with_its_fitness():
    def select(individuals, k):
        for one in individuals:
            lwd = plain.metrics(DATA.counts[::-1], np.array(one), [1 / 3] * 3)["lwd"]
            assert isinstance(one, list) and one.fitness.values == pytest.approx((lwd,))
        return tools.selBest(individuals, k)

    wdes.split(DATA.to_frame()[::-1], 3, selection=wdes.from_deap(select), **SMALL)


@pytest.mark.parametrize(
    "survival",
    [
        tools.selNSGA2,
        tools.selSPEA2,
        tools.selNSGA3,
        (tools.selNSGA3, {"ref_points": tools.uniform_reference_points(2, 5)}),
        wdes.from_deap(tools.selNSGA2, nd="log"),
        wdes.from_deap(tools.selNSGA3WithMemory(tools.uniform_reference_points(2, 5))),
    ],
)
def test_deaps_survival_rules_improve_a_front(survival):
    options = {"local_search": False, "generations": 40, "mutation_prob": 1, "seed": 0}
    history = wdes.split(DATA, 3, method="nsga2", survival=survival, **options).history
    assert history["median"].iloc[-1] < 0.7 * history["median"].iloc[0]


@pytest.mark.parametrize("selection", [tools.selTournamentDCD, tools.selLexicase])
def test_deaps_selections_for_several_objectives_see_them_all(selection):
    options = {"local_search": False, "generations": 3, "seed": 0}
    result = wdes.split(DATA, 3, method="nsga2", selection=wdes.from_deap(selection), **options)
    assert len(result.history) == 4


def test_an_adapted_operator_serves_in_a_grid_in_a_toolbox_and_by_name():
    mutation = wdes.from_deap(lambda one, indpb: my_mut(one, indpb), indpb=0.1)
    wdes.register_mutation("ported")(mutation)
    grid = {"mutation.indpb": [0.01, 0.5]}
    options = {"method": "wdes", "population": 8, "mutation_prob": 1, "seeds": 1, "jobs": 1}
    assert wdes.ablate(DATA, 3, mutation="ported", grid=grid, **options).runs["lwd"].nunique() == 2
    wdes.testing.check_crossover(wdes.from_deap(my_cx))
    wdes.testing.check_selection(wdes.from_deap(my_select))

    def children():
        toolbox = wdes.make_toolbox(wdes.Problem(DATA, 3), crossover=wdes.from_deap(my_cx), seed=0)
        return toolbox.mate(*toolbox.population(n=2))

    assert children() == children()


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("crossover", my_cx),
        ("crossover", lambda ind1, ind2, indpb, alpha: (ind1, ind2)),
        ("crossover", tools.cxPartialyMatched),
        ("mutation", my_mut),
        ("mutation", (my_mut, {"indpb": 0.1})),
        ("mutation", lambda individual, low, up: (individual,)),
        ("selection", my_select),
        ("selection", lambda individuals, k, tournsize=3: individuals),
        ("survival", lambda population, k, nd: population),
    ],
)
def test_a_bare_function_with_deaps_signature_is_pointed_to_from_deap(kind, function):
    with pytest.raises(wdes.WdesError, match="from_deap"):
        wdes.split(DATA, 3, **SMALL, **{kind: function})


def test_the_advice_names_the_parameters_that_from_deap_needs():
    with pytest.raises(wdes.WdesError, match=r"from_deap\(<lambda>, low=\.\.\.\)"):
        wdes.split(DATA, 3, **SMALL, mutation=lambda individual, low, up=3: (individual,))


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        ("mutation", lambda one: one, r"\(individual,\)"),
        ("mutation", lambda one: None, r"\(individual,\)"),
        ("mutation", lambda one: ([gene + 0.5 for gene in one],), "whole numbers"),
        ("crossover", lambda a, b: (a[1:], b), "shape"),
        ("selection", lambda individuals, k: list(range(k)), "individuals that it was given"),
        ("selection", lambda individuals, k: individuals[:2], "2 individuals where 8"),
        ("selection", tools.selRoulette, "favours high values"),
        ("initial", my_cx, "adapts a crossover"),
    ],
)
def test_a_broken_deap_operator_is_named(kind, function, message):
    with pytest.raises(wdes.WdesError, match=message):
        options = {**SMALL, "mutation_prob": 1, kind: wdes.from_deap(function)}
        wdes.split(DATA, 3, **options)


def is_feasible(genes):
    return genes[0] != genes[1]


def made_feasible(individual):
    return [(individual[1] + 1) % 5, *individual[1:]]


PENALTIES = {
    "delta": tools.DeltaPenalty(is_feasible, 1e6),
    "distance": tools.DeltaPenalty(is_feasible, 1e6, lambda genes: 1),
    "closest": tools.ClosestValidPenalty(is_feasible, made_feasible, 1e6, lambda *pair: 1),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loop", ["deaps", "ours"])
def test_a_penalised_split_loses_even_where_coverage_counts(penalty, loop):
    # One class is in too few images for every fold, so every split has a shortfall.
    data = np.column_stack([np.arange(1, 61), np.arange(60) > 56])
    medians = []

    def method(problem, fitness, budget, rng):
        toolbox = fitness.toolbox()
        toolbox.decorate("evaluate", PENALTIES[penalty])
        if loop == "ours":
            return evolve(fitness, rng, 10)
        best = tools.HallOfFame(1)
        population = toolbox.population(n=30)
        algorithms.eaSimple(population, toolbox, 0.5, 0.2, 10, halloffame=best, verbose=False)
        return best[0]

    wdes.register_method("penalised", fitness="balanced", defaults={"generations": 10})(method)
    watch = {"callbacks": lambda row: medians.append(row["median"]), "seed": 0}
    result = wdes.split(data, 5, method="penalised", **watch)
    assert is_feasible(result.assignment.tolist()) or penalty == "closest"
    assert max(medians) < 1e5
