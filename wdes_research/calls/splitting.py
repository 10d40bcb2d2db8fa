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
    """Split a dataset (or a path, or a table of counts) into stratified parts.

    Parts: `folds` (5 by default), with a held-out `test` share if wanted, or named `ratios`.
    Images that must stay together: `groups` (a column or an array), `group_pattern` (a regular
    expression on the id) or `block` (a size, over `coordinates`); sizes are then kept within
    `size_tolerance`. `pin` fixes the images of an earlier split. `balance` names columns of
    `metadata` to balance too, and `class_weights` says which classes matter.

    Search: `method`, `fitness`, `seed`, `effort` (scales the budget), `time_limit` (seconds),
    `repeats`, and `pick` for a point of a Pareto front. Ctrl-C returns the best split so far.

    Files: `out` (the split), `save` (the whole result, as JSON) and `report` (an HTML page).
    Other keywords are the method's settings, such as `population`, or the options of `load`.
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
        dataset = with_metadata(loaded(data, reading, jobs, progress), metadata)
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
    said, doubts = look_alikes_apart(problem.data, result.partition, checked)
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
