"""One meter: every way to learn a split's fitness is charged, and `evaluations` caps the sum."""

import pickle

import numpy as np
import pytest
from deap import algorithms
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from wdes_research.methods import METHODS
from wdes_research.search.config import takes

CAPPED = [name for name, m in METHODS.all().items() if m.builtin and "evaluations" in takes(m)]


def spent(result):
    return result.history["cost"].iloc[-1]


@pytest.mark.parametrize("method", CAPPED)
@pytest.mark.parametrize("groups", ["none", "group"])
@pytest.mark.parametrize("budget", [1, 37, 400])
def test_evaluations_cap_the_cost_of_every_method(grouped, method, groups, budget):
    result = wdes.split(grouped, 4, method=method, groups=groups, evaluations=budget, seed=0)
    last, units = result.history.iloc[-1], 30 if groups == "group" else 120
    assert last["cost"] == pytest.approx(last["evaluations"] + 2 * last["deltas"] / units)
    assert (
        (1 if METHODS.resolve(method).traits.ignores_fitness else 0.5 * budget)
        <= last["cost"]
        <= budget
    )


def by_another_toolbox(problem, fitness, rng):
    toolbox = wdes.make_toolbox(problem, fitness="pld", seed=0)
    toolbox.evaluate(toolbox.individual())


def by_another_problem(problem, fitness, rng):
    other = wdes.Problem(problem.data, problem.n_folds)
    other.breakdown(other.random_genes(rng))


