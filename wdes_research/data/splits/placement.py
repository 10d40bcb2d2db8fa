"""From a split's table to the rounds of one dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.splits.cells import names_in
from wdes_research.data.splits.parts import FOLD, Parts
from wdes_research.data.splits.reader import table_of
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.errors import WdesError, listing, warn


def named_folds(table: pd.DataFrame) -> set[str]:
    """The parts that the `role` column calls folds."""
    return set(table["fold"][table["role"].str.lower() == FOLD]) if "role" in table else set()


def _buffer(cells: pd.Series, rows: Array, parts: Parts) -> dict[int, Array]:
    """By part number, the rows of the images whose cell in a buffer column lists that part."""
    numbers = {str(name): k for k, name in enumerate(parts.names)}
    listed = {cell: names_in(cell) for cell in set(cells)}
    listed = {
        cell: [n if n in numbers else n.strip() for n in members]
        for cell, members in listed.items()
    }
    named = {name for members in listed.values() for name in members}
    if named and named.isdisjoint(numbers):
        warn(f"The split's column {cells.name!r} names none of its parts, so it is passed over.")
        return {}
    if unknown := sorted(named - numbers.keys()):
        raise WdesError(
            f"The split's column {cells.name!r} names {listing(map(repr, unknown))}, but its parts "
            f"are {listing(numbers, 12)}. Correct these cells."
        )
    cells_by_part = {
        name: [cell for cell, members in listed.items() if name in members] for name in named
    }
    return {
        numbers[name]: np.unique(rows[cells.isin(part_cells)])
        for name, part_cells in cells_by_part.items()
    }


def _partition_from(cells: pd.Series, rows: Array, size: int, folds: set[str]) -> Partition:
    placed = {row: cell for row, cell in zip(rows.tolist(), cells, strict=True) if cell}
    parts = Parts.found(Counter(placed.values()), folds)
    numbers = {str(name): k for k, name in enumerate(parts.names)}
    assigned = np.full(size, NOWHERE)
    assigned[list(placed)] = [numbers[part] for part in placed.values()]
    return Partition(parts, assigned)


def with_buffer(
    partition: Partition, table: pd.DataFrame, rows: Array, column: str = "buffer"
) -> Partition:
    """The split with the buffer of a table, whose lines are these `rows`."""
    if column not in table:
        return partition
    return replace(partition, buffer=_buffer(table[column], rows, partition.parts))


def recorded_groups(table: pd.DataFrame, rows: Array, ids: Sequence[str] | Array) -> Array | None:
    """Each image's group, from a split's `group` column. An image without one is its own group."""
    if "group" not in table or not any(table["group"]):
        return None
    groups = np.array(ids, object)
    is_named = (rows >= 0) & (table["group"] != "").to_numpy()
    taken = set(table["group"])
    groups[:] = [name + " alone" if name in taken else name for name in groups]
    groups[rows[is_named]] = table["group"].to_numpy(object)[is_named]
    return groups


def with_records(outer: Partition, table: pd.DataFrame, rows: Array, data: Dataset) -> Partition:
    """The split with all that its table records: its buffer, its inner folds and its groups."""
    outer = with_buffer(outer, table, rows)
    groups = recorded_groups(table, rows, data.ids)
    return replace(outer, inner=_inner(outer, table, rows), groups=groups)


def stray_images(partition: Partition) -> Array:
    """The rows of images that are in the inner folds of a round that does not train on them."""
    placed = ((k, np.flatnonzero(inner.folds != NOWHERE)) for k, inner in partition.inner.items())
    strays = [np.setdiff1d(rows, partition.training(k)) for k, rows in placed]
    return np.unique(np.concatenate([np.empty(0, int), *strays]))


def _inner(outer: Partition, table: pd.DataFrame, rows: Array) -> dict[int, Partition]:
    inner = {}
    for k in outer.parts.held_out:
        column = f"inner_{outer.parts.names[k]}"
        if column in table and any(table[column]):
            placed = _partition_from(table[column], rows, len(outer.folds), set())
            inner[k] = with_buffer(placed, table, rows, f"buffer_{column}")
    return inner


def partition_of(data: Dataset, split: Any, use: str) -> Partition:
    """Match a split to a dataset. `use` says what is done with its images, such as "scored"."""
    table = table_of(split, data)
    table = table[table["fold"] != ""]
    rows = np.array(find_rows(data, table["id"]), int)
    unknown_ids = table["id"][rows < 0]
    if len(unknown_ids):
        raise WdesError(
            f"The split lists {listing(unknown_ids, 3)}, which {data.name} lacks. Split the "
            "dataset again, with --pin to keep the rest in place."
        )
    placed: dict[int, str] = {}
    for name, part, row in zip(table["id"], table["fold"], rows.tolist(), strict=True):
        if placed.setdefault(row, part) != part:
            raise WdesError(f"The split has {name!r} in both {placed[row]} and {part}. Keep one.")
    if not placed:
        raise WdesError("The split lists no image. Give one with the columns id and fold.")
    if unplaced := [name for row, name in enumerate(data.ids) if row not in placed]:
        warn(f"{len(unplaced):,} images are in no part, and are not {use}: {listing(unplaced, 3)}.")
    outer = _partition_from(table["fold"], rows, len(data), named_folds(table))
    partition = with_records(outer, table, rows, data)
    strays = stray_images(partition)
    if len(strays):
        raise WdesError(
            f"The split's inner folds hold {listing(data.ids[row] for row in strays)}, which that "
            "round does not train on. Split again, with --pin to keep the folds."
        )
    return partition
