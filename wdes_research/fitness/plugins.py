"""A user's fitness as a term."""

import math
import numbers
from typing import Any

import numpy as np

from wdes_research._kernels.sums import fold_sums
from wdes_research._utils.arrays import Array, as_array, read_only
from wdes_research._utils.component import Component
from wdes_research._utils.metering import charged_to
from wdes_research.fitness.terms import Costs, Term
from wdes_research.problem.problem import Problem
from wdes_research.problem.profile import Profile


def _features(plugin: Component, problem: Problem) -> Array:
    """What the plug-in's `features` function gives, summed by unit in the order of the space."""
    given = plugin.guarded(plugin.traits["features"], problem)
    try:
        features = as_array(given).astype(float)
    except (TypeError, ValueError):
        raise plugin.fault("has features that are not all numbers") from None
    features = features[:, None] if features.ndim == 1 else features
    if features.ndim != 2 or len(features) != len(problem.ids) or not features.size:
        raise plugin.fault(
            f"has features of shape {features.shape}. Give a row for each of the "
            f"{len(problem.ids):,} images"
        )
    if not np.isfinite(features).all():
        raise plugin.fault("has features that are NaN or infinite. Give finite numbers")
    units = problem.expand(problem.decode(np.arange(problem.n_units)))
    return fold_sums(features, units, problem.n_units)


class PluginTerm(Term):
    """The kernels know nothing of it, so the local search asks it about each move."""

    def __init__(self, plugin: Component, problem: Problem) -> None:
        self.plugin, self._problem = plugin.start(problem), problem
        self.on_totals = plugin.traits.get("on") == "totals"
        self._given = None if plugin.traits.get("features") is None else _features(plugin, problem)

    @property
    def features(self) -> Array:
        """By unit, the numbers whose sums over each fold it gets."""
        counts = self._problem.space.unit_counts
        return (
            self._given if self._given is not None else counts if self.on_totals else counts[:, :0]
        )

    def totals(self, profile: Profile) -> Array:
        """Those sums for a split."""
        if self._given is None:
            return profile.totals
        return fold_sums(self._given, profile.genes, len(profile.sizes))

    def ask(self, genes: Array, totals: Array, sizes: Array) -> float:
        """Its value, checked."""
        plugin, problem = self.plugin, self._problem
        value: Any
        if self.on_totals:
            value = plugin(read_only(totals), read_only(sizes))
        else:
            with charged_to(None):  # whatever it measures is part of this one evaluation
                value = plugin(problem, read_only(problem.expand(problem.decode(genes))))
        if not isinstance(value, numbers.Real) and getattr(value, "shape", None) != ():
            what = f"shape {value.shape}" if hasattr(value, "shape") else repr(value)
            raise plugin.fault(f"returned {what}. It must return one number")
        if not math.isfinite(value):
            raise plugin.fault(f"returned {value}. Return a large finite number for a bad split")
        return float(value)

    def value(self, profile: Profile) -> float:
        return self.ask(profile.genes, self.totals(profile), profile.sizes)

    def temperature(self, profile: Profile) -> float:
        return 0.0  # its scale is unknown

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.linear = False
