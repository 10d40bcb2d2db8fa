"""Facts about each image beyond its labels, and the covariates to balance among them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.declarations import given
from wdes_research._utils.inputs import recording
from wdes_research.data.aliases import captured_groups
from wdes_research.data.alignment import ids_of_index
from wdes_research.data.dataset import Dataset, find_rows, with_inputs
from wdes_research.data.headings import ID_COLUMNS, plain_name
from wdes_research.data.numbers import read_numbers
from wdes_research.data.spellings import warn_of_alike
from wdes_research.data.tables import as_text, find_column, is_exact, read_table
from wdes_research.errors import WdesError, listing, unknown, warn
from wdes_research.problem.space import Covariates

MOST_CATEGORIES = 200
# How much of a table is searched for its column of ids.
TRIED_ROWS = 100_000
TRIED_COLUMNS = 12
BLANK = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A")


def _is_pandas(value: Any) -> bool:
    return isinstance(value, pd.Series | pd.DataFrame)


def _is_labelled(metadata: Any) -> bool:
    """Whether the rows have labels. Lists and arrays have none, and go by position."""
    if isinstance(metadata, Mapping):
        return any(isinstance(column, pd.Series | Mapping) for column in metadata.values())
    return _is_pandas(metadata)


def _rows_of_groups(names: list[str], groups: list[str], source: object) -> list[int] | None:
    """Each image's row, if the table has a row for each group, as a sheet of patients has."""
    listed = pd.Index(names)
    wanted = set(groups)
    if wanted.isdisjoint(names):
        return None
    if absent := sorted(wanted.difference(names)):
        raise WdesError(f"{source} has no row for the group {listing(absent)}. Add one for each.")
    if twice := sorted(wanted.intersection(listed[listed.duplicated()])):
        raise WdesError(f"{source} has several rows for {listing(twice)}. Keep one row per group.")
    row_of = {name: row for row, name in enumerate(names)}
    return [row_of[group] for group in groups]


def _rows_of_images(rows: pd.Series, names: list[str], data: Dataset, source: object) -> list[int]:
    """Each image's row of the table. `rows` holds the image of each row that names one."""
    if rows.duplicated().any():
        twice = listing(data.ids[row] for row in rows[rows.duplicated()].unique())
        raise WdesError(f"{source} has several rows for {twice}. Keep one row per image.")
    if len(rows) < len(data):
        absent = [data.ids[row] for row in np.setdiff1d(np.arange(len(data)), rows)]
        remedy = f"Add one for every image; its ids look like {listing(names, 2)}."
        unpadded = absent[0].lstrip("0") or "0"
        if absent[0].isdecimal() and unpadded in names:
            remedy = (
                f"It has {unpadded}: a spreadsheet drops leading zeros. Format the ids as text."
            )
        elif rows.empty:
            remedy += " A row per patient needs a --group-pattern that captures these names."
        raise WdesError(f"{source} has no row for {listing(absent)}. {remedy}")
    return rows.sort_values().index.tolist()


def id_column(table: pd.DataFrame, data: Dataset, group_pattern: str | None = None) -> str:
    """A file's column of ids.

    It is the column with such a name, or else the first. If that names no image, it is the first
    column that does.
    """
    usual = find_column(table, *ID_COLUMNS) or table.columns[0]
    if group_pattern is not None:  # its rows may be groups
        return usual
    for column in (usual, *table.columns[:TRIED_COLUMNS]):
        names = as_text(table[column].iloc[:TRIED_ROWS])
        # A count or an age may equal a numbered image's id by chance.
        if column != usual and all(name.isdecimal() or not name for name in names):
            continue
        if max(find_rows(data, names), default=-1) >= 0:
            return column
    return usual


