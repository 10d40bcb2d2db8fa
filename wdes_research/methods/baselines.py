"""Baselines and controls."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.registry import METHODS
from wdes_research.operators.iterative import presence, stratify
from wdes_research.operators.mutation import move
from wdes_research.problem.view import View
from wdes_research.search.config import BUDGET, SEARCH
from wdes_research.search.run import BATCH, Run


@METHODS.builtin("random", takes=BUDGET, ignores_fitness=True)
def at_random(problem: View, run: Run, budget: int, rng: Rng) -> Array:
    """A random split: the paper's first baseline."""
    return problem.random_genes(rng)


@METHODS.builtin("ips", takes=BUDGET, ignores_fitness=True)
def ips(problem: View, run: Run, budget: int, rng: Rng) -> Array:
    """Iterative Pixel Stratification: the paper's second baseline. Sizes are not kept."""
    ordered = View(run.space)
    return problem.decode(stratify(ordered, ordered.unit_counts, rng))


@METHODS.builtin("iterative_presence", takes=BUDGET, ignores_fitness=True)
def iterative_presence(problem: View, run: Run, budget: int, rng: Rng) -> Array:
    """Iterative stratification on class presence (Sechidis et al. 2011). Sizes are not kept."""
    ordered = View(run.space)
    return problem.decode(stratify(ordered, presence(ordered), rng))


@METHODS.builtin("best_of_random", takes=(*SEARCH, "stagnation"), ends_by_budget=True)
def best_of_random(problem: View, run: Run, budget: int, rng: Rng) -> Array | None:
    """The best of as many random splits as the budget allows: a control."""
    toolbox = run.toolbox()
    while not run.stopped or run.best_genes is None:
        draws = toolbox.start(BATCH)
        # A draw has the target sizes. Where a tolerance allows others, moves vary them.
        for _ in range(run.space.n_folds if run.space.is_loose else 0):
            move(run, draws, np.arange(len(draws)), rng)
        toolbox.evaluate_rows(draws)
        run.log_batch(draws.evaluated())
    return run.best
