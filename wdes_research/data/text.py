"""Text files in any usual encoding, and lists given as text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from wdes_research.errors import WdesError, warn
from wdes_research.support.inputs import PathLike, note_read

WINDOWS = ["cp1252", "latin_1"]  # the second has the five bytes that the first leaves undefined
ENCODINGS = ["utf_8", "utf_16", "utf_32", *WINDOWS]


def read_bytes(path: PathLike) -> bytes:
    """An input file's content."""
    note_read([path])
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def decoded(raw: bytes, path: PathLike) -> str:
    """A file's bytes as text, with plain line ends."""
    # Names and numbers are no prose, so only whether the bytes decode may count, not their look.
    found = from_bytes(
        raw, steps=1, chunk_size=1, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None or "\0" in (text := str(found)):
        raise WdesError(f"{path} is not a text file. Save it as UTF-8 text.")
    if found.encoding in WINDOWS:
        warn(f"{path} is not UTF-8, and was read as Windows-1252. Check its accented names.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike) -> str:
    """A text file's content, with plain line ends."""
    return decoded(read_bytes(path), path)


def as_list(value: Any) -> list[Any]:
    """One value, several, or text with commas, as a list."""
    if value is None:
        return []
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return list(value) if isinstance(value, Iterable) else [value]
