"""The `space` of a tuning: the values that each setting may take."""

import numbers
from collections.abc import Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from wdes_research.errors import WdesError, number, refuse_unknown
from wdes_research.fitness.specs import fitness_specs
from wdes_research.methods import METHODS
from wdes_research.operators import OPERATORS
from wdes_research.studies.design import applies, check_key, distinct_levels, in_deciding_order

LOG_SCALE_FACTOR = 20  # a positive range of this factor or more is sampled on a log scale


def _label(choice: Any) -> Any:
    """A choice as Optuna can store it."""
    if choice is None or type(choice) in (bool, int, float, str):
        return choice
    return str(getattr(choice, "__name__", choice))


def _resolved(key: str, choice: Any) -> Any:
    """A choice with its code, if it names a component. A fingerprint can then tell an edit."""
    if key == "method":
        return METHODS.resolve(choice)
    if key == "fitness":
        return fitness_specs(choice)
    if key in OPERATORS and not isinstance(choice, bool):
        return OPERATORS[key].resolve(choice)
    return choice


def _flat(space: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `selection.size = ...` as a nested table. This restores the dotted key."""
    flat: dict[str, Any] = {}
    for key, values in space.items():
        if isinstance(values, Mapping) and not values.keys() & {"low", "high"}:
            flat |= {f"{key}.{parameter}": inner for parameter, inner in values.items()}
        else:
            flat[key] = values
    return flat


def _range(key: str, values: Any) -> BaseDistribution:
    log = None
    if isinstance(values, Mapping):
        refuse_unknown(f"key in the range of {key}:", values, ("low", "high", "log"))
        log = values.get("log")
        values = (values.get("low"), values.get("high"))
    if not isinstance(values, tuple) or len(values) != 2:
        raise WdesError(
            f"In space, {key} must be a range (low, high), a list of choices, or a distribution "
            "of Optuna's."
        )
    low, high = (number(f"An end of the range of {key}", end) for end in values)
    if low >= high or (log and low <= 0):
        raise WdesError(f"The range of {key} must rise, and start above 0 on a log scale.")
    if log is None:
        log = low > 0 and high >= LOG_SCALE_FACTOR * low
    log = bool(log)
    is_integer = all(isinstance(end, numbers.Integral) for end in values)
    if is_integer and not key.endswith("_prob"):
        return IntDistribution(int(low), int(high), log=log)
    return FloatDistribution(low, high, log=log)


class Ranges:
    """Optuna's distributions for a space, and the settings that its parameters stand for."""

    def __init__(self, space: Any) -> None:
        if not isinstance(space, Mapping) or not space:
            raise WdesError(
                'space must map settings to ranges or choices, as in {"population": (4, 300), '
                '"crossover": ["uniform", "foldwise"]}.'
            )
        self._choices: dict[str, dict[Any, Any]] = {}
        self.components: list[Any] = []  # every choice, with the code behind its name
        self.distributions = {
            key: self._distribution(key, spec) for key, spec in _flat(space).items()
        }

    def _distribution(self, key: str, values: Any) -> BaseDistribution:
        check_key(key)
        if isinstance(values, IntDistribution | FloatDistribution):
            return values
        if isinstance(values, CategoricalDistribution):
            values = list(values.choices)
        if not isinstance(values, list) or not values:
            return _range(key, values)
        components = [_resolved(key, choice) for choice in values]
        labels = distinct_levels(list(map(_label, values)), components)
        self._choices[key] = dict(zip(labels, values, strict=True))
        self.components += components
        return CategoricalDistribution(list(self._choices[key]))

    def _suggest(self, trial: Any, key: str) -> Any:
        distribution: Any = self.distributions[key]
        if key in self._choices:
            label = trial.suggest_categorical(key, distribution.choices)
            return self._choices[key][label]
        suggest = (
            trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
        )
        return suggest(
            key, distribution.low, distribution.high, step=distribution.step, log=distribution.log
        )

    def draw(self, trial: Any, base: Mapping[str, Any]) -> None:
        """Give a trial a value of each setting that applies, given those that it has already."""
        settings = {key: value for key, value in base.items() if key not in self.distributions}
        for key in in_deciding_order(self.distributions):
            if applies(key, settings):
                settings[key] = self._suggest(trial, key)

    def settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A trial's parameters as settings."""
        return {
            key: self._choices[key][value] if key in self._choices else value
            for key, value in parameters.items()
        }
