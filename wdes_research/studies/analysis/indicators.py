"""Rating fronts: IGD+, epsilon and hypervolume, against a reference front."""

import os
from collections.abc import Mapping
from typing import Any

import moocore
import numpy as np
import pandas as pd

from wdes_research.data.numbers import read_numbers
from wdes_research.data.tables import as_text, read_table
from wdes_research.errors import WdesError, listing
from wdes_research.studies.analysis.runs import Records, Run

Fronts = dict[str, dict[str, list[float]]]  # by dataset and objective, as a study stores them


def read_fronts(given: Any, datasets: list[str], objectives: list[str]) -> Fronts:
    """Read the reference fronts, each a table or its file. Several datasets need a dict of them."""
    if not isinstance(given, Mapping) or not given.keys() & set(datasets):
        given = {datasets[0]: given}
    lacking = [name for name in datasets if name not in given]
    if lacking:
        raise WdesError(
            f"There is no reference front for {listing(lacking)}. Give a dict with one for each "
            "dataset."
        )
    fronts = {}
    for name in datasets:
        is_file = isinstance(given[name], str | os.PathLike)
        table = read_table(given[name]) if is_file else pd.DataFrame(given[name])
        wanted = objectives or [str(column) for column in table.columns]
        if not set(wanted) <= set(table.columns) or len(wanted) < 2 or table.empty:
            raise WdesError(
                f"The reference front of {name} has the columns {listing(table.columns)}. Give it "
                f"a row for each point, and a column for each of {listing(wanted)}."
            )
        columns = [
            read_numbers(as_text(table[objective])) if is_file else table[objective]
            for objective in wanted
        ]
        points = np.column_stack([pd.to_numeric(column, errors="coerce") for column in columns])
        if not np.isfinite(points).all():
            raise WdesError(
                f"The reference front of {name} has cells that are no numbers. Fill them in."
            )
        fronts[name] = dict(zip(wanted, points.T.tolist(), strict=True))
    return fronts


def _points(table: pd.DataFrame, runs: list[Run], objectives: list[str]) -> dict[Any, Any]:
    """By row, the points of each run that has these objectives. A single split is one point."""
    points = {}
    for row in table.index:
        record = runs[row].record
        if runs[row].has_front:
            if record["front"] and record["objectives"] == objectives:
                points[row] = record["front"]
        elif set(objectives) <= set(table.columns) and table.loc[row, objectives].notna().all():
            points[row] = [table.loc[row, objectives].to_numpy(float)]
    return points


def _add_distances(table: pd.DataFrame, points: dict[Any, Any], best: Any) -> None:
    """Enter each run's IGD+ and epsilon. Each objective is scaled by the reference front's span."""
    spans = np.ptp(best, axis=0)
    scale = np.where(spans > 0, spans, 1)
    for row, front in points.items():
        scaled = np.divide(front, scale)
        table.loc[row, "igd_plus"] = moocore.igd_plus(scaled, ref=best / scale)
        table.loc[row, "epsilon"] = moocore.epsilon_additive(scaled, ref=best / scale)


def add_indicators(table: pd.DataFrame, records: Records) -> dict[str, pd.DataFrame]:
    """Add the indicators to a table of runs, and return each dataset's reference front.

    That is the front that was given, or else the best points of all runs.
    """
    runs = records.ended
    given = records.index.get("reference_fronts", {})
    references: dict[str, pd.DataFrame] = {}
    if not given and not any(run.has_front for run in runs):
        return references
    table["igd_plus"] = table["epsilon"] = np.nan
    for dataset, rows in table.groupby("dataset", sort=False):
        given_front = given.get(runs[rows.index[0]].entry["dataset"])
        fronts = [runs[row].record for row in rows.index[::-1] if runs[row].has_front]
        reference_points = {
            tuple(front["objectives"]): front.get("reference_point") for front in fronts
        }
        objective_lists = [list(objectives) for objectives in reference_points]
        if given_front and not objective_lists:
            objective_lists = [list(given_front)]
        for objectives in objective_lists:
            points = _points(rows, runs, objectives)
            if len(reference_points) > 1:  # a single split has only one value of each indicator
                points = {row: front for row, front in points.items() if runs[row].has_front}
            if not points:
                continue
            best = (
                pd.DataFrame(given_front)[objectives]
                if given_front
                else np.vstack(list(points.values()))
            )
            best = moocore.filter_dominated(np.asarray(best))
            reference = pd.DataFrame(best, columns=objectives)
            references[str(dataset)] = reference.sort_values(objectives)
            _add_distances(table, points, best)
            reference_point = reference_points.get(tuple(objectives))
            for row, front in points.items():
                if reference_point and not runs[row].has_front:
                    volume = moocore.hypervolume(
                        front / np.abs(reference_point), ref=np.sign(reference_point)
                    )
                    table.loc[row, "hypervolume"] = volume
    return references
