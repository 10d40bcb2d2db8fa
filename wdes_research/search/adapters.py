"""Lifting a user's operator, of one row or written for DEAP, to the rows of a population.

The built-in operators need none of this. All checks of what a user's code returns are here, and so
is the change between id order and the order of the user's data.
"""

import random
from array import array as typed_array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from deap import tools

from wdes_research._utils.arrays import Array, Rng, read_only
from wdes_research._utils.component import Component, Traits
from wdes_research._utils.context import ChargedTo
from wdes_research._utils.seeds import seed_own_random
from wdes_research.errors import WdesError
from wdes_research.operators import OPERATORS
from wdes_research.problem.view import View
from wdes_research.search.individual import ListIndividual, assign_crowding, fitness_of
from wdes_research.search.population import Population

if TYPE_CHECKING:
    from wdes_research.search.run import Run

FAVOUR_THE_WORST = (tools.selRoulette, tools.selStochasticUniversalSampling)


def from_deap(operator: Callable[..., Any], /, **parameters: Any) -> Component:
    """Adapt a crossover, mutation, selection or survival that was written for DEAP.

    It gets individuals as DEAP's operators do: lists of fold numbers in the order of your data,
    each with a `fitness`. It may change them in place, and may draw from the global generators,
    which the run has seeded. Its children are repaired afterwards.

    Parameters
    ----------
    operator : function
        `f(a, b) -> (a, b)`, `f(individual) -> (individual,)` or `f(individuals, k) -> individuals`.
    **parameters
        Its further arguments, as `toolbox.register` would take them.

    Returns
    -------
    operator
        It serves as the setting `crossover`, `mutation`, `selection` or `survival`.

    Examples
    --------
    >>> def reverse(individual, start):
    ...     individual[start:] = individual[start:][::-1]
    ...     return (individual,)
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> mutation = wdes.from_deap(reverse, start=30)
    >>> wdes.split(data, 2, method="wdes", mutation=mutation, generations=2).settings["mutation"]
    'reverse(start=30)'
    """
    if not callable(operator):
        raise WdesError(f"from_deap takes a function, not {operator!r}.")
    function = getattr(operator, "func", operator)  # a tool of a DEAP toolbox is a partial
    if function in FAVOUR_THE_WORST:
        raise WdesError(
            f"{function.__name__} favours high values, and here low ones are better. Use the "
            "selection 'roulette'."
        )
    name = getattr(function, "__name__", type(function).__name__)
    return Component("operator", name, operator, False, Traits(is_deap=True), parameters)


def _as_array(value: Any) -> Array:
    if isinstance(value, list):
        with suppress(TypeError, OverflowError):  # for whole numbers, twice as fast as NumPy
            return np.frombuffer(typed_array("i", value), np.intc)
    try:
        return np.asarray(value)
    except ValueError:  # its rows differ in length
        return np.asarray(None)


def _indices(plugin: Component, value: Any, what: str, length: int, limit: int) -> Array:
    array = _as_array(value)
    if array.shape != (length,):
        given = "None" if value is None else f"shape {array.shape}"
        raise plugin.fault(f"gave {given} where {length} {what} were due")
    kind = array.dtype.kind
    is_integer = kind in "iub" or (kind == "f" and (array == np.floor(array)).all())
    if not is_integer or (length and (array.min() < 0 or array.max() >= limit)):
        raise plugin.fault(f"gave {what} that are not all whole numbers from 0 to {limit - 1}")
    return array


def checked_genes(plugin: Component, problem: View, value: Any) -> Array:
    """Genes that a component gave, checked but not yet repaired."""
    return _indices(plugin, value, "fold numbers", problem.n_units, problem.n_folds)


