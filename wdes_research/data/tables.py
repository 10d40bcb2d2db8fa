"""Tables as people save them: any usual encoding and separator, with text kept as text."""

import csv
import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median_low

import pandas as pd

from wdes_research.data.text import read_text
from wdes_research.errors import WdesError, listing, require, warn
from wdes_research.support.files import PathLike, atomic

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm")
SEPARATORS = ",;\t|"
PREAMBLE = 30  # lines in which the header is looked for


def _workbook_text(path: Path) -> str:
    """The one sheet that holds something, as CSV."""
    import openpyxl

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {
                sheet.title: list(sheet.values) for sheet in book if sheet.sheet_state == "visible"
            }
    except Exception as error:  # a zip of XML fails in many ways
        raise WdesError(
            f"Cannot read {path} as a workbook ({error}). Save it as .xlsx or CSV."
        ) from error
    sheets = {name: rows for name, rows in sheets.items() if any(map(any, rows))}
    if len(sheets) > 1:
        warn(f"{path} has the sheets {listing(sheets)}. Only the first is read.")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(next(iter(sheets.values()), ()))
    return text.getvalue()


def _find_header(text: str) -> tuple[str, str]:
    """The separator, and the text from the header on: titles and comments above it are passed."""
    text = re.sub(r"\A```\w*\n|\n```\s*\Z", "", text) if text.startswith("```") else text
    given = re.match(r"sep=(.)\n", text)  # Excel's note to itself
    lines = text[given.end() if given else 0 :].split("\n", PREAMBLE)
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[:PREAMBLE]]
    filled = [line for line in unquoted if line.strip() and not line.startswith("#")] or [""]
    separator = (
        given[1] if given else max(SEPARATORS, key=lambda s: median_low(n.count(s) for n in filled))
    )
    separator = (
        separator
        if any(separator in line for line in filled)
        else max(SEPARATORS, key=filled[0].count)
    )
    cells = [[cell for cell in line.split(separator) if cell.strip()] for line in lines[:PREAMBLE]]
    widest = max(map(len, cells))
    for start, (line, own) in enumerate(zip(lines, cells, strict=False)):
        # A header may have one unnamed column, or one name if the table has only one column.
        named = len(own) > 1 or (
            len(own) == 1 and (widest == 1 or (widest == 2 and line[0] == separator))
        )
        if named and not (line.startswith("#") and len(own) < widest):
            return separator, "\n".join(lines[start:])
    return separator, ""


def _read_delimited(path: Path, text: str, is_text: Callable[[int, str], bool]) -> pd.DataFrame:
    separator, text = _find_header(text)
    if not text.strip():
        raise WdesError(f"{path} is empty. Give a table with a header and a row an image.")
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
                dtype={n: str for n, name in enumerate(header) if is_text(n, name)},
                na_filter=False,
                skipinitialspace=True,
            )
    except (csv.Error, ValueError, pd.errors.ParserWarning) as error:
        raise WdesError(
            f"{path} is not a regular table ({str(error).strip()}). Give every row as many "
            "cells as the header has."
        ) from error
    return frame.set_axis(header, axis=1)


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the blank rows and unnamed blank columns that spreadsheets leave."""
    if any(map(pd.api.types.is_numeric_dtype, frame.dtypes)) and "" not in frame.columns:
        return frame
    blank = frame.eq("")
    return frame.loc[~blank.all(axis=1), ~(blank.all() & (frame.columns == "")).to_numpy()]


def read_table(
    path: PathLike, is_text: Callable[[int, str], bool] = lambda position, name: True
) -> pd.DataFrame:
    """Read a table. Columns that `is_text` picks are never parsed, so `007` and `NA` survive."""
    path = Path(path)
    if path.suffix.lower() == ".parquet":
        require("pyarrow", "parquet", "Reading Parquet")
        try:
            frame = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise WdesError(f"Cannot read {path} as Parquet: {error}. Save it again.") from error
        named = frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index)
        if named and frame.index.name not in frame.columns:
            frame = frame.reset_index(names=frame.index.name or "")
    else:
        is_workbook = path.suffix.lower() in (".xlsx", ".xlsm", ".xls")
        text = _workbook_text(path) if is_workbook else read_text(path)
        frame = _tidy(_read_delimited(path, text, is_text))
    if frame.columns.empty:
        raise WdesError(f"{path} is empty. Give a table with a header and a row an image.")
    if frame.columns.has_duplicates:
        twice = listing(map(repr, frame.columns[frame.columns.duplicated()].unique()))
        raise WdesError(f"{path}: the column {twice} occurs twice. Give each its own name.")
    return frame.reset_index(drop=True)


def fold_name(name: object) -> str:
    """A column's name without regard to case or to how its words are joined."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def find_column(frame: pd.DataFrame, *names: str) -> str | None:
    """The column with the first of `names` that occurs, in any case."""
    folded = {fold_name(column): column for column in reversed(frame.columns)}
    for name in names:
        if name in frame.columns:
            return name
        if name in folded:
            return folded[name]
    return None


def as_text(values: pd.Series | pd.Index) -> list[str]:
    """Cells as text: blank where missing, and `3` for the 3.0 of a column that once held NaN."""
    return [
        "" if gone else str(int(v)) if isinstance(v, float) and v.is_integer() else str(v).strip()
        for v, gone in zip(values.tolist(), pd.isna(values).tolist(), strict=True)
    ]


def write_table(path: PathLike, frame: pd.DataFrame) -> None:
    """Write CSV, TSV or Parquet, by the suffix of `path`."""
    suffix = Path(path).suffix.lower()
    with atomic(path) as temporary:
        if suffix == ".parquet":
            require("pyarrow", "parquet", "Writing Parquet")
            frame.to_parquet(temporary, index=False)
        else:
            separator = "\t" if suffix == ".tsv" else ","
            frame.to_csv(temporary, index=False, sep=separator, lineterminator="\n")
