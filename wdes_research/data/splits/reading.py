"""Reading a split that we or another tool wrote."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wdes_research.data.alignment import names_of
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.headings import ID_COLUMNS
from wdes_research.data.numbers import read_numbers
from wdes_research.data.paths import RASTER
from wdes_research.data.spellings import alike
from wdes_research.data.splits import lists
from wdes_research.data.tables import as_text, find_column, is_exact, read_table
from wdes_research.data.text import read_bytes
from wdes_research.errors import WdesError, listing, warn
from wdes_research.partition.parts import Parts
from wdes_research.partition.rounds import NOWHERE, Partition

Pairs: TypeAlias = list[tuple[str, str]]
FOLD_COLUMNS = ("fold", "split", "part", "set", "subset", "partition", "kfold", "phase")
OWN_COLUMN = re.compile(r"id|fold|role|buffer|(buffer_)?inner_.*", re.S)


def _from_frame(frame: pd.DataFrame, source: object) -> Pairs:
    fold, name = find_column(frame, *FOLD_COLUMNS), find_column(frame, *ID_COLUMNS)
    rest = [column for column in frame.columns if column not in (fold, name)]
    if len(frame.columns) == 2 and rest:
        # Of two columns, the one with more distinct values holds the ids.
        rest.sort(key=lambda column: -frame[column].nunique())
        name, fold = rest[0] if name is None else name, rest[-1] if fold is None else fold
    if fold is None or name is None:
        raise WdesError(
            f"Cannot tell which columns of {source} hold the image and its fold "
            f"({listing(frame.columns)}). Name them 'id' and 'fold'."
        )
    if is_exact(frame):
        return list(zip(as_text(frame[name], False), as_text(frame[fold], False), strict=True))
    pairs = list(zip(as_text(frame[name]), as_text(frame[fold]), strict=True))
    if len(rest) == 2 and (fold in set(as_text(frame[fold])) or RASTER.search(str(name))):
        pairs.insert(0, (str(name), str(fold)))  # there was no header
    meant = part_names(sorted({own for _, own in pairs}), source)
    return [(image, meant[own]) for image, own in pairs]


def part_names(cells: list[str], source: object) -> dict[str, str]:
    """The part that each spelling means. A spreadsheet writes fold 3 as 3.0."""
    if found := alike(cells, ignored=r"\.+$"):
        raise WdesError(f"{source} spells one part in several ways ({listing(found)}). Use one.")
    return {
        cell: str(int(number)) if number.is_integer() and re.search("[.,]0+$", cell) else cell
        for cell, number in zip(cells, read_numbers(cells).tolist(), strict=True)
    }


def would_be_misread(parts: list[str]) -> bool:
    """Whether the lenient reading of a table would change or refuse these names of parts."""
    return bool(alike(parts, ignored=r"\.+$")) or list(part_names(parts, "").values()) != parts


def _from_mapping(split: Mapping[Any, Any]) -> Pairs:
    if all(pd.api.types.is_list_like(value) for value in split.values()):
        return [(str(name), str(part)) for part, names in split.items() for name in names]
    folds = pd.Series(split, dtype=object)
    return list(zip(as_text(folds.index, False), as_text(folds, False), strict=True))


def _from_path(path: Path) -> Pairs:
    if path.is_dir():
        return _from_mapping(lists.from_folder(path))
    if path.suffix.lower() == ".json":
        return _from_mapping(lists.from_json(path))
    if path.suffix.lower() in (".yaml", ".yml"):
        return _from_mapping(lists.from_yaml(path))
    if lists.is_list(path):
        return _from_mapping({path.stem: lists.lines(path)})
    return _from_frame(read_table(path), path)


def is_own_split(path: Path) -> bool:
    """Whether a file holds a split or a result as we write them, and nothing else."""
    if path.suffix.lower() == ".json":
        return b'"wdes-result"' in read_bytes(path)[:40]
    if not path.is_file() or path.suffix.lower() in (".yaml", ".yml") or lists.is_list(path):
        return False
    columns = list(map(str, read_table(path).columns))
    return len(columns) == 2 or all(map(OWN_COLUMN.fullmatch, columns))


def pairs_of(split: Any, data: Dataset) -> Pairs:
    """A split as (name, fold) pairs. A bare sequence of folds goes with the images by position."""
    ids = data.ids
    split = getattr(split, "assignment", split)
    if isinstance(split, str | os.PathLike):
        try:
            return _from_path(Path(split).expanduser())
        except OSError as error:
            raise WdesError(f"Cannot read {split}: {error}. Check the paths.") from error
    if isinstance(split, pd.DataFrame):
        fold = split.columns[0] if split.shape[1] == 1 else find_column(split, *FOLD_COLUMNS)
        unnamed = split.shape[1] != 2 or split.index.name is not None
        if fold is None or find_column(split, *ID_COLUMNS) is not None or not unnamed:
            return _from_frame(split, "the split")
        split = split[fold]
    if isinstance(split, Mapping):
        return _from_mapping(split)
    if isinstance(split, pd.Series):
        names = names_of(split.index, data, "the split", partial=True)
        return list(zip(names, as_text(split), strict=True))
    if not pd.api.types.is_list_like(split) or len(split) != len(ids):
        raise WdesError(
            f"A split is a file, a mapping from id to fold, or a fold for each of the "
            f"{len(ids):,} images."
        )
    return list(zip(ids, as_text(pd.Series(list(split))), strict=True))


def partition_of(data: Dataset, split: Any, use: str) -> Partition:
    """A split that must fit the dataset. `use` words the warning."""
    pairs = [(name, part) for name, part in pairs_of(split, data) if part]
    rows = find_rows(data, [name for name, _ in pairs])
    if strangers := [name for (name, _), row in zip(pairs, rows, strict=True) if row < 0]:
        raise WdesError(
            f"The split lists {listing(strangers, 3)}, which {data.name} lacks. Split the dataset "
            "again, with --pin to keep the rest in place."
        )
    placed: dict[int, str] = {}
    for (name, part), row in zip(pairs, rows, strict=True):
        if placed.setdefault(row, part) != part:
            raise WdesError(f"The split has {name!r} in both {placed[row]} and {part}. Keep one.")
    if not placed:
        raise WdesError("The split lists no image. Give one with the columns id and fold.")
    if left := [name for row, name in enumerate(data.ids) if row not in placed]:
        warn(f"{len(left):,} images are in no part, and are not {use}: {listing(left, 3)}.")
    parts = Parts.found(Counter(placed.values()))
    numbers = {str(name): k for k, name in enumerate(parts.names)}
    folds = np.full(len(data), NOWHERE)
    folds[list(placed)] = [numbers[part] for part in placed.values()]
    return Partition(parts, folds)
