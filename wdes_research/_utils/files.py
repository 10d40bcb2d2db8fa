"""Writing files so that a crash never leaves half of one, and reading our own formats back."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from wdes_research._utils.inputs import PathLike as PathLike
from wdes_research.errors import WdesError

# The finished temporary files of the enclosing `together` block, by the path that each replaces.
_WAITING: ContextVar[dict[Path, Path] | None] = ContextVar("waiting", default=None)


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.tmp")


def unwritable(path: PathLike, error: OSError) -> WdesError:
    """The error for a write that failed."""
    remedy = "Free some space" if error.errno == errno.ENOSPC else "Choose another path"
    return WdesError(f"Cannot write {path}: {error.strerror or error}. {remedy}.")


def check_writable(path: PathLike) -> None:
    """Fail now, rather than after the work, if `path` cannot be written."""
    path = Path(path)
    try:
        if path.is_dir():
            raise WdesError(f"Cannot write {path}: it is a folder. Give a file name.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise WdesError(f"Cannot write {path}: it is protected. Choose another path.")
        if not path.parent.is_dir():
            raise WdesError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
        probe = _temporary_beside(path)
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise unwritable(path, error) from error


def make_folder(path: PathLike) -> Path:
    """Create a folder and its parents."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(Path(path), error) from error
    return Path(path)


@contextmanager
def together() -> Iterator[dict[Path, Path]]:
    """A block whose files all appear once it has ended well, and else none of them."""
    waiting = _WAITING.get()
    if waiting is not None:  # the outer block will put the files in place
        yield waiting
        return
    waiting = {}
    token = _WAITING.set(waiting)
    try:
        yield waiting
        for target, temporary in waiting.items():
            try:
                temporary.replace(target)
            except OSError as error:
                raise unwritable(target, error) from error
    finally:
        _WAITING.reset(token)
        for temporary in waiting.values():
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has ended well."""
    target = Path(os.path.realpath(path))
    with together() as waiting:
        temporary = _temporary_beside(target)
        waiting[target] = temporary
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        except OSError as error:
            raise unwritable(Path(path), error) from error


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as temporary:
        temporary.write_bytes(text.encode())


def write_record(path: PathLike, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write one of our JSON formats, stamped with its kind and version."""
    record = {"format": kind, "format_version": version, **content}
    write_text(path, json.dumps(record, allow_nan=False) + "\n")


@contextmanager
def reading_stored(path: PathLike) -> Iterator[None]:
    """A block that takes one of our own records apart. If it fails, the file is to blame."""
    try:
        yield
    except WdesError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        StopIteration,
    ) as error:
        raise WdesError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error


def read_record(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    """Read a file of `write_record`, refusing another kind or a newer version."""
    try:
        record = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise WdesError(f"{path} is not a {kind} file: {error}. Check the path.") from error
    if not isinstance(record, dict) or record.get("format") != kind:
        raise WdesError(f"{path} is not a {kind} file. Check the path.")
    stored_version = record.get("format_version")
    if not isinstance(stored_version, int) or stored_version > version:
        raise WdesError(
            f"{path} has format version {stored_version}, and this wdes-research reads up "
            f"to {version}. Upgrade wdes-research."
        )
    return record
