"""The steps that every evolutionary method shares, and what is recorded about them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from wdes_research.methods.run import Run
from wdes_research.toolbox.individual import Fitness, Individual

OPERATORS = ("crossover", "mutation", "local_search")
PAIRS = 12  # sampled for the diversity


@dataclass
class Child:
    """An offspring, the fitness that it must beat, and the operators that have touched it."""

    individual: Individual
    to_beat: Fitness
    operators: list[str] = field(default_factory=list)


def _pairs_within(labels: np.ndarray) -> float:
    counts = (
        np.bincount(labels) if labels.max() < 65536 else np.unique(labels, return_counts=True)[1]
    )
    return float(counts @ (counts - 1)) / 2


def diversity(population: Sequence[Individual]) -> float:
    """One less the mean adjusted Rand index: 0 for copies, about 1 for unrelated splits."""
    distances = []
    half = len(population) // 2
    for first, second in zip(population[: min(half, PAIRS)], population[half:], strict=False):
        a, b = first.genes.astype(np.int64), second.genes
        in_a, in_b, both = _pairs_within(a), _pairs_within(b), _pairs_within(a * (b.max() + 1) + b)
        most, chance = (in_a + in_b) / 2, in_a * in_b / math.comb(len(a), 2)
        distances.append((most - both) / (most - chance) if most > chance else 0.0)
    return float(np.mean(distances)) if distances else 0.0


class Breeder:
    """Varies and scores a population through the run's toolbox."""

    def __init__(self, run: Run, generations: int) -> None:
        self.run, settings = run, run.settings
        self.workshop = run.workshop()
        self.toolbox = self.workshop.toolbox()
        self._crossing = settings.crossover_prob * (settings.crossover.name != "none")
        self._mutating = settings.mutation_prob * (settings.mutation.name != "none")
        self.generations = generations if settings.generations is None else settings.generations
        if not settings.local_search:  # with it, effort goes to the local search instead
            self.generations = math.ceil(self.generations * settings.effort)
        varies = self._mutating or (self._crossing and self.litter > 1)
        self._open_ended = (
            bool(settings.evaluations and settings.generations is None and varies)
            and not settings.local_search
        )

    @property
    def litter(self) -> int:
        """Offspring a generation."""
        settings = self.run.settings
        return settings.offspring or settings.population - settings.elitism

    def each_generation(self) -> Iterator[int]:
        """0, 1, ... until a rule stops the run. A budget of evaluations alone is spent in full."""
        for generation in itertools.count() if self._open_ended else range(self.generations):
            self.run.meter.advance(0 if self._open_ended else generation / self.generations)
            if self.run.stop:
                return
            yield generation

    def first_population(self) -> list[Individual]:
        """The starting individuals, scored; fewer if the run is stopped meanwhile."""
        population = self.toolbox.population(n=self.run.settings.population)
        population[0].fitness.values = self.toolbox.evaluate(population[0])
        return [individual for individual in population if self.score(individual)]

    def score(self, individual: Individual) -> bool:
        """Evaluate an individual if it needs it and the budget allows; say if it has a fitness."""
        if not individual.fitness.valid and not self.run.meter.stop:
            individual.fitness.values = self.toolbox.evaluate(individual)
        return bool(individual.fitness.valid)

    def vary(self, parents: Sequence[Individual]) -> list[Child]:
        """Neighbours mate, then each may mutate."""
        children = [Child(self.toolbox.clone(parent), parent.fitness) for parent in parents]
        for first, second in zip(children[::2], children[1::2], strict=False):
            if self.run.rng.random() < self._crossing:
                self.toolbox.mate(first.individual, second.individual)
                first.to_beat = second.to_beat = max(first.to_beat, second.to_beat)
                first.operators.append("crossover")
                second.operators.append("crossover")
        for child in children:
            if self.run.rng.random() < self._mutating:
                self.toolbox.mutate(child.individual)
                child.operators.append("mutation")
        return children

    def improve(self, child: Child, **how: object) -> None:
        """Run the local search on a child, and score it even if a limit has just cut it short."""
        if not self.run.stop:
            self.toolbox.improve(child.individual, **how)
            child.individual.fitness.values = self.toolbox.evaluate(child.individual)
            child.operators.append("local_search")

    def log(
        self, population: Sequence[Individual], children: Sequence[Child], **more: float
    ) -> None:
        """Record a generation."""
        for operator in OPERATORS:
            made = [c for c in children if operator in c.operators and c.individual.fitness.valid]
            wins = sum(c.individual.fitness.dominates(c.to_beat) for c in made)
            more[f"{operator}_success"] = wins / len(made) if made else math.nan
        shop = self.workshop
        more["repaired"] = shop.repaired / shop.varied if shop.varied else math.nan
        shop.repaired = shop.varied = 0
        values = [individual.fitness.values[0] for individual in population]
        self.run.log(values, diversity=diversity(population), **more)
