"""Crossovers. Each crosses some rows of the offspring in place, taking them two by two.

They may break the fold sizes, since the toolbox repairs every child.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from wdes_research._kernels.jit import new_streams
from wdes_research._kernels.variation import exchange_folds, exchange_genes, recombine_sets
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research._utils.registry import Registry
from wdes_research.errors import number
from wdes_research.fitness import FITNESS
from wdes_research.operators.guidance import fold_costs
from wdes_research.problem.genes import matchings

if TYPE_CHECKING:
    from wdes_research.search.population import Population
    from wdes_research.search.run import Run

CROSSOVERS = Registry(
    "crossover",
    "problem",
    "a",
    "b",
    "rng",
    builtin=("run", "offspring", "rows", "rng"),
    deap=("a", "b"),
    gets_state=True,
    aimed_by=FITNESS,
)


def _exchange_stretch(genes: Array, pair: Array, start: int, end: int) -> None:
    genes[pair, start:end] = genes[pair[::-1], start:end]


@CROSSOVERS.builtin("uniform")
def uniform(
    run: "Run", offspring: "Population", rows: Array, rng: Rng, gene_prob: float = 0.5
) -> None:
    """Each gene is exchanged with probability `gene_prob`: the paper's."""
    chance = number("gene_prob", gene_prob, 0, 1)
    exchange_genes(offspring.genes, rows, new_streams(rng, len(rows) // 2), chance)


@CROSSOVERS.builtin("one_point")
def one_point(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> None:
    """The genes after a random point are exchanged."""
    units = run.space.n_units
    for pair in rows.reshape(-1, 2):
        _exchange_stretch(offspring.genes, pair, int(rng.integers(1, units)), units)


@CROSSOVERS.builtin("two_point")
def two_point(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> None:
    """The genes between two random points are exchanged."""
    for pair in rows.reshape(-1, 2):
        start, end = sorted(1 + rng.choice(run.space.n_units, 2, replace=False))
        _exchange_stretch(offspring.genes, pair, start, end)


@CROSSOVERS.builtin("aligned")
def aligned(
    run: "Run", offspring: "Population", rows: Array, rng: Rng, gene_prob: float = 0.5
) -> None:
    """Uniform, after renumbering one parent's folds to match the other's."""
    genes = offspring.genes
    for row, numbers in zip(rows[1::2], matchings(genes, rows, run.space.fold_kinds), strict=True):
        genes[row] = numbers.take(genes[row])
    uniform(run, offspring, rows, rng, gene_prob)


@CROSSOVERS.builtin("foldwise", takes_fitness=True)
def foldwise(run: "Run", offspring: "Population", rows: Array, rng: Rng, by: Any = "lwd") -> None:
    """Each child takes over, whole, the other parent's fold that most beats its own."""
    costs = fold_costs(run, offspring, rows, by)
    numbers = matchings(offspring.genes, rows, run.space.fold_kinds)
    work = np.empty((3, run.space.n_units), GENE)
    exchange_folds(offspring.genes, rows, new_streams(rng, len(numbers)), costs, numbers, work)


@CROSSOVERS.builtin("partition", may_be_free=True)
def partition(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> bool:
    """Of each set of folds that trade only among themselves, the first child takes the better side.

    The fitness is a sum over folds, so both children are scored without an evaluation. Returning
    True tells the toolbox so.
    """
    scorer = run.scorer
    scorer.check_separable()
    run.measure(offspring, rows)
    work = np.empty((2, run.space.n_folds), np.int64)
    arrays = (offspring.genes, offspring.tables, offspring.by_fold)
    recombine_sets(*arrays, rows, scorer.even_weights, scorer.absent, work)
    return True


@CROSSOVERS.builtin("none", changes_nothing=True)
def none(run: "Run", offspring: "Population", rows: Array, rng: Rng) -> None:
    """No crossover."""
