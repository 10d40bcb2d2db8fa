"""YOLO segmentation: images/ beside labels/, with a YAML file of names."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, read_legend
from wdes_research.data.layout import Item
from wdes_research.data.matching import match_names
from wdes_research.data.paths import below_role, make_ids, part_of
from wdes_research.data.pixels.documents import read_yaml
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import BOXES, POLYGONS, paint_yolo
from wdes_research.data.readers.source import LABELLED, LEGENDS, READERS, Source
from wdes_research.data.splits.lists import from_yaml
from wdes_research.errors import WdesError, listing, warn

YAML = (".yaml", ".yml")


def _label_files(source: Source) -> list[Path]:
    files = [file for file in source.ending(".txt") if file.stem.lower() not in LEGENDS]
    return [file for file in files if "labels" in source.steps(file)[:-1]]


def _is_yolo(source: Source) -> bool:
    if source.path.is_file():
        return source.path.suffix.lower() in YAML
    if not source.rasters:  # as in an export
        return (source.path / "data.yaml").is_file()
    return bool(_label_files(source)) and any(
        "images" in source.steps(f)[:-1] for f in source.rasters
    )


def _label_of(photo: Path) -> Path:
    """Ultralytics' rule: the last `images` folder becomes `labels`."""
    steps = list(photo.with_suffix(".txt").parts)
    steps[len(steps) - 1 - steps[::-1].index("images")] = "labels"
    return Path(*steps)


def _description(source: Source) -> dict[str, object]:
    contents = {file: read_yaml(file, source.options) for file in source.ending(*YAML)}
    found = {file: c for file, c in contents.items() if isinstance(c, dict) and "names" in c}
    for file, content in found.items():
        names = content["names"]
        listed = names.values() if isinstance(names, dict) else names
        if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
            raise WdesError(f"In {file}, names must be a list of names, or map numbers to names.")
    if len({str(read_legend(content["names"])) for content in found.values()}) > 1:
        raise WdesError(f"{listing(found)} name the classes differently. Give one as the source.")
    return next(iter(found.values()), {})


def _listed(file: Path) -> list[str]:
    try:
        return list(chain(*from_yaml(file).values()))
    except WdesError as error:
        warn(f"The parts that {file} lists are passed over, and its folders are used. {error}")
        return []


def _home(source: Source, path: str, names: list[str]) -> Source:
    """The dataset that a YAML file describes: at its `path`, beside it, or where its lists lead."""
    stated = source.folder / path  # often that of another machine
    home = replace(source, path=stated if stated.is_dir() else source.folder)
    if home.rasters and _is_yolo(home):
        return home
    listed = [Path(home.path, name).absolute() for name in names]
    labels = {_label_of(photo).parent for photo in listed if "images" in photo.parts[:-1]}
    if not labels or not all(photo.is_file() for photo in listed):
        return home
    return replace(source, path=Path(os.path.commonpath([*listed, *labels])))


def _only_listed(
    source: Source, photos: list[Path], names: list[str], notes: list[str]
) -> list[Path]:
    """An image that the YAML file leaves out may have been left out on purpose."""
    ids = ["/".join(source.steps(photo)) for photo in photos]
    paths = [(photo.absolute().as_posix(), row) for row, photo in enumerate(photos)]
    rows = set(match_names(names, ids, paths))
    if max(rows, default=-1) < 0:
        return photos
    others = [photo.name for row, photo in enumerate(photos) if row not in rows]
    source.report(notes, "images that the YAML file does not list, left out", others)
    return [photo for row, photo in enumerate(photos) if row in rows]


@READERS.builtin("yolo", detect=_is_yolo, rank=lambda source: LABELLED)
def _yolo(source: Source) -> Dataset:
    """YOLO segmentation: a text file of polygons an image."""
    if source.path.is_dir() and not source.rasters and _is_yolo(source):
        source = replace(source, path=source.path / "data.yaml")
    description, notes = _description(source), ["YOLO segmentation"]
    listed = _listed(source.path) if source.path.is_file() and "train" in description else []
    lists = source.path.absolute() if listed else None
    if source.path.is_file():
        source = _home(source, str(description.get("path", "")), listed)
    legend = source.legend(notes, read_legend(description["names"]) if description else None)
    photos = [file for file in source.rasters if "images" in source.steps(file)[:-1]]
    if not photos:
        raise WdesError(
            f"{source.path} has no images/ folder, and YOLO labels lack the image size. "
            "Give the folder that holds both the images and the labels."
        )
    present = set(_label_files(source))
    lone = sorted(file.name for file in present - set(map(_label_of, photos)))
    photos = _only_listed(source, photos, listed, notes)
    wanted = list(map(_label_of, photos))
    source.report(notes, "labels without an image, left out", lone)
    blank = [
        photo.name for photo, label in zip(photos, wanted, strict=True) if label not in present
    ]
    source.report(notes, "images without a label file, kept as background", blank)
    labels = [label if label in present else None for label in wanted]
    readings = source.count(
        [Job(str(p), paint_yolo, p, (own,)) for p, own in zip(photos, labels, strict=True)]
    )
    kinds = {remark for reading in readings for remark in reading.remarks}
    if POLYGONS not in kinds and BOXES in kinds:
        raise WdesError(f"{source.path} has boxes but no polygon. Export it for segmentation.")
    for reading in readings:
        reading.remarks = [remark for remark in reading.remarks if remark == BOXES]
    paths = [source.steps(photo) for photo in photos]
    items = [
        Item("/".join(stem), part_of(path[:-1]), (label,) if label else (), (photo,))
        for stem, path, label, photo in zip(below_role(paths), paths, labels, photos, strict=True)
    ]
    used = [label for reading in readings for label in reading.tally if isinstance(label, int)]
    legend = (
        legend
        if legend.names
        else Legend({n: str(n) for n in range(min(max(used, default=0), 9999) + 1)})
    )
    data = source.dataset(notes, readings, make_ids(paths, photos), items, legend)
    layout = data.origin.layout
    return replace(
        data, origin=replace(data.origin, layout=layout and replace(layout, lists=lists))
    )
