"""Folders of mask files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, read_legend
from wdes_research.data.labels.names import VOID
from wdes_research.data.layout import Item
from wdes_research.data.paths import (
    LABEL_FOLDER,
    LEGENDS,
    MASK_SUFFIX,
    UnclearLayout,
    bare,
    below_role,
    make_ids,
    part_of,
    role_of,
)
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.layers import paint_masks
from wdes_research.data.pixels.reading import Reading, rekeyed
from wdes_research.data.readers.appearance import PHOTO, look_of
from wdes_research.data.readers.choice import refuse_dicom
from wdes_research.data.readers.layers import (
    by_template,
    common_layout,
    count_layers,
    further_masks,
)
from wdes_research.data.readers.outcomes import (
    check_one_each,
    check_readable,
    check_unshared,
    confirmed_pairs,
    nearby_pairs,
    report_unpaired,
)
from wdes_research.data.readers.roles import PHOTO_SUFFIX, photos_nearby, separate
from wdes_research.data.readers.source import FALLBACK, LABELLED, READERS, SPECIFIC, Source
from wdes_research.errors import WdesError

MOST_CHANNELS = 6
KINDS = "PNG, TIFF, BMP, GIF, WebP, JPEG, NumPy, NIfTI, NRRD, MetaImage or MATLAB"


def _without_suffix(path: tuple[str, ...]) -> tuple[str, ...]:
    """The path without the mask's suffix. A file called just `mask` is named by its folder."""
    name = MASK_SUFFIX.sub("", path[-1])
    if name:
        return (*path[:-1], name)
    return path[:-1] or path


def read_masks(
    source: Source,
    notes: list[str],
    masks: list[Path],
    photos: list[Path],
    legend: Legend,
    *,
    void: Iterable[int] = (),
    suffixed: bool = False,
    further: dict[Path, list[Path]] | None = None,
    readings: list[Reading] | None = None,
    **about: Any,
) -> Dataset:
    """Count these masks, and make the dataset.

    `suffixed` says that a suffix such as `_mask` tells them from other files. Ids then drop it.
    `further` holds, by mask, the other masks of its image. `readings` are given if they are known.
    """
    if not masks:
        refuse_dicom(source, source.files)
        raise WdesError(f"{source.name} holds no mask. Give a folder of {KINDS} files.")
    images, photos = confirmed_pairs(source, masks, photos + source.other_photos)
    if source.options.format == "masks":
        check_unshared(source, masks, images)
    if not photos:
        images = nearby_pairs(source, masks, photos_nearby(source))
    labels = [(mask, *further.get(mask, ())) if further else (mask,) for mask in masks]
    if further:
        notes.append(f"{len(further):,} images have several masks, which are counted together")
        readings = count_layers(source, [[(file, None) for file in files] for files in labels])
    elif readings is None:
        readings = source.count_masks(masks)
        for row in reversed(_illustrations(source, masks, readings, notes)):
            masks = masks[:row] + masks[row + 1 :]
            del readings[row], labels[row], images[row]
    paths = [source.steps(mask) for mask in masks]
    if photos:
        report_unpaired(source, notes, masks, images, photos)
    plain = list(map(_without_suffix, paths))
    ids = make_ids(plain if suffixed else paths, masks)
    # Where a photo has the mask's own name, the suffix is a part of that name.
    suffix_is_in_name = any(
        its_photos and bare(its_photos[0].name) == path[-1]
        for its_photos, path in zip(images, paths, strict=True)
    )
    stems = below_role(paths if suffix_is_in_name or len(set(plain)) < len(plain) else plain)
    parts = {folder: part_of(folder) for folder in {path[:-1] for path in paths}}
    items = [
        Item(
            "/".join(_as_listed(stem, its_photos) if its_photos else stem),
            parts[path[:-1]],
            files,
            its_photos,
        )
        for stem, path, files, its_photos in zip(stems, paths, labels, images, strict=True)
    ]
    return source.dataset(notes, readings, ids, items, legend, void, layered=bool(further), **about)


