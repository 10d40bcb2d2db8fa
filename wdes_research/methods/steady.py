"""Searches of one offspring at a time: the baseline to beat, and the method that beats it."""

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.plan import METHODS, SEARCH
from wdes_research.methods.run import Run
from wdes_research.problem.problem import Problem
from wdes_research.toolbox.individual import Individual

STEADY = (*SEARCH, "initial", "stagnation")
ONE_PARENT = {"population": 1, "scheme": "mu_plus_lambda"}


def _evaluated(run: Run, individual: Individual) -> Individual:
    individual.fitness.values = run.toolbox().evaluate(individual)
    return individual


@METHODS.builtin(
    "one_plus_one", takes=STEADY, defaults={**ONE_PARENT, "mutation": "swap"}, capped=True
)
def one_plus_one(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The baseline to beat: one swap at a time, kept if it is no worse."""
    toolbox = fitness.toolbox()
    parent = min(
        (_evaluated(fitness, start) for start in toolbox.population(n=fitness.starts)), key=_rank
    )
    while not fitness.stopped:
        (child,) = toolbox.mutate(toolbox.clone(parent))
        parent = min(_evaluated(fitness, child), parent, key=_rank)
    return fitness.best


def _rank(individual: Individual) -> tuple[float, ...]:
    return individual.fitness.score.rank


@METHODS.builtin(
    "partition_ga",
    takes=(*STEADY, "population", "selection", "mutation"),
    defaults={**ONE_PARENT, "mutation": "pairwise", "crossover": "partition"},
    capped=True,
)
def partition_ga(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """Our best without a local search: a swap in every pair of folds, of which the good are kept.

    One evaluation judges them all, since partition crossover with the parent sorts them for free.
    """
    toolbox, size = fitness.toolbox(), fitness.settings.population
    starts = toolbox.population(n=max(size, fitness.starts))
    population = toolbox.survive([_evaluated(fitness, start) for start in starts], size)
    while not fitness.stopped:
        (parent,) = toolbox.select(population, 1)
        (mutant,) = toolbox.mutate(toolbox.clone(parent))
        child, _ = toolbox.mate(toolbox.clone(parent), _evaluated(fitness, mutant))
        population = toolbox.survive([*population, _evaluated(fitness, child)], size)
    return fitness.best
