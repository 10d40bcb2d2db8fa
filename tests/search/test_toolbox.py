import pickle
import random

import numpy as np
import pytest
from deap import algorithms, base, tools

import wdes_research as wdes
from tests import plain
from wdes_research.search.individual import Fitness, Score


def evolve(problem, loop, fitness="lwd"):
    toolbox = wdes.make_toolbox(problem, fitness=fitness, seed=0)
    fame = tools.HallOfFame(1) if isinstance(fitness, str) else tools.ParetoFront()
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("min", min)
    sizes = () if loop is algorithms.eaSimple else (20, 20)
    with wdes.seeded(0):
        population, log = loop(
            toolbox.population(n=20), toolbox, *sizes, 0.5, 0.3, 15, stats, fame, False
        )
    assert isinstance(toolbox, base.Toolbox)
    return population, log, fame


@pytest.mark.parametrize("loop", [algorithms.eaSimple, algorithms.eaMuPlusLambda])
@pytest.mark.parametrize("groups", [None, "group"])
def test_deaps_loops_run_unchanged(grouped, loop, groups):
    # Reversed rows, since individuals must be in the caller's order.
    problem = wdes.Problem(grouped.to_frame()[::-1], 3, groups=groups)
    population, log, fame = evolve(problem, loop)
    assert all(problem.is_valid(individual.genes) for individual in population)
    lwd = plain.metrics(problem.counts, problem.expand(fame[0]), problem.ratios)["lwd"]
    assert fame[0].fitness.values[0] == pytest.approx(lwd)
    assert lwd < log[0]["min"]
    assert evolve(problem, loop)[0] == population


def test_deaps_pareto_front_works(data):
    *_, front = evolve(wdes.Problem(data, 3), algorithms.eaMuPlusLambda, ["lwd", "pld"])
    assert len(front) and not any(a.fitness.dominates(b.fitness) for a in front for b in front)


def test_a_stock_operator_registered_directly_is_repaired(data):
    problem = wdes.Problem(data, 3)
    toolbox = wdes.make_toolbox(problem, seed=0)
    toolbox.register("mate", tools.cxTwoPoint)
    with wdes.seeded(0):
        population, _ = algorithms.eaSimple(
            toolbox.population(n=10), toolbox, 1, 0, 3, verbose=False
        )
    assert all(problem.is_valid(individual.genes) for individual in population)


def test_individuals_clone_and_pickle_with_their_fitness(data):
    toolbox = wdes.make_toolbox(wdes.Problem(data), "balanced", seed=0)
    first = toolbox.individual()
    first.fitness.values = toolbox.evaluate(first)
    for twin in (toolbox.clone(first), pickle.loads(pickle.dumps(first))):
        assert twin == first and twin.fitness == first.fitness
        toolbox.improve(twin, 0.1)
        assert first.fitness.valid and not twin.fitness.valid
        assert toolbox.evaluate(twin) < first.fitness.values


def test_coverage_outranks_the_value():
    covered, lower = Fitness(), Fitness()
    covered.values, lower.values = Score([9.0], (0, 0)), Score([1.0], (0, 1))
    assert covered > lower and covered.dominates(lower) and not lower.dominates(covered)


def test_seeded_restores_the_global_state_even_after_an_error():
    before = random.getstate(), np.random.get_state()[1].tolist()
    with pytest.raises(KeyError), wdes.seeded(1):
        raise KeyError(random.random() + np.random.rand())
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
