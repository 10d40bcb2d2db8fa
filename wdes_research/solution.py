"""Run the searches that a split needs, with their repeats and inner folds, and build a `Result`."""

import functools
import platform
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._kernels.ranks import VALUES
from wdes_research._utils.arrays import GENE, Array
from wdes_research._utils.component import Component
from wdes_research.data.dataset import Dataset
from wdes_research.data.generate import synthetic
from wdes_research.data.options import ReadOptions
from wdes_research.data.splits.parts import TEST
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.errors import listing
from wdes_research.fitness.objective import Objective, as_metrics
from wdes_research.fitness.specs import FitnessSpec
from wdes_research.leakage.separation import check_training
from wdes_research.methods.registry import configure
from wdes_research.operators.iterative import stratify
from wdes_research.problem.construction import GROUP_TOLERANCE
from wdes_research.problem.genes import is_valid, partition_key
from wdes_research.problem.profile import Profile, random_profiles
from wdes_research.problem.space import Space
from wdes_research.problem.view import genes_of
from wdes_research.request.options import make_problem_parts
from wdes_research.request.problem import Problem, inner_problem, problem_of
from wdes_research.request.starts import ordered_starts
from wdes_research.results.result import References, Result, Solution, solution_of
from wdes_research.search import trace
from wdes_research.search.config import Config
from wdes_research.search.execution import execute
from wdes_research.search.run import Run
from wdes_research.version import __version__

IPS_LIMIT = 50_000  # with more units, IPS is too slow to run only for a line in a plot


@functools.cache
def versions() -> dict[str, str]:
    """The software that a result came from."""
    libraries = {name: version(name) for name in ("deap", "numba", "numpy", "scipy", "pandas")}
    return {"wdes-research": __version__, "python": platform.python_version(), **libraries}


def with_room_for_sizes(plan: Config, options: dict[str, Any]) -> dict[str, Any]:
    """Loosen the size tolerance if `sd` is one of several objectives, so that sizes can vary."""
    trades_sizes = len(plan.fitness) > 1 and any(spec.uses("sd") for spec in plan.fitness)
    if trades_sizes and options.get("size_tolerance") is None:
        return {**options, "size_tolerance": GROUP_TOLERANCE}
    return options


def make_problem(data: Dataset, plan: Config, options: dict[str, Any], uses_all: bool) -> Problem:
    """The problem of a study's configuration."""
    made = make_problem_parts(data, with_room_for_sizes(plan, options), ReadOptions(), uses_all)
    return problem_of(made.space, made.data, made.separation)


def _ips(space: Space) -> Profile:
    genes = stratify(problem_of(space), space.unit_counts, np.random.default_rng(0))
    return Profile.of(space, genes)


def _references(space: Space, goals: Sequence[Objective], bounds: dict[str, float]) -> References:
    """The objectives' values for random splits and for IPS, and their lower bound if known."""
    randoms = random_profiles(space)
    baselines = {"random": [float(np.median(list(map(goal.value, randoms)))) for goal in goals]}
    if space.n_units <= IPS_LIMIT:
        ips = space.memo("ips", lambda: _ips(space))
        baselines["ips"] = [goal.value(ips) for goal in goals]
    if len(goals) == 1 and goals[0].name in bounds and not np.ptp(space.class_weights):
        baselines["bound"] = [bounds[goals[0].name]]
    return baselines


def _size_warning(profile: Profile) -> str | None:
    space = profile.space
    sizes = f"{listing(profile.sizes, 12)} instead of {listing(space.sizes, 12)}"
    if not is_valid(space, profile.genes):
        return f"This method does not keep the fold sizes: they are {sizes}."
    if space.limits.met or space.groups is None:
        return None
    unit = space.unit_sizes.argmax()
    return (
        f"The groups do not allow sizes within {100 * space.tolerance:.3g}% of the dataset: the "
        f"nearest found are {sizes}. The largest group, {space.groups[space.units == unit][0]!r}, "
        f"has {space.unit_sizes[unit]:,} images. Use finer groups (for sequences, a shorter "
        "--stretch), fewer folds or a larger --size-tolerance."
    )


