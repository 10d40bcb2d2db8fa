"""From grids and lists to checked configurations."""

import inspect
import itertools
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wdes_research._utils.component import Component
from wdes_research._utils.fingerprint import fingerprint
from wdes_research.errors import WdesError, unknown, whole_number
from wdes_research.methods.registry import METHODS, configure
from wdes_research.operators import OPERATORS
from wdes_research.options import PROBLEM_OPTIONS
from wdes_research.search.config import NAMES, Config, takes
from wdes_research.studies.analysis.labels import level_text

KEYS = ("method", "fitness", *NAMES, *PROBLEM_OPTIONS)
COMPONENTS = ("method", "fitness", *OPERATORS)
# These settings have a meaning only beside certain values of others.
DEPENDENT = ("survival", "offspring", "elitism", "crossover_prob", "mutation_prob")
Settings = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    """One configuration: its label, its level of each factor, and what to run."""

    label: str
    full_label: str  # with the fitness and every digit; it names a baseline too
    name: str | None  # a named one stays in the tables even if it equals another
    method: str
    fitness: str  # the name of what is minimised
    levels: Settings
    skipped: list[str]  # the factors that do not apply to it
    plan: Config
    options: Settings  # the problem's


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
    """TOML reads `selection.size = ...` as a nested table. This restores the dotted key."""
    if not isinstance(row, Mapping):
        raise WdesError(f"{what} must map options to values, not be {row!r}.")
    flat: dict[str, Any] = {}
    for key, value in row.items():
        nested = isinstance(value, Mapping) and "name" not in value
        # In a configuration, a table under `fitness` holds the weights of a sum.
        is_weighted_sum = key == "fitness" and what == "Each of configs"
        if nested and key in COMPONENTS and not is_weighted_sum:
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


def _variations(grid: Any, vary: Any, configs: list[Settings]) -> list[Settings]:
    """The changes that `grid` and `vary` make to each listed configuration."""
    crossed = _levels(grid, "grid")
    twice = {key for config in configs for key in config} & crossed.keys()
    if twice:
        raise WdesError(f"{min(twice)} is set in both configs and grid. Keep it in one.")
    cells = [dict(zip(crossed, cell, strict=True)) for cell in itertools.product(*crossed.values())]
    steps = [{key: value} for key, values in _levels(vary, "vary").items() for value in values]
    return [{**cell, **step} for cell in cells for step in [{}, *steps]]


def _component(setting: str, value: Any) -> Component:
    if not isinstance(value, Component):
        raise WdesError(f"{setting} has parameters only if it names an operator. Name one.")
    return value


def _plan(settings: dict[str, Any]) -> Config:
    """The plan of some settings. A key such as `selection.size` sets a component's parameter."""
    search = {key: value for key, value in settings.items() if key in NAMES}
    method = settings["method"]
    fitness = settings.get("fitness")
    plan = configure(method, fitness, search)
    for key, value in settings.items():
        head, dot, parameter = key.partition(".")
        if not dot:
            continue
        if head == "method":
            method = (plan.method, {parameter: value})
        elif head == "fitness":
            if len(plan.fitness) > 1 or len(plan.fitness[0].items) > 1:
                raise WdesError(f"{key} needs a single fitness. List whole fitnesses instead.")
            fitness = (_component_of(head, plan), {parameter: value})
        else:
            search[head] = (_component(head, getattr(plan, head)), {parameter: value})
        plan = configure(method, fitness, search)
    return plan


def _component_of(head: str, plan: Config) -> Any:
    if head == "fitness":
        component, _weight = plan.fitness[0].items[0]
        return component
    return getattr(plan, head)


def _setting_of(key: str, settings: Settings, plan: Config) -> Any:
    """A factor's value in a configuration, defaults included."""
    head, dot, parameter = key.partition(".")
    if head in NAMES and head not in takes(plan.method):
        return None
    value = settings.get(key)
    if dot and value is None:
        return _component(head, _component_of(head, plan)).value_of(parameter)
    if not dot and head in COMPONENTS:
        # A parameter that is a factor of its own does not belong in the component's level.
        bare = _plan({name: setting for name, setting in settings.items() if "." not in name})
        return getattr(bare, head)
    return getattr(plan, key) if value is None and key in NAMES else value


