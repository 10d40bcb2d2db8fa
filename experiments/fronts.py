"""Pareto fronts against ten searches on weighted sums, and against the best points known."""

import numpy as np

import wdes_research as wdes
from experiments.common import asked, best_front, publish, table, timed
from experiments.sums import worst_share

GOALS = ["lwd", "pld"]
WEIGHTS = (0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)  # of the second objective, where lwd has 1
TABLES = ("camvid11", "voc2012_approx", "cityscapes", "loveda_approx", "aeroscapes_approx")
SEARCHES = {
    "nsga2": {"method": "nsga2"},
    "random parents": {"method": "nsga2", "selection": "random"},
    "continuation alone": {"method": "nsga2", "generations": 1},
    "weighted_sweep": {"method": "weighted_sweep"},
}


def search(data, **options):
    return timed(wdes.split, data, 10, groups="none", seed=0, jobs=1, progress=False, **options)


def weighted_sums(data, goals, weights):
    """The seconds of all the searches together, their points, and each objective's scale."""
    sums = [dict(zip(goals, row, strict=True)) for row in weights]
    seconds, results = zip(*(search(data, fitness=own, metrics=goals) for own in sums), strict=True)
    points = np.array([[result.metrics[goal] for goal in goals] for result in results])
    return sum(seconds), points, np.array([results[0].random_metrics[goal] for goal in goals])


def widest_step(front):
    """Between neighbouring points, as a share of the front's range on logarithmic axes."""
    logs = np.log(front[np.argsort(front[:, 0])])
    return (np.abs(np.diff(logs, axis=0)) / np.ptp(logs, axis=0)).max()


def compared(name, goals, weights, searches):
    """A row for each search. The best on a sum is of all these runs, and of the points known."""
    data = table(name)
    search(data, fitness=dict.fromkeys(goals, 1), effort=0.01)  # compiles
    seconds, points, scales = weighted_sums(data, goals, weights)
    runs = {label: search(data, fitness=goals, **SEARCHES[label]) for label in searches}
    fronts = {label: result.front.to_numpy() for label, (_, result) in runs.items()}
    known = [best_front(name)] if goals == GOALS else []
    best = (np.vstack([points, *known, *fronts.values()]) / scales @ weights.T).min(axis=0)
    for label, front in fronts.items():
        behind = (front / scales @ weights.T).min(axis=0) / best - 1
        row = {"table": name, "objectives": ", ".join(goals), "search": label}
        row["points"] = len(front)
        row["median behind"] = f"{np.median(behind):+.1%}"
        row["furthest behind"] = f"{behind.max():+.1%}"
        row["widest step"] = f"{widest_step(front):.2f}" if len(goals) == 2 else ""
        row["time"] = f"{runs[label][0] / seconds:.2f}"
        print(*row.values(), np.round(behind, 2), flush=True)
        yield row


PAIRS = np.column_stack([np.ones(len(WEIGHTS)), WEIGHTS])


def fronts():
    rows = []
    for name in TABLES:
        rows += compared(name, GOALS, PAIRS, SEARCHES if name == TABLES[0] else ["nsga2"])
    rows += compared(TABLES[0], ["lwd", worst_share.__name__], PAIRS, ["nsga2"])
    triples = np.array([(1, a, b) for a in (0.1, 1, 10) for b in (0.1, 1, 10)] + [(1, 0, 0)])
    rows += compared(TABLES[0], [*GOALS, "energy"], triples, ["nsga2"])
    publish("fronts", rows)


if __name__ == "__main__":
    for part in asked(fronts):
        part()
