"""Checks on the result of pairing masks with photos. Each error says how to get past it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from wdes_research.data.inventory import NO_DATA
from wdes_research.data.paths import MASK_SUFFIX, UnclearLayout, bare, matches, part_of, role_of
from wdes_research.data.readers.appearance import (
    MASK,
    MOST_KINDS,
    have_one_shape,
    kinds_of,
    look_of,
    size_of,
    spread,
)
from wdes_research.data.readers.choice import refuse_dicom
from wdes_research.data.readers.partners import Photos, has_same_name, pair
from wdes_research.data.readers.source import Source
from wdes_research.data.template import suggest
from wdes_research.errors import WdesError, listing

LETTER = re.compile(r"[^\W\d_]")
MOST_LONE = 1 / 3  # if more of the masks lack a photo while photos are unused, pairing has failed
SIZES_TRIED = 40  # the guessed pairs whose sizes are compared
MOST_MISFITS = 0.25  # the share of those that may differ in shape


def _common_suffix(texts: Sequence[str]) -> str:
    return os.path.commonprefix([text[::-1] for text in texts])[::-1]


def pattern_for(source: Source, files: Sequence[Path]) -> str | None:
    """A pattern for `--masks` that picks just these files, if a simple one does."""
    names = [file.name for file in files]
    folders = [source.relative(file).rpartition("/")[0] for file in files]
    start = os.path.commonprefix(names).rstrip("0123456789")
    ending = _common_suffix(names)
    patterns = (
        f"*{ending}",
        f"*{_common_suffix(folders)}/*",
        f"{start}*{ending}",
        f"{os.path.commonprefix(folders)}*/*{ending}",
    )
    for pattern in patterns:
        if {file for file in source.rasters if matches(file, source.folder, pattern)} == set(files):
            return pattern
    return None


def _listed(source: Source, files: Sequence[Path], most: int = 2) -> str:
    return listing(map(source.relative, files), most)


def _shared_ending(names: Sequence[str]) -> str:
    """What all names end in, from a separator on: `_1stHO`."""
    if len(names) < 2:
        return ""
    match = re.search(r"[_. -].*", _common_suffix(names))
    return match[0] if match else ""


def owners_by_photo(masks: list[Path], photos: list[Path]) -> dict[Path, str]:
    """For each mask that starts with a photo's name, or lies in a folder of it, that name."""
    names = {bare(photo.name) for photo in photos}
    owners: dict[Path, str] = {}
    for mask in masks:
        name = bare(mask.name)
        starts = [name[: match.start()] for match in re.finditer(r"[_.-]", name)]
        # Try the whole name, then ever shorter starts of it, and then the two folders above.
        for candidate in (name, *starts[::-1], *mask.parts[-2:-4:-1]):
            if candidate in names:
                owners.setdefault(mask, candidate)
    return owners


def owners_by_tag(masks: list[Path]) -> dict[Path, str]:
    """Each mask's image name, where folders hold the same names with an ending for each folder.

    For example, `MA/case1_MA` and `HE/case1_HE` both belong to `case1`.
    """
    folders = defaultdict(list)
    for mask in masks:
        folders[mask.parent].append(mask)
    if len(folders) < 2:
        return {}
    endings = {
        folder: _shared_ending([bare(mask.name) for mask in files])
        for folder, files in folders.items()
        if len(files) > 1
    }
    tagged = (
        LETTER.search(ending) and not part_of((folder.name,)) for folder, ending in endings.items()
    )
    if len(set(endings.values())) < 2 or not all(tagged):
        return {}
    masks = [mask for mask in masks if mask.parent in endings]
    owners = {mask: bare(mask.name).removesuffix(endings[mask.parent]) for mask in masks}
    named = all(LETTER.search(name) for name in owners.values())  # frames are numbers
    return owners if named and len(masks) >= 1.5 * len(set(owners.values())) else {}


def _several_masks(
    source: Source, masks: list[Path], owners: dict[Path, str], images: int
) -> UnclearLayout:
    """The error for a folder with several masks per image. `owners` names each mask's image."""
    remedies = []
    paths = list(map(source.relative, owners))
    if all(owner in path for path, owner in zip(paths, owners.values(), strict=True)) and owners:
        template = suggest(paths, list(owners.values()))
        remedies.append(f"To count an image's masks together, pass --layout {template!r}.")
    for kind in kinds_of(masks)[:4]:
        if len(kind) == images and (pattern := pattern_for(source, kind)):
            remedies.append(f"To count one kind alone, pass a pattern such as --masks {pattern!r}.")
            break
    else:
        remedies.append("To count only some files, each as an image, choose them with --masks.")
    return UnclearLayout(
        f"{source.name} has {len(masks):,} masks for {images:,} images "
        f"({_listed(source, masks, 3)}). {' '.join(remedies)}"
    )


