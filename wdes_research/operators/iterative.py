"""Iterative stratification: rarest class first, each unit to the fold that wants it most."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.problem.limits import FREE
from wdes_research.problem.view import View


def _most(rng: Rng, *keys: Array) -> int:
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
    genes, units = problem.pinned.copy(), problem.unit_sizes
    left = amounts.sum(axis=0, dtype=float)
    wants, room = np.outer(problem.ratios, left), problem.ratios * len(problem.ids)

    def place(unit: int | np.integer, fold: int) -> None:
        genes[unit] = fold
        wants[fold] -= amounts[unit]
        room[fold] -= units[unit]
        left[:] -= amounts[unit]

    for unit in np.flatnonzero(genes != FREE):
        place(unit, genes[unit])
    full = np.bincount(genes[genes != FREE], units[genes != FREE], len(room)) >= problem.sizes
    wants[full] = room[full] = -np.inf
    while (left > 0).any():
        label = _most(rng, np.where(left > 0, -left, -np.inf))
        for unit in np.flatnonzero((genes == FREE) & (amounts[:, label] > 0)):
            place(unit, _most(rng, wants[:, label], room))
        left[label] = 0
    for unit in np.flatnonzero(genes == FREE):
        place(unit, _most(rng, room))
    if problem.groups is not None or problem.space.tolerance:  # a tolerance is a promise
        return problem.repair(genes, rng)
    for fold in np.setdiff1d(np.arange(problem.n_folds), genes):  # an empty fold is no fold
        sizes = np.bincount(genes, minlength=problem.n_folds)
        genes[problem.free[sizes[genes[problem.free]].argmax()]] = fold
    return genes
