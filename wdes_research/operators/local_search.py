"""Local searches: what improves an offspring before it is evaluated."""

from typing import Any

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research.problem.view import View

LOCAL_SEARCHES = Registry(
    "local search", "problem", "genes", "fitness", "budget", "rng", gets_state=True
)


@LOCAL_SEARCHES.builtin("anneal")
def anneal(problem: View, genes: Array, fitness: Any, budget: int, rng: Rng) -> Array:
    """Compiled simulated annealing, which cools once across all generations."""
    return fitness.anneal(genes, rng)


@LOCAL_SEARCHES.builtin("hill_climb")
def hill_climb(problem: View, genes: Array, fitness: Any, budget: int, rng: Rng) -> Array:
    """Random moves, each evaluated in full and kept if it is no worse: a control."""
    value = fitness(genes)
    for _ in range(budget - 1):
        trial = fitness.neighbour(genes, rng)
        trial_value = fitness(trial)
        if trial_value <= value:
            genes = trial
            value = trial_value
    return genes
