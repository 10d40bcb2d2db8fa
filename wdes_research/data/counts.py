"""Count tables, from a file, a DataFrame or an array."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data import headings
from wdes_research.data.dataset import Dataset, Origin
from wdes_research.data.headings import ID_COLUMNS, is_metadata_heading, plain_name
from wdes_research.data.numbers import read_numbers, unclear_points
from wdes_research.data.tables import as_text, find_column, is_exact, read_table
from wdes_research.errors import WdesError, warn

COUNT_LIMIT = 2**53  # beyond it a float no longer holds every whole number


def _column_counts(column: pd.Series, ids: list[str], source: str) -> Array:
    """A column as whole numbers. The first cell that is no count is reported."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values = read_numbers(as_text(column))
    is_count = (values >= 0) & (values < COUNT_LIMIT) & (values == np.floor(values))
    if is_count.all():
        return values.astype(np.int64)
    row = int(np.argmin(is_count))
    cell = as_text(column.iloc[[row]])[0]
    value = values[row]
    if len(cell) > 40:
        cell = f"{cell[:40]}..."
    if not cell:
        cause = "is empty. Write 0 where a class is absent"
    elif np.isnan(value):
        cause = f"is {cell!r}, not a number. Correct it, or move a column of text to the metadata"
    elif value < 0:
        cause = f"is negative ({cell}). Correct it"
    elif value >= COUNT_LIMIT:
        cause = f"is too large ({cell}). Counts must be below 2^53"
    else:
        cause = f"is not a whole number ({cell}). Give pixel counts, not shares"
    raise WdesError(
        f"{source}, row {row + 1} (id {ids[row][:60]!r}), column {column.name!r}: the count "
        f"{cause}."
    )