WAYS = {
    "fitness": lambda problem, fitness, rng: fitness(problem.random_genes(rng)),
    "breakdown": lambda problem, fitness, rng: problem.breakdown(problem.random_genes(rng)),
    "toolbox": by_another_toolbox,
    "problem": by_another_problem,
    "audit": lambda problem, fitness, rng: wdes.audit(problem.data, problem.random_genes(rng)),
    "split": lambda problem, fitness, rng: wdes.split(problem.data, 3, method="random"),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_measure_is_charged_and_ends_with_the_budget(data, way):
    calls = []

    def method(problem, fitness, budget, rng):
        fitness(problem.random_genes(rng))
        while len(calls) < 99:
            calls.append(WAYS[way](problem, fitness, rng))

    assert spent(wdes.split(data, 3, method=method, evaluations=6, seed=0)) == 6 and len(calls) == 5


def test_what_was_evaluated_is_free_to_measure(data):
    def method(problem, fitness, budget, rng):
        first, second = problem.random_genes(rng), problem.random_genes(rng)
        fitness(first), problem.breakdown(first), problem.breakdown(second), fitness(second)
        return fitness.best

    def by_breakdown(problem, assignment):
        return problem.breakdown(assignment).sum()

    assert spent(wdes.split(data, 3, method=method, fitness=by_breakdown, seed=0)) == 2
    options = {"method": "wdes", "population": 10, "generations": 5, "seed": 0}
    alone = wdes.split(data, 3, mutation="guided", mutation_prob=1, crossover="none", **options)
    mated = wdes.split(data, 3, mutation="guided", mutation_prob=1, crossover_prob=1, **options)
    assert spent(alone) <= 60 < spent(mated)


def test_the_built_in_loop_runs_on_the_toolbox_that_a_method_gets(data):
    from wdes_research.methods.genetic import evolve

    calls = []

    def method(problem, fitness, budget, rng):
        toolbox = fitness.toolbox()
        assert vars(toolbox).keys() == vars(wdes.make_toolbox(problem)).keys()
        for name in ("population", "evaluate", "select", "mate", "mutate"):
            tool = getattr(toolbox, name)
            toolbox.register(
                name, lambda *a, tool=tool, name=name, **k: calls.append(name) or tool(*a, **k)
            )
        return evolve(fitness, rng, 50)

    ours, theirs = (
        wdes.split(data, 3, method=m, evaluations=300, seed=0) for m in (method, "wdes")
    )
    assert ours.assignment.equals(theirs.assignment) and len(set(calls)) == 5


def test_a_toolbox_of_a_run_is_not_sent_where_nobody_counts(data):
    def method(problem, fitness, budget, rng):
        pickle.dumps(fitness.toolbox().evaluate)

    with pytest.raises(wdes.PluginError, match="uncounted"):
        wdes.split(data, method=method)


def test_hitting_times_are_the_evaluations_that_hit(data):
    values = []

    def method(problem, fitness, budget, rng):
        toolbox, evaluate = fitness.toolbox(), fitness.toolbox().evaluate
        toolbox.register("evaluate", lambda one: values.append(score := evaluate(one)) or score)
        algorithms.eaSimple(toolbox.population(n=20), toolbox, 0.5, 0.5, 99, verbose=False)

    study = wdes.ablate(data, 3, method=method, evaluations=200, seeds=1, jobs=1)
    lwd = np.ravel(values)
    for target in np.quantile(lwd, [0.01, 0.1, 0.5]):
        assert study.time_to_target("lwd", target)["ert"][0] == 1 + np.argmax(lwd <= target)


SUMS = ["lwd", "balanced", "pld", "share_error", "js", "energy", "lwd=1,sd=1,missing=1"]


@given(plain.problems(), st.sampled_from(SUMS), plain.seeds)
def test_partition_crossover_beats_both_parents_for_free(problem, fitness, seed):
    def method(problem, fitness, budget, rng):
        toolbox = fitness.toolbox()
        parents = [first := toolbox.individual(), *toolbox.mutate(toolbox.clone(first))]
        for parent in parents:
            parent.fitness.values = toolbox.evaluate(parent)
        child = toolbox.mate(*map(toolbox.clone, parents))[0]
        known, cost = toolbox.evaluate(child), fitness.meter.cost
        assert cost == 2 and known == pytest.approx(toolbox.evaluate(child))
        assert known[0] <= min(parent.fitness.values[0] for parent in parents) * (1 + 1e-9) + 1e-12
        return child

    defaults = {"crossover": "partition", "mutation": "pairwise"}
    wdes.register_method("crossing", defaults=defaults)(method)
    wdes.split(problem, method="crossing", fitness=fitness, coverage=False, seed=seed)


def test_partition_crossover_names_a_fitness_that_is_no_sum(data):
    with pytest.raises(wdes.WdesError, match="sum over folds"):
        wdes.split(data, method="partition_ga", fitness=lambda problem, folds: folds[0])


def test_partition_ga_beats_the_baseline_which_beats_the_paper():
    grid = {"method": ["wdes", "one_plus_one", "partition_ga"]}
    study = wdes.ablate(wdes.synthetic(400, 6), 10, grid=grid, evaluations=1500, seeds=3, jobs=1)
    paper, baseline, ours = study.summary()["median"]
    assert ours < 0.92 * baseline and baseline < paper


@pytest.mark.parametrize("method", ["wdes", "nsga2", "one_plus_one", "partition_ga", "memetic"])
def test_a_search_starts_from_every_split_that_it_is_given(data, method, tmp_path):
    good = wdes.split(data, 3, fitness="lwd", seed=0, effort=0.05, out=tmp_path / "s.csv")
    starts = [np.arange(60) % 3, str(tmp_path / "s.csv")]
    result = wdes.split(
        data,
        3,
        method=method,
        initial=starts,
        evaluations=2,
        fitness=None if method == "nsga2" else "lwd",
        seed=0,
    )
    assert result.history["best"].iloc[0] == pytest.approx(good.metrics["lwd"])


def test_each_split_of_a_batch_is_dated_by_its_own_evaluation(data):
    values = []

    def initial(problem, rng):
        genes = problem.random_genes(rng)
        values.append(plain.metrics(problem.counts, genes, problem.ratios)["lwd"])
        return genes

    trace = wdes.split(data, 3, method="wdes", initial=initial, generations=0, seed=0).trace
    records = np.flatnonzero(values == np.minimum.accumulate(values))
    assert trace["evaluations"].tolist() == trace["cost"].tolist() == (records + 1).tolist()
