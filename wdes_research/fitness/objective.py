"""From what a user asks for to a function of splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.component import Component
from wdes_research.errors import WdesError, warn
from wdes_research.fitness.plugins import PluginTerm
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.fitness.terms import FITNESS, Costs, Term
from wdes_research.problem.problem import Problem
from wdes_research.problem.profile import LABELS, Profile, random_profiles
from wdes_research.problem.space import Space

COVARIATE_WEIGHT = 0.5


@dataclass(frozen=True)
class Objective:
    """A fitness on one space: a weighted sum of terms."""

    space: Space
    name: str
    terms: tuple[tuple[float, Term], ...]
    coverage: bool = False  # whether covering the classes goes before the value

    def value(self, profile: Profile) -> float:
        """The fitness of a measured split: always finite."""
        total = 0.0
        for weight, term in self.terms:
            total += weight * (term.value(profile) + term.penalty(profile))
        return total

    def by_fold(self, profile: Profile) -> Array:
        """Each fold's part of that value."""
        total = np.zeros(len(profile.sizes))
        for weight, term in self.terms:
            if (values := term.by_fold(profile)) is None:
                raise WdesError(
                    "Partition crossover needs a fitness that is a sum over folds, and "
                    f"{self.name} is not known to be one. Use a built-in fitness, another "
                    "crossover, or the method one_plus_one."
                )
            total += weight * values
        return total

    def reported(self, profile: Profile) -> float | None:
        """Its exact value as a metric, or None where it is undefined."""
        value = sum(w * term.reported(profile) for w, term in self.terms)
        return None if np.isnan(value) else value

    def temperature(self, profile: Profile) -> float:
        """The size of the changes that matter near a split."""
        return sum(w * term.temperature(profile) for w, term in self.terms)

    def typical(self) -> float:
        """The size of the median over random splits, or 1 if that is 0."""
        # A penalty is no measure of a term's size, and would all but erase its weight.
        profiles = random_profiles(self.space)
        values = [sum(w * term.value(profile) for w, term in self.terms) for profile in profiles]
        return abs(float(np.median(values))) or 1.0

    def costs(self) -> Costs:
        """The terms as the kernels read them."""
        costs = Costs.none(self.space)
        for weight, term in self.terms:
            term.add_to(costs, weight)
        return costs

    @property
    def plugins(self) -> list[tuple[float, PluginTerm]]:
        """The terms that are a user's functions."""
        return [(weight, term) for weight, term in self.terms if isinstance(term, PluginTerm)]


def weighted_sum(goals: Sequence[Objective], weights: Sequence[float], name: str = "") -> Objective:
    """The sum of some objectives."""
    pairs = zip(goals, weights, strict=True)
    terms = tuple(
        (float(w) * weight, term) for goal, w in pairs if w for weight, term in goal.terms
    )
    return Objective(goals[0].space, name, terms, any(goal.coverage for goal in goals))


def _single(problem: Problem, component: Component) -> Objective:
    term = component(problem.space) if component.builtin else PluginTerm(component, problem)
    terms = [(1.0, term)] if isinstance(term, Term) else [pair for pair in term if pair[0]]
    coverage = component.traits.get("coverage", False)
    return Objective(problem.space, str(component), tuple(terms), coverage)


def objective(problem: Problem, spec: FitnessSpec) -> Objective:
    """One fitness on a problem. In a sum, each term is divided by its size in random splits."""
    goals = [_single(problem, component) for component, _ in spec.items]
    if len(goals) == 1:
        return replace(goals[0], name=str(spec))
    weights = [weight / goal.typical() for goal, (_, weight) in zip(goals, spec.items, strict=True)]
    return weighted_sum(goals, weights, str(spec))


def _weighs_classes(component: Component) -> bool:
    """A user's function may apply the weights itself, if it gets to see the problem."""
    sees = component.traits.get("on") != "totals" or component.traits.get("features") is not None
    sees = sees or hasattr(component.function, "setup")
    return bool(component.traits.get("weighs_classes", not component.builtin and sees))


def objectives(problem: Problem, asked: tuple[FitnessSpec, ...]) -> tuple[Objective, ...]:
    """The objectives of a search. Covariates and class weights are never dropped silently."""
    components = [component for spec in asked for component, _ in spec.items]
    if np.ptp(problem.class_weights) and not any(map(_weighs_classes, components)):
        raise WdesError(
            f"The fitness {asked[0]} has no term per class, so class_weights cannot apply. Use "
            "balanced, lwd, lwd_relative, pld or share_error."
        )
    if problem.space.covariates.names and not any(spec.uses("covariates") for spec in asked):
        extra = FITNESS.resolve("covariates")
        if len(asked) > 1:
            asked = (*asked, FitnessSpec(((extra, 1.0),)))
        else:
            weight = COVARIATE_WEIGHT * sum(weight for _, weight in asked[0].items)
            asked = (FitnessSpec((*asked[0].items, (extra, weight))),)
    if list(map(str, asked)) == ["sd"] and problem.space.exact:
        warn("Fold sizes are exact, so every split has the same sd. Choose another fitness.")
    return tuple(objective(problem, spec) for spec in asked)


def as_metrics(problem: Problem, asked: Sequence[FitnessSpec]) -> list[Objective]:
    """Fitness functions to report, less those that every split is scored on anyway."""
    return [objective(problem, spec) for spec in asked if str(spec) not in LABELS]
