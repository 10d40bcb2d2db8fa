"""From tallies of stored labels to named classes: what is void, and what each label is called."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wdes_research.data.dataset import Dataset
from wdes_research.data.pixels import Tally
from wdes_research.data.tables import read_text
from wdes_research.errors import WdesError, listing, warn

MOST_LABELS = 4096


def as_list(value: Any) -> list[Any]:
    """One value, several, or text with commas, as a list."""
    if value is None:
        return []
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def _is_label(value: object) -> bool:
    return re.fullmatch(r"-?\d+", str(value).strip()) is not None


def _names_in_text(text: str, source: object) -> Any:
    if text.lstrip().startswith(("{", "[")):
        try:
            return json.loads(text)
        except ValueError as error:
            raise WdesError(f"{source} is not valid JSON: {error}. Correct it.") from error
    lines = [line.strip() for line in text.strip().split("\n")]
    pairs = [re.fullmatch(r"(-?\d+)\s*[,;:\s]\s*(.+)", line) for line in lines if line]
    if len(pairs) > 1 and all(pairs[1:]) and re.search(r"[,;\t]", lines[0]) and not pairs[0]:
        pairs = pairs[1:]  # a header
    if all(pairs) and len({int(pair[1]) for pair in pairs if pair}) == len(pairs):
        return {pair[1]: pair[2].strip('"') for pair in pairs if pair}
    if any(pairs) or "" in lines:
        raise WdesError(
            f"{source} is unclear. Write one class name a line, from label 0 and without blank "
            "lines, or 'label,name' on every line, each label once."
        )
    return lines


def class_names(classes: Any) -> dict[int, str]:
    """Names by label, from a list, a mapping in either direction, or a file of one of these."""
    if isinstance(classes, str | os.PathLike):
        classes = _names_in_text(read_text(classes), classes)
    if not isinstance(classes, Mapping):
        return {label: str(name) for label, name in enumerate(as_list(classes))}
    if all(map(_is_label, classes)):
        return {int(label): str(name) for label, name in classes.items()}
    if all(map(_is_label, classes.values())):
        return {int(label): str(name) for name, label in classes.items()}
    raise WdesError("classes must map whole-number labels to names, or names to labels.")


def _ignored(ignore: Any, labels: list[int], names: dict[int, str]) -> tuple[set[int], list[str]]:
    """The void labels, and a note of what was decided."""
    void = {label for label, name in names.items() if name.lower() == "void"}
    if ignore is None:
        # In a 0/255 mask, or among evenly spread greys, 255 is a class. Far above the rest, not.
        others = [label for label in labels if label != 255]
        guessed = {label for label in labels if label < 0}
        if 255 in labels and others and 0 < max(others) < 2 * len(others) + 40:
            guessed.add(255)
        if names and 255 in labels and all(label in names for label in others) and len(names) > 2:
            guessed.add(255)
        guessed -= names.keys()
        notes = [f"label {n} is taken as void (--ignore none keeps it)" for n in sorted(guessed)]
        if 255 in labels and 255 not in guessed | names.keys():
            notes.append("label 255 is taken as a class (--ignore 255 makes it void)")
        return void | guessed, notes
    for item in as_list(ignore):
        named = {label for label, name in names.items() if name == item}
        if _is_label(item):
            named = {int(item)}
        elif not named and item != "none":
            raise WdesError(f"Cannot ignore {item!r}. Give a label, a class name, or 'none'.")
        if named and named.isdisjoint(labels):
            warn(f"No pixel has the ignored label {item}. The labels are {listing(labels, 20)}.")
        void |= named
    return void, []


def assemble(
    tallies: Sequence[Tally], ids: Sequence[str], source: str, ignore: Any, classes: Any
) -> Dataset:
    """The dataset of some masks. Labels that share a name are merged."""
    labels = sorted(set().union(*tallies))
    if len(labels) > MOST_LABELS:
        raise WdesError(
            f"{source} has {len(labels):,} distinct labels, so it holds photos or instance ids. "
            "Give masks of class indices."
        )
    names = class_names(classes)
    void, notes = _ignored(ignore, labels, names)
    kept = [label for label in labels if label not in void]
    if names and (unnamed := [label for label in kept if label not in names]):
        raise WdesError(
            f"{source}: label {listing(unnamed)} has no class name. Name it, or --ignore it."
        )
    columns = {n: c for c, n in enumerate(dict.fromkeys(names.get(n, str(n)) for n in kept))}
    place = {label: columns[names.get(label, str(label))] for label in kept}
    table = np.zeros((len(tallies), len(columns) + 1), np.int64)
    for row, tally in zip(table, tallies, strict=True):
        for label, pixels in tally.items():
            row[place.get(label, -1)] += pixels
    ignored = table[:, -1].copy() if table[:, -1].any() else None
    return Dataset(
        table[:, :-1], tuple(ids), tuple(columns), ignored, name=source, notes=tuple(notes)
    )
