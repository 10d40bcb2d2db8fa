"""Scoring genes, counting each evaluation, and keeping the best seen."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import moocore
import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.errors import PluginError
from wdes_research.fitness.objective import Objective, weighted_sum
from wdes_research.operators.annealing.meter import Meter, Stopped
from wdes_research.problem.coverage import coverage_prices, shortfall
from wdes_research.problem.genes import is_valid, partition_key
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space
from wdes_research.toolbox.individual import Score
from wdes_research.toolbox.trace import Trace

REPEATED = 2.0**300
MOST_PREPAID = 1000
UNSORTED = 500  # evaluations that wait to be compared with the archive, at most


def undominated(scores: Sequence[Score]) -> list[int]:
    """The distinct non-dominated scores among those with the best coverage."""
    least = min(score.shortfall for score in scores)
    level = [n for n, score in enumerate(scores) if score.shortfall == least]
    rounded = [[float(f"{value:.12g}") for value in scores[n]] for n in level]
    return [n for n, kept in zip(level, moocore.is_nondominated(rounded), strict=True) if kept]


class Evaluator:
    """Every way to learn a split's fitness goes through one of these. Its genes are the space's.

    One that is made during a search has that search's evaluator as its `parent`, and its meter.
    """

    def __init__(
        self,
        objectives: tuple[Objective, ...],
        coverage: bool,
        meter: Meter,
        taboo: frozenset[bytes] = frozenset(),
        parent: "Evaluator | None" = None,
    ) -> None:
        self.objectives, self.coverage, self.meter, self.parent = (
            objectives,
            coverage,
            meter,
            parent,
        )
        self.space = objectives[0].space
        self.taboo = taboo  # earlier repeats, which rank below any other split
        self.best: Array | None = None
        self.best_rank: tuple[float, ...] = (math.inf, math.inf)
        self.ended: str | None = None  # why a rule has stopped the search
        self.on_score: Callable[[Score], None] | None = None
        self.trace: Trace | None = None
        self.at_hand: Sequence[Score] = ()  # those of the individuals that an operator is given
        self.seen: set[int] = (
            set() if parent is None or parent.space is not self.space else parent.seen
        )
        self._prepaid: dict[int, Profile] = {}  # measured or put together, and not yet evaluated
        self._archive: list[tuple[Score, Array]] = []
        self._unsorted = 0

    def __getstate__(self) -> dict[str, Any]:
        if self.parent is not None or self.trace is not None:
            raise PluginError(
                "A method's toolbox cannot be sent to another process, where its evaluations "
                "would go uncounted. Leave toolbox.map as it is: a study runs in parallel itself."
            )
        return {**vars(self), "at_hand": (), "_prepaid": {}, "seen": set()}

    @property
    def stopped(self) -> str | None:
        """Why the search must end now, if it must."""
        return self.parent.stopped if self.parent else self.ended or self.meter.stop

    def charge(self) -> None:
        """Count an evaluation. Beyond the budget, that ends the method."""
        if self.parent is not None:
            self.parent.charge()
        elif (self.ended or self.meter.stop) and self.meter.evaluations:
            raise Stopped
        else:
            self.meter.evaluations += 1

    def __call__(self, genes: Array) -> Score:
        """Evaluate valid genes, which must not change afterwards."""
        key = hash(genes.tobytes())
        if (profile := self._prepaid.pop(key, None)) is None:
            self.charge()
            profile = Profile.of(self.space, genes)
        self.seen.add(key)
        return self.book(profile)

    def last(self, genes: Array) -> Score:
        """Evaluate a local search's outcome, even if a limit has just cut it short."""
        if self.meter.affords(1):
            self.meter.evaluations += 1
        self.seen.add(hash(genes.tobytes()))
        return self.book(Profile.of(self.space, genes))

    def has_seen(self, genes: Array) -> bool:
        """Whether these genes were evaluated."""
        return hash(genes.tobytes()) in self.seen

    def measured(self, space: Space, genes: Array) -> Profile:
        """A split's tables. They are free if it was evaluated, and else this is its evaluation."""
        raw = genes.tobytes()
        for score in self.at_hand if space is self.space else ():
            if score.profile is not None and score.profile.genes.tobytes() == raw:
                return score.profile
        if space is self.space and hash(raw) in self.seen:
            return Profile.of(space, genes)
        if space is self.space and is_valid(space, genes):
            return self.prepay(self(genes).profile)
        self.charge()
        return Profile.of(space, genes)

    def prepay(self, profile: Profile) -> Profile:
        """Let the next evaluation of a split be free, since its tables are known."""
        if len(self._prepaid) >= MOST_PREPAID:
            del self._prepaid[next(iter(self._prepaid))]
        self._prepaid[hash(profile.genes.tobytes())] = profile
        return profile

    def book(self, profile: Profile) -> Score:
        """Score a split that has been paid for, and keep it if it is the best."""
        genes = profile.genes
        behind = shortfall(profile) if self.coverage else 0.0
        if self.taboo and partition_key(genes) in self.taboo:
            behind = REPEATED
        score = Score([objective.value(profile) for objective in self.objectives], behind, profile)
        if (behind, *score) < self.best_rank:
            self.best, self.best_rank = genes, (behind, *score)
            if self.trace is not None:
                self.trace.add(profile, score[0])
        if len(score) > 1:
            self._archive.append((score, genes))
            self._unsorted += 1
            if self._unsorted == UNSORTED:
                self.archive()
        if self.parent is not None and self.parent.space is self.space:
            self.parent.book(profile)
        if self.on_score is not None:
            self.on_score(score)
        return score

    def by_fold(self, profile: Profile) -> tuple[Array, Array]:
        """Each fold's part of the shortfall and of the fitness; of several, of their scaled sum."""
        gaps = np.zeros(len(profile.sizes))
        if self.coverage:
            gaps = (coverage_prices(self.space)[0] * (profile.totals == 0)).sum(axis=1)
        if len(self.objectives) == 1:
            return gaps, self.objectives[0].by_fold(profile)
        return gaps, self.blend([1] * len(self.objectives)).by_fold(profile)

    def archive(self) -> list[tuple[Score, Array]]:
        """With several objectives: every distinct non-dominated split that was evaluated."""
        if self._unsorted:
            kept = undominated([score for score, _ in self._archive])
            self._archive, self._unsorted = [self._archive[n] for n in kept], 0
        return self._archive

    @cached_property
    def scales(self) -> Array:
        """Each objective's size in random splits."""
        return np.array([objective.typical() for objective in self.objectives])

    def weights(self, given: Sequence[float]) -> Array:
        """Weights on the raw objectives, from weights on the scaled ones."""
        return np.array(given, float) / (self.scales if len(self.objectives) > 1 else 1)

    def blend(self, weights: Sequence[float]) -> Objective:
        """One objective for a local search to follow."""
        return weighted_sum(self.objectives, self.weights(weights).tolist())

    def with_coverage(self, score: Score) -> Array:
        """Values that carry the coverage too: a missing class costs ten random splits."""
        if not score.shortfall:
            return np.array(score)
        return score + 10 * self.scales * score.shortfall / max(
            coverage_prices(self.space)[0].max(), 1
        )
