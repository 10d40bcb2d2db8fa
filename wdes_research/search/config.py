"""`Config`: how to search. It is resolved and checked once, before any work."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.registry import Registry
from wdes_research.errors import WdesError, number, positive, unknown, whole_number
from wdes_research.fitness.constraints import constraint_specs
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.operators import INITIALS, LOCAL_SEARCHES, OPERATORS

SCHEMES = ("generational", "mu_plus_lambda", "mu_comma_lambda")
SCHEDULES = Registry("schedule", "state")
PROBABILITIES = ("crossover_prob", "mutation_prob")
BUDGET = ("effort", "evaluations", "time_limit", "callbacks")  # the settings of nearly any method
SEARCH = (*BUDGET, "coverage", "constraints", "target")  # and those of one that reads the fitness


def takes(method: Component) -> tuple[str, ...]:
    """The settings that a method has."""
    return SEARCH if method.traits.takes is None else method.traits.takes


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, tuple) and all(isinstance(item, Component) for item in value):
        return ",".join(map(str, value)) or None
    return str(value) if isinstance(value, Component | os.PathLike) else "given"


@dataclass(frozen=True)
class Config:
    """A method with its fitness and its settings. `docs/methods.md` describes each setting.

    The defaults are the paper's. It holds functions, not names, so a worker needs no registry.
    """

    method: Any = None  # a component; None for a toolbox that a user's own loop drives
    fitness: tuple[FitnessSpec, ...] = ()

    population: int = 100
    generations: int | None = None
    crossover_prob: Any = 0.5
    mutation_prob: Any = 0.2
    selection: Any = "tournament"
    crossover: Any = "uniform"
    mutation: Any = "shuffle"
    initial: Any = "random"  # a component, or a split
    scheme: str = "generational"
    elitism: int = 0
    offspring: int | None = None
    survival: Any = "best"
    local_search: Any = False  # False, True for the compiled annealing, or another component
    coverage: bool | None = None
    constraints: Any = ()
    effort: float = 1.0
    evaluations: int | None = None
    time_limit: float | None = None
    stagnation: int | None = None
    target: float | None = None
    callbacks: Any = ()

    def __post_init__(self) -> None:
        self._set("effort", positive("effort", self.effort))
        least = {"population": 1, "elitism": 0, "generations": 0}
        for name in (*least, "offspring", "evaluations", "stagnation"):
            if getattr(self, name) is not None or name in ("population", "elitism"):
                self._set(name, whole_number(name, getattr(self, name), least.get(name, 1)))
        if self.time_limit is not None:
            self._set("time_limit", positive("time_limit", self.time_limit))
        if self.target is not None:
            self._set("target", number("target", self.target))
        if self.coverage not in (True, False, None):
            raise WdesError(f"coverage must be True or False, not {self.coverage!r}.")
        self._resolve()
        self._set("constraints", constraint_specs(self.constraints))
        self._set("callbacks", self._callbacks())
        self._check_scheme()

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _resolve(self) -> None:
        for name in PROBABILITIES:
            given = getattr(self, name)
            follows = callable(given) or (isinstance(given, tuple) and given and callable(given[0]))
            self._set(name, SCHEDULES.resolve(given) if follows else number(name, given, 0, 1))
        for name in ("selection", "crossover", "mutation", "survival"):
            self._set(name, OPERATORS[name].resolve(getattr(self, name)))
        if INITIALS.is_component_spec(self.initial):
            self._set("initial", INITIALS.resolve(self.initial))
        if self.local_search in (True, False, None):
            self._set("local_search", bool(self.local_search))
        else:
            search = LOCAL_SEARCHES.resolve(self.local_search)
            self._set("local_search", (search.builtin and search.name == "anneal") or search)

    def _callbacks(self) -> tuple[Callable[..., Any], ...]:
        given = self.callbacks if isinstance(self.callbacks, list | tuple) else [self.callbacks]
        if not all(map(callable, given)):
            raise WdesError(f"callbacks must be functions, not {self.callbacks!r}.")
        return tuple(given)

    def _check_scheme(self) -> None:
        if self.scheme not in SCHEMES:
            raise unknown("scheme", self.scheme, SCHEMES)
        if self.elitism >= self.population:
            raise WdesError(f"elitism ({self.elitism}) must be less than the population.")
        if self.scheme == "generational" and self.offspring is not None:
            raise WdesError(
                "offspring is for scheme='mu_plus_lambda' or 'mu_comma_lambda'. Set one, or leave "
                "it out."
            )
        if self.scheme == "generational" and self.survival.name != "best":
            raise WdesError("In the generational scheme all offspring survive. Leave scheme out.")
        if self.scheme != "generational" and self.elitism:
            raise WdesError(f"In {self.scheme} the survival keeps the best. Leave elitism out.")
        if self.scheme == "mu_comma_lambda" and self.n_offspring < self.population:
            raise WdesError("mu_comma_lambda needs at least as many offspring as its population.")

    def __fingerprint__(self) -> Any:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def n_offspring(self) -> int:
        """The offspring of a generation."""
        surplus = 2 if self.scheme == "mu_comma_lambda" else 1
        return self.offspring or surplus * self.population - self.elitism

    @property
    def has_schedule(self) -> bool:
        """Whether a probability follows a function of the state."""
        return any(callable(getattr(self, name)) for name in PROBABILITIES)

    @property
    def may_idle(self) -> bool:
        """Whether evaluations may cease: a schedule can fall to 0, and some children are free."""
        return self.has_schedule or self.crossover.traits.may_be_free

    @property
    def spends_evaluations(self) -> bool:
        """Whether the generations go on until a budget of evaluations is spent."""
        mutates = self.mutation_prob and not self.mutation.traits.changes_nothing
        crosses = self.crossover_prob and not self.crossover.traits.changes_nothing
        mates = crosses and self.n_offspring > 1
        open_ended = self.evaluations and self.generations is None and not self.local_search
        return bool(open_ended and (mutates or mates))

    @property
    def components(self) -> dict[str, Component]:
        """The operators and schedules, by setting."""
        given = {name: getattr(self, name) for name in (*OPERATORS, *PROBABILITIES)}
        components = {name: value for name, value in given.items() if isinstance(value, Component)}
        return {"local_search": LOCAL_SEARCHES.resolve("anneal"), **components}

    @property
    def plugins(self) -> list[Component]:
        """Every component that is the user's own."""
        terms = [component for spec in self.fitness for component, _ in spec.items]
        components = (self.method, *terms, *self.constraints, *self.components.values())
        return [plugin for component in components for plugin in component.plugins]

    def describe(self) -> dict[str, Any]:
        """The settings that the method has, as plain values."""
        names = [name for name in takes(self.method) if name != "callbacks"]
        return {name: _plain(getattr(self, name)) for name in names}


NAMES = tuple(field.name for field in fields(Config))[2:]  # of the settings
