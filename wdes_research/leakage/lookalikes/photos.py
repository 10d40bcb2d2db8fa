"""Compute the photos' features. They are cached by each file's checksum."""

import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.cache import Cache, file_stamp
from wdes_research._utils.cluster import connected
from wdes_research._utils.progress import bar
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.jobs import files_beside
from wdes_research.leakage.lookalikes.features import Features, describe
from wdes_research.leakage.lookalikes.retrieval import Mapper

BATCH = 32


def _checksum(path: Path) -> bytes | str:
    """A digest of a file's bytes, or why there is none."""
    digest = hashlib.sha256(path.suffix.lower().encode())
    try:
        for part in (path, *files_beside(path)):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        return str(error.strerror)
    return digest.digest()


def checksums(paths: list[Path], cache: Cache, mapper: Mapper) -> list[bytes | str]:
    """Each file's checksum, or why it has none. An unchanged file is not read again."""
    keys = [
        f"{path} {file_stamp(path, *files_beside(path))}".encode(errors="replace") for path in paths
    ]
    sums: list[Any] = list(map(cache.get, keys))
    waiting = [row for row, checksum in enumerate(sums) if checksum is None]
    for row, checksum in zip(waiting, mapper(_checksum, [paths[n] for n in waiting]), strict=True):
        sums[row] = checksum
    cache.put((keys[row], sums[row]) for row in waiting if isinstance(sums[row], bytes))
    return sums


def _packed(features: Features) -> bytes:
    file = io.BytesIO()
    for field in features:
        np.save(file, np.frombuffer(field, np.uint8) if isinstance(field, bytes) else field)
    return file.getvalue()


def _unpacked(packed: bytes) -> Features:
    file = io.BytesIO(packed)
    arrays = [np.load(file) for _ in Features._fields]
    # Only the fields of bytes were stored as uint8. Indexing with () unwraps a scalar.
    fields: list[Any] = [
        array.tobytes() if array.dtype == np.uint8 else array[()] for array in arrays
    ]
    return Features(*fields)


def _describe_all(paths: list[Path]) -> list[Features | str]:
    outcomes: list[Features | str] = []
    for path in paths:
        try:
            outcomes.append(describe(path))
        except Exception as error:  # decoders raise many kinds
            # Files with the same bytes share this outcome, so it must not name one of them.
            outcomes.append(str(error).replace(f" {str(path)!r}", "").rstrip("."))
    return outcomes


def _described(batches: list[list[Path]], options: ReadOptions, mapper: Mapper) -> Iterator[Any]:
    if options.scheduler is None:
        yield from mapper(_describe_all, batches)
        return
    with connected(options.scheduler) as (_, client):
        yield from (future.result() for future in client.map(_describe_all, batches, pure=False))


def features_of(
    files: dict[bytes, Path], cache: Cache, options: ReadOptions, mapper: Mapper
) -> dict[bytes, Features | str]:
    """By checksum, each file's features, or why it has none."""
    known: dict[bytes, Features | str] = {}
    for key in files:
        if packed := cache.get(key):
            known[key] = _unpacked(packed)
    waiting = [key for key in files if key not in known]
    batches = [waiting[start : start + BATCH] for start in range(0, len(waiting), BATCH)]
    outcomes = _described([[files[key] for key in batch] for batch in batches], options, mapper)
    with bar("Reading photos", len(waiting), options.progress if waiting else False) as progress:
        for batch, outcome in zip(batches, outcomes, strict=True):
            fresh = dict(zip(batch, outcome, strict=True))
            cache.put(
                (key, _packed(photo)) for key, photo in fresh.items() if isinstance(photo, Features)
            )
            known |= fresh
            progress.update(len(batch))
    return known
