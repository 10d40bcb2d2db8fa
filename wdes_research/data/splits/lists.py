"""Splits in the files that trainers read."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wdes_research._utils.inputs import note_read
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import PART_FOLDERS, RASTER, YOLO_PHOTO, list_files, part_of
from wdes_research.data.pixels.documents import coco_name, read_json, read_yaml
from wdes_research.data.text import read_bytes, read_text
from wdes_research.errors import WdesError

Lists = dict[Any, list[str]]
NULL = ("", "~", "null", "Null", "NULL")  # YAML is read as text
AUGMENTED = re.compile(r"(train_?)?aug")
MONAI = {"training": "train", "validation": "val", "testing": "test", "test": "test"}
NO_PARTS = re.compile(
    r"(?i)trainval|train_?aug|all|readme.*|licen[cs]e|.*classes|class_names|labels?.*"
)


def lines(file: Path) -> list[str]:
    """The names in a list file. Of a line with an image and its mask, the first."""
    names = [line.strip() for line in read_text(file).split("\n") if line.strip()]
    paired = all(
        len(words := line.split()) == 2 and all(map(RASTER.search, words)) for line in names
    )
    return [line.split()[0] for line in names] if paired else names


class LeftOut(NamedTuple):
    """The key of the images that a fold's round leaves out of training: its buffer."""

    name: str
    is_fold: bool = True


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
    if "test" not in rounds:  # no round trains on the buffer of a test part
        parts[LeftOut("test", False)] = sorted(validated.difference(trained))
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
            rounds = [lists for k, lists in enumerate(content) if lists not in content[:k]]
            return {
                **from_rounds({str(k): lists for k, lists in enumerate(rounds)}),
                **({"test": lines(test)} if test.exists() else {}),
            }
        if content.get("format") == "wdes-result":
            return dict(zip(content["ids"], content["folds"], strict=True))
        if "images" in content and "categories" in content:
            return {path.stem: list(map(coco_name, content["images"]))}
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
    cases = [
        parent.parent
        for file in labels
        for parent in file.parents[:2]
        if parent.name == "segmentations"
    ]
    listed = (
        cases
        or [*photos, *(f if RASTER.search(f.name) else f.with_suffix("") for f in labels)]
        or files
    )
    return list(
        dict.fromkeys(
            re.sub("^(images|masks|labels)/", "", f.relative_to(folder).as_posix()) for f in listed
        )
    )


def _yolo_part(entry: str, path: Path, root: str) -> list[str]:
    """The photos of a folder or a list. Ultralytics looks under `path`, and Roboflow beside."""
    homes = [path.parent / root, path.parent]
    places = [home / spelling for spelling in (entry, entry.removeprefix("../")) for home in homes]
    place = next(filter(Path.exists, places), path.parent / entry)
    if place.is_dir():
        return [f.absolute().as_posix() for f in list_files(place) if YOLO_PHOTO.search(f.name)]
    if YOLO_PHOTO.search(entry):
        return [entry]
    folder = place.parent.absolute()
    return [(folder / name).as_posix() if name[:2] == "./" else name for name in lines(place)]


def from_yaml(path: Path) -> Lists:
    """The parts of a YOLO dataset, as list files or folders; or a list of ids for each part."""
    content = read_yaml(path, ReadOptions())
    if not isinstance(content, dict) or "train" not in content:
        raise WdesError(f"{path} has no part called 'train'. Give another split.")
    content = {key: value for key, value in content.items() if value not in NULL}
    lists = {key: value for key, value in content.items() if isinstance(value, list)}
    if not all(
        isinstance(name, str)
        for key in lists.keys() - {"names"}
        for name in lists[key][:1]
        if part_of((key,))
    ):
        raise WdesError(f"In {path}, a part must be a path or a list of names. Correct it.")
    if "train" in lists and not content.keys() & {"names", "nc", "path"}:
        names = [str(name) for listed in lists.values() for name in listed]
        if not any((path.parent / name).is_dir() or name.endswith(".txt") for name in names[:99]):
            return {part: list(map(str, listed)) for part, listed in lists.items()}
    content.setdefault("val", content.get("validation", []))
    parts: Lists = {}
    for part in ("train", "val", "test"):
        given = content.get(part, [])
        for entry in map(str, [given] if isinstance(given, str) else given):
            parts.setdefault(part, []).extend(_yolo_part(entry, path, str(content.get("path", ""))))
    return parts


def _parts_in(folder: Path) -> Lists:
    for name in ("splits_final.json", "datalist.json"):
        if (folder / name).is_file():
            return dict(from_json(folder / name))
    for inner in ("ImageSets/Segmentation", "Segmentation", "ImageSets/Main"):
        folder = folder / inner if (folder / inner).is_dir() else folder
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = [path for path in entries if path.is_file() and not NO_PARTS.fullmatch(path.stem)]
    # Beside its parts, VOC's Main has a list for each class.
    files = [file for file in files if folder.name != "Main" or file.stem in PART_FOLDERS]
    if lists := [file for file in files if file.suffix.lower() in (".txt", ".lst")]:
        parts = {file.stem: lines(file) for file in lists if not AUGMENTED.fullmatch(file.stem)}
        root = folder.absolute().parent.parent
        if (root / "SegmentationClassAug").is_dir() or not (root / "SegmentationClass").is_dir():
            for file in filter(lambda file: AUGMENTED.fullmatch(file.stem), entries):
                parts["train"] = list(dict.fromkeys([*parts.get("train", ()), *lines(file)]))
        return parts
    if documents := [file for file in files if file.suffix.lower() == ".json"]:
        return {part: names for file in documents for part, names in from_json(file).items()}
    folders = [
        path
        for path in entries
        if path.is_dir() and not re.fullmatch(r"fold\d+|(fold|inner)_.+", path.name)
    ]
    return {path.name: _names_in(path) for path in folders}


def from_folder(folder: Path) -> Lists:
    """A list, COCO file or folder per part; or such a set in each of `fold0/`, `fold1/`, ..."""
    parts, fold_folders = _parts_in(folder), [*folder.glob("fold[0-9]*/"), *folder.glob("fold_*/")]
    folds = [
        fold for fold in sorted(fold_folders, key=lambda p: (len(p.name), p.name)) if fold.is_dir()
    ]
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
        raise WdesError(f"{folder} holds no split. Give a .txt file of ids for each part.")
    return parts


def is_list(path: Path) -> bool:
    """Whether a file is the list of the one part that it is named after."""
    named = path.suffix.lower() == ".txt" and bool(part_of((path.stem,)))
    return named and not re.match(rb'id,"?fold', read_bytes(path))
