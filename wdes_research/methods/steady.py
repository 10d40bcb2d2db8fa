"""Searches of one offspring at a time: the baseline to beat, and the method that beats it."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.registry import METHODS
from wdes_research.problem.genes import FIRST, PAIR
from wdes_research.problem.view import View
from wdes_research.search.config import SEARCH
from wdes_research.search.population import Population
from wdes_research.search.run import Run

STEADY = (*SEARCH, "initial", "stagnation")
ONE_PARENT = {"population": 1, "scheme": "mu_plus_lambda"}
TWICE = np.zeros(2, np.int64)
MOST_WAITING = 16
SECOND = np.ones(1, np.int64)


def _start(run: Run, size: int) -> Population:
    """The best `size` of the starting splits."""
    population = run.toolbox().start(max(size, len(run.tools.starts)))
    run.toolbox().evaluate_rows(population)
    return population.evaluated().best(size)


@METHODS.builtin(
    "one_plus_one", takes=STEADY, defaults={**ONE_PARENT, "mutation": "swap"}, ends_by_budget=True
)
def one_plus_one(problem: View, run: Run, budget: int, rng: Rng) -> Array | None:
    """The baseline to beat: one swap at a time, kept if it is no worse."""
    toolbox = run.toolbox()
    if run.space.is_loose:  # swaps alone would leave a size tolerance unused
        run.tools.operators["mutation"] = run.start_operator("mutation", "move")
    parent = _start(run, 1)
    waiting = 1
    while not run.stopped:
        # Several mutants are made at once, which is quicker. They are evaluated in turn, and once
        # one is no worse than the parent, the rest are dropped unseen.
        count = min(waiting, run.evaluations_until_row)
        mutants = parent.take(np.zeros(count, np.int64))
        toolbox.mutate_rows(mutants, np.arange(count))
        to_match = parent.scores[0].tolist()
        toolbox.evaluate_rows(mutants, until=to_match)
        last = count - 1 - np.count_nonzero(mutants.stale)
        if last >= 0 and mutants.scores[last].tolist() <= to_match:
            parent = mutants.take(np.array([last]))
            waiting = max(1, waiting * 2 // 3)
        else:
            waiting = min(2 * waiting, MOST_WAITING)
        run.log_batch(parent)
    return run.best


@METHODS.builtin(
    "partition_ga",
    takes=(*STEADY, "population", "selection", "mutation"),
    defaults={**ONE_PARENT, "mutation": "pairwise", "crossover": "partition"},
    ends_by_budget=True,
)
def partition_ga(problem: View, run: Run, budget: int, rng: Rng) -> Array | None:
    """Our best without a local search: a swap in every pair of folds, of which the good are kept.

    One evaluation judges them all, since partition crossover with the parent sorts them for free.
    """
    toolbox = run.toolbox()
    size = run.settings.population
    population = _start(run, size)
    while not run.stopped:
        run.log_batch(population)
        parent = toolbox.select_rows(population, 1) if size > 1 else population
        pair = parent.take(TWICE)
        toolbox.mutate_rows(pair, SECOND)
        toolbox.evaluate_rows(pair)
        toolbox.mate_rows(pair, PAIR)
        run.count_successes(pair)
        if size > 1:
            population = toolbox.survive_rows(population + pair.take(FIRST), size)
        elif pair.scores[0].tolist() <= population.scores[0].tolist():
            population = pair.take(FIRST)
    return run.best
