"""From tallies to named classes: what is void, and what each label is called."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, is_label
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import Tally
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, unknown, warn

VOID = "void"


def _guess_void(tallies: Sequence[Tally], names: dict[int, str], notes: list[str]) -> set[Any]:
    labels = {label for tally in tallies for label in tally if isinstance(label, int)}
    others = labels - {255}
    guessed = {label for label in labels if label < 0}
    if (
        labels - {0} == {1, 255}
        and 255 not in names
        and not any(1 in t and 255 in t for t in tallies)
    ):
        raise WdesError(
            "some masks hold 1 and others 255, and none both. Pass --remap 255=1 if these are one "
            "class, or --ignore 255 if that is void"
        )
    # In a 0/255 mask, or among evenly spread greys, 255 is a class. Far above the rest, it is not.
    far_above = 0 < max(others, default=0) < 2 * len(others) + 40
    if 255 in labels and (far_above or (len(names) > 2 and others <= names.keys())):
        guessed.add(255)
    guessed -= names.keys()
    notes += [f"label {n} is taken as void (--ignore none keeps it)" for n in sorted(guessed)]
    if 255 in labels - guessed - names.keys():
        notes.append("label 255 is taken as a class (--ignore 255 makes it void)")
    return guessed


def _selector(text: Any) -> Callable[[Any, str], bool]:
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


def _renamed(called: dict[Any, str], options: ReadOptions, known: Iterable[str]) -> dict[Any, str]:
    """The names that --ignore and --remap change."""
    changed: dict[Any, str] = {}
    for old, new in _rules(options):
        picks = _selector(old)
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
    notes: list[str],
) -> dict[Any, str]:
    """Each label's class, or `void`, in the order of the columns."""
    found = set().union(*tallies)
    names = legend.names
    if found == {0, 255} and set(names) == {0, 1}:
        names = {0: names[0], 255: names[1]}
    place = {name: n for n, name in enumerate(("background", "_background_", *names.values()))}
    labels = sorted(
        found,
        key=lambda k: (
            (0, k, "")
            if isinstance(k, int)
            else (-1 if place.get(k, 2) < 2 else 1, place.get(k, 1e9), k)
        ),
    )
    called = {label: names.get(label, str(label)) for label in labels}
    changed = _renamed(called, options, names.values())
    if options.ignore is None:
        unsure = (
            [{k: n for k, n in t.items() if k not in changed and k not in void} for t in tallies]
            if changed or void
            else tallies
        )
        changed = {**dict.fromkeys({*void, *_guess_void(unsure, names, notes)}, VOID), **changed}
    unnamed = [
        k for k in labels if names and isinstance(k, int) and k not in names and k not in changed
    ]
    if unnamed:
        raise WdesError(
            f"label {listing(unnamed)} has no class name. Name it in --classes, --ignore it, or "
            "pass --classes none"
        )
    final = {label: changed.get(label, name) for label, name in called.items()}
    # A count table keeps these two names for its own columns.
    return {
        k: VOID if n.lower() == VOID else n + "_" * (n.lower() in ("id", "group"))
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
    origin = replace(data.origin, objects=None)
    return replace(
        data, counts=merged.to_numpy(), classes=tuple(merged.columns), void=void, origin=origin
    )
