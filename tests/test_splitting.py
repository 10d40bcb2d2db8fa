"""Every joint takes a user's function or class, and the toolbox follows DEAP's recipes."""

import multiprocessing
import pickle
import random

import numpy as np
import pytest
from deap import algorithms, tools
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, jensenshannon

import wdes_research as wdes
from tests import plain
from wdes_research.errors import ALIASES

SHORT = {"method": "wdes", "population": 6, "generations": 3, "seed": 0}


def test_a_class_is_set_up_updated_and_fresh_for_each_run(data):
    seen = []

    class Counting:
        def __init__(self, start=0):
            self.calls = start

        def setup(self, problem):
            self.units = problem.n_units

        def __call__(self, problem, genes, rng):
            self.calls += 1
            return rng.permutation(genes[: self.units])

        def update(self, state):
            seen.append((state.generation, state.generations, self.calls, len(state.scores)))

    instance = Counting(10)
    for spec in ((Counting, {"start": 10}), instance, instance):
        wdes.split(data, mutation=spec, mutation_prob=1, **SHORT)
    assert seen == [(1, 3, 16, 6), (2, 3, 22, 6), (3, 3, 28, 6)] * 3 and instance.calls == 10


def test_initialisers_local_searches_survival_and_schedules_are_swapped(data):
    calls = set()

    def start(problem, rng):
        calls.add("initial")
        return np.zeros(problem.n_units, int)

    def search(problem, genes, fitness, budget, rng):
        calls.add("search")
        return min((genes, rng.permutation(genes)), key=fitness)

    def survive(scores, k, rng):
        calls.add(scores.shape[1])
        return np.argsort(scores.sum(axis=1))[:k]

    def chance(state):
        calls.add("schedule")
        return 1 - state.progress

    options = {
        "initial": start,
        "local_search": search,
        "survival": survive,
        "mutation_prob": chance,
    }
    result = wdes.split(data, fitness=["lwd", "pld"], **options, **SHORT)
    assert calls == {"initial", "search", 2, "schedule"} and result.metrics["sd"] == 0
    assert len(result.front) and result.history["hypervolume"].iloc[-1] > 0
    wdes.testing.check_initial(start)
    wdes.testing.check_local_search(search)
    wdes.testing.check_survival(survive, 2)


@pytest.mark.parametrize(
    ("check", "plugin"),
    [
        ("check_initial", lambda problem, rng: [0]),
        ("check_initial", lambda problem, rng: np.random.randint(2, size=problem.n_units)),
        ("check_survival", lambda scores, k, rng: np.argsort(-scores[:, 0])[:k]),
        (
            "check_local_search",
            lambda p, genes, f, budget, rng: (
                np.argsort(p.unit_counts[:, 0]).argsort() * p.n_folds // p.n_units
            ),
        ),
    ],
)
def test_the_checks_catch_faults(check, plugin):
    with pytest.raises(wdes.PluginError):
        getattr(wdes.testing, check)(plugin)


def test_a_users_method_gets_a_front(data):
    def sampler(problem, fitness, budget, rng):
        for _ in range(budget):
            assert len(fitness(problem.random_genes(rng))) == 2

    options = {"method": sampler, "fitness": ["lwd", "pld"], "evaluations": 80}
    study = wdes.ablate(data, 3, seeds=2, jobs=1, **options)
    assert study.failures.empty and (study.runs["hypervolume"] > 0).all()


@pytest.mark.parametrize("method", ["nsga3", "spea2", "weighted_sweep"])
def test_each_front_dominates_a_random_split(data, method):
    result = wdes.split(data, 3, method=method, effort=0.05, seed=0)
    assert (result.front < [result.random_metrics[n] for n in result.front]).all(axis=1).any()


