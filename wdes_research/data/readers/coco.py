"""COCO instance, stuff and panoptic files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.inventory import LABEL
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import bare, make_ids, part_of
from wdes_research.data.pixels.canvas import BACKGROUND
from wdes_research.data.pixels.documents import coco_name, read_json
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import BOXES, count_panoptic, paint_coco
from wdes_research.data.readers.choice import refuse_competing_files
from wdes_research.data.readers.source import (
    LABELLED,
    READERS,
    SPECIFIC,
    Source,
    photos_by_name,
    sniff,
)
from wdes_research.errors import WdesError, listing, warn


def _is_coco(path: Path) -> bool:
    ends = sniff(path)
    listed = re.search(r'"(images|annotations)"\s*:\s*\[|"image_id"|"file_name"', ends)
    return bool(listed and re.search(r'"(categories|category_id)"', ends))


def _rank(source: Source) -> int:
    """Panoptic files outrank the masks reader, which would take their PNGs for masks."""
    panoptic = any('"segments_info"' in sniff(file) for file in source.samples(".json"))
    return SPECIFIC if panoptic else LABELLED


def _has_outlines(content: Any) -> bool:
    annotations = content.get("annotations") if isinstance(content, dict) else None
    return isinstance(annotations, list) and any(
        isinstance(annotation, dict)
        and (annotation.get("segmentation") or "segments_info" in annotation)
        for annotation in annotations
    )


def _panoptic_png(file: Path, name: str) -> Path:
    folders = [file.with_suffix(""), file.parent.parent / file.stem, file.parent]
    return next(
        (folder / name for folder in folders if (folder / name).is_file()), folders[0] / name
    )


def _check_ids(file: Path, images: list[Any], annotated: Iterable[Any]) -> None:
    known = {image["id"] for image in images}
    if len(known) < len(images):
        raise WdesError(f"{file} gives two images one id. Export it again.")
    if unlisted := set(annotated) - known:
        raise WdesError(
            f"{file} annotates the image ids {listing(unlisted)}, but does not list them."
        )


def _jobs(
    file: Path, content: Any, skipped: list[Any], with_boxes: bool
) -> Iterator[tuple[Any, Job]]:
    """Each image with its job. The ids of annotations that are not counted go into `skipped`."""
    names = {
        category["id"]: str(category["name"]).replace("_background_", BACKGROUND)
        for category in content["categories"]
    }
    by_image = defaultdict(list)
    for annotation in content.get("annotations", ()):
        by_image[annotation["image_id"]].append(annotation)
        for part in annotation.get("segments_info", [annotation]):
            if part["category_id"] not in names:
                raise WdesError(
                    f"{file} uses the category {part['category_id']!r}, but does not list it."
                )
    _check_ids(file, content["images"], by_image)
    for image in content["images"]:
        annotations = by_image[image["id"]]
        job_name = f"{file}, {coco_name(image)}"
        if annotations and "segments_info" in annotations[0]:
            segments = {
                part["id"]: names[part["category_id"]] for part in annotations[0]["segments_info"]
            }
            png = _panoptic_png(file, annotations[0]["file_name"])
            yield image, Job(job_name, count_panoptic, png, (segments,))
        else:
            shapes = []
            for annotation in annotations:
                segmentation = annotation.get("segmentation")
                box = annotation.get("bbox")
                if segmentation or (with_boxes and box):
                    shapes.append((names[annotation["category_id"]], segmentation, box))
                else:
                    skipped.append(annotation.get("id"))
            size = image["width"], image["height"]
            yield image, Job(job_name, paint_coco, None, (size, shapes))


def _without_repeats(
    jobs: list[Job], paths: list[tuple[str, ...]], items: list[Item]
) -> tuple[list[Job], list[tuple[str, ...]], list[Item]]:
    """An image that the files of two parts list is read once, and belongs to both."""
    first_rows: dict[tuple[str, ...], int] = {}
    for row, (path, item) in enumerate(zip(paths, items, strict=True)):
        first = items[first_rows.setdefault(path, row)]
        if first.record[0] == item.record[0]:
            # One file lists the name twice. Both rows are kept, so that `make_ids` reports it.
            if first_rows[path] != row:
                first_rows.setdefault((*path, str(row)), row)
        elif not item.part or item.part in (first.part, *first.other_parts) or not first.part:
            files = listing([first.record[0], item.record[0]])
            raise WdesError(f"{files} describe the same images. Choose one with --masks.")
        elif item.images != first.images:  # each part numbers its own photos
            paths[row] = (item.part, *path)
            first_rows[paths[row]] = row
        else:
            items[first_rows[path]] = first._replace(other_parts=(*first.other_parts, item.part))
    rows = sorted(first_rows.values())
    if shared := [items[row].stem for row in rows if items[row].other_parts]:
        warn(
            f"{len(shared):,} images are in the files of several parts, which is a leak: "
            f"{listing(shared, 3)}. Each is counted once, as the first file has it."
        )
    return [jobs[row] for row in rows], [paths[row] for row in rows], [items[row] for row in rows]


@READERS.builtin(
    "coco",
    takes=("overlap",),
    detect=lambda source: any(map(_is_coco, source.samples(".json"))),
    rank=_rank,
)
def _coco(source: Source) -> Dataset:
    """COCO JSON: polygons, both run-length codes, crowds, or panoptic PNGs."""
    files = source.documents(".json", _is_coco)
    refuse_competing_files(source, files)
    jobs = []
    paths = []
    items = []
    classes = []
    skipped: list[Any] = []
    contents = {file: read_json(file, source.options) for file in files}
    outlined = any(map(_has_outlines, contents.values()))
    with_boxes = source.options.counts_objects or not outlined
    for file, content in contents.items():
        try:
            listed = list(_jobs(file, content, skipped, with_boxes))
            classes += [str(category["name"]) for category in content["categories"]]
            names = [coco_name(image) for image, _ in listed]
        except (KeyError, TypeError, AttributeError) as error:
            raise WdesError(f"{file} is no COCO file ({error!r}). Export it again.") from error
        # The photos of annotations/instances_val2017.json lie in val2017/ or images/val2017/.
        subset = file.stem.rpartition("_")[2]
        photo_folders = [file.parent.parent / subset, file.parent.parent / "images" / subset]
        photos = photos_by_name(file.parent, names, *photo_folders)
        folders = source.steps(file)[:-1]
        part = part_of((*folders, *re.split(r"[_.-]", file.stem)))
        for name, (image, job) in zip(names, listed, strict=True):
            steps = PurePosixPath(bare(name.replace("\\", "/"))).parts or (str(image["id"]),)
            jobs.append(job)
            paths.append((*filter(lambda step: part_of((step,)), folders), *steps))
            images = (photos[name],) if name in photos else ()
            if job.path:
                source.uses[str(job.path)] = LABEL, steps[-1]
            items.append(
                Item("/".join(steps), part or part_of(steps[:-1]), (), images, (file, image["id"]))
            )
    if skipped and not any(job.path or job.arguments[1] for job in jobs):
        raise WdesError(f"{source.name} has no segmentation and no box. Export them too.")
    jobs, paths, items = _without_repeats(jobs, paths, items)
    notes = ["COCO panoptic" if any(job.path for job in jobs) else "COCO annotations"]
    if not outlined:
        notes.append(BOXES)
    source.report(
        notes,
        "annotations without a segmentation, left out",
        skipped,
        "To count them, give them polygons or masks",
    )
    ids = make_ids(paths, [job.name for job in jobs])
    legend = Legend(dict(enumerate(dict.fromkeys(classes))))
    return source.dataset(notes, source.count(jobs), ids, items, legend)
