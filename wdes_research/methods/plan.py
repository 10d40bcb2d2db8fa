"""A method with its fitness and settings, resolved and checked before any work."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wdes_research.errors import WdesError, unknown, warn
from wdes_research.fitness.objective import Recipe, recipes
from wdes_research.support.registry import Component, Registry
from wdes_research.toolbox.settings import NAMES, Settings

# A built-in's traits: `fitness` and `defaults`, the settings it `takes`, whether it `covers`
# classes, and whether it is `blind` to the fitness.
METHODS = Registry("method", "problem", "fitness", "budget", "rng")
BUDGET = ("effort", "evaluations", "time_limit", "callbacks")
NEED_A_POPULATION = ("crossover", "crossover_prob", "selection", "elitism")
SMALL_POPULATION = 4
SEARCH = (*BUDGET, "coverage", "target")


def takes(method: Component) -> tuple[str, ...]:
    """The settings that a method has."""
    return tuple(method.traits.get("takes", SEARCH))


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    return str(value) if isinstance(value, Component | os.PathLike) else "given"


def _settings(method: Component, given: dict[str, Any]) -> Settings:
    """The method's defaults under what was given. An operator that is asked for must get to run."""
    defaults = dict(method.traits.get("defaults", {}))
    needy = sorted(given.keys() & set(NEED_A_POPULATION))
    if needy and defaults.get("population") == 1 and "population" not in given:
        defaults["population"] = SMALL_POPULATION
        warn(
            f"{needy[0]} needs a population, so {method.name} gets {SMALL_POPULATION} instead of 1."
        )
    settings = Settings(**{**defaults, **given})
    if "crossover" in given and settings.crossover.name != "none" and settings.population == 1:
        warn("A population of 1 has no use for a crossover. Raise population.")
    if "mutation_prob" in given and "mutation" not in given and settings.mutation.name == "none":
        warn(f"{method.name} has no mutation by default, so mutation_prob does nothing. Name one.")
    return settings


@dataclass(frozen=True)
class Plan:
    """How to search. It holds functions, not names, so a worker needs no registry."""

    method: Component
    fitness: tuple[Recipe, ...]
    settings: Settings

    @classmethod
    def make(cls, method: Any, fitness: Any, given: Mapping[str, Any]) -> "Plan":
        """Resolve the names, and refuse what the method would ignore."""
        component = METHODS.resolve(method)
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            if name not in NAMES:
                raise unknown("setting", name, NAMES)
            if name not in takes(component):
                raise WdesError(
                    f"The method {component.name!r} has no setting {name!r}. It takes "
                    f"{', '.join(takes(component))}."
                )
        asked = recipes(component.traits.get("fitness", "lwd") if fitness is None else fitness)
        if len(asked) > 1 and not component.traits.get("front"):
            raise WdesError(
                f"The method {component.name!r} minimises one fitness. For several, use method "
                "'nsga2', or weigh them as in lwd=1,pld=1."
            )
        return cls(component, asked, _settings(component, given))

    @property
    def plugins(self) -> list[Component]:
        """Every component that is the user's own."""
        terms = [component for recipe in self.fitness for component, _ in recipe.items]
        return [c for c in (self.method, *terms) if not c.builtin] + self.settings.plugins

    def describe(self) -> dict[str, Any]:
        """The settings that the method has, as plain values."""
        names = [name for name in takes(self.method) if name != "callbacks"]
        return {name: _plain(getattr(self.settings, name)) for name in names}
