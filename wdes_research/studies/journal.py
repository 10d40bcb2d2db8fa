"""A tuning's trials on disk: Optuna's journal, written whole and atomically, and with no lock."""

import json
from pathlib import Path
from typing import Any

from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend

from wdes_research._utils.files import write_text
from wdes_research.data.text import read_bytes
from wdes_research.errors import WdesError


class _Journal(BaseJournalBackend):
    def __init__(self, path: Path) -> None:
        self._path, self._entries = path, list[dict[str, Any]]()
        # What follows the last line break was torn by a full disk, and that trial is made again.
        for line in read_bytes(path).split(b"\n")[:-1] if path.exists() else ():
            try:
                self._entries.append(dict(entry := json.loads(line), op_code=entry["op_code"]))
            except (ValueError, LookupError, TypeError) as error:
                raise WdesError(
                    f"{path} is no tuning's journal. Give the tuning its own folder."
                ) from error

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return self._entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        write_text(self._path, "".join(json.dumps(entry) + "\n" for entry in self._entries + logs))
        self._entries += logs


def storage_at(path: Path) -> JournalStorage:
    """The storage that a journal holds."""
    return JournalStorage(_Journal(path))
