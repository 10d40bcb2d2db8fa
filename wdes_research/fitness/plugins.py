"""A user's fitness as a term, and what is checked about it."""

import math
from typing import Any

import numpy as np

from wdes_research._kernels.sums import fold_sums
from wdes_research._utils.arrays import Array, as_array, read_only
from wdes_research._utils.component import Component
from wdes_research._utils.context import ChargedTo
from wdes_research.fitness.features import checked_rows
from wdes_research.fitness.terms import Costs, Term
from wdes_research.problem.genes import random_genes
from wdes_research.problem.profile import Profile, random_profiles
from wdes_research.problem.space import Space
from wdes_research.problem.view import View

USE_A_CONSTRAINT = "To rule splits out, state a constraint with wdes.register_constraint"
PENALTY = 1e6  # a scale that is so many times the differences between splits is a penalty's
PROBES = 6  # splits on which one fold is held still while the others are drawn anew


def on_assignment(plugin: Component, problem: View, genes: Array) -> Any:
    """Call a user's function of a split. Whatever it measures is part of this one call."""
    with ChargedTo(None):
        return plugin(problem, read_only(problem.expand(problem.decode(genes))))


def numbers_from(plugin: Component, answer: Any, wanted: str) -> Array:
    """What a user's function returned, as an array of floats."""
    try:
        array = as_array(answer)
    except ValueError:  # a list whose rows differ in length
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise plugin.fault(f"returned {answer!r:.60}. It must return {wanted}")
    return array.astype(float)


class PluginTerm(Term):
    """The kernels know nothing of it, so the local search asks it about each move."""

    def __init__(self, plugin: Component, problem: View) -> None:
        self.plugin = plugin.start(problem)
        self.on_totals = plugin.traits.on == "totals"
        self._problem = problem
        self._given: Array | None = None
        self.gave_terms = False  # whether its answers have been terms, and not one number
        self._is_separable = False  # until that has been checked
        if plugin.traits.features is not None:
            rows = checked_rows(plugin, problem, plugin.guarded(plugin.traits.features, problem))
            self._given = problem.space.by_unit(rows)

    @property
    def features(self) -> Array:
        """By unit, the numbers whose sums over each fold it gets."""
        counts = self._problem.space.unit_counts
        if self._given is not None:
            return self._given
        return counts if self.on_totals else counts[:, :0]

    def totals(self, profile: Profile) -> Array:
        """Those sums for a split."""
        if self._given is None:
            return profile.totals
        return fold_sums(self._given, profile.genes, len(profile.sizes))

    def ask(self, genes: Array, totals: Array, sizes: Array) -> float | Array:
        """Its answer, checked: one number, or terms with a row for each fold."""
        plugin = self.plugin
        if self.on_totals:
            answer = plugin(read_only(totals), read_only(sizes))
        else:
            answer = on_assignment(plugin, self._problem, genes)
        if isinstance(answer, float) and math.isfinite(answer):
            return answer
        wanted = f"one number, or terms with a row for each of the {len(sizes)} folds"
        terms = numbers_from(plugin, answer, wanted)
        if terms.ndim and (terms.ndim > 2 or len(terms) != len(sizes) or not terms.size):
            raise plugin.fault(f"returned shape {terms.shape}. It must return {wanted}")
        if not (is_finite := np.isfinite(terms)).all():
            raise plugin.fault(f"returned {terms[~is_finite][0]}. {USE_A_CONSTRAINT}")
        self.gave_terms = terms.ndim > 0
        return terms if terms.ndim else float(terms)

    def answer(self, profile: Profile) -> float | Array:
        """The same for a measured split."""
        return self.ask(profile.genes, self.totals(profile), profile.sizes)

    def value(self, profile: Profile) -> float:
        answer = self.answer(profile)
        return float(answer if isinstance(answer, float) else answer.mean())

    def by_fold(self, profile: Profile) -> Array:
        answer = self.answer(profile)
        if not isinstance(answer, float):
            return answer.reshape(len(answer), -1).sum(axis=1) / answer.size
        parts = np.zeros(len(profile.sizes))
        parts[0] = answer  # one number is no fold's, but it has to be added up with the others
        return parts

    def table(self, profile: Profile) -> Array:
        answer = self.answer(profile)
        if isinstance(answer, float):
            raise self.plugin.fault(
                "returns one number, so it is not known to be a sum over folds. Let it return its "
                "terms, by fold or by fold and class. Their mean is then the fitness"
            )
        return answer

    def amounts(self, space: Space) -> Array:
        return space.unit_counts if self._given is None else self._given

    def temperature(self, profile: Profile) -> float:
        return 0.0  # its scale is unknown

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.linear = False

    def check_noise(self, profile: Profile, value: float) -> None:
        """Refuse a function that gives a split another value when it is asked again."""
        again = self.value(profile)
        if not math.isclose(value, again, rel_tol=1e-6, abs_tol=1e-12):
            raise self.plugin.fault(
                f"is noisy: it gave one split {value:.6g} and then {again:.6g}. A search would "
                "keep the luckiest draw, and not the best split. Draw its random numbers once, in "
                "setup(problem) or with a fixed seed, so that a split has one value"
            )

    def check_scale(self, values: Array, scale: float) -> None:
        """Refuse a scale, taken from random splits' `values`, that is a penalty's."""
        distinct, counts = np.unique(values, return_counts=True)
        steps = np.diff(distinct)
        steps = steps[steps > 1e-14 * np.abs(distinct[1:])]  # the others are rounding
        dwarfs_the_steps = len(steps) > 0 and scale > PENALTY * np.median(steps)
        is_a_plateau = counts.max() > len(values) / 2 and distinct[counts.argmax()] >= PENALTY
        if dwarfs_the_steps or is_a_plateau:
            raise self.plugin.fault(
                f"gives random splits values of about {scale:.3g}, which look like a penalty or a "
                "constant. Sums and fronts divide each fitness by that size, so the rest of it "
                f"would count for nothing. Take that part out. {USE_A_CONSTRAINT}"
            )

    def check_separable(self) -> None:
        """Refuse a function whose term for a fold changes when only the other folds do."""
        if self._is_separable:
            return
        space = self._problem.space
        rng = np.random.default_rng(0)
        for n, before in enumerate(random_profiles(space)[:PROBES]):
            fold = n % space.n_folds
            genes = random_genes(space.with_fold_closed(before.genes, fold), rng)
            terms = self.table(before)
            after = self.table(Profile.of(space, genes))
            if not np.allclose(terms[fold], after[fold], 1e-6, 1e-9 * np.abs(terms).max()):
                raise self.plugin.fault(
                    f"has a term for fold {space.parts.names[fold]} that changes when only other "
                    "folds do. Partition crossover adds up the terms of folds from two parents, so "
                    "each must depend on its own fold alone. Compare a fold with the whole "
                    "dataset, or use another crossover or the method one_plus_one"
                )
        self._is_separable = True
