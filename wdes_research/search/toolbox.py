"""A run's DEAP toolbox, and its tools for many rows.

The built-in methods call `start`, `evaluate_rows` and the like. DEAP's usual tools, such as `mate`
and `evaluate`, are views of one row on the same operators: see `individual_tools.py`. Where a user
has registered or decorated one of those, the tool for many rows calls the user's instead.
"""

import random
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from deap import base

from wdes_research._kernels.jit import new_stream
from wdes_research._kernels.ranks import touch
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research._utils.component import Component
from wdes_research.annealing.meter import Stopped
from wdes_research.operators import OPERATORS
from wdes_research.operators.mutation import shuffle
from wdes_research.operators.survival import crowded_comparison
from wdes_research.problem.genes import FIRST, repair_rows
from wdes_research.search.individual_tools import IndividualTools
from wdes_research.search.local_search import LocalSearch
from wdes_research.search.population import Population
from wdes_research.search.state import VARIATIONS

if TYPE_CHECKING:
    from wdes_research.search.run import Run

SCATTER = 0.01  # the shuffling that makes a population out of given splits
FOR_INDIVIDUALS = (
    *("individual", "population", "clone", "map", "evaluate"),
    *("mate", "mutate", "improve", "select", "parents", "survive"),
)
FOR_ROWS = (
    *("start", "evaluate_rows", "mate_rows", "mutate_rows"),
    *("improve_row", "select_rows", "survive_rows"),
)


