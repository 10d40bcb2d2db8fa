"""Contract checks for plug-in authors. Each returns quietly, or raises a `PluginError`.

They run the plug-in on small synthetic problems (equal folds, named ratios with pins, groups),
or on your own `problem` if the plug-in needs its metadata.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from wdes_research.calls.solving import solve
from wdes_research.data.generate import synthetic
from wdes_research.fitness.builtin import FITNESS
from wdes_research.fitness.objective import objectives, recipes
from wdes_research.methods import METHODS
from wdes_research.methods.plan import Plan
from wdes_research.metrics.profile import random_profiles
from wdes_research.operators import CROSSOVERS, MUTATIONS, SELECTIONS
from wdes_research.problem.genes import random_genes
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Rng
from wdes_research.support.registry import Component
from wdes_research.support.seeding import seeded
from wdes_research.toolbox import boundary

__all__ = ["check_crossover", "check_fitness", "check_method", "check_mutation", "check_selection"]
TRIALS = 10


def _problems(problem: Problem | None) -> list[Problem]:
    if problem is not None:
        return [problem]
    data = synthetic(60, 5, groups=20)
    parts = {"train": 4, "val": 1, "test": 1}
    return [
        Problem(data, 4),
        Problem(data, ratios=parts, pin=dict.fromkeys(data.ids[:3], "test")),
        Problem(data, 3, groups="group", size_tolerance=0.1),
    ]


def _twice(plugin: Component, call: Callable[..., Any], *arguments: Any) -> Any:
    """The same generator must give the same outcome, whatever the global ones hold."""
    outcomes = []
    for global_seed in (1, 2):
        with seeded(global_seed):
            rng = np.random.default_rng(0)
            outcomes.append([call(*arguments, rng) for _ in range(TRIALS)])
    if not np.array_equal(outcomes[0], outcomes[1]):
        raise plugin.fault("gave two answers to one call. Keep no state, and draw only from rng")
    return np.array(outcomes[0])


def check_fitness(fitness: Any, problem: Problem | None = None) -> None:
    """It returns one finite number, the same each time, and writes to nothing."""
    plugin = FITNESS.resolve(fitness)

    def values(own: Problem, rng: Rng) -> list[float]:
        return list(map(objectives(own, recipes(plugin))[0].value, random_profiles(own)[:5]))

    for own in _problems(problem):
        _twice(plugin, values, own)


def check_crossover(crossover: Any, problem: Problem | None = None) -> None:
    """It returns two arrays of fold numbers, and draws only from `rng`."""
    plugin = CROSSOVERS.resolve(crossover)

    def children(own: Problem, rng: Rng) -> Any:
        return boundary.crossed(plugin, own, random_genes(own, rng), random_genes(own, rng), rng)

    for own in _problems(problem):
        _twice(plugin, children, own)


def check_mutation(mutation: Any, problem: Problem | None = None) -> None:
    """It returns an array of fold numbers, and draws only from `rng`."""
    plugin = MUTATIONS.resolve(mutation)

    def mutant(own: Problem, rng: Rng) -> Any:
        return boundary.mutated(plugin, own, random_genes(own, rng), rng)

    for own in _problems(problem):
        _twice(plugin, mutant, own)


def check_selection(selection: Any) -> None:
    """It returns `k` indices, also among ties and negative scores, and favours no high ones."""
    plugin = SELECTIONS.resolve(selection)
    for scores, k in ((np.ones(20), 20), (np.linspace(-1, 1, 20), 7)):
        _twice(plugin, boundary.selected, plugin, scores, k)
    ranks = np.random.default_rng(0).permutation(100) + 1.0
    if ranks[_twice(plugin, boundary.selected, plugin, ranks, 100)].mean() > 55:
        raise plugin.fault("favours high scores. Lower scores are better")


def check_method(method: Any, problem: Problem | None = None) -> None:
    """It returns an array of fold numbers, and draws only from `rng`."""
    plugin = METHODS.resolve(method)
    plan = Plan.make(plugin, None, {"evaluations": 50})
    for own in _problems(problem):
        # The same seed seeds the global generators too, so this finds only state that is kept.
        first, second = (solve(own, plan, 0).assignment for _ in range(2))
        if not first.equals(second):
            raise plugin.fault(
                "gave two splits for one seed. Keep no state, and draw only from rng"
            )
