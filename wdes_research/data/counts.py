"""Count tables, from a file, a DataFrame or an array."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.tables import as_text, find_column, read_table
from wdes_research.errors import WdesError, warn

ID_COLUMNS = ("id", "image_id", "imageid", "filename", "file_name", "file", "image", "name", "case")
LARGEST = 2**53  # beyond it a float no longer holds every whole number


def _is_unnamed(column: object) -> bool:
    return column == "" or str(column).startswith("Unnamed: ")


def _column_counts(column: pd.Series, ids: list[str], source: str) -> Array:
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    good = (values >= 0) & (values < LARGEST) & (values == np.floor(values))
    if good.all():
        return values.astype(np.int64)
    row = int(np.argmin(good))
    cell, value = as_text(column.iloc[[row]])[0], values[row]
    if not cell:
        cause = "is empty. Write 0 where a class is absent"
    elif np.isnan(value):
        cause = f"is {cell!r}, not a number. Correct it, or move a column of text to the metadata"
    elif value < 0:
        cause = f"is negative ({cell}). Correct it"
    elif value >= LARGEST:
        cause = f"is too large ({cell}). Counts must be below 2^53"
    else:
        cause = f"is not a whole number ({cell}). Give pixel counts, not shares"
    raise WdesError(
        f"{source}, row {row + 1} (id {ids[row]!r}), column {column.name!r}: the count {cause}."
    )


def _drop_non_classes(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    for column in list(frame.columns):
        if _is_unnamed(column) or str(column).lower() in ("index", "level_0", "total", "sum"):
            warn(f"{source}: the column {column!r} is left out. Rename it if it is a class.")
            frame = frame.drop(columns=column)
    return frame


def _from_frame(frame: pd.DataFrame, source: str, labels: pd.Series | pd.Index) -> Dataset:
    ids = as_text(labels)
    if "" in ids:
        raise WdesError(f"{source}, row {ids.index('') + 1}: the id is empty. Give the image one.")
    metadata, void = pd.DataFrame(), None
    if (column := find_column(frame, "group")) is not None:
        metadata = pd.DataFrame({"group": as_text(frame[column])})
        frame = frame.drop(columns=column)
    if (column := find_column(frame, "void")) is not None:
        void = _column_counts(frame[column], ids, source)
        frame = frame.drop(columns=column)
    frame = _drop_non_classes(frame, source)
    if not frame.shape[1]:
        raise WdesError(f"{source} has no class column. Add one column of pixel counts a class.")
    counts = np.empty(frame.shape, np.int64)
    for position in range(frame.shape[1]):
        counts[:, position] = _column_counts(frame.iloc[:, position], ids, source)
    numbered = pd.api.types.is_integer_dtype(labels)
    classes = tuple(map(str, frame.columns))
    return Dataset(counts, tuple(ids), classes, void, metadata, source, _numbered=numbered)


def read_counts(path: Path) -> Dataset:
    """Read a count table from a file."""
    frame = read_table(path, lambda n, name: n == 0 or name.lower() in (*ID_COLUMNS, "group"))
    column = find_column(frame, *ID_COLUMNS)
    if column is None and _is_unnamed(frame.columns[0]):
        column = frame.columns[0]
    if column is None:
        raise WdesError(f"{path} has no 'id' column. Name the column of image names 'id'.")
    labels = pd.Index(as_text(frame[column]), dtype=object)
    return _from_frame(frame.drop(columns=column), str(path), labels)


def from_counts(
    table: Any, *, ids: Sequence[Any] | None = None, classes: Sequence[str] | None = None
) -> Dataset:
    """Make a dataset from a DataFrame or an N x C array of pixel counts.

    A DataFrame's ids are its `id` column, or else its index; `group` and `void` are no classes.
    """
    if not isinstance(table, pd.DataFrame):
        try:
            array = table.toarray() if hasattr(table, "toarray") else np.asarray(table)
        except ValueError as error:
            raise WdesError("The rows of counts differ in length. Give an N x C table.") from error
        if array.ndim != 2:
            raise WdesError(
                f"Counts must have a row an image and a column a class, not shape {array.shape}. "
                "For masks, use from_masks."
            )
        table = pd.DataFrame(array, copy=False)
    labels: pd.Series | pd.Index = table.index
    if (column := find_column(table, "id")) is not None:
        labels, table = table[column], table.drop(columns=column)
    if ids is not None:
        if len(ids) != len(table):
            raise WdesError(f"There are {len(ids)} ids for {len(table)} rows. Give one a row.")
        labels = pd.Index(list(ids))
    if classes is not None:
        if len(classes) != table.shape[1]:
            raise WdesError(f"There are {len(classes)} class names for {table.shape[1]} columns.")
        table = table.set_axis(list(classes), axis=1)
    return _from_frame(table, "counts", labels)
