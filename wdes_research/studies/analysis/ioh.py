"""A study in IOHprofiler's format, for IOHanalyzer and IOHinspector."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wdes_research._utils.files import PathLike, make_folder, together, write_text
from wdes_research.errors import WdesError
from wdes_research.studies.analysis.measures import sign
from wdes_research.studies.analysis.targets import traces
from wdes_research.version import __version__

if TYPE_CHECKING:
    from wdes_research.studies.analysis.study import Study

SUITE = "wdes-research"
FORMAT = "0.3.18"  # the version of ioh whose files these follow


def _steps(times: Any, scores: Any) -> pd.Series:
    """A run's score at each cost, rounded up to whole evaluations.

    IOHprofiler's readers take the row for evaluation 1 as the start of a run, so it must be there.
    """
    evaluations = np.ceil(times - 1e-9).astype(int).clip(1)
    steps = pd.Series(scores, evaluations).groupby(level=0).last()
    if steps.index[0] != 1 or not np.isfinite(steps).all():
        raise WdesError(
            "IOHprofiler's format needs a value from the first evaluation on, which some runs "
            "lack. Choose a built-in metric or 'value', and leave out fronts with study.where."
        )
    return steps


def _check_folder(folder: Path) -> None:
    """IOHprofiler's readers take every file in a folder, so earlier runs would mix with these."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WdesError(f"{folder} is not empty. Give to_ioh a new folder.")


def write_ioh(study: "Study", folder: PathLike, metric: str, units: dict[str, int]) -> None:
    """A folder for each configuration. A dataset is a function, and its units the dimensions."""
    _check_folder(Path(folder))
    function_ids = {name: position for position, name in enumerate(units, 1)}
    files = {}
    runs = traces(study, metric, "cost")
    algorithm_ids = {name: position for position, name in enumerate(runs["config"].unique(), 1)}
    for (config, dataset), rows in runs.groupby(["config", "dataset"], sort=False):
        function_id = function_ids[dataset]
        dimension = units[dataset]
        path = f"data_f{function_id}/IOHprofiler_f{function_id}_DIM{dimension}.dat"
        lines = []
        summaries = []
        for times, scores in rows[["times", "scores"]].to_numpy():
            steps = sign(metric) * _steps(times, scores)
            lines += ["evaluations raw_y", *(f"{cost} {value!r}" for cost, value in steps.items())]
            final_value = steps.iloc[-1]
            first_reached = int((steps == final_value).idxmax())
            best = {"evals": first_reached, "y": final_value, "x": []}
            summaries.append({"instance": 1, "evals": int(steps.index[-1]), "best": best})
        description = {
            "version": FORMAT,
            "suite": SUITE,
            "function_id": function_id,
            "function_name": dataset,
            "maximization": sign(metric) < 0,
            "algorithm": {"name": config, "info": f"{metric}, by {SUITE} {__version__}"},
            "attributes": ["evaluations", "raw_y"],
            "scenarios": [{"dimension": dimension, "path": path, "runs": summaries}],
        }
        algorithm_folder = Path(folder, f"algorithm_{algorithm_ids[config]}")
        files[algorithm_folder / path] = "\n".join(lines) + "\n"
        files[algorithm_folder / f"IOHprofiler_f{function_id}.json"] = (
            json.dumps(description, indent=1) + "\n"
        )
    with together():
        for file, text in files.items():
            write_text(make_folder(file.parent) / file.name, text)
