"""Finding each image's photo, and reducing it to a small grey thumbnail, once."""

import gzip
import hashlib
import os
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER, list_files
from wdes_research.data.pixels.images import opened
from wdes_research.errors import WdesError, listing
from wdes_research.support.arrays import Array
from wdes_research.support.cluster import connected, cores
from wdes_research.support.files import cache_folder
from wdes_research.support.inputs import note_read
from wdes_research.support.progress import bar

SIDE, BATCH = 64, 32
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff")
Files = tuple[Path, ...]
Row = tuple[bytes, float, bytes]  # a digest, the width over the height (0 for a volume), pixels
_OPTIONS = ReadOptions()


class UnreadablePhotos(WdesError):
    """Names every photo that cannot be read."""

    brief = ""


class Thumbnails(NamedTuple):
    """By image. One without a picture has the aspect 0, and one without a file no digest."""

    digests: list[bytes]
    aspects: Array
    pixels: Array


def photos_of(data: Dataset, images: Any) -> list[Files]:
    """Each image's photo files: those of the source, or those of the folder `images`."""
    found: list[Files]
    if images is None:
        layout = data.origin.layout
        found = [item.images for item in layout.items] if layout else [()] * len(data)
    elif not isinstance(images, str | os.PathLike) or not Path(images).expanduser().is_dir():
        raise WdesError(f"images is the folder of the photos, and {str(images)[:80]} is none.")
    else:
        folder = Path(images).expanduser()
        files, found = [f for f in list_files(folder) if RASTER.search(f.name)], [()] * len(data)
        rows = find_rows(data, (file.relative_to(folder).as_posix() for file in files))
        for file, row in zip(files, rows, strict=True):
            if row >= 0:
                found[row] = (*found[row], file)
        if not any(found):
            raise WdesError(
                f"No file in {folder} is named after an image ({listing(data.ids, 2)}). Give the "
                "folder of this dataset's photos."
            )
    note_read(file for own in found for file in own)
    return found


def _digest(files: Files) -> bytes:
    digest = hashlib.sha256()
    for path in files:  # gzip stamps the time, so two packings of one volume differ
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def picture(path: Path, side: int, mode: str) -> tuple[Image.Image, float]:
    """A photo in 8 bits, decoded no larger than `side` needs; and its width over its height."""
    with opened(path, _OPTIONS) as image:
        aspect = image.width / image.height
        image.draft(mode, (2 * side, 2 * side))
        if image.mode[0] in "IF":
            values = np.nan_to_num(np.asarray(image, np.float32))
            values = 255 * (values - values.min()) / (np.ptp(values) or 1)
            return Image.fromarray(values.astype(np.uint8)).convert(mode), aspect
        return image.convert("RGBA" if image.mode == "P" else image.mode).convert(mode), aspect


def _describe(files: Files) -> Row:
    path = files[0]
    if path.suffix.lower() in PICTURES:
        try:
            image, aspect = picture(path, SIDE, "L")
            small = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=3)
            return _digest(files), aspect, small.tobytes()
        except UnidentifiedImageError:
            if path.suffix.lower() not in (".tif", ".tiff"):
                raise
            import tifffile

            tifffile.TiffFile(path).close()  # it has many bands, and is compared as volumes are
    return _digest(files), 0.0, bytes(SIDE * SIDE)


def _describe_all(batch: list[Files]) -> list[Row | str]:
    rows: list[Row | str] = []
    for files in batch:
        try:
            rows.append(_describe(files))
        except Exception as error:  # decoders raise many kinds
            rows.append(f"{files[0]}: {error}")
    return rows


def _in_parallel(batches: list[list[Files]], options: ReadOptions) -> Iterator[list[Row | str]]:
    if options.scheduler is not None:
        with connected(options.scheduler) as (_, client):
            futures = [client.submit(_describe_all, batch, pure=False) for batch in batches]
            yield from (future.result() for future in futures)
        return
    pool = ThreadPoolExecutor(cores(options.jobs))  # Pillow lets go of the interpreter's lock
    try:
        yield from pool.map(_describe_all, batches)
    finally:
        pool.shutdown(cancel_futures=True)


def _stamp(files: Files) -> str:
    with suppress(OSError):
        return repr(
            [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(os.stat, files)]
        )
    return ""


def _cache(wanted: bool) -> sqlite3.Connection:
    """A cache that cannot be used only costs time, so an empty one then stands in."""
    with suppress(OSError, sqlite3.Error):
        if wanted:
            cache_folder().mkdir(parents=True, exist_ok=True)
            base = sqlite3.connect(cache_folder() / f"thumbnails-{SIDE}.sqlite", timeout=2)
            base.execute("pragma synchronous = off")
            base.execute(
                "create table if not exists photos "
                "(file primary key, stamp, digest, aspect, pixels)"
            )
            return base
    return sqlite3.connect(":memory:")


def thumbnails(photos: list[Files], options: ReadOptions) -> Thumbnails:
    """Every photo's thumbnail, or an error that names all that cannot be read."""
    photos = [tuple(path.absolute() for path in own) for own in photos]
    found = Thumbnails(
        [b""] * len(photos), np.zeros(len(photos)), np.zeros((len(photos), SIDE, SIDE), np.uint8)
    )
    keys = {n: (os.fsencode(own[0]), _stamp(own)) for n, own in enumerate(photos) if own}

    def keep(n: int, row: Row) -> None:
        found.digests[n], found.aspects[n] = row[:2]
        found.pixels[n] = np.frombuffer(row[2], np.uint8).reshape(SIDE, SIDE)

    with closing(_cache(options.cache)) as base:
        with suppress(sqlite3.Error):
            query = "select digest, aspect, pixels from photos where file = ? and stamp = ?"
            for n, key in keys.items():
                if row := base.execute(query, key).fetchone():
                    keep(n, row)
        waiting, faults = [n for n in keys if not found.digests[n]], []
        starts = range(0, len(waiting), BATCH)
        batches = [[photos[n] for n in waiting[start : start + BATCH]] for start in starts]
        with bar("Photos", len(waiting), options.progress if waiting else False) as shown:
            for start, rows in zip(starts, _in_parallel(batches, options), strict=True):
                faults += [row for row in rows if isinstance(row, str)]
                fresh = [
                    (n, r)
                    for n, r in zip(waiting[start : start + BATCH], rows, strict=True)
                    if not isinstance(r, str)
                ]
                for n, row in fresh:
                    keep(n, row)
                with suppress(sqlite3.Error), base:
                    base.executemany(
                        "replace into photos values (?, ?, ?, ?, ?)",
                        [(*keys[n], *r) for n, r in fresh],
                    )
                shown.update(len(rows))
    if faults:
        error = UnreadablePhotos(
            f"{len(faults):,} photos cannot be read. Replace or remove them, or pass "
            "--duplicates off:\n  " + "\n  ".join(faults)
        )
        error.brief = f"{len(faults):,} cannot be read ({faults[0]}). wdes duplicates lists them."
        raise error
    return found
