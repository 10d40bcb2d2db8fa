"""Baselines and controls."""

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.plan import BUDGET, METHODS, SEARCH
from wdes_research.methods.run import Run
from wdes_research.operators.iterative import presence, stratify
from wdes_research.problem.problem import Problem


@METHODS.builtin("random", takes=BUDGET, blind=True)
def at_random(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array:
    """A random split: the paper's first baseline."""
    return problem.random_genes(rng)


@METHODS.builtin("ips", takes=BUDGET, blind=True)
def ips(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array:
    """Iterative Pixel Stratification: the paper's second baseline. Sizes are not kept."""
    return stratify(problem, problem.unit_counts, rng)


@METHODS.builtin("iterative_presence", takes=BUDGET, blind=True)
def iterative_presence(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array:
    """Iterative stratification on class presence (Sechidis et al. 2011). Sizes are not kept."""
    return stratify(problem, presence(problem), rng)


@METHODS.builtin("best_of_random", takes=(*SEARCH, "stagnation"), capped=True)
def best_of_random(problem: Problem, fitness: Run, budget: int, rng: Rng) -> Array | None:
    """The best of as many random splits as the budget allows: a control."""
    for _ in range(budget):
        fitness(problem.random_genes(rng))
    return fitness.best
