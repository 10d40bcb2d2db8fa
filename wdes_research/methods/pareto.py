"""NSGA-II, with a local search along spread weight vectors."""

import itertools
from collections.abc import Sequence

import moocore
import numpy as np
from deap import tools

from wdes_research.errors import WdesError
from wdes_research.methods.breeding import Breeder
from wdes_research.methods.plan import BUDGET, METHODS
from wdes_research.methods.run import Run
from wdes_research.metrics.profile import random_profiles
from wdes_research.search.local import Turn
from wdes_research.support.arrays import Array
from wdes_research.support.seeding import with_own_random
from wdes_research.toolbox.individual import Individual

TAKES = (
    *BUDGET,
    *("population", "generations", "crossover_prob", "mutation_prob", "crossover", "mutation"),
    *("initial", "local_search", "coverage", "stagnation"),
)
DEFAULTS = {
    "population": 24,
    "crossover": "foldwise",
    "crossover_prob": 0.1,
    "mutation": "swap",
    "local_search": True,
}
WORK = 3.0  # in default searches: half of it on the ends of the front, half between them
SPREAD = 30.0  # between the ends, one objective outweighs another by up to this


def directions(objectives: int, count: int) -> Array:
    """Weight vectors: each objective alone, and blends whose ratios are evenly spread in log."""
    blends = max(0, count - objectives)
    if objectives == 2:
        powers = np.column_stack([np.linspace(1, -1, blends), np.zeros(blends)])
    else:
        powers = np.random.default_rng(0).random((blends, objectives))
    weights = np.vstack([np.eye(objectives), SPREAD**powers])[:count]
    return weights / weights.sum(axis=1, keepdims=True)


def reference_point(run: Run) -> Array:
    """A little worse than any of the problem's random splits, so every run has the same."""
    profiles = random_profiles(run.problem)
    worst = np.array([max(map(goal.value, profiles)) for goal in run.evaluator.objectives])
    for n, goal in enumerate(run.evaluator.objectives):
        if goal.name == "sd":  # random splits have the best sd, not the worst
            worst[n] = max(worst[n], run.problem._slack + 1)
    return worst + np.where(worst == 0, 1, 0.1 * np.abs(worst))


def _values(individuals: Sequence[Individual]) -> Array:
    return np.array([individual.fitness.values for individual in individuals])


def _front(individuals: Sequence[Individual]) -> list[Individual]:
    """The distinct non-dominated points among those with the best coverage."""
    least = min(individual.fitness.shortfall for individual in individuals)
    level = [individual for individual in individuals if individual.fitness.shortfall == least]
    rounded = [[float(f"{value:.12g}") for value in row] for row in _values(level)]
    return list(itertools.compress(level, moocore.is_nondominated(rounded)))


def _crowded_tournament(run: Run, population: list[Individual]) -> list[Individual]:
    entrants = list(itertools.islice(itertools.cycle(population), -(-len(population) // 4) * 4))
    choose = with_own_random(tools.selTournamentDCD, int(run.rng.integers(2**32)))
    return list(choose(entrants, len(entrants)))[: len(population)]


@METHODS.builtin(
    "nsga2",
    arguments=("run",),
    takes=TAKES,
    fitness=["lwd", "pld"],
    covers=True,
    defaults=DEFAULTS,
    front=True,
)
def nsga2(run: Run) -> None:
    """Several objectives at once: a Pareto front, and its knee as the split."""
    goals, settings = run.evaluator.objectives, run.settings
    if len(goals) < 2:
        raise WdesError("nsga2 needs two or more objectives, as in fitness=['lwd', 'pld'].")
    breeder, reference = Breeder(run, 12 if settings.local_search else 200), reference_point(run)
    spread = directions(len(goals), settings.population)
    weights = spread / [goal.typical() for goal in goals]
    ends = spread.max(axis=1) == 1
    shares = np.where(ends, 1 / ends.sum(), 1 / max(1, (~ends).sum()))
    shares /= shares.sum()
    searches = [
        breeder.workshop.local_search(row, len(weights), WORK)
        for row in (weights if settings.local_search else ())
    ]

    def survivors(candidates: list[Individual], children: list) -> list[Individual]:
        run.archive = _front([*run.archive, *candidates])
        volume = moocore.hypervolume(_values(run.archive) / abs(reference), ref=np.sign(reference))
        population = breeder.toolbox.select(candidates, min(len(candidates), settings.population))
        breeder.log(population, children, hypervolume=float(volume), front=len(run.archive))
        return list(population)

    population = survivors(breeder.first_population(), [])
    for generation in breeder.each_generation():
        if settings.local_search:  # each direction goes on from the parent that suits it best
            level = _front(population)
            parents = [level[n] for n in (_values(level) @ weights.T).argmin(axis=0)]
        else:
            parents = _crowded_tournament(run, population)
        children = breeder.vary(parents)
        for n, search in enumerate(searches):
            turn = Turn.of(generation, breeder.generations, shares[:n].sum(), shares[n])
            breeder.improve(children[n], _turn=turn, _search=search)
        offspring = [child.individual for child in children if breeder.score(child.individual)]
        population = survivors(population + offspring, children)