@dataclass(frozen=True)
class Operator:
    """A component that has been started for one run, and the ways to call it."""

    kind: str  # the name of its setting
    component: Component
    problem: View  # in the order in which it sees genes

    @classmethod
    def start(cls, kind: str, spec: Any, problem: View) -> "Operator":
        """A user's code sees the user's order. Ours sees id order, so that rows have no say."""
        component = OPERATORS[kind].resolve(spec)
        view = View(problem.space) if component.builtin else problem
        return cls(kind, component.start(view), view)

    def __str__(self) -> str:
        return str(self.component)

    def call(self, run: "Run", *arguments: Any, population: Population | None = None) -> Any:
        """Call it as it is written. What it measures is charged to the run."""
        component = self.component
        if component.builtin:
            return component(*arguments)
        more = {}
        if component.wants_state:
            more["state"] = run.state_of(population or run.population, self.kind)
        with ChargedTo(run):
            return component(*arguments, **more)

    def initial_genes(self, run: "Run", rng: Rng) -> Array:
        """A split from an initialiser, in id order and not yet repaired."""
        genes = self.call(run, self.problem, rng)
        return genes if self.component.builtin else self._encoded(genes)

    def _encoded(self, genes: Any) -> Array:
        return self.problem.encode(checked_genes(self.component, self.problem, genes))

    def vary(self, run: "Run", offspring: Population, rows: Array, rng: Rng) -> bool:
        """Cross rows two by two, or mutate them. Returns whether their tables have kept up."""
        component = self.component
        if component.builtin and not component.traits.is_deap:
            return bool(component.function(run, offspring, rows, rng, **component.parameters))
        for group in rows.reshape(-1, 2 if self.kind == "crossover" else 1).tolist():
            if run.meter.urgent_stop:
                break
            if component.traits.is_deap:
                individuals = [self._individual(offspring, row) for row in group]
                children = self._call_deap(run, rng, *individuals)
            else:
                parents = [self.problem.decode(offspring.genes[row]).copy() for row in group]
                children = self.call(run, self.problem, *parents, rng)
                children = children if len(group) == 2 else [children]
            self._check_count(children, len(group))
            for row, child in zip(group, children, strict=True):
                offspring.genes[row] = self._encoded(child)
        return False

    def _check_count(self, children: Any, count: int) -> None:
        wanted = "two children, as (a, b)" if count == 2 else "a tuple of one, as (individual,)"
        is_listed = isinstance(children, tuple | list | np.ndarray) and len(children) > 0
        is_one_child = is_listed and np.isscalar(children[0]) and len(children) > 1
        if not is_listed or is_one_child:
            raise self.component.fault(f"must return {wanted}")
        if len(children) != count:
            raise self.component.fault(
                f"returned {len(children)} children. It must return {wanted}"
            )

    def _individual(self, population: Population, row: int) -> ListIndividual:
        individual = ListIndividual(self.problem.decode(population.genes[row]).tolist())
        individual.fitness = fitness_of(population, row)
        individual.row = row
        return individual

    def _call_deap(self, run: "Run", rng: Rng, *arguments: Any, **context: Any) -> Any:
        """DEAP's operators take no generator, so the one they draw from is seeded from ours."""
        seed = int(rng.bit_generator.random_raw()) >> 32
        if self.component.builtin:
            seed_own_random(seed)
            return self.call(run, *arguments)
        if run.method:  # the run has seeded the global generators, and will put them back
            return self.call(run, *arguments, **context)
        before = random.getstate()
        random.seed(seed)
        try:
            return self.call(run, *arguments, **context)
        finally:
            random.setstate(before)

    def choose(self, run: "Run", population: Population, scores: Array, k: int, rng: Rng) -> Array:
        """The rows of `k` parents, or of `k` survivors."""
        component = self.component
        if component.traits.is_deap:
            return self._choose_by_deap(run, population, k, rng)
        if component.builtin:
            return component.function(scores, k, rng, **component.parameters)
        rows = self.call(run, read_only(scores), k, rng, population=population)
        return _indices(component, rows, "indices", k, len(scores)).astype(np.int64)

    def _choose_by_deap(self, run: "Run", population: Population, k: int, rng: Rng) -> Array:
        """Some of DEAP's rules read the values, and not the ranking, so those carry the gaps."""
        entrants = []
        for row, values in enumerate(population.ranked_values().tolist()):
            genes = () if self.component.builtin else self.problem.decode(population.genes[row])
            entrants.append(ListIndividual.entrant(np.asarray(genes).tolist(), values, row))
        if self.kind == "selection" and not self.component.builtin:
            assign_crowding(entrants)
        chosen = self._call_deap(run, rng, entrants, k, population=population)
        is_listed = isinstance(chosen, list | tuple) and len(chosen) > 0
        if not is_listed or not all(isinstance(one, ListIndividual) for one in chosen):
            raise self.component.fault("must return a list of the individuals that it was given")
        if len(chosen) > k or len(chosen) < min(k, len(entrants)):
            raise self.component.fault(f"returned {len(chosen)} individuals where {k} were due")
        return np.resize(np.array([one.row for one in chosen], np.int64), k)
