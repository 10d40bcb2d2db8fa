"""nnU-Net's raw datasets, and the Medical Segmentation Decathlon's."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, is_label, read_legend
from wdes_research.data.layout import Item
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.documents import read_json
from wdes_research.data.readers.known import inside, specific
from wdes_research.data.readers.masks import read_masks
from wdes_research.data.readers.source import READERS, Source, sniff
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError


def _names(labels: Any) -> tuple[Legend | None, list[int]]:
    """The labels' names, and the void label where those cannot hold it."""
    if not isinstance(labels, dict):
        return None, []
    if any(isinstance(value, list) and len(value) != 1 for value in labels.values()):
        # Regions overlap, so they name no single label.
        return Legend(), [int(n) for n in as_list(labels.get("ignore")) if is_label(n)]
    plain = {key: value[0] if isinstance(value, list) else value for key, value in labels.items()}
    if all(map(is_label, plain.values())):  # version 2 maps names, which may be numbers, to labels
        names = {int(label): name for name, label in plain.items()}
    else:
        names = read_legend(plain).names
    return Legend({n: "void" if name == "ignore" else name for n, name in names.items()}), []


def _cases(cases: Any, home: Path) -> list[Item]:
    """Those that `dataset.json` lists under "dataset", wherever their files lie."""

    def place(path: str) -> Path:
        return Path(os.path.normpath(home / os.path.expandvars(path)))

    try:
        return [
            Item(name, "", (place(case["label"]),), tuple(map(place, case["images"])), name)
            for name, case in cases.items()
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise WdesError(
            f"In {home / 'dataset.json'}, each case under 'dataset' needs a label and a list of "
            "images. Correct it."
        ) from error


def _voxel(mask: Path, options: ReadOptions) -> float | None:
    """A TIFF volume has its spacing in a file beside it."""
    if not (path := mask.with_suffix(".json")).is_file():
        return None
    try:
        return math.prod(map(float, read_json(path, options)["spacing"])) or None
    except (KeyError, TypeError, ValueError) as error:
        raise WdesError(f'{path} gives no spacing. Write {{"spacing": [z, y, x]}}.') from error


def _is_nnunet(source: Source) -> bool:
    description = source.path / "dataset.json"
    keys = '"dataset"', '"file_ending"'
    listed = description.is_file() and all(key in sniff(description) for key in keys)
    return listed or bool(inside(source, "labelsTr"))


@READERS.builtin("nnunet", takes=("classes",), detect=_is_nnunet, rank=specific)
def _nnunet(source: Source) -> Dataset:
    """nnU-Net and the Medical Segmentation Decathlon: labelsTr/ with dataset.json."""
    masks, notes = inside(source, "labelsTr"), ["the nnU-Net or Decathlon layout"]
    home = masks[0].parent.parent if masks else source.folder
    home = masks[0].absolute().parent.parent if masks and masks[0].parent == Path() else home
    path = home / "dataset.json"
    content = read_json(path, source.options) if path.is_file() else None
    content = content if isinstance(content, dict) else {}
    (format_names, void), ending = (
        _names(content.get("labels")),
        str(content.get("file_ending", "")),
    )
    legend = source.legend(notes, format_names)
    if tests := inside(source, "labelsTs"):
        source.pass_over(tests, "nnU-Net does not train on labelsTs")
        notes.append("labelsTs is left out")
    stacks = ending.lower() in (".tif", ".tiff")
    if stacks and source.options.channel is None:  # three slices look like three colours
        source = replace(source, options=replace(source.options, channel="slices"))

    def count(files: list[Path]) -> list[Any]:
        readings = source.count_masks(files)
        for file, reading in zip(files, readings, strict=True) if stacks else ():
            reading.voxel = _voxel(file, source.options)
        return readings

    if "dataset" in content:
        items = _cases(content["dataset"], home)
        readings, ids = count([item.labels[0] for item in items]), [item.stem for item in items]
        return source.dataset(notes, readings, ids, items, legend, void)
    photos = inside(source, "imagesTr")
    if any(mask.name.endswith(ending) for mask in masks):
        masks, photos = ([f for f in files if f.name.endswith(ending)] for files in (masks, photos))
    return read_masks(source, notes, masks, photos, legend, void=void, readings=count(masks))
