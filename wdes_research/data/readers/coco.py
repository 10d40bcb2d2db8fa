"""COCO instance, stuff and panoptic files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.ledger import LABEL
from wdes_research.data.paths import bare, make_ids, part_of
from wdes_research.data.pixels.canvas import BACKGROUND
from wdes_research.data.pixels.documents import coco_name, read_json
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import BOXES, count_panoptic, paint_coco
from wdes_research.data.readers.choice import refuse_rivals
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
    """Panoptic PNGs are no masks of their own, so they make nothing ambiguous."""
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
    homes = [file.with_suffix(""), file.parent.parent / file.stem, file.parent]
    return next((home / name for home in homes if (home / name).is_file()), homes[0] / name)


def _jobs(
    file: Path, content: Any, boxes: list[Any], with_boxes: bool
) -> Iterator[tuple[Any, Job]]:
    names = {
        c["id"]: str(c["name"]).replace("_background_", BACKGROUND) for c in content["categories"]
    }
    by_image = defaultdict(list)
    for annotation in content.get("annotations", ()):
        by_image[annotation["image_id"]].append(annotation)
        for part in annotation.get("segments_info", [annotation]):
            if part["category_id"] not in names:
                raise WdesError(
                    f"{file} uses the category {part['category_id']!r}, but does not list it."
                )
    known = {image["id"] for image in content["images"]}
    if len(known) < len(content["images"]):
        raise WdesError(f"{file} gives two images one id. Export it again.")
    if lost := by_image.keys() - known:
        raise WdesError(f"{file} annotates the image ids {listing(lost)}, but does not list them.")
    for image in content["images"]:
        annotations, label = by_image[image["id"]], f"{file}, {coco_name(image)}"
        if annotations and "segments_info" in annotations[0]:
            segments = {
                part["id"]: names[part["category_id"]] for part in annotations[0]["segments_info"]
            }
            yield (
                image,
                Job(
                    label,
                    count_panoptic,
                    _panoptic_png(file, annotations[0]["file_name"]),
                    (segments,),
                ),
            )
        else:
            shapes = []
            for a in annotations:
                if a.get("segmentation") or (with_boxes and a.get("bbox")):
                    shapes.append((names[a["category_id"]], a.get("segmentation"), a.get("bbox")))
                else:
                    boxes.append(a.get("id"))
            yield image, Job(label, paint_coco, None, ((image["width"], image["height"]), shapes))


def _each_once(
    jobs: list[Job], paths: list[tuple[str, ...]], items: list[Item]
) -> tuple[list[Job], list[tuple[str, ...]], list[Item]]:
    """An image that the files of two parts list is read once, and belongs to both."""
    firsts: dict[tuple[str, ...], int] = {}
    for row, (path, item) in enumerate(zip(paths, items, strict=True)):
        first = items[firsts.setdefault(path, row)]
        if first.record[0] == item.record[0]:
            firsts.setdefault((*path, str(row)) if firsts[path] != row else path, row)
        elif not item.part or item.part in (first.part, *first.other_parts) or not first.part:
            files = listing([first.record[0], item.record[0]])
            raise WdesError(f"{files} describe the same images. Choose one with --masks.")
        elif item.images != first.images:  # each part numbers its own photos
            paths[row] = (item.part, *path)
            firsts[paths[row]] = row
        else:
            items[firsts[path]] = first._replace(other_parts=(*first.other_parts, item.part))
    rows = sorted(firsts.values())
    if shared := [items[row].stem for row in rows if items[row].other_parts]:
        warn(
            f"{len(shared):,} images are in the files of several parts, which is a leak: "
            f"{listing(shared, 3)}. Each is counted once, as the first file has it."
        )
    return [jobs[n] for n in rows], [paths[n] for n in rows], [items[n] for n in rows]


@READERS.builtin(
    "coco",
    takes=("overlap",),
    detect=lambda source: any(map(_is_coco, source.samples(".json"))),
    rank=_rank,
)
def _coco(source: Source) -> Dataset:
    """COCO JSON: polygons, both run-length codes, crowds, or panoptic PNGs."""
    files = (
        [source.path] if source.path.is_file() else list(filter(_is_coco, source.ending(".json")))
    )
    refuse_rivals(source, files)
    jobs, paths, items, classes = [], [], [], []
    boxes: list[Any] = []
    contents = {file: read_json(file, source.options) for file in files}
    outlined = any(map(_has_outlines, contents.values()))
    for file, content in contents.items():
        try:
            listed = list(
                _jobs(file, content, boxes, source.options.counts_objects or not outlined)
            )
            classes += [str(category["name"]) for category in content["categories"]]
            names = [coco_name(image) for image, _ in listed]
        except (KeyError, TypeError, AttributeError) as error:
            raise WdesError(f"{file} is no COCO file ({error!r}). Export it again.") from error
        word = file.stem.rpartition("_")[2]  # annotations/instances_val2017.json, and val2017/
        homes = [file.parent.parent / word, file.parent.parent / "images" / word]
        photos, folders = photos_by_name(file.parent, names, *homes), source.steps(file)[:-1]
        part = part_of((*folders, *re.split(r"[_.-]", file.stem)))
        for name, (image, job) in zip(names, listed, strict=True):
            steps = PurePosixPath(bare(name.replace("\\", "/"))).parts or (str(image["id"]),)
            jobs.append(job)
            paths.append((*filter(lambda step: part_of((step,)), folders), *steps))
            images = (photos[name],) if name in photos else ()
            source.fates.update({str(job.path): (LABEL, steps[-1])} if job.path else {})
            items.append(
                Item("/".join(steps), part or part_of(steps[:-1]), (), images, (file, image["id"]))
            )
    if boxes and not any(job.path or job.arguments[1] for job in jobs):
        raise WdesError(f"{source.name} has no segmentation and no box. Export them too.")
    jobs, paths, items = _each_once(jobs, paths, items)
    notes = ["COCO panoptic" if any(job.path for job in jobs) else "COCO annotations"]
    if not outlined:
        notes.append(BOXES)
    source.report(
        notes,
        "annotations without a segmentation, left out",
        boxes,
        "To count them, give them polygons or masks",
    )
    ids = make_ids(paths, [job.name for job in jobs])
    legend = Legend(dict(enumerate(dict.fromkeys(classes))))
    return source.dataset(notes, source.count(jobs), ids, items, legend)
