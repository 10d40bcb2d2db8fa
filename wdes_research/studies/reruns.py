"""`rerun`: repeating a stored study, to check that it gives the same splits."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.files import PathLike, read_record, reading_stored
from wdes_research.errors import WdesError, listing, warn
from wdes_research.plugins import load_plugins
from wdes_research.results.table import Table
from wdes_research.studies.analysis.encoding import unpack
from wdes_research.studies.execution import Execution, run_stored
from wdes_research.studies.recipes import Missing, plan_of
from wdes_research.studies.store import FORMAT_VERSION, STUDY, Store, find_design
from wdes_research.studies.workers import Task


def _tasks(
    store: Store, index: dict[str, Any], definitions: dict[str, Any]
) -> list[tuple[dict[str, Any], Task]]:
    """Each stored run's line in the design, with the task that repeats it."""
    if not all("plan" in config for config in index["configs"]):
        raise WdesError(
            f"The study in {store.folder} was stored without its settings. Run it again with "
            "ablate, and it can be repeated from then on."
        )
    tasks = []
    plans = {}
    missing: dict[str, None] = {}
    for entry in index["runs"]:
        if store.get(entry["key"]) is None:
            continue
        config = index["configs"][entry["config"]]
        problem = store.problem(entry["problem"])
        key = entry["config"], entry["problem"]
        starts = config.get("starts", {}).get(entry["dataset"], [])
        try:
            if key not in plans:
                plans[key] = plan_of(config["plan"], starts, problem, definitions)
            tasks.append((entry, Task(entry["key"], problem, plans[key], entry["seed"])))
        except Missing as error:
            missing[str(error)] = None
    if missing:
        raise WdesError(
            f"The study needs {listing(missing)}, and never runs stored code unasked. Read the "
            f"files in {store.folder / 'plugins'}, and pass those that you trust as plugins "
            "(--plugin)."
        )
    return tasks


def _splits(record: dict[str, Any]) -> list[list[int]]:
    return [unpack(split).tolist() for split in (record["split"], *record["front_splits"])]


def _difference(stored: dict[str, Any], fresh: dict[str, Any]) -> str:
    """How a repeated run differs from the stored one. It is blank if they are the same."""
    if stored["error"] != fresh["error"]:
        return fresh["error"] or "it failed then, and not now"
    if stored["error"] is not None:
        return ""
    if _splits(stored) == _splits(fresh):
        is_same = np.allclose(stored["values"], fresh["values"], atol=0)
        return "" if is_same else "the fitness differs"
    if stored["stopped"] == "time_limit":
        return "the split differs: a time limit ended the run"
    old_versions = [
        f"{package} {version}"
        for package, version in stored["versions"].items()
        if fresh["versions"].get(package) != version
    ]
    if old_versions:
        return f"the split differs; it was made with {listing(old_versions)}"
    return "the split differs"


def _mention_other_designs(store: Store, repeated: set[str]) -> None:
    others = {file.stem for file in (store.folder / "runs").glob("*.json")} - repeated
    if others:
        warn(
            f"Only the folder's last design was repeated. Earlier ones have {len(others):,} more "
            f"runs. To repeat those, give a file of {store.folder / 'designs'}."
        )


def rerun(
    folder: PathLike,
    plugins: Any = (),
    *,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Table:
    """Repeat a stored study's runs from its folder alone, which is left as it is.

    Parameters
    ----------
    folder : path
        The study's folder, which stands for its last design, or a file of its `designs/`.
    plugins : list of path, optional
        Python files to run first. The study's `plugins/` holds their source as it was.
    jobs : int, optional
        The cores to use; all by default.
    scheduler : str, Client or cluster, optional
        A Dask cluster to run on, in place of `jobs`.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.

    Returns
    -------
    DataFrame
        A row for each run: whether it gave the `same` split, and if not, a `note`.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> study = wdes.ablate(data, 2, method="one_plus_one", seeds=2, jobs=1, out="study")
    >>> wdes.rerun("study", jobs=1)["same"].tolist()
    [True, True]
    """
    store, path = find_design(folder)
    index = read_record(path, STUDY, FORMAT_VERSION)
    definitions: dict[str, Any] = {}
    files = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    for file in files:
        definitions |= load_plugins(file)
    with reading_stored(path):
        tasks = _tasks(store, index, definitions)
    fresh = run_stored([task for _, task in tasks], None, Execution(jobs, scheduler, progress))
    if not Path(folder).is_file():
        _mention_other_designs(store, {task.key for _, task in tasks})
    rows = []
    for entry, task in tasks:
        note = _difference(store.get(task.key) or {}, fresh[task.key])
        label = index["configs"][entry["config"]]["label"]
        rows.append([entry["dataset"], label, task.seed, not note, note])
    return Table(rows, columns=["dataset", "config", "seed", "same", "note"])
