"""Dividing COCO annotations into a file per part."""

import json
import os
from itertools import chain, count
from pathlib import Path
from typing import Any

from wdes_research.data.exporters.request import EXPORTERS, ExportRequest, Files
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.documents import read_json
from wdes_research.errors import WdesError, warn


def read_again(file: Path) -> Any:
    """Read an annotation file again, without limits, since it passed the user's limits before."""
    return read_json(file, ReadOptions(max_annotation_mb=1e9, max_depth=500))


def _join_categories(known: list[Any], content: Any) -> None:
    """Give a file's categories the ids that `known` has for their names, and add those it lacks."""
    if content["categories"] == known:
        return
    by_name = {listed["name"]: listed["id"] for listed in known}
    ids = {}
    for category in content["categories"]:
        if category["name"] not in by_name:
            taken = {listed["id"] for listed in known}
            free = next(n for n in chain([category["id"]], count(1)) if n not in taken)
            by_name[category["name"]] = free
            known.append(category | {"id": free})
        ids[category["id"]] = by_name[category["name"]]
    for annotation in content.get("annotations", ()):
        for part in annotation.get("segments_info", [annotation]):
            part["category_id"] = ids[part["category_id"]]
    for image in content["images"]:  # LVIS says which categories were looked for
        for key in image.keys() & {"neg_category_ids", "not_exhaustive_category_ids"}:
            image[key] = [ids.get(number, number) for number in image[key]]


def _name_photos_from_one_folder(request: ExportRequest, contents: dict[Path, Any]) -> None:
    """A trainer looks for all photos in one folder, but each source file may have had its own."""
    photos = {item.record: item.images[0] for item in request.items if item.images}
    named = [
        (image, photos.get((file, image["id"]), file.parent / image["file_name"]))
        for file, content in contents.items()
        for image in content["images"]
        if "file_name" in image
    ]
    folders = {str(photo).removesuffix(str(Path(image["file_name"]))) for image, photo in named}
    if len(folders) > 1:
        root = request.layout("COCO annotations").source
        warn(f"The photos lie in several folders, so their names in the export start from {root}.")
        for image, photo in named:
            image["file_name"] = Path(os.path.relpath(photo, root)).as_posix()


def _merged_coco(request: ExportRequest) -> tuple[dict[str, Any], list[tuple[Any, list[Any]]]]:
    """The first file's other keys, and each row's image with its annotations."""
    files = list(dict.fromkeys(item.record[0] for item in request.items))
    contents = {file: read_again(file) for file in files}
    first = contents[files[0]]
    if len(files) > 1:
        _name_photos_from_one_folder(request, contents)
    for content in contents.values():
        _join_categories(first["categories"], content)
    by_image: dict[Any, tuple[Any, list[Any]]] = {}
    for file, content in contents.items():
        for image in content["images"]:
            by_image[file, image["id"]] = image, []
        for annotation in content.get("annotations", ()):
            by_image[file, annotation["image_id"]][1].append(annotation)
    rows = [by_image[item.record] for item in request.items]
    annotations = [annotation for _, listed in rows for annotation in listed if "id" in annotation]
    for kind, records in (("image", [image for image, _ in rows]), ("annotation", annotations)):
        if len(files) > 1 and len({record["id"] for record in records}) < len(records):
            warn(f"The source's files reuse {kind} ids, so the export numbers them anew.")
            for number, record in enumerate(records, 1):
                record["id"] = number
    for image, listed in rows:
        for annotation in listed:
            annotation["image_id"] = image["id"]
    return first, rows


@EXPORTERS.builtin("coco")
def coco(request: ExportRequest) -> Files:
    """A COCO file per part, with the source's ids, categories, info and licenses."""
    if request.layout("COCO annotations").format != "coco":
        raise WdesError("--to coco divides a COCO source; it converts no masks. Use --to mmseg.")
    other_keys, records = _merged_coco(request)
    files: Files = {}
    for place, rows in request.places():
        annotations = [annotation for row in rows for annotation in records[row][1]]
        images = [records[row][0] for row in rows]
        content = {**other_keys, "images": images, "annotations": annotations}
        files[f"{place}.json"] = json.dumps(content) + "\n"
    return files
