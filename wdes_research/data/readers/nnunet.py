"""nnU-Net's raw datasets, and the Medical Segmentation Decathlon's."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, is_label, read_legend
from wdes_research.data.layout import Item, Layout
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.documents import read_json
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.readers.known import known_layout_rank, rasters_in
from wdes_research.data.readers.masks import read_masks
from wdes_research.data.readers.source import READERS, Source, sniff
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError


def _has_regions(labels: Any) -> bool:
    """Whether the "labels" of a dataset.json give some name several labels."""
    values = labels.values() if isinstance(labels, dict) else ()
    return any(isinstance(value, list) and len(value) != 1 for value in values)


def regions_of(layout: Layout | None) -> dict[str, list[int]]:
    """The labels of each region, with the background as one. Empty for any other dataset."""
    if layout is None or layout.format != "nnunet" or layout.description is None:
        return {}
    labels = read_json(layout.description, ReadOptions()).get("labels")
    if not _has_regions(labels):
        return {}
    return {
        name: [int(label) for label in as_list(value) if is_label(label)]
        for name, value in labels.items()
        if name != "ignore"
    }


def _names(labels: Any) -> tuple[Legend | None, list[int]]:
    """The labels' names, and the void label if there are no names to mark it with."""
    if not isinstance(labels, dict):
        return None, []
    if _has_regions(labels):  # regions overlap, so they name no single label
        return Legend(), [int(label) for label in as_list(labels.get("ignore")) if is_label(label)]
    plain = {key: value[0] if isinstance(value, list) else value for key, value in labels.items()}
    if all(map(is_label, plain.values())):  # version 2 maps names, which may be numbers, to labels
        names = {int(label): name for name, label in plain.items()}
    else:
        names = read_legend(plain).names
    return Legend(
        {label: "void" if name == "ignore" else name for label, name in names.items()}
    ), []


def _cases(cases: Any, root: Path) -> list[Item]:
    """Those that `dataset.json` lists under "dataset", wherever their files lie."""

    def place(path: str) -> Path:
        return Path(os.path.normpath(root / os.path.expandvars(path)))

    try:
        return [
            Item(name, "", (place(case["label"]),), tuple(map(place, case["images"])), name)
            for name, case in cases.items()
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise WdesError(
            f"In {root / 'dataset.json'}, each case under 'dataset' needs a label and a list of "
            "images. Correct it."
        ) from error


def _voxel(mask: Path, options: ReadOptions) -> float | None:
    """A TIFF volume has its spacing in a file beside it."""
    path = mask.with_suffix(".json")
    if not path.is_file():
        return None
    try:
        return math.prod(map(float, read_json(path, options)["spacing"])) or None
    except (KeyError, TypeError, ValueError) as error:
        raise WdesError(f'{path} gives no spacing. Write {{"spacing": [z, y, x]}}.') from error


def _count(source: Source, masks: list[Path], are_stacks: bool) -> list[Reading]:
    readings = source.count_masks(masks)
    if are_stacks:
        for mask, reading in zip(masks, readings, strict=True):
            reading.voxel = _voxel(mask, source.options)
    return readings


def _root(source: Source, masks: list[Path]) -> Path:
    """The folder that holds labelsTr."""
    if not masks:
        return source.folder
    is_current_folder = masks[0].parent == Path()
    first = masks[0].absolute() if is_current_folder else masks[0]
    return first.parent.parent


def _is_nnunet(source: Source) -> bool:
    description = source.path / "dataset.json"
    keys = '"dataset"', '"file_ending"'
    lists_cases = description.is_file() and all(key in sniff(description) for key in keys)
    return lists_cases or bool(rasters_in(source, "labelsTr"))


@READERS.builtin("nnunet", takes=("classes",), detect=_is_nnunet, rank=known_layout_rank)
def _nnunet(source: Source) -> Dataset:
    """nnU-Net and the Medical Segmentation Decathlon: labelsTr/ with dataset.json."""
    notes = ["the nnU-Net or Decathlon layout"]
    masks = rasters_in(source, "labelsTr")
    root = _root(source, masks)
    path = root / "dataset.json"
    content = read_json(path, source.options) if path.is_file() else None
    if not isinstance(content, dict):
        content = {}
    description = path.absolute() if content else None

    format_names, void = _names(content.get("labels"))
    legend = source.legend(notes, format_names)
    if test_masks := rasters_in(source, "labelsTs"):
        source.pass_over(test_masks, "nnU-Net does not train on labelsTs")
        notes.append("labelsTs is left out")
    ending = str(content.get("file_ending", ""))
    are_stacks = ending.lower() in (".tif", ".tiff")
    if are_stacks and source.options.channel is None:  # three slices look like three colours
        source = replace(source, options=replace(source.options, channel="slices"))

    if "dataset" in content:
        items = _cases(content["dataset"], root)
        readings = _count(source, [item.labels[0] for item in items], are_stacks)
        ids = [item.stem for item in items]
        return source.dataset(notes, readings, ids, items, legend, void, description=description)
    photos = rasters_in(source, "imagesTr")
    if any(mask.name.endswith(ending) for mask in masks):
        masks = [mask for mask in masks if mask.name.endswith(ending)]
        photos = [photo for photo in photos if photo.name.endswith(ending)]
    readings = _count(source, masks, are_stacks)
    return read_masks(
        source, notes, masks, photos, legend, void=void, readings=readings, description=description
    )
