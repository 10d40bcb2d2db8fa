"""The functions behind a toolbox's names."""

import random
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import moocore
import numpy as np
from deap import base, tools

from wdes_research.errors import WdesError, listing, number, positive
from wdes_research.operators import OPERATORS
from wdes_research.operators.mutation import shuffle
from wdes_research.problem.pins import pinned_images, read_pins
from wdes_research.problem.problem import Problem, genes_of
from wdes_research.search.annealer import Annealer
from wdes_research.search.meter import Stopped
from wdes_research.search.neighbourhoods import PYTHON_EVALUATIONS
from wdes_research.search.schedule import Schedule
from wdes_research.space.genes import is_valid
from wdes_research.space.limits import FREE
from wdes_research.support.arrays import Array, Rng
from wdes_research.support.component import Component
from wdes_research.toolbox import contracts
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.improving import LocalFitness
from wdes_research.toolbox.individual import Fitness, Individual, Score, clone, scores_of
from wdes_research.toolbox.settings import Settings
from wdes_research.toolbox.state import VARIATIONS, State, Successes

SCATTER = 0.01  # the shuffling that makes a population out of one starting split
FRONT_EFFORT = 3.0  # the default searches that a run on several objectives gets
TOOLS = (
    *("individual", "population", "evaluate", "mate", "mutate"),
    *("improve", "select", "survive"),
)


def _given_start(split: Any, problem: Problem) -> Array:
    """A split as a fold for each of the problem's images."""
    try:
        folds = pinned_images(
            read_pins(split, problem.data), problem.data, problem.fold_names, None
        )
    except WdesError as error:
        known = listing(map(repr, OPERATORS["initial"].all()), 20)
        raise WdesError(f"initial must be {known}, a function or a split. {error}") from error
    if (folds == FREE).any():
        lost = listing(np.array(problem.ids, dtype=object)[folds == FREE])
        raise WdesError(f"The initial split has no fold for {lost}. Give every image one.")
    return folds


