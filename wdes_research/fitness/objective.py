"""From what a user asks for to a function of genes."""

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wdes_research.errors import WdesError, number, warn
from wdes_research.fitness.builtin import FITNESS
from wdes_research.fitness.terms import Terms
from wdes_research.metrics.profile import Profile, random_profiles
from wdes_research.problem.parts import named_numbers
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array, read_only
from wdes_research.support.fingerprint import fingerprint
from wdes_research.support.registry import Component

COVARIATE_WEIGHT = 0.5


@dataclass(frozen=True)
class Recipe:
    """One fitness, or a weighted sum of several, before it meets a problem."""

    items: tuple[tuple[Component, float], ...]
    twin: int = 0  # how many earlier objectives have its name

    def __str__(self) -> str:
        name = ",".join(f"{component}={weight:g}" for component, weight in self.items)
        name = str(self.items[0][0]) if len(self.items) == 1 else name
        return f"{name} #{self.twin + 1}" if self.twin else name

    def uses(self, name: str) -> bool:
        """Whether the built-in `name` is among the terms."""
        return any(c.builtin and c.name == name for c, _ in self.items)


def _recipe(spec: Any) -> Recipe:
    if isinstance(spec, Recipe):
        return spec
    if isinstance(spec, str) and "=" in re.sub(r"\(.*\)", "", spec):
        spec = named_numbers("fitness", spec)
    if not isinstance(spec, Mapping) or isinstance(spec.get("name"), str):
        return Recipe(((FITNESS.resolve(spec), 1.0),))
    items = [(FITNESS.resolve(k), number(f"The weight of {k}", w, 0)) for k, w in spec.items()]
    if not any(weight for _, weight in items):
        raise WdesError("A weighted fitness needs a weight above 0, as in lwd=1,pld=0.5.")
    return Recipe(tuple(item for item in items if item[1]))


def recipes(spec: Any) -> tuple[Recipe, ...]:
    """The objectives in a `fitness` option: one, or a list (`"lwd,pld"` as text)."""
    if isinstance(spec, str) and "=" not in re.sub(r"\(.*?\)", "", spec):
        spec = re.split(r",(?![^(]*\))", spec)
    several = isinstance(spec, list | tuple)
    if isinstance(spec, tuple) and len(spec) == 2 and isinstance(spec[1], Mapping):
        several = False  # a name with its parameters
    found = tuple(map(_recipe, spec if several else [spec]))
    if not found or (len(found) > 1 and len(set(map(fingerprint, found))) < len(found)):
        raise WdesError(f"fitness must name at least one objective, each once, not {spec!r}.")
    # Two lambdas have one name, and each objective needs a column of its own.
    names = list(map(str, found))
    earlier = [names[:n].count(name) for n, name in enumerate(names)]
    return tuple(replace(r, twin=n) for r, n in zip(found, earlier, strict=True))


def ask(plugin: Component, problem: Problem, genes: Array, totals: Array, sizes: Array) -> float:
    """A user's fitness of a split, checked."""
    if plugin.traits.get("on") == "totals":
        value = plugin(read_only(totals), read_only(sizes))
    else:
        caller = problem._caller
        value = plugin(caller, read_only(caller.expand(problem._to_caller(genes))))
    if not isinstance(value, numbers.Real) and getattr(value, "shape", None) != ():
        what = f"shape {value.shape}" if hasattr(value, "shape") else repr(value)
        raise plugin.fault(f"returned {what}. It must return one number")
    if not math.isfinite(value):
        raise plugin.fault(f"returned {value}. Return a large finite number for a bad split")
    return float(value)


@dataclass(frozen=True)
class Objective:
    """A fitness on one problem: built-in terms, plus users' functions with their weights."""

    problem: Problem
    name: str
    terms: Terms
    plugins: tuple[tuple[float, Component], ...] = ()
    coverage: bool = False  # whether covering the classes goes before the value

    def __add__(self, other: "Objective") -> "Objective":
        terms, plugins = self.terms + other.terms, self.plugins + other.plugins
        return Objective(self.problem, self.name, terms, plugins, self.coverage or other.coverage)

    def __mul__(self, factor: float) -> "Objective":
        plugins = tuple((weight * factor, plugin) for weight, plugin in self.plugins if factor)
        return replace(self, terms=self.terms * factor, plugins=plugins)

    def asked(self, genes: Array, totals: Array, sizes: Array) -> float:
        """The users' part of the value."""
        return sum(
            w * ask(plugin, self.problem, genes, totals, sizes) for w, plugin in self.plugins
        )

    def value(self, profile: Profile) -> float:
        """The fitness of a measured split."""
        own = self.terms.value(profile)
        return own + self.asked(profile.genes, profile.totals, profile.sizes)

    def typical(self) -> float:
        """The size of the median over random splits, or 1 if that is 0."""
        profiles = random_profiles(self.problem)
        # A penalty is no measure of a term's size, and would all but erase its weight.
        values = [self.value(profile) - self.terms.penalty(profile) for profile in profiles]
        return abs(float(np.median(values))) or 1.0


def _single(problem: Problem, component: Component) -> Objective:
    if not component.builtin:
        return Objective(problem, str(component), Terms(), ((1.0, component),))
    coverage = component.traits.get("coverage", False)
    return Objective(problem, str(component), component(problem), coverage=coverage)


def _objective(problem: Problem, recipe: Recipe) -> Objective:
    parts = [(_single(problem, component), weight) for component, weight in recipe.items]
    if len(parts) == 1:
        return replace(parts[0][0], name=str(recipe))
    scaled = [part * (weight / part.typical()) for part, weight in parts]
    return replace(sum(scaled[1:], scaled[0]), name=str(recipe))


def objectives(problem: Problem, asked: tuple[Recipe, ...]) -> tuple[Objective, ...]:
    """The objectives of a search. Covariates and class weights are never dropped silently."""
    components = [component for recipe in asked for component, _ in recipe.items]
    if np.ptp(problem.class_weights) and not any(
        c.traits.get("weighs_classes", not c.builtin and c.traits.get("on") != "totals")
        for c in components
    ):
        raise WdesError(
            f"The fitness {asked[0]} has no term a class, so class_weights cannot apply. Use "
            "balanced, lwd, lwd_relative, pld or share_error."
        )
    if problem._balance and not any(recipe.uses("covariates") for recipe in asked):
        extra = FITNESS.resolve("covariates")
        if len(asked) > 1:
            asked = (*asked, Recipe(((extra, 1.0),)))
        else:
            weight = COVARIATE_WEIGHT * sum(weight for _, weight in asked[0].items)
            asked = (Recipe((*asked[0].items, (extra, weight))),)
    if [str(r) for r in asked] == ["sd"] and (problem._limits.low == problem._limits.high).all():
        warn("Fold sizes are exact, so every split has the same sd. Choose another fitness.")
    return tuple(_objective(problem, recipe) for recipe in asked)
