"""Whole methods. Built-ins and plug-ins alike are `f(problem, fitness, budget, rng) -> genes`."""

from wdes_research.methods import baselines, exact, genetic, pareto, steady
from wdes_research.methods.registry import METHODS

__all__ = ["METHODS", "baselines", "exact", "genetic", "pareto", "steady"]
