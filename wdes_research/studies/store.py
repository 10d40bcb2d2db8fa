"""A study's folder: `study.json` lists its runs, and `runs/` holds a file for each that ended.

`designs/` keeps every `study.json` that the folder has had, so that no study displaces another.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.exact import write_table
from wdes_research.errors import WdesError, warn
from wdes_research.metrics.profile import LABELS
from wdes_research.results.stored import history_frame
from wdes_research.results.study import Study
from wdes_research.results.table import Table
from wdes_research.support.files import (
    PathLike,
    make_folder,
    read_record,
    reading_stored,
    write_record,
)
from wdes_research.support.fingerprint import fingerprint

STUDY, RUN, FORMAT_VERSION = "wdes-study", "wdes-run", 1
FIELDS = {"error", "metrics", "objectives", "values", "seconds", "stopped", "history", "front"}
TABLES = ("runs", "histories")


class Store:
    """A study's folder. Runs are filed by a hash of everything that decides them."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self._index = self.folder / "study.json"

    def check(self, hashes: dict[str, str]) -> dict[str, str]:
        """Refuse a folder that is another's, without touching it. Returns its datasets and ours."""
        if not self._index.exists():
            for path in (self.folder / f"{name}.csv" for name in TABLES):
                if path.exists():
                    raise WdesError(f"{path} would be overwritten. Give the study its own folder.")
            return hashes
        with reading_stored(self._index):
            stored = dict(read_record(self._index, STUDY, FORMAT_VERSION)["datasets"])
        changed = any(stored.get(name, own) != own for name, own in hashes.items())
        if changed or set(stored.values()).isdisjoint(hashes.values()):
            raise WdesError(
                f"{self.folder} holds a study of other data (its counts of {', '.join(stored)} "
                "differ from these). Give this study a new folder."
            )
        return {**stored, **hashes}

    def begin(self, index: dict[str, Any] | None) -> None:
        """Make room for runs, and write the design if there is one."""
        make_folder(self.folder / "runs")
        if index is not None:
            kept = (
                make_folder(self.folder / "designs")
                / f"{fingerprint([index['configs'], index['runs']])[:12]}.json"
            )
            for path in (kept, self._index):
                write_record(path, STUDY, FORMAT_VERSION, index)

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
        write_record(self.folder / "runs" / f"{key}.json", RUN, FORMAT_VERSION, record)

    def finish(self, index: dict[str, Any], study: Study) -> None:
        """Write the tables, for use without this package."""
        self.begin(index)  # another study may have begun here meanwhile
        for name in TABLES:
            write_table(self.folder / f"{name}.csv", pd.DataFrame(getattr(study, name)))


def assemble(index: dict[str, Any], records: dict[str, Any]) -> Study:
    """The tables of the runs that have ended, in the order of the design."""
    runs, histories, fronts, references = [], [], [], {}
    for entry in index["runs"]:
        if (record := records.get(entry["key"])) is None:
            continue
        config = index["configs"][entry["config"]]
        row = {"dataset": entry["dataset"], "config": config["label"], "method": config["method"]}
        row |= {"fitness": config["fitness"], **config["levels"], "seed": entry["seed"]}
        if record["error"] is not None:
            runs.append({**row, **dict.fromkeys(LABELS), "error": record["error"]})
            continue
        history = record["history"]
        last = {n: history[n][-1] for n in ("evaluations", "deltas", "hypervolume") if n in history}
        scores = {**record["metrics"], "value": record["values"][0], **last}
        runs.append({**row, **scores, "seconds": record["seconds"], "stopped": record["stopped"]})
        frame = history_frame(history)
        histories.append(pd.concat([pd.DataFrame(row, index=frame.index), frame], axis=1))
        fronts += [row | dict(zip(record["objectives"], p, strict=True)) for p in record["front"]]
        references[entry["dataset"], config["label"]] = record["references"]
    table = Table(runs)
    errors = table.pop("error") if "error" in table else None
    table["error"] = pd.Series(errors, index=table.index, dtype=object)
    for name in LABELS.keys() & set(table.columns):
        table[name] = table[name].fillna(np.nan) if table[name].notna().any() else np.nan
    joined = pd.concat(histories, ignore_index=True) if histories else None
    return Study(table, Table(joined), Table(fronts), index["factors"], references)


def load_study(folder: PathLike) -> Study:
    """Open a folder's last study, even unfinished; or an earlier, by its file in `designs/`."""
    path = Path(folder).absolute()
    if not path.is_file():
        path /= "study.json"
    earlier = path.parent.name == "designs" and path.name != "study.json"
    store = Store(path.parent.parent if earlier else path.parent)
    with reading_stored(path):
        study = _load(store, read_record(path, STUDY, FORMAT_VERSION))
        repr(study)  # so that damage shows now
    return study


def _load(store: Store, index: dict[str, Any]) -> Study:
    records = {entry["key"]: store.get(entry["key"]) for entry in index["runs"]}
    waiting = sum(record is None for record in records.values())
    if waiting == len(records):
        raise WdesError(f"No run of the study in {store.folder} has ended yet. Run it first.")
    if waiting:
        warn(f"{waiting:,} of the study's {len(records):,} runs have not ended. Run it again.")
    return assemble(index, records)
