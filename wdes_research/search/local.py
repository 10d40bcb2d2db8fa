"""`LocalSearch`: the schedules and budgets around the two annealing kernels."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research.fitness.objective import Objective
from wdes_research.kernels.jit import new_stream
from wdes_research.kernels.swaps import SwapTables, anneal_swaps
from wdes_research.kernels.walk import WalkTables, walk
from wdes_research.metrics.profile import Profile
from wdes_research.problem.genes import partition_key, random_genes
from wdes_research.search import tables
from wdes_research.search.hooks import Hook
from wdes_research.search.meter import Meter
from wdes_research.support.arrays import Array, Rng

# Work is counted in the kernels' elementary steps, so that a seed gives the same split anywhere.
WORK = 2e9
CHUNK = 2e7  # between looks at the clock and at Ctrl-C
PYTHON_EVALUATIONS = 20_000
HOT, COLD = 1.2, 0.08
ROWS, PARTNERS = 128, 256
TEAM = 12  # the most folds that one call of the swap kernel takes
QUENCH = 0.98  # from here on only improvements are taken


@dataclass(frozen=True)
class Turn:
    """One call's part of a search: a stage of the cooling, and a window of the whole budget."""

    stage: tuple[float, float] = (0.0, 1.0)
    window: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, generation: int, generations: int, before: float, share: float) -> "Turn":
        """The turn that takes `share` of a generation's work, after `before` of it is done."""
        start, step = generation / generations, 1 / generations
        return cls((start, start + step), (start + before * step, start + (before + share) * step))

    @property
    def share(self) -> float:
        """The share of the whole budget."""
        return self.window[1] - self.window[0]


