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
        states = [path.stat() for path in paths]
        return repr([(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in states])
    return ""


class Cache:
    """Bytes by key, for this version. One that cannot be used only costs time, and stays empty."""

    def __init__(self, name: str, wanted: bool = True) -> None:
        self._base: sqlite3.Connection | None = None
        if not wanted:
            return
        with suppress(OSError, sqlite3.Error):
            cache_folder().mkdir(parents=True, exist_ok=True)
            self._base = sqlite3.connect(cache_folder() / f"{name}-{__version__}.sqlite", timeout=2)
            self._base.execute("pragma synchronous = off")
            self._base.execute("create table if not exists kept (key primary key, value)")

    def get(self, key: bytes) -> bytes | None:
        """What is kept under a key."""
        with suppress(sqlite3.Error):
            query = "select value from kept where key = ?"
            if self._base and (row := self._base.execute(query, (key,)).fetchone()):
                return bytes(row[0])
        return None

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Keep values under their keys."""
        if self._base:
            with suppress(sqlite3.Error), self._base:
                self._base.executemany("replace into kept values (?, ?)", entries)

    def close(self) -> None:
        """Let go of the file."""
        if self._base:
            self._base.close()
