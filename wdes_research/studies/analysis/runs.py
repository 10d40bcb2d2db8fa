"""A study's tables, from its design and the records of its runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research.errors import WdesError
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.problem.profile import LABELS
from wdes_research.request.problem import Problem
from wdes_research.results.records import with_cost
from wdes_research.results.table import Table
from wdes_research.studies.analysis.encoding import unpack
from wdes_research.studies.analysis.labels import Labels

Record = dict[str, Any]
Scores = dict[str, float | None]  # by a run's key; None where the metric is undefined
COUNTERS = ("generation", "evaluations", "deltas", "front")
INDICATORS = ("hypervolume", "igd_plus", "epsilon")
NO_SPLITS = (
    "This study was stored without its splits, so it has no score or result. Run it again to "
    "keep them."
)


class Run(NamedTuple):
    """A run that has ended."""

    entry: Record  # its line in the design
    names: Record  # its dataset, configuration, levels and seed, as the tables show them
    record: Record

    @property
    def key(self) -> str:
        """What the run is filed under."""
        return str(self.entry["key"])

    @property
    def failed(self) -> bool:
        """Whether it ended in an error."""
        return self.record["error"] is not None

    @property
    def breaks_constraints(self) -> bool:
        """Whether its split violates a constraint."""
        return any(self.record.get("violations", {}).values())

    @property
    def has_front(self) -> bool:
        """Whether it had several objectives."""
        return len(self.record.get("objectives", ())) > 1


@dataclass(frozen=True)
class Records:
    """All that a `Study` is made from.

    `index` is the design as it is stored. It may also hold the `scores` of added metrics, the
    `words` of `Study.rename`, and the `cost` at which `Study.at` has cut the runs.
    """

    index: Record
    by_key: Mapping[str, Record]
    problems: Callable[[str], Problem]
    fitnesses: Mapping[str, FitnessSpec] = field(default_factory=dict)  # of the added metrics
    keep_scores: Callable[[FitnessSpec, Scores, "Records"], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A fitness may be a lambda, which cannot be pickled. Its scores are kept in the index.
        return {**vars(self), "fitnesses": {}}

    def with_index(self, **changes: Any) -> "Records":
        """The same runs under a changed index."""
        return replace(self, index={**self.index, **changes})

    @property
    def scores(self) -> dict[str, Scores]:
        """By added metric, the value of each run for which it is known."""
        return dict(self.index.get("scores", {}))

    @cached_property
    def labels(self) -> Labels:
        """The labels of the configurations that have runs."""
        numbers = {entry["config"] for entry in self.index["runs"] if entry["key"] in self.by_key}
        return Labels(self.index, sorted(numbers))

    @cached_property
    def ended(self) -> list[Run]:
        """The runs that have ended, in the order of the design."""
        runs = []
        for entry in self.index["runs"]:
            if entry["key"] in self.by_key:
                config = self.config(entry)
                names = {
                    "dataset": self.labels.dataset(entry["dataset"]),
                    "config": self.labels.full[config["label"]],
                    "method": config["method"],
                    "fitness": config["fitness"],
                    **config["levels"],
                    "seed": entry["seed"],
                }
                runs.append(Run(entry, names, self.by_key[entry["key"]]))
        return runs

    @property
    def good(self) -> list[Run]:
        """The runs that ended without an error."""
        return [run for run in self.ended if not run.failed]

    def config(self, entry: Record) -> Record:
        """The configuration of a line in the design."""
        return self.index["configs"][entry["config"]]

    def problem(self, entry: Record) -> Problem:
        """The problem of a line in the design."""
        if "problem" not in entry:
            raise WdesError(NO_SPLITS)
        return self.problems(entry["problem"])

    def lacking(self, metric: str) -> list[Run]:
        """The runs for which a metric is not known, as opposed to undefined."""
        scores = self.scores.get(metric)
        if scores is not None:
            return [run for run in self.good if run.key not in scores]
        return [run for run in self.good if metric in run.record.get("unknown", ())]


def compact(record: Record) -> Record:
    """A run's record with its history as one array, which takes a fraction of the memory."""
    if record["error"] is not None:
        return record
    history = record["history"]
    if isinstance(history, str):
        return {**record, "history": unpack(history, float).reshape(-1, len(record["columns"]))}
    # Older formats stored a history as a list for each column, and the oldest had no cost.
    gene_count = len(unpack(record["split"])) if "split" in record else None
    history = with_cost(history, gene_count)
    return {**record, "columns": list(history), "history": np.array([*history.values()], float).T}


