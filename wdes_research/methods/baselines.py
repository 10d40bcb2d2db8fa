"""Baselines, controls, and the frame in which a user's method runs."""

from typing import Any

import numpy as np

from wdes_research.errors import PluginError
from wdes_research.methods.plan import BUDGET, METHODS, SEARCH
from wdes_research.methods.run import Run
from wdes_research.metrics.coverage import coverage_prices
from wdes_research.operators.iterative import stratify
from wdes_research.problem.genes import random_genes, repair
from wdes_research.support.arrays import Array
from wdes_research.support.registry import Component
from wdes_research.toolbox.boundary import genes_from

ARGUMENTS = ("run",)
BATCH = 60  # evaluations to a row of history, as in a generation of the paper's


@METHODS.builtin("random", arguments=ARGUMENTS, takes=BUDGET, blind=True)
def at_random(run: Run) -> None:
    """A random split: the paper's first baseline."""
    run.log(run.evaluator(random_genes(run.problem, run.rng)))


@METHODS.builtin("ips", arguments=ARGUMENTS, takes=BUDGET, blind=True)
def ips(run: Run) -> None:
    """Iterative Pixel Stratification: the paper's second baseline. Sizes are not kept."""
    run.log(run.evaluator(stratify(run.problem, run.problem._unit_counts, run.rng)))


@METHODS.builtin("iterative_presence", arguments=ARGUMENTS, takes=BUDGET, blind=True)
def iterative_presence(run: Run) -> None:
    """Iterative stratification on class presence (Sechidis et al. 2011). Sizes are not kept."""
    run.log(run.evaluator(stratify(run.problem, run.problem._unit_presence, run.rng)))


class _Tally:
    """Evaluations one by one, logged in batches."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.values: list[float] = []

    def __call__(self, genes: Array) -> Any:
        score = self.run.evaluator(genes)
        self.values.append(score[0])
        if len(self.values) == BATCH:
            self.flush()
        return score

    def flush(self) -> None:
        if self.values:
            self.run.log(self.values)
            self.run.meter.advance(self.run.meter.evaluations / self.run.budget)
            self.values = []


@METHODS.builtin("best_of_random", arguments=ARGUMENTS, takes=(*SEARCH, "stagnation"))
def best_of_random(run: Run) -> None:
    """The best of as many random splits as the budget allows: a control."""
    tally = _Tally(run)
    for _ in range(run.budget):
        tally(random_genes(run.problem, run.rng))
        if run.stop:
            break
    tally.flush()


class _Spent(BaseException):
    """Ends a user's method. It is no Exception, so that the method does not catch it."""


def run_plugin(run: Run, method: Component) -> None:
    """Give a user's method a fitness that counts, keeps the budget, and remembers the best."""
    problem, tally, evaluator = run.problem, _Tally(run), run.evaluator
    own, ours = run.rng.spawn(2)
    gap = 0.0
    if evaluator.coverage:  # one number must carry both, so a gap costs ten random splits
        gap = 10 * evaluator.objectives[0].typical() / coverage_prices(problem)[0].max()

    def fitness(genes: Any) -> float:
        if evaluator.best is not None and (run.stop or run.meter.evaluations >= run.budget):
            raise _Spent
        score = tally(repair(problem, genes_from(method, problem, genes), ours))
        return float(score[0] + gap * score.shortfall)

    try:
        answer = genes_from(method, problem, method(problem._caller, fitness, run.budget, own))
    except _Spent:
        run.ended = run.stop or "evaluations"
    except PluginError as error:
        raise error.__cause__ if isinstance(error.__cause__, PluginError) else error from None
    else:
        # The method's answer stands, even if it passed through a better split.
        answer = repair(problem, answer, ours)
        evaluator.best_rank = (np.inf, np.inf)
        tally.values.append(evaluator(answer)[0])
        run.meter.evaluations -= 1
    tally.flush()
