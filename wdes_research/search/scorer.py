"""`Scorer`: from the genes of a population to its scores."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._kernels.columns import Gauge
from wdes_research._kernels.ranks import SHORTFALL, VALUES, VIOLATION, add_up, weigh_distances
from wdes_research._utils.arrays import Array
from wdes_research.fitness.constraints import Constraints
from wdes_research.fitness.objective import Objective, objective_by, weighted_sum
from wdes_research.fitness.plugins import PluginTerm
from wdes_research.fitness.terms import Term
from wdes_research.problem.coverage import coverage_prices
from wdes_research.problem.genes import partition_key
from wdes_research.problem.profile import Profile
from wdes_research.problem.view import View
from wdes_research.search.population import Population

REPEATED = 2.0**300  # the shortfall of a split that an earlier repeat has found
QUICK_ENTRIES = 2_000_000  # so many counts are measured in a few milliseconds
SPARE_ENTRIES = 30_000  # and so many in about the time that a few calls from Python take
# Where one number must say it all, these many random splits' fitness stand for a missing class, and
# for a broken constraint.
MISSING_CLASS = 10.0
BROKEN_CONSTRAINT = 1e6


class Scorer:
    """The objectives of a run, with what outranks them. It counts nothing: the run does.

    `taboo` holds the splits of earlier repeats, which rank below any other.
    """

    def __init__(
        self,
        problem: View,
        objectives: Sequence[Objective],
        coverage: bool,
        constraints: Constraints | None = None,
        taboo: frozenset[bytes] = frozenset(),
    ) -> None:
        self.problem = problem
        self.space = space = problem.space
        self.objectives = tuple(objectives)
        self.coverage = coverage
        self.constraints = constraints or None
        self.taboo = taboo
        absent, untrained, training = coverage_prices(space)
        self.absent = absent * coverage
        self._prices = (self.absent, untrained * coverage, training)
        self._gauge = Gauge(space.columns, space.units, space.n_folds)
        self._distance_weights = np.array([goal.distance_weights for goal in objectives])
        self._other_terms = [
            (m, weight, term)
            for m, goal in enumerate(objectives)
            for weight, term in goal.other_terms
        ]
        self.plugins = [term for goal in objectives for _, term in goal.plugins]
        self.unchecked_for_noise: list[PluginTerm] = []
        self._guides: dict[Any, Objective] = {}
        is_quick = not constraints and all(term.takes_stacks for *_, term in self._other_terms)
        # The rows to score between two looks at the clock and at Ctrl-C.
        entries = len(space.columns.value) + 1
        self.batch = max(1, QUICK_ENTRIES // entries) if is_quick else 1
        # The same where all but the first may turn out to be needless.
        self.short_batch = min(self.batch, max(1, SPARE_ENTRIES // entries), 4)

    def population(self, genes: Array) -> Population:
        """A stale population that takes over this matrix of genes."""
        count = len(genes)
        scores = np.empty((count, VALUES + len(self.objectives)))
        scores.fill(np.inf)
        return Population(
            genes,
            np.empty((count, *self._gauge.shape)),
            np.empty((count, self.space.n_folds, len(self.objectives))),
            scores,
            ~np.zeros(count, bool),
            np.zeros(count, np.int64),
            scores.copy(),
        )

    def score(self, population: Population, rows: Array) -> None:
        """Measure some rows, and give them their scores."""
        self._gauge.fill(population.genes, rows, population.tables)
        weigh_distances(population.tables, rows, self._distance_weights, population.by_fold)
        if self._other_terms:
            self._add_other_terms(population, rows)
        self.add_up(population, rows)

    def _add_other_terms(self, population: Population, rows: Array) -> None:
        if len(rows) == 1:
            row = rows[0]
            split = Profile.of_tables(self.space, population.genes[row], population.tables[row])
            for m, weight, term in self._other_terms:
                population.by_fold[row, :, m] += weight * self._by_fold(term, split)
            return
        stack = population.profile(self.space, rows)
        for m, weight, term in self._other_terms:
            if term.takes_stacks:
                parts = term.by_fold(stack)
            else:
                parts = np.array([self._by_fold(term, split) for split in stack.each()])
            population.by_fold[rows, :, m] += weight * parts

    def _by_fold(self, term: Term, split: Profile) -> Array:
        parts = term.by_fold(split)
        if isinstance(term, PluginTerm) and term in self.unchecked_for_noise:
            self.unchecked_for_noise.remove(term)
            term.check_noise(split, float(parts.sum()))
        return parts

    def add_up(self, population: Population, rows: Array) -> None:
        """Give some rows their scores, from the tables and the parts by fold that they have."""
        scores = population.scores
        add_up(population.tables, population.by_fold, rows, *self._prices, scores, population.stale)
        if self.constraints:
            for row in rows:
                scores[row, VIOLATION] = self.constraints.total(population.genes[row])
        if self.taboo:
            for row in rows:
                if partition_key(population.genes[row]) in self.taboo:
                    scores[row, SHORTFALL] = REPEATED

    def check_separable(self) -> None:
        """Refuse a fitness that is no sum of parts which each depend on one fold alone."""
        for term in self.plugins:
            term.check_separable()

    def guide(self, by: Any) -> Objective:
        """The fitness that an operator aims by."""
        if str(by) not in self._guides:
            self._guides[str(by)] = objective_by(self.problem, by)
        return self._guides[str(by)]

    @cached_property
    def scales(self) -> Array:
        """Each objective's size in random splits."""
        return np.array([objective.typical() for objective in self.objectives])

    def weights(self, given: Sequence[float]) -> Array:
        """Weights on the raw objectives, from weights on the scaled ones."""
        return np.array(given, float) / (self.scales if len(self.objectives) > 1 else 1)

    @cached_property
    def even_weights(self) -> Array:
        """The weights that give each objective an equal say."""
        return self.weights([1] * len(self.objectives))

    def blend(self, weights: Sequence[float]) -> Objective:
        """One objective for a local search to follow."""
        return weighted_sum(self.objectives, self.weights(weights).tolist())

    def as_values(self, score: list[float]) -> list[float]:
        """Values that carry a score's violation and shortfall too, for code that takes no more."""
        violation, shortfall, *values = score
        if not violation and not shortfall:
            return values
        gaps = MISSING_CLASS * shortfall / max(coverage_prices(self.space)[0].max(), 1)
        if violation:
            gaps += BROKEN_CONSTRAINT * (1 + violation)
        return (values + gaps * self.scales).tolist()
