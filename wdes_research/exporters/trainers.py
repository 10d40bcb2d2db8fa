"""Exports that list the images of each part."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from wdes_research.data.layout import Item, Layout
from wdes_research.data.paths import IMAGE_FOLDER, LABEL_FOLDER, RASTER, bare
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError, listing, warn
from wdes_research.exporters.request import EXPORTERS, ExportRequest, Files, Rows, as_lines

YOLO_PARTS = ("path", "train", "val", "validation", "test", "minival", "download", "names", "nc")


def _json(content: Any) -> str:
    return json.dumps(content, indent=1) + "\n"


def _full(path: Path) -> str:
    """Absolute, with links kept: trainers find a label from its image's own path."""
    return os.path.abspath(path)  # noqa: PTH100


def _stems(request: ExportRequest, rows: list[int]) -> str:
    return as_lines([request.items[row].stem for row in rows])


def _warn_of_roles(request: ExportRequest) -> None:
    if (layout := request.data.origin.layout) and layout.layered:
        warn("This trainer reads one mask per image, and the source has several. Merge them too.")
    steps = {step for item in request.items for step in item.stem.split("/")[:-1]}
    if any(LABEL_FOLDER.fullmatch(step) or IMAGE_FOLDER.fullmatch(step) for step in steps):
        warn(
            "Masks and images share no path below one folder each, as lists need. Use --to folders."
        )


def _need_images(request: ExportRequest) -> None:
    request.layout("the paths of the images")
    rows = [row for own in request.parts.values() for row in own]
    if lone := [request.data.ids[row] for row in rows if not request.items[row].images]:
        raise WdesError(
            f"--to {request.to} lists images, and none was found for {listing(lone)}. Give the "
            "folder that holds both the images and the labels."
        )


@EXPORTERS.builtin("nnunet")
def nnunet(request: ExportRequest) -> Files:
    """splits_final.json, for the dataset's folder in nnUNet_preprocessed."""
    cases, layout = (
        [item.stem.rpartition("/")[2] for item in request.items],
        request.data.origin.layout,
    )
    if layout and layout.format == "nnunet":  # there a case is named by its whole label file
        cases = [item.record or bare(item.labels[0].name) for item in request.items]
    if all(case.endswith("_0000") for case in cases) and not layout:
        cases = [case.removesuffix("_0000") for case in cases]
    if twice := [case for case, n in Counter(cases).items() if n > 1]:
        raise WdesError(
            f"nnU-Net has no folders, so {listing(twice)} would name several cases. Rename them."
        )
    rounds = [request.roles(parts) for _, parts in request.rounds()]
    if "val" not in rounds[0]:
        raise WdesError(
            "nnU-Net needs a validation set. Split with --folds K --test F, or add val."
        )
    lists = [
        {part: [cases[row] for row in own[part]] for part in ("train", "val")} for own in rounds
    ]
    files: Files = {"splits_final.json": _json(lists)}
    if "test" in rounds[0]:
        files["test.txt"] = as_lines([cases[row] for row in rounds[0]["test"]])
        warn(
            "Test cases left in imagesTr feed nnU-Net's planning. Move those of test.txt to "
            "imagesTs, and lower numTraining, before you preprocess."
        )
    return files


@EXPORTERS.builtin("mmseg")
def mmseg(request: ExportRequest) -> Files:
    """A list per part, for MMSegmentation's ann_file."""
    _warn_of_roles(request)
    return {f"{place}.txt": _stems(request, rows) for place, rows in request.places()}


