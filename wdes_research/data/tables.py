"""Tables as people save them: any usual encoding and separator, with text kept as text."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from wdes_research.errors import WdesError, listing, require, warn
from wdes_research.files import PathLike, atomic

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
SEPARATORS = ",;\t|"


def read_text(path: PathLike) -> str:
    """A text file's content, with plain line ends."""
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    encoding = "utf-8-sig"
    if raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
        if "\0" not in text:
            warn(f"{path} is not UTF-8, and was read as Windows-1252. Check its accented names.")
    if "\0" in text:
        raise WdesError(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read_delimited(path: Path, is_text: Callable[[int, str], bool]) -> pd.DataFrame:
    text = read_text(path).lstrip("\n")
    if hint := re.match(r"sep=(.)\n", text):  # Excel's note to itself
        separator, text = hint[1], text[hint.end() :]
    else:
        unquoted = re.sub(r'"[^"]*"', "", text[:1_000_000]).partition("\n")[0]
        separator = max(SEPARATORS, key=unquoted.count)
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
        frame = _tidy(_read_delimited(path, is_text))
    if frame.columns.has_duplicates:
        twice = listing(map(repr, frame.columns[frame.columns.duplicated()].unique()))
        raise WdesError(f"{path}: the column {twice} occurs twice. Give each its own name.")
    return frame.reset_index(drop=True)


def find_column(frame: pd.DataFrame, *names: str) -> str | None:
    """The column with the first of `names` that occurs, in any case."""
    folded = {str(column).lower(): column for column in reversed(frame.columns)}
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
