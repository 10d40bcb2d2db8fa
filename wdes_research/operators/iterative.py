"""Iterative stratification: rarest class first, each unit to the fold that wants it most."""

import numpy as np

from wdes_research.problem.genes import repair
from wdes_research.problem.pins import FREE
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array, Rng


def _most(rng: Rng, *keys: Array) -> int:
    """The index that is largest by each key in turn; ties at random."""
    tied = np.arange(len(keys[0]))
    for key in keys:
        values = key[tied]
        tied = tied[values >= values.max() - 1e-9]
        if len(tied) == 1:
            return int(tied[0])
    return int(rng.choice(tied))


def stratify(problem: Problem, amounts: Array, rng: Rng) -> Array:
    """Balance `amounts` (by unit and class). Without groups the target sizes are not kept."""
    genes, units = problem.pinned.copy(), problem._unit_sizes
    left = amounts.sum(axis=0, dtype=float)
    wants, room = np.outer(problem.ratios, left), problem.ratios * len(problem.ids)

    def place(unit: int | np.integer, fold: int) -> None:
        genes[unit] = fold
        wants[fold] -= amounts[unit]
        room[fold] -= units[unit]
        left[:] -= amounts[unit]

    for unit in np.flatnonzero(genes != FREE):
        place(unit, genes[unit])
    while (left > 0).any():
        label = _most(rng, np.where(left > 0, -left, -np.inf))
        for unit in np.flatnonzero((genes == FREE) & (amounts[:, label] > 0)):
            place(unit, _most(rng, wants[:, label], room))
        left[label] = 0
    for unit in np.flatnonzero(genes == FREE):
        place(unit, _most(rng, room))
    if problem.groups is not None or problem._tolerance:  # a tolerance is a promise
        return repair(problem, genes, rng)
    for fold in np.setdiff1d(np.arange(problem.n_folds), genes):  # an empty fold is no fold
        sizes = np.bincount(genes, minlength=problem.n_folds)
        genes[problem._free[sizes[genes[problem._free]].argmax()]] = fold
    return genes
