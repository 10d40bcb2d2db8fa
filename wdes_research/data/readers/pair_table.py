"""A table of pairs, with the columns `image` and `mask`. It serves for any layout."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd

from wdes_research.data import tables
from wdes_research.data.dataset import Dataset
from wdes_research.data.layout import Item
from wdes_research.data.paths import LEGENDS, RASTER, make_ids, part_of
from wdes_research.data.readers.layers import count_images
from wdes_research.data.readers.outcomes import report_unpaired, too_few_pairs
from wdes_research.data.readers.partners import Photos
from wdes_research.data.readers.source import READERS, SPECIFIC, Source, sniff
from wdes_research.data.tables import as_text, find_column, read_table
from wdes_research.errors import WdesError, listing

IMAGE = "image"
MASK = "mask"
MASK_CLASS = "mask_class"
Rows = dict[object, list[int]]  # the table's rows for each image


def _column(table: pd.DataFrame, name: str) -> str | None:
    return find_column(table, name, f"{name}_path")


def _is_pair_table(source: Source) -> bool:
    """Whether a table has a column `mask` of file names. In a count table it would hold numbers."""
    suffix = source.path.suffix.lower()
    if not source.path.is_file() or suffix not in tables.SUFFIXES:
        return False
    is_text = suffix in (".csv", ".tsv", ".txt")
    if is_text and not re.search(r"(?i)\bmask([ _-]path)?\b", sniff(source.path)):
        return False
    table = read_table(source.path)
    column = _column(table, MASK)
    return column is not None and any(map(RASTER.search, as_text(table[column])))


def _paths(source: Source, cells: list[str], what: str) -> list[Path | None]:
    """The files that a column names. A table from Windows parts its folders with backslashes."""
    paths = [
        source.folder / os.path.expanduser(cell.replace("\\", "/")) if cell else None  # noqa: PTH111
        for cell in cells
    ]
    if missing := [row for row, path in enumerate(paths) if path and not path.is_file()]:
        raise WdesError(
            f"{source.name}: the {what} of {len(missing):,} of its rows is no file: "
            f"{listing((f'{cells[row]} in row {row + 1}' for row in missing), 3)}. Give paths that "
            f"start at the table's own folder, {source.folder.absolute()}."
        )
    return paths


def _absolute(path: Path) -> Path:
    """An absolute path, so that a file has one spelling. Links keep the names the user gave."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _rows_by_image(photos: list[Path | None], masks: list[Path | None], ids: list[str]) -> Rows:
    """Rows of one photo are one image. Those without a photo are one if they have one id."""
    rows: Rows = defaultdict(list)
    for row, (photo, mask) in enumerate(zip(photos, masks, strict=True)):
        if mask is not None:
            image = _absolute(photo) if photo else (ids[row] or _absolute(mask))
            rows[image].append(row)
    return rows


def _shared_cells(cells: list[str], images: Rows) -> list[str] | None:
    """Each image's cell, unless the rows of an image disagree. Blank cells disagree with none."""
    values = [{cells[row] for row in rows} - {""} for rows in images.values()]
    if max(map(len, values)) > 1:
        return None
    return [min(image_values, default="") for image_values in values]


def _metadata(source: Source, table: pd.DataFrame, images: Rows, notes: list[str]) -> pd.DataFrame:
    columns = {name: _shared_cells(as_text(table[name]), images) for name in table.columns}
    varying = [name for name, cells in columns.items() if cells is None]
    if find_column(table, "group") in varying:
        raise WdesError(f"{source.name} gives an image two groups. Give all its rows the same one.")
    if varying:
        notes.append(f"columns that differ between an image's rows, left out: {listing(varying)}")
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


def _class_files(root: Path, masks: list[Path], table: Path) -> list[Path]:
    """The files of class names in the dataset's folders, down to those of the masks."""
    mask_folders = {_absolute(mask).parent for mask in masks}
    folders = {
        path
        for mask_folder in mask_folders
        for path in (mask_folder, *mask_folder.parents)
        if path.is_relative_to(root)
    }
    files = (file for folder in sorted(folders) for file in sorted(folder.iterdir()))
    named = (
        path for path in files if path.stem.lower() in LEGENDS or path.suffix.lower() == ".names"
    )
    return [
        path
        for path in named
        if path.is_file() and not RASTER.search(path.name) and path != _absolute(table)
    ]