class Tools:
    """The operators of one run. Whatever they leave in a population is a valid split.

    `starts` holds the splits that were given to start from, in id order. Without a generator, each
    call draws a seed from the global one, as DEAP does.
    """

    def __init__(self, run: "Run", rng: Rng | None, starts: list[Array], jobs: int) -> None:
        self.run = run
        self.starts = starts
        self._rng = rng
        components = run.settings.components
        self.operators = {
            kind: run.start_operator(kind, component)
            for kind, component in components.items()
            if kind in OPERATORS
        }
        self._schedules = {
            name: component.start(run.problem)
            for name, component in components.items()
            if name not in OPERATORS
        }
        self.local_search = LocalSearch(run, self.operators["local_search"], jobs, rng is None)
        self.learners = self._learners()
        self._views = IndividualTools(self)
        self.toolbox = base.Toolbox()
        for name in FOR_INDIVIDUALS:
            self.toolbox.register(name, getattr(self._views, name))
        for name in FOR_ROWS:
            self.toolbox.register(name, getattr(self, name))
        self._own = dict(vars(self.toolbox))

    def _learners(self) -> list[tuple[str, Component]]:
        """The plug-ins that want to hear of each generation, each with its kind."""
        run = self.run
        started = [(kind, operator.component) for kind, operator in self.operators.items()]
        started += self._schedules.items()
        started += [("fitness", term.plugin) for term in run.scorer.plugins]
        started += [("method", run.method)] if run.method else []
        return [(kind, component) for kind, component in started if component.has_update]

    def users(self, name: str) -> Any:
        """The tool that a user has put in the place of ours, or None."""
        tool = getattr(self.toolbox, name)
        return None if tool is self._own[name] else tool

    @property
    def rng(self) -> Rng:
        """The generator for one call."""
        if self._rng is not None:
            return self._rng
        rng = np.random.default_rng(random.getrandbits(64))
        self.run.repair_stream = new_stream(rng)
        return rng

    def probability(self, kind: str) -> float:
        """The chance of a "crossover" or a "mutation" now, which may follow a schedule."""
        if self.operators[kind].component.traits.changes_nothing:
            return 0.0
        schedule = self._schedules.get(f"{kind}_prob")
        if schedule is None:
            return float(getattr(self.run.settings, f"{kind}_prob"))
        value = schedule(self.run.state)
        if not isinstance(value, int | float | np.number) or not 0 <= value <= 1:
            raise schedule.fault(f"returned {value!r}. It must return a probability from 0 to 1")
        return float(value)

    def end_last_generation(self) -> None:
        """A user's loop has ended, and no further selection will show that a generation has."""
        self._views.end_last_generation()

    # The tools for many rows

    def start(self, n: int) -> Population:
        """`n` starting splits, or fewer where a limit ends the search before they are evaluated."""
        if tool := self.users("population"):
            return self._views.rows_of(tool(n=n))
        if tool := self.users("individual"):
            return self._views.rows_of([tool() for _ in range(n)])
        return self.new_population(n)

    def evaluate_rows(self, population: Population, until: list[float] | None = None) -> None:
        """Evaluate the stale rows, as far as the limits allow. `Run.evaluate` explains `until`."""
        rows = population.stale.nonzero()[0]
        if tool := self.users("evaluate"):
            with suppress(Stopped):
                self._views.evaluate_with(tool, population, rows)
        else:
            self.run.evaluate(population, rows, until)
        self.run.count_successes(population)

    def mate_rows(self, offspring: Population, rows: Array) -> None:
        """Cross some rows in place, taking them two by two."""
        if tool := self.users("mate"):
            self._views.vary_with(tool, offspring, rows.reshape(-1, 2))
        else:
            self.vary("crossover", offspring, rows)

    def mutate_rows(self, offspring: Population, rows: Array) -> None:
        """Mutate some rows in place."""
        if tool := self.users("mutate"):
            self._views.vary_with(tool, offspring, rows.reshape(-1, 1))
        else:
            self.vary("mutation", offspring, rows)

    def improve_row(self, offspring: Population, row: int, effort: float, **how: Any) -> None:
        """Run the local search on a row, and evaluate it even if a limit has cut that short."""
        run = self.run
        rows = np.array([row])
        if tool := self.users("improve"):
            self._views.vary_with(tool, offspring, rows[None], effort, **how)
        else:
            self.improve(offspring, rows, effort, **how)
        run.meter.evaluations += run.meter.affordable(1)
        run.scorer.score(offspring, rows)
        run.record(offspring, rows)

    def select_rows(self, population: Population, k: int) -> Population:
        """Copies of `k` parents."""
        # With several objectives, DEAP's `select` picks survivors.
        if tool := self.users("select" if len(self.run.objectives) == 1 else "parents"):
            offspring = self._views.choose_with(tool, population, k)
        else:
            offspring = population.take(self.parents(population, k))
        if offspring.individuals or self.users("clone"):
            offspring.individuals = list(map(self.toolbox.clone, self._views.synced(offspring)))
        return offspring

    def survive_rows(self, population: Population, k: int) -> Population:
        """The `k` survivors."""
        if tool := self.users("survive"):
            return self._views.choose_with(tool, population, k)
        return population.take(self.survivors(population, k))

    # The operators themselves

    def new_genes(self, rng: Rng) -> Array:
        """One starting split."""
        if self.starts:
            matrix = np.array([self.starts[rng.integers(len(self.starts))]], GENE)
        else:
            matrix = np.array([self.operators["initial"].initial_genes(self.run, rng)], GENE)
        repair_rows(self.run.space, matrix, FIRST, self.run.repair_stream)
        return matrix[0]

    def new_population(self, n: int) -> Population:
        """Any given splits come first, and then slight shuffles of them."""
        run = self.run
        rng = self.rng
        seeds = self.starts
        if not seeds and self.operators["initial"].component.traits.shuffles_one_start:
            seeds = [self.new_genes(rng)]
        genes = seeds[:n]
        while len(genes) < n:
            if genes and (run.stopped or not run.meter.affords(len(genes))):
                break
            genes.append(seeds[len(genes) % len(seeds)] if seeds else self.new_genes(rng))
        population = run.scorer.population(np.array(genes, GENE).reshape(-1, run.space.n_units))
        if seeds:
            rows = np.arange(len(population))
            shuffle(run, population, rows[len(seeds) :], rng, SCATTER)
            repair_rows(run.space, population.genes, rows, run.repair_stream)
        return population

    def vary(self, kind: str, offspring: Population, rows: Array) -> None:
        """Apply the "crossover" or the "mutation" to some rows, and repair them."""
        if len(rows) == 0:
            return
        run = self.run
        self._touch(kind, offspring, rows)
        is_scored = False
        try:
            is_scored = self.operators[kind].vary(run, offspring, rows, self.rng)
        finally:  # the budget may end inside an operator that measures
            run.successes.varied += len(rows) * run.space.n_units
            if is_scored:
                run.scorer.add_up(offspring, rows)
                run.record(offspring, rows)
            else:
                repaired = repair_rows(run.space, offspring.genes, rows, run.repair_stream)
                run.successes.repaired += repaired
                offspring.stale[rows] = True

    def _touch(self, kind: str, offspring: Population, rows: Array) -> None:
        marks = (offspring.scores, offspring.to_beat, offspring.touched)
        touch(*marks, rows, VARIATIONS.index(kind), kind == "crossover")

    def improve(
        self,
        offspring: Population,
        rows: Array,
        effort: float,
        weights: Sequence[float] | None = None,
        cooling: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        """Apply the local search to some rows."""
        self._touch("local_search", offspring, rows)
        for row in rows:
            genes = offspring.genes[row]
            genes[:] = self.local_search(genes, self.rng, effort, weights, cooling)
            offspring.stale[row] = True

    def parents(self, population: Population, k: int) -> Array:
        """Apply the selection. Several objectives become one score, as the survival ranks them."""
        values = population.ranked_values()
        if values.shape[1] == 1:
            scores = values[:, 0]
        else:
            scores = (self.operators["survival"].component.traits.merit or crowded_comparison)(
                values
            )
        return self.operators["selection"].choose(self.run, population, scores, k, self.rng)

    def survivors(self, population: Population, k: int) -> Array:
        """Apply the survival rule."""
        scores = population.ranked_values()
        k = min(k, len(population))
        return self.operators["survival"].choose(self.run, population, scores, k, self.rng)