def test_mu_comma_lambda_and_the_adaptive_choice(data):
    def harmful(problem, genes, rng):
        calls.append(1)
        return np.argsort(problem.counts[:, 0]).argsort() * problem.n_folds // problem.n_units

    calls, mutation = [], ("adaptive", {"operators": [harmful, "guided"], "floor": 0})
    options = {**SHORT, "generations": 10, "mutation_prob": 1, "crossover_prob": 0}
    result = wdes.split(data, scheme="mu_comma_lambda", mutation=mutation, **options)
    assert result.history["evaluations"].iloc[-1] == 6 + 10 * 12
    assert 12 <= len(calls) <= 24


def test_features_get_the_compiled_search(data):
    wdes.register_fitness("even_rank", on="totals", features=lambda p: np.arange(len(p.ids)))(
        lambda totals, sizes: np.abs(totals[:, 0] / sizes - 29.5).sum()
    )
    result = wdes.split(data, 3, fitness="even_rank", effort=0.05, seed=0)
    assert result.values == [0] and result.history["deltas"].iloc[-1] > 10_000
    assert {own.sum() for own in map(result.indices, range(3))} == {590}


def test_a_study_says_when_budgets_differ(data):
    grid = {"fitness": ["lwd", lambda problem, assignment: float(assignment[0])]}
    with pytest.warns(wdes.WdesWarning, match="budgets differ"):
        wdes.ablate(data, 3, method="anneal", effort=0.01, seeds=1, jobs=1, grid=grid)


@given(plain.requests(), st.sampled_from(["js", "energy", "js=1,energy=1"]))
def test_js_and_energy_keep_constraints_and_match_their_definitions(request, fitness):
    data, options = request
    result = wdes.split(data, fitness=fitness, metrics="js,energy", effort=0.01, seed=0, **options)
    problem, folds = wdes.Problem(data, **options), result.partition.folds
    assert problem.is_valid(folds[np.unique(problem.units, return_index=True)[1]])
    counts, inside = problem.counts.astype(float), [folds == k for k in range(problem.n_folds)]
    points = counts[:, counts.std(axis=0) > 0]
    d = cdist(*[points / points.std(axis=0)] * 2) if points.size else np.zeros((len(folds),) * 2)
    energy = np.mean([2 * d[own].mean() - d[own][:, own].mean() - d.mean() for own in inside])
    assert result.metrics["energy"] == pytest.approx(energy, rel=1e-6, abs=1e-6)
    if all(counts[own].any() for own in inside):
        with np.errstate(invalid="ignore"):
            js = [jensenshannon(counts[own].sum(axis=0), counts.sum(axis=0)) ** 2 for own in inside]
        assert result.metrics["js"] == pytest.approx(np.nan_to_num(js).mean(), abs=1e-9)
    else:
        assert result.metrics["js"] is None


def test_a_checkpoint_resumes_exactly_and_history_works(data):
    def go(population, toolbox):
        return algorithms.eaSimple(population, toolbox, 0.5, 0.5, 2, verbose=False)[0]

    toolbox, history = wdes.make_toolbox(wdes.Problem(data, 3)), tools.History()
    with wdes.seeded(0):
        population = go(toolbox.population(n=8), toolbox)
        saved = pickle.dumps((population, toolbox, random.getstate()))
        unbroken = go(population, toolbox)
        population, toolbox, state = pickle.loads(saved)
        random.setstate(state)
        assert list(map(list, go(population, toolbox))) == list(map(list, unbroken))
        toolbox.decorate("mutate", history.decorator)
        history.update(population)
        go(population, toolbox)
    assert any(history.genealogy_tree.values())


def test_a_pool_evaluates_under_spawn(data):
    toolbox = wdes.make_toolbox(wdes.Problem(data, 3), seed=0)
    population = toolbox.population(n=3)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(toolbox.evaluate, population) == list(map(toolbox.evaluate, population))


def test_a_study_says_when_compiled_searches_differ_in_moves(data):
    wdes.register_fitness("spread_totals", on="totals")(lambda totals, sizes: totals[:, 1].max())
    grid, options = {"fitness": ["lwd", "spread_totals"]}, {"effort": 0.05, "seeds": 1, "jobs": 1}
    study = wdes.ablate(wdes.synthetic(600, 4), 3, method="anneal", grid=grid, **options)
    assert "The costs differ: anneal/lwd spent" in study.notes[0]


