"""From a problem and a plan to a `Result`."""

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
from wdes_research.request.options import pose
from wdes_research.request.problem import Problem, inner_problem, problem_of
from wdes_research.request.starts import ordered_starts
from wdes_research.results.result import References, Result, Solution, solution_of
from wdes_research.search import trace
from wdes_research.search.config import Config
from wdes_research.search.execution import execute
from wdes_research.search.run import Run
from wdes_research.version import __version__

IPS_LIMIT = 50_000  # units; beyond it a reference line is not worth the wait


@functools.cache
def versions() -> dict[str, str]:
    """The software that a result came from."""
    libraries = {name: version(name) for name in ("deap", "numba", "numpy", "scipy", "pandas")}
    return {"wdes-research": __version__, "python": platform.python_version(), **libraries}


def with_room_for_sizes(plan: Config, options: dict[str, Any]) -> dict[str, Any]:
    """A problem's options. With `sd` among several objectives, sizes must be free to trade."""
    trades_sizes = len(plan.fitness) > 1 and any(spec.uses("sd") for spec in plan.fitness)
    if trades_sizes and options.get("size_tolerance") is None:
        return {**options, "size_tolerance": GROUP_TOLERANCE}
    return options


def make_problem(data: Dataset, plan: Config, options: dict[str, Any], uses_all: bool) -> Problem:
    """The problem of a study's configuration."""
    posed = pose(data, with_room_for_sizes(plan, options), ReadOptions(), uses_all)
    return problem_of(posed.space, posed.data, posed.separation)


def _ips(space: Space) -> Profile:
    genes = stratify(problem_of(space), space.unit_counts, np.random.default_rng(0))
    return Profile.of(space, genes)


def _references(space: Space, goals: Sequence[Objective], bounds: dict[str, float]) -> References:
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
    unbuffered, lost = (
        Partition(partition.parts, partition.folds),
        np.zeros(len(problem.classes), bool),
    )
    for k, train, _ in partition.rounds():
        lost |= problem.counts[unbuffered.training(k)].any(axis=0) & ~problem.counts[train].any(
            axis=0
        )
    if lost.any():
        names = listing(np.array(problem.classes)[lost])
        return f"The buffer takes every training image of {names} in a round. Use a smaller one."
    if min(partition.kept()) < 0.5:
        return (
            "The buffer takes over half of a training set. Use longer stretches or larger blocks."
        )
    return None


def _warnings(problem: Problem, result: Result) -> list[str]:
    profile, partition = Profile.of(problem.space, genes_in(result, problem)), result.partition
    texts = [profile.why_undefined(), _size_warning(profile)]
    if partition.buffer:
        check_training(partition)
        texts.append(_buffer_warning(problem, partition))
    return [text for text in texts if text]


def _slow_fitness_warnings(run: Run) -> list[str]:
    """What it has cost that Numba could not compile a function of totals."""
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


def genes_in(result: Result, problem: Problem) -> Array:
    """A result's split as genes of the problem's space."""
    return problem.encode(genes_of(problem, result.partition.folds))


def _reported(problem: Problem, plan: Config, asked: Sequence[FitnessSpec]) -> list[Objective]:
    """The metrics that were asked for, and those costly ones that the search has minimised."""
    used = [
        component for spec in plan.fitness for component, _ in spec.items if component.traits.metric
    ]
    specs = [*(FitnessSpec(((component, 1.0),)) for component in used), *asked]
    return as_metrics(problem, list({str(spec): spec for spec in specs}.values()))


def result_of(
    run: Run,
    problem: Problem,
    plan: Config,
    seed: int,
    metrics: Sequence[FitnessSpec] = (),
) -> Result:
    """`problem` is the one that was asked for; the run's may have its test part closed."""
    space = problem.space
    seconds = run.meter.seconds
    more = _reported(problem, plan, metrics)

    def solution(genes: Array, values: Sequence[float]) -> Solution:
        return solution_of(problem, genes, values, more, run.scorer)

    assert run.best_genes is not None
    points = (
        [] if run.front is None else zip(run.front.values.tolist(), run.front.genes, strict=True)
    )
    front = [solution(genes, values) for values, genes in sorted(points, key=lambda p: p[0])]
    best = None if front else solution(run.best_genes, run.best_score[VALUES:])
    settings = {**plan.describe(), "size_tolerance": space.tolerance}
    if stretch := problem.separation.account.stretch:
        settings["stretch"] = int(stretch)
    if "coverage" in settings:
        settings["coverage"] = run.scorer.coverage
    records = pd.DataFrame(run.trace.table(), columns=trace.COLUMNS)
    how = {
        "method": str(plan.method),
        "objectives": run.objectives,
        "seed": seed,
        "settings": settings,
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
    result = Result(how, history, problem.data, problem.data.index, best, front, references)
    result.warnings = [*_warnings(problem, result), *_slow_fitness_warnings(run)]
    return result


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
    searched, parts = problem, problem.space.parts
    starts = ordered_starts(plan.initial, problem)
    results: list[Result] = []
    seen: list[bytes] = []
    for repeat in range(repeats):
        repeat_seed = (
            int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0]) if repeat else seed
        )
        run = execute(searched, plan, starts, repeat_seed, jobs, progress, frozenset(seen))
        results.append(result := result_of(run, problem, plan, seed, metrics))
        genes = genes_in(result, problem)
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


def nested(
    result: Result, problem: Problem, plan: Config, jobs: int = 1, progress: bool | None = False
) -> Result:
    """The result with each fold's training set divided again, if the problem asks for that."""
    if problem.separation.inner is None:
        return result
    if not isinstance(plan.initial, Component):  # a split to start from is an outer one
        plan = replace(plan, initial="random")
    if result.stopped == "interrupted":  # valid inner folds, without a further wait
        plan = configure("random", None, {})
    done: list[Result] = []
    for repeat in result.repeats:
        inner = {}
        for k, train, _ in repeat.partition.rounds():
            seed = int(np.random.SeedSequence([result.seed, len(done), k]).generate_state(1)[0])
            within = solve(inner_problem(problem, k, train), plan, seed, 1, jobs, progress)
            if within.stopped == "interrupted":
                raise KeyboardInterrupt
            folds, placed = np.full(len(problem.ids), NOWHERE, GENE), within.partition
            folds[train] = placed.folds
            inner[k] = Partition(
                placed.parts, folds, {n: train[b] for n, b in placed.buffer.items()}
            )
            name = problem.fold_names[k]
            result.warnings += [f"Inside fold {name}: {text}" for text in within.warnings]
        done.append(repeat.with_inner(inner))
    return done[0].with_repeats(done[1:])


@functools.cache
def warm_up() -> None:
    """Compile or load the usual kernels now. A search does that for those that it needs."""
    data = synthetic(12, 2, groups=6)
    for groups, fitness in (("group", "lwd"), ("none", "lwd=1,pld=1")):
        execute(
            Problem(data, 2, groups=groups), configure("anneal", fitness, {"effort": 1e-3}), [], 0
        )
