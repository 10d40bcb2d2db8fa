"""What the engine promises beyond its results: it ends, it can be watched, and it stays small."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from deap import algorithms, tools
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from wdes_research.methods.genetic import evolve

DATA = wdes.synthetic(60, 4, rarity=0.6)
REVERSED = DATA.to_frame()[::-1]
SMALL = {"method": "wdes", "population": 10, "generations": 6, "seed": 0}


def lwd(assignment, counts=DATA.counts):
    return plain.metrics(counts, np.asarray(assignment), [1 / 3] * 3)["lwd"]


@pytest.mark.parametrize("groups", [2, 4, 8])
@pytest.mark.parametrize("population", [1, 3])
def test_partition_ga_spends_its_budget_however_few_splits_there_are(groups, population):
    options = {"groups": np.arange(60) % groups, "population": population, "seed": 0}
    result = wdes.split(DATA, 2, method="partition_ga", evaluations=100, **options)
    assert result.history["cost"].iloc[-1] == 100


@pytest.mark.parametrize("method", ["one_plus_one", "partition_ga", "best_of_random", "wdes"])
def test_a_size_tolerance_is_used(method):
    def uneven(problem, assignment):
        return -np.abs(np.bincount(assignment) - 20.0)

    options = {"fitness": uneven, "size_tolerance": 0.1, "evaluations": 300, "seed": 0}
    sizes = wdes.split(DATA, 3, method=method, **options).sizes
    assert 2 < np.abs(sizes - 20).max() <= 6


@pytest.mark.parametrize("more", [{}, {"population": 5}, {"elitism": 1}, {"evaluations": 500}])
def test_the_default_method_searches_without_its_local_search(more):
    result = wdes.split(DATA, 3, local_search=False, seed=0, **more)
    assert result.history["cost"].iloc[-1] == more.get("evaluations", 3000)
    assert result.values[0] < 0.6 * result.references["random"][0]


@pytest.mark.parametrize("method", ["wdes", "one_plus_one", "partition_ga", "best_of_random"])
def test_a_callback_gets_the_population_in_the_callers_order(method):
    rows = []
    wdes.split(REVERSED, 3, method=method, evaluations=250, callbacks=rows.append, seed=0)
    for row in rows:
        least = min(lwd(genes, DATA.counts[::-1]) for genes in row["population"])
        assert least == pytest.approx(
            row["best" if len(row["population"]) == 1 else "generation_best"]
        )
        assert not row["population"].flags.writeable


def test_a_callback_gets_the_front():
    rows = []
    options = {"local_search": False, "generations": 20, "seed": 0}
    result = wdes.split(DATA, 3, method="nsga2", callbacks=rows.append, **options)
    assert sorted(rows[-1]["front"]["pld"]) == sorted(result.front["pld"])


@pytest.mark.parametrize("kind", ["selection", "survival"])
def test_a_choice_sees_a_row_of_genes_for_each_score(kind):
    def choose(scores, k, rng, state):
        seen = [lwd(genes, DATA.counts[::-1]) for genes in state.population]
        assert seen == pytest.approx(np.ravel(scores))
        state.log(entrants=len(scores))
        return np.argsort(np.ravel(scores))[:k]

    history = wdes.split(REVERSED, 3, **SMALL, **{kind: choose}).history
    assert history["entrants"][1:].tolist() == [10 if kind == "selection" else 20] * 6
    assert np.isnan(history["entrants"][0])


OPERATORS = {
    "initial": lambda problem, rng, state: state.log(seen=1) or problem.random_genes(rng),
    "mutation": lambda problem, genes, rng, state: state.log(seen=len(state.population)) or genes,
    "crossover": lambda problem, a, b, rng, *, state: state.log(seen=len(state.scores)) or (a, b),
    "local_search": lambda p, genes, f, budget, rng, state: state.log(seen=10) or genes,
}


@pytest.mark.parametrize("kind", OPERATORS)
def test_any_operator_gets_the_state_if_it_names_it(kind):
    options = {**SMALL, "mutation_prob": 1, "crossover_prob": 1, kind: OPERATORS[kind]}
    logged = wdes.split(DATA, 3, **options).history["seen"].dropna().tolist()
    assert logged == ([1] if kind == "initial" else [10] * 6)
    getattr(wdes.testing, f"check_{kind}")(OPERATORS[kind])


def test_a_logged_column_reaches_a_studys_histories():
    options = {"method": "wdes", "population": 10, "generations": 2, "mutation_prob": 1}
    study = wdes.ablate(DATA, 3, mutation=OPERATORS["mutation"], seeds=2, jobs=1, **options)
    assert study.histories["seen"].dropna().tolist() == [10] * 4


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda state: state.log(best=0), "column 'best' of its own"),
        (lambda state: state.log(note="text"), "takes numbers"),
        (lambda state: state.population.fill(0), "read-only"),
    ],
)
def test_the_state_cannot_be_misused(act, message):
    def selection(scores, k, rng, state):
        act(state)

    with pytest.raises(wdes.PluginError, match=message):
        wdes.split(DATA, 3, selection=selection, **SMALL)


def test_adaptive_records_which_operator_each_generation_used():
    calls = []

    def first(problem, genes, rng, state):
        calls.append(state.generation + 1)
        return genes

    mutation = ("adaptive", {"operators": [first, "swap"], "floor": 1})
    options = {**SMALL, "generations": 30, "mutation_prob": 1}
    history = wdes.split(DATA, 3, mutation=mutation, **options).history[1:]
    assert set(history.index[history["adaptive_mutation_first"] == 1]) == set(calls)
    assert (history["adaptive_mutation_first"] + history["adaptive_mutation_swap"] == 1).all()


def simple(toolbox, size):
    algorithms.eaSimple(toolbox.population(n=size), toolbox, 0.5, 0.5, 12, verbose=False)


def plus(toolbox, size):
    population = toolbox.population(n=size)
    algorithms.eaMuPlusLambda(population, toolbox, size, size, 0.4, 0.5, 12, verbose=False)


def by_hand(toolbox, size):
    population = toolbox.population(n=size)
    for generation in range(13):
        if generation:
            population = list(map(toolbox.clone, toolbox.select(population, size)))
            list(map(toolbox.mutate, population))
        for individual in population:
            individual.fitness.values = toolbox.evaluate(individual)


@pytest.mark.parametrize("loop", [simple, plus, by_hand])
@pytest.mark.parametrize("size", [2, 10, 150])
@pytest.mark.parametrize("selection", ["ours", "deaps"])
def test_a_deap_loop_gets_its_own_generations_with_diversity(loop, size, selection):
    def method(problem, fitness, budget, rng):
        if selection == "deaps":
            fitness.toolbox().register("select", tools.selTournament, tournsize=3)
        loop(fitness.toolbox(), size)
        return fitness.best

    history = wdes.split(DATA, 3, method=method, evaluations=5000, seed=0).history
    assert history["generation"].tolist() == list(range(13))
    assert history["evaluations"][0] == size
    assert history["diversity"][0] > 0.8 and history["diversity"].notna().all()


def test_a_loop_without_generations_is_logged_in_batches():
    def method(problem, fitness, budget, rng):
        toolbox = fitness.toolbox()
        individual = toolbox.individual()
        while True:
            toolbox.evaluate(*toolbox.mutate(toolbox.clone(individual)))

    history = wdes.split(DATA, 3, method=method, evaluations=200, seed=0).history
    assert history["evaluations"].tolist() == [60, 120, 180, 200]


TOOLS = ["individual", "population", "evaluate", "select", "mate", "mutate", "clone", "survive"]


@pytest.mark.parametrize("tool", [*TOOLS, "improve"])
@pytest.mark.parametrize("crossover", ["uniform", "foldwise", "partition"])
def test_a_tool_that_a_user_wraps_is_called_and_changes_nothing(tool, crossover):
    calls = []

    def counted(function):
        return lambda *args, **kwargs: calls.append(1) or function(*args, **kwargs)

    def method(problem, fitness, budget, rng):
        fitness.toolbox().decorate(tool, counted)
        return evolve(fitness, rng, 5)

    settings = {"population": 6, "generations": 5, "scheme": "mu_plus_lambda"}
    settings |= {"crossover": crossover, "local_search": tool == "improve", "effort": 1}
    settings["evaluations"] = 300 if tool == "improve" else None
    wdes.register_method("wrapped", defaults=settings)(method)
    ours = wdes.split(REVERSED, 3, method="wrapped", seed=0)
    theirs = wdes.split(REVERSED, 3, method="wdes", seed=0, **settings)
    assert calls and ours.assignment.equals(theirs.assignment)
    # Of two equal children that come back as individuals, only one is known to be free.
    assert ours.history["cost"].equals(theirs.history["cost"]) or crossover == "partition"


def test_a_tool_that_a_user_replaces_decides_the_search():
    genealogy = tools.History()

    def method(problem, fitness, budget, rng):
        toolbox = fitness.toolbox()
        toolbox.register("select", tools.selWorst)
        toolbox.register("mate", tools.cxOnePoint)
        toolbox.decorate("mutate", genealogy.decorator)
        return evolve(fitness, rng, 20)

    defaults = {"population": 10, "generations": 20, "elitism": 9, "mutation_prob": 1}
    wdes.register_method("perverse", defaults=defaults)(method)
    result = wdes.split(DATA, 3, method="perverse", seed=0)
    assert result.sizes.tolist() == [20] * 3
    assert any(genealogy.genealogy_tree.values())  # so an attribute lasted from parent to child


@given(plain.problems(), st.sampled_from(["wdes", "one_plus_one", "partition_ga"]), plain.seeds)
def test_the_reported_value_is_that_of_the_reported_split(problem, method, seed):
    options = {"fitness": "lwd", "evaluations": 150, "seed": seed}
    result = wdes.split(problem, method=method, **options)
    assert result.values[0] == pytest.approx(result.metrics["lwd"])
    assert result.trace["best"].to_numpy() == pytest.approx(result.trace["lwd"].to_numpy())


def test_success_rates_count_the_offspring_that_beat_their_parents():
    outcomes = []

    def mutation(problem, genes, rng):
        mutant = rng.permutation(genes)
        outcomes.append(lwd(mutant) < lwd(genes))
        return mutant

    options = {**SMALL, "crossover": "none", "mutation": mutation, "mutation_prob": 1}
    rates = wdes.split(DATA, 3, **options).history["mutation_success"][1:]
    assert rates.tolist() == pytest.approx(np.reshape(outcomes, (6, 10)).mean(axis=1))


def test_a_toolbox_does_not_grow_with_its_evaluations():
    toolbox = wdes.make_toolbox(wdes.Problem(DATA, 3), seed=0)
    individual = toolbox.individual()

    def held_after(evaluations):
        for _ in range(evaluations):
            toolbox.evaluate(*toolbox.mutate(individual))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    toolbox.evaluate(*toolbox.mutate(individual))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wdes_research.search.run.REMEMBERED", 100)
        tracemalloc.start()
        try:
            before, after = held_after(200), held_after(3000)
        finally:
            tracemalloc.stop()
    assert after - before < 20_000


def test_the_research_core_loads_no_reader_and_no_look_alike_finder():
    code = "import sys, wdes_research.methods; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "wdes_research.search.run" in loaded
    assert not [name for name in loaded if ".data.readers" in name or ".leakage" in name]
