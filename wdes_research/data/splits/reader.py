"""Reading a split that we or another tool wrote."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wdes_research._utils.files import reading_stored
from wdes_research._utils.inputs import recording
from wdes_research.data.alignment import ids_of_index
from wdes_research.data.dataset import Dataset
from wdes_research.data.headings import ID_COLUMNS
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER
from wdes_research.data.pixels.documents import read_json
from wdes_research.data.splits import lists
from wdes_research.data.splits.cells import part_names
from wdes_research.data.splits.parts import FOLD
from wdes_research.data.splits.rounds import Partition
from wdes_research.data.splits.stored import read_partition
from wdes_research.data.splits.writer import list_cell, split_table
from wdes_research.data.tables import as_text, find_column, is_exact, read_table
from wdes_research.data.text import read_bytes
from wdes_research.errors import WdesError, listing

FOLD_COLUMNS = ("fold", "split", "part", "set", "subset", "partition", "kfold", "phase")
EXTRA_COLUMN = re.compile(r"(role$|group$|buffer$|(?:buffer_)?inner_).*", re.S | re.I)
OWN_COLUMN = re.compile(r"id|fold|role|group|buffer|(buffer_)?inner_.*", re.S)


def _table(pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(list(pairs), columns=["id", "fold"], dtype=object)


def _from_frame(frame: pd.DataFrame, source: object) -> pd.DataFrame:
    fold = find_column(frame, *FOLD_COLUMNS)
    name = find_column(frame, *ID_COLUMNS)
    rest = [column for column in frame.columns if column not in (fold, name)]
    if len(frame.columns) == 2 and rest:
        # Of two columns, the one with more distinct values holds the ids.
        rest.sort(key=lambda column: -frame[column].nunique())
        if name is None:
            name = rest[0]
        if fold is None:
            fold = rest[-1]
    if fold is None or name is None:
        raise WdesError(
            f"Cannot tell which columns of {source} hold the image and its fold "
            f"({listing(frame.columns)}). Name them 'id' and 'fold'."
        )
    exact = is_exact(frame)
    strip = not exact
    table = _table(zip(as_text(frame[name], strip), as_text(frame[fold], strip), strict=True))
    if len(frame.columns) > 2:
        for column in rest:
            if match := EXTRA_COLUMN.fullmatch(str(column) if exact else str(column).strip()):
                # Only the keyword is lowered. What follows `inner_` is a part's name.
                heading = match[1].lower() + match[0][len(match[1]) :]
                table[heading] = pd.Series(as_text(frame[column], strip), dtype=object)
    if exact:
        return table
    has_unknown_headings = len(frame.columns) == 2 and len(rest) == 2
    if has_unknown_headings and (fold in set(table["fold"]) or RASTER.search(str(name))):
        # The file has no header, so what was read as one is its first row.
        table = pd.concat([_table([(str(name), str(fold))]), table], ignore_index=True)
    for column in table.columns[1:].drop("group", errors="ignore"):
        meant = part_names(sorted(set(table[column])), source)
        table[column] = pd.Series([meant[cell] for cell in table[column]], dtype=object)
    return table


def _from_mapping(split: Mapping[Any, Any]) -> pd.DataFrame:
    if not all(pd.api.types.is_list_like(value) for value in split.values()):
        folds = pd.Series(split, dtype=object)
        return _table(zip(as_text(folds.index, False), as_text(folds, False), strict=True))
    buffers = {
        key.name: set(members) for key, members in split.items() if isinstance(key, lists.LeftOut)
    }
    listed = {
        part: members for part, members in split.items() if not isinstance(part, lists.LeftOut)
    }
    table = _table((str(name), str(part)) for part, names in listed.items() for name in names)
    fold_names = {key.name for key in split if isinstance(key, lists.LeftOut) and key.is_fold}
    if not all(map(str.isdecimal, fold_names)):
        table["role"] = [FOLD if part in fold_names else "" for part in table["fold"]]
    buffers = {part: members for part, members in buffers.items() if listed.get(part)}
    if any(buffers.values()):
        table["buffer"] = [
            list_cell([part for part in buffers if image in buffers[part]]) for image in table["id"]
        ]
    return table


def _from_result(path: Path, record: dict[str, Any]) -> pd.DataFrame:
    with reading_stored(path):
        ids = list(map(str, record["ids"]))
        if "partition" in record:
            return split_table(ids, read_partition(record["partition"], record.get("groups")))
        return _table(zip(ids, map(str, record["folds"]), strict=True))


def _from_path(path: Path) -> pd.DataFrame:
    if path.is_dir():
        return _from_mapping(lists.from_folder(path))
    if path.suffix.lower() == ".json":
        content = read_json(path, ReadOptions())
        if isinstance(content, dict) and content.get("format") == "wdes-result":
            return _from_result(path, content)
        return _from_mapping(lists.from_json(path, content))
    if path.suffix.lower() in (".yaml", ".yml"):
        return _from_mapping(lists.from_yaml(path))
    if lists.is_list(path):
        return _from_mapping({path.stem: lists.lines(path)})
    return _from_frame(read_table(path), path)


def settings_of(split: Any) -> dict[str, Any]:
    """The options that a split was made with, if it is a whole result."""
    if isinstance(split, str | os.PathLike):
        path = Path(split).expanduser()
        if path.is_file() and path.suffix.lower() == ".json" and is_own_split(path):
            with reading_stored(path):
                return dict(read_json(path, ReadOptions())["settings"])
    elif isinstance(getattr(split, "partition", None), Partition):
        return dict(split.settings)
    return {}


def is_written_by_us(path: Path) -> bool:
    """Whether a file has our columns, with `id` and `fold` first, and no others."""
    try:
        with recording() as read:
            columns = list(map(str, read_table(path).columns))
            read.clear()  # looking at a file must not protect it as an input
    except WdesError:
        return False
    return columns[:2] == ["id", "fold"] and all(map(OWN_COLUMN.fullmatch, columns))


def is_own_split(path: Path) -> bool:
    """Whether a file holds a split or a result as we write them, and nothing else."""
    if path.suffix.lower() == ".json":
        return b'"wdes-result"' in read_bytes(path)[:40]
    if not path.is_file() or path.suffix.lower() in (".yaml", ".yml") or lists.is_list(path):
        return False
    columns = list(map(str, read_table(path).columns))
    return len(columns) == 2 or all(map(OWN_COLUMN.fullmatch, columns))


def table_of(split: Any, data: Dataset) -> pd.DataFrame:
    """Any split as a table of text. A bare sequence of folds goes with the images by position."""
    ids = data.ids
    partition = getattr(split, "partition", None)
    if isinstance(partition, Partition):
        return split_table(as_text(split.assignment.index, False), partition)
    split = getattr(split, "assignment", split)
    if isinstance(split, str | os.PathLike):
        try:
            return _from_path(Path(split).expanduser())
        except OSError as error:
            raise WdesError(f"Cannot read {split}: {error}. Check the paths.") from error
    if isinstance(split, pd.DataFrame):
        fold = split.columns[0] if split.shape[1] == 1 else find_column(split, *FOLD_COLUMNS)
        extras = [column for column in split.columns if EXTRA_COLUMN.fullmatch(str(column))]
        index_holds_ids = split.shape[1] - len(extras) != 2 or split.index.name is not None
        if fold is None or find_column(split, *ID_COLUMNS) is not None or not index_holds_ids:
            return _from_frame(split, "the split")
        if extras and fold not in extras:
            names = ids_of_index(split.index, data, "the split", partial=True)
            return _from_frame(split[[fold, *extras]].assign(id=names), "the split")
        split = split[fold]
    if isinstance(split, Mapping):
        return _from_mapping(split)
    if isinstance(split, pd.Series):
        names = ids_of_index(split.index, data, "the split", partial=True)
        return _table(zip(names, as_text(split), strict=True))
    if not pd.api.types.is_list_like(split) or len(split) != len(ids):
        raise WdesError(
            f"A split is a file, a mapping from id to fold, or a fold for each of the "
            f"{len(ids):,} images."
        )
    return _table(zip(ids, as_text(pd.Series(list(split))), strict=True))
