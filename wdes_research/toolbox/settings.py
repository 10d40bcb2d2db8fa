"""The settings of a search, checked once."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from wdes_research.errors import WdesError, number, positive, unknown, whole
from wdes_research.operators import CROSSOVERS, MUTATIONS, SELECTIONS
from wdes_research.support.registry import Component

SCHEMES = ("generational", "mu_plus_lambda")
OPERATORS = {"selection": SELECTIONS, "crossover": CROSSOVERS, "mutation": MUTATIONS}


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's. `docs/methods.md` describes each."""

    population: int = 100
    generations: int | None = None
    crossover_prob: float = 0.5
    mutation_prob: float = 0.2
    selection: Any = "tournament"
    crossover: Any = "uniform"
    mutation: Any = "shuffle"
    initial: Any = "random"
    scheme: str = "generational"
    elitism: int = 0
    offspring: int | None = None
    local_search: bool = False
    coverage: bool | None = None
    effort: float = 1.0
    evaluations: int | None = None
    time_limit: float | None = None
    stagnation: int | None = None
    target: float | None = None
    callbacks: Any = ()

    def __post_init__(self) -> None:
        self._set("effort", positive("effort", self.effort))
        for name in ("crossover_prob", "mutation_prob"):
            self._set(name, number(name, getattr(self, name), 0, 1))
        least = {"population": 1, "elitism": 0, "generations": 0}
        for name in (*least, "offspring", "evaluations", "stagnation"):
            if getattr(self, name) is not None or name in ("population", "elitism"):
                self._set(name, whole(name, getattr(self, name), least.get(name, 1)))
        if self.time_limit is not None:
            self._set("time_limit", positive("time_limit", self.time_limit))
        if self.target is not None:
            self._set("target", number("target", self.target))
        for name in ("local_search", "coverage"):
            if getattr(self, name) not in (True, False, None):
                raise WdesError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        for name, registry in OPERATORS.items():
            self._set(name, registry.resolve(getattr(self, name)))
        self._set("callbacks", self._callbacks())
        self._check_scheme()

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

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
            raise WdesError("offspring is for scheme='mu_plus_lambda'. Set that, or leave it out.")
        if self.scheme == "mu_plus_lambda" and self.elitism:
            raise WdesError("mu_plus_lambda always keeps the best. Leave elitism out.")

    @property
    def plugins(self) -> list[Component]:
        """The operators that are the user's own."""
        return [getattr(self, name) for name in OPERATORS if not getattr(self, name).builtin]


NAMES = tuple(field.name for field in fields(Settings))
