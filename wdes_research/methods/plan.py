"""A method with its fitness and settings, resolved and checked before any work."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.registry import Registry
from wdes_research.errors import WdesError, unknown, warn
from wdes_research.fitness.specs import FitnessSpec, fitness_specs
from wdes_research.toolbox.settings import NAMES, Settings

# A method's traits: its default `fitness`, the settings that it `takes` and their `defaults`, and
# whether it `covers` classes, is `blind` to the fitness, needs a `front`, or is `capped`.
METHODS = Registry("method", "problem", "fitness", "budget", "rng")
BUDGET = ("effort", "evaluations", "time_limit", "callbacks")
NEED_A_POPULATION = ("crossover", "crossover_prob", "selection", "elitism", "survival")
SEE_GENES = ("crossover", "mutation", "initial", "local_search")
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
    if "survival" in given:
        defaults.setdefault("scheme", "mu_plus_lambda")
    if "mutation_prob" in given and defaults.get("mutation") == "none":
        defaults["mutation"] = "swap"
    return Settings(**{**defaults, **given})


def refuse_idle(settings: Settings, given: Mapping[str, Any]) -> None:
    """Refuse a setting that another one leaves nothing to do. A study's grid may hold such."""
    breeding = (*NEED_A_POPULATION, "mutation", "mutation_prob", "scheme", "offspring")
    is_alone = settings.population == 1 and settings.n_offspring == 1
    causes = {
        "generations=0": breeding if settings.generations == 0 else (),
        "a population of 1": ("crossover", "crossover_prob", "selection") if is_alone else (),
        "crossover='none'": ("crossover_prob",) if settings.crossover.name == "none" else (),
        "mutation='none'": ("mutation_prob",) if settings.mutation.name == "none" else (),
        "crossover_prob=0": ("crossover",) if settings.crossover_prob == 0 else (),
        "mutation_prob=0": ("mutation",) if settings.mutation_prob == 0 else (),
    }
    for cause, names in causes.items():
        if idle := [name for name in names if given.get(name) not in (None, "none", 0)]:
            raise WdesError(f"{idle[0]} has no effect with {cause}. Change one of them.")


def _check_objectives(
    method: Component, count: int, settings: Settings, given: Mapping[str, Any]
) -> None:
    if count < 2 and method.traits.get("front"):
        raise WdesError(
            f"{method.name} needs two or more objectives, as in fitness=['lwd', 'pld']."
        )
    if count > 1 and method.builtin and not method.traits.get("front") and "survival" not in given:
        raise WdesError(
            f"The method {method.name!r} minimises one fitness. For several, use method 'nsga2', "
            "or weigh them as in lwd=1,pld=1."
        )
    if method.name == "weighted_sweep" and not settings.local_search:
        raise WdesError("weighted_sweep is a local search on each weighted sum, so it needs one.")


@dataclass(frozen=True)
class Plan:
    """How to search. It holds functions, not names, so a worker needs no registry."""

    method: Component
    fitness: tuple[FitnessSpec, ...]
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
        asked = fitness_specs(
            component.traits.get("fitness", "lwd") if fitness is None else fitness
        )
        settings = _settings(component, given)
        _check_objectives(component, len(asked), settings, given)
        return cls(component, asked, settings)

    def __fingerprint__(self) -> Any:
        return [self.method, self.fitness, self.settings]

    @property
    def plugins(self) -> list[Component]:
        """Every component that is the user's own."""
        terms = [component for spec in self.fitness for component, _ in spec.items]
        components = (self.method, *terms, *self.settings.components.values())
        return [plugin for component in components for plugin in component.plugins]

    @property
    def shows_genes(self) -> bool:
        """Whether a user's code gets genes, which must then be in the order of the user's data."""
        operators = self.settings.components
        seeing = [self.method, *(operators[name] for name in SEE_GENES if name in operators)]
        return any(component.plugins for component in seeing)

    def describe(self) -> dict[str, Any]:
        """The settings that the method has, as plain values."""
        names = [name for name in takes(self.method) if name != "callbacks"]
        return {name: _plain(getattr(self.settings, name)) for name in names}