def _as_listed(stem: tuple[str, ...], photos: tuple[Path, ...]) -> tuple[str, ...]:
    """Trainers list the photo's name, and add the mask's suffix to it."""
    name = bare(photos[0].name)
    return (*stem[:-1], name) if len(photos) == 1 and stem[-1].startswith(name) else stem


def _illustrations(
    source: Source, masks: list[Path], readings: list[Reading], notes: list[str]
) -> list[int]:
    """The rows of a few photos at the top of the source, which only illustrate the dataset."""
    at_top = len(source.by_folder.get(source.folder, ()))
    if source.options.masks or at_top == 0 or at_top > min(4, len(masks) / 4):
        return []
    rows = [
        row
        for row in range(at_top)
        if masks[row].parent == source.folder and readings[row].is_photo
    ]
    files = [masks[row] for row in rows]
    source.report(notes, "pictures above the folders of masks, left out", files)
    return rows


def _named_by_folder(source: Source, masks: list[Path]) -> list[Reading] | None:
    """Readings by class name, where each folder has a class file that numbers them anew."""
    files = {
        file.parent: file for file in source.ending(".txt", ".csv") if file.stem.lower() in LEGENDS
    }
    folders = {mask.parent for mask in masks}
    if source.options.classes is not None or len(folders) < 2 or not folders <= files.keys():
        return None
    legends = {folder: read_legend(files[folder]) for folder in folders}
    if len({tuple(legend.names.items()) for legend in legends.values()}) == 1:
        return None
    readings = []
    for mask, reading in zip(masks, source.count_masks(masks), strict=True):
        names = {255: VOID, **legends[mask.parent].names}
        if reading.colour or reading.tally.keys() - names.keys():
            raise WdesError(
                f"{mask} holds labels that {files[mask.parent].name} beside it does not name. Add "
                "them there, or choose the masks with --masks."
            )
        readings.append(rekeyed(reading, names.get, False))
    return readings


def _has_label_folder(source: Source) -> bool:
    depth = len(source.folder.parts)
    return any(role_of(folder.parts[depth:])[0] == "masks" for folder in source.by_folder)


@READERS.builtin(
    "masks",
    takes=("classes", "layout", "masks", "overlap"),
    detect=lambda source: source.path.is_dir(),
    rank=lambda source: LABELLED if _has_label_folder(source) else FALLBACK,
)
def _masks(source: Source) -> Dataset:
    """A folder of masks or volumes, alone, beside images/, or among their photos with a suffix."""
    if source.options.layout is not None:
        return by_template(source, source.options.layout)
    if source.options.masks is None:
        dataset = common_layout(source)
        if dataset is not None:
            return dataset
    further = further_masks(source)
    extra = {file for files in further.values() for file in files}
    rest = source
    if extra:
        rest = source.with_files(source.path, [file for file in source.files if file not in extra])
    masks, photos, beside = separate(rest)
    check_readable(rest, masks, photos)
    check_one_each(source, masks, photos)
    if beside:
        notes = ["masks among their photos"]
    elif photos:
        notes = ["masks beside an image folder"]
    else:
        notes = ["a folder of masks"]
    named = None if further else _named_by_folder(source, masks)
    if named:
        notes.append("class names from each mask's own folder")
        return read_masks(source, notes, masks, photos, Legend(), suffixed=beside, readings=named)
    return read_masks(
        source, notes, masks, photos, source.legend(notes), suffixed=beside, further=further
    )


def _cases(source: Source, photos: Collection[Path] = ()) -> dict[Path, list[Path]]:
    """Each case's folder, with the files in it that are not plainly its image."""
    cases = defaultdict(list)
    for file in source.rasters:
        role = role_of(source.steps(file)[:-1])[0]
        if role != "photos" and not PHOTO_SUFFIX.fullmatch(bare(file.name)) and file not in photos:
            nested = LABEL_FOLDER.fullmatch(file.parent.name) and file.parent != source.folder
            cases[file.parent.parent if nested else file.parent].append(file)
    return cases


