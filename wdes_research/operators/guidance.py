"""Where a split is worst, for the operators that aim."""

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.metering import EVALUATOR
from wdes_research.errors import unknown
from wdes_research.problem.problem import Problem
from wdes_research.problem.profile import LABELS, Profile

BY_CLASS = [name for name in LABELS if name != "sd"]


def _terms(problem: Problem, genes: Array, by: str) -> Array:
    if by not in BY_CLASS:
        raise unknown("metric to aim by:", by, BY_CLASS)
    evaluator = EVALUATOR.get()
    measure = Profile.of if evaluator is None else evaluator.measured
    return measure(problem.space, problem.encode(genes)).table(by)


def cell_costs(problem: Problem, genes: Array, by: str) -> Array:
    """The metric `by`, by fold and class. An undefined term counts as the worst."""
    table = _terms(problem, genes, by) * problem.class_weights
    undefined = np.isnan(table)
    return np.where(undefined, 2 * table[~undefined].max(initial=0) + 1, table)


def fold_costs(problem: Problem, genes: Array, by: str) -> Array:
    """The same, summed over the classes."""
    if by == "lwd":  # it is always defined
        return np.add.reduce(_terms(problem, genes, by) * problem.class_weights, axis=1)
    return cell_costs(problem, genes, by).sum(axis=1)
