"""From tallies to named classes: what is void, and what each label is called."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.evidence import Findings, agree, outvoted
from wdes_research.data.labels.legend import Legend, is_label
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import Tally, hex_name
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, unknown, warn

VOID = "void"


def _is_255_void(tallies: Sequence[Tally], names: dict[int, str], findings: Findings) -> bool:
    """Whether the label 255 means void.

    It is a class in black-and-white masks, and among greys that spread over the whole range.
    It is void where the other labels are all far below it.
    """
    others = [
        {label for label in tally if isinstance(label, int) and label > 0 and label != 255}
        for tally in tallies
    ]
    # Count the masks whose other labels are high, those where they are low, and those with none.
    limit = 2 * len(set().union({0}, *others)) + 40
    high = sum(max(labels, default=0) >= limit for labels in others)
    low = sum(map(bool, others)) - high
    white = sum(255 in tally and not labels for tally, labels in zip(tallies, others, strict=True))
    ones = [1 in tally for tally in tallies]
    if set().union(*others) == {1} and white == sum(255 in tally for tally in tallies):
        raise WdesError(
            f"some masks hold 1 and others 255, and none both (see {findings.minority(ones)}). "
            "Pass --remap 255=1 if these are one class, or --ignore 255 if that is void"
        )
    if len(names) > 2 and agree(others, names.__contains__):
        return True
    if not low or outvoted(low, white) or (high and not outvoted(high, low)):
        return False
    if white > 3 * low:
        raise WdesError(
            f"255 is the only foreground of {white:,} masks, but lies far above the labels of "
            f"{low:,} others. Pass --ignore 255 if it is void, or --ignore none if it is a class"
        )
    return True


def _guess_void(tallies: Sequence[Tally], names: dict[int, str], findings: Findings) -> set[Any]:
    labels = {label for tally in tallies for label in tally if isinstance(label, int)} - set(names)
    guessed = {label for label in labels if label < 0}
    if 255 in labels and _is_255_void(tallies, names, findings):
        guessed.add(255)
    elif 255 in labels:
        findings.notes.append("label 255 is taken as a class (--ignore 255 makes it void)")
    for label in sorted(guessed):
        findings.notes.append(f"label {label} is taken as void (--ignore none keeps it)")
    return guessed


def selector(text: Any) -> Callable[[Any, str], bool]:
    """Picks labels by number, by a range such as `1-5` or `1-`, by name, or all with `*`."""
    text = str(text).strip()
    if span := re.fullmatch(r"(\d{1,18})-(\d{0,18})", text):
        low, high = int(span[1]), float(span[2] or "inf")
        return lambda label, name: name == text or (is_label(label) and low <= int(label) <= high)
    return lambda label, name: (
        text in ("*", str(label), name) or (name[:1] == "#" and name == text.lower())
    )


def _rules(options: ReadOptions) -> list[tuple[Any, str]]:
    """The renamings of --ignore and --remap, as (selector, new name). The first to match wins."""
    rules = [(item, VOID) for item in as_list(options.ignore) if item != "none"]
    if isinstance(options.remap, Mapping):
        return rules + [
            (old, VOID if new is None else str(new)) for old, new in options.remap.items()
        ]
    for item in as_list(options.remap):
        old, _, new = (word.strip() for word in str(item).rpartition("="))
        if not old or not new:
            raise WdesError(f"cannot read {item!r} in remap. Write OLD=NEW, as in 1-=object")
        rules.append((old, new))
    return rules


def named_by_user(legend: Legend, options: ReadOptions) -> Callable[[Any], bool]:
    """A test of whether the class file, --ignore or --remap mentions a label or a colour."""
    selectors = [selector(old) for old, _ in _rules(options)]

    def is_named(label: int) -> bool:
        name = hex_name(label) if 0 <= label < 1 << 24 else ""
        listed = label in (legend.colours or legend.names)
        return listed or any(picks(label, name) for picks in selectors)

    return is_named


def _renamed(
    current_names: dict[Any, str], options: ReadOptions, known: Iterable[str]
) -> dict[Any, str]:
    """The names that --ignore and --remap change."""
    changed: dict[Any, str] = {}
    for old, new in _rules(options):
        picks = selector(old)
        picked = [label for label, name in current_names.items() if picks(label, name)]
        if not picked and old not in known:
            if not re.fullmatch(r"-?\d+-?\d*", str(old)) or not any(map(is_label, current_names)):
                raise unknown("class to ignore or remap:", old, current_names.values())
            warn(f"No pixel has the label {old}. The labels are {listing(current_names, 20)}.")
        if is_label(new):
            new = current_names.get(int(new), new)
        changed = {**dict.fromkeys(picked, new), **changed}
    return changed


def _in_column_order(labels: Iterable[Any], names: dict[int, str]) -> list[Any]:
    """Sort labels: a named background, the numbers, the legend's names, and then other names."""
    positions = {name: n for n, name in enumerate(("background", "_background_", *names.values()))}

    def key(label: Any) -> tuple[int, float, str]:
        if isinstance(label, int):
            return 0, label, ""
        position = positions.get(label, np.inf)
        is_background = position < 2
        return -1 if is_background else 1, position, label

    return sorted(labels, key=key)