class LocalSearch:
    """Anneals genes on one objective, keeping pins, sizes and (if asked) coverage."""

    def __init__(
        self,
        objective: Objective,
        coverage: bool,
        meter: Meter,
        effort: float = 1.0,
        jobs: int = 1,
        siblings: int = 1,
        taboo: frozenset[bytes] = frozenset(),
    ) -> None:
        self._objective, self._meter, self._effort, self._jobs = objective, meter, effort, jobs
        self._problem = problem = objective.problem
        self._shares = tables.share_weights(problem, objective.terms)
        self._coverage = tables.coverage_weights(problem, objective.terms, coverage)
        self._hook = Hook(objective, meter)
        self._swaps = problem.n_units == len(problem.ids) and not objective.plugins
        self._walks = not self._swaps or bool((problem._limits.low < problem._limits.high).any())
        self._cells = tables.WALK_CELLS / siblings
        self._taboo = taboo
        self._thermostat = np.zeros(1)

    def __call__(self, genes: Array, rng: Rng, turn: Turn = Turn()) -> Array:
        """Improved genes. Mid-way through the cooling they may be a little worse."""
        genes = genes.copy()
        if len(self._problem._free) == 0:
            return genes
        if self._walks and self._swaps:  # swaps are far better, but only the walk changes sizes
            middle = turn.window[0] + 0.2 * turn.share
            genes = self._walk(genes, rng, Turn(turn.stage, (turn.window[0], middle)))
            turn = Turn(turn.stage, (middle, turn.window[1]))
        return self._swap(genes, rng, turn) if self._swaps else self._walk(genes, rng, turn)

    def _chunks(self, turn: Turn, chunks: int) -> Iterator[float]:
        """The stage of cooling for each chunk. A time limit hurries it, so that it still ends."""
        self._meter.prepared = self._meter.prepared or self._meter.seconds
        for chunk in range(1, chunks + 1):
            if self._meter.stop:
                return
            overall = self._meter.advance(turn.window[0] + turn.share * (chunk - 1) / chunks)
            done = min(1.0, max(chunk / chunks, (overall - turn.window[0]) / turn.share))
            yield turn.stage[0] + done * (turn.stage[1] - turn.stage[0])
            if done == 1:
                return

    def _side_by_side(self, calls: Sequence[tuple[Any, ...]], function: Callable[..., Any]) -> Any:
        if self._jobs == 1 or len(calls) == 1:
            return [function(*call) for call in calls]
        others = [self._helper.submit(function, *call) for call in calls[1:]]
        return [function(*calls[0]), *(other.result() for other in others)]

    @cached_property
    def _helper(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1)  # its thread ends when this search is collected

    @cached_property
    def _swap_tables(self) -> SwapTables:
        return tables.swap_tables(self._problem, self._objective.terms)

    def _temperature(self, genes: Array, stage: float) -> float:
        """In proportion to the cost, so that no dataset or fitness needs a scale of its own."""
        if stage > QUENCH:
            return 0.0
        parts = self._objective.terms.parts(Profile.of(self._problem, genes))
        # One swap can make a share nearly exact, but moves a distribution by one image in N.
        shares = sum(parts.get(name, 0) for name in ("pld", "share_error", "lwd_cumulative"))
        spreads = sum(parts.get(name, 0) for name in ("distance", "mean", "presence"))
        scale = spreads / len(genes) + 0.2 * shares / self._problem.n_folds
        return scale * HOT * (COLD / HOT) ** stage

    def _teams(self, rng: Rng) -> list[Array]:
        """Disjoint sets of folds. The cost is a sum over folds, so teams can run side by side."""
        order = rng.permutation(self._problem.n_folds)
        if len(order) < 4 or (self._coverage.training == 0).sum() > 1:  # held-out parts interact
            return [order[: 2 * TEAM]]
        return np.array_split(order[: 2 * TEAM], 2)

    def _swap(self, genes: Array, rng: Rng, turn: Turn) -> Array:
        fixed = (self._swap_tables, self._shares, self._coverage)
        entries = len(self._swap_tables.value)
        whole = min(1e4 * len(self._problem._free) ** 2, max(WORK, 4000 * entries))
        work = self._effort * turn.share * whole
        cooling = 10 * (turn.stage[1] - turn.stage[0])
        # Under a short time limit, whole chunks would cool in a few jumps and never settle.
        hurry = min(1.0, max(0.25, self._meter.most_seconds or 1.0))
        chunks = math.ceil(max(work / (hurry * max(CHUNK, 150 * entries)), cooling))
        for stage in self._chunks(turn, chunks):
            teams, before = self._teams(rng), genes.copy()
            effort = self._temperature(genes, stage), work / chunks / len(teams), ROWS, PARTNERS
            calls = [(*fixed, before, genes, team, *effort, new_stream(rng)) for team in teams]
            for priced, _ in self._side_by_side(calls, anneal_swaps):
                self._meter.deltas += priced
        return genes

    @cached_property
    def _walk_tables(self) -> WalkTables:
        return tables.walk_tables(self._problem, self._objective.terms, self._cells)

    @cached_property
    def _step_work(self) -> float:
        classes, plugins = len(self._problem.classes), len(self._objective.plugins)
        per_class = 4 + 30 * self._shares.used + 4 * self._problem.n_folds * plugins
        return 150 + 0.4 * self._walk_tables.vectors.shape[1] + per_class * classes

    def _walk(self, genes: Array, rng: Rng, turn: Turn) -> Array:
        units = len(self._problem._free)
        whole = min(3000 * units**2, max(WORK / self._step_work, 100 * units))
        if self._hook.in_python:
            whole = min(100 * units**2, PYTHON_EVALUATIONS)
        whole *= self._effort
        if self._hook.in_python and self._meter.most_evaluations:
            whole = self._meter.most_evaluations
        steps, cycle = max(1, int(whole * turn.share)), 10 * units**2
        if 2 * cycle <= steps:
            return self._restart(genes, rng, turn, steps // cycle, cycle)
        most = 200 if self._hook.in_python else max(CHUNK / self._step_work, 10 * units)
        chunks = math.ceil(max(steps / most, min(steps / 10, 50 * (turn.stage[1] - turn.stage[0]))))
        for stage in self._chunks(turn, chunks):
            self._count(self._stretch(genes, stage, steps // chunks, whole, self._thermostat, rng))
        return genes

    def _stretch(
        self, genes: Array, stage: float, steps: int, whole: float, thermostat: Array, rng: Rng
    ) -> tuple[int, float, float]:
        """Walk at one stage of a cooling that lasts `whole` steps."""
        totals = np.zeros((self._problem.n_folds, len(self._problem.classes)))
        sizes = np.zeros(len(totals), np.int64)
        # With few steps a unit there is no time to undo uphill moves, so take few.
        warm = min(0.2, max(2e-3, whole / len(self._problem._free) / 2000))
        uphill, pace = warm * 0.02**stage, min(0.3, max(0.01, 3000 / whole))
        if stage > QUENCH:
            thermostat, pace = np.full(1, 1e-300), 0.0
        address, weight = self._hook.bind(genes, totals, sizes)
        outcome = walk(
            self._walk_tables,
            self._shares,
            self._coverage,
            genes,
            totals,
            sizes,
            address,
            weight,
            steps,
            uphill,
            pace,
            thermostat,
            new_stream(rng),
        )
        self._hook.check(outcome[2])
        return outcome

    def _count(self, outcome: tuple[int, float, float]) -> None:
        self._meter.deltas += 0 if self._hook.in_python else outcome[0]

    def _cycle(self, genes: Array, steps: int, rng: Rng) -> tuple[int, float, float]:
        thermostat, priced = np.zeros(1), 0
        stages = np.linspace(0, 1, 4 if steps < 10_000 else 20)
        for stage in stages:
            step, gaps, cost = self._stretch(
                genes, stage, steps // len(stages), steps, thermostat, rng
            )
            priced += step
        return priced, gaps, cost

    def _restart(self, genes: Array, rng: Rng, turn: Turn, cycles: int, steps: int) -> Array:
        """With few units a walk soon sticks, so keep the best of many from fresh starts."""
        lanes = 1 if self._hook.in_python or steps < 10_000 else 2
        cycles = min(cycles, math.ceil(cycles * steps / 1000))  # each start has a cost of its own
        best, rank, starts = genes, (True, math.inf, math.inf), [genes.copy()]
        for _ in self._chunks(turn, math.ceil(cycles / lanes)):
            starts += [random_genes(self._problem, rng) for _ in range(lanes - len(starts))]
            calls = [(s, steps, own) for s, own in zip(starts, rng.spawn(lanes), strict=True)]
            for start, outcome in zip(starts, self._side_by_side(calls, self._cycle), strict=True):
                self._count(outcome)
                seen = bool(self._taboo) and partition_key(start) in self._taboo
                # Coverage is in the cost unless it is a constraint, where it dwarfs the cost.
                found = (seen, outcome[1] + outcome[2], outcome[2])
                if found < rank and not math.isnan(outcome[2]):
                    best, rank = start, found
            starts = []
        return best
