"""Images whose fold is already decided."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research._utils.inputs import recording
from wdes_research.data.aliases import SEVERAL, captured_groups
from wdes_research.data.dataset import Dataset, find_rows, unmatched
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.reader import is_own_split, settings_of, table_of
from wdes_research.errors import WdesError, listing, warn
from wdes_research.problem.limits import FREE

LINKED = "like "  # a unit that links made is named with this prefix and its first member's name


class Pins(NamedTuple):
    """An earlier split, matched to the present dataset."""

    table: pd.DataFrame  # its lines that name a fold
    rows: Array  # the image of each line; negative if there is none
    ids: Array  # all ids of the present dataset
    settings: dict[str, Any]  # what it was made with, if it is a whole result

    @property
    def has_new_images(self) -> bool:
        """Whether any image is left to place."""
        return len(set(self.rows[self.rows >= 0].tolist())) < len(self.ids)


def read_pins(pin: Any, data: Dataset) -> Pins | None:
    """Read an earlier split.

    A split file that we wrote is not recorded as an input, so that the grown split may replace it.
    """
    if pin is None:
        return None
    with recording() as read:
        table = table_of(pin, data)
        settings = settings_of(pin)
        if isinstance(pin, str | os.PathLike) and is_own_split(Path(pin).expanduser()):
            read.clear()
    table = table[table["fold"] != ""]
    rows = np.array(find_rows(data, table["id"]), int)
    return Pins(table, rows, np.array(data.ids, object), settings)


def _pin_groups_of_removed(
    pinned: Array, ids: Sequence[str], removed: list[str], folds: list[int], pattern: str
) -> None:
    """Pin the groups whose pinned images are all gone. `removed` were pinned to `folds`."""
    fold_of_group = dict(zip(captured_groups(removed, pattern), folds, strict=True))
    groups = captured_groups(ids, pattern)
    placed = {group for group, fold in zip(groups, pinned, strict=True) if fold != FREE}
    for row, group in enumerate(groups):
        if group in fold_of_group and group not in placed:
            pinned[row] = fold_of_group[group]


def pinned_images(
    pins: Pins | None, data: Dataset, names: Sequence[object], pattern: str | None
) -> Array:
    """Each image's pinned fold, or FREE.

    An image that is gone still pins its group, where a group `pattern` tells which that is.
    """
    ids = data.ids
    pinned = np.full(len(ids), FREE, GENE)
    if pins is None:
        return pinned
    table = pins.table
    rows = pins.rows.tolist()
    pairs = list(zip(table["id"], table["fold"], strict=True))
    if not pairs:
        raise WdesError("The pins list no image. Give a split with the columns id and fold.")
    numbers = {str(name): k for k, name in enumerate(names)}
    unknown_folds = sorted({fold for _, fold in pairs} - numbers.keys())
    if unknown_folds:
        raise WdesError(
            f"The pins name the fold {listing(map(repr, unknown_folds))}, but this split has "
            f"{listing(numbers, 12)}. Ask for the same parts (--folds, --test or --ratios), or "
            "drop those pins."
        )
    ambiguous = [name for (name, _), row in zip(pairs, rows, strict=True) if row == SEVERAL]
    if ambiguous:
        raise WdesError(
            f"The pin {listing(map(repr, ambiguous))} now fits several images. Rename the new "
            f"files, or give the pin's whole id, as in {ids[0]!r}."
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
        folds = [numbers[fold_of[name]] for name in gone]
        _pin_groups_of_removed(pinned, ids, gone, folds, pattern)
    return pinned


def parted_by_pins(labels: Array, pins: Array, order: Array, what: str) -> Array:
    """Divide stretches or linked sets that the pins have already put in several folds.

    A free member goes with the pinned one before it in `order`, or else with the one after it.
    """
    if (pins == FREE).all():
        return labels
    names = pd.Series(labels[order])
    folds = pd.Series(pins[order]).where(pins[order] != FREE).groupby(names).ffill()
    folds = folds.groupby(names).bfill()
    cut = folds.groupby(names).transform("nunique") > 1
    if not cut.any():
        return labels
    warn(
        f"The pins already part {names[cut].nunique():,} of the {what}: "
        f"{listing(names[cut].unique(), 3)}. Pinned images stay where they are, new ones join "
        "them, and the buffer keeps those near a held-out image out of training. To keep each "
        "whole, drop its pins."
    )
    parted = labels.copy()
    parted[order[cut]] = names[cut] + ", piece " + (folds[cut] + 1).astype(int).astype(str)
    return parted


def inner_pins(pins: Pins | None, images: int, parts: Parts, inner: int) -> dict[int, Array]:
    """By outer fold, each image's pinned inner fold, if the earlier split had as many."""
    pinned: dict[int, Array] = {}
    if pins is None:
        return pinned
    for k in parts.folds:
        cells = pins.table.get(f"inner_{parts.names[k]}", pd.Series(dtype=object))
        if set(cells) - {""} == set(map(str, range(inner))):
            known = (cells != "").to_numpy() & (pins.rows >= 0)
            pinned[k] = np.full(images, FREE, GENE)
            pinned[k][pins.rows[known]] = cells[known].astype(int)
        elif len(cells):
            warn(f"The pins have other inner folds than the {inner} asked for, so these are new.")
    return pinned
