"""`make_toolbox`."""

from typing import Any

import numpy as np
from deap import base

from wdes_research.errors import WdesError, whole
from wdes_research.fitness.objective import objectives
from wdes_research.fitness.specs import fitness_specs
from wdes_research.problem.problem import Problem
from wdes_research.search.meter import Meter
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.operators import Operators
from wdes_research.toolbox.settings import Settings


def make_toolbox(
    problem: Problem,
    fitness: Any = "lwd",
    *,
    selection: Any = None,
    crossover: Any = "uniform",
    mutation: Any = "shuffle",
    initial: Any = "random",
    local_search: Any = True,
    survival: Any = None,
    coverage: bool | None = None,
    seed: int | None = None,
) -> base.Toolbox:
    """A DEAP toolbox with `individual`, `population`, `evaluate`, `mate`, `mutate`, `select` and
    `improve`. The defaults are the paper's.

    An individual holds a fold number a unit, in the order of the problem's data. A list of
    fitness functions makes it multi-objective, with NSGA-II's selection.
    """
    if not isinstance(problem, Problem):
        raise WdesError("make_toolbox takes a Problem. Make one with Problem(data, folds=5).")
    goals = objectives(problem, fitness_specs(fitness))
    if len(goals) > 1 and selection is not None:
        raise WdesError("Several objectives use NSGA-II's selection. Leave selection out.")
    settings = Settings(
        selection="tournament" if selection is None else selection,
        crossover=crossover,
        mutation=mutation,
        initial=initial,
        local_search=local_search,
        scheme="mu_plus_lambda",
        survival=survival or ("nsga2" if len(goals) > 1 else "best"),
        coverage=coverage,
    )
    covered = any(goal.coverage for goal in goals) if coverage is None else coverage
    rng = None if seed is None else np.random.default_rng(whole("seed", seed, 0, most=None))
    return Operators(problem, problem, Evaluator(goals, covered, Meter()), settings, rng).toolbox()
