"""Our best guess at a folder's pairs, written as a table for the user to correct."""

import os
from collections import Counter
from pathlib import Path

import pandas as pd

from wdes_research._utils.files import PathLike
from wdes_research._utils.outputs import TABLE, check_outputs
from wdes_research.data.dataset import Dataset
from wdes_research.data.exact import write_table
from wdes_research.data.paths import MASK_SUFFIX, RASTER, bare, role_of
from wdes_research.data.readers.appearance import MASK, PHOTO, kinds_of, look_of
from wdes_research.data.readers.outcomes import owners_by_photo, owners_by_tag
from wdes_research.data.readers.pair_table import MASK_CLASS
from wdes_research.data.readers.partners import pair
from wdes_research.data.readers.roles import separate
from wdes_research.data.readers.source import Source
from wdes_research.errors import WdesError

COLUMNS = ["image", "mask", MASK_CLASS, "id"]
Row = tuple[Path | None, Path | None, str, str]


def table_advice(source: Source) -> str:
    """The advice that ends an error about a layout: list the pairs in a table."""
    folder = "FOLDER" if source.archive else source.path
    start = "unpack the archive, and " if source.archive else ""
    return (
        f"For any layout, {start}list the pairs in a table and give that as the source. This "
        f'writes our best guess for you to correct: wdes count "{folder}" --write-pairs pairs.csv'
    )


def rows_as_read(data: Dataset) -> list[Row]:
    """The pairs of a dataset that could be read."""
    layout = data.origin.layout
    labels = [file for item in layout.items for file in item.labels] if layout else []
    if not layout or not labels or not all(RASTER.search(file.name) for file in labels):
        raise WdesError(f"{data.name} has no mask files to list. Give it as the source itself.")
    rows: list[Row] = []
    for name, item in zip(data.ids, layout.items, strict=True):
        classes = item.classes or [""] * len(item.labels)
        if layout.format == "per-class":
            classes = [bare(file.name) for file in item.labels]
        photo = item.images[0] if item.images else None
        rows += [(photo, *entry, name) for entry in zip(item.labels, classes, strict=True)]
    return rows


def _masks_and_photos(source: Source) -> tuple[list[Path], list[Path]]:
    """The masks and the photos: by their looks, and by their names where the looks are unclear."""
    chosen = None if source.options.masks is None else separate(source)[0]
    masks: list[Path] = []
    photos = list(source.other_photos)
    for kind in kinds_of(source.rasters):
        look = look_of(kind, source.options)
        for file in kind:
            role = role_of(source.steps(file)[:-1])[0]
            is_named = role == "masks" or MASK_SUFFIX.search(bare(file.name))
            is_mask = look == MASK or (look != PHOTO and is_named)
            if is_mask:
                masks.append(file)
            else:
                photos.append(file)
    return sorted(masks) if chosen is None else chosen, sorted(photos)


def rows_guessed(source: Source) -> list[Row]:
    """The likeliest pairs of a folder that could not be read, and the files that are left over."""
    masks, photos = _masks_and_photos(source)
    if not masks:
        raise WdesError(f"No file in {source.name} looks like a mask. Choose them with --masks.")
    chosen = set(masks)
    photos = [photo for photo in photos if photo not in chosen]
    names = Counter(bare(photo.name) for photo in photos)
    by_name = {bare(photo.name): photo for photo in photos if names[bare(photo.name)] == 1}
    owners = owners_by_photo(masks, photos) if photos else owners_by_tag(masks)
    rows: list[Row] = []
    for mask, its_photos in zip(masks, pair(masks, photos), strict=True):
        owner = owners.get(mask, "")
        photo = its_photos[0] if its_photos else by_name.get(owner)
        rows.append((photo, mask, "", "" if photos else owner))
    used = {photo for photo, *_ in rows}
    return rows + [(photo, None, "", "") for photo in photos if photo not in used]


def check_table_path(path: PathLike) -> None:
    """Refuse, before the work, a path that the table cannot take."""
    check_outputs([(path, TABLE[:-1])])
    if Path(path).exists():
        raise WdesError(f"{path} exists, and may hold your corrections. Choose another name.")


def write_pairs(path: PathLike, rows: list[Row]) -> pd.DataFrame:
    """Write the rows with paths that start at the table's folder, and without empty columns."""
    # With `..` in a path, it is the real folders that count, and not the links to them.
    start = Path(path).parent.resolve()

    def cell(value: Path | str | None) -> str:
        if isinstance(value, Path):
            return Path(os.path.relpath(value.parent.resolve() / value.name, start)).as_posix()
        return value or ""

    table = pd.DataFrame([list(map(cell, row)) for row in rows], columns=COLUMNS, dtype=object)
    table = table.drop(columns=[name for name in COLUMNS[2:] if not table[name].any()])
    write_table(path, table)
    return table
