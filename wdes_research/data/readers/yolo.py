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
    """A photo's label file by Ultralytics' rule: the last `images` folder becomes `labels`.

    If the path has no such folder, the label file lies beside the photo.
    """
    steps = list(photo.with_suffix(suffix).parts)
    for depth in reversed(range(len(steps) - 1)):
        if steps[depth] == "images":
            steps[depth] = folder
            break
    return Path(*steps)


def _label_files(source: Source) -> list[Path]:
    files = [file for file in source.ending(".txt") if file.stem.lower() not in LEGENDS]
    return [file for file in files if "labels" in source.steps(file)[:-1]]


def _photos(source: Source) -> list[Path]:
    return [file for file in source.files if YOLO_PHOTO.search(file.name)]


def _has_labels_and_images(source: Source) -> bool:
    """Whether labels/ lies beside images/."""
    labelled = bool(_label_files(source))
    return labelled and any("images" in source.steps(file)[:-1] for file in _photos(source))


def _darknet_folders(source: Source) -> set[Path]:
    """The folders in which text files of rows lie beside their photos, as Darknet has them."""
    files = [file for file in source.samples(".txt") if file.parent in source.by_folder]
    files = [file for file in files if ROW.match(sniff(file)[:400].partition("\n")[0] + " ")]
    names = {photo.with_suffix(".txt") for photo in _photos(source)} if files else set()
    return {file.parent for file in files if file in names}


def _semantic_descriptions(source: Source) -> list[Path]:
    return [file for file in source.ending(*YAML) if re.search(r"(?m)^masks_dir:", sniff(file))]


def _is_yolo(source: Source) -> bool:
    if source.path.is_file():
        return source.path.suffix.lower() in YAML
    if not source.rasters and (source.path / "data.yaml").is_file():  # as in an export
        return True
    return bool(
        _has_labels_and_images(source)
        or _semantic_descriptions(source)
        or (_darknet_folders(source) and not has_masks(source))
    )


def _rank(source: Source) -> float:
    if source.path.is_dir() and _semantic_descriptions(source):
        return SPECIFIC
    if source.path.is_file() or _has_labels_and_images(source) or not source.rasters:
        return LABELLED
    return BOXED


def _description(source: Source) -> tuple[Path | None, dict[str, Any]]:
    """The YAML file that describes the dataset, and those of its keys that have a value."""
    descriptions = {}
    for file in source.ending(*YAML):
        content = read_yaml(file, source.options)
        if isinstance(content, dict) and content.keys() & {"names", "nc", "train"}:
            descriptions[file] = {key: value for key, value in content.items() if value not in NULL}
    named = {file: content["names"] for file, content in descriptions.items() if "names" in content}
    for file, names in named.items():
        listed = names.values() if isinstance(names, dict) else names
        if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
            raise WdesError(f"In {file}, names must be a list of names, or map numbers to names.")
        if descriptions[file].get("nc", str(len(names))) != str(len(names)):
            warn(f"{file} has {len(names)} names, but another nc. Ultralytics will refuse it.")
    if len({str(read_legend(names)) for names in named.values()}) > 1:
        raise WdesError(f"{listing(named)} name the classes differently. Give one as the source.")
    chosen = next(iter(named or descriptions), None)
    return chosen, descriptions[chosen] if chosen else {}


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
    stated = source.folder / path  # often a path on another machine, which does not exist here
    root = Path(os.path.abspath(stated if stated.is_dir() else source.folder))  # noqa: PTH100
    photos = {Path(os.path.normpath(root / name)) for name in names if YOLO_PHOTO.search(name)}
    if not photos or not all(map(Path.is_file, photos)):
        narrowed = replace(source, path=root)
        inside = [file for file in _photos(narrowed) if "images" in narrowed.steps(file)[:-1]]
        return narrowed, _only_listed(narrowed, inside or _photos(narrowed), names, notes)
    folders = {file.parent for photo in photos for file in (photo, _label_of(photo, folder))}
    if all(place.is_relative_to(root) for place in folders):
        narrowed = replace(source, path=root)
    else:
        files = {file for place in folders if place.is_dir() for file in list_files(place)}
        narrowed = source.with_files(Path(os.path.commonpath(list(folders))), sorted(files))
    others = [
        photo
        for photo in _photos(narrowed)
        if photo not in photos and "images" in narrowed.steps(photo)[:-1]
    ]
    _report_unlisted(narrowed, others, notes)
    return narrowed, sorted(photos, key=lambda photo: (photo.parts[:-1], photo.name))


