"""A tuning's trials on disk, in Optuna's journal. Several processes may write to one."""

from pathlib import Path

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from wdes_research.data.text import read_bytes
from wdes_research.errors import WdesError

START = b'{"op_code"'  # of every line


def _check_and_mend(path: Path) -> None:
    """A full disk can tear the last line, which would spoil the next. That trial is made again."""
    *lines, torn = read_bytes(path).split(b"\n")
    if not all(line.startswith(START) for line in lines) or not START.startswith(
        torn[: len(START)]
    ):
        raise WdesError(f"{path} is no tuning's journal. Give the tuning its own folder.")
    if torn:
        with path.open("rb+") as file:
            file.truncate(sum(len(line) + 1 for line in lines))


def storage_at(path: Path) -> JournalStorage:
    """The storage that a journal holds."""
    lock = JournalFileOpenLock(
        str(path)
    )  # the other lock is a symbolic link, which Windows refuses
    if path.exists():
        lock.acquire()
        try:
            _check_and_mend(path)
        finally:
            lock.release()
    try:
        return JournalStorage(JournalFileBackend(str(path), lock))
    except (ValueError, LookupError) as error:
        raise WdesError(f"{path} is damaged. Delete it, and the trials are made again.") from error
