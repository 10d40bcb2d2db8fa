"""The curves of studies, of results or of DEAP's logbooks, in one form."""

import functools
import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from deap.tools import Logbook

from wdes_research.errors import WdesError, unknown
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.plot import canvas
from wdes_research.problem.profile import LABELS
from wdes_research.results.result import Result
from wdes_research.studies.analysis.courses import course, courses
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.targets import CLOCKS

KEYS = ["dataset", "fitness", "config", "seed"]


class Course(NamedTuple):
    """One run, with the KEYS first."""

    dataset: str
    fitness: str
    config: str
    seed: int
    history: pd.DataFrame
    trace: pd.DataFrame | None
    references: dict[str, list[float]]


def joined(source: Any) -> Any:
    """A list of studies as one study, where they can be joined. Any other source as it is."""
    is_list = isinstance(source, list | tuple) and len(source) > 0
    if is_list and all(isinstance(item, Study) for item in source):
        with suppress(WdesError):  # as on other problems, which then get their own panels
            return functools.reduce(operator.add, source)
    return source


def _of_logbook(logbook: Logbook) -> pd.DataFrame:
    """DEAP's records under our names. A statistic of several objectives shows only the first."""
    chapters = [pd.DataFrame(list(chapter)) for chapter in (logbook, *logbook.chapters.values())]
    frame = pd.concat(chapters, axis=1)
    frame = frame.loc[:, ~frame.columns.duplicated()].map(lambda cell: np.ravel(cell)[0])
    frame["generation"] = frame.get("gen", frame.index)
    for name in {"nevals", "evals"} & set(frame.columns):
        frame["evaluations"] = frame["cost"] = frame[name].cumsum()
    return frame.assign(best=frame["min"].cummin()) if "min" in frame else frame


def _of_study(study: Study, y: str, spec: FitnessSpec | None) -> list[Course]:
    return [
        Course._make([*map(run.names.get, KEYS), history, trace, run.record["references"]])
        for run, history, trace in courses(study.records, y, spec)
    ]


def _of_result(result: Result, label: str, seed: int, y: str) -> Course:
    history = result.history
    trace = result.trace
    if y == result.fitness and y not in LABELS and y not in history:
        history = history.assign(**{y: history["best"]})
    dataset = result.scorecard.dataset
    return Course(dataset, result.fitness, label, seed, history, trace, result.references)


def courses_of(source: Any, plot: str, y: str, spec: FitnessSpec | None = None) -> list[Course]:
    """Every run that a plot was given. `spec` is the function behind `y`, if one was given."""
    if isinstance(source, Study):
        return _of_study(source, y, spec)
    if not isinstance(source, Mapping | list | tuple) or isinstance(source, Logbook) or not source:
        source = [source]
    named = source.items() if isinstance(source, Mapping) else [(None, run) for run in source]
    runs = []
    for position, (name, run) in enumerate(named):
        canvas.expect(run, plot, Result, Logbook, Study)
        if isinstance(run, Logbook):
            label = str(name or "logbook")
            runs.append(Course("", "fitness", label, position, _of_logbook(run), None, {}))
        elif isinstance(run, Result):
            label = canvas.label_of(run) if name is None else str(name)
            runs.append(_of_result(run, label, position, y))
        else:
            short = run.records.labels.short
            for one in _of_study(run, y, spec):
                label = f"study {position + 1}" if name is None else str(name)
                label += f": {short[one.config]}" if len(short) > 1 else ""
                runs.append(one._replace(config=label))
    return runs


def clock_of(runs: list[Course], x: str) -> str:
    """The x axis. A logbook, or a study of the first release, may lack the default one."""
    x = "generation" if x == "generations" else x
    if x not in CLOCKS:
        raise unknown("x axis", x, CLOCKS)
    stand_ins = {"cost": ["evaluations", "generation"], "evaluations": ["generation"]}
    for clock in (x, *stand_ins.get(x, ())):
        if all(clock in run.history and run.history[clock].notna().all() for run in runs):
            return clock
    raise unknown("column of the history", x, runs[0].history.columns)


def _curve(run: Course, x: str, y: str) -> Any:
    # The trace has each new best at its own cost, where the history has it at a generation's end.
    is_traced = run.trace is not None and len(run.trace) > 1 and "hypervolume" not in run.history
    if y not in run.history or (y == "best" and x != "generation" and is_traced):
        return course(run.history, run.trace, y, x)
    known = run.history.dropna(subset=y)
    return (known[x].to_numpy(), known[y].to_numpy()) if len(known) else None


def curves_of(runs: list[Course], x: str, y: str, metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each run that has `y`: its KEYS, its `references`, and its `xs` and `ys`.

    `metrics` names all that the runs are scored on at their end.
    """
    curves = [(run, _curve(run, x, y)) for run in runs]
    rows = [[*run[:4], run.references, *curve] for run, curve in curves if curve is not None]
    if rows:
        return pd.DataFrame(rows, columns=[*KEYS, "references", "xs", "ys"])
    if not runs:
        raise WdesError("No run of this study has ended well. See study.failures.")
    if y == "hypervolume":
        raise WdesError(f"These runs have no {y}. It is recorded by methods such as 'nsga2'.")
    if y in metrics:
        raise WdesError(f"These runs have {y} only at their end. Use plot.comparison.")
    columns = [*runs[0].history.select_dtypes("number").dropna(axis=1, how="all"), *LABELS]
    hints = {"best": " A logbook needs the statistic 'min' for it."}
    hint = hints.get(
        y, " A fitness that the runs did not minimise needs a study, and its function."
    )
    raise WdesError(f"{unknown('column of the history', y, columns)}{hint}")