def _photos_by_looks(source: Source) -> set[Path]:
    """The files that are photos although their name, such as `scan`, does not say so."""
    by_name = defaultdict(list)
    for files in _cases(source).values():
        for file in files:
            by_name[file.name].append(file)
    # Only the largest files are tried, as a case may have a hundred classes.
    kinds = sorted(by_name.values(), key=lambda files: -files[0].stat().st_size)[:MOST_CHANNELS]
    return {file for kind in kinds if look_of(kind, source.options) == PHOTO for file in kind}


def _is_per_class(source: Source) -> bool:
    if not source.path.is_dir() or len(source.by_folder) < 2 or further_masks(source):
        return False
    if not _are_named_for_classes(source, _cases(source)):
        return False
    return _are_named_for_classes(source, _cases(source, _photos_by_looks(source)))


def _are_named_for_classes(source: Source, cases: dict[Path, list[Path]]) -> bool:
    """Whether the files are named for classes: words that recur in the cases, and no numbers."""
    if len(cases) < 2 or source.folder in cases or any(part_of((case.name,)) for case in cases):
        return False
    names = Counter(bare(file.name) for files in cases.values() for file in files)
    photos = {
        bare(file.name) for file in source.rasters if role_of((file.parent.name,))[0] == "photos"
    }
    if names.keys() <= photos:  # then it is the folders that are classes
        return False
    words = {re.sub(r"\d+", "", name) for name in names if not MASK_SUFFIX.search(name)}
    shared = sum(n for n in names.values() if n > 1)
    numbered = sum(name[-1].isdigit() for name in names)
    return len(words) >= 2 and 2 * numbered < len(names) and 2 * shared >= names.total()


def _case_reading(source: Source, files: list[Path], by_file: dict[Path, Reading]) -> Reading:
    """One case's reading, from the readings of its binary files. Each file's name is its class."""
    names = tuple(bare(file.name) for file in files)
    job = Job(str(files[0]), paint_masks, files[0], (names, False, *files[1:]))
    case = Reading(voxel=by_file[files[0]].voxel, job=job)
    for file, name in zip(files, names, strict=True):
        reading = by_file[file]
        black = 255 << 24 if reading.colour else 0  # a packed colour has its alpha in the top byte
        if len(reading.tally.keys() - {black}) > 1:
            raise UnclearLayout(
                f"{source.name} looks like one binary file per class, but {file} has several "
                "labels. Pass --format masks, or choose files with --masks."
            )
        pixels = sum(reading.tally.values()) - reading.tally.get(black, 0)
        regions = sum(n for value, n in reading.objects.items() if value != black)
        if pixels:
            case.tally[name] = pixels
            if regions:
                case.objects[name] = regions
    return case


@READERS.builtin("per-class", detect=_is_per_class, rank=lambda source: SPECIFIC)
def _per_class(source: Source) -> Dataset:
    """A folder per case, with one binary file per class: CASE/segmentations/liver.nii.gz."""
    cases = _cases(source, _photos_by_looks(source))
    files = [file for members in cases.values() for file in members]
    by_file = dict(zip(files, source.count_masks(files), strict=True))
    readings = [_case_reading(source, members, by_file) for members in cases.values()]
    photos = defaultdict(list)
    for file in source.rasters:
        if file not in by_file:
            photos[file.parent].append(file)
    paths = [case.parts[len(source.folder.parts) :] or (case.name,) for case in cases]
    items = [
        Item("/".join(path), part_of(path[:-1]), tuple(members), tuple(photos[case]))
        for path, (case, members) in zip(paths, cases.items(), strict=True)
    ]
    notes = ["one binary file per class in each case's folder"]
    source = replace(source, options=replace(source.options, overlap="union"))
    return source.dataset(notes, readings, make_ids(paths, list(cases)), items, Legend())