class Operators:
    """Operators for one run. Whatever they return is a valid split.

    Genes are in the order of `problem`. `caller` is the same problem in the order of the user's
    data. Without a generator, each call draws a seed from the global one, as DEAP does.
    """

    def __init__(
        self,
        problem: Problem,
        caller: Problem,
        evaluator: Evaluator,
        settings: Settings,
        rng: Rng | None,
        jobs: int = 1,
    ) -> None:
        self.problem, self.evaluator, self.settings = problem, evaluator, settings
        self._rng, self._jobs, self._spent = rng, jobs, 0.0
        self.components = {
            name: own.start(caller if own.plugins else problem)
            for name, own in settings.components.items()
        }
        self._start = None
        if "initial" not in self.components:
            given = genes_of(caller, _given_start(settings.initial, caller))
            self._start = problem.decode(caller.encode(given))
        self.successes: Successes | None = None  # a run counts them
        self.annealers: dict[tuple[float, ...], Annealer] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "annealers": {}}  # they hold addresses

    @property
    def rng(self) -> Rng:
        """The generator for one call."""
        return self._rng or np.random.default_rng(random.getrandbits(64))

    def toolbox(self) -> base.Toolbox:
        """A DEAP toolbox of these functions."""
        toolbox = base.Toolbox()
        toolbox.register("clone", clone)
        for name in TOOLS:
            toolbox.register(name, getattr(self, name))
        return toolbox

    def _new(self, genes: Array, rng: Rng) -> Individual:
        return Individual(self.problem.repair(genes, rng), Fitness(len(self.evaluator.objectives)))

    def individual(self) -> Individual:
        """A starting split."""
        rng, initial = self.rng, self.components.get("initial")
        if initial is None:
            return self._new(self._start, rng)  # type: ignore[arg-type]
        return self._new(
            contracts.genes_from(initial, self.problem, initial(self.problem, rng)), rng
        )

    def starts(self, n: int) -> Iterator[Individual]:
        """`n` starting splits, one at a time. From a given split, the later ones are shuffled."""
        once = self._start is not None or self.components["initial"].traits.get("once")
        for drawn in range(n):
            if not once or drawn == 0:
                genes = (individual := self.individual()).genes.copy()
                yield individual
            else:
                rng = self.rng
                yield self._new(shuffle(self.problem, genes.copy(), rng, SCATTER), rng)

    def population(self, n: int) -> list[Individual]:
        """`n` starting splits."""
        return list(self.starts(n))

    def evaluate(self, individual: Any) -> Score:
        """The fitness values. An individual that a foreign operator broke is repaired first."""
        genes, problem = np.asarray(individual), self.problem
        whole = genes.shape == (problem.n_units,) and genes.dtype.kind in "iu"
        if whole and genes.itemsize <= 4 and is_valid(problem.space, own := problem.encode(genes)):
            return self.evaluator(own)
        if not whole or genes.min() < 0 or genes.max() >= problem.n_folds:
            raise WdesError(
                f"An individual must hold {problem.n_units} fold numbers from 0 to "
                f"{problem.n_folds - 1}. Check the operator that made it."
            )
        if isinstance(individual, Individual):
            # Seeded by the genes, so that a pool's worker repairs its copy as we would.
            self._accept(individual, genes, np.random.default_rng(zlib.crc32(individual)))
        elif np.bincount(genes, minlength=problem.n_folds).min() == 0:
            raise WdesError("A split with an empty fold has no fitness. Give each fold an image.")
        return self.evaluator(problem.encode(genes))

    def _accept(self, individual: Individual, genes: Array, rng: Rng) -> Individual:
        valid = self.problem.repair(genes, rng)
        if self.successes:
            self.successes.varied += len(genes)
            self.successes.repaired += int(np.count_nonzero(valid != genes))
        individual.genes[:] = valid
        del individual.fitness.values
        return individual

    def _touch(self, operator: str, *individuals: Individual) -> None:
        if self.successes:
            self.successes.touch(operator, individuals)

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        """Cross two individuals in place."""
        self._touch("crossover", first, second)
        rng, crossover = self.rng, self.components["crossover"]
        a, b = contracts.crossed(crossover, self.problem, first.genes, second.genes, rng)
        return self._accept(first, a, rng), self._accept(second, b, rng)

    def mutate(self, individual: Individual) -> tuple[Individual]:
        """Mutate an individual in place."""
        self._touch("mutation", individual)
        rng, mutation = self.rng, self.components["mutation"]
        genes = contracts.mutated(mutation, self.problem, individual.genes, rng)
        return (self._accept(individual, genes, rng),)

    def select(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Choose `k` individuals; with several objectives, by NSGA-II's selection."""
        if len(self.evaluator.objectives) > 1:
            # The fast sort does not ask `dominates`, so it is blind to coverage.
            level = len({individual.fitness.shortfall for individual in individuals}) == 1
            return list(tools.selNSGA2(individuals, k, nd="log" if level else "standard"))
        return self.parents(individuals, k)

    def parents(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Apply the selection. Several objectives become one score: Pareto rank, then crowding."""
        scores = scores_of(individuals)
        merit = scores[:, 0]
        if scores.shape[1] > 1:
            ranks = moocore.pareto_rank(scores)
            for rank in np.unique(ranks):
                tools.emo.assignCrowdingDist(
                    [individuals[n] for n in np.flatnonzero(ranks == rank).tolist()]
                )
            merit = ranks + 0.5 / (1 + np.array([own.fitness.crowding_dist for own in individuals]))
        picks = contracts.chosen(self.components["selection"], merit, k, self.rng)
        return [individuals[n] for n in picks]

    def survive(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Apply the survival rule."""
        k, survival = min(k, len(individuals)), self.components["survival"]
        return [
            individuals[n] for n in contracts.chosen(survival, scores_of(individuals), k, self.rng)
        ]

    def improve(
        self,
        individual: Individual,
        effort: float = 0.01,
        *,
        weights: Sequence[float] | None = None,
        cooling: tuple[float, float] = (0.0, 1.0),
    ) -> tuple[Individual]:
        """Run the local search on an individual in place. An `effort` of 1 is a default search.

        `weights` blend several objectives, each over its size in random splits. `cooling` gives the
        stages, from 0 (hot) to 1 (frozen), that the annealing goes through.
        """
        evaluator, problem, rng = self.evaluator, self.problem, self.rng
        count, effort = len(evaluator.objectives), positive("effort", effort)
        blend = tuple(
            number("A weight", w, 0) for w in ([1] * count if weights is None else weights)
        )
        if len(blend) != count or not any(blend):
            raise WdesError(f"weights needs {count} numbers, and at least one of them above 0.")
        if not 0 <= cooling[0] < cooling[1] <= 1:
            raise WdesError(f"cooling must be two rising stages from 0 to 1, not {cooling!r}.")
        share = effort / (FRONT_EFFORT if count > 1 else 1)
        progress, self._spent = (self._spent, self._spent + share), self._spent + share
        schedule = Schedule(effort * self.settings.effort, cooling, progress)
        most = evaluator.meter.most_evaluations
        budget = max(2, int(most * share if most else PYTHON_EVALUATIONS * schedule.effort))
        search = self.components["local_search"]

        def valid(genes: Any) -> Array:
            return problem.repair(contracts.genes_from(search, problem, genes), rng)

        fitness = LocalFitness(
            problem,
            evaluator,
            evaluator.weights(blend),
            budget,
            valid,
            lambda: self._annealer(blend),
            schedule,
        )
        self._touch("local_search", individual)
        start = problem.repair(individual.genes, rng)
        try:
            individual.genes[:] = valid(search(problem, start.copy(), fitness, budget, rng))
        except Stopped:
            individual.genes[:] = start if fitness.best is None else fitness.best
        del individual.fitness.values
        return (individual,)

    def _annealer(self, weights: tuple[float, ...]) -> Annealer:
        evaluator, siblings = self.evaluator, self.settings.population if len(weights) > 1 else 1
        if weights not in self.annealers:
            if len(self.annealers) >= siblings:
                self.annealers.pop(next(iter(self.annealers)))
            state = evaluator.coverage, evaluator.meter, self._jobs, siblings, evaluator.taboo
            self.annealers[weights] = Annealer(evaluator.blend(weights), *state)
        if self._rng is None:  # or a resumed run would differ from an unbroken one
            self.annealers[weights].forget()
        return self.annealers[weights]

    @property
    def learners(self) -> list[tuple[str, Component]]:
        """The plug-ins that want to hear of each generation, each with its kind."""
        terms = [term.plugin for goal in self.evaluator.objectives for _, term in goal.plugins]
        known = [*self.components.items(), *(("fitness", term) for term in terms)]
        return [(name, own) for name, own in known if own.learns]

    def update(self, state: State) -> None:
        """Tell them how a generation went."""
        successes = self.successes or Successes()
        for name, own in self.learners:
            own.update(successes.told(state, name if name in VARIATIONS else None))
