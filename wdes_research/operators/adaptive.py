"""Adaptive operator choice by probability matching."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.errors import WdesError, number
from wdes_research.operators.crossover import CROSSOVERS
from wdes_research.operators.mutation import MUTATIONS

if TYPE_CHECKING:
    from wdes_research.search.adapters import Operator
    from wdes_research.search.population import Population
    from wdes_research.search.run import Run
    from wdes_research.search.state import State


class _Adaptive:
    """Each generation uses one operator, drawn in proportion to its recent success rate.

    The history gets a column for each operator, which is 1 in the generations that used it.
    """

    kind: str

    def __init__(self, operators: Sequence[Any], rate: float, floor: float) -> None:
        if not operators:
            raise WdesError(f"The adaptive {self.kind} needs at least one operator to choose.")
        self._specs = operators
        self._rate = number("rate", rate, 0, 1)
        self._floor = number("floor", floor, 0, 1)  # the share of choices that are made blindly
        self._success = np.full(len(operators), np.nan)
        self._operators: list[Operator] = []
        self._chosen: int | None = None

    def _choose(self, rng: Rng) -> int:
        untried = np.isnan(self._success)
        merit = untried if untried.any() else self._success + 1e-9
        chances = self._floor / len(merit) + (1 - self._floor) * merit / merit.sum()
        return int(rng.choice(len(merit), p=chances))

    def __call__(self, run: "Run", offspring: "Population", rows: Array, rng: Rng) -> Any:
        if not self._operators:
            self._operators = [run.start_operator(self.kind, spec) for spec in self._specs]
        if self._chosen is None:
            self._chosen = self._choose(rng)
            columns = [f"adaptive_{self.kind}_{operator}" for operator in self._operators]
            run.state.log(**{**dict.fromkeys(columns, 0), columns[self._chosen]: 1})
        return self._operators[self._chosen].vary(run, offspring, rows, rng)

    def update(self, state: "State") -> None:
        if self._chosen is not None and state.applied:
            known = np.nan_to_num(self._success[self._chosen], nan=state.success_rate)
            self._success[self._chosen] = known + self._rate * (state.success_rate - known)
            self._operators[self._chosen].component.update(state)
        self._chosen = None


@MUTATIONS.builtin("adaptive", nested="operators")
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


@CROSSOVERS.builtin("adaptive", nested="operators", may_be_free=True)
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
