"""Runs as they stood at an earlier cost. Nothing is taken from later in a run."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from wdes_research.errors import WdesError
from wdes_research.problem.profile import LABELS
from wdes_research.studies.analysis.encoding import pack
from wdes_research.studies.analysis.metrics import completed, minimised, with_fitnesses
from wdes_research.studies.analysis.runs import INDICATORS, Record, Records, Run, trace_of
from wdes_research.studies.analysis.traces import logged_front, traced_splits

ROUNDING = 1e-9  # a cost is a sum of fractions, so it has rounding errors
CLOCKS = ["evaluations", "deltas", "seconds"]
FINAL_FIELDS = ("split", "inner", "trace", "moves", "violations", "terms")
RUNNING = "running"


def _history_until(history: pd.DataFrame, trace: pd.DataFrame | None, cost: float) -> pd.DataFrame:
    """The generations that had ended, and a last row for the one that was under way."""
    ended = history[history["cost"] <= cost + ROUNDING]
    if len(ended) and ended["cost"].iloc[-1] >= cost - ROUNDING:
        return ended
    readings = pd.concat([history, trace])[["cost", *CLOCKS]].sort_values(["cost", "seconds"])
    row = {"generation": len(ended), "cost": cost}
    for clock in CLOCKS:  # between two records, a clock is taken to have run evenly
        row[clock] = np.interp(cost, np.append(0, readings["cost"]), np.append(0, readings[clock]))
    for counter in ("evaluations", "deltas"):
        row[counter] = np.floor(row[counter] + ROUNDING)
    found = ended if trace is None else trace[trace["cost"] <= cost + ROUNDING]
    if len(found):
        row["best"] = found["best"].iloc[-1]
    if len(ended) and "hypervolume" in ended:
        row |= {name: ended[name].iloc[-1] for name in ("hypervolume", "front")}
    return pd.concat([ended, pd.DataFrame([row])], ignore_index=True)


def _knee(front: list[list[float]]) -> list[float]:
    """The point that a result stands for: the least sum, with each objective scaled from 0 to 1."""
    spans = np.ptp(front, axis=0)
    scaled = (front - np.min(front, axis=0)) / np.where(spans > 0, spans, 1)
    return front[int(scaled.sum(axis=1).argmin())]


def _front_at(record: Record, generations: int) -> Record:
    if not generations or not record.get("front_log"):
        return {"unknown": list(INDICATORS[1:] if generations else INDICATORS)}
    front = logged_front(record, generations - 1)
    return {"front": front, "values": _knee(front)}


def _best_at(record: Record, trace: pd.DataFrame) -> Record:
    """The values of the last split in a trace that has been cut, and the split if it was stored."""
    best = trace.iloc[-1]
    metrics = {name: None if np.isnan(best[name]) else float(best[name]) for name in LABELS}
    if metrics["missing"] is not None:
        metrics["missing"] = int(metrics["missing"])
    known = {"values": [float(best["best"])], "metrics": metrics}
    if record.get("moves"):
        genes = next(itertools.islice(traced_splits(record), len(trace) - 1, None))
        known |= {"split": pack(genes), "moves": record["moves"]}
    return known


def _record_at(run: Run, cost: float) -> Record:
    history = pd.DataFrame(run.record["history"], columns=run.record["columns"])
    trace = trace_of(run.record)
    cut = _history_until(history, trace, cost)
    record = {name: value for name, value in run.record.items() if name not in FINAL_FIELDS}
    record |= {
        "history": cut.to_numpy(float),
        "seconds": float(cut["seconds"].iloc[-1]),
        "stopped": RUNNING,
        "proof": None,
        "warnings": [],
        "metrics": {},
        "values": [np.nan] * len(run.record["values"]),
        "front": [],
        "front_splits": [],
        "unknown": [],
    }
    if trace is not None:
        trace = trace[trace["cost"] <= cost + ROUNDING]
        record["trace"] = pack(trace.to_numpy(float))
        if "violation" in trace and len(trace):  # only their sum is traced
            record["violations"] = {"the constraints": float(trace["violation"].iloc[-1])}
    if run.has_front:
        generations = int((history["cost"] <= cost + ROUNDING).sum())
        return record | _front_at(run.record, generations)
    if trace is not None and len(trace):
        return record | _best_at(run.record, trace)
    return record | {"values": [float(cut["best"].iloc[-1])]}


def _is_over(run: Run, cost: float) -> bool:
    spent = run.record["history"][-1, run.record["columns"].index("cost")]
    if np.isnan(spent):
        raise WdesError("This study was stored without its costs. Run it again to keep them.")
    return bool(spent <= cost + ROUNDING)


def snapshot(records: Records, cost: float) -> Records:
    """The runs as they stood at a cost. Those that had ended by then stay as they are."""
    records = with_fitnesses(records)
    by_key = dict(records.by_key)
    scores = {name: dict(values) for name, values in records.scores.items()}
    for run in records.good:
        if _is_over(run, cost):
            continue
        record = _record_at(run, cost)
        by_key[run.key] = record
        for values in scores.values():
            values.pop(run.key, None)
        for name in (*LABELS, *scores):
            position = minimised(records, run, name)
            if position is not None and not np.isnan(record["values"][position]):
                record["metrics"].setdefault(name, record["values"][position])
                if name in scores:
                    scores[name][run.key] = record["values"][position]
        record["unknown"] += [name for name in LABELS if name not in record["metrics"]]
        if np.isnan(record["values"][0]):
            record["unknown"].append("value")
    cost = min(cost, records.index.get("cost", cost))
    cut = records.with_index(scores=scores, cost=cost)
    return completed(replace(cut, by_key=by_key, keep_scores=None))


def why_unknown(run: Run) -> str:
    """Why a run has no value of a metric, and what to do about it."""
    record = run.record
    if "split" in record:
        return "its function is not at hand. Give it to study.score."
    if record["stopped"] != RUNNING:
        return "it was stored without its split. Run it again."
    is_blank = np.isnan(record["history"][-1, record["columns"].index("best")])
    if is_blank or "hypervolume" in record["unknown"]:
        return "it had recorded nothing by then. Choose a higher cost."
    if run.has_front and record["front"]:
        return (
            "of a front on its way, only the objectives are kept. Compare on those, or on "
            "'hypervolume' or 'igd_plus'."
        )
    known = "hypervolume" if run.has_front else "value"
    return (
        f"what it went through was not stored in full, but its {known!r} was. Compare on that, or "
        "run the study again."
    )


def refuse_unknown_values(records: Records, metric: str) -> None:
    """Stop if a metric is not known for some run. It would else be mistaken for undefined."""
    lacking = records.lacking(metric)
    if lacking:
        when = f" at a cost of {records.index['cost']:,g}" if "cost" in records.index else ""
        raise WdesError(
            f"{metric} is not known for {lacking[0].names['config']}{when}: "
            f"{why_unknown(lacking[0])}"
        )
