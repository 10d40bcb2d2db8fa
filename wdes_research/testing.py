"""Contract checks for plug-in authors. Each returns quietly, or raises a `PluginError`.

They run the plug-in on small synthetic problems (equal folds, named ratios with pins, groups),
or on your own `problem` if the plug-in needs its metadata.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.component import Component
from wdes_research._utils.seeds import seeded
from wdes_research.data.generate import synthetic
from wdes_research.fitness import FITNESS
from wdes_research.fitness.objective import objectives
from wdes_research.fitness.specs import fitness_specs
from wdes_research.methods import METHODS
from wdes_research.methods.registry import configure
from wdes_research.operators import OPERATORS
from wdes_research.problem.profile import random_profiles
from wdes_research.request.operators import make_operator
from wdes_research.request.problem import Problem
from wdes_research.request.toolbox import make_toolbox
from wdes_research.search.state import State
from wdes_research.solution import solve

__all__ = [
    "check_crossover",
    "check_fitness",
    "check_initial",
    "check_local_search",
    "check_method",
    "check_mutation",
    "check_selection",
    "check_survival",
]
TRIALS = 10


def _problems(problem: Problem | None) -> list[Problem]:
    if problem is not None:
        return [problem]
    data = synthetic(60, 5, groups=20)
    parts = {"train": 4, "val": 1, "test": 1}
    return [
        Problem(data, 4, groups="none"),
        Problem(data, ratios=parts, groups="none", pin=dict.fromkeys(data.ids[:3], "test")),
        Problem(data, 3, groups="group", size_tolerance=0.1),
    ]


def _state(problem: Problem, trial: int) -> State:
    """A made-up state, with a population of four."""
    genes = np.array([profile.genes for profile in random_profiles(problem.space)[:4]])
    return State(trial, TRIALS, 4 * trial, np.arange(4.0), 0.25, 4, genes, problem)


def _check_repeatable(
    plugin: Component, problem: Problem, call: Callable[[Any, Rng], Any]
) -> Array:
    """Make a series of calls twice, and return their outcomes if both series agree.

    Both get the same `rng`. The global generators differ, so a plug-in that draws from them fails.
    """
    outcomes: list[list[Any]] = [[], []]
    for global_seed, outcome in enumerate(outcomes):
        with seeded(global_seed):
            rng = np.random.default_rng(0)
            kind = plugin.kind.replace(" ", "_")
            is_operator = kind in OPERATORS
            started = make_operator(kind, plugin, problem) if is_operator else plugin.start(problem)
            for trial in range(1, TRIALS + 1):
                outcome.append(call(started, rng))
                started.update(_state(problem, trial))
    if not np.array_equal(outcomes[0], outcomes[1]):
        raise plugin.fault(
            "gave two answers to one call. Keep no state outside a class, and draw only from rng"
        )
    return np.array(outcomes[0])


def _check_operator(
    kind: str, spec: Any, problem: Problem | None, call: Callable[..., Any]
) -> None:
    for test_problem in _problems(problem):
        _check_repeatable(
            OPERATORS[kind].resolve(spec), test_problem, functools.partial(call, test_problem)
        )


def check_fitness(fitness: Any, problem: Problem | None = None) -> None:
    """Check that a fitness returns finite numbers, the same each time, and writes to nothing.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    fitness : str, function or class
        The plug-in.
    problem : Problem, optional
        The problem to try it on. By default several small ones, also with groups and pins.

    Examples
    --------
    >>> wdes.testing.check_fitness("lwd")
    """
    plugin = FITNESS.resolve(fitness)

    def values(test_problem: Problem, started: Component, rng: Rng) -> list[float]:
        objective = objectives(test_problem, fitness_specs(plugin))[0]
        return list(map(objective.value, random_profiles(test_problem.space)[:5]))

    for test_problem in _problems(problem):
        _check_repeatable(plugin, test_problem, functools.partial(values, test_problem))


def check_crossover(crossover: Any, problem: Problem | None = None) -> None:
    """Check that a crossover returns two arrays of folds, and draws only from `rng`.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    crossover : str, function or class
        The plug-in.
    problem : Problem, optional
        The problem to try it on. By default several small ones, also with groups and pins.

    Examples
    --------
    >>> wdes.testing.check_crossover("uniform")
    """

    def children(test_problem: Problem, plugin: Component, rng: Rng) -> Any:
        return plugin(
            test_problem, test_problem.random_genes(rng), test_problem.random_genes(rng), rng
        )

    _check_operator("crossover", crossover, problem, children)


def check_mutation(mutation: Any, problem: Problem | None = None) -> None:
    """Check that a mutation returns an array of folds, and draws only from `rng`.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    mutation : str, function or class
        The plug-in.
    problem : Problem, optional
        The problem to try it on. By default several small ones, also with groups and pins.

    Examples
    --------
    >>> wdes.testing.check_mutation("swap")
    """

    def mutant(test_problem: Problem, plugin: Component, rng: Rng) -> Any:
        return plugin(test_problem, test_problem.random_genes(rng), rng)

    _check_operator("mutation", mutation, problem, mutant)


def check_initial(initial: Any, problem: Problem | None = None) -> None:
    """Check that an initialiser returns an array of folds, and draws only from `rng`.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    initial : str, function or class
        The plug-in.
    problem : Problem, optional
        The problem to try it on. By default several small ones, also with groups and pins.

    Examples
    --------
    >>> wdes.testing.check_initial("random")
    """

    def start(test_problem: Problem, plugin: Component, rng: Rng) -> Any:
        return plugin(test_problem, rng)

    _check_operator("initial", initial, problem, start)


def check_local_search(local_search: Any, problem: Problem | None = None) -> None:
    """Check that a local search returns folds, draws only from `rng`, and does not climb.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    local_search : str, function or class
        The plug-in.
    problem : Problem, optional
        The problem to try it on. By default several small ones, also with groups and pins.

    Examples
    --------
    >>> wdes.testing.check_local_search("hill_climb")
    """
    plugin = OPERATORS["local_search"].resolve(local_search)

    def fitness_ratio(test_problem: Problem, started: Component, rng: Rng) -> float:
        toolbox = make_toolbox(test_problem, local_search=plugin, seed=int(rng.integers(2**31)))
        individual = toolbox.individual()
        before = toolbox.evaluate(individual)[0]
        improved = toolbox.improve(individual, 0.002)[0]
        after = toolbox.evaluate(improved)[0]
        return float(after / before)

    for test_problem in _problems(problem):
        ratios = _check_repeatable(
            plugin, test_problem, functools.partial(fitness_ratio, test_problem)
        )
        if np.median(ratios) > 1:
            raise plugin.fault("makes splits worse. Lower fitness is better")


def _check_choice(plugin: Component, k: int, *tables: Array) -> Array:
    """Choose from each table of scores. Returns the scores chosen from the last."""
    problem = _problems(None)[0]
    for scores in tables:
        choose = functools.partial(_chosen, scores, min(k, len(scores)))
        picks = _check_repeatable(plugin, problem, choose)
    return scores[picks]


def _chosen(scores: Array, k: int, plugin: Component, rng: Rng) -> Array:
    return plugin(scores, k, rng)


def check_selection(selection: Any) -> None:
    """Check that a selection returns `k` indices, also among ties, and favours no high scores.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    selection : str, function or class
        The plug-in.

    Examples
    --------
    >>> wdes.testing.check_selection("tournament")
    """
    plugin = OPERATORS["selection"].resolve(selection)
    _check_choice(plugin, 7, np.linspace(-1, 1, 20))
    ranks = np.random.default_rng(0).permutation(100) + 1.0
    if _check_choice(plugin, 100, np.ones(20), ranks).mean() > 55:
        raise plugin.fault("favours high scores. Lower scores are better")


def check_survival(survival: Any, objectives: int = 1) -> None:
    """Check that a survival returns `k` indices, also among ties, and favours no high scores.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    survival : str, function or class
        The plug-in.
    objectives : int, default 1
        The number of objectives to try it with. Give 2 or more for a multi-objective survival.

    Examples
    --------
    >>> wdes.testing.check_survival("best")
    """
    plugin = OPERATORS["survival"].resolve(survival)
    rng = np.random.default_rng(0)
    ranks = (rng.permutation(100) + 1.0)[:, None] + rng.random((100, objectives))
    if _check_choice(plugin, 50, np.ones((60, objectives)), -ranks, ranks).mean() > 56:
        raise plugin.fault("favours high scores. Lower scores are better")
    unrelated = np.column_stack([rng.permutation(100) + 1.0 for _ in range(objectives)])
    means = _check_choice(plugin, 50, unrelated).mean(axis=(0, 1))
    if means.max() > 60:
        raise plugin.fault(f"favours high scores in column {means.argmax()}. Lower is better")


def check_method(method: Any, problem: Problem | None = None) -> None:
    """Check that a method returns an array of folds, and draws only from `rng`.

    Raises `PluginError` if it does not.

    Parameters
    ----------
    method : str, function or class
        The plug-in.
    problem : Problem, optional
        The problem to try it on. By default several small ones, also with groups and pins.

    Examples
    --------
    >>> wdes.testing.check_method("random")
    """
    plugin = METHODS.resolve(method)
    plan = configure(plugin, None, {"evaluations": 50})
    for test_problem in _problems(problem):
        # The same seed seeds the global generators too, so this finds only state that is kept.
        first = solve(test_problem, plan, 0).assignment
        second = solve(test_problem, plan, 0).assignment
        if not first.equals(second):
            raise plugin.fault(
                "gave two splits for one seed. Keep no state, and draw only from rng"
            )
