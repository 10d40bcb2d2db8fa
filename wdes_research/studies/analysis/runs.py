"""A study's tables, from its design and the records of its runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.problem.profile import LABELS
from wdes_research.results.records import with_cost
from wdes_research.results.table import Table
from wdes_research.studies.analysis.packing import unpack

Record = dict[str, Any]
COUNTERS = ("generation", "evaluations", "deltas", "front")
INDICATORS = ("hypervolume", "igd_plus", "epsilon")


def compact(record: Record) -> Record:
    """A run's record with its history as one array, which takes a fraction of the memory."""
    if record["error"] is not None:
        return record
    history = record["history"]
    if isinstance(history, str):
        return {**record, "history": unpack(history, float).reshape(-1, len(record["columns"]))}
    history = with_cost(history, len(unpack(record["split"])) if "split" in record else None)
    return {**record, "columns": list(history), "history": np.array([*history.values()], float).T}


def history_of(columns: list[str], values: Any) -> pd.DataFrame:
    """A compact history as a table."""
    frame = pd.DataFrame(values, columns=columns)
    return frame.astype({n: int for n in COUNTERS if n in frame and frame[n].notna().all()})


def trace_of(record: Record) -> pd.DataFrame | None:
    """A row for each split that was a run's best, if they were stored."""
    if "trace" not in record:
        return None
    columns = record["trace_columns"]
    return pd.DataFrame(unpack(record["trace"], float).reshape(-1, len(columns)), columns=columns)


def ended(index: Record, records: Mapping[str, Record]) -> Iterator[tuple[Record, Record, Record]]:
    """For each run that has ended: its entry in the design, its names, and its record."""
    for entry in index["runs"]:
        if (record := records.get(entry["key"])) is not None:
            config = index["configs"][entry["config"]]
            names = {"dataset": entry["dataset"], "config": config["label"]}
            names |= {"method": config["method"], "fitness": config["fitness"], **config["levels"]}
            yield entry, {**names, "seed": entry["seed"]}, record


def run_table(index: Record, records: Mapping[str, Record]) -> Table:
    """A row for each run that has ended, in the order of the design."""
    rows, added = [], index.get("scores", {})
    for entry, row, record in ended(index, records):
        if record["error"] is not None:
            rows.append({**row, **dict.fromkeys(LABELS), "error": record["error"]})
            continue
        last = dict(zip(record["columns"], record["history"][-1].tolist(), strict=True))
        row |= {name: record["metrics"][name] for name in LABELS}
        row |= {name: scores.get(entry["key"]) for name, scores in added.items()}
        row |= {"value": record["values"][0], "evaluations": int(last["evaluations"])}
        row |= {"deltas": int(last["deltas"]), "cost": last["cost"], "seconds": record["seconds"]}
        row |= {"hypervolume": last["hypervolume"]} if "hypervolume" in last else {}
        rows.append({**row, "stopped": record["stopped"]})
    table = Table(rows)
    errors = table.pop("error") if "error" in table else None
    table["error"] = pd.Series(errors, index=table.index, dtype=object)
    table["cost"] = table.get("cost", np.nan)
    for name in {*LABELS, *added} & set(table.columns):
        table[name] = table[name].fillna(np.nan) if table[name].notna().any() else np.nan
    return table


def history_table(index: Record, records: Mapping[str, Record]) -> Table:
    """A row for each generation of each run."""
    runs = [(row, record) for _, row, record in ended(index, records) if record["error"] is None]
    if not runs:
        return Table()
    columns = list(dict.fromkeys(name for _, record in runs for name in record["columns"]))
    lengths = [len(record["history"]) for _, record in runs]
    values = np.full((sum(lengths), len(columns)), np.nan)
    for (_, record), end, length in zip(runs, np.cumsum(lengths), lengths, strict=True):
        values[end - length : end, list(map(columns.index, record["columns"]))] = record["history"]
    # A factor such as `evaluations` gives way to the history's column of that name.
    names = pd.DataFrame([row for row, _ in runs]).drop(columns=columns, errors="ignore")
    names = names.take(np.repeat(names.index, lengths)).reset_index(drop=True)
    return Table(pd.concat([names, history_of(columns, values)], axis=1))


def front_table(index: Record, records: Mapping[str, Record]) -> Table:
    """A row for each point of each run's Pareto front."""
    return Table(
        [
            row | dict(zip(record["objectives"], point, strict=True))
            for _, row, record in ended(index, records)
            for point in record.get("front", ())
        ]
    )
