"""The parts that were asked for: their names, ratios, roles and sizes."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, positive, whole_number

DEFAULT_FOLDS = 5
FOLD = "fold"
TRAIN = "train"
VAL = "val"
TEST = "test"
ROLES = (FOLD, TRAIN, VAL, TEST)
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


def guess_roles(names: Sequence[object], folds: Collection[object] = ()) -> tuple[str, ...]:
    """What each part is for, by its name. Numbered parts are folds, and so are those in `folds`."""
    plain = [str(name).lower() for name in names]
    are_folds = [
        name in folds or lowered.isdecimal() for name, lowered in zip(names, plain, strict=True)
    ]
    has_train = any(lowered.startswith(TRAIN) for lowered in plain)

    def role(name: str) -> str:
        if name.startswith(TRAIN) or not (has_train or HELD_OUT.match(name)):
            return TRAIN
        return TEST if name.startswith(TEST) else VAL

    # One numbered part among named ones, as in train and 2024, is no cross-validation.
    if sum(are_folds) == 1:
        are_folds = [False] * len(names)
    return tuple(
        FOLD if is_fold else role(name) for name, is_fold in zip(plain, are_folds, strict=True)
    )


@dataclass(frozen=True)
class Parts:
    """Names, ratios and roles. A fold is held out in one round, and trained on in the others."""

    names: tuple[int | str, ...]
    ratios: tuple[float, ...]
    roles: tuple[str, ...]

    @classmethod
    def asked(cls, images: int, folds: Any, ratios: Any, test: Any) -> "Parts":
        """The parts for the `folds`, `ratios` and `test` options."""
        if ratios is not None:
            if folds is not None or test is not None:
                raise WdesError("Give either folds (and test) or ratios, not both.")
            weights = named_numbers("ratios", ratios)
            if len(weights) < 2 or not all(name.strip() for name in weights):
                raise WdesError("ratios needs at least two named parts, as in train=80,test=20.")
            checked = {
                name: positive(f"The ratio of {name!r}", weight) for name, weight in weights.items()
            }
            return cls.weighted(checked)
        folds = whole_number("folds", DEFAULT_FOLDS if folds is None else folds, 2)
        if folds > images:
            raise WdesError(f"{images:,} images cannot fill {folds:,} folds. Ask for fewer folds.")
        if test is None:
            return cls.weighted(dict.fromkeys(range(folds), 1.0))
        if positive("test", test) >= 1:
            # A test of 1 is refused, as it may mean one image or all of them.
            if test % 1 or not 1 < test <= images - folds:
                raise WdesError(
                    "test is a share of the dataset, such as 0.2, or a number of images from 2 "
                    f"to {images - folds:,}, not {test:g}."
                )
            test = test / images
        return cls.weighted({**dict.fromkeys(range(folds), (1 - test) / folds), "test": test})

    @classmethod
    def weighted(cls, weights: Mapping[Any, float], folds: Collection[object] = ()) -> "Parts":
        """Parts in proportion to `weights`. `folds` names the folds that are not numbered."""
        total = sum(weights.values())
        ratios = tuple(weight / total for weight in weights.values())
        return cls(tuple(weights), ratios, guess_roles(list(weights), folds))

    @classmethod
    def found(cls, sizes: Mapping[str, int], folds: Collection[str] = ()) -> "Parts":
        """The parts of a split that was read: numbered folds as equals, named parts as they are."""
        numbered = [
            name for name in sizes if re.fullmatch("0|[1-9][0-9]{0,8}", name) and name not in folds
        ]
        named = sorted(set(sizes) - set(numbered))
        roles = dict(zip(named, guess_roles(named, folds), strict=True))
        named.sort(key=lambda name: ROLES.index(roles[name]))
        mean_size = sum(sizes[name] for name in numbered) / max(1, len(numbered))
        equal = dict.fromkeys(sorted(map(int, numbered)), mean_size)
        return cls.weighted({**equal, **{name: sizes[name] for name in named}}, folds)

    @property
    def priority(self) -> Array:
        """Who gets a rare class first: 2 for training, 1 for validation, 0 for test."""
        return np.array([{VAL: 1, TEST: 0}.get(role, 2) for role in self.roles])

    @property
    def trains(self) -> Array:
        """Whether each part is trained on. Without a training part, the highest priority is."""
        return self.priority == self.priority.max()

    @property
    def folds(self) -> list[int]:
        """The numbers of the parts that are folds."""
        return [k for k, role in enumerate(self.roles) if role == FOLD]

    @property
    def held_out(self) -> list[int]:
        """The part that each round holds out. If all parts train, they take turns."""
        return self.folds or np.flatnonzero(self.trains.all() | ~self.trains).tolist()

    @property
    def tested(self) -> list[int]:
        """Every part that is ever held out. This includes a `test` part beside the folds."""
        return sorted({*self.held_out, *np.flatnonzero(~self.trains).tolist()})


def apportion(total: int, ratios: Sequence[float] | Array) -> Array:
    """Whole sizes that add up to `total`, by largest remainder; ties go to the earlier part."""
    ideal = np.round(total * np.asarray(ratios) / np.sum(ratios), 9)
    sizes = np.floor(ideal).astype(np.int64)
    sizes[np.argsort(np.round(sizes - ideal, 8), kind="stable")[: total - sizes.sum()]] += 1
    return sizes


def sizes_above(total: int, ratios: Sequence[float], least: Array) -> Array:
    """The sizes nearest to `ratios` that give each part at least its `least`."""
    at_least_size = np.zeros(len(least), bool)
    sizes = apportion(total, ratios)
    while (sizes < least).any():
        at_least_size |= sizes < least
        sizes[at_least_size] = least[at_least_size]
        sizes[~at_least_size] = apportion(
            total - least[at_least_size].sum(), np.asarray(ratios)[~at_least_size]
        )
    return sizes
