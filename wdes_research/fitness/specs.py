"""The `fitness` option: one fitness, a weighted sum, or several objectives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.fingerprint import fingerprint
from wdes_research._utils.specs import parse_specs
from wdes_research.errors import WdesError, number
from wdes_research.fitness.terms import FITNESS
from wdes_research.problem.profile import LABELS


@dataclass(frozen=True)
class FitnessSpec:
    """One fitness, or a weighted sum of several, before it meets a problem."""

    items: tuple[tuple[Component, float], ...]
    namesakes: int = 0  # how many earlier objectives have its name

    def __str__(self) -> str:
        if len(self.items) == 1:
            name = str(self.items[0][0])
        else:
            name = ",".join(f"{component}={weight:.4g}" for component, weight in self.items)
        return f"{name} #{self.namesakes + 1}" if self.namesakes else name

    def __fingerprint__(self) -> Any:
        return self.items

    def uses(self, name: str) -> bool:
        """Whether the built-in `name` is among the terms."""
        return any(c.builtin and c.name == name for c, _ in self.items)


def _sum(pairs: list[tuple[Any, Any]]) -> FitnessSpec:
    resolved = [(FITNESS.resolve(spec), weight) for spec, weight in pairs]
    items = [
        (component, number(f"The weight of {component}", weight, 0))
        for component, weight in resolved
    ]
    if not any(weight for _, weight in items):
        raise WdesError("A weighted fitness needs a weight above 0, as in lwd=1,pld=0.5.")
    return FitnessSpec(tuple(item for item in items if item[1]))


def _from_text(text: str) -> list[FitnessSpec]:
    pairs = [((spec.name, spec.parameters), spec.weight) for spec in parse_specs(text)]
    weighted = [weight is not None for _, weight in pairs]
    if any(weighted) and not all(weighted):
        raise WdesError(f"Cannot read the fitness {text!r}. Give every term a weight, or none.")
    if all(weighted):
        return [_sum(pairs)]
    return [_sum([(spec, 1)]) for spec, _ in pairs]


def _listed(spec: Any) -> list[FitnessSpec]:
    if isinstance(spec, FitnessSpec):
        return [spec]
    if isinstance(spec, str):
        return _from_text(spec)
    if isinstance(spec, Mapping) and not isinstance(spec.get("name"), str):
        return [_sum(list(spec.items()))]
    with_parameters = isinstance(spec, tuple) and len(spec) == 2 and isinstance(spec[1], Mapping)
    if isinstance(spec, list | tuple) and not with_parameters:
        return [part for item in spec for part in _item(item)]
    return [_sum([(spec, 1)])]


def _item(spec: Any) -> list[FitnessSpec]:
    """Within a list, a pair may be a list too, as TOML and JSON have no tuples."""
    return _listed(tuple(spec) if isinstance(spec, list) else spec)


def fitness_specs(spec: Any) -> tuple[FitnessSpec, ...]:
    """The objectives in a `fitness` option: one, or a list (`"lwd,pld"` as text)."""
    specs = _listed(spec)
    if not specs or (len(specs) > 1 and len(set(map(fingerprint, specs))) < len(specs)):
        raise WdesError(f"fitness must name at least one objective, each once, not {spec!r}.")
    # Two lambdas have one name, and each objective needs a column of its own.
    names = [str(replace(listed, namesakes=0)) for listed in specs]
    return tuple(
        replace(listed, namesakes=names[:n].count(names[n])) for n, listed in enumerate(specs)
    )


def metric_specs(metrics: Any) -> tuple[FitnessSpec, ...]:
    """The fitness functions in a `metrics` option. Each names a column, so names must differ."""
    if metrics is None or (isinstance(metrics, list | tuple) and not metrics):
        return ()
    specs = fitness_specs(metrics)
    for spec in specs:
        if str(spec) in LABELS and not spec.items[0][0].builtin:
            raise WdesError(f"There is a built-in metric {str(spec)!r}. Rename your function.")
    return specs
