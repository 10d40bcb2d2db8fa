"""CVAT's XML, for images or for video."""

import re
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import bare, make_ids, part_of
from wdes_research.data.pixels.documents import read_xml
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import BOXES, paint_cvat
from wdes_research.data.readers.choice import refuse_competing_files
from wdes_research.data.readers.source import LABELLED, READERS, Source, photos_by_name, sniff
from wdes_research.errors import WdesError

AREAS = ("polygon", "mask", "ellipse")
MOST_FRAMES = 1_000_000


def _is_cvat(path: Path) -> bool:
    return "<annotations" in sniff(path)


def _frames(file: Path, root: Any) -> list[tuple[dict[str, str], list[Any]]]:
    """A video's frames as images. An export gives a track's shape in every frame that has one."""
    remedy = "Export each task as 'CVAT for images'."
    tasks = root.findall("meta//task") or root.findall("meta/job")
    size = {side: root.findtext(f"meta//original_size/{side}") for side in ("width", "height")}
    if len(tasks) != 1 or None in size.values():
        raise WdesError(f"{file} holds the tracks of several videos, or not their size. {remedy}")
    shapes = defaultdict(list)
    try:
        first = int(tasks[0].findtext("start_frame"))
        last = int(tasks[0].findtext("stop_frame"))
        match = re.search(r"step=([1-9]\d*)", tasks[0].findtext("frame_filter") or "")
        frames = range(first, last + 1, int(match[1]) if match else 1)
        for track in root.iterfind("track"):
            for shape, following in zip(track, [*track[1:], None], strict=False):
                frame = int(shape.get("frame"))
                if shape.get("outside") != "1":
                    if following is not None and int(following.get("frame")) > frame + frames.step:
                        raise WdesError(f"{file} has tracks with only their key frames. {remedy}")
                    shape.set("label", track.get("label"))
                    shapes[frame].append(shape)
    except (TypeError, ValueError) as error:
        if isinstance(error, WdesError):
            raise
        raise WdesError(f"{file} does not number its frames. {remedy}") from error
    if len(frames) > MOST_FRAMES:
        raise WdesError(f"{file} has {len(frames):,} frames, over the limit of {MOST_FRAMES:,}.")
    attributes = size | {"subset": tasks[0].findtext("subset") or ""}
    return [(attributes | {"name": f"frame_{n:06}"}, shapes[n]) for n in sorted({*frames, *shapes})]


def _photos(file: Path, images: list[Any]) -> dict[tuple[str, str], Path]:
    """By subset and name. A project keeps each subset's photos in a folder of its own."""
    names: dict[str, list[str]] = defaultdict(list)
    for image, _ in images:
        name = image.get("name", "")
        endings = ("",) if bare(name) != name else ("", ".PNG", ".png", ".jpg")
        names[image.get("subset", "")] += [name + ending for ending in endings]
    photos = {}
    for subset, listed in names.items():
        found = photos_by_name(file.parent, listed, file.parent / "images" / subset)
        for name, path in found.items():
            photos[subset, bare(name)] = path
    return photos


def _distinct_paths(
    paths: list[tuple[str, ...]], prefixes: list[tuple[str, ...]]
) -> list[tuple[str, ...]]:
    """The paths, with prefixes if different tasks use the same image name.

    A prefix's last step, such as the task's number, is added only if the rest is not enough.
    """
    if len(set(paths)) == len(paths):
        return paths
    longer = [(*prefix[:-1], *path) for prefix, path in zip(prefixes, paths, strict=True)]
    if len(set(longer)) == len(longer):
        return longer
    return [(*prefix, *path) for prefix, path in zip(prefixes, paths, strict=True)]


@READERS.builtin(
    "cvat",
    takes=("overlap",),
    detect=lambda source: any(map(_is_cvat, source.samples(".xml"))),
    rank=lambda source: LABELLED,
)
def _cvat(source: Source) -> Dataset:
    """CVAT for images or video 1.1: polygons, masks and ellipses; or else boxes."""
    files = source.documents(".xml", _is_cvat)
    refuse_competing_files(source, files)
    images = {}
    classes = []
    for file in files:
        root = read_xml(file, source.options)
        classes += [label.findtext("name", "") for label in root.iterfind("meta//label")]
        frames = [(dict(image.attrib), list(image)) for image in root.iterfind("image")]
        images[file] = frames if root.find("track") is None else _frames(file, root)
    tags = Counter(
        shape.tag for frames in images.values() for _, shapes in frames for shape in shapes
    )
    counts_boxes = source.options.counts_objects or not tags.keys() & AREAS
    counted = (*AREAS, "box") if counts_boxes else AREAS
    if not tags.keys() & counted:
        raise WdesError(f"{source.name} has no polygon, mask, ellipse or box. Export them too.")
    jobs = []
    paths = []
    prefixes = []
    items = []
    for file, frames in images.items():
        photos = _photos(file, frames)
        for image, shapes in frames:
            name = image.get("name", "")
            subset = image.get("subset", "")
            size = image.get("width", 0), image.get("height", 0)
            kept = [(shape.tag, dict(shape.attrib)) for shape in shapes if shape.tag in counted]
            jobs.append(Job(f"{file}, {name}", paint_cvat, None, (size, kept)))
            path = PurePosixPath(bare(name.replace("\\", "/"))).parts or (image.get("id", ""),)
            paths.append(path)
            prefixes.append(
                (*source.steps(file)[:-1], *filter(None, [subset, image.get("task_id")]))
            )
            photo = photos.get((subset, bare(name)))
            part = part_of((subset, *path[:-1]))
            items.append(Item("/".join(path), part, (), (photo,) if photo else ()))
    paths = _distinct_paths(paths, prefixes)
    notes = ["CVAT annotations"]
    if counts_boxes and "box" in tags:
        notes.append(BOXES)
    notes += [
        f"{n:,} of the kind {tag!r} not counted" for tag, n in tags.items() if tag not in counted
    ]
    ids = make_ids(paths, [job.name for job in jobs])
    return source.dataset(notes, source.count(jobs), ids, items, Legend(dict(enumerate(classes))))
