"""The two kinds of move: swaps of single images, and a walk of whole units."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._kernels.jit import new_stream
from wdes_research._kernels.pricers import PARTNERS, Pricer, headers
from wdes_research._kernels.swaps import Pricing, SwapTables, anneal_swaps
from wdes_research._kernels.walk import WalkTables, walk
from wdes_research._utils.arrays import Array, Rng
from wdes_research.annealing import tables
from wdes_research.annealing.meter import UNLIMITED, Meter
from wdes_research.annealing.plugins import Guard, PluginPricer
from wdes_research.annealing.schedule import CHUNK, QUENCH, WORK, Schedule
from wdes_research.fitness.constraints import Constraints
from wdes_research.fitness.objective import Objective
from wdes_research.problem.profile import Profile

PYTHON_EVALUATIONS = 20_000  # of a fitness that runs as Python, at effort 1
HOT, COLD = 1.2, 0.08  # the first and last temperature, as multiples of the objective's own
ROWS = 128  # the most images of one fold that meet one block of partners
TURNS = 8  # with few moves, each fold still meets about so many others
TEAM = 12  # the most folds that one call of the swap kernel takes
# A fitness in Python has too few calls for the whole cooling. Swaps ask it from this stage on.
PYTHON_JOINS = 0.8


class Landscape:
    """An objective as the neighbourhoods share it: its costs, its pricers and its meter."""

    def __init__(
        self,
        objective: Objective,
        coverage: bool,
        constraints: Constraints | None,
        meter: Meter,
        jobs: int,
    ) -> None:
        self.objective = objective
        self.space = objective.space
        self.meter = meter
        self._jobs = jobs
        self.guards = [Guard(constraints, self.space, meter)] if constraints else []
        self.costs = objective.costs()
        self.coverage = tables.coverage_weights(self.costs, coverage)
        self.pricers = [make() for make in self.costs.pricers]
        self.plugins = [PluginPricer(w, term, self.space, meter) for w, term in objective.plugins]
        # These are too slow for the usual number of moves. Each call counts as an evaluation.
        self.in_python = [plugin for plugin in self.plugins if plugin.in_python]
        for plugin in self.in_python[1:]:
            plugin.counted = False  # one move is one evaluation, however many terms there are

    def has_tables_of(self, other: "Landscape") -> bool:
        """Whether the two differ only in their pricers, so that the kernels' tables serve both."""
        names = ("distance", "mean", "presence", "size")
        return all(np.array_equal(getattr(self.costs, n), getattr(other.costs, n)) for n in names)

    def evaluations(self, schedule: Schedule) -> float:
        """The calls that a fitness in Python may get."""
        if self.meter.most_cost:
            return self.meter.most_cost * (schedule.progress[1] - schedule.progress[0])
        return schedule.effort * min(100 * len(self.space.free) ** 2, PYTHON_EVALUATIONS)

    @contextmanager
    def tracking(self, pricers: Sequence[Pricer], genes: Array) -> Iterator[None]:
        """A block in which a kernel changes `genes`, and keeps these pricers in step."""
        for pricer in pricers:
            pricer.follow(genes)
        yield
        for pricer in pricers:
            pricer.remember(genes)

    def check(self, change: float) -> None:
        """Raise whatever ended a kernel."""
        if math.isnan(change):
            for plugin in [*self.guards, *self.plugins]:
                plugin.check()

    def side_by_side(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Any:
        """The outcomes of one or two calls, in two threads if there are cores for them."""
        if self._jobs == 1 or len(calls) == 1:
            return [function(*call) for call in calls]
        with ThreadPoolExecutor(1) as helper:
            others = [helper.submit(function, *call) for call in calls[1:]]
            return [function(*calls[0]), *(other.result() for other in others)]


class _Neighbourhood:
    """A kind of move. Its `_tables` are made when they are first needed, which takes a while."""

    landscape: Landscape

    def move_to(self, landscape: Landscape) -> None:
        """Go on with other weights on the same terms."""
        if not self.landscape.has_tables_of(landscape):
            vars(self).pop("_tables", None)
        self.landscape = landscape

    def take_over(self, sibling: "_Neighbourhood") -> None:
        """Share a sibling's tables, if it has made them and they serve here too."""
        if "_tables" in vars(sibling) and self.landscape.has_tables_of(sibling.landscape):
            vars(self)["_tables"] = vars(sibling)["_tables"]


class Swaps(_Neighbourhood):
    """Swaps of free single images. They keep the sizes, and are by far the cheapest to price."""

    def __init__(self, landscape: Landscape) -> None:
        self.landscape = landscape
        self._space = landscape.space
        self.margin = np.zeros(1)
        self.images = int((self._space.unit_sizes[self._space.free] == 1).sum())

    @cached_property
    def _tables(self) -> SwapTables:
        return tables.swap_tables(self.landscape.costs, self.landscape.meter.check)

    def _teams(self, rng: Rng, alone: bool) -> list[Array]:
        """Disjoint sets of folds. The cost is a sum over folds, so teams can run side by side."""
        order = rng.permutation(self._space.n_folds)
        interact = (self.landscape.coverage.training == 0).sum() > 1  # as held-out parts do
        if len(order) < 4 or alone or interact:
            return [order[: 2 * TEAM]]
        return np.array_split(order[: 2 * TEAM], 2)

    def anneal(self, genes: Array, schedule: Schedule, rng: Rng) -> None:
        """Improve genes in place."""
        landscape = self.landscape
        entries = len(self._tables.value)
        # A large table gets more than the usual work, and a tiny one no more than it can use.
        full_work = min(1e4 * self.images**2, max(WORK, 4000 * entries))
        work = schedule.effort * full_work
        # Under a short time limit, whole chunks would cool in a few jumps and never settle.
        hurry = min(1.0, max(0.25, landscape.meter.most_seconds or 1.0))
        chunk_work = hurry * max(CHUNK, 150 * entries)
        chunks = math.ceil(max(work / chunk_work, 10 * schedule.span))
        asks = math.ceil(landscape.evaluations(schedule) / chunks / (1 - PYTHON_JOINS))
        for stage, moves in schedule.stages(chunks, landscape.meter):
            if landscape.in_python and stage > PYTHON_JOINS:  # its calls take half of what is left
                calls = min(asks, 1 + moves // landscape.meter.units)
                self._chunk(genes, stage, work / chunks, landscape.plugins, calls, moves // 2, rng)
            else:
                compiled = [plugin for plugin in landscape.plugins if not plugin.in_python]
                self._chunk(genes, stage, work / chunks, compiled, UNLIMITED, moves, rng)

    def _chunk(
        self,
        genes: Array,
        stage: float,
        work: float,
        plugins: list[Any],
        asks: int,
        moves: int,
        rng: Rng,
    ) -> None:
        landscape = self.landscape
        space = self._space
        temperature = 0.0
        if stage <= QUENCH:
            scale = landscape.objective.temperature(Profile.of(space, genes))
            temperature = scale * HOT * (COLD / HOT) ** stage
        teams = self._teams(rng, bool(plugins or landscape.guards))
        before = space.decode(genes).copy()
        pricer_work = (
            float(sum(pricer.call_cost for pricer in landscape.pricers)),
            float(sum(pricer.partner_cost for pricer in landscape.pricers)),
            float(sum(pricer.commit_cost for pricer in landscape.pricers)),
        )
        plugin_work = float(sum(plugin.call_cost for plugin in plugins))
        folds = before.copy()
        margin = self.margin if plugins else np.zeros(1)
        # With few moves, each pair of folds gets a short turn, so that every pair has one.
        moves //= len(teams)
        side = max(1, math.isqrt(moves // (TURNS * len(teams[0]))))
        limits = (work / len(teams), moves, min(ROWS, side), min(PARTNERS, side))
        with landscape.tracking([*landscape.pricers, *plugins, *landscape.guards], genes):
            calls = []
            for lane, team in enumerate(teams):
                pricing = Pricing(
                    pricers=headers(landscape.pricers, lane),
                    plugins=headers(plugins),
                    guards=headers(landscape.guards),
                    work=pricer_work,
                    plugin_work=plugin_work,
                    asks=asks,
                )
                problem = (self._tables, pricing, landscape.coverage)
                split = (before, folds, team)
                calls.append((*problem, *split, temperature, *limits, margin, new_stream(rng)))
            outcomes = landscape.side_by_side(anneal_swaps, calls)
            genes[:] = space.encode(folds)
        for priced, change in outcomes:
            landscape.meter.deltas += priced
            landscape.check(change)


class Walk(_Neighbourhood):
    """Moves and exchanges of any free units. They alone move groups and change sizes."""

    def __init__(self, landscape: Landscape, cells: float, asks_python: bool) -> None:
        self.landscape = landscape
        self._cells = cells
        self.units = len(landscape.space.free)
        self.in_python = asks_python and bool(landscape.in_python)
        self.thermostat = np.zeros(1)

    @property
    def pricers(self) -> list[Pricer]:
        """Those that it asks about every move."""
        landscape = self.landscape
        plugins = [plugin for plugin in landscape.plugins if self.in_python or not plugin.in_python]
        return [*landscape.pricers, *plugins]

    @cached_property
    def _tables(self) -> WalkTables:
        return tables.walk_tables(self.landscape.costs, self._cells, self.landscape.meter.check)

    @cached_property
    def _step_work(self) -> float:
        pricing = sum(pricer.call_cost + 0.05 * pricer.commit_cost for pricer in self.pricers)
        return (
            150 + 0.4 * self._tables.vectors.shape[1] + 4 * self.landscape.space.n_classes + pricing
        )

    def steps(self, schedule: Schedule) -> int:
        """The moves that a call may price."""
        if self.in_python:
            return max(1, int(self.landscape.evaluations(schedule)))
        full_run = min(3000 * self.units**2, max(WORK / self._step_work, 100 * self.units))
        affordable = self.landscape.meter.moves_until(schedule.progress[1])
        return max(1, min(int(full_run * schedule.effort), affordable))

    def anneal(self, genes: Array, schedule: Schedule, rng: Rng) -> None:
        """Improve genes in place."""
        steps = self.steps(schedule)
        most = 200 if self.in_python else max(CHUNK / self._step_work, 10 * self.units)
        chunks = math.ceil(max(steps / most, min(steps / 10, 50 * schedule.span)))
        full_run = steps / max(schedule.span, 1e-3)
        for stage, moves in schedule.stages(chunks, self.landscape.meter):
            allowed = min(steps // chunks, moves)
            priced, _, _ = self.at_stage(genes, stage, allowed, full_run, self.thermostat, rng)
            self.count(priced)

    def at_stage(
        self, genes: Array, stage: float, steps: int, full_run: float, thermostat: Array, rng: Rng
    ) -> tuple[int, float, float]:
        """Walk at one stage of a cooling that lasts `full_run` steps.

        Returns the moves priced, the cost of coverage, and the other costs.
        """
        # With few steps per unit there is no time to undo uphill moves, so take few.
        warm = min(0.2, max(2e-3, full_run / self.units / 2000))
        uphill = warm * 0.02**stage
        pace = min(0.3, max(0.01, 3000 / full_run))
        if stage > QUENCH:
            thermostat = np.full(1, 1e-300)
            pace = 0.0
        landscape = self.landscape
        effort = (steps, uphill, pace, thermostat, new_stream(rng))
        with landscape.tracking([*self.pricers, *landscape.guards], genes):
            pricers = headers(self.pricers)
            guards = headers(landscape.guards)
            priced, coverage_cost, cost = walk(
                self._tables, pricers, guards, landscape.coverage, genes, *effort
            )
        landscape.check(cost)
        return priced, coverage_cost, cost + sum(pricer.cost() for pricer in self.pricers)

    def count(self, priced: int) -> None:
        """Charge for priced moves, unless they were counted as evaluations."""
        if not self.in_python:
            self.landscape.meter.deltas += priced
