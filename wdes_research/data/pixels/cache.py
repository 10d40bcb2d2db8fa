"""Readings kept between runs, in the user's cache folder and never in the dataset."""

import hashlib
import json
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from wdes_research._utils.cache import cache_folder
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.reading import Reading
from wdes_research.version import __version__

TALLIES = ("tally", "solid", "palette", "objects", "covered")


def stamp(job: Job, options: ReadOptions) -> str | None:
    """Changes whenever the job's files, or the way they are read, do. None if it has no file."""
    try:
        stats = [path.stat() for path in (job.path, *job.arguments) if isinstance(path, Path)]
    except OSError:
        return None
    files = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
    how: tuple[object, ...] = (
        __version__,
        job.function.__name__,
        options.channel,
        options.key,
        options.max_pixels,
    )
    how += (options.overlap, options.measure, options.snap)
    given = hashlib.sha256(repr(job.arguments).encode()).hexdigest() if job.arguments else ""
    return f"{files}{how}{given}" if stats else None


def _packed(reading: Reading) -> str:
    """Tallies become lists of pairs, since JSON would turn their numbers into text."""
    return json.dumps(
        {
            name: list(own.items()) if name in TALLIES else own
            for name, own in vars(reading).items()
            if own or (name == "nodata" and own is not None)
        }
    )


class Cache:
    """One source's readings. A cache that cannot be used only costs time, so it fails quietly."""

    def __init__(self, source: Path | None) -> None:
        self._known: dict[bytes, tuple[str, str]] = {}
        self._base: sqlite3.Connection | None = None
        if source is None:
            return
        folder = cache_folder()
        name = hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:32]
        with suppress(OSError, sqlite3.Error):
            folder.mkdir(parents=True, exist_ok=True)
            self._base = sqlite3.connect(folder / f"{name}.sqlite", timeout=2)
            self._base.execute("pragma synchronous = off")
            self._base.execute(
                "create table if not exists readings (file primary key, stamp, value)"
            )
            self._known = {row[0]: row[1:] for row in self._base.execute("select * from readings")}

    @staticmethod
    def _key(job: Job) -> bytes:
        return os.fsencode(job.path.absolute()) if job.path else b""

    def get(self, job: Job, current: str | None) -> Reading | None:
        """The stored reading, if the job is unchanged."""
        stored, value = self._known.get(self._key(job), ("", "")) if self._known else ("", "")
        with suppress(ValueError, TypeError, KeyError):
            if stored == current:
                fields = json.loads(value).items()
                known: Any = {k: dict(own) if k in TALLIES else own for k, own in fields}
                return Reading(**known)
        return None

    def put(self, done: list[tuple[Job, str, Reading]]) -> None:
        """Store readings under the stamps that their files had before they were read."""
        if self._base is None:
            return
        rows = [(self._key(job), own, _packed(reading)) for job, own, reading in done]
        with suppress(sqlite3.Error), self._base:
            self._base.executemany("replace into readings values (?, ?, ?)", rows)

    def close(self) -> None:
        """Let go of the file."""
        if self._base is not None:
            self._base.close()
