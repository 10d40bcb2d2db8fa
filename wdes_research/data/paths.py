"""What file and folder names tell: suffixes, parts, and ids."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from wdes_research.errors import WdesError

PART_FOLDERS = ("train", "training", "val", "valid", "validation", "test", "testing")
RASTER = re.compile(
    r"\.(png|jpe?g|tiff?|bmp|gif|webp|np[yz]|nii(\.gz)?|(seg\.)?nrrd|mat|mh[ad])$", re.I
)
# RASTER's formats, and those that are used for photos but never for masks.
PICTURE = re.compile(
    RASTER.pattern
    + r"|\.(avif|jp[2cefx]|j2[ck]|jfif|mpo|p[bgpnf]m|tga|pcx|qoi|sgi|psd|dds|dib|apng"
    r"|fits|hei[cf]|dng)$",
    re.I,
)
SLIDES = (".svs", ".ndpi", ".scn", ".bif", ".qptiff")  # scanners' own kinds of TIFF
# What Ultralytics takes for a photo.
YOLO_PHOTO = re.compile(r"\.(avif|bmp|dng|hei[cf]|jp2|jpe?g|mpo|png|tiff?|webp)$", re.I)
LEGENDS = (
    *("classes", "_classes", "class_names", "classnames", "codes", "labels", "labelmap"),
    *("class_dict", "label_colors", "label_colours", "colormap", "objectinfo150", "label_list"),
    *("label_names", "id2label"),
)
LABEL_FOLDER = re.compile(
    r"(\w+[_-])?(masks?|labels?|annotations?|gts?|ground_?truths?|segmentations?|segs?)"
    r"([_-]\w+|Tr|Val)?|ann|ann_dir|gtFine|gtCoarse|\w*manual\d?|\w*annot|SegmentationClass\w*",
    re.I,
)
IMAGE_FOLDER = re.compile(
    r"(\w+[_-])?(images?|imgs?|photos?)([_-]\w+|T[rs]|Val)?|JPEGImages|leftImg8bit", re.I
)
MASK_SUFFIX = re.compile(  # the first alternative is a prefix, as in mask_001
    r"^(?:masks?|labels?|seg|segmentation|gt)[_.-](?=\d)|"
    r"(?:^|[_.-])(?:masks?|labels?|seg|segmentation|gt|anno?t?|annotation)$|_[LP]$|_manual\d$"
    r"|_gt(?:Fine|Coarse)_label(?:Train)?Ids$|_(?:Mask|Label|Segmentation|GT)$"
)


class UnclearLayout(WdesError):
    """The file names do not show which files are masks, or which photo each belongs to."""


def bare(name: str) -> str:
    """A file name without its suffix, also where that is `.nii.gz`."""
    return PICTURE.sub("", name)


def is_photo(path: Path) -> bool:
    """Whether a file is of a kind that photos or scans may have."""
    return bool(PICTURE.search(path.name))


def list_files(folder: Path) -> list[Path]:
    """Every visible file below `folder`, in a fixed order, following links once."""

    def refuse(error: OSError) -> None:
        raise WdesError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    files: list[Path] = []
    seen = set()
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(root)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name != "__MACOSX"
        )
        here = Path(root)
        files += [here / name for name in sorted(names) if not name.startswith(".")]
    return files


def part_of(steps: Sequence[str]) -> str:
    """The part that some folder names stand for, or "" if none."""
    for step in steps:
        if match := re.fullmatch(
            r"(?i)(train|val|valid|test)(ing|ation)?(annot|[ -]?set|\d{4}|_[a-z]+)?", step
        ):
            return step if step.lower() in PART_FOLDERS else match[1].lower()
    return ""


def role_of(folders: Sequence[str]) -> tuple[str, str]:
    """The role of the innermost folder that has one, "masks" or "photos", and its name."""
    for step in reversed(folders):
        if LABEL_FOLDER.fullmatch(step):
            return "masks", step
        if IMAGE_FOLDER.fullmatch(step):
            return "photos", step
    return "", ""


def _is_role(step: str) -> bool:
    return bool(LABEL_FOLDER.fullmatch(step) or IMAGE_FOLDER.fullmatch(step))


def below_role(paths: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The paths without their common leading folders, up to one such as `masks` or `images`."""
    levels = map(set, zip(*{path[:-1] for path in paths}, strict=False))
    shared = [level.pop() for level in takewhile(lambda level: len(level) == 1, levels)]
    cut = max((n + 1 for n, step in enumerate(shared) if _is_role(step)), default=0)
    return [path[cut:] for path in paths]


def make_ids(paths: Sequence[tuple[str, ...]], owners: Sequence[object]) -> list[str]:
    """The shortest distinct ids for some paths.

    Folders that only name a part or a role are left out, unless ids would then be equal.
    `owners` holds what an error message calls each path.
    """
    folders = {path[:-1] for path in paths}
    roles = {step for folder in folders for step in folder if _is_role(step)}

    def without_roles(path: tuple[str, ...]) -> tuple[str, ...]:
        return (*(step for step in path[:-1] if step not in roles), path[-1])

    without_parts = {
        folder: tuple(step for step in folder if step.lower() not in PART_FOLDERS)
        for folder in folders
    }
    short = below_role([(*without_parts[path[:-1]], path[-1]) for path in paths])
    full = below_role(paths)
    for candidates in (map(without_roles, short), map(without_roles, full), full):
        ids = ["/".join(path) for path in candidates]
        if len(set(ids)) == len(ids):
            return ids
    first_row: dict[str, int] = {}
    for row, name in enumerate(ids):
        if name in first_row:
            break
        first_row[name] = row
    clashing = owners[first_row[ids[row]]], owners[row]
    suffixes = {owner.suffix for owner in clashing if isinstance(owner, Path)}
    remedy = "Rename one of them"
    if len(suffixes) > 1:
        likelier = ".png" if ".png" in suffixes else max(suffixes)
        remedy = f"Say which kind are the masks, as in --masks '*{likelier}'"
    raise UnclearLayout(f"{clashing[0]} and {clashing[1]} share the id {ids[row]!r}. {remedy}.")


def matches(file: Path, folder: Path, pattern: str) -> bool:
    """Whether a file's name, or its path below a folder, fits a pattern such as `*_mask.png`."""
    path = "/".join(file.parts[len(folder.parts) :])
    return fnmatchcase(path, pattern) or fnmatchcase(file.name, pattern)
