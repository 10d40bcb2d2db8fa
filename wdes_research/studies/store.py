"""A study's folder: `study.json` lists its runs, and `runs/` holds a file for each that ended.

`designs/` keeps every `study.json` that the folder has had, so that no study displaces another.
`problems/` holds the counts and constraints, so that the stored splits can be scored anew,
`scores/` the metrics that were added, and `plugins/` the source of the plug-ins.
"""

import functools
import hashlib
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.files import (
    PathLike,
    make_folder,
    read_record,
    reading_stored,
    write_record,
    write_text,
)
from wdes_research._utils.fingerprint import Fingerprint, fingerprint
from wdes_research._utils.inputs import Guard
from wdes_research.data.exact import write_table
from wdes_research.errors import WdesError, refuse_unknown, warn
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.request.problem import Problem
from wdes_research.studies.analysis import encoding
from wdes_research.studies.analysis.metrics import are_close, completed
from wdes_research.studies.analysis.runs import Record, Records, Run, Scores, compact
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.union import union
from wdes_research.studies.cache import cached_records

STUDY = "wdes-study"
RUN = "wdes-run"
FORMAT_VERSION = 4  # of a study's index and of a run
SCORES = "wdes-metric"
SCORES_VERSION = 1
FIELDS = {"error", "metrics", "objectives", "values", "seconds", "stopped", "history", "front"}
TABLES = ("runs", "histories")


def _split_checksum(run: Run) -> int:
    """A checksum that ties a stored score to a split. A repeated run may end with another split."""
    return zlib.crc32(run.record.get("split", "").encode())


class Store:
    """A study's folder. Runs are filed by a hash of everything that decides them."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self._index_path = self.folder / "study.json"
        self._problems: dict[str, Problem] = {}
        self._scores_folder = (
            self.folder.absolute() / "scores"
        )  # a study may outlive the working folder

    def check(self, hashes: dict[str, str], guard: Guard) -> dict[str, str]:
        """Refuse a folder that holds other data or other files. Nothing is written.

        Returns the hashes of the datasets that the folder has, together with the given ones.
        """
        for name in ("study.json", *(f"{table}.csv" for table in TABLES)):
            guard.check(self.folder / name)
        if not self._index_path.exists():
            for path in (self.folder / f"{name}.csv" for name in TABLES):
                if path.exists():
                    raise WdesError(f"{path} would be overwritten. Give the study its own folder.")
            return hashes
        with reading_stored(self._index_path):
            stored = dict(read_record(self._index_path, STUDY, FORMAT_VERSION)["datasets"])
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
        for path in (make_folder(self.folder / "designs") / f"{name}.json", self._index_path):
            write_record(path, STUDY, FORMAT_VERSION, index)

    def keep(self, key: str, problem: Problem) -> None:
        """Store a problem."""
        path = make_folder(self.folder / "problems") / f"{key}.json"
        write_record(path, encoding.KIND, encoding.FORMAT_VERSION, encoding.write_problem(problem))

    def keep_sources(self, sources: dict[str, str]) -> None:
        """Store plug-ins' source as text, by file name. Nothing runs it unasked."""
        for name, text in sources.items():
            write_text(make_folder(self.folder / "plugins") / name, text)

    def problem(self, key: str) -> Problem:
        """A stored problem."""
        if key not in self._problems:
            path = self.folder / "problems" / f"{key}.json"
            with reading_stored(path):
                record = read_record(path, encoding.KIND, encoding.FORMAT_VERSION)
                self._problems[key] = encoding.read_problem(record)
        return self._problems[key]

    def get(self, key: str) -> dict[str, Any] | None:
        """A stored run, if there is one."""
        path = self.folder / "runs" / f"{key}.json"
        if not path.exists():
            return None
        record = read_record(path, RUN, FORMAT_VERSION)
        required = FIELDS if record.get("error") is None else {"error"}
        if required - record.keys():
            raise WdesError(f"{path} is damaged. Delete it, and the run is made again.")
        return record

    def put(self, key: str, record: dict[str, Any]) -> None:
        """Store a run."""
        path = make_folder(self.folder / "runs") / f"{key}.json"
        write_record(path, RUN, FORMAT_VERSION, record)

    def keep_scores(self, spec: FitnessSpec, scores: Scores, records: Records) -> None:
        """Store an added metric. The values of other runs stay if the same function gave them."""
        name = str(spec)
        stem = hashlib.sha256(repr(name).encode()).hexdigest()[:12]
        path = self._scores_folder / f"{stem}.json"
        hashed = Fingerprint(spec)
        values = {}
        for run in records.good:
            value = scores[run.key]
            number = float(value or 0) if value is not None and np.isfinite(value) else None
            values[run.key] = [_split_checksum(run), number]
        try:
            if path.exists():
                with reading_stored(path):
                    stored = read_record(path, SCORES, SCORES_VERSION)
                    old = stored["values"]
                    agree = [are_close(old[key][1], values[key][1]) for key in old.keys() & values]
                    is_same_code = stored["code"] == hashed.digest and not hashed.unseen
                if is_same_code or (agree and all(agree)):
                    values = old | values
            make_folder(self._scores_folder)
            content = {"name": name, "code": hashed.digest, "values": values}
            write_record(path, SCORES, SCORES_VERSION, content)
        except WdesError as error:
            warn(f"{name} is added to this study, but not kept in its folder. {error}")

    def with_scores(self, records: Records) -> Records:
        """Runs with the added metrics that the folder has for them."""
        scores = records.scores  # before version 4, a design held its own
        for path in sorted(self._scores_folder.glob("*.json")):
            with reading_stored(path):
                stored = read_record(path, SCORES, SCORES_VERSION)
                checksums = {run.key: _split_checksum(run) for run in records.good}
                pairs = stored["values"].items()
                valid = {
                    key: value for key, (checksum, value) in pairs if checksums.get(key) == checksum
                }
                if valid:
                    scores[stored["name"]] = valid
        order = [*records.index.get("metrics", ()), *scores]
        scores = {name: scores[name] for name in order if name in scores}
        return replace(records.with_index(scores=scores), keep_scores=self.keep_scores)

    def finish(self, index: dict[str, Any], study: Study) -> None:
        """Write the tables, for use without this package."""
        self.begin(index)  # another study may have begun here meanwhile
        for name in TABLES:
            write_table(self.folder / f"{name}.csv", pd.DataFrame(getattr(study, name)))


