"""Mutations. Each changes some rows of the offspring in place."""

from typing import TYPE_CHECKING, Any

import numpy as np

from wdes_research._kernels.jit import new_streams
from wdes_research._kernels.variation import shuffle_genes, swap_genes, swap_in_pairs
from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research.errors import number, whole_number
from wdes_research.fitness import FITNESS
from wdes_research.operators.guidance import worst_cells
from wdes_research.problem.limits import FREE
from wdes_research.problem.space import Space

if TYPE_CHECKING:
    from wdes_research.search.population import Population
    from wdes_research.search.run import Run

MUTATIONS = Registry(
    "mutation",
    "problem",
    "genes",
    "rng",
    builtin=("run", "offspring", "rows", "rng"),
    deap=("individual",),
    gets_state=True,
    aimed_by=FITNESS,
)
CANDIDATES = 32  # the random swaps among which `guided` chooses


@MUTATIONS.builtin("shuffle")
def shuffle(
    run: "Run", offspring: "Population", rows: Array, rng: Rng, gene_prob: float = 0.2
) -> None:
    """Each gene swaps with a random other with probability `gene_prob`: the paper's."""
    chance = number("gene_prob", gene_prob, 0, 1)
    if len(run.space.free) > 1:
        shuffle_genes(offspring.genes, rows, new_streams(rng, len(rows)), run.space.free, chance)


@MUTATIONS.builtin("swap")
def swap(run: "Run", offspring: "Population", rows: Array, rng: Rng, k: int = 1) -> None:
    """`k` swaps between different folds."""
    swaps = whole_number("k", k, 1)
    swap_genes(offspring.genes, rows, new_streams(rng, len(rows)), run.space.free, swaps)


def _free_unit_limits(space: Space) -> tuple[Array, Array]:
    """The least and the most free units of each fold, between which one may move alone."""
    if not space.is_loose:
        return np.full(space.n_folds, space.n_units), np.zeros(space.n_folds, np.int64)
    pinned = np.bincount(space.pinned[space.pinned != FREE], minlength=space.n_folds)
    return space.limits.low - pinned, space.limits.high - pinned


@MUTATIONS.builtin("pairwise")
def pairwise(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> None:
    """The folds are paired at random, and each pair gets one swap: for partition crossover.

    Where a size tolerance gives single images room, a pair sometimes moves one image instead.
    """
    space = run.space
    low, high = space.memo("free unit limits", lambda: _free_unit_limits(space))
    work = np.empty((2, space.n_folds), np.int64)
    swap_in_pairs(offspring.genes, rows, new_streams(rng, len(rows)), space.free, low, high, work)


def _shift_units(space: Space, genes: Array, rng: Rng) -> bool:
    """Move random units from one fold to another. Returns whether the limits let any move."""
    sizes = np.bincount(genes, space.unit_sizes, space.n_folds)
    source, target = rng.choice(space.n_folds, 2, replace=False)
    spare = sizes[source] - space.limits.low[source]
    room = space.limits.high[target] - sizes[target]
    images = rng.integers(max(int(min(spare, room)), 0) + 1)
    members = rng.permutation(space.free[genes[space.free] == source])
    moved = members[np.cumsum(space.unit_sizes[members]) <= images]
    genes[moved] = target
    return len(moved) > 0


@MUTATIONS.builtin("move")
def move(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> None:
    """Some units go to another fold, as far as the size limits allow; or else one swap."""
    if run.space.exact:
        swap(run, offspring, rows, rng)
        return
    for n, row in enumerate(rows):
        if rng.random() >= 0.5 or not _shift_units(run.space, offspring.genes[row], rng):
            swap(run, offspring, rows[n : n + 1], rng)


@MUTATIONS.builtin("guided", takes_fitness=True)
def guided(run: "Run", offspring: "Population", rows: Array, rng: Rng, by: Any = "lwd") -> None:
    """One swap aimed at the worst class and fold, with the fold that errs most the other way."""
    space = run.space
    for row, (fold, amounts) in zip(rows, worst_cells(run, offspring, rows, by), strict=True):
        genes = offspring.genes[row]
        fair = space.unit_sizes * (amounts.sum() / space.n_images)
        excess = np.bincount(genes, amounts - fair, space.n_folds)
        opposed = excess * np.copysign(1, excess[fold])
        opposed[fold] = np.inf
        other = opposed.argmin()
        mine = space.free[genes[space.free] == fold]
        theirs = space.free[genes[space.free] == other]
        if len(mine) and len(theirs):
            # Of a few random swaps, take the one that comes nearest to levelling the two folds.
            leaving = mine[rng.integers(len(mine), size=CANDIDATES)]
            arriving = theirs[rng.integers(len(theirs), size=CANDIDATES)]
            levelling = (excess[fold] - excess[other]) / 2
            best = np.abs(amounts[leaving] - amounts[arriving] - levelling).argmin()
            genes[leaving[best]] = other
            genes[arriving[best]] = fold


@MUTATIONS.builtin("none", changes_nothing=True)
def none(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> None:
    """No mutation."""
