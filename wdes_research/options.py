"""A problem's options, each declared once. Keywords, docstrings, flags and studies follow."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, get_type_hints

T = TypeVar("T")


class Option(NamedTuple):
    """What a docstring and `--help` say of an option, and how its flag is read."""

    kind: str
    metavar: str
    text: str
    parse: Callable[[str], Any] = str


def _folds(word: str) -> int | str:
    return int(word) if word.lstrip("+-").isdecimal() else word


class SizeKeywords(TypedDict, total=False):
    """The parts beside `folds`, which the calls take by position."""

    ratios: Annotated[
        Any,
        Option(
            "dict or str",
            "NAME=N,...",
            "Named parts in place of folds, such as `train=70,val=15,test=15`.",
        ),
    ]
    test: Annotated[
        float | None,
        Option("float", "SHARE", "The share of a held-out part beside the folds.", float),
    ]
    size_tolerance: Annotated[
        float | None,
        Option(
            "float",
            "SHARE",
            "How far a part's size may be off, as a share of the dataset: 0.02 with declared "
            "groups or sequences, and else as little as can be.",
            float,
        ),
    ]


class PartKeywords(SizeKeywords, total=False):
    """Parts and sizes."""

    folds: Annotated[
        int | str | None,
        Option(
            'int or "groups"',
            "K",
            'The number of equal folds; 5 if no parts are given. With "groups", each group is a '
            "fold of its own name.",
            _folds,
        ),
    ]


class PhotoKeywords(TypedDict, total=False):
    """What to compare."""

    images: Annotated[
        Any, Option("path", "DIR", "The folder of the photos, if they are not in the source.")
    ]
    embeddings: Annotated[
        Any,
        Option(
            "array, DataFrame or path",
            "FILE",
            "A vector for each image, to compare in place of the photos: a `.npy` file in the "
            "order of the data, or a table with ids.",
        ),
    ]


class LeakageKeywords(PhotoKeywords, total=False):
    """What belongs together."""

    groups: Annotated[
        Any,
        Option(
            "str, array, Series or dict",
            "COLUMN",
            "Each image's group, which stays in one part, or the metadata column that holds it. "
            '"none" leaves out the groups that the source itself gives.',
        ),
    ]
    group_pattern: Annotated[
        str | None,
        Option("str", "REGEX", "What this pattern captures in an id is that image's group."),
    ]
    block: Annotated[
        float | None,
        Option("float", "SIZE", "The side of the squares on a map that form the groups.", float),
    ]
    coordinates: Annotated[
        Any,
        Option(
            "list of str", "X,Y", "The columns for `block`; by default x and y, or lon and lat."
        ),
    ]
    sequence: Annotated[
        Any,
        Option(
            "str or list of str",
            "REGEX",
            "A pattern that captures an id's source and position, or two metadata columns.",
        ),
    ]
    stretch: Annotated[
        int | None,
        Option(
            "int",
            "N",
            "The images of a sequence that stay together. By default four stretches fill the "
            "smallest part.",
            int,
        ),
    ]
    buffer: Annotated[
        float | None,
        Option(
            "float",
            "N",
            "The gap between training and held-out images: a number of images in a sequence (1 by "
            "default), or a distance on a map. With 0, neighbouring frames, overlapping tiles and "
            "cut chains of look-alikes may lie on both sides.",
            float,
        ),
    ]
    duplicates: Annotated[
        str | None,
        Option(
            "str",
            "WHAT",
            'What to do about look-alikes and identical files: "group" keeps them together, "warn" '
            'only reports them, and "off" does not look. Splits and audits group them by default.',
        ),
    ]
    metadata: Annotated[
        Any,
        Option(
            "path or DataFrame",
            "FILE",
            "A table of facts with a row for each image, or for each group of `group_pattern`.",
        ),
    ]


class CovariateKeywords(TypedDict, total=False):
    """Covariates."""

    balance: Annotated[
        Any,
        Option("str or list of str", "COLUMN,...", 'Metadata columns to balance too, or "folder".'),
    ]


class PlacingKeywords(TypedDict, total=False):
    """Pins, weights and inner folds."""

    pin: Annotated[
        Any,
        Option(
            "path, dict, Series or Result",
            "SPLIT",
            "An earlier split, whose images stay where they are. What it records of groups, a "
            "buffer and inner folds applies again.",
        ),
    ]
    class_weights: Annotated[
        Any, Option("dict", "NAME=W,...", "How much each class matters; 1 for those not named.")
    ]
    inner: Annotated[
        int | None,
        Option("int", "K", "The number of inner folds within each fold's training set.", int),
    ]


class ProblemKeywords(SizeKeywords, LeakageKeywords, CovariateKeywords, PlacingKeywords):
    """The options of `Problem`, beside `folds`."""


def declared(*sections: type) -> dict[str, Option]:
    """The options of some of the classes above, by name."""
    hints = (get_type_hints(section, include_extras=True) for section in sections)
    return {name: hint.__metadata__[0] for section in hints for name, hint in section.items()}


PROBLEM_OPTIONS = tuple(declared(PartKeywords, ProblemKeywords))


def _entry(name: str, option: Option) -> str:
    text = textwrap.fill(option.text, 96, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {option.kind}, optional\n{text}\n"


def takes(*sections: type, others: bool = False) -> Callable[[T], T]:
    """Spell out, in a call's signature and docstring, the options that it takes as `**keywords`.

    With `others`, it takes further keywords too.
    """
    options = declared(*sections)

    def spell_out(call: Any) -> Any:
        signature = inspect.signature(call)
        *named, rest = signature.parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in options
            if name not in signature.parameters
        ]
        call.__signature__ = signature.replace(
            parameters=named + added + ([rest] if others else [])
        )
        entries = "".join(_entry(name, option) for name, option in options.items())
        # They go before `**keywords`, or else at the end of the parameters.
        end = r"^(?=\*\*|\n(Returns|Examples)\n)"
        call.__doc__ = re.sub(end, entries, inspect.getdoc(call) or "", count=1, flags=re.M)
        return call

    return spell_out


def given(options: Any, names: Any) -> dict[str, Any]:
    """Those of some options that have one of these names, and a value."""
    return {name: value for name, value in options.items() if name in names and value is not None}
