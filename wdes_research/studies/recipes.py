"""A recipe is a plan written as plain values, so that a stored study can be run again."""

import hashlib
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from wdes_research._utils.component import Component, Traits
from wdes_research._utils.fingerprint import fingerprint
from wdes_research.fitness.constraints import CONSTRAINTS
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.fitness.terms import FITNESS
from wdes_research.methods.registry import METHODS
from wdes_research.operators import OPERATORS
from wdes_research.request.problem import Problem
from wdes_research.request.starts import given_starts
from wdes_research.search.config import NAMES, Config
from wdes_research.studies.analysis.encoding import pack, unpack
from wdes_research.studies.design import Configuration
from wdes_research.studies.sources import source_of

REGISTRIES = {
    registry.kind: registry for registry in (METHODS, FITNESS, CONSTRAINTS, *OPERATORS.values())
}
CALL_TRAITS = ("on", "distance", "is_deap")  # the traits that say how a plug-in is called


class Missing(Exception):
    """Names a plug-in or a value that a recipe needs, and that nobody has supplied."""


def _code(value: Any) -> Any:
    """The function or class behind a callable."""
    value = getattr(value, "py_func", value)
    return value if inspect.isclass(value) or inspect.isroutine(value) else type(value)


def _plain(value: Any) -> Any:
    """A value in a form that JSON can hold. `_restored` turns it back."""
    if isinstance(value, Component):
        traits = {name: getattr(value.traits, name) for name in CALL_TRAITS}
        return {
            "component": value.name,
            "kind": value.kind,
            "code": _code(value.function).__name__,
            "builtin": value.builtin,
            "parameters": _plain(value.parameters),
            **{name: trait for name, trait in traits.items() if trait},
        }
    if isinstance(value, Mapping):
        return {"items": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {
            "array": pack(value.astype(float)),
            "shape": list(value.shape),
            "type": value.dtype.str,
        }
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if callable(value):
        return {"code": _code(value).__name__}
    return {"lost": type(value).__name__}


def recipe_of(plan: Config) -> dict[str, Any]:
    """A plan as plain values. Its starting splits and its code are stored apart."""
    settings = {name: getattr(plan, name) for name in NAMES}
    if not isinstance(settings["initial"], Component):
        del settings["initial"]
    return {
        "method": _plain(plan.method),
        "fitness": [[_plain(spec.items), spec.namesakes] for spec in plan.fitness],
        "settings": {name: _plain(value) for name, value in settings.items()},
    }


def starts_of(problem: Problem, plan: Config) -> list[str]:
    """The splits that a plan starts from, if it was given any."""
    if isinstance(plan.initial, Component):
        return []
    return [pack(problem.expand(genes)) for genes in given_starts(plan.initial, problem)]


def plugin_hashes(plan: Config) -> dict[str, str]:
    """For each setting that holds a user's code, a hash of that."""
    parts = {name: [component] for name, component in plan.components.items()}
    parts["method"] = [plan.method]
    parts["fitness"] = [component for spec in plan.fitness for component, _ in spec.items]
    return {
        name: fingerprint(components)[:12]
        for name, components in parts.items()
        if any(component.plugins for component in components)
    }


def plugin_sources(configs: list[Configuration]) -> dict[str, str]:
    """By file name, the source of each plug-in. An edited one gets another name."""
    sources = {}
    for config in configs:
        named = [(plugin.name, plugin.function) for plugin in config.plan.plugins]
        named += [(_code(callback).__name__, callback) for callback in config.plan.callbacks]
        for name, function in named:
            text = source_of([_code(function)])
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
            stem = "".join(letter for letter in name if letter.isalnum() or letter == "_")
            sources[f"{stem}-{digest}.py"] = text
    return sources


def _component(record: dict[str, Any], definitions: Mapping[str, Any]) -> Component:
    known = REGISTRIES[record["kind"]].all() if record["kind"] in REGISTRIES else {}
    parameters = _restored(record["parameters"], definitions)
    name = record["component"]
    if name in known and known[name].builtin == record["builtin"]:
        function = known[name].function
        traits = known[name].traits
    elif record["code"] in definitions:
        function = definitions[record["code"]]
        traits = Traits(**{trait: record[trait] for trait in CALL_TRAITS if trait in record})
    else:
        raise Missing(name)
    return Component(record["kind"], name, function, record["builtin"], traits, parameters)


def _restored(value: Any, definitions: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(_restored(item, definitions) for item in value)
    if not isinstance(value, dict):
        return value
    if "component" in value:
        return _component(value, definitions)
    if "items" in value:
        return dict(_restored(value["items"], definitions))
    if "array" in value:
        array = unpack(value["array"], value["type"]).reshape(value["shape"])
        return array[()]  # a scalar if it has no axes, and else the array itself
    if "float" in value:
        return float(value["float"])
    if value.get("code") not in definitions:
        raise Missing(value.get("code") or f"a parameter of the type {value['lost']}")
    return definitions[value["code"]]


def plan_of(
    recipe: dict[str, Any], starts: list[str], problem: Problem, definitions: Mapping[str, Any]
) -> Config:
    """The plan of a recipe. `definitions` holds what the plug-in files define."""
    settings = {name: _restored(value, definitions) for name, value in recipe["settings"].items()}
    folds = np.array(problem.fold_names, object)
    settings.setdefault("initial", [folds[unpack(start)] for start in starts])
    fitness = [
        FitnessSpec(_restored(items, definitions), namesakes)
        for items, namesakes in recipe["fitness"]
    ]
    return Config(_restored(recipe["method"], definitions), tuple(fitness), **settings)
