"""Exports that list the images of each part."""

import json
from collections import Counter
from itertools import cycle, islice
from typing import Any

from wdes_research.data.exporters.request import (
    EXPORTERS,
    ExportRequest,
    Files,
    Rows,
    as_lines,
    full_path,
)
from wdes_research.data.layout import Item
from wdes_research.data.paths import IMAGE_FOLDER, LABEL_FOLDER, RASTER, bare
from wdes_research.errors import WdesError, listing, warn

NNUNET_FOLDS = 5


def _json(content: Any) -> str:
    return json.dumps(content, indent=1) + "\n"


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
    lone = {row for row, item in enumerate(request.items) if not item.images}
    if lone := lone if layout and layout.has_photos else set():
        names = listing(cases[row] for row in sorted(lone))
        warn(f"nnU-Net knows a case by its image, and {names} has none. It is left out.")
    lists = [
        {part: [cases[row] for row in roles[part] if row not in lone] for part in ("train", "val")}
        for roles in rounds
    ]
    if len(lists) < NNUNET_FOLDS:
        warn(
            "nnU-Net draws a random split for any of its five folds that the file lacks, so the "
            f"file repeats ours. Train and evaluate only fold {listing(range(len(lists)))}."
        )
        lists = list(islice(cycle(lists), NNUNET_FOLDS))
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
        any(label.parent.name.endswith("ClassAug") for label in item.labels)
        for item in request.items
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


def _monai_entry(item: Item) -> dict[str, Any]:
    entry = {"image": list(map(full_path, item.images)), "label": list(map(full_path, item.labels))}
    return {key: paths[0] if len(paths) == 1 else paths for key, paths in entry.items() if paths}


@EXPORTERS.builtin("monai")
def monai(request: ExportRequest) -> Files:
    """datalist.json, for MONAI's load_decathlon_datalist and Auto3DSeg."""
    request.layout("the paths of the labels")
    if not all(item.labels and RASTER.search(item.labels[0].name) for item in request.items):
        raise WdesError(
            "MONAI reads a mask file per image, which this source lacks. Use --to mmseg for lists."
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
        elif "val" not in request.roles(request.parts):
            warn("Without folds or a val part, Auto3DSeg draws random folds. Split with --folds K.")
        return {f"{folder}datalist.json": datalist(parts) for folder, parts in request.rounds()}
    training = [
        entries[row] | {"fold": number}
        for number, name in enumerate(request.folds)
        for row in request.parts[name]
    ]
    tested = request.parts["test"] if "test" in request.parts.keys() - request.folds else []
    return {"datalist.json": _json({"training": training, "testing": [entries[n] for n in tested]})}
