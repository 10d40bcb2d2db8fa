"""Text files in any usual encoding, and lists given as text."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wdes_research.errors import WdesError, warn
from wdes_research.support.files import PathLike


def read_text(path: PathLike) -> str:
    """A text file's content, with plain line ends."""
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    encoding = "utf-8-sig"
    if raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
        if "\0" not in text:
            warn(f"{path} is not UTF-8, and was read as Windows-1252. Check its accented names.")
    if "\0" in text:
        raise WdesError(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_list(value: Any) -> list[Any]:
    """One value, several, or text with commas, as a list."""
    if value is None:
        return []
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return list(value) if isinstance(value, Iterable) else [value]
