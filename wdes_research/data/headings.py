"""Recognising the columns and rows of a table that hold no counts, by their headings and sums."""

import re
from collections.abc import Sequence

import numpy as np

from wdes_research._utils.arrays import Array

ID_COLUMNS = ("id", "image_id", "imageid", "filename", "file_name", "file", "image", "name", "case")
RUN_COLUMNS = (
    *("encodedpixels", "encoded_pixels", "rle", "rle_mask"),
    *("segmentation", "encoding", "annotation"),
)
TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|all")
NO_CLASS = re.compile(
    r"index|idx|level_0|#|no\.|row(_number)?|(grand_)?total(_\w+)?|sum|(n|num)_pixels|"
    r"(img_|image_)?(width|height)|fold|split|patient|subject|video|\w+_id"
)


def plain_name(name: object) -> str:
    """A column's name without regard to case or to how its words are joined."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def is_unnamed(name: object) -> bool:
    """Whether a heading is blank, or what pandas makes of a blank one."""
    return name == "" or str(name).startswith("Unnamed: ")


def is_metadata_heading(name: object) -> bool:
    """Whether a heading is a usual one for something other than a class."""
    return is_unnamed(name) or bool(NO_CLASS.fullmatch(plain_name(name)))


def run_length_headings(header: str) -> set[str]:
    """The words of a header that may name a column of run-length codes."""
    return set(re.split(r"[^a-z_]+", header.lower())).intersection(RUN_COLUMNS)


def ends_in_totals(ids: Sequence[str], counts: Array) -> bool:
    """Whether the last row is called a total, and is the sum of the others."""
    named = len(ids) > 2 and TOTAL.fullmatch(ids[-1])
    return bool(named and (2 * counts[-1] == counts.sum(axis=0)).all())


def column_of_totals(counts: Array, void: Array | None) -> int | None:
    """The column that is the sum of the others, whatever it is called."""
    if counts.any(axis=0).sum() <= 2 or len(np.unique(counts[:100], axis=0)) <= 3:
        return None
    sums = counts.sum(axis=1)
    for column in np.flatnonzero(2 * counts[0] >= sums[0]).tolist():
        # A total may include the void pixels, and then exceeds the other columns by just those.
        excess = 2 * counts[:, column] - sums
        if not excess.any() or (void is not None and (excess == void).all()):
            return column
    return None


def would_be_misread(
    ids: Sequence[str], classes: Sequence[str], counts: Array, void: Array | None
) -> bool:
    """Whether these rules would take a true class or image for something else."""
    reserved = any(plain_name(name) in ("id", "group", "void") for name in classes)
    named = (
        reserved or any(map(is_metadata_heading, classes)) or run_length_headings(" ".join(classes))
    )
    return bool(named) or ends_in_totals(ids, counts) or column_of_totals(counts, void) is not None
