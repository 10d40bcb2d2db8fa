"""Images whose fold is already decided."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, find_rows, unmatched
from wdes_research.data.matching import SEVERAL, matched
from wdes_research.data.splits.reading import is_own_split, table_of
from wdes_research.errors import WdesError, listing, warn
from wdes_research.partition.parts import Parts
from wdes_research.space.limits import FREE
from wdes_research.support.arrays import GENE, Array
from wdes_research.support.inputs import recording


def _table(pin: Any, data: Dataset) -> pd.DataFrame:
    """A split file of our own may be grown in place, so it alone does not count as an input."""
    with recording() as read:
        table = table_of(pin, data)
        if isinstance(pin, str | os.PathLike) and is_own_split(Path(pin).expanduser()):
            read.clear()
    return table


def pinned_images(
    pin: Any,
    data: Dataset,
    names: Sequence[object],
    pattern: str | None = None,
    buffered: bool = True,
) -> Array:
    """Each image's pinned fold, or FREE. An image listed with a blank fold is free.

    An image that is gone still pins its group, where a group `pattern` tells which that is.
    `buffered` says whether the new split keeps a buffer.
    """
    ids = data.ids
    pinned = np.full(len(ids), FREE, GENE)
    if pin is None:
        return pinned
    table = _table(pin, data)
    if not buffered and "buffer" in table and table["buffer"].any():
        warn(
            "The pinned split has a buffer, and this one will have none. To keep it, pass --buffer "
            "again, with --sequence or --block."
        )
    pairs = [(name, fold) for name, fold in zip(table["id"], table["fold"], strict=True) if fold]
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


def parted_by_pins(labels: Array | None, pins: Array, order: Array, what: str) -> Array | None:
    """Groups of our own making, divided where the pins have already put them in several folds.

    A free member goes with the pinned one before it in `order`, or else with the one after it.
    """
    if labels is None or (pins == FREE).all():
        return labels
    names = pd.Series(labels[order])
    folds = pd.Series(pins[order]).where(pins[order] != FREE).groupby(names).ffill()
    folds = folds.groupby(names).bfill()
    cut = folds.groupby(names).transform("nunique") > 1
    if not cut.any():
        return labels
    warn(
        f"The pins already part {names[cut].nunique():,} of the {what}: "
        f"{listing(names[cut].unique(), 3)}. Pinned images stay where they are, and new ones join "
        "them. To keep each whole, drop its pins."
    )
    parted = labels.copy()
    parted[order[cut]] = names[cut] + ", piece " + (folds[cut] + 1).astype(int).astype(str)
    return parted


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
