"""Iterative stratification: rarest class first, each unit to the fold that wants it most."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.problem.limits import FREE
from wdes_research.problem.view import View


def _largest(rng: Rng, *keys: Array) -> int:
    """The index that is largest by each key in turn; ties at random."""
    tied = np.arange(len(keys[0]))
    for key in keys:
        values = key[tied]
        tied = tied[values >= values.max() - 1e-9]
        if len(tied) == 1:
            return int(tied[0])
    return int(rng.choice(tied))


def presence(problem: View) -> Array:
    """By unit and class, the images that hold it."""
    return np.transpose([np.bincount(problem.units, column > 0) for column in problem.counts.T])


def stratify(problem: View, amounts: Array, rng: Rng) -> Array:
    """Balance `amounts` (by unit and class). Without groups the target sizes are not kept."""
    genes = problem.pinned.copy()
    units = problem.unit_sizes
    unplaced = amounts.sum(axis=0, dtype=float)
    demand = np.outer(problem.ratios, unplaced)
    room = problem.ratios * len(problem.ids)

    def place(unit: int | np.integer, fold: int) -> None:
        genes[unit] = fold
        demand[fold] -= amounts[unit]
        room[fold] -= units[unit]
        unplaced[:] -= amounts[unit]

    for unit in np.flatnonzero(genes != FREE):
        place(unit, genes[unit])
    is_pinned = genes != FREE
    full = np.bincount(genes[is_pinned], units[is_pinned], len(room)) >= problem.sizes
    demand[full] = room[full] = -np.inf
    while (unplaced > 0).any():
        label = _largest(rng, np.where(unplaced > 0, -unplaced, -np.inf))
        for unit in np.flatnonzero((genes == FREE) & (amounts[:, label] > 0)):
            place(unit, _largest(rng, demand[:, label], room))
        unplaced[label] = 0
    for unit in np.flatnonzero(genes == FREE):
        place(unit, _largest(rng, room))
    if problem.groups is not None or problem.space.tolerance:  # their size limits are binding
        return problem.repair(genes, rng)
    # A fold that has stayed empty takes one image from the largest.
    for fold in np.setdiff1d(np.arange(problem.n_folds), genes):
        sizes = np.bincount(genes, minlength=problem.n_folds)
        genes[problem.free[sizes[genes[problem.free]].argmax()]] = fold
    return genes
