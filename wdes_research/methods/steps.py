"""The steps of the genetic algorithm that go beyond the paper: local search, schemes and fronts."""

import numpy as np

from wdes_research._utils.arrays import Array, Rng
from wdes_research.methods.directions import aims, leading, path, widest_gap
from wdes_research.problem.genes import is_valid
from wdes_research.search.local_search import FRONT_EFFORT
from wdes_research.search.population import Population
from wdes_research.search.run import Run

# The shares of the work on a front.
CONTINUATION = 0.7  # the first generation's
FILLING = 0.12  # that of all later generations
CLOSING = 0.18  # that which is kept for the widest gaps
TRIES = 5  # searches that share the work for the gaps
NARROW = 0.12  # of the front's range; a gap below this is left
FIRST_POINT = 2  # so many times a point's mean work goes to the first, which starts at random
STIFFNESS = 0.3  # a later point's work grows with this power of the other objectives' weight
REHEATED = 0.45  # the stage from which a point of a front is cooled again
BARELY_REHEATED = 0.95  # the coldest stage from which an offspring is
NEIGHBOURS = 10_000  # of a front's points, that are tried where sizes can be traded


def rows_of(pairs: Array) -> Array:
    """The rows of some pairs of neighbours, two by two."""
    return np.array([2 * pair + side for pair in pairs.tolist() for side in (0, 1)], np.int64)


def improve(run: Run, offspring: Population, generation: int, rng: Rng) -> None:
    """Run the local search on each offspring, if there is one."""
    if not run.settings.local_search:
        return
    if len(run.objectives) == 1:
        _cool(run, offspring, generation)
        return
    if generation == 0:
        _continue_along_front(run, offspring, rng)
    else:
        _fill_front(run, offspring, rng)
    if generation + 1 == run.planned:
        if generation > 0:
            _close_gaps(run)
        _explore_front(run, rng)


def _cool(run: Run, offspring: Population, generation: int) -> None:
    """The annealing cools once, across all generations."""
    effort = 1 / run.planned / len(offspring)
    cooling = (generation / run.planned, (generation + 1) / run.planned)
    for row in range(len(offspring)):
        if run.stopped:
            return
        run.toolbox().improve_row(offspring, row, effort, cooling=cooling)


def _continue_along_front(run: Run, offspring: Population, rng: Rng) -> None:
    """Anneal one split on the leading objective, and each further one from its neighbour's outcome.

    The other objectives' weights rise along the way, so each is fitted to a split that already fits
    the leading one. The heavier they are, the fewer swaps are allowed, and the more work it takes.
    """
    weights, sources = path(len(offspring), run.scorer.objectives, rng)
    efforts = (weights.sum(axis=1) - 1) ** STIFFNESS  # the leading objective's weight is 1
    efforts[0] = FIRST_POINT * efforts.mean()
    share = CONTINUATION if run.planned > 1 else 1
    efforts *= share * FRONT_EFFORT / efforts.sum()
    toolbox = run.toolbox()
    toolbox.improve_row(offspring, 0, efforts[0], weights=weights[0])
    for row in range(1, len(offspring)):
        if run.stopped:
            return
        offspring.genes[row] = offspring.genes[sources[row]]
        cooling = (REHEATED, 1)
        toolbox.improve_row(offspring, row, efforts[row], weights=weights[row], cooling=cooling)


def _fill_front(run: Run, offspring: Population, rng: Rng) -> None:
    """Anneal each offspring briefly, along a weighted sum that suits its place on the front.

    Each is reheated by a random amount. The warmer ones go far, and the colder ones fill gaps.
    """
    effort = FILLING * FRONT_EFFORT / (run.planned - 1) / len(offspring)
    for row, weights in enumerate(aims(offspring.values, run.scorer.objectives, rng)):
        if run.stopped:
            return
        cooling = (rng.uniform(REHEATED, BARELY_REHEATED), 1)
        run.toolbox().improve_row(offspring, row, effort, weights=weights, cooling=cooling)


def _close_gaps(run: Run) -> None:
    """With two objectives, search again where the front has its widest gap.

    Brief annealing cannot fill a gap where a stiff objective allows few swaps, so these searches
    are as long as those of the first generation.
    """
    if run.front is None or len(run.objectives) != 2:
        return
    lead = leading(run.scorer.objectives)
    for _ in range(TRIES):
        gap = widest_gap(run.front.values / run.scorer.scales, lead)
        if run.stopped or gap is None or gap.width < NARROW:
            return
        single = run.scorer.population(run.front.genes[gap.start].copy()[None])
        effort = CLOSING * FRONT_EFFORT / TRIES
        run.toolbox().improve_row(single, 0, effort, weights=gap.weights, cooling=(REHEATED, 1))


def _explore_front(run: Run, rng: Rng) -> None:
    """Where sizes can be traded, try the front's neighbours: no weighted sum favours them."""
    space = run.space
    if run.front is None or space.exact or len(space.free) < 2:
        return
    for _ in range(round(NEIGHBOURS * run.settings.effort)):
        genes = run.front.genes[rng.integers(len(run.front))].copy()
        first, second = rng.choice(space.free, 2)
        if rng.random() < 0.5:
            genes[first] = rng.integers(space.n_folds)
        else:
            genes[[first, second]] = genes[[second, first]]
        if is_valid(space, genes) and not run.has_paid_for(genes):
            run.evaluate_one(genes)


def replace(run: Run, parents: Population, offspring: Population) -> Population:
    """The next population, by the scheme. Parents fill in where a limit left too few offspring."""
    size = run.settings.population
    scheme = run.settings.scheme
    if scheme == "generational" or run.meter.urgent_stop == "time_limit":
        if len(offspring) < size:
            return offspring + parents.best(size - len(offspring))
        return offspring if len(offspring) == size else offspring.take(np.arange(size))
    only_offspring = scheme == "mu_comma_lambda" and len(offspring) >= size
    return run.toolbox().survive_rows(offspring if only_offspring else parents + offspring, size)
