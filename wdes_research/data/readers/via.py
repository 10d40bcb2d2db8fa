"""The JSON of the VGG Image Annotator, versions 1 and 2: an export or a project."""

from pathlib import Path, PurePosixPath
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import bare, make_ids, part_of
from wdes_research.data.pixels.documents import read_json
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import paint_via
from wdes_research.data.readers.choice import refuse_competing_files
from wdes_research.data.readers.roles import has_masks
from wdes_research.data.readers.source import BOXED, READERS, Source, photos_by_name, sniff
from wdes_research.errors import WdesError, listing, unknown

UNNAMED = "object"


def _is_via(path: Path) -> bool:
    ends = sniff(path)
    return '"shape_attributes"' in ends or '"_via_img_metadata"' in ends


def _value(value: Any) -> str:
    """An attribute as text. Tick boxes are a mapping of those that are ticked."""
    if isinstance(value, dict):
        return "+".join(sorted(name for name, ticked in value.items() if ticked))
    return "" if value is None else str(value).strip()


def _attributes(region: Any) -> dict[str, str]:
    return {name: _value(value) for name, value in region.get("region_attributes", {}).items()}


def _images(file: Path, source: Source) -> list[tuple[str, Any, list[tuple[dict[str, str], Any]]]]:
    """Each image's name, its size if that is given, and its regions' attributes and shapes."""
    content = read_json(file, source.options)
    images = []
    try:
        for image in content.get("_via_img_metadata", content).values():
            regions = image["regions"]
            if isinstance(regions, dict):  # version 1 numbers them
                regions = regions.values()
            file_attributes = image.get("file_attributes") or {}
            size = file_attributes.get("width"), file_attributes.get("height")
            shapes = [(_attributes(region), region["shape_attributes"]) for region in regions]
            images.append((str(image["filename"]), size if all(size) else None, shapes))
    except (KeyError, TypeError, AttributeError) as error:
        raise WdesError(f"{file} is no VIA file ({error!r}). Export it again.") from error
    return images


def _class_attribute(source: Source, regions: list[dict[str, str]]) -> str:
    """The attribute that holds the class: --key, or the only one in use. Blank if there is none."""
    keys = sorted({name for attributes in regions for name, value in attributes.items() if value})
    key = source.options.key
    if key is not None:
        if key not in keys:
            raise unknown("region attribute", key, keys)
        return key
    if len(keys) > 1:
        raise WdesError(
            f"The regions of {source.name} have the attributes {listing(keys)}. Name the one that "
            f"holds the class, as in --key {keys[0]}."
        )
    return keys[0] if keys else ""


@READERS.builtin(
    "via",
    takes=("image_size", "overlap"),
    detect=lambda source: any(map(_is_via, source.samples(".json"))) and not has_masks(source),
    rank=lambda source: BOXED,
)
def _via(source: Source) -> Dataset:
    """VGG Image Annotator: polygons, rectangles, circles and ellipses."""
    files = source.documents(".json", _is_via)
    refuse_competing_files(source, files)
    images = {file: _images(file, source) for file in files}
    regions = [
        attributes
        for listed in images.values()
        for _, _, shapes in listed
        for attributes, _ in shapes
    ]
    key = _class_attribute(source, regions)
    jobs = []
    paths = []
    items = []
    for file, listed in images.items():
        photos = photos_by_name(file.parent, [name for name, _, _ in listed])
        folders = source.steps(file)[:-1]
        for name, stated_size, shapes in listed:
            size = stated_size or source.options.image_size
            photo = photos.get(name)
            if size is None and photo is None:
                raise WdesError(
                    f"{file} does not give the size of {name}, which the background needs. Put the "
                    "photos beside it, or pass --image-size WIDTHxHEIGHT."
                )
            named = [(attributes.get(key) or UNNAMED, shape) for attributes, shape in shapes]
            jobs.append(Job(f"{file}, {name}", paint_via, None if size else photo, (size, named)))
            steps = PurePosixPath(bare(name.replace("\\", "/"))).parts or ("unnamed",)
            paths.append((*folders, *steps))
            items.append(Item("/".join(steps), part_of(folders), (), (photo,) if photo else ()))
    notes = ["VIA annotations" + (f", with the class in {key!r}" if key else "")]
    ids = make_ids(paths, [job.name for job in jobs])
    return source.dataset(notes, source.count(jobs), ids, items, Legend())
