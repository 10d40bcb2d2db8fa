"""Writing tables, and recognising the ones we wrote, so that they read back cell for cell.

The lenient reader trims cells and sets aside columns that look like no class. Where it would
misread one of our CSV files, every text cell but the first heading is quoted, which other programs
do not notice. A workbook or Parquet file carries a digest of its cells instead. A file that
someone has edited no longer matches, and is read leniently.
"""

import csv
import hashlib
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from wdes_research._utils.files import PathLike, atomic
from wdes_research.errors import WdesError, listing, require, warn

MARK = "wdes-research"
QUOTED_HEADER = re.compile(rb'id([,\t])"')
# Text that the lenient reader would trim or change.
FRAGILE = re.compile(r"\A\s|\s\Z|[\x00-\x1f\ufeff\ud800-\udfff]")
FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*\Z)")
# What XML cannot hold is written as _xHHHH_, so a literal one needs its underscore escaped.
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")
# The limits of an Excel sheet.
SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_LENGTH = 32_767


def _texts(frame: pd.DataFrame) -> list[str]:
    """The headings and the distinct text cells."""
    columns = [column for _, column in frame.items() if not pd.api.types.is_numeric_dtype(column)]
    cells = {cell for column in columns for cell in column.tolist() if isinstance(cell, str)}
    return [*map(str, frame.columns), *sorted(cells)]


def _digest(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for name, column in frame.items():
        digest.update(ascii([name, column.tolist()]).encode())
    return digest.hexdigest()


def _quoted(frame: pd.DataFrame, separator: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    writer.writerow(frame.columns)
    writer.writerows(frame.itertuples(index=False, name=None))
    return text.getvalue().replace('"id"', "id", 1).encode(errors="surrogatepass")


def _write_workbook(path: Path, frame: pd.DataFrame) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.packaging.custom import StringProperty

    workbook = Workbook(write_only=True)
    workbook.custom_doc_props.append(StringProperty(name=MARK, value=_digest(frame)))
    sheet = workbook.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text_cell = WriteOnlyCell(sheet, NOT_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", value))
        text_cell.data_type = "s"  # otherwise text that starts with = would become a formula
        return text_cell

    sheet.append(list(map(cell, frame.columns)))
    for row in frame.itertuples(index=False, name=None):
        sheet.append(list(map(cell, row)))
    workbook.save(path)


def _check_fits(path: Path, frame: pd.DataFrame, texts: list[str]) -> None:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsm", ".ods"):
        raise WdesError(f"Cannot write {path}. For a workbook, end its name with .xlsx.")
    too_large = len(frame) > SHEET_ROWS or frame.shape[1] > SHEET_COLUMNS
    if suffix == ".xlsx" and (too_large or max(map(len, texts)) > CELL_LENGTH):
        raise WdesError(f"Cannot write {path}: the table is too large for a sheet. Use .csv.")
    if suffix == ".parquet" and re.search(r"[\ud800-\udfff]", "".join(texts)):
        raise WdesError(f"Cannot write {path}: a name is not valid Unicode. Use .csv.")


def write_table(path: PathLike, frame: pd.DataFrame, fragile: bool = False) -> None:
    """Write CSV, TSV, Parquet or a workbook, by the suffix of `path`.

    A table is `fragile` if its caller knows that a lenient reading would change its meaning.
    """
    suffix = Path(path).suffix.lower()
    texts = _texts(frame)
    separator = "\t" if suffix == ".tsv" else ","
    _check_fits(Path(path), frame, texts)
    with atomic(path) as temporary:
        if suffix == ".parquet":
            require("pyarrow", "parquet", "Writing Parquet")
            marked = frame.copy(deep=False)
            marked.attrs = {MARK: _digest(frame)}
            marked.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            _write_workbook(temporary, frame)
        elif frame.columns[0] == "id" and (fragile or any(map(FRAGILE.search, texts))):
            temporary.write_bytes(_quoted(frame, separator))
        else:
            frame.to_csv(
                temporary, index=False, sep=separator, lineterminator="\n", errors="surrogatepass"
            )
    if suffix in (".parquet", ".xlsx"):
        return
    if risky := list(filter(FORMULA.match, texts)):
        warn(
            f"{path} holds text that a spreadsheet would run as a formula "
            f"({listing(map(repr, risky), 3)}). To open it in one, save it as .xlsx instead."
        )


def exact_csv(raw: bytes) -> pd.DataFrame | None:
    """The table, if these bytes are exactly our quoted form of one."""
    if quoted := QUOTED_HEADER.match(raw):
        with suppress(csv.Error, ValueError, OverflowError):
            text = io.StringIO('"id"' + raw[2:].decode(errors="surrogatepass"), newline="")
            separator = quoted[1].decode()
            header, *rows = csv.reader(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
            cells = [[cell if isinstance(cell, str) else int(cell) for cell in row] for row in rows]
            frame = pd.DataFrame(cells, columns=pd.Index(header, dtype=object), dtype=object)
            if _quoted(frame, separator) == raw:
                return frame
    return None


def exact_sheet(sheet: pd.DataFrame, workbook: Any) -> pd.DataFrame | None:
    """The table, if this sheet of cells is one that we wrote and nobody has edited."""
    from openpyxl.utils.escape import unescape

    if MARK not in workbook.custom_doc_props.names:
        return None
    header, *rows = (
        [unescape(cell) if isinstance(cell, str) else cell for cell in row] for row in sheet.values
    )
    frame = pd.DataFrame(rows, columns=pd.Index(header, dtype=object), dtype=object)
    return frame if _digest(frame) == workbook.custom_doc_props[MARK].value else None


def is_own_parquet(frame: pd.DataFrame) -> bool:
    """Whether this is a Parquet table that we wrote and nobody has edited."""
    return MARK in frame.attrs and frame.attrs[MARK] == _digest(frame)
