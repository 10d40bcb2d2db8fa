"""`make_toolbox`."""

from typing import Any

import numpy as np
from deap import base

from wdes_research._utils.context import CURRENT_RUN
from wdes_research.annealing.meter import Meter
from wdes_research.errors import WdesError, whole_number
from wdes_research.fitness.specs import fitness_specs
from wdes_research.request.problem import Problem
from wdes_research.request.starts import ordered_starts
from wdes_research.search.config import Config
from wdes_research.search.execution import scorer_of
from wdes_research.search.run import Run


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
    constraints: Any = None,
    seed: int | None = None,
) -> base.Toolbox:
    """Make a DEAP toolbox for a problem. The defaults are the paper's.

    An individual holds the fold of each unit, in the order of the problem's data. A toolbox that
    is made inside a method is charged to that method's run.

    Parameters
    ----------
    problem : Problem
        What to solve.
    fitness : str, dict, list or function, default "lwd"
        What to minimise. A list makes the toolbox multi-objective.
    selection : str, function or class, optional
        How parents are chosen; by default in a tournament.
    crossover : str, function or class, default "uniform"
        What `mate` does before the repair.
    mutation : str, function or class, default "shuffle"
        What `mutate` does before the repair.
    initial : str, function or class, default "random"
        How `individual` starts.
    local_search : bool, str, function or class, default True
        What `improve` does. True is the compiled annealing.
    survival : str, function or class, optional
        Who stays of parents and offspring.
    coverage : bool, optional
        Whether coverage of the classes ranks before the fitness. By default it does for "balanced".
    constraints : list, optional
        Names or functions. An individual with less violation ranks before any with more.
    seed : int, optional
        Without it, the toolbox follows the global generator, as DEAP's checkpoints expect.

    Returns
    -------
    deap.base.Toolbox
        With `individual`, `population`, `evaluate`, `mate`, `mutate`, `select`, `parents`,
        `survive` and `improve`.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> toolbox = wdes.make_toolbox(wdes.Problem(data, folds=2), seed=0)
    >>> len(toolbox.evaluate(toolbox.individual()))
    1
    """
    if not isinstance(problem, Problem):
        raise WdesError("make_toolbox takes a Problem. Make one with Problem(data, folds=5).")
    specs = fitness_specs(fitness)
    if selection is None:
        selection = "tournament(size=2)" if len(specs) > 1 else "tournament"
    config = Config(
        fitness=specs,
        selection=selection,
        crossover=crossover,
        mutation=mutation,
        initial=initial,
        local_search=local_search,
        scheme="mu_plus_lambda",
        survival=survival or ("nsga2" if len(specs) > 1 else "best"),
        coverage=coverage,
        constraints=constraints or (),
    )
    rng = None if seed is None else np.random.default_rng(whole_number("seed", seed, 0, most=None))
    outer = CURRENT_RUN.get()
    meter = Meter(units=problem.n_units) if outer is None else outer.meter
    starts = ordered_starts(config.initial, problem)
    return Run(scorer_of(problem, config), config, meter, rng, starts=starts, outer=outer).toolbox()
