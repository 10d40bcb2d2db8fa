"""A tuning's trials on disk, in Optuna's journal. Several processes may write to one."""

from pathlib import Path

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from wdes_research.data.text import read_bytes
from wdes_research.errors import WdesError

LINE_START = b'{"op_code"'


def _check_and_mend(path: Path) -> None:
    """Refuse a file that is no journal, and cut off an unfinished last line.

    A full disk can leave such a line, which would spoil the next one. Its trial is made again.
    """
    *lines, unfinished = read_bytes(path).split(b"\n")
    are_entries = all(line.startswith(LINE_START) for line in lines)
    could_be_entry = LINE_START.startswith(unfinished[: len(LINE_START)])
    if not (are_entries and could_be_entry):
        raise WdesError(f"{path} is no tuning's journal. Give the tuning its own folder.")
    if unfinished:
        with path.open("rb+") as file:
            file.truncate(sum(len(line) + 1 for line in lines))


def storage_at(path: Path) -> JournalStorage:
    """The storage that a journal holds."""
    # Optuna's default lock is a symbolic link, which Windows refuses.
    lock = JournalFileOpenLock(str(path))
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
