"""`compare_stability`, and the folder that lets it resume."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.files import (
    PathLike,
    make_folder,
    read_record,
    reading_stored,
    write_record,
)
from wdes_research._utils.fingerprint import fingerprint
from wdes_research._utils.inputs import Guard
from wdes_research._utils.progress import bar
from wdes_research.data.dataset import Dataset
from wdes_research.data.loader import as_dataset
from wdes_research.errors import WdesError, listing, warn
from wdes_research.leakage.advice import ungrouped_advice
from wdes_research.request.problem import Problem
from wdes_research.results.records import plain
from wdes_research.results.table import Table
from wdes_research.scores.models import Predictor, make_model, make_summed_model
from wdes_research.scores.scoring import check_choices, score_split
from wdes_research.search.execution import check
from wdes_research.solution import make_problem, versions
from wdes_research.studies.analysis.encoding import unpack
from wdes_research.studies.analysis.stability import Stability
from wdes_research.studies.design import check_key, design, seed_list
from wdes_research.studies.execution import Execution, run_fingerprint, run_stored, task_of
from wdes_research.studies.store import Store
from wdes_research.studies.workers import Task

METHODS = ("random", "ips", "wdes", "memetic")
OWN_OPTIONS = ("methods", "seeds", "absent", "out", "model_name", "jobs", "progress")
KIND = "wdes-stability"
TRAINING = "wdes-training"
FORMAT_VERSION = 1  # of the summary and of a training
SUMMARY = "stability.json"


def _settings_by_label(methods: Any) -> dict[str, dict[str, Any]]:
    """The keywords of `split` for each method that is compared."""
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str) or callable(methods) else methods
        methods = {getattr(method, "__name__", method): method for method in listed}
    if not methods:
        raise WdesError("methods is empty. Name at least one, such as 'random'.")
    settings = {}
    for label, method in methods.items():
        if isinstance(method, Mapping):
            settings[str(label)] = {"method": "memetic", **method}
        else:
            settings[str(label)] = {"method": method}
    return settings


def _check_parts(label: str, problem: Problem, baseline: Problem) -> None:
    if len(problem.space.parts.held_out) < 2:
        raise WdesError("One held-out part has no spread of scores. Compare on folds instead.")
    if problem.space.parts != baseline.space.parts:
        warn(f"{label!r} has other parts than the baseline, and smaller folds vary more anyway.")


def _digest(value: Any) -> str:
    """Trainings are costly, so the names that they are filed under must never change."""
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _with_cache(predictor: Predictor, name: str, data: Dataset, out: PathLike) -> Predictor:
    """A judge that stores each training as it ends, and never repeats a stored one.

    A training is filed under the model, the data, the seed and the images of both sides.
    """
    folder = make_folder(Path(out, "trainings"))
    stored = {path.name.partition("-")[0] for path in folder.glob("*.json")}
    model = name if name in stored else _digest(name)[:12]
    if stored and model not in stored:
        warn(
            f"The trainings in {out} are another model's, or its code or values have changed, so "
            "none is reused. If they are this model's, give as its model_name what they are filed "
            f"under: {listing(sorted(stored))}."
        )
    data_digest = _digest([data.hash, list(data.ids)])

    def cached_judge(seed: int, train: Array, held: Array) -> Array:
        inputs_digest = _digest([data_digest, seed, train.tolist(), held.tolist()])
        path = folder / f"{model}-{inputs_digest[:24]}.json"
        if not path.exists():
            confusion = predictor(seed, train, held)
            write_record(path, TRAINING, FORMAT_VERSION, {"confusion": confusion.tolist()})
        with reading_stored(path):
            return np.array(read_record(path, TRAINING, FORMAT_VERSION)["confusion"], dtype=float)

    return cached_judge


def _make_splits(
    tasks: dict[tuple[str, int], Task], out: PathLike | None, execution: Execution
) -> dict[tuple[str, int], Array]:
    """The split of each method and seed. One failure ends the comparison."""
    store = None if out is None else Store(out)
    records = run_stored(list(tasks.values()), store, execution)
    splits = {}
    for (label, seed), task in tasks.items():
        record = records[task.key]
        if record["error"]:
            raise WdesError(f"The split of {label!r} with seed {seed} failed: {record['error']}")
        splits[label, seed] = unpack(record["split"])
    return splits


def compare_stability(
    data: Any,
    model: Any,
    folds: int | None = None,
    *,
    methods: Sequence[Any] | Mapping[str, Any] = METHODS,
    seeds: Any = 30,
    absent: str = "predicted",
    out: PathLike | None = None,
    model_name: str | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Measure how a model's scores vary over the folds of several methods.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    model : function or array
        `model(train, held)` trains on the first positions, and returns the confusion matrix of the
        second or one for each image. If it has a parameter `seed`, it gets one. Or give a fixed
        model's matrices, one for each image.
    folds : int, optional
        The number of folds; 5 if no parts are given.
    methods : list or dict, default ("random", "ips", "wdes", "memetic")
        Names, or labels with keywords of `split`. The first is the baseline.
    seeds : int or list of int, default 30
        How many seeds each configuration gets, or which.
    absent : "predicted", "skip", "zero" or "error", default "predicted"
        What a class counts for in a fold that lacks it.
    out : path, optional
        A folder in which each split and training is stored as it ends.
    model_name : str, optional
        What stored trainings are filed under. By default it is the function's code and values.
    jobs : int, optional
        The processes that make splits; all cores by default. Trainings run here, one by one.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **options
        Keywords of `split` that all methods share.

    Returns
    -------
    Stability
        The scores of every fold.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> found = wdes.compare_stability(data, matrices, 2, methods=["random"], seeds=3, jobs=1)
    >>> len(found.scores)
    6
    """
    check_choices(absent)
    if "method" in options:
        raise WdesError("Several methods are compared here. List them as methods.")
    for key in options:
        check_key(key, OWN_OPTIONS)
    dataset = as_dataset(data)
    settings = _settings_by_label(methods)
    seeds = seed_list(seeds)
    configs, _ = design({"folds": folds, **options}, None, None, list(settings.values()))
    predictor = make_summed_model(dataset, model)
    problems = {}
    tasks = {}
    for label, config in zip(settings, configs, strict=True):
        problem = make_problem(dataset, config.plan, config.options, uses_all=True)
        problems[label] = problem
        check(problem, config.plan)
        _check_parts(label, problem, next(iter(problems.values())))
        hashed = run_fingerprint(problem, config.plan)
        for seed in seeds:
            tasks[label, seed] = task_of(problem, config.plan, seed, hashed, label)
    if out is not None:
        guard = Guard(*(problem.data.origin.inputs for problem in problems.values()))
        guard.check(Path(out, SUMMARY))
        if callable(model):
            predictor = _with_cache(predictor, model_name or fingerprint(model), dataset, out)
    splits = _make_splits(tasks, out, Execution(jobs, None, progress))

    headline: tuple[str, ...] = ()
    tables: dict[tuple[str, int], Table] = {}
    with bar("Splits scored", len(tasks), progress) as progress_bar:
        # Going seed by seed, an interrupted comparison has trained equally often for each method.
        for seed in seeds:
            for label, problem in problems.items():
                is_first = not tables
                partition = problem.partition(problem.decode(splits[label, seed]))
                if is_first:
                    advice = ungrouped_advice(problem.data, partition, problem.separation.ties)
                    if advice:
                        warn(advice.text)
                scores = score_split(dataset, partition, predictor, absent, seed)
                if is_first and not callable(model):
                    fixed_model = make_model(dataset, model)
                    overall = score_split(dataset, partition, fixed_model, absent, seed)
                    headline = tuple(overall.headline())
                tables[label, seed] = scores.folds
                progress_bar.update()
    ordered = {key: tables[key] for key in tasks}
    table = Table(pd.concat(ordered, names=["method", "seed"]).reset_index())
    if out is not None:
        record = {"scores": plain(table), "absent": absent, "hash": dataset.hash}
        write_record(Path(out, SUMMARY), KIND, FORMAT_VERSION, record | {"versions": versions()})
    return Stability(table, headline)


def load_stability(folder: PathLike) -> Stability:
    """Open the last comparison that ended in a folder, without its model or data.

    Parameters
    ----------
    folder : path
        The `out` of `compare_stability`.

    Returns
    -------
    Stability
        Its scores.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> options = {"methods": ["random"], "seeds": 3, "jobs": 1}
    >>> found = wdes.compare_stability(data, matrices, 2, out="scores", **options)
    >>> len(wdes.load_stability("scores").scores)
    6
    """
    path = Path(folder, SUMMARY)
    if not path.exists() and Path(folder, "runs").is_dir():
        raise WdesError(f"No comparison has ended in {folder}. Run it again, and it resumes.")
    with reading_stored(path):
        record = read_record(path, KIND, FORMAT_VERSION)
        comparison = Stability(Table(record["scores"]))
        repr(comparison)  # a damaged file fails here, where the error can name it
    return comparison
