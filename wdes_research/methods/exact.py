"""`milp`: the split as a mixed-integer programme, solved by HiGHS."""

from typing import Any

import numpy as np
from scipy import sparse

from wdes_research.errors import WdesError
from wdes_research.fitness.terms import Terms
from wdes_research.methods.plan import BUDGET, METHODS
from wdes_research.methods.programme import Programme
from wdes_research.methods.run import Run
from wdes_research.metrics.coverage import coverage_prices
from wdes_research.metrics.profile import Profile
from wdes_research.problem.genes import is_valid, random_genes
from wdes_research.problem.pins import FREE
from wdes_research.problem.problem import Problem
from wdes_research.search.tables import unit_features
from wdes_research.support.arrays import GENE, Array

MOST_CHOICES = 5000  # units times folds
MOST_LEVELS = 600  # over all columns; beyond it, levels are merged
MERGED_LEVELS = 120
SECONDS = 30.0


def _assignment(problem: Problem, programme: Programme) -> Array:
    """Variables x[fold, unit], with the pins and the size limits."""
    x = programme.variables((problem.n_folds, problem.n_units), whole=True)
    identity = sparse.eye_array(problem.n_units)
    programme.require([(own, identity) for own in x], 1, 1)
    held = np.flatnonzero(problem.pinned != FREE)
    programme.low[x[problem.pinned[held], held]] = 1
    for own, low, high in zip(x, problem._limits.low, problem._limits.high, strict=True):
        programme.require([(own, problem._unit_sizes)], low, high)
    return x


def _absences(problem: Problem, programme: Programme, x: Array) -> tuple[Array, Array]:
    """Variables that are 1 where a fold, and where all training folds, lack a class."""
    holds = (problem._unit_counts > 0).T.astype(float)
    identity = np.eye(len(holds))
    absent, untrained = programme.variables((len(x), len(holds))), programme.variables(len(holds))
    for own, gaps in zip(x, absent, strict=True):
        programme.require([(own, holds), (gaps, identity)], 1, np.inf)
    training = [(own, holds) for own in x[coverage_prices(problem)[2] > 0]]
    programme.require([*training, (untrained, identity)], 1, np.inf)
    return absent, untrained


def _ratio(
    programme: Programme, x: Array, vectors: Array, mass: Array, known: float | None
) -> None:
    """Add to the cost |sum of the chosen vectors|_1 / (sum of their mass).

    Where the mass is not `known`, the ratio t is exact all the same: t * mass is the sum of
    mass[u] * t * x[u], and the product of t with a 0/1 variable is linear given a cap on t.
    """
    width, identity = vectors.shape[1], sparse.eye_array(vectors.shape[1])
    norms = programme.variables(width, high=np.inf)
    for sign in (1, -1):
        programme.require([(norms, identity), (x, sign * vectors.T)], 0, np.inf)
    if known is not None:
        programme.cost[norms] = 1 / known
        return
    cap = (np.abs(vectors).sum(axis=1)[mass > 0] / mass[mass > 0]).max()
    ratio, product = programme.variables(1, high=cap), programme.variables(len(x), high=cap)
    each = sparse.eye_array(len(x))
    programme.require([(ratio, np.ones((len(x), 1))), (product, -each)], 0, np.inf)
    programme.require([(x, cap * each), (product, -each)], 0, np.inf)
    programme.require([(product, mass), (norms, -np.ones(width))], 0, np.inf)
    programme.cost[ratio] = 1


