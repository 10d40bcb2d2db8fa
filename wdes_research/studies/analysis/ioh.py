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
    """The score by whole evaluations, rounded up. A reader knows a run by its row for the first."""
    steps = pd.Series(scores, np.ceil(times - 1e-9).astype(int).clip(1)).groupby(level=0).last()
    if steps.index[0] != 1 or not np.isfinite(steps).all():
        raise WdesError(
            "IOHprofiler's format needs a value from the first evaluation on, which some runs "
            "lack. Choose a built-in metric or 'value', and leave out fronts with study.where."
        )
    return steps


def _check_folder(folder: Path) -> None:
    """Readers take every file below it, so earlier runs would mix with these."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WdesError(f"{folder} is not empty. Give to_ioh a new folder.")


def write_ioh(study: "Study", folder: PathLike, metric: str, units: dict[str, int]) -> None:
    """A folder for each configuration. A dataset is a function, and its units the dimensions."""
    _check_folder(Path(folder))
    functions = {name: n for n, name in enumerate(units, 1)}
    files = {}
    runs = traces(study, metric, "cost")
    algorithms = {name: n for n, name in enumerate(runs["config"].unique(), 1)}
    for (config, dataset), rows in runs.groupby(["config", "dataset"], sort=False):
        number = functions[dataset]
        dimension = units[dataset]
        path = f"data_f{number}/IOHprofiler_f{number}_DIM{dimension}.dat"
        lines = []
        summaries = []
        for times, scores in rows[["times", "scores"]].to_numpy():
            steps = sign(metric) * _steps(times, scores)
            lines += ["evaluations raw_y", *(f"{cost} {value!r}" for cost, value in steps.items())]
            best = {"evals": int((steps == steps.iloc[-1]).idxmax()), "y": steps.iloc[-1], "x": []}
            summaries.append({"instance": 1, "evals": int(steps.index[-1]), "best": best})
        description = {
            "version": FORMAT,
            "suite": SUITE,
            "function_id": number,
            "function_name": dataset,
            "maximization": sign(metric) < 0,
            "algorithm": {"name": config, "info": f"{metric}, by {SUITE} {__version__}"},
            "attributes": ["evaluations", "raw_y"],
            "scenarios": [{"dimension": dimension, "path": path, "runs": summaries}],
        }
        home = Path(folder, f"algorithm_{algorithms[config]}")
        files[home / path] = "\n".join(lines) + "\n"
        files[home / f"IOHprofiler_f{number}.json"] = json.dumps(description, indent=1) + "\n"
    with together():
        for file, text in files.items():
            write_text(make_folder(file.parent) / file.name, text)
