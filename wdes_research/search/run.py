"""`Run`: the one owner of a search. Every method gets it as its `fitness`."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from deap import base

from wdes_research._kernels.jit import new_stream
from wdes_research._kernels.ranks import VALUES, VIOLATION, tally
from wdes_research._utils.arrays import GENE, Array, Rng, read_only
from wdes_research._utils.component import Component
from wdes_research._utils.context import ChargedTo
from wdes_research.annealing.meter import Meter, Stopped
from wdes_research.errors import PluginError
from wdes_research.problem.genes import FIRST, is_valid, repair_rows
from wdes_research.problem.space import Space
from wdes_research.problem.view import View
from wdes_research.search.adapters import Operator, checked_genes
from wdes_research.search.config import Config
from wdes_research.search.front import Front
from wdes_research.search.history import History, Successes, diversity, value_columns
from wdes_research.search.population import Population
from wdes_research.search.scorer import Scorer
from wdes_research.search.state import State
from wdes_research.search.toolbox import Tools
from wdes_research.search.trace import Trace
from wdes_research.search.watcher import Watcher

BATCH = 60  # evaluations to a row of history, where a method has no generations
IDLE = 200  # generations without an evaluation, after which none is to be expected
REMEMBERED = 10_000  # splits that stay free to measure again


class Run:
    """A search under way: its cost, its limits, its best split, its front and its history.

    Call it with genes to evaluate them. A run without a method in its `config` is that of a
    toolbox from `make_toolbox`. It keeps no record, and passes what it evaluates on to the `outer`
    run, if it was made inside one.
    """

    def __init__(
        self,
        scorer: Scorer,
        config: Config,
        meter: Meter,
        rng: Rng | None,
        *,
        starts: list[Array] | None = None,
        jobs: int = 1,
        outer: "Run | None" = None,
    ) -> None:
        self.scorer = scorer
        self.problem = scorer.problem  # in the order of the caller's data
        self.space = scorer.space
        self.settings = config
        self.meter = meter
        self.outer = outer
        self.objectives = [objective.name for objective in scorer.objectives]
        self.method = config.method and config.method.start(self.problem)
        # Repair draws from a stream of its own, so that it does not disturb the operators' draws.
        self.repair_stream = new_stream(np.random.default_rng(0) if rng is None else rng)

        self.best_genes: Array | None = None  # in id order; with several objectives, by the first
        self.best_score = [math.inf]
        self.front = Front(scorer) if self.method and len(self.objectives) > 1 else None
        self.trace = Trace(self.space)
        self.history = History(config)
        self.proof: dict[str, Any] | None = None  # the exact solver's

        self.population: Population | None = None  # as the last generation left it
        self.generation = 0
        self.planned = 0
        self.successes = Successes()
        self._last_successes = self.successes
        self._plugin_columns: dict[str, float] = {}
        self._watchers = [given for given in config.callbacks if isinstance(given, Watcher)]
        self._callbacks = [
            Component("callback", getattr(given, "__name__", "callback"), given)
            for given in config.callbacks
            if not isinstance(given, Watcher)
        ]

        self.batch: float = BATCH  # the evaluations after which `log_batch` adds a row
        self._unlogged_values: list[float] = []
        self._unlogged_genes: list[Array] = []
        self._last_logged: tuple[list[float], Array] | None = None
        self._paid: dict[int, None] = {}  # hashes of the splits that were last evaluated singly
        self._prepaid: set[int] = set()  # those of them whose next evaluation is free
        if outer is not None and outer.space is self.space:
            self._paid, self._prepaid = outer.paid_splits()
        self.tools = Tools(self, rng, starts or [], jobs)

    def __getstate__(self) -> dict[str, Any]:
        if self.method or self.outer:
            raise PluginError(
                "A method's toolbox cannot be sent to another process, where its evaluations "
                "would go uncounted. Leave toolbox.map as it is: a study runs in parallel itself."
            )
        return {
            **vars(self),
            "population": None,
            "_paid": {},
            "_prepaid": set(),
            "_last_logged": None,
        }

    # What a user's method calls

    def __call__(self, genes: Any) -> Any:
        """The fitness of genes, once repaired: a number, or a tuple for several objectives."""
        assert self.method is not None
        values = self.scorer.as_values(self.evaluate_one(self.valid_genes(self.method, genes)))
        return values[0] if len(values) == 1 else tuple(values)

    def toolbox(self) -> base.Toolbox:
        """The run's DEAP toolbox. Beyond the budget its `evaluate` ends the method."""
        return self.tools.toolbox

    @property
    def best(self) -> Array | None:
        """The best genes that were evaluated; with several objectives, by the first."""
        return None if self.best_genes is None else self.problem.decode(self.best_genes).copy()

    @property
    def stopped(self) -> str | None:
        """Why the search must end now, if it must."""
        return self.meter.stop

    def valid_genes(self, source: Component, genes: Any, view: View | None = None) -> Array:
        """What a component gave: checked, put in id order and repaired.

        The genes are in the order of `view`, which by default is the caller's.
        """
        problem = self.problem if view is None else view
        matrix = problem.encode(checked_genes(source, problem, genes))[None]
        repair_rows(self.space, matrix, FIRST, self.repair_stream)
        return matrix[0]

    def start_operator(self, kind: str, spec: Any) -> Operator:
        """A fresh operator for this run."""
        return Operator.start(kind, spec, self.problem)

    # Evaluating

    def charge(self) -> None:
        """Count one evaluation. Beyond a limit that ends the method, but the first is allowed."""
        if self.meter.stop and self.meter.evaluations:
            raise Stopped
        self.meter.evaluations += 1

    def evaluate(
        self, population: Population, rows: Array, until: list[float] | None = None
    ) -> None:
        """Evaluate valid rows in turn. Those that the limits leave no room for stay stale.

        So do those after the first whose score is no worse than `until`.
        """
        meter = self.meter
        most = self.scorer.batch if until is None else self.scorer.short_batch
        if self._prepaid:
            rows = self._without_prepaid(population, rows)
        while len(rows):
            count = min(len(rows), most)
            if meter.evaluations == 0:  # every run gets one, so that it has an answer
                count = 1
            elif meter.ended or meter.urgent_stop or not (count := meter.affordable(count)):
                return
            batch = rows[:count]
            rows = rows[count:]
            self.scorer.score(population, batch)
            if until is not None:
                scores = population.scores.take(batch, 0).tolist()
                if matches := [n for n, score in enumerate(scores) if score <= until]:
                    # The later rows were scored ahead of their turn. Nothing is learnt from them.
                    population.stale[batch[matches[0] + 1 :]] = True
                    batch = batch[: matches[0] + 1]
                    rows = rows[:0]
            meter.evaluations += len(batch)
            self.record(population, batch, were_charged=True)

    def _without_prepaid(self, population: Population, rows: Array) -> Array:
        """Score the rows that a measurement has already paid for, and return the others."""
        for row in rows:
            if (key := hash(population.genes[row].tobytes())) in self._prepaid:
                self._prepaid.remove(key)
                self.scorer.score(population, np.array([row]))
                self.record(population, np.array([row]))
        return rows[population.stale[rows]]

    def evaluate_one(self, genes: Array) -> list[float]:
        """The score of one valid split. Beyond a limit this ends the method."""
        key = hash(genes.tobytes())
        if key in self._prepaid:
            self._prepaid.remove(key)
        else:
            self.charge()
        self._remember(key)
        return self.score_one(genes)

    def evaluate_batch(self, population: Population) -> None:
        """Evaluate a batch of valid splits for a user's loop, as far as the limits allow."""
        self.evaluate(population, np.arange(len(population)))
        self.count_successes(population)
        for genes in population.evaluated().genes:
            self._remember(hash(genes.tobytes()))
            if self.method:
                self._unlogged_genes.append(genes)
        if self.method:
            self.log_batch()

    def evaluate_outcome(self, genes: Array) -> list[float]:
        """Evaluate what a local search or a solver has found, even if a limit has cut it short."""
        self.meter.evaluations += self.meter.affordable(1)
        return self.score_one(genes)

    def score_one(self, genes: Array) -> list[float]:
        """Score and record a split that has been paid for."""
        single = self._single
        single.genes[0] = genes
        self.scorer.score(single, FIRST)
        score: list[float] = single.scores[0].tolist()
        self.record(single, FIRST)
        if self.method:
            self._unlogged_genes.append(single.genes[0].copy())
            self.log_batch()
        return score

    @cached_property
    def _single(self) -> Population:
        return self.scorer.population(np.empty((1, self.space.n_units), GENE))

    def record(self, population: Population, rows: Array, were_charged: bool = False) -> None:
        """Let scored rows compete for the best split and for the front.

        If they `were_charged`, they were the last evaluations, and each is dated by its own.
        """
        if self.outer is not None and self.outer.space is self.space:
            for row in rows:
                self.outer.score_one(population.genes[row])
        if not self.method:
            return
        for place, score in enumerate(population.scores.take(rows, 0).tolist()):
            self._unlogged_values.append(score[VALUES])
            if score < self.best_score:
                later = len(rows) - 1 - place if were_charged else 0
                self.best_genes = population.genes[rows[place]].copy()
                self.best_score = score
                table = population.tables[rows[place]]
                self.trace.add(self._clocks(later), score, self.best_genes, table)
        if self.front is not None:
            self.front.offer(population, rows)

    def count_successes(self, offspring: Population) -> None:
        """Credit the operators with those of the evaluated offspring that beat their parents."""
        counts = self.successes.counts
        tally(offspring.scores, offspring.to_beat, offspring.touched, offspring.stale, counts)

    def count_success(self, score: list[float], to_beat: Any, touched: int) -> None:
        """The same for one offspring."""
        single = self._single
        single.scores[0] = score
        single.to_beat[0] = to_beat
        single.touched[0] = touched
        self.count_successes(single)

    # Measuring. Measuring a split again costs nothing. Measuring a new one counts as an evaluation.

    def measure(self, population: Population, rows: Array) -> None:
        """Bring the tables of some rows up to date, for an operator that reads them."""
        if not np.count_nonzero(population.stale):
            return
        stale = rows[population.stale.take(rows)]
        # A foreign operator may have broken them.
        repair_rows(self.space, population.genes, stale, self.repair_stream)
        for row in stale:
            if self.has_paid_for(population.genes[row]):
                self.scorer.score(population, np.array([row]))
                continue
            self.evaluate(population, np.array([row]))
            if population.stale[row]:
                raise Stopped

    def charge_for(self, space: Space, genes: Array) -> None:
        """Count a measurement that a user's code is about to make."""
        if space is not self.space or not is_valid(space, genes):
            self.charge()
        elif not self.has_paid_for(genes):
            self.evaluate_one(genes)
            self.prepay(genes)

    def has_paid_for(self, genes: Array) -> bool:
        """Whether a split was evaluated lately, or is in the population."""
        if hash(genes.tobytes()) in self._paid:
            return True
        return self.population is not None and bool((self.population.genes == genes).all(1).any())

    def prepay(self, genes: Array) -> None:
        """Let the next evaluation of a split be free, since its score is known."""
        key = hash(genes.tobytes())
        self._remember(key)
        self._prepaid.add(key)

    def _remember(self, key: int) -> None:
        self._paid[key] = None
        if len(self._paid) > REMEMBERED:
            for oldest in list(self._paid)[: REMEMBERED // 2]:
                del self._paid[oldest]
                self._prepaid.discard(oldest)

    def paid_splits(self) -> tuple[dict[int, None], set[int]]:
        """The memory of what was paid for, which a toolbox made inside this run shares."""
        return self._paid, self._prepaid

    # Generations

    def generations(self, default: int) -> Iterator[int]:
        """Count the generations, until a rule stops the run.

        Their number is the setting `generations`, or else `default`. A budget of evaluations alone
        is spent in full.
        """
        config = self.settings
        meter = self.meter
        self.planned = default if config.generations is None else config.generations
        if not config.local_search:  # with one, the effort goes there instead
            self.planned = math.ceil(self.planned * config.effort)
        is_open_ended = config.spends_evaluations
        at_start = at_last_look = meter.evaluations
        generation = idle = 0
        while not meter.stop:
            if is_open_ended:
                pace = (meter.evaluations - at_start) / generation if generation else 0
                left = (meter.most_cost or 0) - meter.evaluations
                self.planned = generation + math.ceil(left / (pace or 0.6 * config.n_offspring))
                idle = idle + 1 if meter.evaluations == at_last_look else 0
                at_last_look = meter.evaluations
            if generation >= self.planned or (idle > IDLE and config.may_idle):
                return
            meter.advance(0 if is_open_ended else generation / self.planned)
            yield generation
            generation += 1

    def drawn(self, kind: str, candidates: int, rng: Rng) -> Array:
        """Those of some pairs or rows that the "crossover" or the "mutation" is applied to."""
        return (rng.random(candidates) < self.tools.probability(kind)).nonzero()[0]

    @property
    def state(self) -> State:
        """The state as the last generation left it."""
        return self.state_of(self.population)

    def state_of(self, population: Population | None, kind: str | None = None) -> State:
        """The state with this population, and with the successes of one kind of operator."""
        scores = np.empty((0, len(self.objectives))) if population is None else population.values
        return State(
            self.generation,
            max(self.planned, self.generation),
            self.meter.evaluations,
            read_only(scores[:, 0] if scores.shape[1] == 1 else scores),
            *self._last_successes.of(kind),
            genes=None if population is None else population.genes,
            problem=self.problem,
            columns=self._plugin_columns,
        )

    def log_by_generation(self) -> None:
        """Promise to call `log` after each generation, so that no other rows are added."""
        self.batch = math.inf

    def log(self, population: Population) -> None:
        """End a generation: update the plug-ins, add a row to the history, apply the stop rules."""
        self.population = population
        self._end_generation(population.scores[:, VALUES].tolist(), population.genes)

    @property
    def _logged_evaluations(self) -> float:
        return self.history.rows[-1]["evaluations"] if self.history.rows else 0

    @property
    def evaluations_until_row(self) -> int:
        """Those after which `log_batch` will add a row; at least 1."""
        return max(1, int(self._logged_evaluations + self.batch - self.meter.evaluations))

    def log_batch(self, population: Population | None = None) -> None:
        """For a method without generations: end one whenever enough evaluations have gathered."""
        if population is not None:
            self.population = population
        if self.meter.evaluations >= self._logged_evaluations + self.batch:
            self.flush()
            self.meter.advance(0)

    def log_unseen_generation(self) -> None:
        """End a generation whose population is not known. Those that it evaluated stand for it."""
        if self._unlogged_values:
            self.flush()
        elif self._last_logged:
            self._end_generation(*self._last_logged)

    def flush(self) -> None:
        """Log the evaluations since the last row as a generation."""
        if not self._unlogged_values:
            if self.history.rows:  # what was spent since then has found nothing
                self.history.rows[-1].update(self._clock_columns())
        elif self._unlogged_genes or self.population is None:
            genes = np.array(self._unlogged_genes or self.best_genes, ndmin=2)
            self._end_generation(self._unlogged_values, genes)
        else:
            self._end_generation(self._unlogged_values, self.population.genes)

    def _end_generation(self, values: list[float], genes: Array) -> None:
        self._last_logged = (values, genes)
        self._last_successes = self.successes
        self.successes = Successes()
        self._unlogged_values = []
        self._unlogged_genes = []
        self.generation = len(self.history.rows) if self.method else self.generation + 1
        if self.generation:
            for kind, learner in self.tools.learners:
                learner.update(self.state_of(self.population, kind))
        if self.method:
            self._add_row(values, genes)
        self._plugin_columns.clear()

    def _add_row(self, values: list[float], genes: Array) -> None:
        row = {
            "generation": self.generation,
            **self._clock_columns(),
            "best": self.best_score[VALUES] if self.best_genes is not None else math.nan,
            **value_columns(values),
        }
        # A baseline has neither a population nor operators.
        if not self.method.traits.ignores_fitness:
            row["diversity"] = diversity(genes, self.space.n_folds)
            row.update(self._last_successes.columns())
        standing: Any = self.best_score
        if self.front:
            row["hypervolume"] = self.front.hypervolume
            row["front"] = len(self.front)
            standing = [*self.best_score[:VALUES], row["hypervolume"]]
        row.update(self._plugin_columns)
        rule = self.history.add(row, standing, is_feasible=not self.best_score[VIOLATION])
        self.meter.ended = self.meter.ended or rule
        if self.best_genes is None:
            return
        for watcher in self._watchers:
            watcher.watch(row, self.objectives, self.front.values if self.front else None)
        if self._callbacks:
            self._call_back(row, genes)

    def _call_back(self, row: dict[str, float], genes: Array) -> None:
        seen: dict[str, Any] = {
            **row,
            "population": read_only(np.array(self.problem.decode(genes))),
        }
        if self.front:
            seen["front"] = dict(zip(self.objectives, self.front.values.T.copy(), strict=True))
        for callback in self._callbacks:
            best = self.problem.expand(self.best)
            with ChargedTo(None):  # it only watches
                answer = callback({**seen, "assignment": best})
            if isinstance(answer, bool | np.bool_) and answer:
                self.meter.ended = "callback"

    def _clocks(self, earlier_by: int = 0) -> tuple[float, ...]:
        """The evaluations, deltas, cost and seconds: now, or so many evaluations ago."""
        meter = self.meter
        return meter.evaluations - earlier_by, meter.deltas, meter.cost - earlier_by, meter.seconds

    def _clock_columns(self) -> dict[str, float]:
        return dict(zip(("evaluations", "deltas", "cost", "seconds"), self._clocks(), strict=True))