def _buffer_warning(problem: Problem, partition: Partition) -> str | None:
    unbuffered = Partition(partition.parts, partition.folds)
    lost = np.zeros(len(problem.classes), bool)
    for fold, train, _ in partition.rounds():
        present_without_buffer = problem.counts[unbuffered.training(fold)].any(axis=0)
        present = problem.counts[train].any(axis=0)
        lost |= present_without_buffer & ~present
    if lost.any():
        names = listing(np.array(problem.classes)[lost])
        return f"The buffer takes every training image of {names} in a round. Use a smaller one."
    if min(partition.kept()) < 0.5:
        return (
            "The buffer takes over half of a training set. Use longer stretches or larger blocks."
        )
    return None


def _warnings(problem: Problem, result: Result) -> list[str]:
    profile = Profile.of(problem.space, genes_of_result(result, problem))
    partition = result.partition
    texts = [profile.why_undefined(), _size_warning(profile)]
    if partition.buffer:
        check_training(partition)
        texts.append(_buffer_warning(problem, partition))
    return [text for text in texts if text]


def _slow_fitness_warnings(run: Run) -> list[str]:
    """Warn of each plug-in fitness that Numba could not compile, and say what that has cost."""
    annealers = run.tools.local_search.annealers.values()
    pricers = [pricer for annealer in annealers for pricer in annealer.plugins]
    texts = {}
    for pricer in pricers:
        if not pricer.why_not_compiled:
            continue
        if pricer.in_python:
            cost = (
                f"So it was asked about only {run.meter.evaluations:,} splits, where compiled code "
                "is asked about hundreds of times as many, and the split is likely to be worse. "
                "Set evaluations to give it the same moves."
            )
        else:
            cost = "It got the same moves as if it had compiled, but each took longer."
        name = pricer.term.plugin.name
        texts[name] = (
            f"Numba cannot compile the fitness {name!r}, so it ran as Python. {cost} "
            f"{pricer.why_not_compiled}"
        )
    return list(texts.values())


def genes_of_result(result: Result, problem: Problem) -> Array:
    """A result's split as genes of the problem's space."""
    return problem.encode(genes_of(problem, result.partition.folds))


def _reported(problem: Problem, plan: Config, asked: Sequence[FitnessSpec]) -> list[Objective]:
    """The metrics that were asked for, and those costly ones that the search has minimised."""
    used = [
        component for spec in plan.fitness for component, _ in spec.items if component.traits.metric
    ]
    specs = [*(FitnessSpec(((component, 1.0),)) for component in used), *asked]
    return as_metrics(problem, list({str(spec): spec for spec in specs}.values()))


def _settings(run: Run, problem: Problem, plan: Config) -> dict[str, Any]:
    settings = {**plan.describe(), "size_tolerance": problem.space.tolerance}
    if stretch := problem.separation.ties.stretch:
        settings["stretch"] = int(stretch)
    if "coverage" in settings:
        settings["coverage"] = run.scorer.coverage
    return settings


def result_of(
    run: Run,
    problem: Problem,
    plan: Config,
    seed: int,
    metrics: Sequence[FitnessSpec] = (),
) -> Result:
    """Build the result of a finished run.

    `problem` is the one that the user posed. A later repeat searched a copy with the test part
    fixed, and is still scored on the original.
    """
    space = problem.space
    seconds = run.meter.seconds
    extra_metrics = _reported(problem, plan, metrics)

    def solution(genes: Array, values: Sequence[float]) -> Solution:
        return solution_of(problem, genes, values, extra_metrics, run.scorer)

    assert run.best_genes is not None
    front = []
    if run.front is not None:
        points = zip(run.front.values.tolist(), run.front.genes, strict=True)
        by_values = sorted(points, key=lambda point: point[0])
        front = [solution(genes, values) for values, genes in by_values]
    best = None if front else solution(run.best_genes, run.best_score[VALUES:])
    records = pd.DataFrame(run.trace.table(), columns=trace.COLUMNS)
    search = {
        "method": str(plan.method),
        "objectives": run.objectives,
        "seed": seed,
        "settings": _settings(run, problem, plan),
        "versions": dict(versions()),
        "seconds": seconds,
        "stopped": run.stopped or "done",
        "proof": run.proof,
        "warnings": [],
        "trace": records if plan.constraints else records.drop(columns="violation"),
    }
    bounds = best.scorecard.bounds if best else {}
    references = functools.partial(_references, space, run.scorer.objectives, bounds)
    history = pd.DataFrame(run.history.rows)
    result = Result(search, history, problem.data, problem.data.index, best, front, references)
    result.warnings = [*_warnings(problem, result), *_slow_fitness_warnings(run)]
    return result


