"""Count tables, from a file, a DataFrame or an array."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.tables import as_text, find_column, fold_name, read_table
from wdes_research.errors import WdesError, warn
from wdes_research.support.arrays import Array

ID_COLUMNS = ("id", "image_id", "imageid", "filename", "file_name", "file", "image", "name", "case")
THOUSANDS = r"(?<=\d)[,'\s](?=\d{3}(?!\d))"
TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|all")
NO_CLASS = re.compile(
    r"index|idx|level_0|#|no\.|row(_number)?|(grand_)?total(_\w+)?|sum|(n|num)_pixels|"
    r"(img_|image_)?(width|height)|fold|split|patient|subject|video|\w+_id"
)
LARGEST = 2**53  # beyond it a float no longer holds every whole number


def _is_unnamed(column: object) -> bool:
    return column == "" or str(column).startswith("Unnamed: ")


def _column_counts(column: pd.Series, ids: list[str], source: str) -> Array:
    if not pd.api.types.is_numeric_dtype(
        column
    ):  # a whole number's commas and spaces are thousands
        column = pd.Series(
            [re.sub(THOUSANDS, "", cell) for cell in as_text(column)], name=column.name
        )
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


def _is_words(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    cells = [cell for cell in as_text(column) if cell]
    return len(column) > 1 and bool(cells) and all(cell[0].isalpha() for cell in cells)


def _set_aside(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Take out the columns that are plainly no class, and return them as metadata."""
    aside = {}
    for column in list(frame.columns):
        if _is_unnamed(column) or NO_CLASS.fullmatch(fold_name(column)) or _is_words(frame[column]):
            warn(
                f"{source}: the column {column!r} is taken as metadata. Rename it if it is a class."
            )
            aside[str(column)] = as_text(frame.pop(column))
    return pd.DataFrame(aside)


def _without_totals(data: Dataset) -> Dataset:
    """Less the row or column of sums that a spreadsheet may have, whatever it is called."""
    counts = data.counts
    if (
        len(data) > 2
        and (2 * counts[-1] == counts.sum(axis=0)).all()
        and TOTAL.fullmatch(data.ids[-1])
    ):
        warn(f"{data.name}: the row {data.ids[-1]!r} is the sum of the rest, and is left out.")
        data = data._take(np.arange(len(data) - 1))
    counts, void = data.counts, 0 if data.void is None else data.void
    sums = counts.sum(axis=1)
    for c in np.flatnonzero(2 * counts[0] - sums[0] >= 0) if counts.any(axis=0).sum() > 2 else ():
        rest = sums - counts[:, c]
        varied = len(np.unique(counts[:100], axis=0)) > 3
        if varied and ((counts[:, c] == rest).all() or (counts[:, c] == rest + void).all()):
            warn(f"{data.name}: {data.classes[c]!r} is the sum of the rest, and is left out.")
            classes = data.classes[:c] + data.classes[c + 1 :]
            return replace(data, counts=np.delete(counts, c, axis=1), classes=classes)
    return data


def _from_frame(frame: pd.DataFrame, source: str, labels: pd.Series | pd.Index) -> Dataset:
    ids = as_text(labels)
    if "" in ids:
        raise WdesError(f"{source}, row {ids.index('') + 1}: the id is empty. Give the image one.")
    frame, groups, void = frame.copy(deep=False), {}, None
    if (column := find_column(frame, "group")) is not None:
        groups["group"] = as_text(frame.pop(column))
    if (column := find_column(frame, "void")) is not None:
        void = _column_counts(frame[column], ids, source)
        frame = frame.drop(columns=column)
    metadata = _set_aside(frame, source).assign(**groups)
    if not frame.shape[1]:
        raise WdesError(f"{source} has no class column. Add one column of pixel counts a class.")
    counts = np.empty(frame.shape, np.int64)
    for position in range(frame.shape[1]):
        counts[:, position] = _column_counts(frame.iloc[:, position], ids, source)
    numbered = pd.api.types.is_integer_dtype(labels)
    classes = tuple(map(str, frame.columns))
    return Dataset(counts, tuple(ids), classes, void, metadata, source, _numbered=numbered)


def _refuse_points(path: Path, columns: list[str]) -> None:
    """`12.000` is twelve thousand in much of the world, unless other cells show it is twelve."""
    cells = read_table(path)[columns].stack()
    unclear = cells[cells.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")]
    if len(unclear) and not cells.str.fullmatch(r"(0|\d{4,})\.\d+").any():
        row, column = unclear.index[0]
        raise WdesError(
            f"{path}, row {row + 1}, column {column!r}: the point in {unclear.iloc[0]} may mark "
            "thousands or decimals. Save the counts as plain whole numbers."
        )


def read_counts(path: Path) -> Dataset:
    """Read a count table from a file."""
    frame = read_table(
        path,
        lambda n, name: (
            n == 0
            or fold_name(name) in (*ID_COLUMNS, "group")
            or bool(NO_CLASS.fullmatch(fold_name(name)))
        ),
    )
    column = find_column(frame, *ID_COLUMNS)
    if column is None and _is_unnamed(frame.columns[0]):
        column = frame.columns[0]
    if column is None:
        raise WdesError(f"{path} has no 'id' column. Name the column of image names 'id'.")
    if any(map(pd.api.types.is_float_dtype, frame.dtypes)) and path.suffix.lower() != ".parquet":
        _refuse_points(path, [name for name in frame if pd.api.types.is_float_dtype(frame[name])])
    labels = pd.Index(as_text(frame[column]), dtype=object)
    return _without_totals(_from_frame(frame.drop(columns=column), str(path), labels))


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
