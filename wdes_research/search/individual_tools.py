"""DEAP's usual tools, as views of one row on a run's operators; and the way back to rows."""

import copy
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wdes_research._utils.arrays import GENE, Array
from wdes_research.annealing.meter import Stopped
from wdes_research.errors import WdesError
from wdes_research.problem.genes import FIRST, PAIR, check_fold_numbers, is_valid, repair_rows
from wdes_research.search.individual import Fitness, Individual, Score, assign_crowding, fitness_of
from wdes_research.search.population import Population

if TYPE_CHECKING:
    from wdes_research.search.toolbox import Tools

Tool = Callable[..., Any]
PATIENCE = 10  # populations' worth of evaluations, after which a generation is taken to have ended


class IndividualTools:
    """Individuals are in the order of the caller's data.

    DEAP's loops have no hook for the end of a generation. Here one ends with the first selection or
    variation that follows the evaluation of a population.
    """

    def __init__(self, tools: "Tools") -> None:
        self._tools = tools
        self._run = tools.run
        self._problem = tools.run.problem
        self._evaluated = 0  # since the last generation ended
        self._was_mapped = False  # whether `map` was called since then

    # DEAP's tools

    def individual(self) -> Individual:
        """A starting split."""
        genes = self._problem.decode(self._tools.new_genes(self._tools.rng))
        return Individual(genes, Fitness(len(self._run.objectives)))

    def population(self, n: int) -> list[Individual]:
        """`n` starting splits, or fewer where a limit ends the search before they are evaluated.

        Given splits come first, and then slight shuffles of them.
        """
        self._expect_generations_of(n)
        return self.synced(self._tools.new_population(n))

    def clone(self, individual: Any) -> Any:
        """A deep copy, without the overhead of `copy.deepcopy` where it is one of ours."""
        if self._evaluated or self._was_mapped:
            self._before_variation()
        if type(individual) is Individual:
            return individual.__deepcopy__({})
        return copy.deepcopy(individual)

    def map(self, function: Tool, *iterables: Iterable[Any]) -> Iterator[Any]:
        """Python's `map`. DEAP's loops call it once in each generation, to evaluate a batch."""
        if function is not self._tools.toolbox.evaluate:
            return map(function, *iterables)
        self._was_mapped = True
        if self._tools.users("evaluate") or len(iterables) != 1:
            return map(function, *iterables)
        return self._evaluate_all(list(iterables[0]))

    def _evaluate_all(self, individuals: list[Any]) -> Iterator[Score]:
        run = self._run
        are_ours = individuals and all(isinstance(one, Individual) for one in individuals)
        population = self._rows(individuals) if are_ours else None
        if population is None or not is_valid(run.space, population.genes):
            yield from map(self.evaluate, individuals)
            return
        run.evaluate_batch(population)
        for individual, score, is_stale in zip(
            individuals, population.scores.tolist(), population.stale.tolist(), strict=True
        ):
            if is_stale:
                raise Stopped
            self._evaluated += 1
            individual.fitness.touched = 0
            yield Score.of_row(score)

    def evaluate(self, individual: Any) -> Score:
        """The fitness values. An individual that a foreign operator broke is repaired first."""
        run = self._run
        genes = self._genes([individual])
        if not is_valid(run.space, genes):
            self._mend(individual, genes)
        score = run.evaluate_one(genes[0])
        self._evaluated += 1
        if isinstance(individual, Individual) and individual.fitness.touched:
            run.count_success(score, individual.fitness.to_beat, individual.fitness.touched)
            individual.fitness.touched = 0
        return Score.of_row(score)

    def _mend(self, individual: Any, genes: Array) -> None:
        """Repair an invalid split. Outside a search, one that is no individual is left as it is."""
        run = self._run
        check_fold_numbers(run.space, genes)
        if isinstance(individual, Individual) or run.method or run.outer:
            # Seeded by the genes, so that a pool's worker repairs its copy as we would.
            stream = np.array([zlib.crc32(genes.tobytes())], np.uint64)
            repair_rows(run.space, genes, FIRST, stream)
            if isinstance(individual, Individual):
                individual.genes[:] = self._problem.decode(genes[0])
        elif np.bincount(genes[0], minlength=run.space.n_folds).min() == 0:
            raise WdesError("A split with an empty fold has no fitness. Give each fold an image.")

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        """Cross two individuals in place."""
        pair = self._to_vary([first, second])
        self._tools.vary("crossover", pair, PAIR)
        self._write_back(pair, [first, second])
        return first, second

    def mutate(self, individual: Individual) -> tuple[Individual]:
        """Mutate an individual in place."""
        single = self._to_vary([individual])
        self._tools.vary("mutation", single, FIRST)
        self._write_back(single, [individual])
        return (individual,)

    def improve(
        self,
        individual: Individual,
        effort: float = 0.01,
        *,
        weights: Sequence[float] | None = None,
        cooling: tuple[float, float] = (0.0, 1.0),
    ) -> tuple[Individual]:
        """Run the local search on an individual in place. An `effort` of 1 is a default search.

        `weights` blend several objectives, each divided by its size in random splits. `cooling`
        gives the stages, from 0 (hot) to 1 (frozen), that the annealing goes through.
        """
        single = self._to_vary([individual])
        self._tools.improve(single, FIRST, effort, weights, cooling)
        self._write_back(single, [individual])
        return (individual,)

    def select(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Choose `k` parents. With several objectives they are survivors, as `selNSGA2` gives."""
        if len(self._run.objectives) == 1:
            return self.parents(individuals, k)
        survivors = self.survive(individuals, k)
        assign_crowding(survivors)
        return survivors

    def parents(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Apply the selection. Several objectives become one score, as the survival ranks them."""
        rows = self._tools.parents(self._to_choose_from(individuals), k)
        return [individuals[row] for row in rows.tolist()]

    def survive(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Apply the survival rule."""
        rows = self._tools.survivors(self._to_choose_from(individuals), k)
        return [individuals[row] for row in rows.tolist()]

    # From individuals to rows

    def _genes(self, individuals: Sequence[Any]) -> Array:
        """A matrix in id order. Its numbers are whole, but may be no folds."""
        units = self._problem.n_units
        if all(type(one) is Individual and len(one) == units for one in individuals):
            genes = np.frombuffer(b"".join(individuals), GENE)
        else:
            rows = list(map(np.asarray, individuals))
            if not all(row.shape == (units,) and row.dtype.kind in "iu" for row in rows):
                raise WdesError(
                    f"An individual must hold {units} fold numbers from 0 to "
                    f"{self._problem.n_folds - 1}. Check the operator that made it."
                )
            genes = np.array(rows)
        return self._problem.encode(genes.reshape(-1, units))

    def _rows(self, individuals: Sequence[Individual]) -> Population:
        """Stale rows with the individuals' scores. Their tables are measured only if needed."""
        population = self._run.scorer.population(self._genes(individuals))
        check_fold_numbers(self._run.space, population.genes)
        for row, individual in enumerate(individuals):
            fitness = individual.fitness
            if fitness.score:
                population.scores[row] = fitness.score.as_row()
            if fitness.touched:
                population.touched[row] = fitness.touched
                population.to_beat[row] = fitness.to_beat
        return population

    def _to_vary(self, individuals: Sequence[Individual]) -> Population:
        self._before_variation()
        return self._rows(individuals)

    def _write_back(self, population: Population, individuals: Sequence[Individual]) -> None:
        genes = self._problem.decode(population.genes)
        touched = population.touched.tolist()
        to_beat = population.to_beat.tolist()
        for row, is_stale in enumerate(population.stale.tolist()):
            individuals[row].genes[:] = genes[row]
            fitness = individuals[row].fitness
            del fitness.values
            fitness.touched = touched[row]
            fitness.to_beat = to_beat[row]
            if not is_stale:  # the operator has scored it
                self._run.prepay(population.genes[row])

    def _to_choose_from(self, individuals: Sequence[Individual]) -> Population:
        if not all(individual.fitness.score for individual in individuals):
            raise WdesError("Some of these individuals have no fitness. Evaluate them first.")
        run = self._run
        population = self._rows(individuals)
        population.stale[:] = False  # a selection reads no tables
        if math.isinf(run.batch):  # a built-in loop is at work, and keeps its own log
            return population
        run.count_successes(population)  # of any offspring that a pool's workers have evaluated
        for individual in individuals:
            individual.fitness.touched = 0
        self._expect_generations_of(len(individuals))
        has_offspring = run.successes.of(None)[1] > 0
        is_generation = self._was_mapped or self._evaluated > (len(individuals) == 1)
        if is_generation if run.method else has_offspring:
            self._end_generation(population)
        run.population = population
        return population

    # The generations of a user's loop

    def _expect_generations_of(self, size: int) -> None:
        run = self._run.outer or self._run
        run.batch = max(run.batch, PATIENCE * size if size > 1 else 0)

    def _before_variation(self) -> None:
        """One evaluation between two variations is a steady-state step, and no generation."""
        if self._was_mapped or self._evaluated > 1:
            self._end_generation(None)
        self._evaluated = 0

    def end_last_generation(self) -> None:
        """Log the last generation, even if it had nothing to evaluate."""
        if self._was_mapped:
            self._end_generation(None)

    def _end_generation(self, population: Population | None) -> None:
        self._evaluated = 0
        self._was_mapped = False
        run = self._run
        if population is not None:
            run.log(population)
        recorder = run.outer or run
        is_logged = population is not None and recorder is run
        if recorder.method and not is_logged and not math.isinf(recorder.batch):
            recorder.log_unseen_generation()

    # Calling a user's tool on rows

    def synced(self, population: Population, rows: Iterable[int] | None = None) -> list[Individual]:
        """Rows as individuals. Each is kept with its row, so that a user's attributes last."""
        if population.individuals is None:
            population.individuals = [None] * len(population)
        individuals = []
        for row in range(len(population)) if rows is None else rows:
            genes = self._problem.decode(population.genes[row])
            individual = population.individuals[row]
            if individual is None:
                individual = population.individuals[row] = Individual(genes, Fitness())
            individual.genes[:] = genes
            individual.fitness = fitness_of(population, row)
            individual.fitness.touched = int(population.touched[row])
            individual.fitness.to_beat = population.to_beat[row].tolist()
            individuals.append(individual)
        return individuals

    def _store(self, population: Population, row: int, individual: Any) -> None:
        """Put what a user's tool has made in a row, which is then stale."""
        assert population.individuals is not None
        genes = self._genes([individual])
        check_fold_numbers(self._run.space, genes)
        population.genes[row] = genes[0]
        repair_rows(self._run.space, population.genes, np.array([row]), self._run.repair_stream)
        population.stale[row] = True
        if isinstance(individual, Individual):
            population.individuals[row] = individual
            if individual.fitness.touched:
                population.touched[row] = individual.fitness.touched
                population.to_beat[row] = individual.fitness.to_beat

    def rows_of(self, individuals: Sequence[Any]) -> Population:
        """A stale population from the individuals that a user's tool has made."""
        shape = (len(individuals), self._problem.n_units)
        population = self._run.scorer.population(np.empty(shape, GENE))
        population.individuals = [None] * len(population)
        for row, individual in enumerate(individuals):
            self._store(population, row, individual)
        return population

    def vary_with(
        self, tool: Tool, offspring: Population, groups: Array, *more: Any, **keywords: Any
    ) -> None:
        """Call a user's `mate`, `mutate` or `improve` on each group of rows."""
        for rows in groups.tolist():
            children = tool(*self.synced(offspring, rows), *more, **keywords)
            for row, child in zip(rows, children, strict=True):
                self._store(offspring, row, child)

    def evaluate_with(self, tool: Tool, population: Population, rows: Array) -> None:
        """Call a user's `evaluate` on each row. The values that it returns stand."""
        run = self._run
        for row, individual in zip(rows, self.synced(population, rows), strict=True):
            individual.fitness.touched = 0  # the population counts the successes
            individual.fitness.values = tool(individual)
            run.scorer.score(population, np.array([row]))  # for the operators that read its tables
            population.scores[row] = individual.fitness.score.as_row()

    def choose_with(self, tool: Tool, population: Population, k: int) -> Population:
        """Call a user's `select`, `parents` or `survive`."""
        individuals = self.synced(population)
        rows = {individual.tobytes(): row for row, individual in enumerate(individuals)}
        chosen = tool(individuals, k)
        if not all(isinstance(one, Individual) and one.tobytes() in rows for one in chosen):
            raise WdesError("A selection must return some of the individuals that it was given.")
        picked = population.take(np.array([rows[one.tobytes()] for one in chosen], np.int64))
        picked.individuals = list(chosen)
        return picked