def history_of(columns: list[str], values: Any) -> pd.DataFrame:
    """A compact history as a table."""
    frame = pd.DataFrame(values, columns=columns)
    complete = [name for name in COUNTERS if name in frame and frame[name].notna().all()]
    return frame.astype(dict.fromkeys(complete, int))


def last_value(record: Record, column: str) -> float:
    """The last value that a run's history has in a column; NaN if it has none."""
    if column not in record.get("columns", ()):
        return np.nan
    values = record["history"][:, record["columns"].index(column)]
    values = values[~np.isnan(values)]
    return float(values[-1]) if len(values) else np.nan


def trace_of(record: Record) -> pd.DataFrame | None:
    """A row for each split that was a run's best, if they were stored."""
    if "trace" not in record:
        return None
    columns = record["trace_columns"]
    return pd.DataFrame(unpack(record["trace"], float).reshape(-1, len(columns)), columns=columns)


def _row(run: Run, scores: dict[str, Scores]) -> Record:
    record = run.record
    if run.failed:
        return {**run.names, **dict.fromkeys([*LABELS, *scores]), "error": record["error"]}
    last = dict(zip(record["columns"], record["history"][-1].tolist(), strict=True))
    row = {
        **run.names,
        **{name: record["metrics"].get(name) for name in LABELS},
        **{name: by_key.get(run.key) for name, by_key in scores.items()},
        "value": record["values"][0],
        "evaluations": int(last["evaluations"]),
        "deltas": int(last["deltas"]),
        "cost": last["cost"],
        "seconds": record["seconds"],
    }
    if violations := record.get("violations"):
        row["violation"] = sum(violations.values())
    if "hypervolume" in last:
        row["hypervolume"] = last["hypervolume"]
    return {**row, "stopped": record["stopped"]}


def run_table(records: Records) -> Table:
    """A row for each run that has ended, in the order of the design."""
    scores = records.scores
    table = Table([_row(run, scores) for run in records.ended])
    errors = table.pop("error") if "error" in table else None
    table["error"] = pd.Series(errors, index=table.index, dtype=object)
    table["cost"] = table.get("cost", np.nan)
    for name in {*LABELS, *scores} & set(table.columns):
        table[name] = table[name].fillna(np.nan) if table[name].notna().any() else np.nan
    return table


def history_table(records: Records) -> Table:
    """A row for each generation of each run."""
    runs = records.good
    if not runs:
        return Table()
    columns = list(dict.fromkeys(name for run in runs for name in run.record["columns"]))
    lengths = [len(run.record["history"]) for run in runs]
    values = np.full((sum(lengths), len(columns)), np.nan)
    for run, end, length in zip(runs, np.cumsum(lengths), lengths, strict=True):
        places = list(map(columns.index, run.record["columns"]))
        values[end - length : end, places] = run.record["history"]
    # A factor such as `evaluations` gives way to the history's column of that name.
    names = pd.DataFrame([run.names for run in runs]).drop(columns=columns, errors="ignore")
    names = names.take(np.repeat(names.index, lengths)).reset_index(drop=True)
    return Table(pd.concat([names, history_of(columns, values)], axis=1))


def front_table(records: Records) -> Table:
    """A row for each point of each run's Pareto front."""
    return Table(
        [
            run.names | dict(zip(run.record["objectives"], point, strict=True))
            for run in records.good
            for point in run.record["front"]
        ]
    )
