"""A cache that holds a study's runs in one file, since thousands of small files open slowly."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from wdes_research._utils.cache import cache_folder
from wdes_research._utils.files import atomic, make_folder
from wdes_research.errors import WdesError
from wdes_research.studies.analysis.runs import Record
from wdes_research.version import __version__

FEWEST_RUNS = 200  # a smaller study opens quickly without a cache


def _stamp(folder: Path, keys: list[str]) -> str:
    """A hash that changes whenever the file of one of these runs does."""
    with os.scandir(folder) as entries:
        by_name = {entry.name: entry.stat() for entry in entries}
    stats = (by_name.get(f"{key}.json") for key in keys)
    facts = [stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
    return hashlib.sha256(repr([__version__, keys, facts]).encode()).hexdigest()


def _read_cache(path: Path, stamp: str) -> dict[str, Record] | None:
    """The cached records, or None if the cache is missing, damaged or out of date."""
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        np.load(path) as file,
    ):
        if file["stamp"] == stamp:
            records = json.loads(file["records"].tobytes())
            values = file["histories"]
            for record in records.values():
                if record["error"] is None:
                    start, end = record["history"]
                    record["history"] = values[start:end].reshape(-1, len(record["columns"]))
            return dict(records)
    return None


def _write_cache(path: Path, stamp: str, records: dict[str, Record]) -> None:
    """Write all histories as one array. In its place, each record gets its start and its end."""
    histories = [np.empty(0)]
    without_histories = dict(records)
    start = 0
    for key, record in records.items():
        if record["error"] is None:
            histories.append(record["history"].ravel())
            end = start + record["history"].size
            without_histories[key] = {**record, "history": [start, end]}
            start = end
    text = np.frombuffer(json.dumps(without_histories).encode(), np.uint8)
    with suppress(WdesError):  # a cache that cannot be written only costs time
        make_folder(path.parent)
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, stamp=stamp, records=text, histories=np.concatenate(histories))


def _read_each(keys: list[str], read: Callable[[str], Record | None]) -> dict[str, Record]:
    records = {key: read(key) for key in keys}
    return {key: record for key, record in records.items() if record is not None}


def cached_records(
    folder: Path, keys: list[str], read: Callable[[str], Record | None]
) -> dict[str, Record]:
    """The records of the runs in `folder` that have ended."""
    is_large = len(keys) >= FEWEST_RUNS and folder.is_dir()
    if not is_large:
        return _read_each(keys, read)
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    path = cache_folder() / "studies" / f"{name}.npz"
    stamp = _stamp(folder, keys)
    records = _read_cache(path, stamp)
    if records is None:
        records = _read_each(keys, read)
        _write_cache(path, stamp, records)
    return records
