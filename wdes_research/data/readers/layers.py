"""Masks that are found by a template, of which an image may have several."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wdes_research.data import template
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, is_label
from wdes_research.data.layout import Item
from wdes_research.data.paths import (
    LABEL_FOLDER,
    MASK_SUFFIX,
    UnclearLayout,
    bare,
    make_ids,
    part_of,
    role_of,
)
from wdes_research.data.pixels.jobs import Job, files_beside
from wdes_research.data.pixels.layers import FAINT, SOFT, paint_masks
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.readers.outcomes import confirmed_pairs, report_unpaired
from wdes_research.data.readers.partners import Photos, has_same_name, pair
from wdes_research.data.readers.roles import PHOTO_SUFFIX
from wdes_research.data.readers.source import Source
from wdes_research.errors import WdesError, listing, warn

# A further mask of one image, such as `7_mask_1` or `7_mask (2)`. The group is the first's name.
FURTHER_MASK = re.compile(r"(?i)(.+[_.-](?:mask|label|seg|segmentation|gt))[_ -]?\(?\d{1,3}\)?")
# Label Studio names the annotator by number or by address, and then the labelling tag.
LABEL_STUDIO = re.compile(
    r"(task-\d+)-annotation-(\d+)-by-(?:\d+|[^@]+@.+?\.[a-z]+)-[^-]+-(.+)-\d+\.(?:png|npy)"
)
FieldsByMask = dict[Path, template.Fields]


class _Image(NamedTuple):
    name: str
    facts: tuple[tuple[str, str], ...]  # the template's fields other than id and class
    photos: tuple[Path, ...]


def count_layers(source: Source, images: list[list[tuple[Path, str | None]]]) -> list[Reading]:
    """Count each image's masks, given with their classes where those are known."""

    def job(files: list[tuple[Path, str | None]], soft: bool) -> Job:
        paths, names = zip(*files, strict=True)
        beside = [file for path in paths for file in files_beside(path)]
        return Job(str(paths[0]), paint_masks, paths[0], (names, soft, *paths[1:], *beside))

    readings = source.count([job(files, False) for files in images])
    # If any mask has soft edges, masks with only faint greys are soft too, and are counted again.
    if any(SOFT in reading.remarks for reading in readings):
        rows = [row for row, reading in enumerate(readings) if FAINT in reading.remarks]
        uncached = replace(source, options=replace(source.options, cache=False))
        repainted = uncached.count([job(images[row], True) for row in rows])
        for row, reading in zip(rows, repainted, strict=True):
            readings[row] = reading
    return [
        replace(reading, remarks=[remark for remark in reading.remarks if remark != FAINT])
        for reading in readings
    ]


def count_images(
    source: Source, images: list[list[tuple[Path, str | None]]], notes: list[str]
) -> tuple[list[Reading], Legend, bool]:
    """Each image's reading, the labels' names, and whether masks were laid over one another."""
    classes = {label for files in images for _, label in files if label is not None}
    is_numbered = all(map(is_label, classes))
    legend = source.legend(notes) if is_numbered or source.options.classes is not None else Legend()
    if several := sum(len(files) > 1 for files in images):
        notes.append(f"{several:,} images have several masks, which are counted together")
    if not classes and not several:
        return source.count_masks(files[0][0] for files in images), legend, False
    # A class file gives a number its name.
    names: dict[str | None, str] = {
        label: legend.names.get(int(label), label) if is_label(label) else label
        for label in classes
    }
    named = [[(mask, names.get(label)) for mask, label in files] for files in images]
    return count_layers(source, named), legend, True


def further_masks(source: Source) -> dict[Path, list[Path]]:
    """By mask, the others of its image: `NAME_mask_1.png` beside `NAME_mask.png`."""
    if source.options.masks is not None:
        return {}
    others = defaultdict(list)
    for files in source.by_folder.values():
        names = [bare(file.name) for file in files]
        fits = [
            (file, FURTHER_MASK.fullmatch(name)) for file, name in zip(files, names, strict=True)
        ]
        by_name = dict(zip(names, files, strict=True))
        for file, fit in fits:
            if fit and fit[1] in by_name:
                others[by_name[fit[1]]].append(file)
    return others


def _photos(source: Source, masks: FieldsByMask) -> list[Path]:
    return [
        file
        for file in source.rasters
        if file not in masks
        and role_of(source.steps(file)[:-1])[0] != "masks"
        and not MASK_SUFFIX.search(bare(file.name))
        and file.suffix.lower() != ".mat"
    ]


