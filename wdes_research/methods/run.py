"""`Run`: what every method gets as its `fitness`, be it built in or a user's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from deap import base

from wdes_research.methods.history import History, diversity
from wdes_research.search.meter import Stopped
from wdes_research.support.arrays import Array
from wdes_research.support.component import Component
from wdes_research.toolbox.contracts import genes_from
from wdes_research.toolbox.individual import Individual, Score
from wdes_research.toolbox.operators import Operators
from wdes_research.toolbox.state import State, Successes

BATCH = 60  # evaluations to a row of history, as in a generation of the paper's
IDLE = 200  # generations without an evaluation, after which a schedule is taken to have ended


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
        self._unlogged: list[float] = []
        self._logs_itself = False
        operators.successes = Successes()

    @property
    def stopped(self) -> str | None:
        """Why the search must end now, if it must."""
        return self.history.ended or self._meter.stop

    @property
    def best(self) -> Array | None:
        """The best genes that were evaluated; with several objectives, by the first."""
        best = self.evaluator.best
        return None if best is None else self.operators.problem.decode(best).copy()

    def __call__(self, genes: Any) -> Any:
        """The fitness of genes, once repaired: a number, or a tuple for several objectives."""
        problem = self.operators.problem
        valid = problem.repair(genes_from(self._method, problem, genes), self._rng)
        values = self.evaluator.with_coverage(self.evaluate(valid)).tolist()
        return values[0] if len(values) == 1 else tuple(values)

    def evaluate(self, individual: Any) -> Score:
        """A toolbox's `evaluate`. Beyond the budget it ends the method."""
        if self.stopped and self.evaluator.best is not None:
            raise Stopped
        score = self.operators.evaluate(individual)
        self.note(score)
        return score

    def note(self, score: Score) -> None:
        """Book an evaluation. For a method that keeps no log, they are logged in batches."""
        self._unlogged.append(score[0])
        if len(self._unlogged) >= BATCH and not self._logs_itself:
            self.flush()
            self._meter.advance(0)

    def flush(self) -> None:
        """Log the evaluations since the last row."""
        if self._unlogged:
            self._record(self._unlogged)

    def toolbox(self) -> base.Toolbox:
        """A DEAP toolbox on this run's settings and budget."""
        toolbox = self.operators.toolbox()
        toolbox.register("evaluate", self.evaluate)
        return toolbox

    def evaluated(self, individuals: Iterable[Individual]) -> list[Individual]:
        """Those that have a fitness, after evaluating as many as the budget allows.

        They come from the run's operators, which have repaired them, so they are not checked again.
        """
        done, problem = [], self.operators.problem
        for individual in individuals:
            if not individual.fitness.valid:
                if self._meter.stop and self.evaluator.best is not None:
                    if isinstance(individuals, Iterator):  # it would go on making them
                        break
                    continue
                individual.fitness.values = self.evaluator(problem.encode(individual.genes))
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

    def generations(self, default: int) -> Iterator[State]:
        """The state before each generation, until a rule stops the run.

        Their number is the setting `generations`, or else `default`. A budget of evaluations alone
        is spent in full.
        """
        settings, meter, self._logs_itself = self.settings, self._meter, True
        planned = default if settings.generations is None else settings.generations
        if not settings.local_search:  # with one, the effort goes there instead
            planned = int(np.ceil(planned * settings.effort))
        first, last, idle, generation = meter.evaluations, meter.evaluations, 0, 0
        while not self.stopped:
            if settings.spends_evaluations:
                pace = (meter.evaluations - first) / generation if generation else 0
                left = (meter.most_evaluations or 0) - meter.evaluations
                planned = generation + int(np.ceil(left / (pace or 0.6 * settings.n_offspring)))
                idle, last = idle + 1 if meter.evaluations == last else 0, meter.evaluations
            if generation >= planned or (idle > IDLE and settings.has_schedule):
                return
            meter.advance(0 if settings.spends_evaluations else generation / planned)
            self.state = replace(self.state, generation=generation, generations=planned)
            yield self.state
            generation += 1

    def log(self, population: Sequence[Individual]) -> None:
        """End a generation: add a row to the history, apply the stop rules, update the plug-ins."""
        self._logs_itself = True
        scores = np.array([individual.fitness.values for individual in population])
        assert self.operators.successes is not None
        generation, rates = len(self.history.rows), self.operators.successes.summary()
        state = State.after(generation, self.state.generations, self._meter.evaluations, scores)
        self.state = self.operators.successes.told(state)
        if generation:
            self.operators.update(self.state)
            self._method.update(self.state)
        self._record(scores[:, 0], diversity=diversity(population), **rates)

    def _record(self, values: Sequence[float] | Array, **more: float) -> None:
        self.history.add(values, **more)
        self._unlogged, self.operators.successes = [], Successes()
