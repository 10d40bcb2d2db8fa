"""From grids and lists to checked configurations."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wdes_research._utils.component import Component
from wdes_research.errors import WdesError, unknown, whole_number
from wdes_research.methods.registry import METHODS, configure
from wdes_research.operators import OPERATORS
from wdes_research.options import PROBLEM_OPTIONS
from wdes_research.search.config import NAMES, Config, takes

KEYS = ("method", "fitness", *NAMES, *PROBLEM_OPTIONS)
COMPONENTS = ("method", "fitness", *OPERATORS)


@dataclass(frozen=True)
class Configuration:
    """One configuration: its label, its level of each factor, and what to run."""

    label: str
    levels: dict[str, Any]
    plan: Config
    options: dict[str, Any]  # the problem's
    full_label: str = ""  # with the fitness and every digit; it names a baseline too
    named: bool = False  # a named one stays in the tables even if it equals another

    @property
    def fitness(self) -> str:
        """The name of what is minimised."""
        return " & ".join(map(str, self.plan.fitness))


def check_key(key: str, others: Sequence[str] = ()) -> None:
    """Refuse a name that is no option, or no parameter of a component (`selection.size`)."""
    head, dot, _ = str(key).partition(".")
    if head not in (COMPONENTS if dot else KEYS):
        raise unknown("option", key, [*KEYS, *others])


def seed_list(seeds: Any) -> list[int]:
    """The seeds that a count or a list stands for."""
    if not hasattr(seeds, "__iter__") or isinstance(seeds, str):
        return list(range(whole_number("seeds", seeds, 1)))
    listed = list(dict.fromkeys(whole_number("A seed", seed, 0, most=None) for seed in seeds))
    if not listed:
        raise WdesError("seeds is empty. Give a count, or a list with at least one seed.")
    return listed


def _flat(row: Any, what: str) -> dict[str, Any]:
    """TOML reads `selection.size = ...` as a table; put it back."""
    if not isinstance(row, Mapping):
        raise WdesError(f"{what} must map options to values, not be {row!r}.")
    flat: dict[str, Any] = {}
    for key, value in row.items():
        nested = isinstance(value, Mapping) and "name" not in value
        if nested and key in COMPONENTS and (key != "fitness" or what != "Each of configs"):
            flat |= {f"{key}.{inner}": setting for inner, setting in value.items()}
        else:
            flat[key] = value
    for key in flat:
        check_key(key)
    return flat


def _levels(factors: Any, what: str) -> dict[str, list[Any]]:
    levels = {}
    for key, values in _flat(factors or {}, what).items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
            raise WdesError(f"In {what}, {key} must be a list of values, not {values!r}.")
        levels[key] = values.tolist() if hasattr(values, "tolist") else list(values)
    return levels


def _rows(grid: Any, vary: Any, configs: Any) -> list[dict[str, Any]]:
    crossed, single = _levels(grid, "grid"), _levels(vary, "vary")
    listed = [_flat(row, "Each of configs") for row in configs or [{}]]
    if twice := {key for row in listed for key in row} & crossed.keys():
        raise WdesError(f"{min(twice)} is set in both configs and grid. Keep it in one.")
    cells = [dict(zip(crossed, cell, strict=True)) for cell in itertools.product(*crossed.values())]
    steps = [{}, *({key: value} for key, values in single.items() for value in values)]
    return [{**row, **cell, **step} for row in listed for cell in cells for step in steps]


def _component(setting: str, value: Any) -> Component:
    if not isinstance(value, Component):
        raise WdesError(f"{setting} has parameters only if it names an operator. Name one.")
    return value


def _plan(settings: dict[str, Any]) -> Config:
    search = {key: value for key, value in settings.items() if key in NAMES}
    method, fitness = settings["method"], settings.get("fitness")
    plan = configure(method, fitness, search)
    for key, value in settings.items():
        head, dot, parameter = key.partition(".")
        if dot and head == "method":
            method = (plan.method, {parameter: value})
        elif dot and head == "fitness":
            if len(plan.fitness) > 1 or len(plan.fitness[0].items) > 1:
                raise WdesError(f"{key} needs a single fitness. List whole fitnesses instead.")
            fitness = (plan.fitness[0].items[0][0], {parameter: value})
        elif dot:
            search[head] = (_component(head, getattr(plan, head)), {parameter: value})
        plan = configure(method, fitness, search) if dot else plan
    return plan


def level_of(key: str, settings: dict[str, Any], plan: Config) -> Any:
    """A factor's value in a configuration as a plain value, defaults included."""
    head, dot, parameter = key.partition(".")
    if head in NAMES and head not in takes(plan.method):
        return None
    value = settings.get(key)
    if dot and value is None:
        setting = getattr(plan, head)
        value = (
            setting[0].items[0][0] if head == "fitness" else _component(head, setting)
        ).value_of(parameter)
    elif not dot and head in COMPONENTS:
        # Without the parameters that are factors of their own.
        bare = _plan({name: setting for name, setting in settings.items() if "." not in name})
        setting = getattr(bare, head)
        value = " & ".join(map(str, setting)) if head == "fitness" else setting
    elif value is None and key in NAMES:
        value = getattr(plan, key)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Component) or callable(value):
        return str(value if isinstance(value, Component) else getattr(value, "__name__", "given"))
    return (
        str(value) if isinstance(value, Mapping | os.PathLike) or len(str(value)) < 40 else "given"
    )


