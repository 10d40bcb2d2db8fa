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


def _warn_if_lists_are_not_enough(request: ExportRequest) -> None:
    layout = request.data.origin.layout
    if layout and layout.layered:
        warn("This trainer reads one mask per image, and the source has several. Merge them too.")
    steps = {step for item in request.items for step in item.stem.split("/")[:-1]}
    if any(LABEL_FOLDER.fullmatch(step) or IMAGE_FOLDER.fullmatch(step) for step in steps):
        warn(
            "Masks and images share no path below one folder each, as lists need. Use --to folders."
        )


def _case_names(request: ExportRequest) -> list[str]:
    """What nnU-Net calls each row."""
    layout = request.data.origin.layout
    if layout and layout.format == "nnunet":  # there a case is named by its whole label file
        cases = [item.record or bare(item.labels[0].name) for item in request.items]
    else:
        cases = [item.stem.rpartition("/")[2] for item in request.items]
    if not layout and all(case.endswith("_0000") for case in cases):
        cases = [case.removesuffix("_0000") for case in cases]
    if twice := [case for case, n in Counter(cases).items() if n > 1]:
        raise WdesError(
            f"nnU-Net has no folders, so {listing(twice)} would name several cases. Rename them."
        )
    return cases


@EXPORTERS.builtin("nnunet")
def nnunet(request: ExportRequest) -> Files:
    """splits_final.json, for the dataset's folder in nnUNet_preprocessed."""
    cases = _case_names(request)
    rounds = [request.roles(parts) for _, parts in request.rounds()]
    if "val" not in rounds[0]:
        raise WdesError(
            "nnU-Net needs a validation set. Split with --folds K --test F, or add val."
        )
    layout = request.data.origin.layout
    without_image = set()
    if layout and layout.has_photos:
        without_image = {row for row, item in enumerate(request.items) if not item.images}
    if without_image:
        names = listing(cases[row] for row in sorted(without_image))
        warn(f"nnU-Net knows a case by its image, and {names} has none. It is left out.")

    def listed(rows: list[int]) -> list[str]:
        return [cases[row] for row in rows if row not in without_image]

    lists = [{"train": listed(roles["train"]), "val": listed(roles["val"])} for roles in rounds]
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
    _warn_if_lists_are_not_enough(request)
    return {f"{place}.txt": _stems(request, rows) for place, rows in request.places()}


@EXPORTERS.builtin("voc")
def voc(request: ExportRequest) -> Files:
    """ImageSets/Segmentation/{train,val,trainval,test}.txt."""
    _warn_if_lists_are_not_enough(request)
    layout = request.data.origin.layout
    task = "Main" if layout and layout.format == "voc-boxes" else "Segmentation"
    is_augmented = [
        any(label.parent.name.endswith("ClassAug") for label in item.labels)
        for item in request.items
    ]
    has_both_sets = any(is_augmented) and not all(is_augmented)
    if has_both_sets:
        warn("Held-out images may have a mask only in SegmentationClassAug. Evaluate on that.")
    files: Files = {}
    for folder, parts in request.rounds():
        roles = request.roles(parts)
        train = roles["train"]
        roles["trainval"] = sorted(train + roles.get("val", []))
        if has_both_sets:  # MMSegmentation finds the masks of aug.txt in a folder of their own
            roles["train"] = [row for row in train if not is_augmented[row]]
            roles["aug"] = [row for row in train if is_augmented[row]]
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
    if without_image := [item.stem for item in request.items if not item.images]:
        names = listing(without_image, 3)
        warn(f"No image was found for {names}, so these entries have only a label.")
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
    test_rows = request.parts["test"] if request.has_shared_test else []
    testing = [entries[row] for row in test_rows]
    return {"datalist.json": _json({"training": training, "testing": testing})}
