"""Plots. Each draws on `ax` if given, and returns its Axes (an array, where it needs panels)."""

from wdes_research.plot.ablation import comparison, heatmap
from wdes_research.plot.curves import convergence, hypervolume
from wdes_research.plot.folds import distribution, shares
from wdes_research.plot.fronts import pareto
from wdes_research.plot.scores import stability

__all__ = [
    "comparison",
    "convergence",
    "distribution",
    "heatmap",
    "hypervolume",
    "pareto",
    "shares",
    "stability",
]
