"""Running a plan on a problem: seeding, the budget, progress and Ctrl-C."""

import functools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Rng
from wdes_research._utils.component import Component
from wdes_research._utils.metering import EVALUATOR, charged_to
from wdes_research._utils.progress import bar, reach
from wdes_research._utils.seeding import seeded
from wdes_research.data.generate import synthetic
from wdes_research.errors import WdesError
from wdes_research.fitness.objective import objectives
from wdes_research.methods.history import History
from wdes_research.methods.plan import Plan
from wdes_research.methods.run import Run
from wdes_research.operators.annealing.meter import Meter, Stopped
from wdes_research.problem.problem import Problem, problem_of
from wdes_research.problem.profile import Profile
from wdes_research.toolbox.contracts import genes_from
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.operators import Operators
from wdes_research.toolbox.trace import Trace

EVALUATIONS = 3000  # about what the paper's settings spend


@functools.cache
def warm_up() -> None:
    """Compile or load the usual kernels now. A search does that for those that it needs."""
    problem = Problem(synthetic(12, 2, groups=6), 2, groups="group")
    for posed, fitness in ((problem, "lwd"), (Problem(problem.data, 2), "lwd=1,pld=1")):
        execute(posed, Plan.make("anneal", fitness, {"effort": 1e-3}), 0, 1, False)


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
    asks = problem.space.covariates.names or np.ptp(problem.class_weights)
    if plan.method.traits.get("blind") and asks:
        raise WdesError(
            f"The method {plan.method.name!r} has no fitness, so it cannot follow balance or "
            "class_weights. Use a method that searches, such as the default."
        )


def _take_answer(run: Run, method: Component, answer: Any, rng: Rng) -> None:
    """A method's answer stands, even if it passed through a better split. A front only grows."""
    problem, evaluator, answers = run.operators.problem, run.evaluator, [answer]
    if len(run.objectives) > 1:
        several = isinstance(answer, list | tuple | np.ndarray) and not np.isscalar(answer[0])
        answers = [] if answer is None and evaluator.best is not None else answers
        answers = list(answer) if several else answers
    for given in answers:
        genes = genes_from(method, problem, given)
        genes = problem.encode(genes if method.traits.get("blind") else problem.repair(genes, rng))
        if evaluator.best is not None and np.array_equal(genes, evaluator.best):
            continue
        # Scoring one answer tells the method nothing, but of several the best are picked.
        if not evaluator.meter.evaluations or (len(answers) > 1 and not evaluator.has_seen(genes)):
            evaluator.charge()
        if len(run.objectives) == 1:
            evaluator.best_rank = (np.inf, np.inf)
        evaluator.on_score = run.note
        evaluator.book(Profile.of(evaluator.space, genes))


def _search(run: Run, method: Component, rng: Rng) -> None:
    evaluator, problem = run.evaluator, run.operators.problem
    meter, given = evaluator.meter, evaluator.meter.most_cost
    budget = given or max(1, round(EVALUATIONS * run.settings.effort))
    if method.traits.get("capped", not method.builtin):
        meter.most_cost = budget
    try:
        with charged_to(evaluator):
            answer = method(problem, run, budget, rng)
        _take_answer(run, method, answer, rng)
    except Stopped:
        evaluator.ended = run.stopped
        if evaluator.best is None:
            raise method.fault("spent its budget without evaluating a valid split") from None
    except KeyboardInterrupt:
        meter.interrupted = True
        if evaluator.best is None:
            raise
    meter.most_cost = given
    run.flush()


def _meter(problem: Problem, plan: Plan, outer: Evaluator | None) -> Meter:
    """A search that a method starts has no more than that method has left."""
    settings = plan.settings
    budget = settings.evaluations and max(1, round(settings.evaluations * settings.effort))
    if outer is not None and outer.meter.most_cost is not None:
        if outer.stopped and outer.best is not None:
            raise Stopped
        left = max(1, int(outer.meter.most_cost - outer.meter.cost))
        budget = min(budget or left, left)
    return Meter(budget, settings.time_limit, problem.n_units)


def _charge(outer: Evaluator, inner: Evaluator) -> None:
    outer.meter.evaluations += inner.meter.evaluations
    outer.meter.deltas += inner.meter.deltas * outer.meter.units // inner.meter.units


def execute(
    problem: Problem,
    plan: Plan,
    seed: int,
    jobs: int,
    progress: bool | None,
    taboo: frozenset[bytes] = frozenset(),
) -> Run:
    """Search a problem. Ctrl-C ends it early, with the best so far."""
    check(problem, plan)
    settings, rng, outer = plan.settings, np.random.default_rng(seed), EVALUATOR.get()
    meter = _meter(problem, plan, outer)
    # Genes are in id order, so that row order has no say, unless a user's code gets to see them.
    searched = problem if plan.shows_genes else problem_of(problem.space)
    with seeded(seed) if plan.plugins else nullcontext():  # they may use the global generators
        goals, coverage = objectives(problem, plan.fitness), settings.coverage
        if coverage is None:
            coverage = plan.method.traits.get("covers") or any(goal.coverage for goal in goals)
        evaluator, method = Evaluator(goals, coverage, meter, taboo), plan.method.start(searched)
        evaluator.trace = Trace(meter)
        operators = Operators(searched, problem, evaluator, settings, rng, jobs)
        run = Run(method, operators, History(evaluator, settings, problem))
        with bar("Searching", 1.0, progress, counted=False) as shown, _gentle_interrupt(meter):
            if progress is not False:
                meter.on_progress = lambda done: reach(shown, min(done, 0.999), meter.seconds)
            _search(run, method, rng)
    if outer is not None:
        _charge(outer, evaluator)
    return run
