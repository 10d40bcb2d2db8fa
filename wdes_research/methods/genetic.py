"""The genetic algorithm of Jami et al., and the methods that are configurations of it."""

from contextlib import suppress

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods import steps
from wdes_research.methods.plan import METHODS, SEARCH
from wdes_research.methods.run import Run
from wdes_research.operators.annealing.meter import Stopped
from wdes_research.problem.problem import Problem
from wdes_research.toolbox.settings import NAMES


def evolve(run: Run, rng: Rng, generations: int) -> Array | None:
    """The paper's flowchart. The comments give its settings, which are the defaults."""
    settings, toolbox = run.settings, run.toolbox()
    # With several objectives, DEAP's `select` picks survivors.
    select = toolbox.select if len(run.objectives) == 1 else toolbox.parents

    population = toolbox.population(n=max(settings.population, run.starts))  # 100 random splits
    population = run.evaluated(population)  # by Label Wasserstein Distance
    run.log(population)
    for state in run.generations(generations):  # 50
        parents = select(population, settings.n_offspring)  # by tournaments of 3
        offspring = list(map(toolbox.clone, parents))

        with suppress(Stopped):  # the budget may end at any step
            pairs = list(zip(offspring[::2], offspring[1::2], strict=False))
            for first, second in run.drawn(pairs, "crossover", rng):  # each with probability 0.5
                toolbox.mate(first, second)  # uniform crossover, then repair of the fold sizes

            for individual in run.drawn(offspring, "mutation", rng):  # each with probability 0.2
                toolbox.mutate(individual)  # each gene swaps with probability 0.2

            steps.improve(run, offspring, state, rng)  # the paper has no local search

        population = steps.replace(run, population, run.evaluated(offspring))  # by the offspring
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
