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
    """The names in a list file. If every line holds an image and its mask, the images' names."""
    names = [line.strip() for line in read_text(file).split("\n") if line.strip()]
    if all(map(_is_pair_of_files, names)):
        return [line.split()[0] for line in names]
    return names


def _is_pair_of_files(line: str) -> bool:
    words = line.split()
    return len(words) == 2 and all(map(RASTER.search, words))


class LeftOut(NamedTuple):
    """The key under which `Lists` holds a part's buffer: the images left out of its training."""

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
        if not isinstance(entries, list):
            continue
        for entry in entries:
            if isinstance(entry, str):
                entry = {"image": entry}
            name = entry.get("label") or entry["image"]
            part = str(entry.get("fold", MONAI.get(key, key)))
            parts.setdefault(part, []).append(name if isinstance(name, str) else name[0])
    return parts


def from_json(path: Path, content: Any = None) -> Mapping[Any, Any]:
    """Lists by part, or a fold by id: from nnU-Net, MONAI, one part's COCO file, or our result."""
    if content is None:
        content = read_json(path, ReadOptions())
    try:
        if isinstance(content, list):
            test = path.with_name("test.txt")
            rounds = [lists for k, lists in enumerate(content) if lists not in content[:k]]
            parts = from_rounds({str(k): lists for k, lists in enumerate(rounds)})
            if test.exists():
                parts["test"] = lines(test)
            return parts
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
    labels = [
        file for file in everything if file.relative_to(folder).parts[0] in ("masks", "labels")
    ]
    cases = [
        parent.parent
        for file in labels
        for parent in file.parents[:2]
        if parent.name == "segmentations"
    ]
    # A label file that is no image, such as YOLO's, is named without its suffix.
    label_names = [file if RASTER.search(file.name) else file.with_suffix("") for file in labels]
    listed = cases or [*photos, *label_names] or files
    paths = [file.relative_to(folder).as_posix() for file in listed]
    names = [re.sub("^(images|masks|labels)/", "", path) for path in paths]
    return list(dict.fromkeys(names))


def _yolo_part(entry: str, path: Path, root: str) -> list[str]:
    """The photos of one entry in a YOLO description: a folder, a list file or a photo.

    Ultralytics gives entries relative to `root`, and Roboflow relative to the YAML file.
    """
    bases = [path.parent / root, path.parent]
    places = [base / spelling for spelling in (entry, entry.removeprefix("../")) for base in bases]
    place = next(filter(Path.exists, places), path.parent / entry)
    if place.is_dir():
        return [
            file.absolute().as_posix() for file in list_files(place) if YOLO_PHOTO.search(file.name)
        ]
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
    for key, listed in lists.items():
        if listed and not isinstance(listed[0], str) and part_of((key,)):
            raise WdesError(f"In {path}, a part must be a path or a list of names. Correct it.")
    if "train" in lists and not content.keys() & {"names", "nc", "path"}:
        names = [str(name) for listed in lists.values() for name in listed]
        if not any((path.parent / name).is_dir() or name.endswith(".txt") for name in names[:99]):
            return {part: list(map(str, listed)) for part, listed in lists.items()}
    content.setdefault("val", content.get("validation", []))
    parts: Lists = {}
    for part in ("train", "val", "test"):
        given = content.get(part, [])
        entries = [given] if isinstance(given, str) else given
        for entry in entries:
            photos = _yolo_part(str(entry), path, str(content.get("path", "")))
            parts.setdefault(part, []).extend(photos)
    return parts


def _parts_in(folder: Path) -> Lists:
    for name in ("splits_final.json", "datalist.json"):
        if (folder / name).is_file():
            return dict(from_json(folder / name))
    for inner in ("ImageSets/Segmentation", "Segmentation", "ImageSets/Main"):
        if (folder / inner).is_dir():
            folder = folder / inner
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
    parts = _parts_in(folder)
    folds = [
        path for path in (*folder.glob("fold[0-9]*/"), *folder.glob("fold_*/")) if path.is_dir()
    ]
    folds.sort(key=lambda path: (len(path.name), path.name))
    names = [re.sub("^fold_?", "", fold.name) for fold in folds]
    rounds = list(map(_parts_in, folds))
    if rounds and all("train" in lists and "val" in lists for lists in rounds):
        if all(map(str.isdecimal, names)):
            names = [str(k) for k in range(len(names))]
        parts = {**from_rounds(dict(zip(names, rounds, strict=True))), **parts}
    else:
        parts |= {name: _names_in(fold) for name, fold in zip(names, folds, strict=True)}
    if not any(parts.values()):
        raise WdesError(f"{folder} holds no split. Give a .txt file of ids for each part.")
    return parts


def is_list(path: Path) -> bool:
    """Whether a file is the list of the one part that it is named after."""
    named = path.suffix.lower() == ".txt" and bool(part_of((path.stem,)))
    return named and not re.match(rb'id,"?fold', read_bytes(path))
