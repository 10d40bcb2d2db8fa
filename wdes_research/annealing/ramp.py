"""Annealing a weighted sum by raising the weights of its stiff terms step by step.

`lwd` depends on where every image is, so it can only be fitted while nearly any swap is allowed. A
term such as `pld` depends on a few sums for each fold. It can be fitted late, and once it is fitted
it forbids nearly every swap. With one temperature for both, a heavy stiff term freezes the split
while `lwd` still counts for nothing. So the search starts with every other term's weight capped at
a small share of the Wasserstein terms', and raises the cap while it stays just warm enough to move.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wdes_research.annealing.schedule import Schedule
from wdes_research.fitness.distributions import Wasserstein
from wdes_research.fitness.objective import Objective
from wdes_research.problem.profile import random_profiles

# Caps are shares of the reference's size, with each term measured in random splits.
FIRST_CAP = 0.2
# The run's progress at which the cap starts to rise, reaches the true weights, and cooling resumes.
RISES = 0.2
RISEN = 0.65
COOLS = 0.9
PLATEAU = 0.6  # the stage of cooling that is held meanwhile
PHASES = 20
# The heavier a stiff term is, the fewer swaps it allows, and the longer it takes to fit. A cap that
# doubles more often than this gets more work in proportion.
FREE_DOUBLINGS = 3
MOST_STRETCH = 3.0  # the most times the usual work


def _ratios(objective: Objective) -> list[float]:
    """Each term's weighted size divided by the reference's. It is 0 for terms that never wait."""
    terms = objective.terms
    if len(terms) == 1:
        return [0.0]
    profiles = random_profiles(objective.space)[:5]
    sizes = [w * abs(float(np.median(list(map(term.value, profiles))))) for w, term in terms]
    is_reference = [isinstance(term, Wasserstein) for _, term in terms]
    if not any(is_reference):  # then the first term that is annealed at all
        first = next((n for n, (_, term) in enumerate(terms) if term.may_wait and sizes[n]), 0)
        is_reference[first] = True
    reference = sum(itertools.compress(sizes, is_reference))
    return [
        size / reference if reference and term.may_wait and not is_its_own else 0.0
        for size, (_, term), is_its_own in zip(sizes, terms, is_reference, strict=True)
    ]


class Ramp:
    """The objectives that stand in for a sum, and the stage of cooling, as a search goes on."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._ratios = _ratios(objective)
        self._last_cap = max(self._ratios)

    def __bool__(self) -> bool:
        """Whether any weight is high enough to be held back."""
        return self._last_cap > FIRST_CAP

    def capped(self, cap: float) -> Objective:
        """The sum in which no term outweighs `cap` times the reference."""
        terms = tuple(
            (weight * cap / max(cap, ratio), term)
            for (weight, term), ratio in zip(self._objective.terms, self._ratios, strict=True)
        )
        return replace(self._objective, terms=terms)

    def _cap(self, progress: float) -> float:
        risen = min(1.0, max(0.0, (progress - RISES) / (RISEN - RISES)))
        return FIRST_CAP * (self._last_cap / FIRST_CAP) ** risen

    def phases(self, schedule: Schedule) -> Iterator[tuple[float, Schedule]]:
        """A schedule in parts, each with its cap. Caps double, so that few tables are made."""
        all_doublings = math.log2(self._last_cap / FIRST_CAP)
        stretch = min(max(1.0, all_doublings / FREE_DOUBLINGS), MOST_STRETCH)
        for phase in range(PHASES):
            part = schedule.between(phase / PHASES, (phase + 1) / PHASES)
            if part is None:
                continue
            if phase >= RISES * PHASES:
                part = replace(part, effort=part.effort * stretch)
            doublings = math.ceil(math.log2(self._cap((phase + 0.5) / PHASES) / FIRST_CAP))
            cap = min(FIRST_CAP * 2**doublings, self._last_cap)
            first, last = np.interp(part.cooling, [0, RISES, COOLS, 1], [0, PLATEAU, PLATEAU, 1])
            yield cap, replace(part, held=(first, last))