def _holds_words(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    cells = [cell for cell in as_text(column) if cell]
    return len(column) > 1 and bool(cells) and all(cell[0].isalpha() for cell in cells)


def _pop_metadata(frame: pd.DataFrame, source: str, by_name: bool) -> pd.DataFrame:
    """Take out the columns that are plainly no class, and return them as metadata."""
    aside = {}
    for column in list(frame.columns):
        if (by_name and is_metadata_heading(column)) or _holds_words(frame[column]):
            warn(
                f"{source}: the column {column!r} is taken as metadata. Rename it if it is a class."
            )
            aside[str(column)] = as_text(frame.pop(column))
    return pd.DataFrame(aside)


def _without_totals(data: Dataset) -> Dataset:
    """The dataset without the row or the column of sums that a spreadsheet may have."""
    if headings.ends_in_totals(data.ids, data.counts):
        warn(f"{data.name}: the row {data.ids[-1]!r} is the sum of the rest, and is left out.")
        data = data.subset(np.arange(len(data) - 1))
    column = headings.column_of_totals(data.counts, data.void)
    if column is None:
        return data
    warn(f"{data.name}: {data.classes[column]!r} is the sum of the rest, and is left out.")
    classes = data.classes[:column] + data.classes[column + 1 :]
    return replace(data, counts=np.delete(data.counts, column, axis=1), classes=classes)


def _from_exact(frame: pd.DataFrame, source: str) -> Dataset:
    """Read a table that we wrote. Its columns are `id`, the classes, and maybe `group`, `void`."""
    ids = frame["id"].tolist()
    frame = frame.drop(columns="id").infer_objects()
    groups = pd.DataFrame(frame.pop("group") if "group" in frame else None)
    columns = {str(name): _column_counts(column, ids, source) for name, column in frame.items()}
    void = columns.pop("void", None)
    counts = np.array(list(columns.values())).T
    return Dataset(counts, tuple(ids), tuple(columns), void, groups, source)


def _from_frame(
    frame: pd.DataFrame, source: str, labels: pd.Series | pd.Index, by_name: bool = True
) -> Dataset:
    """Read a user's table, whose rows have these `labels`.

    With `by_name`, a heading such as `width` marks a column of metadata. It is off when the
    caller has named the classes.
    """
    ids = as_text(labels)
    if "" in ids:
        raise WdesError(f"{source}, row {ids.index('') + 1}: the id is empty. Give the image one.")
    frame = frame.copy(deep=False)
    groups = {}
    column = find_column(frame, "group")
    if column is not None and (by_name or column == "group"):
        groups["group"] = as_text(frame.pop(column))
    void = None
    column = find_column(frame, "void")
    if column is not None:
        void = _column_counts(frame[column], ids, source)
        frame = frame.drop(columns=column)
    metadata = _pop_metadata(frame, source, by_name).assign(**groups)
    if not frame.shape[1]:
        raise WdesError(f"{source} has no class column. Add one column of pixel counts per class.")
    counts = np.empty(frame.shape, np.int64)
    for position in range(frame.shape[1]):
        counts[:, position] = _column_counts(frame.iloc[:, position], ids, source)
    origin = Origin(numbered=pd.api.types.is_integer_dtype(labels))
    classes = tuple(map(str, frame.columns))
    return Dataset(counts, tuple(ids), classes, void, metadata, source, origin=origin)


def _refuse_unclear_points(path: Path, columns: list[str]) -> None:
    unclear = unclear_points(read_table(path)[columns].stack())
    if len(unclear):
        row, column = unclear.index[0]
        raise WdesError(
            f"{path}, row {row + 1}, column {column!r}: the point in {unclear.iloc[0]} may mark "
            "thousands or decimals. Save the counts as plain whole numbers."
        )


def _is_text_column(position: int, name: str) -> bool:
    """Whether a column may hold ids or metadata, which must not be parsed as numbers."""
    if position == 0 or plain_name(name) in (*ID_COLUMNS, "group"):
        return True
    return bool(name) and is_metadata_heading(name)


def read_counts(path: Path) -> Dataset:
    """Read a count table from a file."""
    frame = read_table(path, _is_text_column)
    if is_exact(frame) and "id" in frame:
        return _from_exact(frame, str(path))
    column = find_column(frame, *ID_COLUMNS)
    if column is None and headings.is_unnamed(frame.columns[0]):
        column = frame.columns[0]
    if column is None:
        raise WdesError(f"{path} has no 'id' column. Name the column of image names 'id'.")
    if any(map(pd.api.types.is_float_dtype, frame.dtypes)) and path.suffix.lower() != ".parquet":
        _refuse_unclear_points(
            path, [name for name in frame if pd.api.types.is_float_dtype(frame[name])]
        )
    labels = pd.Index(as_text(frame[column]), dtype=object)
    return _without_totals(_from_frame(frame.drop(columns=column), str(path), labels))


def from_counts(
    table: Any, *, ids: Sequence[Any] | None = None, classes: Sequence[str] | None = None
) -> Dataset:
    """Make a dataset from a table of pixel counts.

    Parameters
    ----------
    table : DataFrame or array
        A row for each image and a column for each class. The columns `id`, `group` and `void` are
        no classes.
    ids : list, optional
        The images' ids. By default they are the column `id`, the index, or the row numbers.
    classes : list of str, optional
        The classes' names. By default they are the columns.

    Returns
    -------
    Dataset
        The counts.

    Examples
    --------
    >>> wdes.from_counts([[5, 0], [3, 2]], classes=["sky", "car"]).classes
    ('sky', 'car')
    """
    rows = table.index if isinstance(table, pd.DataFrame) else None
    if rows is None:
        try:
            array = table.toarray() if hasattr(table, "toarray") else np.asarray(table)
        except ValueError as error:
            raise WdesError("The rows of counts differ in length. Give an N x C table.") from error
        if array.ndim != 2:
            raise WdesError(
                f"Counts must have rows of images and columns of classes, not shape {array.shape}. "
                "For masks, use from_masks."
            )
        table = pd.DataFrame(array, copy=False)
    labels: pd.Series | pd.Index = table.index
    column = find_column(table, "id")
    if column is not None:
        labels = table[column]
        table = table.drop(columns=column)
    if ids is not None:
        if len(ids) != len(table):
            raise WdesError(f"There are {len(ids)} ids for {len(table)} rows. Give one a row.")
        labels = pd.Index(list(ids))
    if classes is not None:
        if len(classes) != table.shape[1]:
            raise WdesError(f"There are {len(classes)} class names for {table.shape[1]} columns.")
        table = table.set_axis(list(classes), axis=1)
    data = _from_frame(table, "counts", labels, by_name=classes is None)
    return replace(data, origin=replace(data.origin, rows=rows))
