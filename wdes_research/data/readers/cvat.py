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
from wdes_research.data.readers.choice import refuse_rivals
from wdes_research.data.readers.source import LABELLED, READERS, Source, photos_by_name, sniff
from wdes_research.errors import WdesError

AREAS = ("polygon", "mask", "ellipse")
MOST_FRAMES = 1_000_000


def _is_cvat(path: Path) -> bool:
    return "<annotations" in sniff(path)


def _frames(file: Path, root: Any) -> list[tuple[dict[str, str], list[Any]]]:
    """A video's frames as images. An export gives a track's shape in every frame that has one."""
    again = "Export each task as 'CVAT for images'."
    tasks = root.findall("meta//task") or root.findall("meta/job")
    size = {side: root.findtext(f"meta//original_size/{side}") for side in ("width", "height")}
    if len(tasks) != 1 or None in size.values():
        raise WdesError(f"{file} holds the tracks of several videos, or not their size. {again}")
    shapes = defaultdict(list)
    try:
        first, last = (int(tasks[0].findtext(f"{end}_frame")) for end in ("start", "stop"))
        match = re.search(r"step=([1-9]\d*)", tasks[0].findtext("frame_filter") or "")
        frames = range(first, last + 1, int(match[1]) if match else 1)
        for track in root.iterfind("track"):
            for shape, after in zip(track, [*track[1:], None], strict=False):
                frame = int(shape.get("frame"))
                if shape.get("outside") != "1":
                    if after is not None and int(after.get("frame")) > frame + frames.step:
                        raise WdesError(f"{file} has tracks with only their key frames. {again}")
                    shape.set("label", track.get("label"))
                    shapes[frame].append(shape)
    except (TypeError, ValueError) as error:
        if isinstance(error, WdesError):
            raise
        raise WdesError(f"{file} does not number its frames. {again}") from error
    if len(frames) > MOST_FRAMES:
        raise WdesError(f"{file} has {len(frames):,} frames, over the limit of {MOST_FRAMES:,}.")
    facts = size | {"subset": tasks[0].findtext("subset") or ""}
    return [(facts | {"name": f"frame_{n:06}"}, shapes[n]) for n in sorted({*frames, *shapes})]


def _photos(file: Path, images: list[Any]) -> dict[tuple[str, str], Path]:
    """By subset and name. A project keeps each subset's photos in a folder of its own."""
    names: dict[str, list[str]] = defaultdict(list)
    for image, _ in images:
        name = image.get("name", "")
        endings = ("",) if bare(name) != name else ("", ".PNG", ".png", ".jpg")
        names[image.get("subset", "")] += [name + ending for ending in endings]
    return {
        (subset, bare(name)): path
        for subset, listed in names.items()
        for name, path in photos_by_name(
            file.parent, listed, file.parent / "images" / subset
        ).items()
    }


@READERS.builtin(
    "cvat",
    takes=("overlap",),
    detect=lambda source: any(map(_is_cvat, source.samples(".xml"))),
    rank=lambda source: LABELLED,
)
def _cvat(source: Source) -> Dataset:
    """CVAT for images or video 1.1: polygons, masks and ellipses; or else boxes."""
    files = (
        [source.path] if source.path.is_file() else list(filter(_is_cvat, source.ending(".xml")))
    )
    refuse_rivals(source, files)
    images, classes = {}, []
    for file in files:
        root = read_xml(file, source.options)
        classes += [label.findtext("name", "") for label in root.iterfind("meta//label")]
        frames = [(dict(image.attrib), list(image)) for image in root.iterfind("image")]
        images[file] = frames if root.find("track") is None else _frames(file, root)
    tags = Counter(
        shape.tag for frames in images.values() for _, shapes in frames for shape in shapes
    )
    boxed = source.options.counts_objects or not tags.keys() & AREAS
    counted = (*AREAS, "box") if boxed else AREAS
    if not tags.keys() & counted:
        raise WdesError(f"{source.name} has no polygon, mask, ellipse or box. Export them too.")
    jobs, paths, homes, items = [], [], [], []
    for file, frames in images.items():
        photos = _photos(file, frames)
        for image, shapes in frames:
            name, subset = image.get("name", ""), image.get("subset", "")
            size = image.get("width", 0), image.get("height", 0)
            kept = [(shape.tag, dict(shape.attrib)) for shape in shapes if shape.tag in counted]
            jobs.append(Job(f"{file}, {name}", paint_cvat, None, (size, kept)))
            path = PurePosixPath(bare(name.replace("\\", "/"))).parts or (image.get("id", ""),)
            paths.append(path)
            homes.append((*source.steps(file)[:-1], *filter(None, [subset, image.get("task_id")])))
            photo = photos.get((subset, bare(name)))
            part = part_of((subset, *path[:-1]))
            items.append(Item("/".join(path), part, (), (photo,) if photo else ()))
    for depth in (-1, None) if len(set(paths)) < len(paths) else ():  # tasks may repeat a name
        longer = [(*home[:depth], *path) for home, path in zip(homes, paths, strict=True)]
        if depth is None or len(set(longer)) == len(longer):
            paths = longer
            break
    notes = ["CVAT annotations"]
    if boxed and "box" in tags:
        notes.append(BOXES)
    notes += [
        f"{n:,} of the kind {tag!r} not counted" for tag, n in tags.items() if tag not in counted
    ]
    ids = make_ids(paths, [job.name for job in jobs])
    return source.dataset(notes, source.count(jobs), ids, items, Legend(dict(enumerate(classes))))
