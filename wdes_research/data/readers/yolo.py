"""Ultralytics' datasets: polygons, boxes or masks, with a YAML file that says where they are."""

import math
import os
import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from wdes_research.data.aliases import match_names
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, is_label, read_legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import LEGENDS, YOLO_PHOTO, below_role, list_files, make_ids, part_of
from wdes_research.data.pixels.documents import read_yaml
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.reading import Reading, rekeyed
from wdes_research.data.pixels.shapes import BOXES, POLYGONS, paint_yolo
from wdes_research.data.readers.roles import has_masks
from wdes_research.data.readers.source import (
    BOXED,
    LABELLED,
    READERS,
    SPECIFIC,
    UNLABELLED,
    Source,
    sniff,
)
from wdes_research.data.splits.lists import NULL, from_yaml
from wdes_research.errors import WdesError, listing, warn

YAML = (".yaml", ".yml")
ROW = re.compile(r"\s*\d+([ \t]+[01]?\.?\d*(e-\d+)?){4,}\s")
VOID = 255


def _label_of(photo: Path, folder: str = "labels", suffix: str = ".txt") -> Path:
    """Ultralytics' rule: the last `images` folder becomes `labels`. Without one, it lies beside."""
    steps = list(photo.with_suffix(suffix).parts)
    if "images" in steps[:-1]:
        steps[len(steps) - 2 - steps[-2::-1].index("images")] = folder
    return Path(*steps)


def _label_files(source: Source) -> list[Path]:
    files = [file for file in source.ending(".txt") if file.stem.lower() not in LEGENDS]
    return [file for file in files if "labels" in source.steps(file)[:-1]]


def _photos(source: Source) -> list[Path]:
    return [file for file in source.files if YOLO_PHOTO.search(file.name)]


def _in_folders(source: Source) -> bool:
    """Whether labels/ lies beside images/."""
    labelled = bool(_label_files(source))
    return labelled and any("images" in source.steps(file)[:-1] for file in _photos(source))


def _beside(source: Source) -> set[Path]:
    """The folders in which text files of rows lie beside their photos, as Darknet has them."""
    files = [file for file in source.samples(".txt") if file.parent in source.by_folder]
    files = [file for file in files if ROW.match(sniff(file)[:400].partition("\n")[0] + " ")]
    names = {photo.with_suffix(".txt") for photo in _photos(source)} if files else set()
    return {file.parent for file in files if file in names}


def _semantic(source: Source) -> list[Path]:
    return [file for file in source.ending(*YAML) if re.search(r"(?m)^masks_dir:", sniff(file))]


def _is_yolo(source: Source) -> bool:
    if source.path.is_file():
        return source.path.suffix.lower() in YAML
    if not source.rasters and (source.path / "data.yaml").is_file():  # as in an export
        return True
    return bool(
        _in_folders(source) or _semantic(source) or (_beside(source) and not has_masks(source))
    )


def _rank(source: Source) -> float:
    if source.path.is_dir() and _semantic(source):
        return SPECIFIC
    return LABELLED if source.path.is_file() or _in_folders(source) or not source.rasters else BOXED


def _description(source: Source) -> tuple[Path | None, dict[str, Any]]:
    """The YAML file that describes the dataset, and those of its keys that have a value."""
    paired = {}
    for file in source.ending(*YAML):
        content = read_yaml(file, source.options)
        if isinstance(content, dict) and content.keys() & {"names", "nc", "train"}:
            paired[file] = {key: value for key, value in content.items() if value not in NULL}
    named = {file: content["names"] for file, content in paired.items() if "names" in content}
    for file, names in named.items():
        listed = names.values() if isinstance(names, dict) else names
        if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
            raise WdesError(f"In {file}, names must be a list of names, or map numbers to names.")
        if paired[file].get("nc", str(len(names))) != str(len(names)):
            warn(f"{file} has {len(names)} names, but another nc. Ultralytics will refuse it.")
    if len({str(read_legend(names)) for names in named.values()}) > 1:
        raise WdesError(f"{listing(named)} name the classes differently. Give one as the source.")
    chosen = next(iter(named or paired), None)
    return chosen, paired[chosen] if chosen else {}