def _applicable(settings: dict[str, Any], methods: list[Any]) -> dict[str, Any]:
    """Less the settings that only the study's other methods have: a baseline has no population."""
    theirs = {name for method in methods for name in takes(method)}
    foreign = theirs - set(takes(METHODS.resolve(settings["method"])))
    return {key: value for key, value in settings.items() if key.partition(".")[0] not in foreign}


def _label(config: Configuration, shown: list[str], name: str | None) -> str:
    """A configuration's name, or its method and fitness; and then the levels that it was given."""
    levels = {key: config.levels[key] for key in shown}
    short = {
        k: f"{level:.4g}" if isinstance(level, float) else level for k, level in levels.items()
    }
    method = config.plan.method
    head = str(method) if method.traits.blind else f"{method}/{config.fitness}"
    return ", ".join([head if name is None else name, *(f"{k}={v}" for k, v in short.items())])


def design(
    base: dict[str, Any], grid: Any, vary: Any, configs: Any
) -> tuple[list[Configuration], list[str]]:
    """Every distinct configuration, and the names of the factors."""
    named = isinstance(configs, Mapping) and len(configs) > 0
    rows = _rows(grid, vary, list(configs.values()) if named else configs)
    varied = {*_levels(grid, "grid"), *_levels(vary, "vary")}
    if any({**base, **row}.get("method") is None for row in rows):
        raise WdesError(
            "A study must name its method, as an argument or in the grid: 'wdes' is the paper's "
            "algorithm, and 'memetic' is the default of split."
        )
    factors = list(dict.fromkeys(key for row in rows for key in row))
    methods = [METHODS.resolve({**base, **row}["method"]) for row in rows]
    built = []
    for number, row in enumerate(rows):
        settings = _applicable({**base, **row}, methods)
        plan = _plan(settings)
        levels = {key: level_of(key, settings, plan) for key in factors}
        options = {key: settings[key] for key in PROBLEM_OPTIONS if key in settings}
        shown = [
            key for key in row if key in settings and key.partition(".")[0] not in COMPONENTS[:2]
        ]
        config = Configuration("", levels, plan, options)
        label = [f"{plan.method}/{config.fitness}", *(f"{key}={levels[key]}" for key in shown)]
        name = None
        if named:
            each = len(rows) // len(configs)
            name, config_settings = list(configs.items())[number // each]
            shown = [
                k
                for k in row
                if k in varied and k in settings and row[k] is not config_settings.get(k)
            ]
        short = _label(config, shown, None if name is None else str(name))
        built.append(replace(config, label=short, full_label=", ".join(label), named=named))
    return built, factors
