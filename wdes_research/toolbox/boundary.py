"""Calling an operator or a method. A user's sees the caller's order, and is checked."""

from typing import Any

import numpy as np

from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import GENE, Array, Rng, read_only
from wdes_research.support.registry import Component


def _indices(plugin: Component, value: Any, what: str, length: int, limit: int) -> Array:
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.shape != (length,):
        given = "None" if value is None else f"shape {array.shape}"
        raise plugin.fault(f"gave {given} where {length} {what} were due")
    if array.dtype.kind not in "iufb" or not np.isin(array, np.arange(limit)).all():
        raise plugin.fault(f"gave {what} that are not all whole numbers from 0 to {limit - 1}")
    return array.astype(GENE)


def genes_from(plugin: Component, problem: Problem, value: Any) -> Array:
    """Genes that a plug-in gave, checked and in the search's order."""
    genes = _indices(plugin, value, "fold numbers", problem.n_units, problem.n_folds)
    return genes[problem._caller_units]


def crossed(plugin: Component, problem: Problem, a: Array, b: Array, rng: Rng) -> list[Array]:
    """Two children, not yet repaired."""
    if plugin.builtin:
        return list(plugin(problem, a.copy(), b.copy(), rng))
    children = plugin(problem._caller, problem._to_caller(a), problem._to_caller(b), rng)
    if not isinstance(children, tuple | list | np.ndarray) or np.shape(children[:1])[1:] == ():
        raise plugin.fault("must return two children, as (a, b)")
    if len(children) != 2:
        raise plugin.fault(f"returned {len(children)} children. It must return two, as (a, b)")
    return [genes_from(plugin, problem, child) for child in children]


def mutated(plugin: Component, problem: Problem, genes: Array, rng: Rng) -> Array:
    """A mutant, not yet repaired."""
    if plugin.builtin:
        return plugin(problem, genes.copy(), rng)
    return genes_from(plugin, problem, plugin(problem._caller, problem._to_caller(genes), rng))


def selected(plugin: Component, scores: Array, k: int, rng: Rng) -> Array:
    """The indices of `k` parents."""
    chosen = plugin(read_only(scores), k, rng)
    return chosen if plugin.builtin else _indices(plugin, chosen, "indices", k, len(scores))