def _check_paired(source: Source, photos: list[Path | None], masks: list[Path | None]) -> None:
    lone_masks = sum(bool(mask and not photo) for photo, mask in zip(photos, masks, strict=True))
    lone_photos = sum(bool(photo and not mask) for photo, mask in zip(photos, masks, strict=True))
    if not any(masks):
        raise WdesError(f"{source.name} names no mask. Fill in its column {MASK}.")
    if too_few_pairs(sum(map(bool, masks)), lone_masks, lone_photos):
        raise WdesError(
            f"{source.name} has {lone_masks:,} masks without a photo, and {lone_photos:,} photos "
            "without a mask. Put each photo in the row of its mask, and delete the rows of photos "
            "that have none."
        )


def _layers(
    rows: list[int], masks: list[Path | None], classes: list[str]
) -> list[tuple[Path, str | None]]:
    """The masks in one image's rows, each with its class. A row that is repeated counts once."""
    layers = []
    for row in rows:
        mask = masks[row]
        if mask:
            layers.append((mask, classes[row] or None))
    return list(dict.fromkeys(layers))


@READERS.builtin(
    "pairs", takes=("classes", "overlap"), detect=_is_pair_table, rank=lambda source: SPECIFIC
)
def _pairs(source: Source) -> Dataset:
    """A table with the columns image and mask: paths that start at the table's folder."""
    table = read_table(source.path) if source.path.is_file() else pd.DataFrame()
    if _column(table, MASK) is None:
        raise WdesError(f"{source.name} is no table with the columns {IMAGE} and {MASK}. Give one.")

    def take(name: str) -> list[str]:
        column = _column(table, name)
        return [""] * len(table) if column is None else as_text(table.pop(column))

    photos = _paths(source, take(IMAGE), IMAGE)
    masks = _paths(source, take(MASK), MASK)
    classes = take(MASK_CLASS)
    given_ids = take("id")
    _check_paired(source, photos, masks)
    images = _rows_by_image(photos, masks, given_ids)
    blank = [row for row, mask in enumerate(masks) if mask and not classes[row]]
    if any(classes) and blank:
        raise WdesError(f"{source.name}, row {blank[0] + 1}: {MASK_CLASS} is blank. Fill it in.")

    layers = [_layers(rows, masks, classes) for rows in images.values()]
    first_photos = [photos[rows[0]] for rows in images.values()]
    photos_by_image: list[Photos] = [(photo,) if photo else () for photo in first_photos]
    mask_files = [mask for files in layers for mask, _ in files]
    all_files = [_absolute(file) for file in (*mask_files, *filter(None, photos))]
    root = Path(os.path.commonpath({file.parent for file in all_files}))
    # Ids start at the table's folder if possible, so that adding a folder does not change them.
    start = _absolute(source.folder) if root.is_relative_to(_absolute(source.folder)) else root
    owners = [
        image_photos[0] if image_photos else files[0][0]
        for image_photos, files in zip(photos_by_image, layers, strict=True)
    ]
    below = source.with_files(start, [])
    paths = [below.steps(_absolute(file)) for file in owners]
    ids = _shared_cells(given_ids, images) or [""]
    if not all(ids) or len(set(ids)) < len(ids):
        # The column `id` does not identify images, so it is kept as metadata.
        if any(given_ids):
            table = table.assign(id=given_ids)
        ids = make_ids(paths, owners)

    notes = ["a table of pairs"]
    metadata = _metadata(source, table, images, notes)
    source = source.with_files(
        source.path, [source.path, *_class_files(root, mask_files, source.path)]
    )
    if any(photos):
        listed = list(dict.fromkeys(filter(None, photos)))
        used = {_absolute(photo) for image_photos in photos_by_image for photo in image_photos}
        lone = [photo for photo in listed if _absolute(photo) not in used]
        report_unpaired(source, notes, [files[0][0] for files in layers], photos_by_image, lone)
    readings, legend, layered = count_images(source, layers, notes)
    items = [
        Item(
            name,
            part_of(path[:-1]),
            labels=tuple(mask for mask, _ in files),
            images=image_photos,
            classes=tuple(label for _, label in files if label),
        )
        for name, path, files, image_photos in zip(ids, paths, layers, photos_by_image, strict=True)
    ]
    data = source.dataset(notes, readings, ids, items, legend, layered=layered)
    kept = data.metadata.drop(columns=list(metadata.columns), errors="ignore")
    columns = {str(name): column.tolist() for name, column in metadata.items()}
    return replace(data, metadata=kept.assign(**columns))