def _by_case(masks: FieldsByMask, photos: list[Path]) -> list[Photos]:
    """For each mask, the photos in the folder above it that is named after its id."""
    by_case = defaultdict(list)
    for photo in photos:
        is_nested = role_of((photo.parent.name,))[0]
        by_case[photo.parent.parent if is_nested else photo.parent].append(photo)

    def photos_of(mask: Path, name: str) -> Photos:
        for folder in mask.parents:
            if folder.name == name:
                return tuple(by_case.get(folder, ()))
        return ()

    return [photos_of(mask, fields["id"]) for mask, fields in masks.items()]


def _paired(masks: FieldsByMask, photos: list[Path]) -> list[Photos]:
    """Each mask's photos: those with its id, or else those in the folder that has it."""
    by_name = pair(list(masks), photos, [fields["id"] for fields in masks.values()])
    return [named or near for named, near in zip(by_name, _by_case(masks, photos), strict=True)]


class _Cost(NamedTuple):
    """How badly one way of cutting the names fits. Lower is better, and the first field decides."""

    masks_without_photo: int
    distinct_pieces: int  # the distinct ids, plus the distinct rests of the paths


def _best_parse(source: Source, parses: list[FieldsByMask], photos: list[Path]) -> FieldsByMask:
    """Choose between the two ways in which a template may cut the names into fields."""

    def cost(masks: FieldsByMask) -> _Cost:
        ids = {fields["id"] for fields in masks.values()}
        rests = {source.relative(file).replace(fields["id"], "") for file, fields in masks.items()}
        unpaired = sum(not its_photos for its_photos in _paired(masks, photos))
        return _Cost(unpaired, len(ids) + len(rests))

    if len(parses) == 1:
        return parses[0]
    best, other = parses
    first_cost, second_cost = map(cost, parses)
    if second_cost < first_cost:
        best, other = other, best
    if first_cost.masks_without_photo == second_cost.masks_without_photo:
        file = next(file for file in best if best[file] != other[file])
        warn(
            f"The layout fits {source.relative(file)} in two ways. Its id is taken to be "
            f"{best[file]['id']!r}, and not {other[file]['id']!r}. If that is wrong, spell out "
            "more of the name."
        )
    return best


def by_template(source: Source, layout: str) -> Dataset:
    """The masks that fit `--layout`."""
    files = source.rasters
    fitting = template.readings(layout, list(map(source.relative, files)))
    if not fitting[0]:
        others = template.readings(layout, list(map(source.relative, source.files)))[0]
        if others:
            example = source.relative(source.files[min(others)])
            raise WdesError(f"{layout!r} fits {example}, which is no mask file. Convert it to PNG.")
        shown = listing((source.relative(files[0]) for files in source.by_folder.values()), 4)
        raise WdesError(
            f"No file in {source.name} fits the layout {layout!r}. It starts at the source, whose "
            f"files look like {shown or 'no masks'}. Begin it with **/ to fit any folders above."
        )
    parses = [{files[position]: fields for position, fields in fits.items()} for fits in fitting]
    photos = _photos(source, parses[0])
    masks = _best_parse(source, parses, photos)
    return _read(source, masks, photos, [f"masks laid out as {layout}"])


def _by_image(
    source: Source, by_mask: FieldsByMask, photos: list[Path]
) -> dict[_Image, list[Path]]:
    images = defaultdict(list)
    for (mask, fields), its_photos in zip(by_mask.items(), _paired(by_mask, photos), strict=True):
        facts = tuple(pair for pair in fields.items() if pair[0] not in ("id", "class"))
        images[_Image(fields["id"], facts, its_photos)].append(mask)
    occurrences = Counter((image.name, image.photos) for image in images)
    if shared := [image for image in images if occurrences[image.name, image.photos] > 1]:
        image = max(shared, key=lambda candidate: bool(candidate.photos))
        varying = listing(f"{{{name}}}" for name, _ in image.facts)
        message = f"{source.name}: the masks of {image.name!r} differ in {varying}"
        remedy = "If they are one image's, write * in its place, or {class} if it is their class."
        if image.photos:
            raise WdesError(f"{message}, but share a photo. {remedy}")
        warn(f"{message}, so they count as different images. {remedy}")
    for image, masks in images.items():
        if len(parts := {part_of(source.steps(mask)[:-1]) for mask in masks}) > 1:
            raise WdesError(
                f"{source.name} has masks of {image.name!r} in {listing(sorted(parts))}. If these "
                "are different images, write {part} for that folder in the layout."
            )
    return images


def _ids(source: Source, images: dict[_Image, list[Path]]) -> list[str]:
    """The template's ids. If some recur, the other fields, or else the folders, go before them."""
    for paths in (
        [(image.name,) for image in images],
        [(*(value for _, value in image.facts), image.name) for image in images],
    ):
        if len(set(paths)) == len(paths):
            return ["/".join(path) for path in paths]
    first_files = [(image.photos or masks)[0] for image, masks in images.items()]
    pairs = zip(first_files, images, strict=True)
    return make_ids([(*source.steps(file)[:-1], image.name) for file, image in pairs], first_files)


