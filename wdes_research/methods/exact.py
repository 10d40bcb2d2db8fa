"""`milp`: the split as a mixed-integer programme, solved by HiGHS."""

from typing import Any

import numpy as np
from scipy import sparse

from wdes_research._kernels.ranks import SHORTFALL, VALUES
from wdes_research._utils.arrays import GENE, Array, Rng
from wdes_research.annealing.tables import unit_features
from wdes_research.errors import WdesError
from wdes_research.fitness.objective import weighted_sum
from wdes_research.fitness.terms import Costs
from wdes_research.methods.programme import Programme
from wdes_research.methods.registry import METHODS
from wdes_research.problem.coverage import coverage_prices
from wdes_research.problem.genes import is_valid, random_genes
from wdes_research.problem.limits import FREE
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space
from wdes_research.problem.view import View
from wdes_research.search.run import Run

MOST_CHOICES = 5000  # units times folds
MOST_LEVELS = 600  # over all columns; beyond it, levels are merged
MERGED_LEVELS = 120
SECONDS = 30.0


def _assignment(space: Space, programme: Programme) -> Array:
    """Variables x[fold, unit], with the pins and the size limits."""
    x = programme.variables((space.n_folds, space.n_units), whole=True)
    identity = sparse.eye_array(space.n_units)
    programme.require([(placed, identity) for placed in x], 1, 1)
    held = np.flatnonzero(space.pinned != FREE)
    programme.low[x[space.pinned[held], held]] = 1
    for placed, low, high in zip(x, space.limits.low, space.limits.high, strict=True):
        programme.require([(placed, space.unit_sizes)], low, high)
    return x


def _absences(space: Space, programme: Programme, x: Array) -> tuple[Array, Array]:
    """Variables that are 1 where a fold, and where all training folds, lack a class."""
    holds = (space.unit_counts > 0).T.astype(float)
    identity = np.eye(len(holds))
    absent = programme.variables((len(x), len(holds)))
    untrained = programme.variables(len(holds))
    for placed, gaps in zip(x, absent, strict=True):
        programme.require([(placed, holds), (gaps, identity)], 1, np.inf)
    training = [(placed, holds) for placed in x[space.parts.trains]]
    programme.require([*training, (untrained, identity)], 1, np.inf)
    return absent, untrained


def _ratio(
    programme: Programme, x: Array, vectors: Array, mass: Array, known: float | None
) -> None:
    """Add to the cost |sum of the chosen vectors|_1 / (sum of their mass).

    Where the mass is not `known`, the ratio t is exact all the same: t * mass is the sum of
    mass[u] * t * x[u], and the product of t with a 0/1 variable is linear given a cap on t.
    """
    width = vectors.shape[1]
    identity = sparse.eye_array(vectors.shape[1])
    norms = programme.variables(width, high=np.inf)
    for sign in (1, -1):
        programme.require([(norms, identity), (x, sign * vectors.T)], 0, np.inf)
    if known is not None:
        programme.cost[norms] = 1 / known
        return
    cap = (np.abs(vectors).sum(axis=1)[mass > 0] / mass[mass > 0]).max()
    ratio = programme.variables(1, high=cap)
    product = programme.variables(len(x), high=cap)
    each = sparse.eye_array(len(x))
    programme.require([(ratio, np.ones((len(x), 1))), (product, -each)], 0, np.inf)
    programme.require([(x, cap * each), (product, -each)], 0, np.inf)
    programme.require([(product, mass), (norms, -np.ones(width))], 0, np.inf)
    programme.cost[ratio] = 1


def _without_zero_columns(matrix: Array) -> Array:
    return matrix[:, np.abs(matrix).max(axis=0, initial=0) > 1e-12]