def _as_level(key: str, value: Any) -> Any:
    if key == "fitness":
        return " & ".join(map(str, value))
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Component):
        return str(value)
    if callable(value):
        return str(getattr(value, "__name__", "given"))
    is_short = isinstance(value, Mapping | os.PathLike) or len(str(value)) < 40
    return str(value) if is_short else "given"


def level_of(key: str, settings: Settings, plan: Config) -> Any:
    """A factor's value in a configuration as a plain value, defaults included."""
    return _as_level(key, _setting_of(key, settings, plan))


def distinct_levels(levels: list[Any], values: list[Any]) -> list[Any]:
    """Where different values have one name, as lambdas do, the later ones get a number."""
    seen: dict[str, list[str]] = defaultdict(list)
    distinct = []
    for level, value in zip(levels, values, strict=True):
        if isinstance(level, str) and levels.count(level) > 1:
            digest = fingerprint(value)
            if digest not in seen[level]:
                seen[level].append(digest)
            number = seen[level].index(digest) + 1
            if number > 1:
                level = f"{level} #{number}"
        distinct.append(level)
    return distinct


def in_deciding_order(keys: Iterable[str]) -> list[str]:
    """Settings, each after those that decide whether it applies."""

    def stage(key: str) -> int:
        if key == "method":
            return 0
        if "." in key:
            return 4
        if key not in DEPENDENT:
            return 1
        return 2 if key == "survival" else 3

    return sorted(keys, key=stage)


def _method_takes(key: str, settings: Settings) -> bool:
    """Whether the method has a setting at all. A baseline has no population."""
    head = key.partition(".")[0]
    return head not in NAMES or head in takes(METHODS.resolve(settings["method"]))


def _has_parameter(component: Any, parameter: str) -> bool:
    if not isinstance(component, Component):
        return False
    known = inspect.signature(component.function).parameters
    takes_any = any(own.kind == own.VAR_KEYWORD for own in known.values())
    return parameter in known or takes_any


def applies(key: str, settings: Settings) -> bool:
    """Whether a setting has a meaning beside these others."""
    head, dot, parameter = key.partition(".")
    if not _method_takes(key, settings):
        return False
    if key == "survival":
        return settings.get("scheme") != "generational"
    if not dot and key not in DEPENDENT:
        return True
    deciding = [name for name in (*COMPONENTS, "scheme") if name in settings]
    with warnings.catch_warnings(action="ignore"):  # the full plan will give the same warnings
        plan = _plan({name: settings[name] for name in deciding if applies(name, settings)})
    if dot:
        return _has_parameter(_component_of(head, plan), parameter)
    if key.endswith("_prob"):
        operator = key.removesuffix("_prob")
        return settings.get(operator) is None or getattr(plan, operator).name != "none"
    is_generational = plan.scheme == "generational"
    return is_generational if key == "elitism" else not is_generational


@dataclass
class _Row:
    """A configuration as it was asked for, before it is checked."""

    name: str | None
    own: Settings  # its entry in `configs`
    varied: Settings  # its part of `grid` and `vary`
    asked: Settings  # all of it, with the base
    skipped: list[str] = field(default_factory=list)

    @property
    def settings(self) -> Settings:
        return {key: value for key, value in self.asked.items() if key not in self.skipped}


def _rows(base: Settings, grid: Any, vary: Any, configs: Any) -> list[_Row]:
    entries: list[tuple[str | None, Any]]
    if isinstance(configs, Mapping) and configs:
        entries = [(str(name), config) for name, config in configs.items()]
    else:
        unnamed = configs or [{}]
        entries = [(None, config) for config in unnamed]
    listed = [(name, _flat(config, "Each of configs")) for name, config in entries]
    variations = _variations(grid, vary, [own for _, own in listed])
    rows = [
        _Row(name, own, varied, {**base, **own, **varied})
        for name, own in listed
        for varied in variations
    ]
    if any(row.asked.get("method") is None for row in rows):
        raise WdesError(
            "A study must name its method, as an argument or in the grid: 'wdes' is the paper's "
            "algorithm, and 'memetic' is the default of split."
        )
    return rows


