"""From a problem and a plan to a `Result`."""

import functools
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.errors import listing
from wdes_research.fitness.objective import Objective
from wdes_research.methods.execute import execute
from wdes_research.methods.plan import Plan
from wdes_research.methods.run import Run
from wdes_research.metrics.profile import Profile, random_profiles
from wdes_research.operators.iterative import stratify
from wdes_research.problem.genes import is_valid, partition_key
from wdes_research.problem.groups import ungrouped_advice
from wdes_research.problem.problem import GROUP_TOLERANCE, Problem
from wdes_research.results.result import Point, Result
from wdes_research.results.scorecard import Scorecard
from wdes_research.support.arrays import Array
from wdes_research.version import __version__

IPS_LIMIT = 50_000  # units; beyond it a reference line is not worth the wait


@functools.cache
def versions() -> dict[str, str]:
    """The software that a result came from."""
    libraries = {name: version(name) for name in ("deap", "numba", "numpy", "scipy", "pandas")}
    return {"wdes-research": __version__, "python": platform.python_version(), **libraries}


def make_problem(data: Any, plan: Plan, options: dict[str, Any]) -> Problem:
    """The caller's problem. With `sd` among several objectives, sizes must be free to trade."""
    trades_sizes = len(plan.fitness) > 1 and any(recipe.uses("sd") for recipe in plan.fitness)
    if trades_sizes and options.get("size_tolerance") is None:
        options = {**options, "size_tolerance": GROUP_TOLERANCE}
    return Problem(data, **options)


def _references(goals: tuple[Objective, ...], bounds: dict[str, float]) -> dict[str, list[float]]:
    problem = goals[0].problem
    found = {
        "random": [float(np.median([g.value(p) for p in random_profiles(problem)])) for g in goals]
    }
    if problem.n_units <= IPS_LIMIT:
        ips = Profile.of(problem, stratify(problem, problem._unit_counts, np.random.default_rng(0)))
        found["ips"] = [goal.value(ips) for goal in goals]
    if len(goals) == 1 and goals[0].name in bounds and not np.ptp(problem.class_weights):
        found["bound"] = [bounds[goals[0].name]]
    return found


def _size_warning(profile: Profile) -> str | None:
    problem = profile.problem
    sizes = f"{listing(profile.sizes, 12)} instead of {listing(problem.sizes, 12)}"
    if not is_valid(problem, profile.genes):
        return f"This method does not keep the fold sizes: they are {sizes}."
    if problem._limits.met or problem.groups is None:
        return None
    unit = problem._unit_sizes.argmax()
    largest = problem.groups[problem.units == unit][0]
    return (
        f"The groups do not allow sizes within {100 * problem._tolerance:g}% of the dataset: the "
        f"nearest found are {sizes}. The largest group, {largest!r}, "
        f"has {problem._unit_sizes[unit]:,} images. Use finer groups, fewer folds or a larger "
        "--size-tolerance."
    )


def _warnings(profile: Profile) -> list[str]:
    problem = profile.problem
    advice = ungrouped_advice(problem.data, profile.genes) if problem.groups is None else None
    return [text for text in (profile.why_undefined(), _size_warning(profile), advice) if text]


def _result(run: Run, problem: Problem, plan: Plan, seed: int) -> Result:
    """`problem` is the one that was asked for; the run's may have its test part closed."""
    seconds, goals = run.meter.seconds, run.evaluator.objectives

    def point(genes: Array, values: Any) -> Point:
        card = Scorecard.of(Profile.of(problem, genes), random_profiles(problem))
        return Point(problem._caller.expand(problem._to_caller(genes)), list(values), card)

    assert run.evaluator.best is not None
    front = [
        point(i.genes, i.fitness.values)
        for i in sorted(run.archive, key=lambda i: i.fitness.values)
    ]
    best = point(run.evaluator.best, run.evaluator.best_rank[1:])
    settings = {**plan.describe(), "size_tolerance": problem._tolerance}
    if "coverage" in settings:
        settings["coverage"] = run.evaluator.coverage
    result = Result(
        method=str(plan.method),
        objectives=[goal.name for goal in goals],
        seed=seed,
        settings=settings,
        versions=dict(versions()),
        history=pd.DataFrame(run.history),
        seconds=seconds,
        stopped=run.stop or "done",
        proof=run.proof,
        warnings=[],
        data=problem._caller.data,
        _index=problem._caller.data.index,
        _point=best,
        _front=front,
        _references=functools.partial(_references, goals, best.card.bounds),
    )
    if front:
        result._point = result.pick()._point
    result.warnings = _warnings(Profile.of(problem, problem._genes_of(result._point.folds)))
    return result


def solve(
    problem: Problem,
    plan: Plan,
    seed: int,
    repeats: int = 1,
    jobs: int = 1,
    progress: bool | None = False,
) -> Result:
    """Search `repeats` times. Later repeats keep the first's test part and avoid earlier splits."""
    problem = searched = problem._in_id_order()
    results: list[Result] = []
    seen: list[bytes] = []
    for repeat in range(repeats):
        own = int(np.random.SeedSequence([seed, repeat]).generate_state(1)[0]) if repeat else seed
        run = execute(searched, plan, own, jobs, progress, frozenset(seen))
        results.append(_result(run, problem, plan, seed))
        genes = problem._genes_of(results[-1]._point.folds)
        seen.append(partition_key(genes))
        if run.meter.interrupted:
            results[0].stopped = "interrupted"
            break
        if (
            repeat == 0 < repeats - 1
            and "test" in problem.fold_names[1:]
            and problem.fold_names[0] == 0
        ):
            searched = problem._with_fold_closed(genes, problem.n_folds - 1)
    first, *first._later = results
    if len(set(seen)) < len(seen):
        first.warnings.append(
            f"Only {len(set(seen))} of the {len(seen)} repeats differ: the method or the groups "
            "leave little choice. Use the default method, or a larger --size-tolerance."
        )
    return first
