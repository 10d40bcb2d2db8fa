"""The steps of the genetic algorithm that go beyond the paper: local search, schemes and fronts."""

import numpy as np

from wdes_research.methods.run import Run
from wdes_research.toolbox.improving import directions
from wdes_research.toolbox.individual import Individual, scores_of
from wdes_research.toolbox.operators import FRONT_EFFORT
from wdes_research.toolbox.state import State


def select(run: Run, population: list[Individual]) -> list[Individual]:
    """The parents. A local search along a weight vector goes on from the one that suits it best."""
    count, objectives = run.settings.n_offspring, len(run.objectives)
    if objectives == 1 or not run.settings.local_search:
        return run.operators.parents(population, count)
    weights = directions(objectives, count)[0] / run.evaluator.scales
    return [population[n] for n in (scores_of(population) @ weights.T).argmin(axis=0)]


def improve(run: Run, offspring: list[Individual], state: State) -> None:
    """Run the local search on each offspring. It cools once, across all generations."""
    if not run.settings.local_search:
        return
    effort = (FRONT_EFFORT if len(run.objectives) > 1 else 1) / state.generations
    cooling = state.generation / state.generations, (state.generation + 1) / state.generations
    weights, shares = directions(len(run.objectives), len(offspring))
    for individual, own, share in zip(offspring, weights, shares, strict=True):
        if run.stopped:
            return
        run.operators.improve(individual, effort * share, weights=own, cooling=cooling)
        # Even if a limit has just cut it short, or its work would be lost.
        individual.fitness.values = run.operators.evaluate(individual)


def replace(run: Run, parents: list[Individual], offspring: list[Individual]) -> list[Individual]:
    """The next population, by the scheme. Parents fill in where a limit left too few offspring."""
    size, scheme = run.settings.population, run.settings.scheme
    if scheme == "generational" or run.stopped == "time_limit":
        elite = np.argsort(scores_of(parents)[:, 0], kind="stable")[: max(0, size - len(offspring))]
        return offspring[:size] + [parents[n] for n in elite]
    only_offspring = scheme == "mu_comma_lambda" and len(offspring) >= size
    return run.operators.survive(offspring if only_offspring else parents + offspring, size)