def _report_unlisted(source: Source, photos: list[Path], notes: list[str]) -> None:
    what = "images that the YAML file does not list, left out"
    source.report(notes, what, photos, "To use them, list them there")


def _only_listed(
    source: Source, photos: list[Path], names: list[str], notes: list[str]
) -> list[Path]:
    """The photos that the YAML file lists, since it may leave out others on purpose."""
    ids = ["/".join(source.steps(photo)) for photo in photos]
    paths = [(photo.absolute().as_posix(), row) for row, photo in enumerate(photos)]
    rows = set(match_names(names, ids, paths))
    if max(rows, default=-1) < 0:
        return photos
    others = [photo for row, photo in enumerate(photos) if row not in rows]
    _report_unlisted(source, others, notes)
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
            Job(str(photos[row]), paint_yolo, photos[row], (labels[row], keypoints, outlined))
            for row in rows
        ]
        return source.count(jobs)

    readings = count(range(len(photos)), False)
    # In a dataset of polygons, files with only boxes are counted again as polygons are drawn.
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


def _semantic_masks(
    source: Source, photos: list[Path], folder: str, notes: list[str]
) -> dict[Path, Path]:
    """The PNG mask of each photo that has one. The other photos are reported."""
    expected = {photo: _label_of(photo, folder, ".png") for photo in photos}
    masks = {photo: mask for photo, mask in expected.items() if mask.is_file() and mask != photo}
    lone = sorted(expected.keys() - masks.keys())
    source.report(notes, "images without a mask, left out", lone, "Add any that is missing")
    return masks


def _photos_in_folder(source: Source) -> list[Path]:
    """The photos below `images/`, or else those that have their text files beside them."""
    folders = set() if _has_labels_and_images(source) else _darknet_folders(source)
    if folders:
        return [photo for photo in _photos(source) if photo.parent in folders]
    return [photo for photo in _photos(source) if "images" in source.steps(photo)[:-1]]


def _numbered_legend(readings: list[Reading], void: list[int], stated_count: Any) -> Legend:
    """For a dataset without names: a class for every number up to the highest in use or in `nc`."""
    used = {label for reading in readings for label in reading.tally if isinstance(label, int)}
    stated = int(stated_count) if is_label(stated_count) else 0
    highest = max([0, stated - 1, *used.difference(void)])
    return Legend({label: str(label) for label in range(min(highest, 9999) + 1)})


@READERS.builtin("yolo", takes=("classes", "overlap"), detect=_is_yolo, rank=_rank)
def _yolo(source: Source) -> Dataset:
    """Ultralytics: a text file of polygons or boxes per image, or the masks of masks_dir."""
    if (
        source.path.is_dir()
        and (_semantic_descriptions(source) or not _photos(source))
        and _is_yolo(source)
    ):
        source = replace(
            source, path=(_semantic_descriptions(source) or [source.path / "data.yaml"])[0]
        )
    file, description = _description(source)
    notes = ["YOLO segmentation"]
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
        photos = _photos_in_folder(source)
    if not photos:
        raise WdesError(
            f"{source.name} has no images/ folder, and YOLO labels lack the image size. "
            "Give the folder that holds both the images and the labels."
        )
    format_names = read_legend(description["names"]) if "names" in description else None
    legend = source.legend(notes, format_names)
    void = []
    if folder is None and (source.folder / "masks").is_dir() and not _label_files(source):
        folder = "masks"  # Ultralytics' default
    labels: list[Any]
    if folder is None:
        labels, readings = _shapes(source, photos, _keypoints(file, description), notes)
    else:
        notes[0] = "YOLO semantic masks, where 255 is void"
        void = [VOID]
        masks = _semantic_masks(source, photos, str(folder), notes)
        photos = [photo for photo in photos if photo in masks]
        labels = [masks[photo] for photo in photos]
        mapping = _mapping(file, description.get("label_mapping", {}))
        readings = source.count_masks(labels)
        if mapping:
            readings = [
                rekeyed(reading, lambda value: mapping.get(value, value), reading.colour)
                for reading in readings
            ]
        elif len(legend.names) == 1:  # with one class name, the masks are binary
            legend = Legend({0: "background", 1: legend.names.get(0, "1")})
            void = []
    paths = [source.steps(photo) for photo in photos]
    items = [
        Item("/".join(stem), part_of(path[:-1]), (label,) if label else (), (photo,))
        for stem, path, label, photo in zip(below_role(paths), paths, labels, photos, strict=True)
    ]
    if not legend.names:
        legend = _numbered_legend(readings, void, description.get("nc"))
    return source.dataset(notes, readings, make_ids(paths, photos), items, legend, void, **about)
