"""Text files in any usual encoding, and lists given as text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from wdes_research._utils.inputs import PathLike, note_read
from wdes_research.errors import WdesError, warn

# The encodings to try on a file without a byte order mark. Latin-1 comes last, for the five bytes
# that Windows-1252 leaves undefined.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


def read_bytes(path: PathLike) -> bytes:
    """An input file's content."""
    note_read([path])
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def decode(raw: bytes) -> tuple[str, str]:
    """Bytes as text, and the encoding that they had."""
    if not raw:  # the library would log that it found no encoding
        return "", "utf-8"
    dammit = UnicodeDammit(raw, user_encodings=ENCODINGS)
    return dammit.unicode_markup or "", dammit.original_encoding or "utf-8"


def decoded(raw: bytes, path: PathLike) -> str:
    """A text file's bytes as text, with plain line ends."""
    text, encoding = decode(raw)
    if "\0" in text:
        raise WdesError(f"{path} is not a text file. Save it as UTF-8 text.")
    if not encoding.startswith("utf"):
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
