"""The functions behind a toolbox's names."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from deap import base, tools

from wdes_research.errors import WdesError, listing, positive
from wdes_research.operators.iterative import stratify
from wdes_research.operators.mutation import shuffle
from wdes_research.problem.genes import is_valid, random_genes, repair
from wdes_research.problem.pins import FREE, pinned_images
from wdes_research.search.local import LocalSearch, Turn
from wdes_research.support.arrays import Array, Rng
from wdes_research.toolbox import boundary
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.individual import Fitness, Individual, Score, scores_of
from wdes_research.toolbox.settings import Settings

SCATTER = 0.01  # the shuffling that makes a population out of one starting split


class Workshop:
    """Operators bound to one problem and generator. Whatever they return is a valid split."""

    def __init__(self, evaluator: Evaluator, settings: Settings, rng: Rng, jobs: int = 1) -> None:
        self.evaluator, self.settings, self.rng, self.jobs = evaluator, settings, rng, jobs
        self.problem = evaluator.problem
        self.varied = self.repaired = 0  # genes that operators gave, and that repair then changed

    def toolbox(self) -> base.Toolbox:
        """A DEAP toolbox of these functions."""
        toolbox = base.Toolbox()
        for name in ("individual", "population", "evaluate", "mate", "mutate", "select", "improve"):
            toolbox.register(name, getattr(self, name))
        return toolbox

    @cached_property
    def _start(self) -> Array | None:
        problem, initial = self.problem, self.settings.initial
        if isinstance(initial, str) and initial in ("random", "ips"):
            if initial == "random":
                return None
            return repair(problem, stratify(problem, problem._unit_counts, self.rng), self.rng)
        caller = problem._caller
        try:
            folds = pinned_images(initial, caller.data, caller.fold_names)
        except WdesError as error:
            raise WdesError(f"initial must be 'random', 'ips' or a split. {error}") from error
        if (folds == FREE).any():
            lost = listing(np.array(caller.ids)[folds == FREE])
            raise WdesError(f"The initial split has no fold for {lost}. Give every image one.")
        return repair(problem, problem._genes_of(folds), self.rng)

    def _new(self, genes: Array) -> Individual:
        return Individual(genes, Fitness(len(self.evaluator.objectives)))

    def individual(self) -> Individual:
        """A starting split."""
        start = self._start
        return self._new(random_genes(self.problem, self.rng) if start is None else start)

    def population(self, n: int) -> list[Individual]:
        """`n` starting splits. From a given split, all but the first are slightly shuffled."""
        population = [self.individual() for _ in range(n)]
        for individual in population[1:] if self._start is not None else ():
            genes = shuffle(self.problem, individual.genes.copy(), self.rng, SCATTER)
            individual.genes[:] = repair(self.problem, genes, self.rng)
        return population

    def evaluate(self, individual: Any) -> Score:
        """The fitness values. An individual that a foreign operator broke is repaired first."""
        genes, problem = np.asarray(individual), self.problem
        whole = genes.shape == (problem.n_units,) and genes.dtype.kind in "iu"
        if not whole or genes.min() < 0 or genes.max() >= problem.n_folds:
            raise WdesError(
                f"An individual must hold {problem.n_units} fold numbers from 0 to "
                f"{problem.n_folds - 1}. Check the operator that made it."
            )
        if not is_valid(problem, genes) and isinstance(individual, Individual):
            self._accept(individual, genes)
        elif np.bincount(genes, minlength=problem.n_folds).min() == 0:
            raise WdesError("A split with an empty fold has no fitness. Give each fold an image.")
        return self.evaluator(genes)

    def _accept(self, individual: Individual, genes: Array) -> Individual:
        valid = repair(self.problem, genes, self.rng)
        self.varied += len(genes)
        self.repaired += int(np.count_nonzero(valid != genes))
        individual.genes[:] = valid
        del individual.fitness.values
        return individual

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        """Cross two individuals in place."""
        operator = self.settings.crossover
        a, b = boundary.crossed(operator, self.problem, first.genes, second.genes, self.rng)
        return self._accept(first, a), self._accept(second, b)

    def mutate(self, individual: Individual) -> tuple[Individual]:
        """Mutate an individual in place."""
        genes = boundary.mutated(self.settings.mutation, self.problem, individual.genes, self.rng)
        return (self._accept(individual, genes),)

    def select(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Choose `k` individuals; with several objectives, by NSGA-II's selection."""
        if len(self.evaluator.objectives) > 1:
            # The fast sort does not ask `dominates`, so it is blind to coverage.
            level = len({individual.fitness.shortfall for individual in individuals}) == 1
            return list(tools.selNSGA2(individuals, k, nd="log" if level else "standard"))
        chosen = boundary.selected(self.settings.selection, scores_of(individuals), k, self.rng)
        return [individuals[n] for n in chosen]

    def local_search(
        self, weights: Sequence[float], siblings: int = 1, work: float = 1
    ) -> LocalSearch:
        """A local search on a weighted sum of the objectives."""
        evaluator = self.evaluator
        parts = [o * float(w) for o, w in zip(evaluator.objectives, weights, strict=True)]
        state = evaluator.coverage, evaluator.meter, self.settings.effort * work, self.jobs
        return LocalSearch(sum(parts[1:], parts[0]), *state, siblings, evaluator.taboo)

    @cached_property
    def _search(self) -> LocalSearch:
        objectives = self.evaluator.objectives
        return self.local_search([1 / o.typical() for o in objectives] if objectives[1:] else [1])

    def improve(
        self,
        individual: Individual,
        effort: float = 0.01,
        *,
        _turn: Turn | None = None,
        _search: LocalSearch | None = None,
    ) -> tuple[Individual]:
        """Anneal an individual in place; an `effort` of 1 is a whole default search."""
        turn = _turn or Turn(window=(0.0, positive("effort", effort)))
        genes = repair(self.problem, individual.genes, self.rng)
        individual.genes[:] = (_search or self._search)(genes, self.rng, turn)
        del individual.fitness.values
        return (individual,)