def _column_name(name: str) -> str:
    """A class's name in the count table, which keeps `id`, `group` and `void` for itself."""
    if name.lower() == VOID:
        return VOID
    if name.lower() in ("id", "group"):
        return f"{name}_"
    return name


def class_names(
    tallies: Sequence[Tally],
    legend: Legend,
    options: ReadOptions,
    void: Iterable[int],
    findings: Findings,
) -> dict[Any, str]:
    """Each label's class, or `void`, in the order of the columns."""
    present = set().union(*tallies)
    names = legend.names
    if set(names) == {0, 1} and 1 not in present and 255 in present:
        names = {0: names[0], 255: names[1]}
    labels = _in_column_order(present, names)
    current_names = {label: names.get(label, str(label)) for label in labels}
    changed = _renamed(current_names, options, names.values())
    if "none" not in as_list(options.ignore) and options.ignore not in ([], ()):
        undecided = tallies
        if changed or void:
            undecided = [
                {
                    label: n
                    for label, n in tally.items()
                    if label not in changed and label not in void
                }
                for tally in tallies
            ]
        void_labels = {*void, *_guess_void(undecided, names, findings)}
        changed = {**dict.fromkeys(void_labels, VOID), **changed}
    unnamed = [
        label
        for label in labels
        if names and isinstance(label, int) and label not in names and label not in changed
    ]
    if unnamed:
        files = (
            file for file, tally in zip(findings.files, tallies, strict=True) if unnamed[0] in tally
        )
        raise WdesError(
            f"label {listing(unnamed)} has no class name (see {listing(files, 2)}). Name it in "
            f"--classes, pass --ignore {unnamed[0]}, or pass --classes none"
        )
    return {label: _column_name(changed.get(label, name)) for label, name in current_names.items()}


def relabel(data: Dataset, options: ReadOptions) -> Dataset:
    """A finished dataset with --ignore and --remap applied to its class names."""
    try:
        changed = _renamed({name: name for name in data.classes}, options, ())
    except WdesError as error:
        raise WdesError(f"{data.name}: {str(error).rstrip('.')}.") from None
    if not changed:
        return data
    names = [changed.get(name, name) for name in data.classes]
    merged = pd.DataFrame(data.counts.T).groupby(np.array(names), sort=False).sum().T
    void = data.void
    if VOID in merged:
        ignored = merged.pop(VOID).to_numpy()
        void = ignored if void is None else void + ignored
    origin = replace(data.origin, objects=None, masks=None)
    return replace(
        data, counts=merged.to_numpy(), classes=tuple(merged.columns), void=void, origin=origin
    )
