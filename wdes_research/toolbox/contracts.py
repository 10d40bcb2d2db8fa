"""Calling an operator, and checking what a user's gives back."""

from typing import Any

import numpy as np

from wdes_research._utils.arrays import GENE, Array, Rng, read_only
from wdes_research._utils.component import Component
from wdes_research.problem.problem import Problem


def _indices(plugin: Component, value: Any, what: str, length: int, limit: int) -> Array:
    if not plugin.plugins:
        return value
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.shape != (length,):
        given = "None" if value is None else f"shape {array.shape}"
        raise plugin.fault(f"gave {given} where {length} {what} were due")
    kind = array.dtype.kind
    is_integer = kind in "iub" or (kind == "f" and (array == np.floor(array)).all())
    if not is_integer or (length and (array.min() < 0 or array.max() >= limit)):
        raise plugin.fault(f"gave {what} that are not all whole numbers from 0 to {limit - 1}")
    return array.astype(GENE)


def genes_from(plugin: Component, problem: Problem, value: Any) -> Array:
    """Genes that a component gave, checked but not yet repaired."""
    if not plugin.plugins:
        return value
    return _indices(plugin, value, "fold numbers", problem.n_units, problem.n_folds)


def crossed(plugin: Component, problem: Problem, a: Array, b: Array, rng: Rng) -> list[Array]:
    """Two children, not yet repaired."""
    children = plugin(problem, a.copy(), b.copy(), rng)
    if not plugin.plugins:
        return children
    listed = isinstance(children, tuple | list | np.ndarray) and len(children) > 0
    if not listed or np.isscalar(children[0]):
        raise plugin.fault("must return two children, as (a, b)")
    if len(children) != 2:
        raise plugin.fault(f"returned {len(children)} children. It must return two, as (a, b)")
    return [genes_from(plugin, problem, child) for child in children]


def mutated(plugin: Component, problem: Problem, genes: Array, rng: Rng) -> Array:
    """A mutant, not yet repaired."""
    return genes_from(plugin, problem, plugin(problem, genes.copy(), rng))


def chosen(plugin: Component, scores: Array, k: int, rng: Rng) -> Array:
    """The indices of `k` parents, or of `k` survivors."""
    return _indices(plugin, plugin(read_only(scores), k, rng), "indices", k, len(scores))
