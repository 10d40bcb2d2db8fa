"""Plots. Each draws on `ax` if given, and returns its Axes (an array, where it needs panels)."""

from wdes_research.plot.ablation import comparison, heatmap
from wdes_research.plot.animation import live
from wdes_research.plot.benchmarks import critical_difference, ecdf
from wdes_research.plot.curves import convergence, hypervolume
from wdes_research.plot.factors import ablation_path, importance, interaction
from wdes_research.plot.folds import distribution, shares
from wdes_research.plot.fronts import pareto
from wdes_research.plot.paper import style
from wdes_research.plot.scores import class_scores, stability
from wdes_research.plot.surfaces import attainment

__all__ = [
    "ablation_path",
    "attainment",
    "class_scores",
    "comparison",
    "convergence",
    "critical_difference",
    "distribution",
    "ecdf",
    "heatmap",
    "hypervolume",
    "importance",
    "interaction",
    "live",
    "pareto",
    "shares",
    "stability",
    "style",
]
