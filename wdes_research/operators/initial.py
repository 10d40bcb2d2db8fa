"""Initialisers: where a search starts."""

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research.operators.iterative import stratify
from wdes_research.problem.view import View

INITIALS = Registry("initial", "problem", "rng", gets_state=True)


@INITIALS.builtin("random")
def at_random(problem: View, rng: Rng) -> Array:
    """A random split: the paper's."""
    return problem.random_genes(rng)


@INITIALS.builtin("ips", shuffles_one_start=True)
def ips(problem: View, rng: Rng) -> Array:
    """Iterative Pixel Stratification, and slight shuffles of it."""
    return stratify(problem, problem.unit_counts, rng)
