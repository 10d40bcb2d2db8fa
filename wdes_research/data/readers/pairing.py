"""Telling a folder's masks from its photos, and pairing them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from wdes_research.data.ledger import NO_DATA
from wdes_research.data.paths import (
    LABEL_FOLDER,
    MASK_SUFFIX,
    bare,
    is_photo,
    list_files,
    matches,
    part_of,
    role_of,
)
from wdes_research.data.readers.choosing import refuse_dicom
from wdes_research.data.readers.source import Source
from wdes_research.data.template import suggest
from wdes_research.errors import WdesError, listing

PHOTO_SUFFIX = re.compile(  # or prefix
    r"(?i)^(?:images?|img|volume)[_.-](?=\d)|(?:^|[_.-])(?:images?|img|imaging|sat|rgb|ct|mri?|"
    r"t[12](?:c|ce|gd|n|f|w)?|flair|adc|dwi|leftImg8bit|training|test)$"
)
LETTER = re.compile(r"[^\W\d_]")
PICK = "Say which files are the masks, one per image, with a pattern such as --masks"


def _by_folder(source: Source) -> tuple[list[Path], list[Path]]:
    depth = len(source.folder.parts)
    roles = {folder: role_of(folder.parts[depth:]) for folder in source.by_folder}
    kinds = {kind for kind, _ in roles.values()}
    beside = defaultdict(set)
    for folder, (kind, name) in roles.items():
        if kind == "masks":
            role = re.sub(r"(?i)train(ing)?|val(id(ation)?)?|test(ing)?", "", name)
            beside[folder.parts[: folder.parts.index(name, depth)]].add((role, name))
    for siblings in beside.values():
        if len({role for role, _ in siblings}) > 1:
            names = listing(sorted(name for _, name in siblings))
            raise WdesError(
                f"{source.name} has several label folders ({names}). {PICK} "
                f"'*{min(siblings)[1]}/*'; or count them together with a --layout such as "
                "'{class}_masks/{id}.png'."
            )
    wanted = "masks" if "masks" in kinds else ""
    if len(kinds) == 1:
        return source.rasters, []
    inside = [file for file in source.rasters if roles[file.parent][0] == "photos"]
    if not wanted and 2 * len(inside) > len(source.rasters):
        among, paired = _by_name(inside)
        outside = [file for file in source.rasters if roles[file.parent][0] != "photos"]
        if paired and len(outside) < len(among) / 2:  # the masks lie among their photos
            source.pass_over(outside, "a picture outside the folders of photos and masks")
            return inside, []
    masks = [file for file in source.rasters if roles[file.parent][0] == wanted]
    return masks, [file for file in source.rasters if roles[file.parent][0] != wanted]


def _by_name(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Masks among their photos: by a suffix such as `_mask`, or as the PNG beside a JPEG."""
    marked = {file for file in files if MASK_SUFFIX.search(bare(file.name))}
    if 0 < len(marked) < len(files):
        names = {(f.parent, PHOTO_SUFFIX.sub("", bare(f.name))) for f in files if f not in marked}
        if 2 * sum((f.parent, MASK_SUFFIX.sub("", bare(f.name))) in names for f in marked) >= len(
            marked
        ):
            return [f for f in files if f in marked], [f for f in files if f not in marked]
    jpegs = {file for file in files if file.suffix.lower() in (".jpg", ".jpeg")}
    if 0 < len(jpegs) < len(files):
        names = {(file.parent, file.stem) for file in jpegs}
        rest = [file for file in files if file not in jpegs]
        if 2 * sum((file.parent, bare(file.name)) in names for file in rest) > len(rest):
            return rest, [file for file in files if file in jpegs]
    return files, []


