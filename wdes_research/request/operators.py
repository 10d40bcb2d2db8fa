"""`make_operator`: any operator as a function of one row, for a plug-in or a test to call."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._kernels.ranks import VALUES
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research._utils.context import CURRENT_RUN
from wdes_research.annealing.meter import Meter
from wdes_research.errors import unknown
from wdes_research.fitness.specs import fitness_specs
from wdes_research.operators import OPERATORS
from wdes_research.problem.genes import PAIR, check_fold_numbers, random_genes
from wdes_research.problem.view import View
from wdes_research.search.adapters import Operator
from wdes_research.search.config import Config
from wdes_research.search.execution import scorer_of
from wdes_research.search.run import Run
from wdes_research.search.state import State


class SingleOperator:
    """An operator with the arguments that a user's function of its kind has."""

    def __init__(self, kind: str, spec: Any, problem: View) -> None:
        self._problem = problem
        self._operator = Operator.start(kind, spec, problem)

    def __str__(self) -> str:
        return str(self._operator)

    def __getattr__(self, name: str) -> Any:
        """What the component has, such as its `name` and `parameters`."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._operator.component, name)

    def update(self, state: State) -> None:
        """Tell it how a generation went."""
        self._operator.component.update(state)

    @cached_property
    def _own_run(self) -> Run:
        """Outside a search there is no fitness but the paper's."""
        config = Config(fitness=fitness_specs("lwd"))
        return Run(scorer_of(self._problem, config), config, Meter(), None)

    def __call__(self, *arguments: Any) -> Any:
        operator = self._operator
        run = CURRENT_RUN.get()
        if run is None or run.space is not self._problem.space:
            run = self._own_run
        if operator.kind in ("crossover", "mutation"):
            problem, *parents, rng = arguments
            return self._vary(run, problem, parents, rng)
        if operator.kind in ("selection", "survival"):
            return self._choose(run, *arguments)
        if operator.kind == "initial":
            problem, rng = arguments
            return problem.decode(operator.initial_genes(run, rng))
        return operator.call(run, *arguments)

    def _vary(self, run: Run, problem: View, parents: list[Array], rng: Rng) -> Any:
        offspring = run.scorer.population(problem.encode(np.array(parents)))
        check_fold_numbers(run.space, offspring.genes)
        rows = PAIR[: len(parents)]
        if self._operator.vary(run, offspring, rows, rng):
            for genes in offspring.genes:
                run.prepay(genes)
        children = problem.decode(offspring.genes)
        return tuple(children) if len(children) == 2 else children[0]

    def _choose(self, run: Run, scores: Array, k: int, rng: Rng) -> Array:
        """Scores come without genes, so an operator that looks at those gets random splits."""
        traits = self._operator.component.traits
        scores = np.asarray(scores, float)
        genes = np.zeros((len(scores), run.space.n_units), GENE)
        if not self.builtin and (traits.is_deap or self.wants_state):
            drawing = np.random.default_rng(0)
            genes[:] = [random_genes(run.space, drawing) for _ in scores]
        rows = np.column_stack([np.zeros((len(scores), VALUES)), scores])
        entrants = replace(run.scorer.population(genes), scores=rows)
        return self._operator.choose(run, entrants, scores, k, rng)


def make_operator(kind: str, spec: Any, problem: View) -> Any:
    """Get an operator to call from a plug-in of your own.

    Parameters
    ----------
    kind : str
        "selection", "crossover", "mutation", "initial", "local_search" or "survival".
    spec : str, tuple, function or class
        The operator, in any form that the setting of that name takes.
    problem : Problem
        What a class's `setup` gets.

    Returns
    -------
    callable
        A fresh operator, with the arguments of its kind and a method `update(state)`.

    Examples
    --------
    >>> problem = wdes.Problem(wdes.synthetic(20, 3), folds=2)
    >>> genes = problem.random_genes(rng := np.random.default_rng(0))
    >>> swap = wdes.make_operator("mutation", "swap(k=1)", problem)
    >>> int((swap(problem, genes.copy(), rng) != genes).sum())
    2
    """
    if kind not in OPERATORS:
        raise unknown("kind of operator", kind, OPERATORS)
    return SingleOperator(kind, spec, problem)
