"""Where a split is worst, for the operators that aim."""

import numpy as np

from wdes_research.errors import unknown
from wdes_research.metrics.profile import LABELS, Profile
from wdes_research.support.arrays import Array

BY_CLASS = [name for name in LABELS if name != "sd"]


def cell_costs(profile: Profile, by: str) -> Array:
    """The metric `by`, by fold and class. An undefined term counts as the worst."""
    if by not in BY_CLASS:
        raise unknown("metric to aim by:", by, BY_CLASS)
    table = profile.table(by) * profile.problem.class_weights
    return np.nan_to_num(table, nan=2 * np.nan_to_num(table).max() + 1)