def _listed(file: Path) -> list[str]:
    try:
        return list(chain(*from_yaml(file).values()))
    except WdesError as error:
        warn(f"The parts that {file} lists are passed over, and its folders are used. {error}")
        return []


def _locate(
    source: Source, path: str, names: list[str], folder: str, notes: list[str]
) -> tuple[Source, list[Path]]:
    """The dataset that a YAML file describes, and the photos of it that the file lists."""
    stated = source.folder / path  # often that of another machine
    home = Path(os.path.abspath(stated if stated.is_dir() else source.folder))  # noqa: PTH100
    photos = {Path(os.path.normpath(home / name)) for name in names if YOLO_PHOTO.search(name)}
    if not photos or not all(map(Path.is_file, photos)):
        narrowed = replace(source, path=home)
        inside = [file for file in _photos(narrowed) if "images" in narrowed.steps(file)[:-1]]
        return narrowed, _only_listed(narrowed, inside or _photos(narrowed), names, notes)
    homes = {file.parent for photo in photos for file in (photo, _label_of(photo, folder))}
    if all(place.is_relative_to(home) for place in homes):
        narrowed = replace(source, path=home)
    else:
        files = {file for place in homes if place.is_dir() for file in list_files(place)}
        narrowed = source.with_files(Path(os.path.commonpath(list(homes))), sorted(files))
    others = [
        p for p in _photos(narrowed) if p not in photos and "images" in narrowed.steps(p)[:-1]
    ]
    narrowed.report(
        notes,
        "images that the YAML file does not list, left out",
        others,
        "To use them, list them there",
    )
    return narrowed, sorted(photos, key=lambda photo: (photo.parts[:-1], photo.name))


def _only_listed(
    source: Source, photos: list[Path], names: list[str], notes: list[str]
) -> list[Path]:
    """An image that the YAML file leaves out may have been left out on purpose."""
    ids = ["/".join(source.steps(photo)) for photo in photos]
    paths = [(photo.absolute().as_posix(), row) for row, photo in enumerate(photos)]
    rows = set(match_names(names, ids, paths))
    if max(rows, default=-1) < 0:
        return photos
    others = [photo for row, photo in enumerate(photos) if row not in rows]
    source.report(
        notes,
        "images that the YAML file does not list, left out",
        others,
        "To use them, list them there",
    )
    return [photo for row, photo in enumerate(photos) if row in rows]


def _keypoints(file: Path | None, description: dict[str, Any]) -> int:
    """How many numbers follow the box in a row of a pose."""
    shape = description.get("kpt_shape", ["0"])
    if not isinstance(shape, list) or not all(map(is_label, shape)):
        raise WdesError(f"In {file}, kpt_shape must be two numbers, as in [17, 3].")
    return math.prod(map(int, shape))


def _shapes(
    source: Source, photos: list[Path], keypoints: int, notes: list[str]
) -> tuple[list[Path | None], list[Reading]]:
    """Each photo's label file, and its polygons or boxes."""
    wanted = list(map(_label_of, photos))
    labels = [label if label.is_file() else None for label in wanted]
    known = set(map(_label_of, _photos(source)))
    source.pass_over(known.intersection(source.files) - set(wanted), "its photo is left out")
    lone = [file for file in _label_files(source) if file not in known]
    source.report(notes, "labels without an image, left out", lone, "Add their photos")
    blank = [photo.name for photo, label in zip(photos, labels, strict=True) if label is None]
    source.report(notes, "images without a label file, kept as background", blank, UNLABELLED)

    def count(rows: Any, outlined: bool) -> list[Reading]:
        jobs = [
            Job(str(photos[n]), paint_yolo, photos[n], (labels[n], keypoints, outlined))
            for n in rows
        ]
        return source.count(jobs)

    readings = count(range(len(photos)), False)
    if any(POLYGONS in reading.remarks for reading in readings):
        rows = [row for row, reading in enumerate(readings) if reading.remarks == [BOXES]]
        for row, reading in zip(rows, count(rows, True), strict=True):
            readings[row] = reading
    elif any(reading.remarks for reading in readings):
        notes[0] = "YOLO poses" if keypoints else "YOLO detection"
    for reading in readings:
        reading.remarks = [remark for remark in reading.remarks if remark == BOXES]
    return labels, readings


