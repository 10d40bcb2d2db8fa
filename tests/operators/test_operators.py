import itertools

import numpy as np
import pytest
from deap import tools
from hypothesis import given, settings

import wdes_research as wdes
from tests import plain
from wdes_research.operators import CROSSOVERS, MUTATIONS, SELECTIONS
from wdes_research.problem.genes import partition_key
from wdes_research.problem.profile import Profile

SMALL = wdes.Problem(wdes.synthetic(20, 3), folds=2)


def built_in(registry):
    return [name for name, component in registry.all().items() if component.builtin]


@settings(max_examples=12)
@given(plain.problems(), plain.seeds)
def test_every_combination_of_operators_keeps_a_split_valid(problem, seed):
    selections = itertools.cycle(built_in(SELECTIONS))
    for crossover, mutation in itertools.product(built_in(CROSSOVERS), built_in(MUTATIONS)):
        operators = {"crossover": crossover, "mutation": mutation, "selection": next(selections)}
        toolbox = wdes.make_toolbox(problem, seed=seed, **operators)
        population = toolbox.population(n=3)
        for individual in population:
            individual.fitness.values = toolbox.evaluate(individual)
        for child in toolbox.mate(*map(toolbox.clone, toolbox.select(population, 2))):
            assert problem.is_valid(child.genes)
            assert problem.is_valid(toolbox.mutate(child)[0].genes)


@pytest.mark.parametrize("name", built_in(SELECTIONS))
def test_selection_favours_low_scores(name):
    wdes.testing.check_selection(name)
    scores = np.arange(1.0, 201)
    mean = scores[
        wdes.make_operator("selection", name, SMALL)(scores, 150, np.random.default_rng(0))
    ].mean()
    assert 88 < mean < 113 if "andom" in name else mean < 80


@pytest.mark.parametrize(("name", "cuts"), [("one_point", {1}), ("two_point", {1, 2})])
def test_point_crossovers_exchange_one_stretch(data, name, cuts):
    problem = wdes.Problem(data)
    for seed in range(20):
        parents = np.zeros(60, int), np.ones(60, int)
        a, b = wdes.make_operator("crossover", name, problem)(
            problem, *parents, np.random.default_rng(seed)
        )
        assert np.count_nonzero(np.diff(a)) in cuts and (a + b == 1).all()


@pytest.mark.parametrize(
    ("name", "keeps"), [("aligned", True), ("foldwise", True), ("uniform", False)]
)
def test_only_label_aware_crossovers_keep_a_renumbered_split(data, name, keeps):
    problem, rng = wdes.Problem(data, 4), np.random.default_rng(0)
    genes = problem.random_genes(rng)
    child, _ = wdes.make_operator("crossover", name, problem)(problem, genes, (genes + 1) % 4, rng)
    assert (partition_key(child) == partition_key(genes)) == keeps


def test_foldwise_hands_on_a_whole_fold_and_needs_no_repair(data):
    problem, rng = wdes.Problem(data, 4), np.random.default_rng(0)
    a, b = problem.random_genes(rng), problem.random_genes(rng)
    child, _ = wdes.make_operator("crossover", "foldwise", problem)(problem, a, b, rng)
    assert problem.is_valid(child)
    assert {(child == k).tobytes() for k in range(4)} & {(b == k).tobytes() for k in range(4)}


def test_mutations_move_as_many_genes_as_they_say():
    problem, rng = wdes.Problem(wdes.synthetic(3000), 10), np.random.default_rng(0)
    genes = problem.random_genes(rng)
    moved = {
        n: (wdes.make_operator("mutation", n, problem)(problem, genes.copy(), rng) != genes).sum()
        for n in ("shuffle", "swap(k=3)", "guided")
    }
    assert moved == {
        "shuffle": pytest.approx(0.9 * 3000 * (1 - 0.8 * np.exp(-0.2)), rel=0.1),
        "swap(k=3)": 6,
        "guided": 2,
    }


def test_a_guided_swap_usually_helps(data):
    problem, rng = wdes.Problem(data, 4), np.random.default_rng(0)
    wins = 0
    for _ in range(50):
        genes = problem.random_genes(rng)
        mutant = wdes.make_operator("mutation", "guided", problem)(problem, genes.copy(), rng)
        wins += Profile.of(problem.space, problem.encode(mutant)).metric("lwd") < Profile.of(
            problem.space, problem.encode(genes)
        ).metric("lwd")
    assert wins > 35


def test_deaps_own_functions_are_adapted_or_refused_by_name(data):
    stock = {"crossover": tools.cxTwoPoint, "mutation": (tools.mutShuffleIndexes, {"indpb": 0.1})}
    result = wdes.split(data, 3, method="wdes", generations=2, seed=0, **stock)
    assert result.settings["mutation"] == "deap.mutShuffleIndexes(indpb=0.1)"
    for kind, operator in (
        ("crossover", tools.cxBlend),
        ("mutation", tools.mutGaussian),
        ("selection", tools.selRoulette),
    ):
        with pytest.raises(wdes.WdesError, match=f"{operator.__name__} cannot serve"):
            wdes.split(data, method="wdes", **{kind: operator})
