"""Hugging Face datasets. The images in their cells are unpacked like an archive's files."""

import io
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, UnidentifiedImageError

from wdes_research._utils.inputs import note_read
from wdes_research.data.archives import Unpacked
from wdes_research.data.dataset import Dataset
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import LABEL_FOLDER, LEGENDS
from wdes_research.data.readers.source import Source
from wdes_research.errors import WdesError, listing, require, unknown

BATCH = 32  # rows in memory at a time
FEW_PICTURES = 10  # fewer loose pictures than this are taken to illustrate the dataset's card
SHARD = re.compile(r"-\d+(-of-\d+.*)?$")
NUMBERED = re.compile(r"(.+)-(\d+)-of-(\d+).*")
# The words by which `datasets.load_dataset` knows a part in the name of a folder or a file.
PART_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
# A part's name, the name that its shard spells out, and some of its rows as an Arrow table.
Batches = Iterator[tuple[str, str, Any]]


def _parquet() -> Any:
    return require("pyarrow.parquet", "parquet", "A Parquet file")


def _image_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if re.match(r"struct<.*\bbytes: ", str(field.type))]


def is_in_memory(source: Any) -> bool:
    """Whether this is a `datasets.Dataset` or a `DatasetDict`."""
    return any(kind.__module__.startswith("datasets.") for kind in type(source).__mro__)


def shards(source: Source) -> list[Path]:
    """The Parquet files of a source that hold images, if it has no image files of its own."""
    if len(source.rasters) >= FEW_PICTURES:
        return []
    files = []
    for file in source.ending(".parquet"):
        parquet = _parquet()
        try:
            if _image_columns(parquet.read_schema(file)):
                files.append(file)
        except (OSError, ValueError) as error:
            raise WdesError(f"Cannot read {file} ({error}). Copy it again.") from error
    return files


def _spelt_part(file: Path) -> str:
    return file.parent.name if file.stem.isdigit() else SHARD.sub("", file.stem)


def _part_of(file: Path, source: Source) -> tuple[tuple[str, ...], str]:
    """The folders above a shard's part, and that part as `load_dataset` names it; blank if none."""
    *folders, name = source.relative(file).split("/")
    if file.parent.name == "data" and NUMBERED.fullmatch(file.stem):
        return tuple(folders), _spelt_part(file)
    for depth, step in enumerate([*folders, name]):
        for word in re.split(r"[-._ 0-9]+", step):
            if word in PART_WORDS:
                return tuple(folders[:depth]), PART_WORDS[word]
    # A numbered shard is named after its part, even if that name is not a usual one.
    is_named = file.stem.isdigit() or NUMBERED.fullmatch(file.stem)
    return tuple(folders), _spelt_part(file) if is_named else ""


def _check_no_shard_missing(files: list[Path]) -> None:
    """Refuse a part that lacks a shard, because the rows after the gap would get wrong ids."""
    present = defaultdict(set)
    for file in files:
        if match := NUMBERED.fullmatch(file.stem):
            present[file.parent / match[1], match[3]].add(int(match[2]))
    for (start, total), numbers in present.items():
        first = int(int(total) in numbers)  # some tools count from 1
        absent = (n for n in range(first, first + int(total)) if n not in numbers)
        number = next(absent, None)
        if number is not None:
            raise WdesError(
                f"it has {len(numbers):,} of the {int(total):,} shards of {start.name}, and lacks "
                f"{start}-{number:0{len(total)}}-of-{total}. Download the rest. To read only "
                f"these, take -of-{total} out of their names"
            )


def batches_of_shards(files: list[Path], source: Source) -> Batches:
    """The rows of Parquet files. Their folders, or else their names, give the parts."""
    places = {file: _part_of(file, source) for file in files}
    named = {part for _, part in places.values()} - {""}
    if len(named) < len({place for place in places.values() if place[1]}):
        folders = listing(sorted({file.parent for file in files}))
        raise WdesError(f"it holds several datasets, in {folders}. Give one of them")
    if source.path.is_dir():
        _check_no_shard_missing(files)
    note_read(files)
    for file, (_, part) in places.items():
        part = part or (_spelt_part(file) if named else "train")
        with _parquet().ParquetFile(file) as shard:
            yield from ((part, _spelt_part(file), batch) for batch in shard.iter_batches(BATCH))


def batches_in_memory(source: Any) -> Batches:
    """The rows of a dataset, or of each in a `DatasetDict`, with their images not decoded."""
    parts = source.items() if isinstance(source, Mapping) else [("", source)]
    for part, rows in parts:
        batches = rows.with_format("arrow").iter(BATCH)
        yield from ((str(part), str(part), batch) for batch in batches)