@EXPORTERS.builtin("voc")
def voc(request: ExportRequest) -> Files:
    """ImageSets/Segmentation/{train,val,trainval,test}.txt."""
    _warn_of_roles(request)
    files: Files = {}
    layout = request.data.origin.layout
    task = "Main" if layout and layout.format == "voc-boxes" else "Segmentation"
    added = [
        any(own.parent.name.endswith("ClassAug") for own in item.labels) for item in request.items
    ]
    if mixed := any(added) and not all(added):
        warn("Held-out images may have a mask only in SegmentationClassAug. Evaluate on that.")
    for folder, parts in request.rounds():
        roles = request.roles(parts)
        train, roles["trainval"] = roles["train"], sorted(roles["train"] + roles.get("val", []))
        if mixed:  # MMSegmentation finds the masks of aug.txt in a folder of their own
            roles |= {
                "train": [n for n in train if not added[n]],
                "aug": [n for n in train if added[n]],
            }
            roles["trainaug"] = train
        for part, rows in roles.items():
            files[f"{folder}ImageSets/{task}/{part}.txt"] = _stems(request, rows)
    return files


def _other_keys(layout: Layout) -> dict[str, Any]:
    """What the source's YAML file says beside its parts: channels, keypoints, masks and so on."""
    if layout.description is None:
        return {}
    try:
        content = yaml.safe_load(read_text(layout.description))
    except (yaml.YAMLError, ValueError) as error:
        raise WdesError(f"{layout.description} is not plain YAML ({error}). Correct it.") from error
    own = {key: value for key, value in content.items() if key not in YOLO_PARTS}
    if any(item.labels and RASTER.search(item.labels[0].name) for item in layout.items):
        own["masks_dir"] = own.get("masks_dir") or "masks"
        own |= {"names": content["names"]} if len(content.get("names") or ()) == 1 else {}
    return own


@EXPORTERS.builtin("yolo")
def yolo(request: ExportRequest) -> Files:
    """data.yaml with lists of image paths, for Ultralytics."""
    _need_images(request)
    layout = request.layout("images")
    if layout.format != "yolo":
        warn(
            "Ultralytics reads polygons from labels/*.txt, which this source lacks. Convert it too."
        )
    names = layout.names if layout.format == "yolo" else dict(enumerate(request.data.classes))
    files: Files = {}
    for folder, parts in request.rounds():
        roles = request.roles(parts)
        if "val" not in roles:
            raise WdesError("Ultralytics needs a validation set. Name a part val.")
        for part, rows in roles.items():
            files[f"{folder}{part}.txt"] = as_lines(
                [_full(request.items[row].images[0]) for row in rows]
            )
        content = {
            "path": _full(request.out / folder),
            **{p: f"{p}.txt" for p in roles},
            "names": names,
            **_other_keys(layout),
        }
        files[f"{folder}data.yaml"] = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return files


def _monai_entry(item: Item) -> dict[str, Any]:
    entry = {"image": list(map(_full, item.images)), "label": list(map(_full, item.labels))}
    return {key: paths[0] if len(paths) == 1 else paths for key, paths in entry.items() if paths}


@EXPORTERS.builtin("monai")
def monai(request: ExportRequest) -> Files:
    """datalist.json, for MONAI's load_decathlon_datalist and Auto3DSeg."""
    request.layout("the paths of the labels")
    if not all(item.labels and RASTER.search(item.labels[0].name) for item in request.items):
        raise WdesError(
            "MONAI reads a mask file per image, which this source lacks. Choose another --to."
        )
    if lone := [item.stem for item in request.items if not item.images]:
        warn(f"No image was found for {listing(lone, 3)}, so these entries have only a label.")
    entries = list(map(_monai_entry, request.items))
    keys = {"train": "training", "val": "validation", "test": "testing"}

    def datalist(parts: Rows) -> str:
        roles = request.roles(parts).items()
        return _json({keys[part]: [entries[row] for row in rows] for part, rows in roles})

    if not request.folds or request.partition.buffer:
        if request.folds:
            warn("MONAI's fold numbers cannot hold a buffer, so each fold gets its own datalist.")
        return {f"{folder}datalist.json": datalist(parts) for folder, parts in request.rounds()}
    training = [
        entries[row] | {"fold": number}
        for number, name in enumerate(request.folds)
        for row in request.parts[name]
    ]
    tested = request.parts["test"] if "test" in request.parts.keys() - request.folds else []
    return {"datalist.json": _json({"training": training, "testing": [entries[n] for n in tested]})}
