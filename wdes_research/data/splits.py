"""Reading a split that we or another tool wrote, and matching its names to a dataset's ids."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from wdes_research.data.counts import ID_COLUMNS
from wdes_research.data.folders import PART_FOLDERS, list_files
from wdes_research.data.tables import as_text, find_column, read_table, read_text
from wdes_research.errors import WdesError, listing

Pairs: TypeAlias = list[tuple[str, str]]
FOLD_COLUMNS = ("fold", "split", "part", "set", "subset", "partition", "kfold", "phase")
FILE_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|gif|webp|np[yz]|nii(\.gz)?|nrrd)$", re.I)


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
    pairs = list(zip(as_text(frame[name]), as_text(frame[fold]), strict=True))
    if len(rest) == 2 and (fold in set(as_text(frame[fold])) or FILE_SUFFIX.search(str(name))):
        pairs.insert(0, (str(name), str(fold)))  # there was no header
    return pairs


def _from_rounds(rounds: list[Mapping[str, list[str]]]) -> Pairs:
    """Cross-validation as (train, val) lists: an image's fold is the round that validates on it."""
    if len(rounds) == 1:
        return [(name, part) for part, names in rounds[0].items() for name in names]
    pairs = [(name, str(k)) for k, lists in enumerate(rounds) for name in lists["val"]]
    for k, lists in enumerate(rounds):
        pairs += [(name, f"train of {k}") for name in set(lists["train"]) & set(lists["val"])]
    validated = {name for name, _ in pairs}
    trained = dict.fromkeys(name for lists in rounds for name in lists["train"])
    return pairs + [(name, "train") for name in trained if name not in validated]


def _from_json(path: Path) -> Pairs:
    try:
        content = json.loads(read_text(path))
        if isinstance(content, list):
            return [(str(name), fold) for name, fold in _from_rounds(content)]
        if content.get("format") == "wdes-result":
            return _from_mapping(dict(zip(content["ids"], content["folds"], strict=True)))
        return _from_mapping(content)
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise WdesError(
            f"{path} is not a split ({error!r}). Give nnU-Net's list of train and val lists, "
            "or an object from part names to lists of ids."
        ) from error


def _from_mapping(split: Mapping[Any, Any]) -> Pairs:
    if all(pd.api.types.is_list_like(value) for value in split.values()):
        return [(str(name), str(part)) for part, names in split.items() for name in names]
    return pairs_of(pd.Series(split, dtype=object))


def _from_lists(folder: Path) -> Pairs:
    files = [file for file in list_files(folder) if file.suffix.lower() in (".txt", ".lst")]
    files = [file for file in files if file.parent == folder] or [
        file for file in files if file.parent.name == "Segmentation"
    ]
    if any(file.stem.lower() in PART_FOLDERS for file in files):
        files = [file for file in files if file.stem.lower() in PART_FOLDERS]
    if not files:
        raise WdesError(f"{folder} holds no list. Give a .txt file a part, with an id a line.")
    return [pair for file in files for pair in _from_list(file)]


def _from_list(file: Path) -> Pairs:
    return [(line.strip(), file.stem) for line in read_text(file).split("\n") if line.strip()]


def pairs_of(split: Any, ids: Sequence[str] = ()) -> Pairs:
    """A split as (name, fold) pairs. A bare sequence of folds goes with `ids` by position."""
    split = getattr(split, "assignment", split)
    if isinstance(split, str | os.PathLike):
        path = Path(split)
        if path.is_dir():
            return _from_lists(path)
        if path.suffix.lower() == ".json":
            return _from_json(path)
        if path.suffix.lower() == ".txt" and path.stem.lower() in PART_FOLDERS:
            return _from_list(path)
        return _from_frame(read_table(path), path)
    if isinstance(split, pd.DataFrame):
        return _from_frame(split.reset_index() if split.shape[1] == 1 else split, "the split")
    if isinstance(split, Mapping):
        return _from_mapping(split)
    if isinstance(split, pd.Series) and not (ids and by_position(split.index, ids)):
        return list(zip(as_text(split.index), as_text(split), strict=True))
    if not pd.api.types.is_list_like(split) or len(split) != len(ids):
        raise WdesError(
            f"A split is a file, a mapping from id to fold, or a fold for each of the "
            f"{len(ids):,} images."
        )
    return list(zip(ids, as_text(pd.Series(list(split))), strict=True))


def by_position(index: pd.Index, ids: Sequence[str]) -> bool:
    """Whether a pandas index is only row numbers that name none of these images."""
    plain = index.equals(pd.RangeIndex(len(ids))) and index.name is None
    return plain and not all(name.isdigit() for name in ids)


def match_ids(names: Iterable[str], ids: Sequence[str]) -> list[int]:
    """Each name's row, or -1. A name may be a file's path: folders and a suffix are let go."""
    rows = {name: row for row, name in enumerate(ids)}
    tails: dict[str, int] = {}

    def find(name: str) -> int:
        if name in rows:
            return rows[name]
        if not tails:
            for row, known in enumerate(ids):
                tail = FILE_SUFFIX.sub("", known).rpartition("/")[2]
                tails[tail] = -1 if tail in tails else row
        steps = FILE_SUFFIX.sub("", name).replace("\\", "/").split("/")
        for start in range(len(steps)):
            if (rest := "/".join(steps[start:])) in rows:
                return rows[rest]
        return tails.get(steps[0], -1) if len(steps) == 1 else -1

    return [find(name) for name in names]
