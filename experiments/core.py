"""What a group or a plug-in costs the search, and `energy` beside exchange and twinning."""

import numpy as np

import wdes_research as wdes
from experiments import rivals
from experiments.common import asked, publish, table, timed

SEEDS = range(5)


@wdes.register_fitness("zero_of_totals", on="totals")
def zero_of_totals(totals, sizes):
    return 0.0


@wdes.register_fitness("zero")
def zero(problem, assignment):
    return 0.0


def grouped(images, size, count):
    n = np.arange(images)
    return {"groups": np.where(n < count, -1 - n // size, n), "size_tolerance": 0}


CASES = {
    "one pair of images grouped": lambda n: grouped(n, 2, 2),
    "a fifth of the images in groups of three": lambda n: grouped(n, 3, n // 5),
    "plus a plug-in of totals that returns 0": lambda n: {"fitness": "balanced=1,zero_of_totals=1"},
    "plus a plain plug-in that returns 0": lambda n: {"fitness": "balanced=1,zero=1"},
}


def median(data, metric, **options):
    options = {"groups": "none", **options}
    return np.median([wdes.split(data, 10, seed=s, **options).metrics[metric] for s in SEEDS])


def handicaps():
    columns = {"the default, and": list(CASES)}
    for name in ("camvid11", "cityscapes", "voc2012_approx"):
        # A table's own groups would be joined with those of a case.
        data = table(name).to_frame().drop(columns="group", errors="ignore")
        plain = median(data, "lwd")
        columns[name] = [
            f"{median(data, 'lwd', **case(len(data))) / plain:.3f}" for case in CASES.values()
        ]
    publish("handicaps", columns)


def energy():
    rows = []
    for name in ("camvid11", "ccp", "magnetic_tile_approx", "voc2012_approx"):
        data, row = table(name), {"table": name}
        tools = {
            "random": lambda d, k, seed: wdes.split(
                d, k, groups="none", method="random", seed=seed
            ),
            "twinning": rivals.twinning_folds,
            "exchange": rivals.exchange_folds,
            "--fitness energy": lambda d, k, seed: wdes.split(
                d, k, groups="none", fitness="energy", seed=seed
            ),
        }
        for tool, call in tools.items():
            runs = [timed(call, data, 10, seed) for seed in SEEDS]
            folds = [np.asarray(getattr(own, "assignment", own)) for _, own in runs]
            value = np.median([rivals.energy(data, own) for own in folds])
            row[tool] = f"{value:.4g} ({np.median([seconds for seconds, _ in runs]):.1f} s)"
        rows.append(row)
    publish("peers-energy", rows)


if __name__ == "__main__":
    for part in asked(handicaps, energy):
        part()
