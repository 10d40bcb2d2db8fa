"""Splits in the files that trainers read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER, list_files, part_of
from wdes_research.data.pixels.documents import read_json, read_yaml
from wdes_research.data.text import read_bytes, read_text
from wdes_research.errors import WdesError
from wdes_research.support.inputs import note_read

Lists = dict[Any, list[str]]
MONAI = {"training": "train", "validation": "val", "testing": "test", "test": "test"}
NO_PARTS = re.compile(
    r"(?i)trainval|train_?aug|all|readme.*|licen[cs]e|.*classes|class_names|labels?.*"
)


def lines(file: Path) -> list[str]:
    """The names in a list file. Of a line with an image and its mask, the first."""
    found = [line.strip() for line in read_text(file).split("\n") if line.strip()]
    paired = all(
        len(words := line.split()) == 2 and all(map(RASTER.search, words)) for line in found
    )
    return [line.split()[0] for line in found] if paired else found


class LeftOut(NamedTuple):
    """The key of the images that a fold's round leaves out of training: its buffer."""

    name: str


def from_rounds(rounds: Mapping[str, Mapping[Any, list[str]]]) -> Lists:
    """Cross-validation as (train, val) lists: an image's fold is the round that validates on it."""
    if len(rounds) == 1:
        return dict(*rounds.values())
    parts: Lists = {k: list(lists["val"]) for k, lists in rounds.items()}
    for k, lists in rounds.items():
        parts[f"train of {k}"] = sorted(set(lists["train"]) & set(lists["val"]))
    validated = {name for names in parts.values() for name in names}
    trained = dict.fromkeys(name for lists in rounds.values() for name in lists["train"])
    tested = dict.fromkeys(name for lists in rounds.values() for name in lists.get("test", ()))
    parts.setdefault("train", []).extend(name for name in trained if name not in validated)
    parts.setdefault("test", []).extend(tested)
    for k, lists in rounds.items():
        parts[LeftOut(k)] = sorted(validated.difference(lists["train"], lists["val"]))
    return parts


def _from_monai(content: Mapping[str, Any]) -> Lists:
    parts: Lists = {}
    for key, entries in content.items():
        for entry in entries if isinstance(entries, list) else ():
            entry = {"image": entry} if isinstance(entry, str) else entry
            name = entry.get("label") or entry["image"]
            part = str(entry.get("fold", MONAI.get(key, key)))
            parts.setdefault(part, []).append(name if isinstance(name, str) else name[0])
    return parts


def from_json(path: Path, content: Any = None) -> Mapping[Any, Any]:
    """Lists by part, or a fold by id: from nnU-Net, MONAI, one part's COCO file, or our result."""
    content = read_json(path, ReadOptions()) if content is None else content
    try:
        if isinstance(content, list):
            test = path.with_name("test.txt")
            return {
                **from_rounds({str(k): own for k, own in enumerate(content)}),
                **({"test": lines(test)} if test.exists() else {}),
            }
        if content.get("format") == "wdes-result":
            return dict(zip(content["ids"], content["folds"], strict=True))
        if "images" in content and "categories" in content:
            return {path.stem: [image["file_name"] for image in content["images"]]}
        return _from_monai(content) if "training" in content else dict(content)
    except WdesError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise WdesError(
            f"{path} is not a split ({error!r}). Give nnU-Net's list of train and val lists, "
            "or an object from part names to lists of ids."
        ) from error


def _names_in(folder: Path) -> list[str]:
    """The images that a part's folder holds, as paths below it."""
    everything = list_files(folder)
    note_read(everything)
    files = [file for file in everything if RASTER.search(file.name)]
    photos = [file for file in files if file.relative_to(folder).parts[0] == "images"]
    labels = [f for f in everything if f.relative_to(folder).parts[0] in ("masks", "labels")]
    cases = [file.parent.parent for file in labels if file.parent.name == "segmentations"]
    found = (
        cases
        or [*photos, *(f if RASTER.search(f.name) else f.with_suffix("") for f in labels)]
        or files
    )
    return list(
        dict.fromkeys(
            re.sub("^(images|masks|labels)/", "", f.relative_to(folder).as_posix()) for f in found
        )
    )


def from_yaml(path: Path) -> Lists:
    """The parts of a YOLO dataset: list files or folders."""
    content = read_yaml(path, ReadOptions())
    if not isinstance(content, dict) or "train" not in content:
        raise WdesError(f"{path} is no YOLO dataset file: it has no 'train'. Give another split.")
    parts: Lists = {}
    for part in ("train", "val", "test"):
        given = content.get(part) or []
        for entry in map(str, [given] if isinstance(given, str) else given):
            # Roboflow writes "../train/images" for a folder beside the file.
            homes = [path.parent / entry, path.parent / str(content.get("path", "")) / entry]
            home = next(
                filter(Path.exists, [*homes, path.parent / entry.removeprefix("../")]), homes[0]
            )
            names = (
                [f.absolute().as_posix() for f in list_files(home)]
                if home.is_dir()
                else lines(home)
            )
            parts.setdefault(part, []).extend(names)
    return parts


def _parts_in(folder: Path) -> Lists:
    for name in ("splits_final.json", "datalist.json"):
        if (folder / name).is_file():
            return dict(from_json(folder / name))
    for inner in ("ImageSets/Segmentation", "Segmentation"):
        folder = folder / inner if (folder / inner).is_dir() else folder
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = [path for path in entries if path.is_file() and not NO_PARTS.fullmatch(path.stem)]
    if lists := [file for file in files if file.suffix.lower() in (".txt", ".lst")]:
        return {file.stem: lines(file) for file in lists}
    if documents := [file for file in files if file.suffix.lower() == ".json"]:
        return {part: names for file in documents for part, names in from_json(file).items()}
    folders = [
        path
        for path in entries
        if path.is_dir() and not re.fullmatch(r"fold\d+|(fold|inner)_.+", path.name)
    ]
    return {path.name: _names_in(path) for path in folders}


def from_folder(folder: Path) -> Lists:
    """A list, COCO file or folder a part; or such a set in each of `fold0/`, `fold1/`, ..."""
    parts, found = _parts_in(folder), [*folder.glob("fold[0-9]*/"), *folder.glob("fold_*/")]
    folds = [fold for fold in sorted(found, key=lambda p: (len(p.name), p.name)) if fold.is_dir()]
    names = [re.sub("^fold_?", "", fold.name) for fold in folds]
    rounds = list(map(_parts_in, folds))
    if all("train" in lists and "val" in lists for lists in rounds):
        numbered = map(str, range(len(names))) if all(map(str.isdecimal, names)) else names
        parts = (
            {**from_rounds(dict(zip(numbered, rounds, strict=True))), **parts} if rounds else parts
        )
    else:
        parts |= {name: _names_in(fold) for name, fold in zip(names, folds, strict=True)}
    if not any(parts.values()):
        raise WdesError(f"{folder} holds no split. Give a .txt file a part, with an id a line.")
    return parts


def is_list(path: Path) -> bool:
    """Whether a file is the list of the one part that it is named after."""
    named = path.suffix.lower() == ".txt" and bool(part_of((path.stem,)))
    return named and not re.match(rb'id,"?fold', read_bytes(path))
