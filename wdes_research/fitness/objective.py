"""From what a user asks for to a function of splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.component import Component
from wdes_research.errors import WdesError, warn
from wdes_research.fitness.distributions import Wasserstein
from wdes_research.fitness.features import feature_term
from wdes_research.fitness.plugins import PluginTerm
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.fitness.terms import FITNESS, Costs, Term
from wdes_research.problem.profile import LABELS, Profile, random_profiles
from wdes_research.problem.space import Space
from wdes_research.problem.view import View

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

    @cached_property
    def distance_weights(self) -> Array:
        """By class, the weight of one fold's Wasserstein distance. A kernel applies these."""
        weights = [w * term.weights for w, term in self.terms if isinstance(term, Wasserstein)]
        return sum(weights, np.zeros(self.space.n_classes)) / self.space.n_folds

    @cached_property
    def other_terms(self) -> list[tuple[float, Term]]:
        """The terms that `distance_weights` leaves out."""
        return [(w, term) for w, term in self.terms if not isinstance(term, Wasserstein)]

    @property
    def has_terms(self) -> bool:
        """Whether it is known to have terms: no user's function in it returns just one number."""
        return all(term.gave_terms for _, term in self.plugins)

    def table(self, profile: Profile) -> Array:
        """Its terms: by fold, or by fold and column. A sum of several has them by fold."""
        if len(self.terms) == 1:
            return self.terms[0][1].table(profile)
        for _, term in self.plugins:
            term.table(profile)  # refuses a function that returns one number
        return np.sum([w * term.by_fold(profile) for w, term in self.terms], 0) * self.space.n_folds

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
        return abs(float(np.median(self._random_values))) or 1.0

    @cached_property
    def _random_values(self) -> Array:
        profiles = random_profiles(self.space)
        return np.array([sum(w * term.value(p) for w, term in self.terms) for p in profiles])

    def check_scale(self, scale: float) -> None:
        """Refuse a scale that comes from a user's penalty, since it would erase the rest."""
        if len(self.terms) == 1:
            for _, term in self.plugins:
                term.check_scale(self._random_values, scale)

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


def _single(problem: View, component: Component) -> Objective:
    term: Term | list[tuple[float, Term]]
    if component.builtin:
        term = component(problem.space)
    elif component.traits.on == "features":
        term = feature_term(component, problem)
    else:
        term = PluginTerm(component, problem)
    terms = [(1.0, term)] if isinstance(term, Term) else [pair for pair in term if pair[0]]
    return Objective(problem.space, str(component), tuple(terms), component.traits.covers)


def objective(problem: View, spec: FitnessSpec) -> Objective:
    """One fitness on a problem. In a sum, each term is divided by its size in random splits."""
    goals = [_single(problem, component) for component, _ in spec.items]
    if len(goals) == 1:
        return replace(goals[0], name=str(spec))
    for goal in goals:
        goal.check_scale(goal.typical())
    weights = [weight / goal.typical() for goal, (_, weight) in zip(goals, spec.items, strict=True)]
    return weighted_sum(goals, weights, str(spec))


def objective_by(problem: View, fitness: Any) -> Objective:
    """One fitness, given as a name or a function, on a problem."""
    return _single(problem, FITNESS.resolve(fitness))


def terms_by(problem: View, metric: Any, profile: Profile) -> Array:
    """The terms of a built-in metric, or of any fitness that has some."""
    if isinstance(metric, str) and metric in LABELS:
        return profile.table(metric)
    return objective_by(problem, metric).table(profile)


def _weighs_classes(component: Component) -> bool:
    """A user's function may apply the weights itself, if it gets to see the problem."""
    traits = component.traits
    if component.builtin:
        return traits.weighs_classes
    sees_totals_alone = traits.on == "totals" and traits.features is None
    return not sees_totals_alone or hasattr(component.function, "setup")


def objectives(problem: View, asked: tuple[FitnessSpec, ...]) -> tuple[Objective, ...]:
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


def as_metrics(problem: View, asked: Sequence[FitnessSpec]) -> list[Objective]:
    """Fitness functions to report, less those that every split is scored on anyway."""
    return [objective(problem, spec) for spec in asked if str(spec) not in LABELS]
