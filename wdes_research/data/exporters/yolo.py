"""The export for Ultralytics, whose class numbers must be those of the labels that it reads."""

from pathlib import Path
from typing import Any

import yaml

from wdes_research.data.exporters.coco import read_again
from wdes_research.data.exporters.request import (
    EXPORTERS,
    ExportRequest,
    Files,
    as_lines,
    full_path,
)
from wdes_research.data.layout import Item, Layout
from wdes_research.data.paths import RASTER
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError, listing, warn

YOLO_PARTS = ("path", "train", "val", "validation", "test", "minival", "download", "names", "nc")
CONVERT = (
    "Convert it to Ultralytics' own format, and export that folder with the same split; or write "
    "lists of names with --to mmseg."
)
MOST_CATEGORIES = 100_000


def _check_has_images(request: ExportRequest) -> None:
    request.layout("the paths of the images")
    rows = [row for members in request.parts.values() for row in members]
    if lacking := [request.data.ids[row] for row in rows if not request.items[row].images]:
        raise WdesError(
            f"--to {request.to} lists images, and none was found for {listing(lacking)}. Give "
            "the folder that holds both the images and the labels."
        )


def _other_keys(layout: Layout) -> dict[str, Any]:
    """What the source's YAML file says beside its parts: channels, keypoints, masks and so on."""
    if layout.description is None:
        return {}
    try:
        content = yaml.safe_load(read_text(layout.description))
    except (yaml.YAMLError, ValueError) as error:
        raise WdesError(f"{layout.description} is not plain YAML ({error}). Correct it.") from error
    keys = {key: value for key, value in content.items() if key not in YOLO_PARTS}
    if any(item.labels and RASTER.search(item.labels[0].name) for item in layout.items):
        keys["masks_dir"] = keys.get("masks_dir") or "masks"
        if len(content.get("names") or ()) == 1:  # a binary task, to which we added a background
            keys["names"] = content["names"]
    return keys


def _keys_for_coco(request: ExportRequest) -> dict[str, Any]:
    """Ultralytics' converter numbers a class by its category's id, less one."""
    names: dict[int, str] = {}
    for file in {item.record[0] for item in request.items}:
        content = read_again(file)
        used = {annotation.get("category_id") for annotation in content.get("annotations", ())}
        for category in content["categories"]:
            number = category["id"]
            name = str(category["name"])
            if number == 0 and number not in used:
                continue
            fits = isinstance(number, int) and 0 < number < MOST_CATEGORIES and None not in used
            if not fits or names.setdefault(number - 1, name) != name:
                raise WdesError(f"Ultralytics cannot number {name!r} as {file} does. {CONVERT}")
    warn(
        "Ultralytics reads polygons from labels/*.txt, which this source lacks. The names fit "
        "those of its convert_coco(use_segments=True, cls91to80=False)."
    )
    return {"names": {n: names.get(n, f"unused_{n}") for n in range(max(names, default=0) + 1)}}


def _masks_dir(item: Item) -> str | None:
    """The folder that Ultralytics must put in place of `images` to find an image's mask."""
    photo = Path(full_path(item.images[0]))
    if "images" not in photo.parts[:-1] or len(item.labels) != 1:
        return None
    last_images = len(photo.parts) - 1 - photo.parts[::-1].index("images", 1)
    before = photo.parts[:last_images]
    after = photo.with_suffix(".png").parts[last_images + 1 :]
    steps = Path(full_path(item.labels[0])).parts
    if steps[:last_images] != before or steps[-len(after) :] != after:
        return None
    return "/".join(steps[last_images : -len(after)])


def _keys_for_masks(request: ExportRequest) -> dict[str, Any]:
    """The YAML keys that let Ultralytics read the PNG masks in place, with our classes and void."""
    data = request.data
    masks = data.origin.masks
    stores_its_labels = all(
        value == label for _, meanings in masks.images.values() for value, label in meanings.items()
    )
    labels = masks.names if stores_its_labels else {}
    folders = {_masks_dir(item) for item in request.items if item.images}
    in_bytes = all(isinstance(label, int) and 0 <= label <= 255 for label in labels)
    if len(folders) > 1 or not all(folders) or not labels or not in_bytes:
        raise WdesError(
            "Ultralytics reads polygons, or PNG masks of labels whose paths mirror those below "
            f"images/, and {data.name} has neither. {CONVERT}"
        )
    numbers = {name: number for number, name in enumerate(data.classes)}
    mapping = {label: numbers.get(name, 255) for label, name in labels.items()}
    keys = {"names": dict(enumerate(data.classes)), "masks_dir": folders.pop()}
    is_plain = all(label == number for label, number in mapping.items())
    return keys if is_plain else {**keys, "label_mapping": mapping}


@EXPORTERS.builtin("yolo")
def yolo(request: ExportRequest) -> Files:
    """data.yaml with lists of image paths, for Ultralytics."""
    _check_has_images(request)
    layout = request.layout("images")
    if layout.format == "yolo":
        classes = {"names": layout.names, **_other_keys(layout)}
    elif layout.format == "coco":
        classes = _keys_for_coco(request)
    else:
        classes = _keys_for_masks(request)
    files: Files = {}
    for folder, parts in request.rounds():
        roles = request.roles(parts)
        if "val" not in roles:
            raise WdesError("Ultralytics needs a validation set. Name a part val.")
        for part, rows in roles.items():
            files[f"{folder}{part}.txt"] = as_lines(
                [full_path(request.items[row].images[0]) for row in rows]
            )
        content = {
            "path": full_path(request.out / folder),
            **{part: f"{part}.txt" for part in roles},
            **classes,
        }
        files[f"{folder}data.yaml"] = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return files
