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
    """Among greys, or with black alone, 255 is a class. Far above the other labels, it is not."""
    others = [{k for k in tally if isinstance(k, int) and 0 < k != 255} for tally in tallies]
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
    """(what, its new name) in order of precedence."""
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
    """Whether a class file or an option speaks of a label, or of a colour."""
    selectors = [selector(old) for old, _ in _rules(options)]

    def is_named(label: int) -> bool:
        name = hex_name(label) if 0 <= label < 1 << 24 else ""
        listed = label in (legend.colours or legend.names)
        return listed or any(picks(label, name) for picks in selectors)

    return is_named


def _renamed(called: dict[Any, str], options: ReadOptions, known: Iterable[str]) -> dict[Any, str]:
    """The names that --ignore and --remap change."""
    changed: dict[Any, str] = {}
    for old, new in _rules(options):
        picks = selector(old)
        picked = [label for label, name in called.items() if picks(label, name)]
        if not picked and old not in known:
            if not re.fullmatch(r"-?\d+-?\d*", str(old)) or not any(map(is_label, called)):
                raise unknown("class to ignore or remap:", old, called.values())
            warn(f"No pixel has the label {old}. The labels are {listing(called, 20)}.")
        new = called.get(int(new), new) if is_label(new) else new
        changed = {**dict.fromkeys(picked, new), **changed}
    return changed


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
    place = {name: n for n, name in enumerate(("background", "_background_", *names.values()))}
    labels = sorted(
        present,
        key=lambda k: (
            (0, k, "")
            if isinstance(k, int)
            else (-1 if place.get(k, 2) < 2 else 1, place.get(k, 1e9), k)
        ),
    )
    called = {label: names.get(label, str(label)) for label in labels}
    changed = _renamed(called, options, names.values())
    if "none" not in as_list(options.ignore) and options.ignore not in ([], ()):
        unsure = (
            [{k: n for k, n in t.items() if k not in changed and k not in void} for t in tallies]
            if changed or void
            else tallies
        )
        changed = {**dict.fromkeys({*void, *_guess_void(unsure, names, findings)}, VOID), **changed}
    unnamed = [
        k for k in labels if names and isinstance(k, int) and k not in names and k not in changed
    ]
    if unnamed:
        files = (file for file, t in zip(findings.files, tallies, strict=True) if unnamed[0] in t)
        raise WdesError(
            f"label {listing(unnamed)} has no class name (see {listing(files, 2)}). Name it in "
            f"--classes, pass --ignore {unnamed[0]}, or pass --classes none"
        )
    final = {label: changed.get(label, name) for label, name in called.items()}
    # A count table keeps these two names for its own columns.
    return {
        k: VOID if n.lower() == VOID else f"{n}_" if n.lower() in ("id", "group") else n
        for k, n in final.items()
    }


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
    void = merged.pop(VOID).to_numpy() if VOID in merged else None
    void = data.void if void is None else void if data.void is None else void + data.void
    origin = replace(data.origin, objects=None, masks=None)
    return replace(
        data, counts=merged.to_numpy(), classes=tuple(merged.columns), void=void, origin=origin
    )
