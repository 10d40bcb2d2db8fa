"""The curves of a study, of results or of DEAP's logbooks, in one form."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from deap.tools import Logbook

from wdes_research.errors import WdesError, unknown
from wdes_research.plot import style
from wdes_research.problem.profile import LABELS
from wdes_research.results.result import Result
from wdes_research.studies.analysis.study import Study
from wdes_research.studies.analysis.targets import CLOCKS, course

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


def _of_logbook(logbook: Logbook) -> pd.DataFrame:
    """DEAP's records under our names. Of a statistic with several objectives, the first."""
    chapters = [pd.DataFrame(list(book)) for book in (logbook, *logbook.chapters.values())]
    frame = pd.concat(chapters, axis=1)
    frame = frame.loc[:, ~frame.columns.duplicated()].map(lambda cell: np.ravel(cell)[0])
    frame["generation"] = frame.get("gen", frame.index)
    for name in {"nevals", "evals"} & set(frame.columns):
        frame["evaluations"] = frame["cost"] = frame[name].cumsum()
    return frame.assign(best=frame["min"].cummin()) if "min" in frame else frame


def courses_of(source: Any, plot: str) -> list[Course]:
    """Every run that a plot was given."""
    if isinstance(source, Study):
        tables, references = source.courses(), source.references
        return [
            Course(
                dataset,
                fitness,
                config,
                seed,
                *tables[dataset, config, seed],
                references[dataset, config],
            )
            for dataset, fitness, config, seed in source.runs[KEYS].to_numpy()
            if (dataset, config, seed) in tables
        ]
    if not isinstance(source, Mapping | list | tuple) or isinstance(source, Logbook) or not source:
        source = [source]
    named = source.items() if isinstance(source, Mapping) else [(None, run) for run in source]
    courses = []
    for n, (name, run) in enumerate(named):
        style.expect(run, plot, Result, Logbook, *([] if isinstance(run, Study) else [Study]))
        if isinstance(run, Logbook):
            courses.append(
                Course("", "fitness", str(name or "logbook"), n, _of_logbook(run), None, {})
            )
        else:
            names = (
                run.scorecard.dataset,
                run.fitness,
                style.label_of(run) if name is None else str(name),
            )
            courses.append(Course(*names, n, run.history, run.trace, run.references))
    return courses


def clock_of(courses: list[Course], x: str) -> str:
    """The x axis. A logbook, or a study of the first release, may lack the default one."""
    x = "generation" if x == "generations" else x
    if x not in CLOCKS:
        raise unknown("x axis", x, CLOCKS)
    for clock in {
        "cost": ["cost", "evaluations", "generation"],
        "evaluations": [x, "generation"],
    }.get(x, [x]):
        if all(clock in run.history and run.history[clock].notna().all() for run in courses):
            return clock
    raise unknown("column of the history", x, courses[0].history.columns)


def curves_of(courses: list[Course], x: str, y: str) -> pd.DataFrame:
    """A row for each run that has `y`: its KEYS, its `references`, and its `xs` and `ys`."""
    rows = []
    for run in courses:
        if y in LABELS and run.trace is not None:
            curve = course(run.history, run.trace, y, x)
        else:
            known = run.history.dropna(subset=y) if y in run.history else run.history[:0]
            curve = (known[x].to_numpy(), known[y].to_numpy()) if len(known) else None
        if curve is not None:
            rows.append([*run[:4], run.references, *curve])
    if not rows:
        if y == "hypervolume":
            raise WdesError(f"These runs have no {y}. It is recorded by methods such as 'nsga2'.")
        columns = [*courses[0].history.select_dtypes("number").dropna(axis=1, how="all"), *LABELS]
        hint = " A logbook needs the statistic 'min' for it." if y == "best" else ""
        if y in LABELS:
            raise WdesError(f"These runs have {y} only at their end. Use plot.comparison.")
        raise WdesError(f"{unknown('column of the history', y, columns)}{hint}")
    return pd.DataFrame(rows, columns=[*KEYS, "references", "xs", "ys"])
