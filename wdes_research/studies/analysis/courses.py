"""How a metric went in the course of each run, and the area under that curve."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.problem.profile import LABELS
from wdes_research.studies.analysis.metrics import fitness_named, measurer, minimised, random_level
from wdes_research.studies.analysis.runs import INDICATORS, Records, Run, last_value, trace_of
from wdes_research.studies.analysis.traces import traced_splits

AUC = re.compile(r"auc(?:\((.+)\))?")


class Course(NamedTuple):
    """A run with the tables of its progress."""

    run: Run
    history: pd.DataFrame  # a row for each generation
    trace: pd.DataFrame | None  # a row for each new best split


def course(
    history: pd.DataFrame, trace: pd.DataFrame | None, column: str, x: str
) -> tuple[Array, Array] | None:
    """A run's curve of a column: the times at which its best split changed, and the values.

    The last point is the run's end. It returns None if the curve is not known.
    """
    table = trace if trace is not None and column in trace else history
    if column not in table or (column != "hypervolume" and "hypervolume" in history):
        return None  # a run with a front chooses its split only at the end
    if table is history:
        table = table.dropna(subset=column)
    if table.empty:
        return None
    if x in table:
        times = table[x].to_numpy(float)
    else:  # a trace has no generations, so they are looked up by their cost
        times = history["cost"].searchsorted(table["cost"].to_numpy() - 1e-9).astype(float)
    values = table[column].to_numpy(float)
    return np.append(times, history[x].iloc[-1]), np.append(values, values[-1])


class _MetricTracer:
    """Adds a metric to runs' traces, from what they minimised or from their stored splits."""

    def __init__(self, records: Records, metric: str, spec: FitnessSpec | None = None) -> None:
        self._records = records
        self._metric = metric
        self._is_given = spec is not None
        if spec is None and metric not in (*LABELS, *INDICATORS, "value"):
            spec = fitness_named(records, metric)
        self._measure = None if spec is None else measurer(records, spec)

    def add(self, run: Run, history: pd.DataFrame, trace: pd.DataFrame | None) -> None:
        table = history if trace is None else trace
        if self._metric in table or self._metric in history or run.has_front:
            return
        is_minimised = (
            self._metric == "value" or minimised(self._records, run, self._metric) is not None
        )
        # A function that is given may differ from the run's own fitness of the same name.
        if self._measure and run.record.get("moves") and (self._is_given or not is_minimised):
            splits = zip(range(len(table)), traced_splits(run.record), strict=False)
            values = [self._measure(run, genes) for _, genes in splits]
            table[self._metric] = np.array(values, float)
        elif is_minimised:
            table[self._metric] = table["best"]


def _add_hypervolume(records: Records, singles: list[Course], fronts: list[Course]) -> None:
    """A single split counts as a front of one point, on the objectives of the study's fronts."""
    kinds = {tuple(run.record["objectives"]) for run, _, _ in fronts}
    if len(kinds) != 1:
        return
    objectives = list(kinds.pop())
    reference_points = {
        run.entry["dataset"]: run.record.get("reference_point") for run, _, _ in fronts
    }
    tracers = [_MetricTracer(records, name) for name in objectives]
    for run, history, trace in singles:
        reference_point = reference_points.get(run.entry["dataset"])
        for tracer in tracers:
            tracer.add(run, history, trace)
        if reference_point and trace is not None and set(objectives) <= set(trace.columns):
            sides = (reference_point - trace[objectives].to_numpy()) / np.abs(reference_point)
            trace["hypervolume"] = np.nan_to_num(sides).clip(0).prod(axis=1)


def courses(records: Records, metric: str, spec: FitnessSpec | None = None) -> list[Course]:
    """Each run with its history and its trace. One of those has `metric`, if it can be known."""
    all_courses = []
    for run in records.good:
        history = pd.DataFrame(run.record["history"], columns=run.record["columns"])
        all_courses.append(Course(run, history, trace_of(run.record)))
    if metric == "hypervolume":
        singles = [own for own in all_courses if not own.run.has_front]
        fronts = [own for own in all_courses if own.run.has_front]
        _add_hypervolume(records, singles, fronts)
    else:
        tracer = _MetricTracer(records, metric, spec)
        for run, history, trace in all_courses:
            tracer.add(run, history, trace)
    return all_courses


def under_auc(records: Records, name: str) -> str | None:
    """The metric whose curve `auc` or `auc(metric)` is the area under. None for other names."""
    match = AUC.fullmatch(str(name))
    if not match:
        return None
    if match[1]:
        return match[1]
    if any(run.has_front for run in records.good):
        return "hypervolume"
    fitnesses = {run.names["fitness"] for run in records.good}
    return "value" if len(fitnesses) == 1 else "lwd"


def _budget(run: Run) -> float:
    settings = run.record["settings"]
    allowed = round((settings.get("evaluations") or 0) * settings.get("effort", 1))
    return max(last_value(run.record, "cost"), allowed)


def _curves(records: Records, metric: str) -> Iterator[tuple[Run, Array, Array]]:
    """Each run's costs, and its values there on a scale on which a random split has 1."""
    random_levels: dict[Any, float | None] = {}
    for run, history, trace in courses(records, metric):
        curve = course(history, trace, metric, "cost")
        if curve is None or np.isnan(curve[0]).any():
            raise WdesError(
                f"The course of {metric} is not known for {run.names['config']}, so it has no auc. "
                "Choose another metric, as in 'auc(lwd)', or leave it out with study.where."
            )
        costs, values = curve
        if metric == "hypervolume":
            yield run, costs, 1 - values
            continue
        problem = run.entry.get("problem", run.key), run.names["fitness"]
        if problem not in random_levels:
            random_levels[problem] = random_level(records, run, metric)
        level = random_levels[problem]
        if not level:
            raise WdesError(
                f"auc is a share of a random split's {metric}, which is 0 or undefined on "
                f"{run.names['dataset']}. Choose another metric, as in 'auc(lwd)'."
            )
        yield run, costs, 1 + (values - level) / abs(level)


def areas(records: Records, metric: str) -> dict[str, float]:
    """By run, the mean of a metric over the budget, as a share of a random split's.

    This is 1 less IOHprofiler's area over the convergence curve, on a linear scale from 0 to the
    median of random splits. All runs on a dataset are followed to the largest budget among them.
    """
    budgets: dict[str, float] = {}
    for run in records.good:
        budget = min(_budget(run), records.index.get("cost", np.inf))
        budgets[run.entry["dataset"]] = max(budget, budgets.get(run.entry["dataset"], 0))
    area_by_run = {}
    for run, costs, shares in _curves(records, metric):
        budget = budgets[run.entry["dataset"]]
        widths = np.diff([0, *costs, budget])
        heights = np.fmin([1, *shares], 1)  # no split yet, or an undefined one, counts as random
        area_by_run[run.key] = float(widths @ heights / budget)
    return area_by_run