def _read(source: Source, masks: FieldsByMask, photos: list[Path], notes: list[str]) -> Dataset:
    # Where the cases' folders do not show the photos, the names must.
    if not any(_by_case(masks, photos)):
        names = [fields["id"] for fields in masks.values()]
        photos = confirmed_pairs(source, list(masks), photos, names)[1]
    images = _by_image(source, masks, photos)
    classes = {mask: fields["class"] for mask, fields in masks.items() if "class" in fields}
    layers = [[(mask, classes.get(mask)) for mask in files] for files in images.values()]
    readings, legend, layered = count_images(source, layers, notes)
    first_files = [files[0] for files in images.values()]
    ids = _ids(source, images)
    if any(image.photos for image in images):
        report_unpaired(source, notes, first_files, [image.photos for image in images], photos)
    items = [
        Item(
            name,
            part_of(source.steps(files[0])[:-1]),
            labels=tuple(files),
            images=image.photos,
            classes=tuple(classes[mask] for mask in files) if classes else (),
        )
        for name, (image, files) in zip(ids, images.items(), strict=True)
    ]
    data = source.dataset(notes, readings, ids, items, legend, layered=layered)
    columns = {
        name: [dict(image.facts)[name] for image in images] for name, _ in next(iter(images)).facts
    }
    return replace(data, metadata=data.metadata.assign(**columns))


def _label_studio(source: Source) -> Dataset | None:
    fits = {
        file: LABEL_STUDIO.fullmatch(file.name)
        for file in source.rasters
        if file.name.startswith("task-")
    }
    # Label Studio exports PNG or NumPy files. If a user has made both, only the PNGs are read.
    suffixes = [file.suffix for file, fit in fits.items() if fit]
    if not suffixes:
        return None
    suffix = ".png" if ".png" in suffixes else suffixes[0]
    fitted = {file: fit for file, fit in fits.items() if fit and file.suffix == suffix}
    notes = ["Label Studio's brush masks"]
    annotations = {fit.group(1, 2) for fit in fitted.values()}
    several = [task for task, n in Counter(task for task, _ in annotations).items() if n > 1]
    source.report(
        notes,
        "tasks with several annotations, which are joined",
        sorted(several),
        "To count one alone, choose it with --masks",
    )
    masks = {file: {"id": fit[1], "class": fit[3]} for file, fit in fitted.items()}
    return _read(source, masks, _photos(source, masks), notes)


def _instances(source: Source) -> Dataset | None:
    """Read `CASE/masks/*` as one file per instance, if each case has one photo.

    Masks whose names recur from case to case might be classes instead, and are refused.
    """
    folders = {
        folder: files
        for folder, files in source.by_folder.items()
        if LABEL_FOLDER.fullmatch(folder.name)
    }
    cases = {folder.parent for folder in folders}
    if len(cases) < max(2, len(folders)) or all(len(files) == 1 for files in folders.values()):
        return None
    masks = {
        file: {"id": folder.parent.name} for folder, files in folders.items() for file in files
    }
    photos = _photos(source, masks)
    # Only a photo with exactly the case's name counts. A guess would pair `01_GT` with `t001`.
    paired = [
        near or tuple(photo for photo in named if has_same_name(fields["id"], photo))
        for fields, named, near in zip(
            masks.values(), _paired(masks, photos), _by_case(masks, photos), strict=True
        )
    ]
    photo_names = [
        {PHOTO_SUFFIX.sub("", bare(photo.name)) for photo in its_photos} for its_photos in paired
    ]
    if source.folder in cases or not all(len(names) == 1 for names in photo_names):
        return None
    names = Counter(bare(file.name) for file in masks)
    if 2 * sum(n for n in names.values() if n > 1) >= len(masks):
        pattern = template.suggest(
            list(map(source.relative, masks)), [fields["id"] for fields in masks.values()]
        )
        start, _, suffix = pattern.rpartition("/")
        raise UnclearLayout(
            f"The cases of {source.name} have masks of the same names ({listing(names, 3)}), which "
            f"may be instances or classes. Pass --layout {pattern!r} for instances, or --layout "
            f"'{start}/{{class}}{suffix[suffix.rfind('.') :]}' for classes."
        )
    return _read(source, masks, photos, ["a mask file for each instance in each case's folder"])


def common_layout(source: Source) -> Dataset | None:
    """The dataset, if it has one of the layouts with several masks that need no template."""
    return _label_studio(source) or _instances(source)
