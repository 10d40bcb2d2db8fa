"""Where each offspring's local search is headed, among several objectives.

An individual carries its aim, the logarithms of its weights, and hands it down. An offspring's is
moved towards a wide gap beside its parent, and selection and survival decide which aims go on.
"""

import numpy as np

from wdes_research.support.arrays import Array, Rng
from wdes_research.toolbox.individual import Individual

WIDEST, FURTHEST = 1.5, 3.0  # powers of ten between two weights: at the start, and ever
STEP = 0.125  # aims are rounded to this, so that offspring can share a local search's tables
NOISE, TOWARDS = 0.1, 0.5


def _spread(count: int, objectives: int, rng: Rng) -> Array:
    if objectives == 2:
        return np.column_stack([np.zeros(count), np.linspace(LOW, HIGH, count)])
    leaning = WIDEST * np.eye(objectives)
    return np.vstack([leaning, WIDEST * rng.random((count, objectives))])[:count]


LOW, HIGH = -2.0, 1.5


def _places(scores: Array) -> Array:
    """On logarithmic axes from 0 to 1, which the population itself spans."""
    floor = (
        np.minimum(scores.min(axis=0), 0)
        - 0.01 * np.ptp(scores, axis=0) * (scores.min(axis=0) <= 0)
        - 1e-300
    )
    logs = np.log(scores - floor)
    return (logs - logs.min(axis=0)) / np.maximum(np.ptp(logs, axis=0), 1e-12)


def _moved(aim: Array, others: Array, places: Array, rng: Rng) -> Array:
    """The aim of an offspring, from that of its parent."""
    parent = int(np.abs(others - aim).sum(axis=1).argmin())
    gaps = places - places[parent]
    distances = np.linalg.norm(gaps, axis=1)
    # Its neighbours are the nearest that beat it in each objective. At an end there is none.
    ahead = np.where(gaps < 0, distances[:, None], np.inf)
    neighbours, reach = ahead.argmin(axis=0), ahead.min(axis=0)
    chances = np.where(np.isfinite(reach), reach, 1 / len(places)) ** 2 + 1e-12
    objective = rng.choice(len(aim), p=chances / chances.sum())
    if np.isfinite(reach[objective]):
        step = others[neighbours[objective]] - aim
    else:
        step = OUTWARD * np.eye(len(aim))[objective]
    return aim + rng.uniform(0, TOWARDS) * step + rng.normal(0, NOISE, len(aim))


OUTWARD = 1.0


def aims(offspring: list[Individual], population: list[Individual], rng: Rng) -> list[Array]:
    """Give each offspring its aim, and return those as weights."""
    aimed = [individual for individual in population if hasattr(individual, "aim")]
    objectives = len(population[0].fitness.weights)
    fresh = _spread(len(offspring), objectives, rng)
    others = np.array([individual.aim for individual in aimed])
    places = (
        _places(np.array([individual.fitness.values for individual in aimed])) if aimed else others
    )
    for individual, aim in zip(offspring, fresh, strict=True):
        if hasattr(individual, "aim"):
            aim = _moved(np.array(individual.aim), others, places, rng)
        individual.aim = tuple((aim - aim.mean()).clip(-FURTHEST / 2, FURTHEST / 2).tolist())
    return [10 ** (np.round(np.subtract(one.aim, one.aim[0]) / STEP) * STEP) for one in offspring]