def _by_pattern(source: Source, pattern: str) -> tuple[list[Path], list[Path], bool]:
    masks, photos = [], []
    for file in source.rasters:
        path = file.relative_to(source.folder)
        if matches(file, source.folder, pattern):
            masks.append(file)
        elif role_of(path.parts[:-1])[0] != "masks" and not MASK_SUFFIX.search(bare(file.name)):
            photos.append(file)
    if not masks:
        example = listing(file.relative_to(source.folder).as_posix() for file in source.rasters[:2])
        raise WdesError(f"No file in {source.path} matches {pattern!r}. They look like {example}.")
    return masks, photos, not {m.parent for m in masks}.isdisjoint(p.parent for p in photos)


def _shared_ending(names: Sequence[str]) -> str:
    """What all names end in, from a separator on: `_1stHO`."""
    ending = os.path.commonprefix([name[::-1] for name in names])[::-1] if names[1:] else ""
    return match[0] if (match := re.search(r"[_. -].*", ending)) else ""


def _owners_by_photo(masks: list[Path], photos: list[Path]) -> dict[Path, str]:
    names, owners = {bare(photo.name) for photo in photos}, dict[Path, str]()
    for mask in masks:
        name = bare(mask.name)
        starts = [name[: match.start()] for match in re.finditer(r"[_.-]", name)]
        for candidate in (name, *starts[::-1], mask.parent.name, mask.parent.parent.name):
            if candidate in names:
                owners.setdefault(mask, candidate)
    return owners if len(owners) >= 1.5 * len(photos) else {}


def _owners_by_tag(masks: list[Path]) -> dict[Path, str]:
    """Folders that hold the same names, each with an ending of its own: `MA/1_MA`, `HE/1_HE`."""
    folders = defaultdict(list)
    for mask in masks:
        folders[mask.parent].append(mask)
    endings = {
        folder: _shared_ending([bare(mask.name) for mask in files])
        for folder, files in (folders.items() if len(folders) > 1 else ())
        if len(files) > 1
    }
    tagged = (LETTER.search(ending) and not part_of((f.name,)) for f, ending in endings.items())
    if len(set(endings.values())) < 2 or not all(tagged):
        return {}
    masks = [mask for mask in masks if mask.parent in endings]
    owners = {mask: bare(mask.name).removesuffix(endings[mask.parent]) for mask in masks}
    named = all(LETTER.search(name) for name in owners.values())  # frames are numbers
    return owners if named and len(masks) >= 1.5 * len(set(owners.values())) else {}


def check_one_each(source: Source, masks: list[Path], photos: list[Path]) -> None:
    """Refuse what looks like several masks per image: they would be parted like separate images."""
    if source.options.masks is not None:
        return
    if owners := _owners_by_photo(masks, photos) if photos else _owners_by_tag(masks):
        template = suggest(list(map(source.relative, owners)), list(owners.values()))
        raise WdesError(
            f"{source.name} has {len(masks):,} masks for {len(set(owners.values())):,} images "
            f"({listing(map(source.relative, masks), 3)}). To count an image's masks together, "
            f"pass --layout {template!r}. To count only some files, each as an image, pass a "
            "pattern such as --masks '*_mask.png'."
        )


def check_readable(source: Source, masks: list[Path], photos: list[Path]) -> None:
    """Refuse labels of a kind that we cannot read, where they would change the counts."""
    if source.options.masks is not None or len(source.rasters) == len(source.files):
        return
    known, labelled = {bare(file.name) for file in photos or masks}, {bare(m.name) for m in masks}
    unlabelled = known - labelled if photos else known
    if not photos and not all(role_of(source.steps(m)[:-1])[0] == "photos" for m in masks):
        return
    rasters = set(source.rasters)
    strange = [
        file
        for file in source.files
        if file not in rasters
        and role_of(source.steps(file)[:-1])[0] == "masks"
        and not NO_DATA.fullmatch(file.name)
        and str(file) not in source.fates
        and (not photos or file.name.partition(".")[0] in unlabelled)
    ]
    paired = {MASK_SUFFIX.sub("", name) for name in labelled}
    strange = [file for file in strange if not photos or file.name.partition(".")[0] not in paired]
    if strange:
        refuse_dicom(source, strange)
        kinds = listing(
            kind or "no suffix" for kind, _ in Counter(f.suffix for f in strange).most_common()
        )
        rest = f", or leave them out with --masks '*{masks[0].suffix}'" if photos and masks else ""
        raise WdesError(
            f"{source.name} holds labels of a kind that cannot be read: {kinds}, as in "
            f"{source.relative(strange[0])}. Convert them to PNG masks, or add a reader with "
            f"--plugin{rest}."
        )


