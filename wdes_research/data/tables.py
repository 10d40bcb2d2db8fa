"""Tables as people save them: any usual encoding and separator, with text kept as text."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median_low
from typing import Any

import pandas as pd

from wdes_research._utils.files import PathLike
from wdes_research.data import exact
from wdes_research.data.headings import plain_name
from wdes_research.data.text import decoded, read_bytes
from wdes_research.errors import WdesError, listing, require, warn

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm")
SEPARATORS = ",;\t|"
PREAMBLE = 30  # lines in which the header is looked for
IsText = Callable[[int, str], bool]


def _header_row(rows: list[list[str]]) -> int | None:
    """The first row that is no title or comment."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    for start, (row, cells) in enumerate(zip(rows, filled, strict=True)):
        # A header names at least two columns. One name is enough if the table has only one
        # column, or if it has two and the first is an unnamed index.
        one_is_enough = widest == 1 or (widest == 2 and not row[0])
        named = len(cells) > 1 or (len(cells) == 1 and one_is_enough)
        if named and not (row[0].startswith("#") and len(cells) < widest):
            return start
    return None


def _find_header(text: str) -> tuple[str, str]:
    """The separator, and the text from the header on, without titles and comments above it."""
    if text.startswith("```"):
        text = re.sub(r"\A```\w*\n|\n```\s*\Z", "", text)
    # A header like ours gives the separator, even if the ids below it are full of other ones.
    if heading := re.match(r"id([,\t])", text):
        return heading[1], text
    declared = re.match(r"sep=(.)\n", text)  # Excel may name the separator on the first line
    if declared:
        text = text[declared.end() :]
    lines = text.split("\n", PREAMBLE)
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[:PREAMBLE]]
    filled = [line for line in unquoted if line.strip() and not line.startswith("#")] or [""]
    if declared:
        separator = declared[1]
    else:
        separator = max(SEPARATORS, key=lambda mark: median_low(row.count(mark) for row in filled))
    if not any(separator in line for line in filled):
        separator = max(SEPARATORS, key=filled[0].count)
    start = _header_row([line.split(separator) for line in lines[:PREAMBLE]])
    return separator, "" if start is None else "\n".join(lines[start:])


