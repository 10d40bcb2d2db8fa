"""Count tables, and Kaggle's tables of run-length codes."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wdes_research.data import tables
from wdes_research.data.counts import read_counts
from wdes_research.data.dataset import Dataset
from wdes_research.data.exact import QUOTED_HEADER
from wdes_research.data.headings import ID_COLUMNS, RUN_COLUMNS, run_length_headings
from wdes_research.data.labels.legend import is_label, read_legend
from wdes_research.data.labels.names import relabel
from wdes_research.data.layout import Item
from wdes_research.data.paths import IMAGE_FOLDER, bare, is_photo
from wdes_research.data.pixels.documents import check_size
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.shapes import paint_runs
from wdes_research.data.readers.source import FALLBACK, LABELLED, READERS, UNLABELLED, Source, sniff
from wdes_research.data.tables import as_text, find_column, read_table
from wdes_research.errors import WdesError, listing

CLASS_COLUMNS = (
    "classid",
    "class_id",
    "class",
    "category",
    "categoryid",
    "label",
    "cell_type",
    "organ",
)
JOINED_COLUMNS = ("imageid_classid", "image_label")


@READERS.builtin(
    "counts",
    takes=("classes",),
    detect=lambda source: source.path.is_file() and source.path.suffix.lower() in tables.SUFFIXES,
    rank=lambda source: FALLBACK,
)
def _counts(source: Source) -> Dataset:
    """A count table: CSV, TSV, Excel or Parquet."""
    if source.options.classes is not None:
        raise WdesError(f"{source.path} names its classes in its header. Rename them with --remap.")
    return replace(relabel(read_counts(source.path), source.options), notes=("a count table",))


def _run_tables(source: Source) -> list[Path]:
    def has_runs(path: Path) -> bool:
        ends = sniff(path)
        header, _, body = ends.partition("\n")
        named = set() if QUOTED_HEADER.match(ends.encode()) else run_length_headings(header)
        return bool("encodedpixels" in named or (named and re.search(r"\d+ \d+", body)))

    files = source.ending(".csv", ".tsv")
    return [
        path
        for path in files
        if (path == source.path or "submission" not in path.name) and has_runs(path)
    ]


def _rows(table: pd.DataFrame, file: Path) -> tuple[list[str], list[Any], list[str]]:
    """Each row's image, class and runs."""
    runs_column = find_column(table, *RUN_COLUMNS)
    joined_column = find_column(table, *JOINED_COLUMNS)  # holds IMAGE_CLASS in one cell
    id_column = joined_column or find_column(table, *ID_COLUMNS, "img")
    class_column = find_column(table, *CLASS_COLUMNS)
    if runs_column is None or id_column is None:
        raise WdesError(f"{file} needs the columns ImageId and EncodedPixels. Rename its columns.")
    names = as_text(table[id_column])
    if joined_column:
        classes = [name.rpartition("_")[2] for name in names]
        names = [name.rpartition("_")[0] for name in names]
    elif class_column:
        classes = as_text(table[class_column])
    else:
        classes = ["1"] * len(table)
    labels = [int(name) if is_label(name) else name for name in classes]
    return names, labels, as_text(table[runs_column])


def _holds_photos(path: Path) -> bool:
    return bool(IMAGE_FOLDER.fullmatch(path.name)) and path.is_dir()


def _photos(folder: Path, names: set[str]) -> dict[str, Path]:
    """The photos of the folder near the table that has most of its images."""
    folders = [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]
    folders += [
        path
        for candidate in folders[1:]
        for path in sorted(candidate.glob("*"))
        if _holds_photos(path)
    ]
    by_folder = [
        {bare(path.name): path for path in sorted(candidate.glob("[!.]*")) if is_photo(path)}
        for candidate in folders
    ]
    best = max(by_folder, key=lambda photos: len(names & photos.keys()))
    return best if names & best.keys() else {}


@READERS.builtin(
    "rle",
    takes=("classes", "image_size", "overlap"),
    detect=_run_tables,
    rank=lambda source: LABELLED,
)
def _rle(source: Source) -> Dataset:
    """A Kaggle-style table of run-length codes, with or without a class column."""
    files = [source.path] if source.path.is_file() else _run_tables(source)
    if len(files) != 1:
        remedy = f"Choose with --masks '{source.relative(files[0])}'" if files else "Give one"
        raise WdesError(
            f"{source.path} has {len(files)} run-length tables ({listing(files)}). {remedy}."
        )
    check_size(files[0], source.options)
    table = read_table(files[0])
    shapes: dict[str, list[Any]] = defaultdict(list)
    names, classes, runs = _rows(table, files[0])
    names = list(map(bare, names))
    for name, label, text in zip(names, classes, runs, strict=True):
        image_shapes = shapes[name]  # an image whose rows are all empty is still an image
        if text.lower() not in ("", "-1", "nan"):
            image_shapes.append((label, text))
    sides = [
        find_column(table, side, f"img_{side}", f"image_{side}") for side in ("width", "height")
    ]
    sizes = dict(zip(names, table[sides].to_numpy().tolist(), strict=True)) if all(sides) else {}
    photos = _photos(files[0].parent, set(shapes))
    notes = ["a table of run-length codes"]
    unlisted = [name for name in photos if name not in shapes]
    source.report(notes, "images without a row, kept as background", unlisted, UNLABELLED)
    jobs = []
    items = []
    for name in dict.fromkeys([*shapes, *photos]):
        size = sizes.get(name, source.options.image_size)
        photo = photos.get(name)
        if size is None and photo is None:
            raise WdesError(
                f"{files[0]} does not give the size of {name}, which the background needs. Pass "
                "--image-size WIDTHxHEIGHT, or put the images in a folder beside it."
            )
        jobs.append(
            Job(f"{files[0]}, {name}", paint_runs, None if size else photo, (size, shapes[name]))
        )
        items.append(Item(name, "", (), (photo,) if photo else ()))
    ids = [item.stem for item in items]
    return source.dataset(
        notes, source.count(jobs), ids, items, read_legend(source.options.classes)
    )