def report_unpaired(
    source: Source,
    notes: list[str],
    masks: list[Path],
    images: list[tuple[Path, ...]],
    photos: list[Path],
) -> None:
    """Report photos without a mask, masks without a photo, and photos that several images claim."""
    used = Counter(photo for files in images for photo in files)
    source.report(notes, "images without a mask, left out", [p for p in photos if p not in used])
    lone = [mask.name for mask, files in zip(masks, images, strict=True) if not files]
    source.report(notes, "masks without an image", lone)
    shared = [photo.name for photo, n in used.items() if n > 1]
    source.report(notes, "photos with several masks that count as images (see --layout)", shared)


def has_masks(source: Source) -> bool:
    """Whether masks lie among the photos, which their names show."""
    return bool(_by_name(source.rasters)[1])


def separate(source: Source) -> tuple[list[Path], list[Path], bool]:
    """The masks, the photos, and whether they lie side by side."""
    if source.options.masks is not None:
        return _by_pattern(source, source.options.masks)
    masks, photos = _by_folder(source)
    masks, beside = _by_name(masks)
    return masks, photos + beside, bool(beside)


def photos_nearby(source: Source) -> list[Path]:
    """When the source is a `masks` folder itself, the photos of an `images` folder beside it."""
    folder = source.folder.absolute()
    if not LABEL_FOLDER.fullmatch(folder.name):
        return []
    homes = [folder.parent / name for name in ("images", "imgs", "JPEGImages", "imagesTr")]
    return [f for home in homes if home.is_dir() for f in list_files(home) if is_photo(f)]


def _key(file: Path, name: str, depth: int) -> tuple[str, ...]:
    folders = file.parts[:-1][-depth:] if depth else ()
    return (*("" if role_of((step,))[0] else step for step in folders), name)


def pair(
    masks: list[Path], photos: list[Path], names: Sequence[str] | None = None
) -> list[tuple[Path, ...]]:
    """Each mask's photo, or its files of channels. Folders settle a name that occurs twice.

    `names` are those of the masks' images, where the files' own names are not.
    """
    if not photos:
        return [()] * len(masks)
    by_name = defaultdict(list)
    for photo in photos:
        name = bare(photo.name)
        channel = re.sub(r"_\d{4}$", "", name) if photo.parent.name == "imagesTr" else name
        for form in {name, channel, PHOTO_SUFFIX.sub("", name)}:
            by_name[form].append(photo)
    paired, names = [], names or [bare(mask.name) for mask in masks]
    ending = _shared_ending(names)
    for mask, name in zip(masks, names, strict=True):
        candidates = by_name.get(name) or by_name.get(MASK_SUFFIX.sub("", name))
        candidates = candidates or by_name.get(name.removesuffix(ending), [])
        for near in (lambda p: p.parent, lambda p: p.parent.parent):  # beside it, or in a sibling
            if len(candidates) > 1 and (
                close := [photo for photo in candidates if near(photo) == near(mask)]
            ):
                candidates = (
                    close
                    if near(mask) == mask.parent or role_of((mask.parent.name,))[0]
                    else candidates
                )
                break
        for depth in range(1, len(mask.parts)):
            if len({photo.parent for photo in candidates}) <= 1:
                break
            alike = [
                photo for photo in candidates if _key(photo, name, depth) == _key(mask, name, depth)
            ]
            if not alike and {photo.parent.parent for photo in candidates} == {mask.parent.parent}:
                break  # several views of one scene, as in change detection
            candidates = alike
        paired.append(tuple(candidates))
    return paired