def _add_fitness(problem: Problem, terms: Terms, programme: Programme, x: Array) -> bool:
    """Add the terms to the cost. Returns whether levels were merged, which only lowers it."""
    levels = len(problem._columns.value)
    merged = "distance" in terms.used and levels > MOST_LEVELS
    each = max(2, MERGED_LEVELS // len(problem._columns.least)) if merged else levels + 1
    by_size = np.hstack(list(unit_features(problem, terms, each)))
    counts, share = problem._unit_counts, problem._totals / problem._totals.sum()
    pixels = counts.sum(axis=1)
    excess = (counts - np.outer(pixels, share)) / pixels.mean() / len(x)
    by_pixels = np.hstack(
        [excess * terms.share_error / share, excess.cumsum(axis=1) * terms.lwd_cumulative]
    )
    by_size, by_pixels = (
        v[:, np.abs(v).max(axis=0, initial=0) > 1e-12] for v in (by_size, by_pixels)
    )
    low, high, _, _ = problem._limits
    for k, own in enumerate(x):
        if by_size.size:
            _ratio(
                programme, own, by_size, problem._unit_sizes, low[k] if low[k] == high[k] else None
            )
        if by_pixels.size:
            _ratio(programme, own, by_pixels, pixels / pixels.mean(), None)
            if (pixels > 0).sum() >= len(x):  # a blank fold is undefined, not free
                programme.require([(own, 1.0 * (pixels > 0))], 1, np.inf)
        if terms.sd:
            error, ideal = programme.variables(1, high=np.inf), problem.ratios[k] * len(problem.ids)
            for sign in (1, -1):
                programme.require(
                    [(error, 1), (own, sign * problem._unit_sizes)], sign * ideal, np.inf
                )
            programme.cost[error] = terms.sd / len(x)
    return merged


def _refuse(run: Run) -> None:
    problem, goal = run.problem, run.evaluator.objectives[0]
    if goal.plugins or "pld" in goal.terms.used:
        raise WdesError(
            f"milp cannot minimise {goal.name}: pld and users' functions are not linear. Choose "
            "another fitness, or the default method."
        )
    if problem.n_units * problem.n_folds > MOST_CHOICES:
        raise WdesError(
            f"milp is for small problems: {problem.n_units:,} {problem._unit_name}s times "
            f"{problem.n_folds} folds exceeds {MOST_CHOICES:,}. Use the default method."
        )
    if run.evaluator.taboo:
        raise WdesError("milp has one answer, so it cannot be repeated. Use the default method.")


@METHODS.builtin(
    "milp", arguments=("run",), takes=(*BUDGET, "coverage"), fitness="balanced", covers=True
)
def milp(run: Run) -> None:
    """An exact solver for small problems and few groups, with its proven gap."""
    _refuse(run)
    problem, goal, evaluator = run.problem, run.evaluator.objectives[0], run.evaluator
    seconds = run.settings.time_limit or SECONDS * run.settings.effort
    evaluator(random_genes(problem, run.rng))  # an answer, however soon the time is up
    programme = Programme()
    x = _assignment(problem, programme)
    absent, untrained = _absences(problem, programme, x)

    def solve(share: float) -> Any:
        outcome = programme.solve(share * max(0.01, seconds - run.meter.seconds), run.meter)
        if outcome.x is not None:
            genes = outcome.x[x].argmax(axis=0).astype(GENE)
            if is_valid(problem, genes):
                evaluator(genes)
        return outcome

    covered = True
    if evaluator.coverage:
        prices = coverage_prices(problem)
        programme.cost[absent], programme.cost[untrained] = prices[:2]
        covered = solve(0.5).status == 0
        programme.cap_cost(evaluator.best_rank[0] + 0.5)
    scale = goal.typical()  # the solver's tolerances are absolute
    terms = goal.terms * (1 / scale)
    merged = _add_fitness(problem, terms, programme, x)
    programme.cost[absent] = terms.missing
    assert evaluator.best is not None
    allowed = float(np.sum(terms.missing * Profile.of(problem, evaluator.best).allowance))
    outcome = solve(1.0)
    value, floor = evaluator.best_rank[1], outcome.get("mip_dual_bound")
    bound = min(value, max(0.0, scale * (floor - allowed))) if floor is not None else 0.0
    gap = (value - bound) / value if value > 1e-9 * scale else 0.0
    run.proof = {
        "minimised": ("coverage, then " if evaluator.coverage else "")
        + goal.name
        + (" on merged levels" if merged else ""),
        "optimal": bool(covered and gap < 1e-4),
        "value": value,
        "bound": bound,
        "gap": gap,
    }
    run.ended = run.meter.stop or ("time_limit" if outcome.status == 1 else "solved")
    run.log([value])