def with_metadata(data: Dataset, metadata: Any, group_pattern: str | None = None) -> Dataset:
    """The dataset with the columns of a table or file, matched by id, or else by group."""
    if metadata is None:
        return data
    is_file = isinstance(metadata, str | os.PathLike)
    source = metadata if is_file else "metadata"
    with recording() as read:
        frame = read_table(metadata) if is_file else pd.DataFrame(metadata)
    column = find_column(frame, *ID_COLUMNS)
    if is_file:
        column = id_column(frame, data, group_pattern)
    if column is not None:
        names = as_text(frame[column], not is_exact(frame))
        frame = frame.drop(columns=column)
    elif len(frame) == len(data) and not _is_labelled(metadata):
        names = list(data.ids)
    elif isinstance(metadata, Mapping) and not any(map(_is_pandas, metadata.values())):
        names = as_text(frame.index)
    else:
        names = ids_of_index(frame.index, data, "metadata")
    images = pd.Series(find_rows(data, names))
    images = images[images >= 0]
    rows = None
    if group_pattern is not None and images.empty:
        rows = _rows_of_groups(names, captured_groups(data.ids, group_pattern), source)
    if not rows:
        rows = _rows_of_images(images, names, data, source)
    frame = frame.iloc[rows].set_axis(data.index).rename(columns=str)
    kept = data.metadata.drop(columns=list(frame.columns), errors="ignore")
    return with_inputs(replace(data, metadata=pd.concat([kept, frame], axis=1)), read)


def column_of(data: Dataset, name: str) -> pd.Series:
    """A column of the metadata. `folder` is each id's folder, unless a column has that name."""
    column = find_column(data.metadata, name, plain_name(name))
    if column is None and name == "folder" and any("/" in image for image in data.ids):
        folders = [image.rpartition("/")[0] or "." for image in data.ids]
        return pd.Series(pd.Categorical(folders), data.index, name=name)
    if column is None:
        if not data.metadata.shape[1]:
            raise WdesError(f"{data.name} has no column {name!r}. Supply it with --metadata FILE.")
        raise unknown("metadata column", name, data.metadata.columns)
    return data.metadata[column]


def as_numbers(column: pd.Series) -> Array | None:
    """A column as floats, NaN where blank, or None if it holds categories."""
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(column):
        return None
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    text = pd.Series(as_text(column), dtype=object)
    blank = text.isin(BLANK)
    values = pd.Series(read_numbers(text.mask(blank, "").tolist()))
    words = text[values.isna() & ~blank]
    # A few codes beside words are categories; measurements beside words are a mistake.
    are_measurements = values.nunique() > 10 or (values.dropna() % 1 != 0).any()
    if 0 < len(words) <= values.count():
        problem = (
            f"The column {column.name!r} holds numbers, but {column.index[words.index[0]]!r} has "
            f"{words.iloc[0]!r}."
        )
        remedy = f"Correct that cell, or balance {column.name}:category."
        if are_measurements:
            raise WdesError(f"{problem} {remedy}")
        warn(f"{problem} So each value counts as a category. {remedy}")
    if len(words) or blank.all():
        return None
    return values.to_numpy(dtype=float, na_value=np.nan)


def covariates(data: Dataset, names: list[str]) -> Covariates:
    """The columns to balance. `NAME:category` takes a column of numbers as categories."""
    columns: list[Array] = []
    owners: list[int] = []
    for owner, name in enumerate(names):
        column = column_of(data, name.removesuffix(":category"))
        values = None if name.endswith(":category") else as_numbers(column)
        if values is not None and not np.isfinite(values).all():
            blank = listing(column.index[~np.isfinite(values)])
            raise WdesError(f"The column {name!r} has no number for {blank}. Fill it in.")
        codes, kinds = pd.factorize(np.array(as_text(column)), sort=True)
        if values is None and len(kinds) > MOST_CATEGORIES:
            raise WdesError(
                f"The column {name!r} has {len(kinds):,} categories, too many to balance. If it "
                "names patients or videos, pass it as --groups."
            )
        if values is None:
            warn_of_alike(kinds.tolist(), f"values of {name!r},", "category")
        if len(kinds) == 1:
            warn(
                f"The column {name!r} is the same for every image, so there is nothing to balance."
            )
        indicators = [codes == kind for kind in range(len(kinds))] if values is None else [values]
        columns += indicators
        owners += [owner] * len(indicators)
    table = np.array(columns, dtype=float).reshape(-1, len(data)).T
    return Covariates(tuple(names), table, np.array(owners, dtype=int))


def check_metadata_is_used(options: Mapping[str, Any], data: Dataset) -> None:
    """Warn of an unused table. A user may believe that giving it keeps patients together."""
    options_with_columns = given(options, ("groups", "block", "balance", "sequence"))
    used_by_default = find_column(data.metadata, "group", "xmin", "minx", "left")
    if options.get("metadata") is not None and not options_with_columns and used_by_default is None:
        warn("No column of the metadata is used. Name one with --groups or --balance.")
