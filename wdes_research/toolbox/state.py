"""What a plug-in hears of a search, and the count of each operator's successes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wdes_research._utils.arrays import Array, read_only
from wdes_research.toolbox.individual import Individual, Score

VARIATIONS = ("crossover", "mutation", "local_search")


@dataclass(frozen=True)
class State:
    """What `update` and a probability's schedule get."""

    generation: int  # the generations that have ended
    generations: int  # those planned; an estimate, where only a budget of evaluations ends the run
    evaluations: int
    scores: Array  # of the population; with several objectives, a column for each
    success_rate: float = np.nan  # of the offspring that the operator touched, those that improved
    applied: int = 0  # the offspring that it touched

    @classmethod
    def after(cls, generation: int, planned: int, evaluations: int, scores: Array) -> "State":
        """The state when a generation has ended with these scores, by individual and objective."""
        shown = read_only(scores[:, 0] if scores.shape[1] == 1 else scores)
        return cls(generation, max(planned, generation), evaluations, shown)

    @property
    def progress(self) -> float:
        """The share of the generations that have ended."""
        return self.generation / max(1, self.generations)


class Successes:
    """Which offspring each operator has touched in a generation, and what they have to beat."""

    def __init__(self) -> None:
        self._touched: dict[int, tuple[Individual, Score, tuple[str, ...]]] = {}
        self.varied = self.repaired = 0  # genes that operators gave, and that repair then changed

    def touch(self, operator: str, individuals: Sequence[Individual]) -> None:
        """Call this before the operator changes them. Mates have to beat the better of the two."""
        known = [self._touched.get(id(one)) or (one, one.fitness.score, ()) for one in individuals]
        first, last = known[0][1], known[-1][1]
        to_beat = last if not first or (last and last.rank < first.rank) else first
        for individual, _, operators in known if to_beat else ():
            self._touched[id(individual)] = individual, to_beat, (*operators, operator)

    def outcomes(self) -> dict[str | None, list[bool]]:
        """By operator, or None for all: whether each evaluated offspring beat its parents."""
        outcomes: dict[str | None, list[bool]] = {name: [] for name in (None, *VARIATIONS)}
        for individual, to_beat, operators in self._touched.values():
            if score := individual.fitness.score:
                has_won = score.dominates(to_beat)
                for name in {None, *operators}:
                    outcomes[name].append(has_won)
        return outcomes

    def told(self, state: State, operator: str | None = None) -> State:
        """The state with the record of an operator, or of all."""
        outcomes = self.outcomes()[operator]
        return replace(state, success_rate=_rate(outcomes), applied=len(outcomes))

    def summary(self) -> dict[str, float]:
        """The columns of the history."""
        outcomes = self.outcomes()
        rates = {f"{name}_success": _rate(outcomes[name]) for name in VARIATIONS}
        return {**rates, "repaired": self.repaired / self.varied if self.varied else np.nan}


def _rate(outcomes: list[bool]) -> float:
    return sum(outcomes) / len(outcomes) if outcomes else np.nan
