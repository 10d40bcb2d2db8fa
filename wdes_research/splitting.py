"""The public function `split`, which reads a dataset, searches, checks for leaks and saves."""

import inspect
import secrets
from typing import Any, Unpack

from wdes_research._utils.cluster import cores
from wdes_research._utils.declarations import given, takes
from wdes_research._utils.files import PathLike, together
from wdes_research._utils.outputs import PAGE, TABLE, check_outputs, describe
from wdes_research.data.loader import load_if_path, photo_options
from wdes_research.data.options import READ_OPTIONS
from wdes_research.errors import WdesError, refuse_unknown, warn, whole_number
from wdes_research.fitness.specs import metric_specs
from wdes_research.leakage.advice import ungrouped_advice
from wdes_research.leakage.leaks import kept_together, leakage_sentence, leaks_of
from wdes_research.leakage.metadata import check_metadata_is_used
from wdes_research.leakage.separation import check_training
from wdes_research.leakage.ties import SOURCE_GROUPS
from wdes_research.methods.registry import configure, refuse_idle
from wdes_research.options import PROBLEM_OPTIONS, PartKeywords, ProblemKeywords, SearchKeywords
from wdes_research.request.keywords import SplitKeywords
from wdes_research.request.options import make_problem_parts
from wdes_research.request.problem import Problem, problem_of
from wdes_research.results.result import STOPS, Result, check_repeat_paths, repeat_paths
from wdes_research.search.config import NAMES
from wdes_research.solution import solve, with_inner_folds, with_room_for_sizes


def _with_leakage_checked(result: Result, problem: Problem) -> Result:
    """Check every repeat as an audit would, and add the verdicts and the warnings."""
    ties = problem.separation.ties
    repeats = result.repeats
    for repeat in repeats:
        leaks = leaks_of(ties, repeat.partition)
        repeat.leakage = leakage_sentence(ties, leaks, repeat.partition)
        repeat.settings.update(describe({"kept_together": kept_together(ties)}))
        if leaks:
            remedy = "Drop the pins that part them."
            if ties.only_reported:
                remedy = "To keep copies together, leave out --duplicates warn."
            repeats[0].warnings.append(f"{repeat.leakage} {remedy}")
    first = repeats[0].with_repeats(repeats[1:])
    advice = ungrouped_advice(problem.data, first.partition, ties, problem.space.covariates.names)
    first.warnings += ties.unchecked
    if advice:
        first.warnings.append(advice.text)
    if SOURCE_GROUPS in ties.left_out and ties.is_declared:
        first.warnings.append("The groups that were given take the place of the source's own.")
    return first


def _write(result: Result, problem: Problem, out: Any, save: Any, report: Any) -> None:
    with together():
        for path in filter(None, (out, save)):
            result.save(path)
        if report is not None:
            from wdes_research.plot.report.page import write_report
            from wdes_research.plot.report.photos import look_alike_sets

            look_alikes = problem.separation.ties.look_alikes
            gallery = look_alike_sets(problem.data, look_alikes, result.partition)
            write_report(result, report, gallery)


@takes(PartKeywords, ProblemKeywords, SearchKeywords, others=True)
def split(
    data: Any,
    folds: int | str | None = None,
    *,
    method: Any = "memetic",
    fitness: Any = None,
    seed: int | None = None,
    effort: float | None = None,
    time_limit: float | None = None,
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

    All that is known to belong together is kept off the two sides of every round: groups,
    look-alikes, identical files, overlapping tiles and neighbouring frames. Ctrl-C returns
    the best split so far.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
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
        The options of `load`, and a plug-in method's own settings.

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
    keywords = list(inspect.signature(split).parameters)[1:-1]  # without data and **settings
    refuse_unknown("option", settings, [*keywords, *NAMES, *READ_OPTIONS])
    options = given({"folds": folds, **settings}, PROBLEM_OPTIONS)
    reading = given(settings, READ_OPTIONS)
    search = {name: value for name, value in settings.items() if name in NAMES}
    plan = configure(method, fitness, {**search, "effort": effort, "time_limit": time_limit})
    refuse_idle(plan, search)
    has_plugins = bool(plan.plugins) or metrics is not None
    if options.get("duplicates") == "off" and "embeddings" in options and not has_plugins:
        raise WdesError(
            "With --duplicates off nothing is compared, and no plug-in is there to read the "
            "embeddings. Leave out --embeddings."
        )
    seed = secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0, most=None)
    repeats = whole_number("repeats", repeats, 1)
    jobs = cores(jobs)
    if pick is not None and (repeats > 1 or len(plan.fitness) < 2):
        raise WdesError("pick chooses a point of one Pareto front. Use it with one run of nsga2.")
    splits = [(path, (*TABLE, ".json")) for path in repeat_paths(out, repeats)] if out else []
    outputs = [*splits, (save, (".json",)), (report, PAGE)]
    reported = metric_specs(metrics)
    check_outputs(outputs, data, options.get("metadata"), *reading.values())
    if out:
        check_repeat_paths(out, repeats)

    if isinstance(data, Problem):
        if options or reading:
            raise WdesError("A Problem already has its parts and constraints. Leave them out here.")
        problem = data
    else:
        source = load_if_path(data, reading, jobs, progress)
        photo_reading = photo_options(reading, jobs, progress)
        made = make_problem_parts(
            source, with_room_for_sizes(plan, options), photo_reading, uses_all=True
        )
        problem = problem_of(made.space, made.data, made.separation)
        options = made.options
        if not plan.plugins:
            check_metadata_is_used(options, problem.data)
    check_outputs(outputs, *problem.data.origin.inputs)
    result = solve(problem, plan, seed, repeats, jobs, progress, reported)
    if pick is not None:
        result = result.pick(pick)
        check_training(result.partition)
    result = with_inner_folds(result, problem, plan, jobs, progress)
    result = _with_leakage_checked(result, problem)
    for repeat in result.repeats:
        repeat.settings.update(describe({**reading, **options, "pick": pick}))
        if repeats > 1:
            repeat.settings["repeats"] = repeats
    _write(result, problem, out, save, report)
    for text in filter(None, (result.unmet, *result.warnings)):
        warn(text)
    if result.stopped == "interrupted":
        warn(STOPS["interrupted"])
    return result