def _add_fitness(costs: Costs, programme: Programme, x: Array) -> bool:
    """Add the terms to the cost. Returns whether levels were merged, which only lowers it."""
    space = costs.space
    levels = len(costs.columns.value)
    merged = bool(costs.distance.any()) and levels > MOST_LEVELS
    each = max(2, MERGED_LEVELS // len(costs.columns.least)) if merged else levels + 1
    by_size = np.hstack(list(unit_features(costs, each)))
    pixels = space.unit_counts.sum(axis=1)
    blocks = [features() / pixels.mean() for features in costs.per_pixel]
    by_pixels = np.hstack([np.zeros((space.n_units, 0)), *blocks])
    by_size = _without_zero_columns(by_size)
    by_pixels = _without_zero_columns(by_pixels)
    low, high, _, _ = space.limits
    for k, placed in enumerate(x):
        if by_size.size:
            known_size = low[k] if low[k] == high[k] else None
            _ratio(programme, placed, by_size, space.unit_sizes, known_size)
        if by_pixels.size:
            _ratio(programme, placed, by_pixels, pixels / pixels.mean(), None)
            if (pixels > 0).sum() >= len(x):  # a blank fold is undefined, not free
                programme.require([(placed, 1.0 * (pixels > 0))], 1, np.inf)
        if costs.size:
            error = programme.variables(1, high=np.inf)
            ideal = space.ratios[k] * space.n_images
            for sign in (1, -1):
                programme.require(
                    [(error, 1), (placed, sign * space.unit_sizes)], sign * ideal, np.inf
                )
            programme.cost[error] = costs.size
    return merged


def _check_solvable(run: Run) -> None:
    space = run.space
    goal = run.scorer.objectives[0]
    if not goal.costs().linear:
        raise WdesError(
            f"milp cannot minimise {goal.name}: pld, js, energy, means of features and users' "
            "functions are not linear. Choose another fitness, or the default method."
        )
    if space.n_units * space.n_folds > MOST_CHOICES:
        raise WdesError(
            f"milp is for small problems: {space.n_units:,} units times "
            f"{space.n_folds} folds exceeds {MOST_CHOICES:,}. Use the default method."
        )
    if run.scorer.taboo:
        raise WdesError("milp has one answer, so it cannot be repeated. Use the default method.")


@METHODS.builtin(
    "milp", takes=("effort", "time_limit", "callbacks", "coverage"), fitness="balanced", covers=True
)
def milp(problem: View, run: Run, budget: int, rng: Rng) -> Array | None:
    """An exact solver for small problems and few groups, with its proven gap."""
    _check_solvable(run)
    space = run.space
    goal = run.scorer.objectives[0]
    meter = run.meter
    seconds = run.settings.time_limit or SECONDS * run.settings.effort
    run.log_by_generation()
    run.evaluate_one(random_genes(space, rng))  # an answer, however soon the time is up
    programme = Programme()
    x = _assignment(space, programme)
    absent, untrained = _absences(space, programme, x)

    def solve(share: float) -> Any:
        outcome = programme.solve(share * max(0.01, seconds - meter.seconds), meter)
        if outcome.x is not None:
            genes = outcome.x[x].argmax(axis=0).astype(GENE)
            if is_valid(space, genes):
                run.evaluate_outcome(genes)
        return outcome

    covered = True
    if run.scorer.coverage:
        # Coverage comes first: find the best there is, and then require it.
        absent_prices, untrained_prices, _ = coverage_prices(space)
        programme.cost[absent] = absent_prices
        programme.cost[untrained] = untrained_prices
        covered = solve(0.5).status == 0
        programme.cap_cost(run.best_score[SHORTFALL] + 0.5)
    scale = goal.typical()  # the solver's tolerances are absolute
    costs = weighted_sum([goal], [1 / scale]).costs()
    merged = _add_fitness(costs, programme, x)
    programme.cost[absent] = costs.missing
    assert run.best_genes is not None
    allowed = float(np.sum(costs.missing * Profile.of(space, run.best_genes).allowance))
    outcome = solve(1.0)
    value = run.best_score[VALUES]
    dual_bound = outcome.get("mip_dual_bound")
    bound = min(value, max(0.0, scale * (dual_bound - allowed))) if dual_bound is not None else 0.0
    gap = (value - bound) / value if value > 1e-9 * scale else 0.0
    minimised = f"coverage, then {goal.name}" if run.scorer.coverage else goal.name
    run.proof = {
        "minimised": f"{minimised} on merged levels" if merged else minimised,
        "optimal": bool(covered and gap < 1e-4),
        "value": value,
        "bound": bound,
        "gap": gap,
    }
    meter.ended = meter.stop or ("time_limit" if outcome.status == 1 else "solved")
    run.flush()
    return run.best
