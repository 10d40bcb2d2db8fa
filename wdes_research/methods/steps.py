"""The steps of the genetic algorithm that go beyond the paper: local search, schemes and fronts."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.directions import aims
from wdes_research.problem.genes import is_valid
from wdes_research.search.local_search import FRONT_EFFORT
from wdes_research.search.population import Population
from wdes_research.search.run import Run

LINGERING = 1.5
NEIGHBOURS = 10_000


def rows_of(pairs: Array) -> Array:
    """The rows of some pairs of neighbours, two by two."""
    rows = (2 * pairs).repeat(2)
    rows[1::2] += 1
    return rows


def improve(run: Run, offspring: Population, generation: int, rng: Rng) -> None:
    """Run the local search on each offspring. It cools once, across all generations."""
    if not run.settings.local_search:
        return
    is_front = len(run.objectives) > 1
    effort = (FRONT_EFFORT if is_front else 1) / run.planned / len(offspring)
    stages = np.array([generation, generation + 1]) / run.planned
    if is_front:  # the last generations stay cold, so that each adds its points to the archive
        stages = 1 - (1 - stages) ** LINGERING
    cooling = tuple(stages.tolist())
    weights = aims(offspring.values, rng) if is_front else [None] * len(offspring)
    for row, aim in enumerate(weights):
        if run.stopped:
            return
        run.toolbox().improve_row(offspring, row, effort, weights=aim, cooling=cooling)
    if is_front and generation + 1 == run.planned:
        _explore_front(run, rng)


def _explore_front(run: Run, rng: Rng) -> None:
    """Where sizes can be traded, try the front's neighbours: no weighted sum favours them."""
    space = run.space
    if run.front is None or space.exact or len(space.free) < 2:
        return
    for _ in range(round(NEIGHBOURS * run.settings.effort)):
        genes = run.front.genes[rng.integers(len(run.front))].copy()
        first, second = rng.choice(space.free, 2)
        if rng.random() < 0.5:
            genes[first] = rng.integers(space.n_folds)
        else:
            genes[[first, second]] = genes[[second, first]]
        if is_valid(space, genes) and not run.has_paid_for(genes):
            run.evaluate_one(genes)


def replace(run: Run, parents: Population, offspring: Population) -> Population:
    """The next population, by the scheme. Parents fill in where a limit left too few offspring."""
    size = run.settings.population
    scheme = run.settings.scheme
    if scheme == "generational" or run.meter.urgent_stop == "time_limit":
        if len(offspring) < size:
            return offspring + parents.best(size - len(offspring))
        return offspring if len(offspring) == size else offspring.take(np.arange(size))
    only_offspring = scheme == "mu_comma_lambda" and len(offspring) >= size
    return run.toolbox().survive_rows(offspring if only_offspring else parents + offspring, size)
