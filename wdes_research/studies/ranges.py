"""The `space` of a tuning: the values that each setting may take."""

import numbers
from collections.abc import Mapping
from typing import Any

from wdes_research.errors import WdesError, number, refuse_unknown
from wdes_research.fitness.specs import fitness_specs
from wdes_research.methods import METHODS
from wdes_research.operators import OPERATORS
from wdes_research.studies.design import check_key

WIDE = 20  # a positive range of this factor or more is sampled on a log scale


def _label(choice: Any) -> str:
    return str(getattr(choice, "__name__", choice))


def _resolved(key: str, choice: Any) -> Any:
    if key in ("method", "fitness"):
        return METHODS.resolve(choice) if key == "method" else fitness_specs(choice)
    is_operator = key in OPERATORS and not isinstance(choice, bool)
    return OPERATORS[key].resolve(choice) if is_operator else choice


class Ranges:
    """Optuna's distributions for a space, and the settings that its parameters stand for."""

    def __init__(self, space: Any, optuna: Any) -> None:
        if not isinstance(space, Mapping) or not space:
            raise WdesError(
                'space must map settings to ranges or choices, as in {"population": (4, 300), '
                '"crossover": ["uniform", "foldwise"]}.'
            )
        self._kinds = optuna.distributions
        self._choices: dict[str, dict[str, Any]] = {}
        self.components: list[Any] = []  # every choice, with the code behind its name
        self.distributions = {key: self._one(key, spec) for key, spec in _flat(space).items()}

    def _one(self, key: str, values: Any) -> Any:
        check_key(key)
        log = None
        if isinstance(values, Mapping):
            refuse_unknown(f"key in the range of {key}:", values, ("low", "high", "log"))
            log, values = values.get("log"), (values.get("low"), values.get("high"))
        if isinstance(values, list) and values:
            self._choices[key] = {_label(choice): choice for choice in values}
            if len(self._choices[key]) < len(values):
                raise WdesError(f"Two choices of {key} have one name. Give each its own.")
            self.components += [_resolved(key, choice) for choice in values]
            return self._kinds.CategoricalDistribution(list(self._choices[key]))
        if not isinstance(values, tuple) or len(values) != 2:
            raise WdesError(f"In space, {key} must be a range (low, high) or a list of choices.")
        low, high = (number(f"An end of the range of {key}", end) for end in values)
        if low >= high or (log and low <= 0):
            raise WdesError(f"The range of {key} must rise, and start above 0 on a log scale.")
        log = 0 < WIDE * low <= high if log is None else bool(log)
        is_integer = all(isinstance(end, numbers.Integral) for end in values)
        if is_integer and not key.endswith("_prob"):
            return self._kinds.IntDistribution(int(low), int(high), log=log)
        return self._kinds.FloatDistribution(low, high, log=log)

    def settings(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """A trial's parameters as settings."""
        return {k: self._choices[k][v] if k in self._choices else v for k, v in parameters.items()}


def _flat(space: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `selection.size = ...` as a table; put it back."""
    flat: dict[str, Any] = {}
    for key, values in space.items():
        nested = isinstance(values, Mapping) and not values.keys() & {"low", "high"}
        flat |= {f"{key}.{k}": value for k, value in values.items()} if nested else {key: values}
    return flat
