"""`State`: what a plug-in sees of a search, and how it adds to the history."""

import numbers
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wdes_research._utils.arrays import GENE, Array, read_only
from wdes_research.errors import WdesError
from wdes_research.problem.view import View

VARIATIONS = ("crossover", "mutation", "local_search")  # the operators whose successes are counted
COLUMNS = {
    *("generation", "evaluations", "deltas", "cost", "seconds"),
    *("best", "generation_best", "median", "worst", "diversity", "repaired"),
    *(f"{kind}_success" for kind in VARIATIONS),
    *("hypervolume", "front", "assignment", "population", "dataset", "config", "seed"),
}


@dataclass(frozen=True)
class State:
    """What an operator gets if it names `state`, and what `update` and a schedule get.

    Attributes
    ----------
    generation : int
        The generations that have ended.
    generations : int
        Those planned. Where only a budget of evaluations ends the run, it is an estimate.
    evaluations : int
        The evaluations so far.
    scores : array
        The fitness of each row of `population`. With several objectives each has a column.
    success_rate : float
        Of the last generation's offspring that the operator touched, the share that beat their
        parents. It is NaN if there were none.
    applied : int
        The number of those offspring.

    Examples
    --------
    >>> def greedy(scores, k, rng, state):
    ...     state.log(distinct=len(np.unique(state.population, axis=0)))
    ...     return np.full(k, scores.argmin())
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, method="wdes", selection=greedy, generations=1, seed=0)
    >>> float(result.history["distinct"].iloc[-1])
    100.0
    """

    generation: int = 0
    generations: int = 0
    evaluations: int = 0
    scores: Array = field(default_factory=lambda: np.empty(0))
    success_rate: float = np.nan
    applied: int = 0
    genes: Array | None = field(default=None, repr=False)  # in id order
    problem: View | None = field(default=None, repr=False)
    columns: dict[str, float] = field(default_factory=dict, repr=False)  # for the next history row

    @property
    def progress(self) -> float:
        """The share of the generations that have ended."""
        return self.generation / max(1, self.generations)

    @cached_property
    def population(self) -> Array:
        """Read-only genes, with a row for each score. It is empty before the first generation."""
        if self.problem is None:
            return np.empty((0, 0), GENE)
        if self.genes is None:
            return np.empty((0, self.problem.n_units), GENE)
        return read_only(np.array(self.problem.decode(self.genes)))

    def log(self, **columns: float) -> None:
        """Put numbers in this generation's row of the history.

        Parameters
        ----------
        **columns : float
            A number by the name of its column. Of several in one generation the last stands. A
            generation without one has NaN.
        """
        for name, value in columns.items():
            if name in COLUMNS:
                raise WdesError(f"The history has a column {name!r} of its own. Use another name.")
            if not isinstance(value, numbers.Real | np.bool_):
                raise WdesError(f"state.log takes numbers, but {name} is {value!r:.60}.")
            self.columns[name] = float(value)
