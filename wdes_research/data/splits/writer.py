"""A split as a table: `id,fold`, and further columns only where it needs them."""

import csv
import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.files import PathLike
from wdes_research.data.exact import write_table
from wdes_research.data.splits.cells import would_be_misread
from wdes_research.data.splits.parts import guess_roles
from wdes_research.data.splits.rounds import Partition


def _part_cells(partition: Partition) -> Array:
    """Each image's part by name; blank where it has none."""
    return np.array([*map(str, partition.parts.names), ""], dtype=object)[partition.folds]


def _buffer_cells(partition: Partition) -> list[str]:
    parts_by_image: list[list[object]] = [[] for _ in partition.folds]
    for part, rows in sorted(partition.buffer.items()):
        for row in rows.tolist():
            parts_by_image[row].append(partition.parts.names[part])
    return list(map(list_cell, parts_by_image))


def list_cell(names: Sequence[object]) -> str:
    """Names with semicolons between them, quoted as in CSV where they hold one."""
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerow(names)
    return text.getvalue().removesuffix("\r\n")


def split_table(ids: Sequence[str], partition: Partition) -> pd.DataFrame:
    """The table, as text."""
    parts = partition.parts
    columns = {"id": list(ids), "fold": list(_part_cells(partition))}
    if parts.roles != guess_roles(parts.names):
        columns["role"] = list(np.array(parts.roles, dtype=object)[partition.folds])
    if partition.groups is not None:
        columns["group"] = list(partition.groups)
    if partition.buffer:
        columns["buffer"] = _buffer_cells(partition)
    for k, inner in partition.inner.items():
        columns[f"inner_{parts.names[k]}"] = list(_part_cells(inner))
    for k, inner in partition.inner.items():
        if inner.buffer:
            columns[f"buffer_inner_{parts.names[k]}"] = _buffer_cells(inner)
    return pd.DataFrame(columns, dtype=object)


def write_split(path: PathLike, ids: Sequence[str], partition: Partition) -> None:
    """Write the table."""
    names = list(map(str, partition.parts.names))
    write_table(path, split_table(ids, partition), would_be_misread(names))