def check_one_each(source: Source, masks: list[Path], photos: list[Path]) -> None:
    """Refuse what looks like several masks per image, which a split would treat as separate."""
    if source.options.masks is not None or (photos and len(masks) < 1.5 * len(photos)):
        return
    owners = owners_by_photo(masks, photos) if photos else owners_by_tag(masks)
    if owners and len(owners) >= 1.5 * len(photos):
        raise _several_masks(source, masks, owners, len(set(owners.values())))


def check_unshared(source: Source, masks: list[Path], images: list[Photos]) -> None:
    """Refuse masks that would count as separate images, though they have one photo."""
    claims = Counter(filter(None, images))
    if source.options.masks is not None or max(claims.values(), default=0) < 2:
        return
    pairs = [(mask, photos) for mask, photos in zip(masks, images, strict=True) if photos]
    pairs.sort(key=lambda entry: -claims[entry[1]])
    owners = {mask: bare(photos[0].name) for mask, photos in pairs}
    raise _several_masks(source, list(owners), owners, len(claims))


def check_readable(source: Source, masks: list[Path], photos: list[Path]) -> None:
    """Refuse labels of a kind that we cannot read, where they would change the counts."""
    if source.options.masks is not None or len(source.rasters) == len(source.files):
        return
    if not photos and not all(role_of(source.steps(mask)[:-1])[0] == "photos" for mask in masks):
        return
    labelled = {bare(mask.name) for mask in masks}
    labelled |= {MASK_SUFFIX.sub("", name) for name in labelled}
    unlabelled = {bare(photo.name) for photo in photos} - labelled
    rasters = set(source.rasters)
    unreadable = [
        file
        for file in source.files
        if file not in rasters
        and role_of(source.steps(file)[:-1])[0] == "masks"
        and not NO_DATA.fullmatch(file.name)
        and str(file) not in source.uses
        and (not photos or file.name.partition(".")[0] in unlabelled)
    ]
    if unreadable:
        refuse_dicom(source, unreadable)
        kinds = listing(
            kind or "no suffix"
            for kind, _ in Counter(file.suffix for file in unreadable).most_common()
        )
        rest = f", or leave them out with --masks '*{masks[0].suffix}'" if photos and masks else ""
        raise WdesError(
            f"{source.name} holds labels of a kind that cannot be read: {kinds}, as in "
            f"{source.relative(unreadable[0])}. Convert them to PNG masks, or add a reader with "
            f"--plugin{rest}."
        )


def masks_among(source: Source, photos: list[Path], images: list[Photos]) -> list[Path]:
    """The files that were taken for photos, and look like masks."""
    alone = {files[0] for files in images if len(files) == 1}
    folders = {photo.parts[:-1] for photo in photos}
    depth = len(source.folder.parts)
    named = {folder for folder in folders if role_of(folder[depth:])[0] == "photos"}
    lossless = [photo for photo in photos if photo.suffix.lower() not in (".jpg", ".jpeg")]
    # A mask's only photo, in a folder such as images/, may well be a drawing.
    trusted = [photo for photo in lossless if photo in alone and photo.parts[:-1] in named]
    uncertain = [photo for photo in lossless if photo not in alone or photo.parts[:-1] not in named]
    kinds = [kind for kind in kinds_of(uncertain) if len(kind) > 1]
    is_mask = [look_of(kind, source.options) == MASK for kind in kinds[:MOST_KINDS]]
    if not any(is_mask) or look_of(trusted, source.options) == MASK:
        return []
    is_mask += [look_of(kind, source.options) == MASK for kind in kinds[MOST_KINDS:]]
    return sorted(
        file for kind, found in zip(kinds, is_mask, strict=True) if found for file in kind
    )


def _taken_for_photos(
    source: Source, masks: list[Path], others: list[Path], images: list[Photos]
) -> UnclearLayout:
    remedies = []
    are_further_images = set(others).isdisjoint(photo for files in images for photo in files)
    if are_further_images:
        pattern = pattern_for(source, masks + others)
        if pattern:
            remedies.append(f"If they are the masks of further images, pass --masks {pattern!r}.")
    if pattern := pattern_for(source, masks):
        remedies.append(f"To leave them out, pass --masks {pattern!r}.")
    return UnclearLayout(
        f"{source.name}: {len(others):,} files look like masks ({_listed(source, others)}), but "
        f"their names do not say so, as those of {source.relative(masks[0])} and the like do. "
        + (" ".join(remedies) or "Say which files are the masks with --masks.")
    )


