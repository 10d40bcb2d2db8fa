"""Columns of patients or videos that nobody declared: in the metadata, or in a table nearby."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.headings import plain_name
from wdes_research.data.paths import role_of
from wdes_research.data.tables import as_text, read_table
from wdes_research.errors import WdesError
from wdes_research.leakage.metadata import id_column

GROUP_COLUMN = re.compile(
    r"(patient|subject|participant|person|donor|animal|case|lesion|study|slide|wsi|video|clip)"
    r"(_?(id|uid|no|nr|num|number|name|code))?|pid"
)
SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
MOST_TABLES = 20
MOST_BYTES = 5e7


def _named_like_groups(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if GROUP_COLUMN.fullmatch(plain_name(name))]


def _tables(data: Dataset) -> Iterator[Path]:
    """The tables in the source and, if that is only the folder of the masks, beside it."""
    layout = data.origin.layout
    inventory = data.origin.inventory
    if layout is None or inventory is None:
        return
    files = list(inventory.files)
    if not inventory.whole:
        files += sorted(inventory.root.glob("*.*"))
    elif role_of((inventory.root.name,))[0]:
        files += sorted(inventory.root.parent.glob("*.*"))
    tables = (file for file in files if file.suffix.lower() in SUFFIXES and file != layout.source)
    yield from islice(tables, MOST_TABLES)


def _columns_of(path: Path, data: Dataset) -> list[tuple[str, Array]]:
    """A table's columns of groups, each with a cell per image. Rows match as with `--metadata`."""
    if path.stat().st_size > MOST_BYTES:
        return []
    table = read_table(path)
    if not _named_like_groups(table):
        return []
    key = id_column(table, data)
    names = [name for name in _named_like_groups(table) if name != key]
    if not names:
        return []
    rows = np.array(find_rows(data, as_text(table[key])), int)
    columns = []
    for name in names:
        groups = np.full(len(data), "", object)
        groups[rows[rows >= 0]] = np.array(as_text(table[name]), object)[rows >= 0]
        columns.append((name, groups))
    return columns


def group_columns(data: Dataset) -> Iterator[tuple[str | None, str, Array]]:
    """Yield each column that looks like groups, as (table, column name, each image's cell).

    The table is None for the dataset's own metadata.
    """
    for name in _named_like_groups(data.metadata):
        yield None, name, np.array(as_text(data.metadata[name]), object)
    archive = data.origin.layout and data.origin.layout.archive
    for path in _tables(data):
        columns = []
        # Nobody asked for this table, so its faults are no concern of the user's.
        with suppress(WdesError, OSError), warnings.catch_warnings(action="ignore"):
            columns = _columns_of(path, data)
        shown = f"{path.name} (unpack it first)" if archive else str(path)
        yield from ((shown, name, groups) for name, groups in columns)
