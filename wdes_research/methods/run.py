"""`Run`: what every method gets as its `fitness`, be it built in or a user's."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from deap import base

from wdes_research._utils.arrays import Array, Rng
from wdes_research._utils.component import Component
from wdes_research.methods.history import History, diversity
from wdes_research.operators.annealing.meter import Stopped
from wdes_research.toolbox.contracts import genes_from
from wdes_research.toolbox.individual import Individual, Score
from wdes_research.toolbox.operators import Operators
from wdes_research.toolbox.state import State, Successes

T = TypeVar("T")
BATCH = 60  # evaluations to a row of history, as in a generation of the paper's
IDLE = 200  # generations without an evaluation, after which none is to be expected


class Run:
    """A search under way. Call it with genes to evaluate them.

    It counts evaluations, keeps the best split and the Pareto archive, and writes the history.
    """

    def __init__(self, method: Component, operators: Operators, history: History) -> None:
        self.operators, self.history, self._method = operators, history, method
        self.settings, self.evaluator = operators.settings, operators.evaluator
        self.objectives = [objective.name for objective in self.evaluator.objectives]
        self.proof: dict[str, Any] | None = None
        self.state = State(0, 0, 0, np.empty(0))
        self._meter, self._rng = self.evaluator.meter, operators.rng.spawn(1)[0]
        self._toolbox = operators.toolbox()
        self._unlogged: list[float] = []
        # Whether anyone reads the state's scores and rates, which take time to work out.
        self._is_watched = bool(operators.learners or self.settings.has_schedule or method.plugins)
        self.evaluator.on_score, operators.successes = self.note, Successes()

    @property
    def stopped(self) -> str | None:
        """Why the search must end now, if it must."""
        return self.evaluator.stopped

    @property
    def best(self) -> Array | None:
        """The best genes that were evaluated; with several objectives, by the first."""
        best = self.evaluator.best
        return None if best is None else self.operators.problem.decode(best).copy()

    @property
    def starts(self) -> int:
        """The number of splits that were given to start from, or else 1."""
        return max(1, len(self.operators.starts))

    def __call__(self, genes: Any) -> Any:
        """The fitness of genes, once repaired: a number, or a tuple for several objectives."""
        problem = self.operators.problem
        valid = problem.repair(genes_from(self._method, problem, genes), self._rng)
        values = self.evaluator.with_coverage(self.evaluator(problem.encode(valid))).tolist()
        return values[0] if len(values) == 1 else tuple(values)

    def toolbox(self) -> base.Toolbox:
        """The run's DEAP toolbox. Beyond the budget its `evaluate` ends the method."""
        return self._toolbox

    def note(self, score: Score) -> None:
        """For a method that keeps no log, evaluations are logged in batches."""
        self._unlogged.append(score[0])
        if self._meter.evaluations >= self.history.evaluations + BATCH:
            self.flush()
            self._meter.advance(0)

    def flush(self) -> None:
        """Log the evaluations since the last row."""
        if self._unlogged:
            self.history.add(self._unlogged)
        elif self.history.rows:  # what was spent since then has found nothing
            self.history.update_clocks()
        self._unlogged = []
        if not self.operators.learners:
            self.operators.successes = Successes()

    def evaluated(self, individuals: Iterable[Individual]) -> list[Individual]:
        """Those that have a fitness, after evaluating as many as the budget allows."""
        self.evaluator.on_score, evaluate, done = None, self._toolbox.evaluate, []
        for individual in individuals:
            try:
                if not individual.fitness.score:
                    individual.fitness.values = evaluate(individual)
            except Stopped:
                continue
            done.append(individual)
        return done

    def probability(self, operator: str) -> float:
        """The chance of a "crossover" or a "mutation" now, which may follow a schedule."""
        if self.operators.components[operator].name == "none":
            return 0.0
        schedule = self.operators.components.get(f"{operator}_prob")
        if schedule is None:
            return float(getattr(self.settings, f"{operator}_prob"))
        value = schedule(self.state)
        if not isinstance(value, int | float | np.number) or not 0 <= value <= 1:
            raise schedule.fault(f"returned {value!r}. It must return a probability from 0 to 1")
        return float(value)

    def drawn(self, candidates: list[T], operator: str, rng: Rng) -> Iterator[T]:
        """Those of some individuals, or pairs, that a "crossover" or a "mutation" is applied to."""
        chance, meter = self.probability(operator), self._meter
        for candidate, draw in zip(candidates, rng.random(len(candidates)).tolist(), strict=True):
            if draw < chance:
                if meter.interrupted or (meter.most_seconds and meter.stop):
                    return
                yield candidate

    def generations(self, default: int) -> Iterator[State]:
        """The state before each generation, until a rule stops the run.

        Their number is the setting `generations`, or else `default`. A budget of evaluations alone
        is spent in full.
        """
        settings, meter = self.settings, self._meter
        planned = default if settings.generations is None else settings.generations
        if not settings.local_search:  # with one, the effort goes there instead
            planned = math.ceil(planned * settings.effort)
        first, last, idle, generation = meter.evaluations, meter.evaluations, 0, 0
        is_open_ended, offspring = settings.spends_evaluations, settings.n_offspring
        while not self.stopped:
            if is_open_ended:
                pace = (meter.evaluations - first) / generation if generation else 0
                left = (meter.most_cost or 0) - meter.evaluations
                planned = generation + math.ceil(left / (pace or 0.6 * offspring))
                idle, last = idle + 1 if meter.evaluations == last else 0, meter.evaluations
            if generation >= planned or (idle > IDLE and settings.may_idle):
                return
            meter.advance(0 if is_open_ended else generation / planned)
            known = self.state
            self.state = State(
                generation,
                planned,
                known.evaluations,
                known.scores,
                known.success_rate,
                known.applied,
            )
            yield self.state
            generation += 1

    def log(self, population: Sequence[Individual]) -> None:
        """End a generation: add a row to the history, apply the stop rules, update the plug-ins."""
        self.evaluator.on_score, self._unlogged = None, []
        operators, generation = self.operators, len(self.history.rows)
        assert operators.successes is not None
        scores = [individual.fitness.score for individual in population]
        if self._is_watched:
            state = State.after(
                generation, self.state.generations, self._meter.evaluations, np.array(scores)
            )
            self.state = operators.successes.told(state)
            if generation:
                operators.update(self.state)
                self._method.update(self.state)
        more = {"diversity": diversity(population), **operators.successes.summary()}
        self.history.add([score[0] for score in scores], **more)
        operators.successes = Successes()