def _check_sizes(
    source: Source, masks: list[Path], names: Sequence[str], images: list[Photos]
) -> None:
    """Pairs that rest on a guess about their names must have one shape."""
    guessed = [
        (mask, photos[0])
        for mask, name, photos in zip(masks, names, images, strict=True)
        if photos and not has_same_name(name, photos[0])
    ]
    tried = spread(guessed, SIZES_TRIED)
    misfits = []
    for files in tried:
        mask_size, photo_size = (size_of(file, source.options) for file in files)
        if mask_size and photo_size and not have_one_shape(mask_size, photo_size):
            sizes = zip(map(source.relative, files), (mask_size, photo_size), strict=True)
            misfits.append([f"{name} ({width} x {height})" for name, (width, height) in sizes])
    if len(misfits) > MOST_MISFITS * len(tried):
        raise UnclearLayout(
            f"{source.name}: by their names, {' and '.join(misfits[0])} would be a mask and its "
            f"photo, but their shapes differ. So do {len(misfits)} of the {len(tried)} such pairs "
            "that were tried."
        )


def too_few_pairs(masks: int, lone_masks: int, lone_photos: int) -> bool:
    """Whether so many masks and photos are left over that they must belong together."""
    are_many = lone_photos >= max(2, lone_masks / 20)
    return are_many and lone_masks >= 2 and lone_masks > MOST_LONE * masks


def _check_most_pair(
    source: Source, masks: list[Path], photos: list[Path], images: list[Photos]
) -> None:
    lone_masks = [mask for mask, files in zip(masks, images, strict=True) if not files]
    used = {photo for files in images for photo in files}
    lone_photos = [photo for photo in photos if photo not in used]
    if not too_few_pairs(len(masks), len(lone_masks), len(lone_photos)):
        return
    message = (
        f"{source.name}: {len(lone_masks):,} of {len(masks):,} masks pair with no photo "
        f"({_listed(source, lone_masks)}), and {len(lone_photos):,} photos with no mask "
        f"({_listed(source, lone_photos)}). Their names do not show which belong together."
    )
    layout = ""
    starts = {re.split(r"[_.-]", mask.name)[0] for mask in masks}
    if len(starts) == len(photos) < len(masks):
        message += " The masks' names start in as many ways as there are photos, so each photo "
        message += "seems to have several masks."
        marks = {re.findall(r"[_.-]", mask.name)[0] for mask in masks}
        layout = f" with --layout '**/{{id}}{min(marks)}*'" if len(marks) == 1 else ""
    mask_root = Path(os.path.commonpath(masks))
    if not source.archive and not any(photo.is_relative_to(mask_root) for photo in photos):
        message += f" To go on without the photos, give {mask_root} as the source{layout}."
    raise UnclearLayout(message)


def confirmed_pairs(
    source: Source, masks: list[Path], photos: list[Path], names: Sequence[str] | None = None
) -> tuple[list[Photos], list[Path]]:
    """Each mask's photos, and all the files that truly are photos. `names` are as for `pair`."""
    images = pair(masks, photos, names)
    if not photos or source.options.format != "masks":  # other formats say what a file is
        return images, photos
    if others := masks_among(source, photos, images):
        if source.options.masks is None and source.options.layout is None:
            raise _taken_for_photos(source, masks, others, images)
        source.pass_over(others, "it looks like a mask, and is not among those chosen")
        left_out = set(others)
        photos = [photo for photo in photos if photo not in left_out]
        images = pair(masks, photos, names)
    _check_most_pair(source, masks, photos, images)
    _check_sizes(source, masks, names or [bare(mask.name) for mask in masks], images)
    return images, photos


def nearby_pairs(source: Source, masks: list[Path], photos: list[Path]) -> list[Photos]:
    """Pair masks with photos found beside the source.

    The user did not ask for these photos, so if their sizes do not fit they are just dropped.
    """
    images = pair(masks, photos)
    if not photos:
        return images
    try:
        _check_sizes(source, masks, [bare(mask.name) for mask in masks], images)
    except UnclearLayout:
        return [()] * len(masks)
    return images


def report_unpaired(
    source: Source, notes: list[str], masks: list[Path], images: list[Photos], photos: list[Path]
) -> None:
    """Report photos without a mask, masks without a photo, and photos that several images claim."""
    used = Counter(photo for files in images for photo in files)
    lone_photos = [photo for photo in photos if photo not in used]
    # Most of VOC's photos have no mask, and the masks of a test part are often withheld.
    paired_folders = {photo.parent for photo in used}
    is_usual = source.options.format == "voc" or all(
        folder not in paired_folders and part_of(folder.parts[-2:]).lower().startswith("test")
        for folder in {photo.parent for photo in lone_photos}
    )
    remedy = None if is_usual else "If they were labelled, add their masks"
    source.report(notes, "images without a mask, left out", lone_photos, remedy)
    lone_masks = [mask.name for mask, files in zip(masks, images, strict=True) if not files]
    source.report(notes, "masks without an image", lone_masks, "Add their photos")
    shared = [photo.name for photo, count in used.items() if count > 1]
    what = "photos with several masks that count as images"
    source.report(notes, what, shared, "To count them together, use --layout")
