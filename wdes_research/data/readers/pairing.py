"""Telling a folder's masks from its photos, and pairing them."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from wdes_research.data.paths import (
    IMAGE_FOLDER,
    LABEL_FOLDER,
    MASK_SUFFIX,
    RASTER,
    bare,
    list_files,
)
from wdes_research.data.readers.source import Source
from wdes_research.errors import WdesError, listing

PHOTO_SUFFIX = re.compile(  # or prefix
    r"(?i)^(?:images?|img|volume)[_.-](?=\d)|(?:^|[_.-])(?:images?|img|imaging|sat|rgb|ct|mri?|"
    r"t[12](?:c|ce|gd|n|f|w)?|flair|adc|dwi|leftImg8bit|training|test)$"
)
PICK = "Say which files are the masks, one an image, with a pattern such as --masks"


def role_of(folders: tuple[str, ...]) -> tuple[str, str]:
    """Whether the innermost telling folder holds "masks" or "photos", and its name."""
    for step in reversed(folders):
        if LABEL_FOLDER.fullmatch(step):
            return "masks", step
        if IMAGE_FOLDER.fullmatch(step):
            return "photos", step
    return "", ""


def _by_folder(source: Source) -> tuple[list[Path], list[Path]]:
    depth = len(source.folder.parts)
    roles = {folder: role_of(folder.parts[depth:]) for folder in source.by_folder}
    kinds = {kind for kind, _ in roles.values()}
    beside = defaultdict(set)
    for folder, (kind, name) in roles.items():
        if kind == "masks":
            role = re.sub(r"(?i)train(ing)?|val(id(ation)?)?|test(ing)?", "", name)
            beside[folder.parts[: folder.parts.index(name, depth)]].add((role, name))
    for found in beside.values():
        if len({role for role, _ in found}) > 1:
            names = listing(sorted(name for _, name in found))
            raise WdesError(
                f"{source.path} has several label folders ({names}). {PICK} '*{min(found)[1]}/*'."
            )
    wanted = "masks" if "masks" in kinds else ""
    if len(kinds) == 1:
        return source.rasters, []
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
        if fnmatchcase(path.as_posix(), pattern) or fnmatchcase(file.name, pattern):
            masks.append(file)
        elif role_of(path.parts[:-1])[0] != "masks" and not MASK_SUFFIX.search(bare(file.name)):
            photos.append(file)
    if not masks:
        example = listing(file.relative_to(source.folder).as_posix() for file in source.rasters[:2])
        raise WdesError(f"No file in {source.path} matches {pattern!r}. They look like {example}.")
    return masks, photos, not {m.parent for m in masks}.isdisjoint(p.parent for p in photos)


def check_one_each(source: Source, masks: list[Path], photos: list[Path]) -> None:
    """Refuse what looks like several masks an image: they would be parted like separate images."""
    if source.options.masks is not None or not photos or len(masks) < 1.5 * len(photos):
        return
    names = {bare(photo.name) for photo in photos}

    def belongs(mask: Path) -> bool:
        name = bare(mask.name)
        starts = {name, *(name[: found.start()] for found in re.finditer(r"[_.-]", name))}
        return not names.isdisjoint({*starts, mask.parent.name, mask.parent.parent.name})

    if sum(map(belongs, masks)) >= 1.5 * len(photos):
        raise WdesError(
            f"{source.path} has {len(masks):,} masks for {len(photos):,} images "
            f"({listing((mask.name for mask in masks), 3)}). {PICK} '*_mask.png'; or merge each "
            "image's masks and use from_masks."
        )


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
    return [f for home in homes if home.is_dir() for f in list_files(home) if RASTER.search(f.name)]


def _key(file: Path, name: str, depth: int) -> tuple[str, ...]:
    folders = file.parts[:-1][-depth:] if depth else ()
    return (*("" if role_of((step,))[0] else step for step in folders), name)


def pair(masks: list[Path], photos: list[Path]) -> list[tuple[Path, ...]]:
    """Each mask's photo, or its files of channels. Folders settle a name that occurs twice."""
    if not photos:
        return [()] * len(masks)
    by_name = defaultdict(list)
    for photo in photos:
        name = bare(photo.name)
        channel = re.sub(r"_000\d$", "", name) if photo.parent.name == "imagesTr" else name
        for form in {name, channel, PHOTO_SUFFIX.sub("", name)}:
            by_name[form].append(photo)
    found = []
    for mask in masks:
        name = bare(mask.name)
        own = by_name.get(name) or by_name.get(MASK_SUFFIX.sub("", name), [])
        for near in (lambda p: p.parent, lambda p: p.parent.parent):  # beside it, or in a sibling
            if len(own) > 1 and (close := [photo for photo in own if near(photo) == near(mask)]):
                own = close if near(mask) == mask.parent or role_of((mask.parent.name,))[0] else own
                break
        for depth in range(1, len(mask.parts)):
            if len({photo.parent for photo in own}) <= 1:
                break
            alike = [photo for photo in own if _key(photo, name, depth) == _key(mask, name, depth)]
            if not alike and {photo.parent.parent for photo in own} == {mask.parent.parent}:
                break  # several views of one scene, as in change detection
            own = alike
        found.append(tuple(own))
    return found
