"""Running a method on a problem: seeding, the budget, progress and Ctrl-C."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from wdes_research._kernels.ranks import VIOLATION
from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.context import CURRENT_RUN, ChargedTo
from wdes_research._utils.progress import bar, reach
from wdes_research._utils.seeds import seeded
from wdes_research.annealing.compilation import machine_code
from wdes_research.annealing.meter import Meter, Stopped
from wdes_research.errors import WdesError
from wdes_research.fitness.constraints import Constraints
from wdes_research.fitness.objective import objectives
from wdes_research.problem.view import View
from wdes_research.search.config import Config
from wdes_research.search.run import Run
from wdes_research.search.scorer import Scorer

EVALUATIONS = 3000  # about what the paper's settings spend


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


def check(problem: View, config: Config) -> None:
    """Refuse a method that would ignore a part of the problem."""
    asks = problem.space.covariates.names or np.ptp(problem.class_weights)
    if config.method.traits.ignores_fitness and asks:
        raise WdesError(
            f"The method {config.method.name!r} has no fitness, so it cannot follow balance or "
            "class_weights. Use a method that searches, such as the default."
        )


def scorer_of(problem: View, config: Config, taboo: frozenset[bytes] = frozenset()) -> Scorer:
    """A config's objectives and constraints on a problem."""
    goals = objectives(problem, config.fitness)
    coverage = config.coverage
    if coverage is None:
        method_covers = config.method is not None and config.method.traits.covers
        coverage = method_covers or any(goal.coverage for goal in goals)
    return Scorer(problem, goals, coverage, Constraints(config.constraints, problem), taboo)


def precompile(problem: View, config: Config) -> None:
    """Compile the user's functions that a run would compile, so that workers can load them."""
    terms = [component for spec in config.fitness for component, _ in spec.items]
    if config.local_search is True and any(term.traits.on == "totals" for term in terms):
        for goal in objectives(problem, config.fitness):
            for _, term in goal.plugins:
                if term.on_totals:
                    machine_code(term, problem.space)


def _take_split(run: Run, answer: Any) -> None:
    """A method's answer stands, even if it passed through a better split, unless that keeps the
    constraints better."""
    if run.method.traits.ignores_fitness:  # these need not keep the sizes
        genes = run.problem.encode(answer)
    else:
        genes = run.valid_genes(run.method, answer)
    if run.best_genes is not None and np.array_equal(genes, run.best_genes):
        return
    constraints = run.scorer.constraints
    if constraints and constraints.total(genes) > run.best_score[VIOLATION]:
        return
    if not run.meter.evaluations:  # otherwise this is free, since it tells the method nothing
        run.charge()
    run.best_score = [math.inf]
    run.score_one(genes)


def _take_front(run: Run, answer: Any) -> None:
    """The splits that a method returns join its front. Of several, each new one is evaluated."""
    if answer is None and run.best_genes is not None:
        return
    are_several = isinstance(answer, list | tuple | np.ndarray) and not np.isscalar(answer[0])
    for given in answer if are_several else [answer]:
        genes = run.valid_genes(run.method, given)
        if run.best_genes is not None and np.array_equal(genes, run.best_genes):
            continue
        if not run.meter.evaluations or (are_several and not run.has_paid_for(genes)):
            run.charge()
        run.score_one(genes)


def _search(run: Run, rng: Rng) -> None:
    method = run.method
    meter = run.meter
    given = meter.most_cost
    budget = given or max(1, round(EVALUATIONS * run.settings.effort))
    if not method.builtin if method.traits.ends_by_budget is None else method.traits.ends_by_budget:
        meter.most_cost = budget
    try:
        with ChargedTo(run):
            answer = method(run.problem, run, budget, rng)
        run.tools.end_last_generation()
        (_take_split if run.front is None else _take_front)(run, answer)
    except Stopped:
        meter.ended = meter.stop
        if run.best_genes is None:
            raise method.fault("spent its budget without evaluating a valid split") from None
    except KeyboardInterrupt:
        meter.interrupted = True
        if run.best_genes is None:
            raise
    meter.most_cost = given
    run.flush()


def _meter(problem: View, config: Config, outer: Run | None) -> Meter:
    """A search that a method starts has no more than that method has left."""
    budget = config.evaluations and max(1, round(config.evaluations * config.effort))
    if outer is not None and outer.meter.most_cost is not None:
        if outer.stopped and outer.best_genes is not None:
            raise Stopped
        left = max(1, int(outer.meter.most_cost - outer.meter.cost))
        budget = min(budget or left, left)
    return Meter(budget, config.time_limit, problem.n_units)


def execute(
    problem: View,
    config: Config,
    starts: list[Array],
    seed: int,
    jobs: int = 1,
    progress: bool | None = False,
    taboo: frozenset[bytes] = frozenset(),
) -> Run:
    """Search a problem, from any `starts` in id order. Ctrl-C ends it with the best so far."""
    check(problem, config)
    rng = np.random.default_rng(seed)
    outer = CURRENT_RUN.get()
    meter = _meter(problem, config, outer)
    with seeded(seed) if config.plugins else nullcontext():  # they may use the global generators
        scorer = scorer_of(problem, config, taboo)
        scorer.unchecked_for_noise = list(scorer.plugins)
        run = Run(scorer, config, meter, rng, starts=starts, jobs=jobs)
        with bar("Searching", 1.0, progress, counted=False) as shown, _gentle_interrupt(meter):
            if progress is not False:
                meter.on_progress = lambda done: reach(shown, min(done, 0.999), meter.seconds)
            _search(run, rng)
    if outer is not None:
        outer.meter.evaluations += meter.evaluations
        outer.meter.deltas += meter.deltas * outer.meter.units // meter.units
    return run
