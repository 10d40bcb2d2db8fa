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
from wdes_research.data.readers.outcomes import hardly_any_pair, report_unpaired
from wdes_research.data.readers.partners import Photos
from wdes_research.data.readers.source import READERS, SPECIFIC, Source, sniff
from wdes_research.data.tables import as_text, find_column, read_table
from wdes_research.errors import WdesError, listing

IMAGE, MASK, MASK_CLASS = "image", "mask", "mask_class"
Rows = dict[object, list[int]]  # the table's rows for each image


def _column(table: pd.DataFrame, name: str) -> str | None:
    return find_column(table, name, f"{name}_path")


def _is_pair_table(source: Source) -> bool:
    """A count table may have a class called mask, but its cells are no file names."""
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
    if lost := [row for row, path in enumerate(paths) if path and not path.is_file()]:
        raise WdesError(
            f"{source.name}: the {what} of {len(lost):,} of its rows is no file: "
            f"{listing((f'{cells[row]} in row {row + 1}' for row in lost), 3)}. Give paths that "
            f"start at the table's own folder, {source.folder.absolute()}."
        )
    return paths


def _full(path: Path) -> Path:
    """One spelling for a file. Links are kept, since their names are the user's."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _rows_by_image(photos: list[Path | None], masks: list[Path | None], ids: list[str]) -> Rows:
    """Rows of one photo are one image. Those without a photo are one if they have one id."""
    rows: Rows = defaultdict(list)
    for row, (photo, mask) in enumerate(zip(photos, masks, strict=True)):
        if mask is not None:
            rows[_full(photo) if photo else ids[row] or _full(mask)].append(row)
    return rows


def _shared_cells(cells: list[str], images: Rows) -> list[str] | None:
    """Each image's cell, unless the rows of an image disagree. Blank cells disagree with none."""
    values = [{cells[row] for row in rows} - {""} for rows in images.values()]
    return None if max(map(len, values)) > 1 else [min(own, default="") for own in values]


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
    homes = {_full(mask).parent for mask in masks}
    folders = {f for home in homes for f in (home, *home.parents) if f.is_relative_to(root)}
    files = (file for folder in sorted(folders) for file in sorted(folder.iterdir()))
    named = (f for f in files if f.stem.lower() in LEGENDS or f.suffix.lower() == ".names")
    return [f for f in named if f.is_file() and not RASTER.search(f.name) and f != _full(table)]


def _check_paired(source: Source, photos: list[Path | None], masks: list[Path | None]) -> None:
    lone_masks = sum(bool(mask and not photo) for photo, mask in zip(photos, masks, strict=True))
    lone_photos = sum(bool(photo and not mask) for photo, mask in zip(photos, masks, strict=True))
    if not any(masks):
        raise WdesError(f"{source.name} names no mask. Fill in its column {MASK}.")
    if hardly_any_pair(sum(map(bool, masks)), lone_masks, lone_photos):
        raise WdesError(
            f"{source.name} has {lone_masks:,} masks without a photo, and {lone_photos:,} photos "
            "without a mask. Put each photo in the row of its mask, and delete the rows of photos "
            "that have none."
        )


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
    if any(classes) and (blank := [n for n, mask in enumerate(masks) if mask and not classes[n]]):
        raise WdesError(f"{source.name}, row {blank[0] + 1}: {MASK_CLASS} is blank. Fill it in.")

    # A row that is repeated counts once.
    layers = [
        list(dict.fromkeys((mask, classes[n] or None) for n in rows if (mask := masks[n])))
        for rows in images.values()
    ]
    its_photos: list[Photos] = [
        (photo,) if (photo := photos[rows[0]]) else () for rows in images.values()
    ]
    mask_files = [mask for files in layers for mask, _ in files]
    every = [_full(file) for file in (*mask_files, *filter(None, photos))]
    root = Path(os.path.commonpath({file.parent for file in every}))
    # Ids start at the table where they can, so that they last when the dataset gains a folder.
    start = _full(source.folder) if root.is_relative_to(_full(source.folder)) else root
    owners = [
        shown[0] if shown else files[0][0] for shown, files in zip(its_photos, layers, strict=True)
    ]
    below = source.with_files(start, [])
    paths = [below.steps(_full(file)) for file in owners]
    ids = _shared_cells(given_ids, images) or [""]
    if not all(ids) or len(set(ids)) < len(ids):  # they number the rows, or name something else
        table = table.assign(id=given_ids) if any(given_ids) else table
        ids = make_ids(paths, owners)

    notes = ["a table of pairs"]
    metadata = _metadata(source, table, images, notes)
    source = source.with_files(
        source.path, [source.path, *_class_files(root, mask_files, source.path)]
    )
    if any(photos):
        listed = list(dict.fromkeys(filter(None, photos)))
        used = {_full(photo) for shown in its_photos for photo in shown}
        lone = [photo for photo in listed if _full(photo) not in used]
        report_unpaired(source, notes, [files[0][0] for files in layers], its_photos, lone)
    readings, legend, layered = count_images(source, layers, notes)
    items = [
        Item(name, part_of(path[:-1]), tuple(mask for mask, _ in files), shown)._replace(
            classes=tuple(label for _, label in files if label)
        )
        for name, path, files, shown in zip(ids, paths, layers, its_photos, strict=True)
    ]
    data = source.dataset(notes, readings, ids, items, legend, layered=layered)
    kept = data.metadata.drop(columns=list(metadata.columns), errors="ignore")
    return replace(data, metadata=kept.assign(**{str(k): v.tolist() for k, v in metadata.items()}))
