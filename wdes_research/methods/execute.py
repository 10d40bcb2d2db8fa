"""Running a plan on a problem: compiling, seeding, progress and Ctrl-C."""

import functools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from wdes_research.data.generate import synthetic
from wdes_research.errors import WdesError
from wdes_research.fitness.objective import objectives, recipes
from wdes_research.kernels.jit import new_stream
from wdes_research.kernels.sizes import fit_sizes
from wdes_research.methods.baselines import run_plugin
from wdes_research.methods.plan import Plan
from wdes_research.methods.run import Run
from wdes_research.problem.genes import random_genes
from wdes_research.problem.problem import Problem
from wdes_research.search.local import LocalSearch
from wdes_research.search.meter import Meter
from wdes_research.support.progress import bar
from wdes_research.support.seeding import seeded
from wdes_research.toolbox.evaluator import Evaluator


@functools.cache
def warm_up() -> None:
    """Compile or load every kernel now, so that no later search pauses or is timed for it."""
    problem, rng = Problem(synthetic(8, 2), 2, size_tolerance=0.2), np.random.default_rng(0)
    genes, (low, high, _, _) = random_genes(problem, rng), problem._limits
    fit_sizes(genes, problem._unit_sizes, problem._free, low, high, 1, new_stream(rng))
    LocalSearch(objectives(problem, recipes("lwd"))[0], True, Meter(), effort=1e-3)(genes, rng)


@contextmanager
def _gentle_interrupt(meter: Meter) -> Iterator[None]:
    """The first Ctrl-C lets the search stop at its next look; a second is not delayed."""

    def note(number: int, frame: object) -> None:
        if meter.interrupted:
            raise KeyboardInterrupt
        meter.interrupted = True

    ours = threading.current_thread() is threading.main_thread()
    if not ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def check(problem: Problem, plan: Plan) -> None:
    """Refuse a method that would ignore a part of the problem."""
    if plan.method.traits.get("blind") and (problem._balance or np.ptp(problem.class_weights)):
        raise WdesError(
            f"The method {plan.method.name!r} has no fitness, so it cannot follow balance or "
            "class_weights. Use a method that searches, such as the default."
        )


def execute(
    problem: Problem,
    plan: Plan,
    seed: int,
    jobs: int,
    progress: bool | None,
    taboo: frozenset[bytes] = frozenset(),
) -> Run:
    """Search a problem that is in id order. Ctrl-C ends it early, with the best so far."""
    check(problem, plan)
    warm_up()
    settings, method = plan.settings, plan.method
    budget = settings.evaluations and max(1, round(settings.evaluations * settings.effort))
    meter = Meter(budget, settings.time_limit)
    # A user's function may draw from the global generators.
    with seeded(seed) if plan.plugins else nullcontext():
        goals = objectives(problem, plan.fitness)
        coverage = settings.coverage
        if coverage is None:
            coverage = method.traits.get("covers", False) or any(goal.coverage for goal in goals)
        evaluator = Evaluator(goals, coverage, meter, taboo)
        run = Run(evaluator, settings, np.random.default_rng(seed), jobs)
        with bar("Searching", 1.0, progress, counted=False) as shown, _gentle_interrupt(meter):
            meter.on_progress = lambda done: shown.update(max(0.0, min(done, 0.999) - shown.n))
            try:
                if method.builtin:
                    method(run)
                else:
                    run_plugin(run, method)
            except KeyboardInterrupt:
                meter.interrupted = True
                if evaluator.best is None:
                    raise
    return run