def load_study(folder: PathLike, *, designs: str = "last") -> Study:
    """Open a stored study, even an unfinished one.

    Parameters
    ----------
    folder : path
        Its folder, or a file of its `designs/`.
    designs : "last" or "all", default "last"
        The last design that ran in the folder, or all of them joined into one study.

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
    refuse_unknown("choice of designs:", [designs], ("last", "all"))
    store, path = find_design(folder)
    paths = [path]
    if designs == "all":
        files = (store.folder / "designs").glob("*.json")
        oldest_first = sorted(files, key=lambda file: (file.stat().st_mtime_ns, file))
        paths = [*oldest_first, path]
    loaded = [_load(store, file) for file in paths]
    loaded = [records for records in loaded if records.by_key]
    if not loaded:
        raise WdesError(f"No run of the study in {store.folder} has ended yet. Run it first.")
    with reading_stored(path):
        records = completed(functools.reduce(union, loaded))
        study = Study(records)
        repr(study)  # a damaged file fails here, where the error can name it
    keys = {entry["key"] for entry in records.index["runs"]}
    waiting = len(keys - records.by_key.keys())
    if waiting:
        warn(f"{waiting:,} of the study's {len(keys):,} runs have not ended. Run it again.")
    return study


def find_design(folder: PathLike) -> tuple[Store, Path]:
    """The store and the design that a folder, or a file of its `designs/`, stands for."""
    path = Path(folder).absolute()
    if not path.is_file():
        path /= "study.json"
    is_in_designs = path.parent.name == "designs" and path.name != "study.json"
    study_folder = path.parent.parent if is_in_designs else path.parent
    return Store(study_folder), path


def _load(store: Store, path: Path) -> Records:
    def read(key: str) -> Record | None:
        record = store.get(key)
        return record and compact(record)

    with reading_stored(path):
        index = read_record(path, STUDY, FORMAT_VERSION)
        keys = list(dict.fromkeys(entry["key"] for entry in index["runs"]))
        by_key = cached_records(store.folder / "runs", keys, read)
        records = Records(index, by_key, store.problem)
        return store.with_scores(records) if records.ended else records
