"""`split`."""

import inspect
import secrets
from typing import Any, Unpack

from wdes_research.calls.duplicates import loaded, photo_options
from wdes_research.calls.keywords import SplitKeywords
from wdes_research.calls.leakage import (
    check_metadata_is_used,
    copies_apart,
    look_alikes_apart,
    tiles_apart,
)
from wdes_research.calls.outputs import PAGE, TABLE, check_outputs, describe
from wdes_research.calls.solving import make_problem, nested, solve
from wdes_research.data.dataset import with_inputs
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, refuse_unknown, warn, whole
from wdes_research.fitness.specs import metric_specs
from wdes_research.lookalikes.checking import Check, check
from wdes_research.methods.plan import Plan
from wdes_research.problem.metadata import with_metadata
from wdes_research.problem.problem import Problem
from wdes_research.problem.separation import check_training
from wdes_research.results.result import STOPS, Result, repeat_paths
from wdes_research.support.cluster import cores
from wdes_research.support.files import PathLike
from wdes_research.support.inputs import recording
from wdes_research.toolbox.settings import NAMES


def split(
    data: Any,
    folds: int | str | None = None,
    *,
    ratios: Any = None,
    test: float | None = None,
    method: Any = "memetic",
    fitness: Any = None,
    seed: int | None = None,
    effort: float | None = None,
    time_limit: float | None = None,
    groups: Any = None,
    group_pattern: str | None = None,
    block: float | None = None,
    coordinates: Any = None,
    size_tolerance: float | None = None,
    metadata: Any = None,
    pin: Any = None,
    balance: Any = None,
    class_weights: Any = None,
    duplicates: str | None = None,
    images: PathLike | None = None,
    embeddings: Any = None,
    sequence: Any = None,
    stretch: int | None = None,
    buffer: float | None = None,
    inner: int | None = None,
    repeats: int = 1,
    pick: Any = None,
    metrics: Any = None,
    out: PathLike | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **settings: Unpack[SplitKeywords],
) -> Result:
    """Split a dataset into parts that each resemble the whole.

    Ctrl-C returns the best split so far.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    folds : int or "groups", optional
        The number of equal folds. Without it or `ratios` there are 5. With "groups", each group is
        a fold of its own name.
    ratios : dict or str, optional
        Named parts in place of folds, such as `{"train": 70, "val": 15, "test": 15}`.
    test : float, optional
        The share of a held-out part beside the folds.
    method : str, function or class, default "memetic"
        The way of splitting. `wdes list` shows the names.
    fitness : str, dict, list or function, optional
        What to minimise: one fitness, a dict of weights for a sum, or a list of objectives. By
        default it is the method's own.
    seed : int, optional
        Makes the split repeatable. Without it a seed is drawn and reported.
    effort : float, optional
        Scales the budget of the search; 1 if it is not given.
    time_limit : float, optional
        The most seconds to search. A search that it ends is not repeatable.
    groups : str, array, Series or dict, optional
        A metadata column, or each image's group. A group stays in one part.
    group_pattern : str, optional
        A regular expression. What it captures in an id is that image's group.
    block : float, optional
        The side of the squares on a map that form the groups.
    coordinates : list of str, optional
        The metadata columns for `block`. By default x and y, or lon and lat.
    size_tolerance : float, optional
        How far a part's size may be off, as a share of the dataset: 0.02 with groups, and else 0.
    metadata : path or DataFrame, optional
        A table of facts with a row for each image.
    pin : path, dict, Series or Result, optional
        An earlier split, whose images stay where they are.
    balance : str or list of str, optional
        Metadata columns to balance too, or "folder".
    class_weights : dict, optional
        How much each class matters; 1 for those not named.
    duplicates : "warn", "group" or "off", optional
        What to do about photos that look alike. By default they are checked if that is quick.
    images : path, optional
        The folder of the photos, if they are not in the source.
    embeddings : array, DataFrame or path, optional
        A vector for each image, to compare in place of the photos.
    sequence : str or list of str, optional
        A regular expression that captures an id's source and position, or two metadata columns.
    stretch : int, optional
        The images of a sequence that stay together. By default four stretches fill the smallest
        part.
    buffer : float, optional
        The gap between training and held-out images: a number of images in a sequence, or a
        distance on a map.
    inner : int, optional
        The number of inner folds within each fold's training set.
    repeats : int, default 1
        The number of different splits. They share one `test` part.
    pick : str, int or dict, optional
        The point of a Pareto front to return: a row or weights. By default it is the knee.
    metrics : list, optional
        Further fitness functions to report.
    out : path, optional
        A file for the split, as `id,fold`.
    save : path, optional
        A `.json` file for the whole result.
    report : path, optional
        An HTML page to write.
    jobs : int, optional
        The cores to use; all by default.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **settings
        Settings of the method, such as `population` or `crossover`, and options of `load`.

    Returns
    -------
    Result
        The split with its metrics and history.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, ratios={"train": 3, "val": 1}, seed=0, effort=0.01)
    >>> result.sizes.to_dict()
    {'train': 30, 'val': 10}
    """
    known = [*list(inspect.signature(split).parameters)[1:-1], *NAMES, *READ_OPTIONS]
    refuse_unknown("option", settings, known)
    options = {
        "folds": folds,
        "ratios": ratios,
        "test": test,
        "groups": groups,
        "group_pattern": group_pattern,
        "block": block,
        "coordinates": coordinates,
        "size_tolerance": size_tolerance,
        "metadata": metadata,
        "pin": pin,
        "balance": balance,
        "class_weights": class_weights,
        "sequence": sequence,
        "stretch": stretch,
        "buffer": buffer,
        "inner": inner,
    }
    photos = {"duplicates": duplicates, "images": images, "embeddings": embeddings}
    reading: dict[str, Any] = {k: own for k, own in settings.items() if k in READ_OPTIONS}
    search = {k: own for k, own in settings.items() if k not in READ_OPTIONS}
    plan = Plan.make(method, fitness, {**search, "effort": effort, "time_limit": time_limit})
    seed = secrets.randbelow(2**31) if seed is None else whole("seed", seed, 0, most=None)
    repeats = whole("repeats", repeats, 1)
    jobs = cores(jobs)
    if pick is not None and (repeats > 1 or len(plan.fitness) < 2):
        raise WdesError("pick chooses a point of one Pareto front. Use it with one run of nsga2.")
    splits = [(path, (*TABLE, ".json")) for path in repeat_paths(out, repeats)] if out else []
    outputs, reported = [*splits, (save, (".json",)), (report, PAGE)], metric_specs(metrics)
    check_outputs(outputs, data, metadata, *reading.values())

    if isinstance(data, Problem):
        if describe(options | reading | photos):
            raise WdesError("A Problem already has its parts and constraints. Leave them out here.")
        problem, checked = data, Check(None)
    else:
        dataset = with_metadata(loaded(data, reading, jobs, progress), metadata, group_pattern)
        comparing = photo_options(reading, jobs, progress)
        with recording() as read:
            checked = check(dataset, duplicates, images, embeddings, comparing)
        together = {"metadata": None, "duplicates": checked if duplicates == "group" else None}
        problem = make_problem(with_inputs(dataset, read), plan, options | together)
        check_metadata_is_used(metadata, groups, block, balance, sequence, plan.plugins or None)
    check_outputs(outputs, *problem.data.origin.inputs)
    result = solve(problem, plan, seed, repeats, jobs, progress, reported, checked.found)
    if pick is not None:
        result = result.pick(pick)
        check_training(result.partition)
    result = nested(result, problem, plan, jobs, progress)
    result.warnings += copies_apart(problem.data, result.partition.folds)
    said, doubts = look_alikes_apart(problem.data, result.partition, checked, duplicates == "group")
    result.warnings += doubts + tiles_apart(problem, result.partition, block)
    for repeat in result.repeats:
        repeat.settings.update(describe({**reading, **options, **photos, "pick": pick}))
        repeat.settings.update({"repeats": repeats} if repeats > 1 else {})
        repeat.settings.update({"look_alikes": said} if said else {})
    for path in filter(None, (out, save)):
        result.save(path)
    if report is not None:
        from wdes_research.report.page import write_report

        write_report(result, report)
    for text in result.warnings + [STOPS["interrupted"]] * (result.stopped == "interrupted"):
        warn(text)
    return result
