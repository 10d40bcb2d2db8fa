"""Adaptive operator choice by probability matching. It uses only what any plug-in may."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.errors import WdesError, number
from wdes_research.operators.crossover import CROSSOVERS, Children
from wdes_research.operators.kinds import make_operator
from wdes_research.operators.mutation import MUTATIONS
from wdes_research.problem.problem import Problem


class _Adaptive:
    """Each generation uses one operator, drawn in proportion to its recent success rate."""

    kind: str

    def __init__(self, operators: Sequence[Any], rate: float, floor: float) -> None:
        if not operators:
            raise WdesError(f"The adaptive {self.kind} needs at least one operator to choose.")
        self._specs, self._rate = operators, number("rate", rate, 0, 1)
        self._floor = number("floor", floor, 0, 1)  # the share of choices that are made blindly
        self._success = np.full(len(operators), np.nan)
        self._chosen: int | None = None

    def setup(self, problem: Problem) -> None:
        self._operators = [make_operator(self.kind, spec, problem) for spec in self._specs]

    def _current(self, rng: Rng) -> Any:
        if self._chosen is None:
            untried = np.isnan(self._success)
            merit = untried if untried.any() else self._success + 1e-9
            chances = self._floor / len(merit) + (1 - self._floor) * merit / merit.sum()
            self._chosen = int(rng.choice(len(merit), p=chances))
        return self._operators[self._chosen]

    def update(self, state: Any) -> None:
        if self._chosen is not None and state.applied:
            known = np.nan_to_num(self._success[self._chosen], nan=state.success_rate)
            self._success[self._chosen] = known + self._rate * (state.success_rate - known)
            self._operators[self._chosen].update(state)
        self._chosen = None


@MUTATIONS.builtin("adaptive", chooses="operators")
class AdaptiveMutation(_Adaptive):
    """One of several mutations in each generation, chosen by their success rates."""

    kind = "mutation"

    def __init__(
        self,
        operators: Sequence[Any] = ("shuffle", "swap", "guided"),
        rate: float = 0.3,
        floor: float = 0.15,
    ) -> None:
        super().__init__(operators, rate, floor)

    def __call__(self, problem: Problem, genes: Array, rng: Rng) -> Array:
        return self._current(rng)(problem, genes, rng)


@CROSSOVERS.builtin("adaptive", chooses="operators")
class AdaptiveCrossover(_Adaptive):
    """One of several crossovers in each generation, chosen by their success rates."""

    kind = "crossover"

    def __init__(
        self,
        operators: Sequence[Any] = ("uniform", "two_point", "foldwise"),
        rate: float = 0.3,
        floor: float = 0.15,
    ) -> None:
        super().__init__(operators, rate, floor)

    def __call__(self, problem: Problem, a: Array, b: Array, rng: Rng) -> Children:
        return self._current(rng)(problem, a, b, rng)
