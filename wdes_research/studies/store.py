"""A study's folder: `study.json` lists its runs, and `runs/` holds a file for each that ended.

`designs/` keeps every `study.json` that the folder has had, so that no study displaces another.
`problems/` holds the counts and constraints, so that the stored splits can be scored anew, and
`plugins/` the source of the plug-ins.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from wdes_research._utils.files import (
    PathLike,
    make_folder,
    read_record,
    reading_stored,
    write_record,
    write_text,
)
from wdes_research._utils.fingerprint import fingerprint
from wdes_research._utils.inputs import Guard
from wdes_research.data.exact import write_table
from wdes_research.errors import WdesError, warn
from wdes_research.request.problem import Problem
from wdes_research.studies.analysis import packing
from wdes_research.studies.analysis.runs import compact
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.digest import digested

STUDY, RUN, FORMAT_VERSION = "wdes-study", "wdes-run", 3
FIELDS = {"error", "metrics", "objectives", "values", "seconds", "stopped", "history", "front"}
TABLES = ("runs", "histories")


class Store:
    """A study's folder. Runs are filed by a hash of everything that decides them."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self._index = self.folder / "study.json"
        self._problems: dict[str, Problem] = {}

    def check(self, hashes: dict[str, str], guard: Guard) -> dict[str, str]:
        """Refuse a folder that is another's, without touching it. Returns its datasets and ours."""
        for name in ("study.json", *(f"{table}.csv" for table in TABLES)):
            guard.check(self.folder / name)
        if not self._index.exists():
            for path in (self.folder / f"{name}.csv" for name in TABLES):
                if path.exists():
                    raise WdesError(f"{path} would be overwritten. Give the study its own folder.")
            return hashes
        with reading_stored(self._index):
            stored = dict(read_record(self._index, STUDY, FORMAT_VERSION)["datasets"])
        changed = any(stored.get(name, digest) != digest for name, digest in hashes.items())
        if changed or set(stored.values()).isdisjoint(hashes.values()):
            raise WdesError(
                f"{self.folder} holds a study of other data (its counts of {', '.join(stored)} "
                f"differ from these). Give this study a new folder."
            )
        return {**stored, **hashes}

    def begin(self, index: dict[str, Any]) -> None:
        """Write the design."""
        name = fingerprint([index["configs"], index["runs"]])[:12]
        for path in (make_folder(self.folder / "designs") / f"{name}.json", self._index):
            write_record(path, STUDY, FORMAT_VERSION, index)

    def keep(self, key: str, problem: Problem) -> None:
        """Store a problem."""
        path = make_folder(self.folder / "problems") / f"{key}.json"
        write_record(path, packing.KIND, packing.FORMAT_VERSION, packing.write_problem(problem))

    def keep_sources(self, sources: dict[str, str]) -> None:
        """Store plug-ins' source as text, by file name. Nothing runs it unasked."""
        for name, text in sources.items():
            write_text(make_folder(self.folder / "plugins") / name, text)

    def problem(self, key: str) -> Problem:
        """A stored problem."""
        if key not in self._problems:
            with reading_stored(path := self.folder / "problems" / f"{key}.json"):
                record = read_record(path, packing.KIND, packing.FORMAT_VERSION)
                self._problems[key] = packing.read_problem(record)
        return self._problems[key]

    def get(self, key: str) -> dict[str, Any] | None:
        """A stored run, if there is one."""
        path = self.folder / "runs" / f"{key}.json"
        if not path.exists():
            return None
        record = read_record(path, RUN, FORMAT_VERSION)
        if not record.keys() >= (FIELDS if record.get("error") is None else {"error"}):
            raise WdesError(f"{path} is damaged. Delete it, and the run is made again.")
        return record

    def put(self, key: str, record: dict[str, Any]) -> None:
        """Store a run."""
        write_record(make_folder(self.folder / "runs") / f"{key}.json", RUN, FORMAT_VERSION, record)

    def finish(self, index: dict[str, Any], study: Study) -> None:
        """Write the tables, for use without this package."""
        self.begin(index)  # another study may have begun here meanwhile
        for name in TABLES:
            write_table(self.folder / f"{name}.csv", pd.DataFrame(getattr(study, name)))


def load_study(folder: PathLike) -> Study:
    """Open a stored study, even an unfinished one.

    Parameters
    ----------
    folder : path
        Its folder, for the last design that ran there; or a file of `designs/`.

    Returns
    -------
    Study
        The runs that have ended.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> study = wdes.ablate(data, 2, method="random", seeds=2, jobs=1, out="study")
    >>> len(wdes.load_study("study").runs)
    2
    """
    store, path = find_design(folder)
    with reading_stored(path):
        study = _load(store, read_record(path, STUDY, FORMAT_VERSION))
        repr(study)  # so that damage shows now
    return study


def find_design(folder: PathLike) -> tuple[Store, Path]:
    """The store and the design that a folder, or a file of its `designs/`, stands for."""
    path = Path(folder).absolute()
    if not path.is_file():
        path /= "study.json"
    earlier = path.parent.name == "designs" and path.name != "study.json"
    return Store(path.parent.parent if earlier else path.parent), path


def _load(store: Store, index: dict[str, Any]) -> Study:
    def read(key: str) -> dict[str, Any] | None:
        record = store.get(key)
        return record and compact(record)

    keys = list(dict.fromkeys(entry["key"] for entry in index["runs"]))
    records = digested(store.folder / "runs", keys, read)
    if not records:
        raise WdesError(f"No run of the study in {store.folder} has ended yet. Run it first.")
    if waiting := len(keys) - len(records):
        warn(f"{waiting:,} of the study's {len(keys):,} runs have not ended. Run it again.")
    return Study(index, records, store.problem)
