"""The genetic algorithm of Jami et al., and the methods that are configurations of it."""

from deap import base

from wdes_research.methods import steps
from wdes_research.methods.plan import METHODS, SEARCH
from wdes_research.methods.run import Run
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array, Rng
from wdes_research.toolbox.individual import clone
from wdes_research.toolbox.settings import NAMES


def evolve(run: Run, rng: Rng, generations: int) -> Array | None:
    """The paper's flowchart. The comments give its settings, which are the defaults."""
    settings, operators = run.settings, run.operators
    toolbox = base.Toolbox()
    toolbox.register("population", operators.starts, settings.population)  # 100 random splits
    toolbox.register("evaluate", run.evaluated)  # by Label Wasserstein Distance
    toolbox.register("select", steps.select, run)  # by tournaments of 3
    toolbox.register("mate", operators.mate)  # uniform crossover, then repair of the fold sizes
    toolbox.register("mutate", operators.mutate)  # each gene swaps with probability 0.2
    toolbox.register("improve", steps.improve, run)  # nothing: the paper has no local search
    toolbox.register("replace", steps.replace, run)  # the offspring replace their parents

    population = toolbox.evaluate(toolbox.population())
    run.log(population)
    for state in run.generations(generations):  # 50
        offspring = [clone(parent) for parent in toolbox.select(population)]

        crossover_prob = run.probability("crossover")  # 0.5
        for first, second in zip(offspring[::2], offspring[1::2], strict=False):
            if rng.random() < crossover_prob and not run.stopped:
                toolbox.mate(first, second)

        mutation_prob = run.probability("mutation")  # 0.2
        for individual in offspring:
            if rng.random() < mutation_prob and not run.stopped:
                toolbox.mutate(individual)

        toolbox.improve(offspring, state)
        population = toolbox.replace(population, toolbox.evaluate(offspring))
        run.log(population)
    return run.best  # the best individual ever seen


@METHODS.builtin("wdes", takes=NAMES)
def wdes(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The genetic algorithm of Jami et al., with the paper's settings."""
    return evolve(fitness, rng, 50)


# At equal time no population has beaten one individual: see docs/search.md.
ALONE = {"population": 1, "crossover": "none", "mutation": "none", "local_search": True}
COVERING = {"fitness": "balanced", "covers": True}


@METHODS.builtin("memetic", takes=NAMES, defaults={**ALONE, "crossover": "foldwise"}, **COVERING)
def memetic(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The default: the genetic algorithm with a compiled local search."""
    return evolve(fitness, rng, 20)


@METHODS.builtin("anneal", takes=(*SEARCH, "initial", "stagnation"), defaults=ALONE, **COVERING)
def anneal(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The local search alone: a control."""
    return evolve(fitness, rng, 20)
