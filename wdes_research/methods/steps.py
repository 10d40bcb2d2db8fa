"""The steps of the genetic algorithm that go beyond the paper: local search, schemes and fronts."""

from typing import Any

import numpy as np

from wdes_research._utils.arrays import Rng
from wdes_research.methods.aiming import aims
from wdes_research.methods.run import Run
from wdes_research.problem.genes import is_valid
from wdes_research.toolbox.individual import Individual
from wdes_research.toolbox.operators import FRONT_EFFORT
from wdes_research.toolbox.state import State

LINGERING = 1.5
NEIGHBOURS = 10_000


def polish(run: Run, individual: Individual, effort: float, **how: Any) -> None:
    """Run the local search, and evaluate its outcome even if a limit has just cut it short."""
    run.toolbox().improve(individual, effort, **how)
    individual.fitness.values = run.evaluator.last(run.operators.problem.encode(individual.genes))


def improve(run: Run, offspring: list[Individual], state: State, rng: Rng) -> None:
    """Run the local search on each offspring. It cools once, across all generations."""
    if not run.settings.local_search:
        return
    is_front = len(run.objectives) > 1
    effort = (FRONT_EFFORT if is_front else 1) / state.generations / len(offspring)
    stages = np.array([state.generation, state.generation + 1]) / state.generations
    if is_front:  # the last generations stay cold, so that each adds its points to the archive
        stages = 1 - (1 - stages) ** LINGERING
    cooling = tuple(stages.tolist())
    weights = aims(offspring, rng) if is_front else [None] * len(offspring)
    for individual, aim in zip(offspring, weights, strict=True):
        if run.stopped:
            return
        polish(run, individual, effort, weights=aim, cooling=cooling)
    if is_front and state.generation + 1 == state.generations:
        _explore_front(run, rng)


def _explore_front(run: Run, rng: Rng) -> None:
    """Where sizes can be traded, try the front's neighbours: no weighted sum favours them."""
    evaluator, space = run.evaluator, run.evaluator.space
    if space.exact or len(space.free) < 2:
        return
    for _ in range(round(NEIGHBOURS * run.settings.effort)):
        front = evaluator.archive()
        genes, (first, second) = (
            front[rng.integers(len(front))][1].copy(),
            rng.choice(space.free, 2),
        )
        if rng.random() < 0.5:
            genes[first] = rng.integers(space.n_folds)
        else:
            genes[[first, second]] = genes[[second, first]]
        if is_valid(space, genes) and not evaluator.has_seen(genes):
            evaluator(genes)


def replace(run: Run, parents: list[Individual], offspring: list[Individual]) -> list[Individual]:
    """The next population, by the scheme. Parents fill in where a limit left too few offspring."""
    size, scheme = run.settings.population, run.settings.scheme
    if scheme == "generational" or run.stopped == "time_limit":
        room = max(0, size - len(offspring))
        elite = sorted(parents, key=lambda parent: parent.fitness.score.rank) if room else []
        return offspring[:size] + elite[:room]
    only_offspring = scheme == "mu_comma_lambda" and len(offspring) >= size
    return run.toolbox().survive(offspring if only_offspring else parents + offspring, size)
