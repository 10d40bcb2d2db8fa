"""Running the local search on one split: its budget, its direction and its stage of cooling."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wdes_research._utils.arrays import Array, Rng
from wdes_research.annealing.annealer import Annealer
from wdes_research.annealing.meter import Stopped
from wdes_research.annealing.neighbourhoods import PYTHON_EVALUATIONS
from wdes_research.annealing.schedule import Schedule
from wdes_research.errors import WdesError, number, positive
from wdes_research.operators.mutation import move
from wdes_research.problem.genes import FIRST, repair_rows
from wdes_research.search.adapters import Operator

if TYPE_CHECKING:
    from wdes_research.search.run import Run

FRONT_EFFORT = 9.0  # the default searches that a run on several objectives gets


class LocalSearch:
    """A run's local search. `is_repeatable` makes each call independent of the earlier ones."""

    def __init__(self, run: "Run", operator: Operator, jobs: int, is_repeatable: bool) -> None:
        self.run = run
        self.operator = operator
        self._jobs = jobs
        self._is_repeatable = is_repeatable
        self._progress = 0.0  # the share of the run's work that earlier calls have had
        self.annealers: dict[tuple[float, ...], Annealer] = {}  # by their weights

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "annealers": {}}  # they hold addresses

    def _checked_weights(self, weights: Sequence[float] | None) -> tuple[float, ...]:
        count = len(self.run.objectives)
        given = [1] * count if weights is None else weights
        checked = tuple(number("A weight", weight, 0) for weight in given)
        if len(checked) != count or not any(checked):
            raise WdesError(f"weights needs {count} numbers, and at least one of them above 0.")
        return checked

    def __call__(
        self,
        genes: Array,
        rng: Rng,
        effort: float,
        weights: Sequence[float] | None,
        cooling: tuple[float, float],
    ) -> Array:
        """Improved genes from valid ones, both in id order. `Toolbox.improve` has the arguments."""
        run = self.run
        if not 0 <= cooling[0] < cooling[1] <= 1:
            raise WdesError(f"cooling must be two rising stages from 0 to 1, not {cooling!r}.")
        share = positive("effort", effort) / (FRONT_EFFORT if len(run.objectives) > 1 else 1)
        progress = (self._progress, self._progress + share)
        self._progress += share
        # A part of a cooling on a front continues from a nearby point, whose weights have risen.
        may_ramp = len(run.objectives) == 1 or tuple(cooling) == (0, 1)
        schedule = Schedule(effort * run.settings.effort, cooling, progress, may_ramp)
        most = run.meter.most_cost
        budget = max(2, int(most * share if most else PYTHON_EVALUATIONS * schedule.effort))
        fitness = LocalFitness(self, self._checked_weights(weights), schedule, budget)
        problem = self.operator.problem
        try:
            start = problem.decode(genes).copy()
            return fitness.valid(self.operator.call(run, problem, start, fitness, budget, rng))
        except Stopped:
            return genes if fitness.best is None else fitness.best

    def annealer(self, weights: tuple[float, ...]) -> Annealer:
        """The annealer of a weighted sum of the objectives. One for each individual is kept."""
        run = self.run
        scorer = run.scorer
        siblings = run.settings.population if len(weights) > 1 else 1
        if weights not in self.annealers:
            annealer = Annealer(
                scorer.blend(weights),
                scorer.coverage,
                scorer.constraints,
                run.meter,
                self._jobs,
                siblings,
                scorer.taboo,
            )
            if self.annealers:
                annealer.take_over(next(reversed(self.annealers.values())))
            if len(self.annealers) >= siblings:
                del self.annealers[next(iter(self.annealers))]
            self.annealers[weights] = annealer
        if self._is_repeatable:
            self.annealers[weights].forget()
        return self.annealers[weights]


class LocalFitness:
    """What a local search gets as its `fitness`. It keeps a budget, and the best that it has seen.

    Its genes are in the order of the problem that the local search gets.
    """

    def __init__(
        self, search: LocalSearch, weights: tuple[float, ...], schedule: Schedule, budget: int
    ) -> None:
        self._search = search
        self._run = search.run
        self._problem = search.operator.problem
        self._weights = weights
        self._raw_weights = search.run.scorer.weights(weights).tolist()
        self._schedule = schedule
        self._calls_left = budget
        self.best: Array | None = None  # in id order
        self._least = math.inf

    def __call__(self, genes: Any) -> float:
        run = self._run
        # The run's last evaluation is kept for scoring what the local search has found.
        if self._calls_left <= 0 or run.stopped or not run.meter.affords(2):
            raise Stopped
        self._calls_left -= 1
        valid = self.valid(genes)
        values = run.scorer.as_values(run.evaluate_one(valid))
        value = sum(weight * v for weight, v in zip(self._raw_weights, values, strict=True))
        if value < self._least:
            self.best = valid
            self._least = value
        return value

    def valid(self, genes: Any) -> Array:
        """Genes that the local search gave: checked, put in id order and repaired."""
        return self._run.valid_genes(self._search.operator.component, genes, self._problem)

    def neighbour(self, genes: Array, rng: Rng) -> Array:
        """A valid split that is one `move` away."""
        run = self._run
        single = run.scorer.population(self._problem.encode(genes)[None])
        move(run, single, FIRST, rng)
        repair_rows(run.space, single.genes, FIRST, run.repair_stream)
        return self._problem.decode(single.genes[0])

    def anneal(self, genes: Any, rng: Rng) -> Array:
        """Run the compiled annealing, for this call's stage of cooling and share of the work."""
        annealer = self._search.annealer(self._weights)
        return self._problem.decode(annealer(self.valid(genes), self._schedule, rng))
