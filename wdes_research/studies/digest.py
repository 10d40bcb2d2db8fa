"""Thousands of runs as one cached file, which is good until any of their own files changes."""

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

FEW = 200  # runs; fewer open at once anyway


def _stamp(folder: Path, keys: list[str]) -> str:
    with os.scandir(folder) as entries:
        by_name = {entry.name: entry.stat() for entry in entries}
    states = (by_name.get(f"{key}.json") for key in keys)
    facts = [state and (state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
    return hashlib.sha256(repr([__version__, keys, facts]).encode()).hexdigest()


def _read(path: Path, stamp: str) -> dict[str, Record] | None:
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


def _write(path: Path, stamp: str, records: dict[str, Record]) -> None:
    histories = [np.empty(0)]
    slim = dict(records)
    start = 0
    for key, record in records.items():
        if record["error"] is None:
            histories.append(record["history"].ravel())
            end = start + record["history"].size
            slim[key] = {**record, "history": [start, end]}
            start = end
    text = np.frombuffer(json.dumps(slim).encode(), np.uint8)
    with suppress(WdesError):  # a cache that cannot be written only costs time
        make_folder(path.parent)
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, stamp=stamp, records=text, histories=np.concatenate(histories))


def digested(
    folder: Path, keys: list[str], read: Callable[[str], Record | None]
) -> dict[str, Record]:
    """The records of the runs in `folder` that have ended."""
    many = len(keys) >= FEW and folder.is_dir()
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    path = cache_folder() / "studies" / f"{name}.npz"
    stamp = _stamp(folder, keys) if many else ""
    if many and (known := _read(path, stamp)) is not None:
        return known
    records = {key: record for key in keys if (record := read(key)) is not None}
    if many:
        _write(path, stamp, records)
    return records
