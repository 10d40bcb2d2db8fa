"""`split`."""

import inspect
import secrets
from typing import Any

from wdes_research.calls.leakage import check_metadata_is_used, copies_apart
from wdes_research.calls.outputs import PAGE, TABLE, check_outputs, describe
from wdes_research.calls.solving import make_problem, solve
from wdes_research.data.loading import as_dataset
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, refuse_unknown, warn, whole
from wdes_research.methods.plan import Plan
from wdes_research.problem.problem import Problem
from wdes_research.results.result import STOPS, Result, repeat_paths
from wdes_research.support.cluster import cores
from wdes_research.support.files import PathLike
from wdes_research.toolbox.settings import NAMES

PROBLEM_OPTIONS = tuple(inspect.signature(Problem).parameters)[1:]


def split(
    data: Any,
    folds: int | None = None,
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
    repeats: int = 1,
    pick: Any = None,
    out: PathLike | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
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
    given = locals()
    refuse_unknown("option", settings, [*list(given)[1:-1], *NAMES, *READ_OPTIONS])
    options = {name: given[name] for name in PROBLEM_OPTIONS}
    reading = {name: settings.pop(name) for name in READ_OPTIONS if name in settings}
    plan = Plan.make(method, fitness, {**settings, "effort": effort, "time_limit": time_limit})
    seed = secrets.randbelow(2**31) if seed is None else whole("seed", seed, 0, most=None)
    repeats = whole("repeats", repeats, 1)
    jobs = cores(jobs)
    if pick is not None and (repeats > 1 or not plan.method.traits.get("front")):
        raise WdesError("pick chooses a point of one Pareto front. Use it with one run of nsga2.")
    splits = [(path, (*TABLE, ".json")) for path in repeat_paths(out, repeats)] if out else []
    check_outputs([*splits, (save, (".json",)), (report, PAGE)], data, metadata, *reading.values())

    if isinstance(data, Problem):
        if describe(options | reading):
            raise WdesError("A Problem already has its parts and constraints. Leave them out here.")
        problem = data
    else:
        dataset = as_dataset(data, jobs=jobs, progress=progress, **reading)
        problem = make_problem(dataset, plan, options)
        check_metadata_is_used(metadata, groups, block, balance, plan.plugins or None)
    result = solve(problem, plan, seed, repeats, jobs, progress)
    if pick is not None:
        result = result.pick(pick)
    result.warnings += copies_apart(problem.data, result._point.folds)
    for repeat in (result, *result._later):
        repeat.settings |= describe({**reading, **options, "pick": pick})
        repeat.settings |= {"repeats": repeats} if repeats > 1 else {}
    for path in filter(None, (out, save)):
        result.save(path)
    if report is not None:
        from wdes_research.report.page import write_report

        write_report(result, report)
    for text in result.warnings + [STOPS["interrupted"]] * (result.stopped == "interrupted"):
        warn(text)
    return result
