"""Telling a folder's masks from its photos: by their names, or else by their looks."""

import re
from collections import defaultdict
from pathlib import Path

from wdes_research.data.paths import (
    LABEL_FOLDER,
    MASK_SUFFIX,
    UnclearLayout,
    bare,
    is_photo,
    list_files,
    matches,
    role_of,
)
from wdes_research.data.readers.appearance import MOST_KINDS, PHOTO, kinds_of, look_of
from wdes_research.data.readers.partners import pair
from wdes_research.data.readers.source import Source
from wdes_research.errors import WdesError, listing

PHOTO_SUFFIX = re.compile(  # the first alternative is a prefix, as in img_001
    r"(?i)^(?:images?|img|volume)[_.-](?=\d)|(?:^|[_.-])(?:images?|img|imaging|sat|rgb|ct|mri?|"
    r"t[12](?:c|ce|gd|n|f|w)?|flair|adc|dwi|leftImg8bit|training|test)$"
)
PICK = "Say which files are the masks, one per image, with a pattern such as --masks"


def _refuse_several_label_folders(source: Source, roles: dict[Path, tuple[str, str]]) -> None:
    """Refuse label folders side by side, unless their names differ only by train, val or test."""
    depth = len(source.folder.parts)
    beside = defaultdict(set)
    for folder, (kind, name) in roles.items():
        if kind == "masks":
            role = re.sub(r"(?i)train(ing)?|val(id(ation)?)?|test(ing)?", "", name)
            beside[folder.parts[: folder.parts.index(name, depth)]].add((role, name))
    for siblings in beside.values():
        if len({role for role, _ in siblings}) > 1:
            names = listing(sorted(name for _, name in siblings))
            raise UnclearLayout(
                f"{source.name} has several label folders ({names}). {PICK} "
                f"'*{min(siblings)[1]}/*'; or count them together with a --layout such as "
                "'{class}_masks/{id}.png'."
            )


def _by_folder(source: Source) -> tuple[list[Path], list[Path]]:
    """The masks and the photos, by the names of their folders."""
    depth = len(source.folder.parts)
    roles = {folder: role_of(folder.parts[depth:]) for folder in source.by_folder}
    _refuse_several_label_folders(source, roles)
    kinds = {kind for kind, _ in roles.values()}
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
        masks = [file for file in files if file in marked]
        photos = [file for file in files if file not in marked]
        pairs = zip(masks, pair(masks, photos), strict=True)
        beside = sum(any(photo.parent == mask.parent for photo in own) for mask, own in pairs)
        if 2 * beside >= len(masks):
            return masks, photos
    jpegs = {file for file in files if file.suffix.lower() in (".jpg", ".jpeg")}
    if 0 < len(jpegs) < len(files):
        names = {(file.parent, file.stem) for file in jpegs}
        rest = [file for file in files if file not in jpegs]
        if 2 * sum((file.parent, bare(file.name)) in names for file in rest) > len(rest):
            return rest, [file for file in files if file in jpegs]
    return files, []


def _share_a_folder(masks: list[Path], photos: list[Path]) -> bool:
    return not {mask.parent for mask in masks}.isdisjoint(photo.parent for photo in photos)


def _by_pattern(source: Source, pattern: str) -> tuple[list[Path], list[Path], bool]:
    masks = []
    photos = []
    for file in source.rasters:
        path = file.relative_to(source.folder)
        if matches(file, source.folder, pattern):
            masks.append(file)
        elif role_of(path.parts[:-1])[0] != "masks" and not MASK_SUFFIX.search(bare(file.name)):
            photos.append(file)
    if not masks:
        example = listing(file.relative_to(source.folder).as_posix() for file in source.rasters[:2])
        raise WdesError(f"No file in {source.path} matches {pattern!r}. They look like {example}.")
    return masks, photos, _share_a_folder(masks, photos)


def _by_looks(source: Source, files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Masks and photos whose names do not say which are which, as in `input/` and `truth/`."""
    kinds = kinds_of(files)
    if len(kinds) < 2:
        return files, []
    looks = [look_of(kind, source.options) for kind in kinds[:MOST_KINDS]]
    if PHOTO not in looks:
        return files, []
    looks += [look_of(kind, source.options) for kind in kinds[MOST_KINDS:]]
    look_like_photos = {
        file for kind, look in zip(kinds, looks, strict=True) if look == PHOTO for file in kind
    }
    masks = [file for file in files if file not in look_like_photos]
    photos = [file for file in files if file in look_like_photos]
    # A few pictures beside many masks only illustrate the dataset.
    if masks and len(photos) > max(4, len(masks) / 20):
        return masks, photos
    return files, []


def has_masks(source: Source) -> bool:
    """Whether masks lie among the photos, which their names show."""
    return bool(_by_name(source.rasters)[1])


def separate(source: Source) -> tuple[list[Path], list[Path], bool]:
    """The masks, the photos, and whether they lie side by side."""
    if source.options.masks is not None:
        return _by_pattern(source, source.options.masks)
    masks, photos = _by_folder(source)
    masks, beside = _by_name(masks)
    if photos or beside:
        return masks, photos + beside, bool(beside)
    masks, photos = _by_looks(source, masks)
    return masks, photos, _share_a_folder(masks, photos)


def photos_nearby(source: Source) -> list[Path]:
    """When the source is a `masks` folder itself, the photos of an `images` folder beside it."""
    folder = source.folder.absolute()
    if not LABEL_FOLDER.fullmatch(folder.name):
        return []
    folders = [folder.parent / name for name in ("images", "imgs", "JPEGImages", "imagesTr")]
    return [
        file
        for sibling in folders
        if sibling.is_dir()
        for file in list_files(sibling)
        if is_photo(file)
    ]
