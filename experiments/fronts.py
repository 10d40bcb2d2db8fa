"""The methods for fronts on `lwd` and `pld`, against ten searches on weighted sums of the two."""

import sys

import numpy as np
import pandas as pd

import wdes_research as wdes
from experiments.common import publish, table, timed

GOALS = ["lwd", "pld"]
WEIGHTS = (0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)  # of pld, where lwd has 1
TABLES = ("camvid11", "voc2012_approx", "cityscapes")
SEEDS = 3


def search(data, **options):
    return timed(wdes.split, data, 10, groups="none", **options)


def weighted_sums(data):
    """The seconds of the ten searches together, and their points."""
    sums = [{"lwd": 1, "pld": weight} if weight else "lwd" for weight in WEIGHTS]
    seconds, results = zip(*(search(data, fitness=fitness) for fitness in sums), strict=True)
    return sum(seconds), np.array([[result.metrics[goal] for goal in GOALS] for result in results])


def shortfalls(front, rivals):
    """For each rival, how much worse the front's nearest point is in its worse objective."""
    return (front[None] / rivals[:, None]).max(axis=2).min(axis=1) - 1


def widest_step(front):
    """Between neighbouring points, as a share of the front's range on logarithmic axes."""
    logs = np.log(front[np.argsort(front[:, 0])])
    return (np.abs(np.diff(logs, axis=0)) / np.ptp(logs, axis=0)).max()


def trial(data, method, seed, rivals):
    seconds, result = search(data, method=method, fitness=GOALS, seed=seed)
    front = result.front[GOALS].to_numpy()
    behind = shortfalls(front, rivals)
    return {
        "points": len(front),
        "sums dominated": (behind <= 0).sum(),
        "furthest behind": behind.max(),
        "widest step": widest_step(front),
        "time over the ten": seconds,
    }


if __name__ == "__main__":
    rows = []
    for name in TABLES:
        data = table(name)
        search(data, fitness={"lwd": 1, "pld": 1}, effort=0.01)  # compile
        seconds, rivals = weighted_sums(data)
        for method in sys.argv[1:] or ("nsga2", "weighted_sweep"):
            row = pd.DataFrame([trial(data, method, n, rivals) for n in range(SEEDS)]).median()
            row["time over the ten"] /= seconds
            behind = {"furthest behind": f"{row['furthest behind']:+.1%}"}
            rows.append({"table": name, "method": method, **row, **behind})
    publish("fronts", rows)
