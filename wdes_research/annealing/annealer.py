"""`Annealer`: which neighbourhoods a problem gets, and how they share one schedule."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.annealing.meter import Meter, Stopped
from wdes_research.annealing.neighbourhoods import Landscape, Swaps, Walk
from wdes_research.annealing.ramp import Ramp
from wdes_research.annealing.schedule import Schedule
from wdes_research.annealing.tables import WALK_CELLS
from wdes_research.fitness.constraints import Constraints
from wdes_research.fitness.objective import Objective
from wdes_research.problem.genes import partition_key, random_genes

FEW_SINGLES = 0.1  # of the free images; fewer are not worth a neighbourhood of their own
LEAST_WALK = 0.2  # of the work, where there is something that only the walk can do


class Annealer:
    """Anneals genes on one objective, keeping pins, sizes, constraints and (if asked) coverage.

    `siblings` is the number of annealers that share the memory, and `taboo` holds earlier repeats.
    """

    def __init__(
        self,
        objective: Objective,
        coverage: bool,
        constraints: Constraints | None,
        meter: Meter,
        jobs: int = 1,
        siblings: int = 1,
        taboo: frozenset[bytes] = frozenset(),
    ) -> None:
        self._landscape_of = partial(
            Landscape, coverage=coverage, constraints=constraints, meter=meter, jobs=jobs
        )
        landscape = self._landscape_of(objective)
        self._landscape = landscape
        self._taboo = taboo
        self.plugins = landscape.plugins
        self.in_python = bool(landscape.in_python)
        self.swaps = Swaps(landscape)
        self._walk_share = self._share_of_the_walk()
        self.walk = Walk(landscape, WALK_CELLS / siblings, self._walk_share == 1)
        self._cap: float | None = None  # of the ramp, that the two neighbourhoods are set to

    def take_over(self, sibling: "Annealer") -> None:
        """Share the tables of an annealer with other weights, where those make no difference."""
        self.swaps.take_over(sibling.swaps)
        self.walk.take_over(sibling.walk)

    def _share_of_the_walk(self) -> float:
        landscape = self._landscape
        space = landscape.space
        singles = self.swaps.images / max(1, space.unit_sizes[space.free].sum())
        # A user's term is asked only about the swaps that the other terms like.
        guided = landscape.costs.distance.any() or landscape.costs.pricers or not landscape.plugins
        if not guided or singles < FEW_SINGLES or (singles < 1 and len(space.free) <= 64):
            return 1.0
        return 0.0 if singles == 1 and space.exact else max(LEAST_WALK, 1 - singles)

    def __call__(self, genes: Array, schedule: Schedule, rng: Rng) -> Array:
        """Improved genes. Mid-way through the cooling they may be a little worse."""
        genes = genes.copy()
        share = self._walk_share
        if self.walk.units == 0:
            return genes
        with suppress(Stopped):
            if schedule.cooling[0] == 0:
                for guard in self._landscape.guards:
                    guard.satisfy(genes, rng)
            if share == 1 and (cycles := self.walk.steps(schedule) // self._cycle_steps) >= 2:
                self._set_cap(None)
                return self._restart(genes, schedule, cycles, rng)
            # The walk cools first. Swaps then fit the single images around what it has placed.
            for mover, start, end in ((self.walk, 0.0, share), (self.swaps, share, 1.0)):
                if (part := schedule.between(start, end)) is not None:
                    low, high = ((stage - start) / (end - start) for stage in part.cooling)
                    self._anneal(mover, genes, replace(part, cooling=(low, high)), rng)
        return genes

    @cached_property
    def _ramp(self) -> Ramp:
        return Ramp(self._landscape.objective)

    def _anneal(self, mover: Swaps | Walk, genes: Array, schedule: Schedule, rng: Rng) -> None:
        # A function in Python has too few calls to share among the phases.
        if schedule.may_ramp and not self.in_python and self._ramp:
            for cap, phase in self._ramp.phases(schedule):
                self._set_cap(cap)
                mover.anneal(genes, phase, rng)
        else:
            self._set_cap(None)
            mover.anneal(genes, schedule, rng)

    def _set_cap(self, cap: float | None) -> None:
        if cap != self._cap:
            self._cap = cap
            landscape = (
                self._landscape if cap is None else self._landscape_of(self._ramp.capped(cap))
            )
            self.swaps.move_to(landscape)
            self.walk.move_to(landscape)

    @property
    def _cycle_steps(self) -> int:
        return 10 * self.walk.units**2

    def forget(self) -> None:
        """Drop what earlier calls have learnt of the objective's scale."""
        self.walk.thermostat[:] = 0
        self.swaps.margin[:] = 0

    def _cycle(self, genes: Array, rng: Rng) -> tuple[int, float, float]:
        """One whole cooling, with the outcome of `Walk.at_stage`."""
        thermostat = np.zeros(1)
        steps = self._cycle_steps
        stages = np.linspace(0, 1, 4 if steps < 10_000 else 20)
        each = steps // len(stages)
        outcomes = [self.walk.at_stage(genes, at, each, steps, thermostat, rng) for at in stages]
        _, coverage_cost, cost = outcomes[-1]
        return sum(priced for priced, _, _ in outcomes), coverage_cost, cost

    def _restart(self, genes: Array, schedule: Schedule, cycles: int, rng: Rng) -> Array:
        """With few units a walk soon sticks, so keep the best of many from fresh starts."""
        landscape = self._landscape
        steps = self._cycle_steps
        lanes = 1 if self.walk.pricers or landscape.guards or steps < 10_000 else 2
        cycles = min(cycles, math.ceil(cycles * steps / 1000))  # each start has a cost of its own
        best = genes
        best_rank = (math.inf, True, math.inf, math.inf)
        starts = [genes.copy()]
        with suppress(Stopped):
            for _ in schedule.stages(math.ceil(cycles / lanes), landscape.meter):
                if landscape.meter.moves_until(schedule.progress[1]) < lanes * steps:
                    break
                starts += [random_genes(landscape.space, rng) for _ in range(lanes - len(starts))]
                calls = list(zip(starts, rng.spawn(lanes), strict=True))
                outcomes = landscape.side_by_side(self._cycle, calls)
                for start, (priced, coverage_cost, cost) in zip(starts, outcomes, strict=True):
                    self.walk.count(priced)
                    violation = sum(guard.violation(start) for guard in landscape.guards)
                    is_repeat = bool(self._taboo) and partition_key(start) in self._taboo
                    # Coverage is in the cost unless it is a constraint, where it dwarfs the cost.
                    rank = (violation, is_repeat, coverage_cost + cost, cost)
                    if rank < best_rank and not math.isnan(cost):
                        best = start
                        best_rank = rank
                # A fresh start might break the constraints. A walk never adds to their violation.
                starts = [starts[0].copy()] if landscape.guards else []
        return best