def _read_delimited(path: Path, text: str, is_text: IsText) -> pd.DataFrame:
    separator, text = _find_header(text)
    if not text.strip():
        raise WdesError(f"{path} is empty. Give a table with a header and a row per image.")
    try:
        first = next(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        header = [name.strip() for name in first]
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns of data it drops
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=separator,
                header=0,
                names=range(len(header)),
                index_col=False,
                dtype={
                    position: str for position, name in enumerate(header) if is_text(position, name)
                },
                na_filter=False,
                skipinitialspace=True,
            )
    except (csv.Error, ValueError, pd.errors.ParserWarning) as error:
        raise WdesError(
            f"{path} is not a regular table ({str(error).strip()}). Give every row as many "
            "cells as the header has."
        ) from error
    return frame.set_axis(header, axis=1)


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the blank rows and unnamed blank columns that spreadsheets leave."""
    if any(map(pd.api.types.is_numeric_dtype, frame.dtypes)) and "" not in frame.columns:
        return frame
    blank = frame.eq("")
    return frame.loc[~blank.all(axis=1), ~(blank.all() & (frame.columns == "")).to_numpy()]


def _marked_exact(frame: pd.DataFrame) -> pd.DataFrame:
    frame.attrs = {"exact": True}
    return frame


def is_exact(frame: pd.DataFrame) -> bool:
    """Whether `read_table` found a table of ours, whose cells mean just what they say."""
    return bool(frame.attrs.get("exact"))


def _read_workbook(path: Path, raw: bytes, is_text: IsText) -> pd.DataFrame:
    """The first visible sheet that holds something."""
    try:
        with pd.ExcelFile(io.BytesIO(raw), engine="openpyxl") as file:
            workbook: Any = file.book
            visible = [sheet.title for sheet in workbook if sheet.sheet_state == "visible"]
            sheets = pd.read_excel(file, visible, header=None, dtype=object, na_filter=False)
    except Exception as error:  # a zip of XML fails in many ways
        raise WdesError(
            f"Cannot read {path} as a workbook ({error}). Save it as .xlsx or CSV."
        ) from error
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.size}
    if len(sheets) > 1:
        warn(f"{path} has the sheets {listing(sheets)}. Only the first is read.")
    sheet = next(iter(sheets.values()), pd.DataFrame([[""]]))
    exact_table = exact.exact_sheet(sheet, workbook)
    if exact_table is not None:
        return _marked_exact(exact_table)
    sheet = sheet.fillna("#N/A")  # a formula's error
    if sheet.shape[1] == 1:  # a CSV file that was opened with the wrong separator
        return _without_blanks(_read_delimited(path, "\n".join(map(str, sheet[0])), is_text))
    rows = [as_text(row) for _, row in sheet[:PREAMBLE].iterrows()]
    start = _header_row(rows)
    if start is None:
        return pd.DataFrame()
    body = sheet[start + 1 :].infer_objects()
    for position, name in enumerate(rows[start]):
        if is_text(position, name) or body[position].dtype.kind not in "if":
            body[position] = as_text(body[position])
    return _without_blanks(body.set_axis(rows[start], axis=1))


def _read_parquet(path: Path, raw: bytes) -> pd.DataFrame:
    require("pyarrow", "parquet", "Reading Parquet")
    try:
        frame = pd.read_parquet(io.BytesIO(raw))
    except (OSError, ValueError) as error:
        raise WdesError(f"Cannot read {path} as Parquet: {error}. Save it again.") from error
    if exact.is_own_parquet(frame):
        return _marked_exact(frame)
    frame.attrs = {}
    named = frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index)
    if named and frame.index.name not in frame.columns:
        return frame.reset_index(names=frame.index.name or "")
    return frame


def read_table(path: PathLike, is_text: IsText = lambda position, name: True) -> pd.DataFrame:
    """Read a table. Columns that `is_text` picks are never parsed, so `007` and `NA` survive."""
    path = Path(path)
    raw = read_bytes(path)
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        frame = _read_parquet(path, raw)
    elif suffix in (".xlsx", ".xlsm", ".xls") and not raw.startswith(b"id,"):
        frame = _read_workbook(path, raw, is_text)
    elif (exact_table := exact.exact_csv(raw)) is not None:
        frame = _marked_exact(exact_table)
    else:
        frame = _without_blanks(_read_delimited(path, decoded(raw, path), is_text))
    if frame.columns.empty:
        raise WdesError(f"{path} is empty. Give a table with a header and a row per image.")
    if frame.columns.has_duplicates:
        twice = listing(map(repr, frame.columns[frame.columns.duplicated()].unique()))
        raise WdesError(f"{path}: the column {twice} occurs twice. Give each its own name.")
    return frame.reset_index(drop=True)


def find_column(frame: pd.DataFrame, *names: str) -> str | None:
    """The column with the first of `names` that occurs, in any case."""
    folded = {plain_name(column): column for column in reversed(frame.columns)}
    for name in names:
        if name in frame.columns:
            return name
        if name in folded:
            return folded[name]
    return None


def as_text(values: pd.Series | pd.Index, strip: bool = True) -> list[str]:
    """Cells as text: blank where missing, and `3` for the 3.0 of a column that once held NaN."""
    texts = []
    for value, is_missing in zip(values.tolist(), pd.isna(values).tolist(), strict=True):
        if is_missing:
            texts.append("")
        elif isinstance(value, float) and value.is_integer():
            texts.append(str(int(value)))
        else:
            texts.append(str(value))
    return list(map(str.strip, texts)) if strip else texts


def text_index(names: Sequence[str]) -> pd.Index:
    """Names as an index. A file name that is not valid Unicode fits no string type of pandas."""
    try:
        return pd.Index(names)
    except UnicodeError:
        return pd.Index(names, dtype=object)
