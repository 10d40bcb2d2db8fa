"""The layouts of well-known datasets and trainers."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, read_legend
from wdes_research.data.paths import bare
from wdes_research.data.readers.masks import read_masks
from wdes_research.data.readers.roles import separate
from wdes_research.data.readers.source import READERS, SPECIFIC, Source
from wdes_research.errors import WdesError, listing

# Cityscapes' label ids, in order. Its benchmark trains on those without a star.
CITYSCAPES = (
    "*unlabeled,*ego vehicle,*rectification border,*out of roi,*static,*dynamic,*ground,road,"
    "sidewalk,*parking,*rail track,building,wall,fence,*guard rail,*bridge,*tunnel,pole,"
    "*polegroup,traffic light,traffic sign,vegetation,terrain,sky,person,rider,car,truck,bus,"
    "*caravan,*trailer,train,motorcycle,bicycle"
)


def known_layout_rank(source: Source) -> int:
    """The rank of a layout that is recognised by its folder names. It beats all other ranks."""
    return SPECIFIC - 1


def rasters_in(source: Source, name: str) -> list[Path]:
    """The rasters below folders of this name, which must all be one folder."""
    depth = max(0, len(source.folder.parts) - 1)
    roots = {
        folder: folder.parts[: folder.parts.index(name, depth)]
        for folder in source.by_folder
        if name in folder.parts[depth:]
    }
    distinct_roots = sorted(set(roots.values()))
    if len(distinct_roots) > 1:
        shown = listing(Path(*root) for root in distinct_roots)
        raise WdesError(f"{source.name} holds several datasets ({shown}). Give one.")
    return [file for folder in roots for file in source.by_folder[folder]]


def _voc_masks(source: Source) -> list[Path]:
    """The augmented set adds images. Where both have a mask, VOC's own is the finer."""
    finer = rasters_in(source, "SegmentationClass")
    added = rasters_in(source, "SegmentationClassAug")
    names = {bare(mask.name) for mask in finer}
    source.pass_over(
        (mask for mask in added if bare(mask.name) in names), "SegmentationClass has its mask"
    )
    return finer + [mask for mask in added if bare(mask.name) not in names]


@READERS.builtin("voc", takes=("classes",), detect=_voc_masks, rank=known_layout_rank)
def _voc(source: Source) -> Dataset:
    """Pascal VOC: SegmentationClass/ beside JPEGImages/; 255 is void."""
    notes = ["the VOC layout, where 255 is void"]
    photos = rasters_in(source, "JPEGImages")
    if rasters_in(source, "SegmentationClassAug"):
        notes.append("with SegmentationClassAug")
    return read_masks(source, notes, _voc_masks(source), photos, source.legend(notes), void=[255])


def _cityscapes_masks(source: Source) -> list[Path]:
    marked = [file for file in source.rasters if "_gt" in file.name]
    for ending in ("gtFine_labelIds", "gtFine_labelTrainIds", "gtCoarse_labelIds"):
        if masks := [file for file in marked if file.name.endswith(f"_{ending}.png")]:
            return masks
    return []


@READERS.builtin(
    "cityscapes", takes=("classes", "train_ids"), detect=_cityscapes_masks, rank=known_layout_rank
)
def _cityscapes(source: Source) -> Dataset:
    """Cityscapes: *_gtFine_labelIds.png, with the city as the group."""
    masks = _cityscapes_masks(source)
    listed = CITYSCAPES.split(",")
    names = {
        label: "void" if name.startswith("*") and source.options.train_ids else name.lstrip("*")
        for label, name in enumerate(listed)
    }
    notes = ["the Cityscapes layout"]
    if source.options.train_ids:
        notes[0] += ", with the 19 training classes"
    if masks and "TrainIds" in masks[0].name:
        names = dict(enumerate(name for name in listed if name[0] != "*"))
    photos = [file for file in source.rasters if file.name.endswith("_leftImg8bit.png")]
    legend = source.legend(notes, Legend(names))
    data = read_masks(source, notes, masks, photos, legend, void=[255], suffixed=True)
    cities = [mask.name.partition("_")[0] for mask in masks]
    data = replace(data, metadata=data.metadata.assign(group=cities))
    # The public test masks mark only the car and the borders: their labels are withheld.
    has_labels = data.counts[:, [f"*{name}" not in listed for name in data.classes]].any(axis=1)
    assert data.origin.layout is not None
    kept = has_labels | np.array([item.part != "test" for item in data.origin.layout.items])
    if kept.all() or not kept.any():
        return data
    note = f"{(~kept).sum():,} test masks without public labels are left out"
    return replace(data.subset(np.flatnonzero(kept)), notes=(*data.notes, note))


def _ade_info(source: Source) -> list[Path]:
    return [file for file in source.ending(".csv", ".txt") if file.stem == "objectInfo150"]


@READERS.builtin("ade20k", detect=_ade_info, rank=known_layout_rank)
def _ade20k(source: Source) -> Dataset:
    """ADE20K scene parsing: annotations/ with objectInfo150; 0 is void."""
    format_names = None
    if info := _ade_info(source):
        listed = read_legend(info[0]).names
        short = [re.split(r"[;,]", name)[0].strip() for name in listed.values()]
        # Names are lists of synonyms, and two classes can start with the same one.
        names = {
            label: short_name if short.count(short_name) == 1 else listed[label]
            for label, short_name in zip(listed, short, strict=True)
        }
        format_names = Legend(names)
    notes = ["the ADE20K layout, where 0 is void"]
    masks = rasters_in(source, "annotations")
    photos = rasters_in(source, "images")
    masks = masks or separate(source)[0]
    return read_masks(source, notes, masks, photos, source.legend(notes, format_names), void=[0])