def _skip_inapplicable_settings(rows: list[_Row]) -> None:
    """Leave out of each row the settings that apply only to other rows.

    A setting that applies to no row stays, so that the mistake is reported. A setting in a row's
    own entry of `configs` stays too, unless only the methods of other rows take it.
    """
    inapplicable = [[key for key in row.asked if not applies(key, row.asked)] for row in rows]
    used = {
        key for row, keys in zip(rows, inapplicable, strict=True) for key in row.asked.keys() - keys
    }
    taken = {name for row in rows for name in takes(METHODS.resolve(row.asked["method"]))}
    for row, keys in zip(rows, inapplicable, strict=True):
        for key in keys:
            is_for_other_methods = (
                not _method_takes(key, row.asked) and key.partition(".")[0] in taken
            )
            if is_for_other_methods or (key in used and key not in row.own):
                row.skipped.append(key)


def config_of(settings: Mapping[str, Any]) -> Configuration:
    """One configuration, checked."""
    configs, _ = design(dict(settings), None, None, None)
    return configs[0]


def as_keywords(settings: Settings) -> Settings:
    """Settings as `split` takes them: a parameter goes with its component."""
    keywords = {
        key: value for key, value in settings.items() if "." not in key and value is not None
    }
    plan = config_of(settings).plan
    for head in {key.partition(".")[0] for key in settings if "." in key}:
        component = _component_of(head, plan)
        function = component.name if component.builtin else component.function
        keywords[head] = (function, dict(component.parameters))
    return keywords


def _label(head: str, levels: Settings, shown: Iterable[str], text: Any = level_text) -> str:
    return ", ".join([head, *(f"{key}={text(levels[key])}" for key in shown)])


def _config(row: _Row, plan: Config, method: str, fitness: str, levels: Settings) -> Configuration:
    settings = row.settings
    given = [key for key in {**row.own, **row.varied} if key in settings]
    shown = [key for key in given if key.partition(".")[0] not in ("method", "fitness")]
    search = f"{method}/{fitness}"
    if row.name is None:
        label = _label(method if plan.method.traits.ignores_fitness else search, levels, shown)
    else:
        label = _label(row.name, levels, (key for key in given if key in row.varied))
    return Configuration(
        label=label,
        full_label=_label(search, levels, shown, str),
        name=row.name,
        method=method,
        fitness=fitness,
        levels=levels,
        skipped=[key for key in row.skipped if key in levels and _method_takes(key, settings)],
        plan=plan,
        options={key: settings[key] for key in PROBLEM_OPTIONS if key in settings},
    )


def design(
    base: Settings, grid: Any, vary: Any, configs: Any
) -> tuple[list[Configuration], list[str]]:
    """Every configuration, and the names of the factors."""
    rows = _rows(base, grid, vary, configs)
    _skip_inapplicable_settings(rows)
    plans = [_plan(row.settings) for row in rows]
    factors = list(dict.fromkeys(key for row in rows for key in (*row.own, *row.varied)))

    def column(key: str, values: list[Any]) -> list[Any]:
        return distinct_levels([_as_level(key, value) for value in values], values)

    methods = column("method", [plan.method for plan in plans])
    fitnesses = column("fitness", [plan.fitness for plan in plans])
    levels = {}
    for key in factors:
        values = [
            None if key in row.skipped else _setting_of(key, row.settings, plan)
            for row, plan in zip(rows, plans, strict=True)
        ]
        levels[key] = column(key, values)
    configurations = []
    for position, row in enumerate(rows):
        own_levels = {key: levels[key][position] for key in factors}
        method = methods[position]
        fitness = fitnesses[position]
        configurations.append(_config(row, plans[position], method, fitness, own_levels))
    return configurations, factors
