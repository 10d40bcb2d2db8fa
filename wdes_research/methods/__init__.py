"""Whole methods: each takes a `Run` and leaves its best split there."""

from wdes_research.methods import baselines, evolution, exact, pareto
from wdes_research.methods.plan import METHODS

__all__ = ["METHODS", "baselines", "evolution", "exact", "pareto"]