def _columns(schema: Any, key: str | None) -> dict[str, str]:
    """The columns of the masks and of the photos, by the folder that each is written to."""
    pictures = _image_columns(schema)
    if not pictures:
        raise WdesError(f"none of {listing(schema.names)} holds images. Cast the masks to Image")
    if key is not None and key not in pictures:
        raise unknown("column of images", key, pictures)
    labelled = [name for name in pictures if LABEL_FOLDER.fullmatch(name)]
    if key is None and len(labelled) != 1:
        raise WdesError(
            f"it is unclear which of {listing(pictures)} holds the masks. Name it, as in --key "
            f"{(labelled or pictures)[-1]}"
        )
    photos = [name for name in pictures if name not in (key, *labelled)]
    return dict(zip(("masks", "images"), (key or labelled[0], *photos), strict=False))


def _content(cell: Any, where: str) -> tuple[bytes, str]:
    """A cell's image, and the suffix of its format. A cell may only name a file."""
    if not cell or not (cell["bytes"] or (cell["path"] and Path(cell["path"]).is_file())):
        raise WdesError(f"{where} holds no image. Fill it in, or filter such rows out")
    content = cell["bytes"]
    if not content:
        note_read([cell["path"]])
        content = Path(cell["path"]).read_bytes()
    try:
        with Image.open(io.BytesIO(content)) as image:
            return content, str(image.format).lower().replace("mpo", "jpg")
    except (UnidentifiedImageError, Image.DecompressionBombError):
        return content, "tif"  # only the TIFF reader may still open what Pillow cannot


def unpack(
    batches: Batches,
    archive: Unpacked,
    options: ReadOptions,
    beside: Iterable[Path],
    notes: list[str],
) -> pd.DataFrame:
    """Write masks/PART/ROW and images/PART/ROW. Returns the plain columns, by file and id."""
    rows = {}
    bytes_left = 1e6 * options.max_archive_mb
    numbers = Counter[str]()
    spelt_numbers = Counter[str]()
    unlabelled = defaultdict(list)
    try:
        for part, spelt, batch in batches:
            columns = _columns(batch.schema, options.key)
            folder = re.sub(r"\W", "_", part or "all")
            for row in batch.to_pylist():
                name = f"{part}/{numbers[part]}".lstrip("/")
                other_name = f"{spelt}/{spelt_numbers[spelt]}".lstrip("/")
                file = f"{folder}/{numbers[part]:07}"
                numbers[part] += 1
                spelt_numbers[spelt] += 1
                if row[columns["masks"]] is None:
                    unlabelled[part].append(f"the {columns['masks']} of row {name}")
                    continue
                for role_folder, column in columns.items():
                    content, suffix = _content(row[column], f"the {column} of row {name}")
                    bytes_left -= len(content)
                    if bytes_left < 0:
                        raise WdesError("it unpacks to more than the limit. Raise --max-archive-mb")
                    (archive.folder / role_folder / folder).mkdir(parents=True, exist_ok=True)
                    (archive.folder / role_folder / f"{file}.{suffix}").write_bytes(content)
                facts = {
                    key: value for key, value in row.items() if isinstance(value, str | int | float)
                }
                rows[file, name, other_name] = facts
        for part, cells in unlabelled.items():
            if len(cells) < numbers[part] or not rows:
                raise WdesError(f"{cells[0]} holds no image. Fill it in, or filter such rows out")
            notes.append(f"the part {part} has no labels, and its {len(cells):,} rows are left out")
    except ValueError as error:  # ours, or Arrow's for a damaged shard
        raise WdesError(f"{archive.archive}: {str(error).rstrip('.')}.") from None
    if not rows:
        raise WdesError(f"{archive.archive} has no row. Give a dataset with at least two.")
    for path in beside:
        if path.stem.lower() in LEGENDS:
            note_read([path])
            shutil.copyfile(path, archive.folder / path.name)
    index = pd.MultiIndex.from_tuples(rows, names=["file", "id", "other name"])
    return pd.DataFrame(list(rows.values()), index)


def in_row_order(data: Dataset, rows: pd.DataFrame, notes: list[str]) -> Dataset:
    """The dataset of the unpacked files in the order of the rows, with their ids and columns."""
    files = pd.Index([f"{mask.parent.name}/{mask.stem}" for mask in data.paths["mask"]])
    data = data.subset(files.get_indexer(rows.index.get_level_values("file")))
    ids = dict(zip(data.ids, rows.index.get_level_values("id"), strict=True))
    masks = data.origin.masks
    layout = data.origin.layout
    assert layout is not None
    items = tuple(
        item._replace(stem=name, other_name=other_name)
        for item, (_, name, other_name) in zip(layout.items, rows.index, strict=True)
    )
    origin = replace(
        data.origin,
        layout=replace(layout, items=items),
        numbered=all(map(str.isdigit, ids.values())),
        odd={ids[name]: why for name, why in data.origin.odd.items()},
        masks=replace(masks, images={ids[name]: job for name, job in masks.images.items()}),
    )
    every = ("a Hugging Face dataset", *notes, *data.notes[1:])
    return replace(data, ids=tuple(ids.values()), metadata=rows, notes=every, origin=origin)
