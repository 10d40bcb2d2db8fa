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
from wdes_research.data.readers.choice import refuse_rivals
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


def _images(file: Path, source: Source) -> list[tuple[str, Any, list[tuple[dict[str, str], Any]]]]:
    """Each image's name, its size if that is given, and its regions' attributes and shapes."""
    content, images = read_json(file, source.options), []
    try:
        for image in content.get("_via_img_metadata", content).values():
            regions, facts = image["regions"], image.get("file_attributes") or {}
            size = facts.get("width"), facts.get("height")
            shapes = [
                (
                    {k: _value(v) for k, v in region.get("region_attributes", {}).items()},
                    region["shape_attributes"],
                )
                for region in (regions.values() if isinstance(regions, dict) else regions)
            ]
            images.append((str(image["filename"]), size if all(size) else None, shapes))
    except (KeyError, TypeError, AttributeError) as error:
        raise WdesError(f"{file} is no VIA file ({error!r}). Export it again.") from error
    return images


@READERS.builtin(
    "via",
    takes=("image_size", "overlap"),
    detect=lambda source: any(map(_is_via, source.samples(".json"))) and not has_masks(source),
    rank=lambda source: BOXED,
)
def _via(source: Source) -> Dataset:
    """VGG Image Annotator: polygons, rectangles, circles and ellipses."""
    files = (
        [source.path] if source.path.is_file() else list(filter(_is_via, source.ending(".json")))
    )
    refuse_rivals(source, files)
    images = {file: _images(file, source) for file in files}
    facts = [
        attributes
        for listed in images.values()
        for _, _, shapes in listed
        for attributes, _ in shapes
    ]
    keys, key = (
        sorted({name for attributes in facts for name in attributes if attributes[name]}),
        source.options.key,
    )
    if key is not None and key not in keys:
        raise unknown("region attribute", key, keys)
    if key is None and len(keys) > 1:
        raise WdesError(
            f"The regions of {source.name} have the attributes {listing(keys)}. Name the one that "
            f"holds the class, as in --key {keys[0]}."
        )
    key = key or "".join(keys)
    jobs, paths, items = [], [], []
    for file, listed in images.items():
        photos, folders = (
            photos_by_name(file.parent, [image[0] for image in listed]),
            source.steps(file)[:-1],
        )
        for name, size, shapes in listed:
            size, photo = size or source.options.image_size, photos.get(name)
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
