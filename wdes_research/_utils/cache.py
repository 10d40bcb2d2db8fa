"""Work that is kept between runs, in the user's cache folder and never in the dataset."""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from wdes_research.version import __version__


def cache_folder() -> Path:
    """Where counts, features of photos and downloads are kept. It may not exist yet."""
    return Path(os.environ.get("WDES_CACHE") or platformdirs.user_cache_dir("wdes-research"))


def file_stamp(*paths: Path) -> str:
    """Changes whenever one of the files does. It is blank if one is not there."""
    with suppress(OSError):
        stats = [path.stat() for path in paths]
        facts = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in stats]
        return repr(facts)
    return ""


class Cache:
    """Bytes by key, in a file for this version of the package.

    If the file cannot be used, the cache stays empty and raises no error.
    """

    def __init__(self, name: str, wanted: bool = True) -> None:
        self._database: sqlite3.Connection | None = None
        if not wanted:
            return
        with suppress(OSError, sqlite3.Error):
            cache_folder().mkdir(parents=True, exist_ok=True)
            path = cache_folder() / f"{name}-{__version__}.sqlite"
            self._database = sqlite3.connect(path, timeout=2)
            self._database.execute("pragma synchronous = off")
            self._database.execute("create table if not exists kept (key primary key, value)")

    def get(self, key: bytes) -> bytes | None:
        """What is kept under a key."""
        if not self._database:
            return None
        with suppress(sqlite3.Error):
            row = self._database.execute("select value from kept where key = ?", (key,)).fetchone()
            if row:
                return bytes(row[0])
        return None

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Keep values under their keys."""
        if self._database:
            with suppress(sqlite3.Error), self._database:
                self._database.executemany("replace into kept values (?, ?)", entries)

    def close(self) -> None:
        """Let go of the file."""
        if self._database:
            self._database.close()
