"""The functions behind a toolbox's names."""

import random
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base, tools

from wdes_research._kernels.variation import overwrite
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research._utils.metering import EVALUATOR
from wdes_research.errors import WdesError, number, positive
from wdes_research.operators.annealing.annealer import Annealer
from wdes_research.operators.annealing.meter import Stopped
from wdes_research.operators.annealing.neighbourhoods import PYTHON_EVALUATIONS
from wdes_research.operators.annealing.schedule import Schedule
from wdes_research.operators.mutation import shuffle
from wdes_research.operators.survival import merit
from wdes_research.problem.genes import is_valid
from wdes_research.problem.problem import Problem
from wdes_research.toolbox import contracts
from wdes_research.toolbox.evaluator import Evaluator
from wdes_research.toolbox.improving import LocalFitness
from wdes_research.toolbox.individual import Fitness, Individual, Score, clone, scores_of
from wdes_research.toolbox.settings import Settings
from wdes_research.toolbox.starts import given_starts
from wdes_research.toolbox.state import VARIATIONS, State, Successes

SCATTER = 0.01  # the shuffling that makes a population out of given splits
FRONT_EFFORT = 8.0  # the default searches that a run on several objectives gets
TOOLS = (
    *("individual", "population", "evaluate", "mate", "mutate"),
    *("improve", "select", "parents", "survive"),
)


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
            name: component.start(caller if component.plugins else problem)
            for name, component in settings.components.items()
        }
        given = [] if "initial" in self.components else given_starts(settings.initial, caller)
        self.starts = [problem.decode(caller.encode(genes)) for genes in given]
        terms = [term.plugin for goal in evaluator.objectives for _, term in goal.plugins]
        known = [*self.components.items(), *(("fitness", term) for term in terms)]
        # The plug-ins that want to hear of each generation, each with its kind.
        self.learners = [(kind, component) for kind, component in known if component.learns]
        self.successes = Successes() if self.learners else None  # a run always counts them
        self._generations = 0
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
            return self._new(self.starts[rng.integers(len(self.starts))], rng)
        return self._new(
            contracts.genes_from(initial, self.problem, initial(self.problem, rng)), rng
        )

    def population(self, n: int) -> list[Individual]:
        """`n` starting splits, or fewer where a limit ends the search before they are evaluated.

        Given splits come first, and then slight shuffles of them.
        """
        meter, rng, seeds = self.evaluator.meter, self.rng, self.starts
        if not seeds and self.components["initial"].traits.get("once"):
            seeds = [self.individual().genes]
        individuals = [self._new(genes, rng) for genes in seeds[:n]]
        while len(individuals) < n:
            if individuals and (meter.stop or not meter.affords(len(individuals))):
                break
            if seeds:
                genes = individuals[len(individuals) % len(seeds)].genes.copy()
                individuals.append(self._new(shuffle(self.problem, genes, rng, SCATTER), rng))
            else:
                individuals.append(self.individual())
        return individuals

    def evaluate(self, individual: Any) -> Score:
        """The fitness values. An individual that a foreign operator broke is repaired first."""
        problem = self.problem
        if type(individual) is Individual and len(individual) == problem.n_units:
            genes = problem.encode(np.frombuffer(individual, GENE))
            if is_valid(problem.space, genes):
                return self.evaluator(genes)
        genes = np.asarray(individual)
        is_whole = genes.shape == (problem.n_units,) and genes.dtype.kind in "iu"
        if not is_whole or genes.min() < 0 or genes.max() >= problem.n_folds:
            raise WdesError(
                f"An individual must hold {problem.n_units} fold numbers from 0 to "
                f"{problem.n_folds - 1}. Check the operator that made it."
            )
        # Seeded by the genes, so that a pool's worker repairs its copy as we would.
        rng = np.random.default_rng(zlib.crc32(genes.astype(GENE).tobytes()))
        if isinstance(individual, Individual):
            self._accept(individual, genes, rng)
        elif self.evaluator.parent is not None or self.evaluator.trace is not None:
            genes = problem.repair(genes, rng)  # a search may return only valid splits
        elif np.bincount(genes, minlength=problem.n_folds).min() == 0:
            raise WdesError("A split with an empty fold has no fitness. Give each fold an image.")
        return self.evaluator(problem.encode(genes))

    def _accept(self, individual: Individual, genes: Array, rng: Rng) -> Individual:
        valid = self.problem.repair(genes, rng)
        changed = overwrite(np.frombuffer(individual, GENE), valid, np.asarray(genes, GENE))
        if self.successes:
            self.successes.varied += len(genes)
            self.successes.repaired += changed
        del individual.fitness.values
        return individual

    def _touch(self, operator: str, *individuals: Individual) -> None:
        self.evaluator.at_hand = [individual.fitness.score for individual in individuals]
        if self.successes:
            self.successes.touch(operator, individuals)

    def mate(self, first: Individual, second: Individual) -> tuple[Individual, Individual]:
        """Cross two individuals in place."""
        self._touch("crossover", first, second)
        rng, crossover, token = (
            self.rng,
            self.components["crossover"],
            EVALUATOR.set(self.evaluator),
        )
        try:
            a, b = contracts.crossed(crossover, self.problem, first.genes, second.genes, rng)
        finally:
            EVALUATOR.reset(token)
        return self._accept(first, a, rng), self._accept(second, b, rng)

    def mutate(self, individual: Individual) -> tuple[Individual]:
        """Mutate an individual in place."""
        self._touch("mutation", individual)
        rng, mutation, token = self.rng, self.components["mutation"], EVALUATOR.set(self.evaluator)
        try:
            genes = contracts.mutated(mutation, self.problem, individual.genes, rng)
        finally:
            EVALUATOR.reset(token)
        return (self._accept(individual, genes, rng),)

    def select(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Choose `k` parents. With several objectives they are survivors, as `selNSGA2` gives."""
        if len(self.evaluator.objectives) == 1:
            return self.parents(individuals, k)
        self._end_generation(individuals)
        survivors = self.survive(individuals, k)
        for front in tools.sortNondominated(survivors, len(survivors)):
            tools.emo.assignCrowdingDist(front)  # DEAP's selTournamentDCD reads it
        return survivors

    def parents(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Apply the selection. Several objectives become one score, as the survival ranks them."""
        self._end_generation(individuals)
        scores = merit(scores_of(individuals), self.components["survival"].name)
        picks = contracts.chosen(self.components["selection"], scores, k, self.rng)
        return [individuals[n] for n in picks.tolist()]

    def survive(self, individuals: Sequence[Individual], k: int) -> list[Individual]:
        """Apply the survival rule."""
        k, survival = min(k, len(individuals)), self.components["survival"]
        picks = contracts.chosen(survival, scores_of(individuals), k, self.rng)
        return [individuals[n] for n in picks.tolist()]

    def _end_generation(self, individuals: Sequence[Individual]) -> None:
        """DEAP's loops have no hook for the end of a generation, but each one selects."""
        if self.learners and self.successes and self.successes.outcomes()[None]:
            scores = np.array([individual.fitness.values for individual in individuals])
            evaluations = self.evaluator.meter.evaluations
            self.update(State.after(self._generations + 1, 0, evaluations, scores))
            self.successes = Successes()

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
        most = evaluator.meter.most_cost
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

    def update(self, state: State) -> None:
        """Tell the plug-ins how a generation went."""
        successes, self._generations = self.successes or Successes(), state.generation
        for kind, component in self.learners:
            component.update(successes.told(state, kind if kind in VARIATIONS else None))
