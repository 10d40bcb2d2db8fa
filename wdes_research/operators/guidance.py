"""Where a split is worst, for the operators that aim."""

import numpy as np

from wdes_research.errors import unknown
from wdes_research.metrics.profile import LABELS
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array

BY_CLASS = [name for name in LABELS if name != "sd"]


def cell_costs(problem: Problem, genes: Array, by: str) -> Array:
    """The metric `by`, by fold and class. An undefined term counts as the worst."""
    if by not in BY_CLASS:
        raise unknown("metric to aim by:", by, BY_CLASS)
    table = problem.breakdown(genes, by) * problem.class_weights
    undefined = np.isnan(table)
    return np.where(undefined, 2 * table[~undefined].max(initial=0) + 1, table)
