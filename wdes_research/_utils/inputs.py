"""The files that were read, and the one guard that keeps every output off them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from wdes_research.errors import WdesError

PathLike: TypeAlias = str | os.PathLike[str]
MOST_LINKS = 40

_READ: ContextVar[set[str] | None] = ContextVar("read", default=None)


def note_read(paths: Iterable[PathLike]) -> None:
    """Tell the enclosing `recording` block, if there is one, that these files are inputs."""
    read = _READ.get()
    if read is not None:
        here = str(Path.cwd())
        read.update(os.path.join(here, path) for path in paths)  # noqa: PTH118


def read_so_far() -> frozenset[str]:
    """What the enclosing `recording` block has collected."""
    return frozenset(_READ.get() or ())


@contextmanager
def recording() -> Iterator[set[str]]:
    """Collect the absolute paths of the files that a block reads. Outer blocks get them too."""
    read: set[str] = set()
    token = _READ.set(read)
    try:
        yield read
    finally:
        _READ.reset(token)
        note_read(read)


def _identities(path: PathLike) -> Iterator[tuple[int, int]]:
    """The device and inode of a path, and of each step of its chain of links."""
    step = Path(path)
    with suppress(OSError, ValueError):  # the chain ends at a file that is no link, or at nothing
        for _ in range(MOST_LINKS):
            status = step.lstat()
            yield status.st_dev, status.st_ino
            step = step.parent / step.readlink()


class Guard:
    """Keeps outputs off the inputs. It knows a file by its inode, so a link cannot hide one."""

    def __init__(self, *inputs: Iterable[PathLike]) -> None:
        self.paths = [path for paths in inputs for path in paths]

    @cached_property
    def _known(self) -> set[tuple[int, int]]:
        return {identity for path in self.paths for identity in _identities(path)}

    def is_input(self, path: PathLike) -> bool:
        """Whether removing this directory entry would take away an input."""
        identity = next(_identities(path), None)
        return identity is not None and identity in self._known

    def check(self, path: PathLike) -> None:
        """Refuse to write to an input, or to a link that leads to one."""
        if any(identity in self._known for identity in _identities(path)):
            raise WdesError(f"Cannot write {path}: it is one of the inputs. Choose another path.")
