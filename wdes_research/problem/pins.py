"""Images whose fold is already decided."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, find_rows, unmatched
from wdes_research.data.matching import SEVERAL
from wdes_research.data.splits.reading import Pairs, is_own_split, pairs_of, table_of
from wdes_research.errors import WdesError, listing, warn
from wdes_research.partition.parts import Parts
from wdes_research.problem.groups import matched
from wdes_research.space.limits import FREE
from wdes_research.support.arrays import GENE, Array
from wdes_research.support.inputs import recording


def _pairs(pin: Any, data: Dataset) -> Pairs:
    """A split file of our own may be grown in place, so it alone does not count as an input."""
    with recording() as read:
        pairs = pairs_of(pin, data)
        if isinstance(pin, str | os.PathLike) and is_own_split(Path(pin).expanduser()):
            read.clear()
    return pairs


def pinned_images(
    pin: Any, data: Dataset, names: Sequence[object], pattern: str | None = None
) -> Array:
    """Each image's pinned fold, or FREE. An image listed with a blank fold is free.

    An image that is gone still pins its group, where a group `pattern` tells which that is.
    """
    ids = data.ids
    pinned = np.full(len(ids), FREE, GENE)
    if pin is None:
        return pinned
    pairs = [(name, fold) for name, fold in _pairs(pin, data) if fold]
    if not pairs:
        raise WdesError("The pins list no image. Give a split with the columns id and fold.")
    numbers = {str(name): k for k, name in enumerate(names)}
    if strange := sorted({fold for _, fold in pairs} - numbers.keys()):
        raise WdesError(
            f"The pins name the fold {listing(map(repr, strange))}, but this split has "
            f"{listing(numbers, 12)}. Ask for the same parts (--folds, --test or --ratios), or "
            "drop those pins."
        )
    rows = find_rows(data, [name for name, _ in pairs])
    if vague := [name for (name, _), row in zip(pairs, rows, strict=True) if row == SEVERAL]:
        raise WdesError(
            f"The pin {listing(map(repr, vague))} now fits several images. Rename the new files, "
            f"or give the pin's whole id, as in {ids[0]!r}."
        )
    gone = unmatched(data, [name for name, _ in pairs], rows, "pins")
    if gone:
        warn(
            f"{len(gone):,} pinned ids are no longer in the dataset: {listing(gone)}. Others take "
            "their room. If they were only moved, as to a test folder, split the whole dataset."
        )
    for (name, fold), row in zip(pairs, rows, strict=True):
        if row >= 0:
            if pinned[row] not in (FREE, numbers[fold]):
                raise WdesError(
                    f"The pins contradict each other: {name!r} is in both {names[pinned[row]]} "
                    f"and {fold}. Keep one."
                )
            pinned[row] = numbers[fold]
    if gone and pattern is not None:
        fold_of = dict(pairs)
        owed = dict(zip(matched(gone, pattern), map(fold_of.get, gone), strict=True))
        groups = matched(ids, pattern)
        placed = {group for group, fold in zip(groups, pinned, strict=True) if fold != FREE}
        for row, group in enumerate(groups):
            if group in owed and group not in placed:
                pinned[row] = numbers[str(owed[group])]
    return pinned


def inner_pins(pin: Any, data: Dataset, parts: Parts, inner: int) -> dict[int, Array]:
    """By outer fold, each image's pinned inner fold, if the earlier split had as many."""
    if pin is None:
        return {}
    with recording() as read:
        table = table_of(pin, data)
        read.clear()
    rows, found = np.array(find_rows(data, table["id"])), {}
    for k in parts.folds:
        cells = table.get(f"inner_{parts.names[k]}", pd.Series(dtype=object))
        if set(cells) - {""} == set(map(str, range(inner))):
            known = (cells != "").to_numpy() & (rows >= 0)
            found[k] = np.full(len(data), FREE, GENE)
            found[k][rows[known]] = cells[known].astype(int)
        elif len(cells):
            warn(f"The pins have other inner folds than the {inner} asked for, so these are new.")
    return found