def _mapping(file: Path | None, given: Any) -> dict[int, int]:
    """`label_mapping`, from the values in the masks to the classes."""
    try:
        ignored = (*NULL, "ignore_label")
        return {int(old): VOID if new in ignored else int(new) for old, new in given.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise WdesError(f"In {file}, label_mapping must map numbers to numbers.") from error


@READERS.builtin("yolo", takes=("classes", "overlap"), detect=_is_yolo, rank=_rank)
def _yolo(source: Source) -> Dataset:
    """Ultralytics: a text file of polygons or boxes per image, or the masks of masks_dir."""
    if source.path.is_dir() and (_semantic(source) or not _photos(source)) and _is_yolo(source):
        source = replace(source, path=(_semantic(source) or [source.path / "data.yaml"])[0])
    (file, description), notes = _description(source), ["YOLO segmentation"]
    listed = _listed(source.path) if source.path.is_file() and "train" in description else []
    about = {
        "lists": source.path.absolute() if listed else None,
        "description": file and file.absolute(),
    }
    folder = description.get("masks_dir")
    if source.path.is_file():
        where = str(description.get("path", ""))
        source, photos = _locate(source, where, listed, str(folder or "labels"), notes)
    else:
        homes = set() if _in_folders(source) else _beside(source)
        photos = [
            photo
            for photo in _photos(source)
            if (photo.parent in homes if homes else "images" in source.steps(photo)[:-1])
        ]
    if not photos:
        raise WdesError(
            f"{source.name} has no images/ folder, and YOLO labels lack the image size. "
            "Give the folder that holds both the images and the labels."
        )
    format_names = read_legend(description["names"]) if "names" in description else None
    legend, void = source.legend(notes, format_names), []
    if folder is None and (source.folder / "masks").is_dir() and not _label_files(source):
        folder = "masks"  # Ultralytics' default
    labels: list[Any]
    if folder is None:
        labels, readings = _shapes(source, photos, _keypoints(file, description), notes)
    else:
        notes[0], void = "YOLO semantic masks, where 255 is void", [VOID]
        masks = {photo: _label_of(photo, str(folder), ".png") for photo in photos}
        photos = [photo for photo, mask in masks.items() if mask.is_file() and mask != photo]
        lone = sorted(masks.keys() - set(photos))
        source.report(notes, "images without a mask, left out", lone, "Add any that is missing")
        labels, mapping = (
            [masks[photo] for photo in photos],
            _mapping(file, description.get("label_mapping", {})),
        )
        readings = source.count_masks(labels)
        if mapping:
            readings = [rekeyed(r, lambda v: mapping.get(v, v), r.colour) for r in readings]
        elif len(legend.names) == 1:  # one class is what is set in a binary mask
            legend, void = Legend({0: "background", 1: legend.names.get(0, "1")}), []
    paths = [source.steps(photo) for photo in photos]
    items = [
        Item("/".join(stem), part_of(path[:-1]), (label,) if label else (), (photo,))
        for stem, path, label, photo in zip(below_role(paths), paths, labels, photos, strict=True)
    ]
    if not legend.names:
        used = [
            k for reading in readings for k in reading.tally if isinstance(k, int) and k not in void
        ]
        stated = int(description["nc"]) if is_label(description.get("nc")) else 0
        legend = Legend({n: str(n) for n in range(min(max(*used, stated - 1, 0), 9999) + 1)})
    return source.dataset(notes, readings, make_ids(paths, photos), items, legend, void, **about)