def _derived_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(list(numbers)).generate_state(1)[0])


def solve(
    problem: Problem,
    plan: Config,
    seed: int,
    repeats: int = 1,
    jobs: int = 1,
    progress: bool | None = False,
    metrics: Sequence[FitnessSpec] = (),
) -> Result:
    """Search `repeats` times. Later repeats keep the first's test part and avoid earlier splits."""
    searched = problem
    parts = problem.space.parts
    starts = ordered_starts(plan.initial, problem)
    results: list[Result] = []
    seen: list[bytes] = []
    for repeat in range(repeats):
        repeat_seed = _derived_seed(seed, repeat) if repeat else seed
        run = execute(searched, plan, starts, repeat_seed, jobs, progress, frozenset(seen))
        result = result_of(run, problem, plan, seed, metrics)
        results.append(result)
        genes = genes_of_result(result, problem)
        seen.append(partition_key(genes))
        if run.meter.interrupted:
            results[0].stopped = "interrupted"
            break
        if repeat == 0 and repeats > 1 and parts.folds and TEST in parts.roles:
            closed = problem.space.with_fold_closed(genes, parts.roles.index(TEST))
            searched = problem_of(closed, problem.data)
    first = results[0].with_repeats(results[1:])
    if len(set(seen)) < len(seen):
        first.warnings.append(
            f"Only {len(set(seen))} of the {len(seen)} repeats differ: the method or the groups "
            "leave little choice. Use the default method, or a larger --size-tolerance."
        )
    return first


def _in_outer_rows(inner: Partition, train: Array, images: int) -> Partition:
    """Renumber a split of the rows `train`, so that it uses the rows of the whole dataset."""
    folds = np.full(images, NOWHERE, GENE)
    folds[train] = inner.folds
    buffer = {part: train[rows] for part, rows in inner.buffer.items()}
    return Partition(inner.parts, folds, buffer)


def with_inner_folds(
    result: Result, problem: Problem, plan: Config, jobs: int = 1, progress: bool | None = False
) -> Result:
    """The result with each fold's training set divided again, if the problem asks for that."""
    if problem.separation.inner is None:
        return result
    if not isinstance(plan.initial, Component):  # a given starting split fits only the outer folds
        plan = replace(plan, initial="random")
    if result.stopped == "interrupted":  # random inner folds are valid, and need no further wait
        plan = configure("random", None, {})
    done: list[Result] = []
    for repeat in result.repeats:
        inner = {}
        for fold, train, _ in repeat.partition.rounds():
            seed = _derived_seed(result.seed, len(done), fold)
            within = solve(inner_problem(problem, fold, train), plan, seed, 1, jobs, progress)
            if within.stopped == "interrupted":
                raise KeyboardInterrupt
            inner[fold] = _in_outer_rows(within.partition, train, len(problem.ids))
            name = problem.fold_names[fold]
            result.warnings += [f"Inside fold {name}: {text}" for text in within.warnings]
        done.append(repeat.with_inner(inner))
    return done[0].with_repeats(done[1:])


@functools.cache
def warm_up() -> None:
    """Compile or load the usual kernels ahead of time. Otherwise the first search waits for it."""
    data = synthetic(12, 2, groups=6)
    for groups, fitness in (("group", "lwd"), ("none", "lwd=1,pld=1")):
        problem = Problem(data, 2, groups=groups)
        execute(problem, configure("anneal", fitness, {"effort": 1e-3}), [], 0)
