"""The genetic algorithm of Jami et al., and the methods that are configurations of it."""

from contextlib import suppress

from wdes_research._utils.arrays import Array, Rng
from wdes_research.annealing.meter import Stopped
from wdes_research.methods import steps
from wdes_research.methods.registry import METHODS
from wdes_research.problem.view import View
from wdes_research.search.config import NAMES, SEARCH
from wdes_research.search.run import Run


def evolve(run: Run, rng: Rng, generations: int) -> Array | None:
    """The paper's flowchart. The comments give its settings, which are the defaults."""
    settings = run.settings
    toolbox = run.toolbox()
    run.log_by_generation()

    population = toolbox.start(max(settings.population, len(run.tools.starts)))  # 100 random splits
    toolbox.evaluate_rows(population)  # by Label Wasserstein Distance
    population = population.evaluated()
    run.log(population)
    for generation in run.generations(generations):  # 50
        offspring = toolbox.select_rows(population, settings.n_offspring)  # by tournaments of 3

        with suppress(Stopped):  # the budget may end at any step
            pairs = run.drawn("crossover", len(offspring) // 2, rng)  # each with probability 0.5
            toolbox.mate_rows(offspring, steps.rows_of(pairs))  # uniform, then repair of the sizes

            mutants = run.drawn("mutation", len(offspring), rng)  # each with probability 0.2
            toolbox.mutate_rows(offspring, mutants)  # each gene swaps with probability 0.2

            steps.improve(run, offspring, generation, rng)  # the paper has no local search

        toolbox.evaluate_rows(offspring)
        population = steps.replace(run, population, offspring.evaluated())  # by the offspring
        run.log(population)
    return run.best  # the best individual ever seen


@METHODS.builtin("wdes", takes=NAMES)
def wdes(problem: View, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The genetic algorithm of Jami et al., with the paper's settings."""
    return evolve(fitness, rng, 50)


# At equal time no population has beaten one individual: see docs/search.md.
ALONE = {"population": 1, "crossover": "none", "mutation": "none", "local_search": True}
COVERING = {"fitness": "balanced", "covers": True}


@METHODS.builtin("memetic", takes=NAMES, defaults={**ALONE, "crossover": "foldwise"}, **COVERING)
def memetic(problem: View, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The default: the genetic algorithm with a compiled local search."""
    return evolve(fitness, rng, 20)


@METHODS.builtin("anneal", takes=(*SEARCH, "initial", "stagnation"), defaults=ALONE, **COVERING)
def anneal(problem: View, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The local search alone: a control."""
    return evolve(fitness, rng, 20)
