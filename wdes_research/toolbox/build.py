"""`make_toolbox`."""

from typing import Any

import numpy as np
from deap import base

from wdes_research.errors import WdesError, whole
from wdes_research.fitness.objective import objectives, recipes
from wdes_research.problem.problem import Problem
from wdes_research.search.meter import Meter
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.settings import Settings
from wdes_research.toolbox.workshop import Workshop


def make_toolbox(
    problem: Problem,
    fitness: Any = "lwd",
    *,
    selection: Any = None,
    crossover: Any = "uniform",
    mutation: Any = "shuffle",
    initial: Any = "random",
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
    goals = objectives(problem, recipes(fitness))
    if len(goals) > 1 and selection is not None:
        raise WdesError("Several objectives use NSGA-II's selection. Leave selection out.")
    settings = Settings(
        selection="tournament" if selection is None else selection,
        crossover=crossover,
        mutation=mutation,
        initial=initial,
        coverage=coverage,
    )
    covered = any(goal.coverage for goal in goals) if coverage is None else coverage
    rng = np.random.default_rng(None if seed is None else whole("seed", seed, 0, most=None))
    return Workshop(Evaluator(goals, covered, Meter()), settings, rng).toolbox()
