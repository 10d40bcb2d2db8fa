"""From a split's table to the rounds of one dataset."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.splits.cells import names_in
from wdes_research.data.splits.reading import table_of
from wdes_research.errors import WdesError, listing, warn
from wdes_research.partition.parts import FOLD, Parts
from wdes_research.partition.rounds import NOWHERE, Partition
from wdes_research.support.arrays import Array


def named_folds(table: pd.DataFrame) -> set[str]:
    """The parts that the `role` column calls folds."""
    return set(table["fold"][table["role"].str.lower() == FOLD]) if "role" in table else set()


def _buffer(cells: pd.Series, rows: Array, parts: Parts) -> dict[int, Array]:
    numbers = {str(name): k for k, name in enumerate(parts.names)}
    listed = {cell: names_in(cell) for cell in set(cells)}
    listed = {cell: [n if n in numbers else n.strip() for n in own] for cell, own in listed.items()}
    named = {name for own in listed.values() for name in own}
    if named and named.isdisjoint(numbers):
        warn(f"The split's column {cells.name!r} names none of its parts, so it is passed over.")
        return {}
    if strange := sorted(named - numbers.keys()):
        raise WdesError(
            f"The split's column {cells.name!r} names {listing(map(repr, strange))}, but its parts "
            f"are {listing(numbers, 12)}. Correct these cells."
        )
    holding = {name: [cell for cell, own in listed.items() if name in own] for name in named}
    return {numbers[name]: np.unique(rows[cells.isin(own)]) for name, own in holding.items()}


def _placed(cells: pd.Series, rows: Array, size: int, folds: set[str]) -> Partition:
    placed = {row: cell for row, cell in zip(rows.tolist(), cells, strict=True) if cell}
    parts = Parts.found(Counter(placed.values()), folds)
    numbers, assigned = {str(name): k for k, name in enumerate(parts.names)}, np.full(size, NOWHERE)
    assigned[list(placed)] = [numbers[part] for part in placed.values()]
    return Partition(parts, assigned)


def with_buffer(
    partition: Partition, table: pd.DataFrame, rows: Array, column: str = "buffer"
) -> Partition:
    """The split with the buffer of a table, whose lines are these `rows`."""
    if column not in table:
        return partition
    return replace(partition, buffer=_buffer(table[column], rows, partition.parts))


def _inner(
    outer: Partition, table: pd.DataFrame, rows: Array, data: Dataset
) -> dict[int, Partition]:
    found = {}
    for k, train, _ in outer.rounds():
        if (column := f"inner_{outer.parts.names[k]}") in table and any(table[column]):
            inner = _placed(table[column], rows, len(data), set())
            if len(stray := np.setdiff1d(np.flatnonzero(inner.folds != NOWHERE), train)):
                raise WdesError(
                    f"The split's column {column!r} holds {listing(data.ids[n] for n in stray)}, "
                    "which that round does not train on. Split again, with --pin to keep the folds."
                )
            found[k] = with_buffer(inner, table, rows, f"buffer_{column}")
    return found


def partition_of(data: Dataset, split: Any, use: str) -> Partition:
    """A split that must fit the dataset. `use` words the warning."""
    table = table_of(split, data)
    table = table[table["fold"] != ""]
    rows = np.array(find_rows(data, table["id"]), int)
    if len(strangers := table["id"][rows < 0]):
        raise WdesError(
            f"The split lists {listing(strangers, 3)}, which {data.name} lacks. Split the dataset "
            "again, with --pin to keep the rest in place."
        )
    placed: dict[int, str] = {}
    for name, part, row in zip(table["id"], table["fold"], rows.tolist(), strict=True):
        if placed.setdefault(row, part) != part:
            raise WdesError(f"The split has {name!r} in both {placed[row]} and {part}. Keep one.")
    if not placed:
        raise WdesError("The split lists no image. Give one with the columns id and fold.")
    if left := [name for row, name in enumerate(data.ids) if row not in placed]:
        warn(f"{len(left):,} images are in no part, and are not {use}: {listing(left, 3)}.")
    outer = with_buffer(_placed(table["fold"], rows, len(data), named_folds(table)), table, rows)
    return replace(outer, inner=_inner(outer, table, rows, data))
