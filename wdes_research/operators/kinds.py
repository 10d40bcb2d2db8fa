"""Every kind of operator by its setting's name, and getting one to call from a plug-in."""

from typing import Any

from wdes_research.errors import unknown
from wdes_research.operators.crossover import CROSSOVERS
from wdes_research.operators.initial import INITIALS
from wdes_research.operators.local_search import LOCAL_SEARCHES
from wdes_research.operators.mutation import MUTATIONS
from wdes_research.operators.selection import SELECTIONS
from wdes_research.operators.survival import SURVIVALS
from wdes_research.problem.problem import Problem

OPERATORS = {
    "selection": SELECTIONS,
    "crossover": CROSSOVERS,
    "mutation": MUTATIONS,
    "initial": INITIALS,
    "local_search": LOCAL_SEARCHES,
    "survival": SURVIVALS,
}


def make_operator(kind: str, spec: Any, problem: Problem) -> Any:
    """Get an operator to call from a plug-in of your own.

    Parameters
    ----------
    kind : str
        "selection", "crossover", "mutation", "initial", "local_search" or "survival".
    spec : str, tuple, function or class
        The operator, in any form that the setting of that name takes.
    problem : Problem
        What a class's `setup` gets.

    Returns
    -------
    callable
        A fresh operator, with the arguments of its kind and a method `update(state)`.

    Examples
    --------
    >>> problem = wdes.Problem(wdes.synthetic(20, 3), folds=2)
    >>> genes = problem.random_genes(rng := np.random.default_rng(0))
    >>> swap = wdes.make_operator("mutation", "swap(k=1)", problem)
    >>> int((swap(problem, genes.copy(), rng) != genes).sum())
    2
    """
    if kind not in OPERATORS:
        raise unknown("kind of operator", kind, OPERATORS)
    return OPERATORS[kind].resolve(spec).start(problem)