@pytest.mark.parametrize("method", ["wdes", "best_of_random"])
@pytest.mark.parametrize("effort", [0.05, 1])
def test_a_study_says_when_no_operator_ran(data, method, effort):
    study = wdes.ablate(data, 3, method=method, evaluations=300, effort=effort, seeds=1, jobs=1)
    assert ("No operator ran" in str(study)) == (method == "wdes" and effort < 1)


@pytest.mark.parametrize("seeds", [3, 4])
def test_a_table_says_when_seeds_are_too_few_for_its_test(data, seeds):
    study = wdes.ablate(data, 3, grid={"method": ["random", "ips"]}, seeds=seeds, jobs=1)
    assert ("too weak" in study.table().to_latex()) == (seeds == 3)


@pytest.mark.parametrize(
    ("loop", "sizes"), [("eaSimple", ()), ("eaMuPlusLambda", (8, 8)), ("eaMuCommaLambda", (8, 12))]
)
def test_deaps_loops_update_a_plug_in_once_a_generation(data, loop, sizes):
    heard = []

    class Listener:
        def __call__(self, problem, genes, rng):
            return rng.permutation(genes)

        def update(self, state):
            heard.append(state)

    toolbox = wdes.make_toolbox(wdes.Problem(data, 3), mutation=Listener)
    with wdes.seeded(0):
        getattr(algorithms, loop)(toolbox.population(8), toolbox, *sizes, 0, 1, 5, verbose=False)
    assert [state.generation for state in heard] == [1, 2, 3, 4, 5][: 5 if sizes else 4]
    assert all(state.applied >= 8 and 0 <= state.success_rate <= 1 for state in heard)


def test_a_success_rate_is_nan_without_offspring_and_reaches_schedules(data):
    heard = []
    schedule = lambda state: heard.append(state) or state.generation % 2  # noqa: E731
    options = {"crossover": "none", "population": 4, "generations": 6, "seed": 0}
    wdes.split(data, 3, method="wdes", mutation_prob=schedule, **options)
    assert [state.applied for state in heard] == [0, 0, 4, 0, 4, 0]
    assert all(np.isnan(state.success_rate) == (state.applied == 0) for state in heard)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
def test_a_survival_that_maximises_one_objective_fails_its_check(signs):
    with pytest.raises(wdes.PluginError, match="favours high"):
        wdes.testing.check_survival(lambda scores, k, rng: np.argsort(scores @ signs)[:k], 2)
    wdes.testing.check_survival(lambda scores, k, rng: np.argsort(scores @ np.abs(signs))[:k], 2)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"mutation": lambda genes, problem, rng: genes}, "Check their order"),
        ({"fitness": lambda totals, sizes: totals.sum()}, 'on="totals"'),
    ],
)
def test_arguments_that_are_named_for_another_contract_get_a_hint(data, options, hint):
    with pytest.warns(wdes.WdesWarning, match=hint), pytest.raises(wdes.PluginError):
        wdes.split(data, 3, method="wdes", seed=0, **options)


@pytest.mark.parametrize(("theirs", "ours"), ALIASES.items())
def test_other_libraries_names_point_to_ours(data, theirs, ours):
    with pytest.raises(wdes.WdesError, match=f"Did you mean '{ours}'"):
        wdes.split(data, **{theirs: 2})


def test_a_buffer_that_takes_a_whole_training_set_names_the_fold():
    frames = wdes.synthetic(20, 2).to_frame().set_axis([f"video_{n}" for n in range(20)])
    with pytest.raises(wdes.WdesError, match="no training image while fold 0 is held out"):
        wdes.split(frames, 2, sequence=r"(.+)_(\d+)", buffer=20, method="random", seed=0)
