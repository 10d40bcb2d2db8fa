"""The parts that were asked for: their names, ratios, roles and sizes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wdes_research.errors import WdesError, positive, whole
from wdes_research.support.arrays import Array

DEFAULT_FOLDS = 5
HELD_OUT = re.compile(r"val|dev|test|eval|hold|held|calib", re.I)


def named_numbers(what: str, spec: Any) -> dict[str, Any]:
    """A mapping, or its command-line form `a=1,b=2`, as a dict."""
    if not isinstance(spec, str):
        if not hasattr(spec, "items"):
            raise WdesError(f"{what} must map names to numbers, not be {spec!r}.")
        return {str(name): value for name, value in spec.items()}
    result: dict[str, Any] = {}
    for item in spec.split(","):
        name, _, value = (word.strip() for word in item.rpartition("="))
        if not name or name in result:
            raise WdesError(f"Cannot read {what} {spec!r}. Write NAME=NUMBER,... each name once.")
        try:
            result[name] = float(value.removesuffix("%"))
        except ValueError as error:
            raise WdesError(f"In {what}, {name} is {value!r}. Give a number.") from error
    return result


@dataclass(frozen=True)
class Parts:
    """Names and ratios. Folds of a cross-validation are named by numbers."""

    names: tuple[int | str, ...]
    ratios: tuple[float, ...]

    @classmethod
    def asked(cls, images: int, folds: Any, ratios: Any, test: Any) -> "Parts":
        """The parts for the `folds`, `ratios` and `test` options."""
        if ratios is not None:
            if folds is not None or test is not None:
                raise WdesError("Give either folds (and test) or ratios, not both.")
            weights = named_numbers("ratios", ratios)
            if len(weights) < 2 or not all(name.strip() for name in weights):
                raise WdesError("ratios needs at least two named parts, as in train=80,test=20.")
            return cls.weighted({n: positive(f"The ratio of {n!r}", w) for n, w in weights.items()})
        folds = whole("folds", DEFAULT_FOLDS if folds is None else folds, 2)
        if folds > images:
            raise WdesError(f"{images:,} images cannot fill {folds:,} folds. Ask for fewer folds.")
        if test is None:
            return cls.weighted(dict.fromkeys(range(folds), 1.0))
        if positive("test", test) >= 1:
            raise WdesError(f"test is a share of the dataset, such as 0.2, not {test!r}.")
        return cls.weighted({**dict.fromkeys(range(folds), (1 - test) / folds), "test": test})

    @classmethod
    def weighted(cls, weights: Mapping[Any, float]) -> "Parts":
        """Parts in proportion to `weights`."""
        total = sum(weights.values())
        return cls(tuple(weights), tuple(weight / total for weight in weights.values()))

    @classmethod
    def found(cls, sizes: Mapping[str, int]) -> "Parts":
        """The parts of a split that was read: numbered folds as equals, named parts as they are."""
        numbered = sorted((n for n in sizes if re.fullmatch("0|[1-9][0-9]{0,8}", n)), key=int)
        named = sorted(set(sizes) - set(numbered))
        order: Any = np.argsort(-cls(tuple(named), ()).priority, kind="stable") if named else []
        each = sum(sizes[name] for name in numbered) / max(1, len(numbered))
        equal = dict.fromkeys(map(int, numbered), each)
        return cls.weighted({**equal, **{named[n]: sizes[named[n]] for n in order}})

    def rounds(self, folds: Array) -> Iterator[tuple[int, Array, Array]]:
        """Each held-out fold or part, the positions to train on, and its own positions."""
        training = self.priority == self.priority.max()
        rotates = training.all() or isinstance(self.names[0], int)
        trains = np.isin(folds, np.flatnonzero(training))
        for held in np.flatnonzero(training if rotates else ~training).tolist():
            yield held, np.flatnonzero(trains & (folds != held)), np.flatnonzero(folds == held)

    @property
    def priority(self) -> Array:
        """Who gets a rare class first: 2 for training, 1 for validation, 0 for test."""
        names = [str(name).lower() for name in self.names]
        trains = [name.startswith("train") for name in names]
        if not any(trains):
            trains = [not HELD_OUT.match(name) for name in names]
        return np.where(trains, 2, [0 if name.startswith("test") else 1 for name in names])


def apportion(total: int, ratios: Sequence[float] | Array) -> Array:
    """Whole sizes that add up to `total`, by largest remainder; ties go to the earlier part."""
    ideal = np.round(total * np.asarray(ratios) / np.sum(ratios), 9)
    sizes = np.floor(ideal).astype(np.int64)
    sizes[np.argsort(np.round(sizes - ideal, 8), kind="stable")[: total - sizes.sum()]] += 1
    return sizes


def sizes_above(total: int, ratios: Sequence[float], least: Array) -> Array:
    """The sizes nearest to `ratios` that give each part at least its `least`."""
    full = np.zeros(len(least), bool)
    sizes = apportion(total, ratios)
    while (sizes < least).any():
        full |= sizes < least
        sizes[full] = least[full]
        sizes[~full] = apportion(total - least[full].sum(), np.asarray(ratios)[~full])
    return sizes
