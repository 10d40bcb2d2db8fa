"""A user's fitness beside the built-ins: features, spelling and constraints."""

import numpy as np

import wdes_research as wdes
from experiments.common import asked, publish, table, timed

ONE_CORE = {"groups": "none", "jobs": 1, "progress": False}
SEEDS = range(3)


def pairs(problem):
    present = problem.counts > 0
    first, second = np.triu_indices(len(problem.classes), 1)
    return present[:, first] & present[:, second]


def synthetic_rows(columns):
    """Random Fourier features of the standardised counts."""

    def rows(problem):
        rng = np.random.default_rng(0)
        points = problem.counts / problem.counts.std(axis=0) / np.sqrt(len(problem.classes))
        phases = rng.uniform(0, 2 * np.pi, columns)
        return np.cos(points @ rng.normal(size=(points.shape[1], columns)) + phases)

    return rows


def l1(totals, sizes):
    return np.abs(totals / sizes.reshape(-1, 1) - totals.sum(axis=0) / sizes.sum()).mean()


def l2(totals, sizes):
    gaps = totals / sizes.reshape(-1, 1) - totals.sum(axis=0) / sizes.sum()
    return np.sqrt((gaps**2).sum(axis=1)).mean()


def medians(data, seeds=SEEDS, **options):
    """The seconds of a split, and its fitness."""
    wdes.split(data, 10, effort=0.001, **ONE_CORE, **options)  # compiles
    runs = [timed(wdes.split, data, 10, seed=seed, **ONE_CORE, **options) for seed in seeds]
    return np.median([(seconds, result.values[0]) for seconds, result in runs], axis=0)


def features():
    cases = [(name, "co-occurrence", pairs, l1) for name in ("camvid11", "cityscapes")]
    for columns in (16, 256, 2048):
        cases.append(("camvid11", f"{columns:,} Fourier features", synthetic_rows(columns), l2))
    rows = []
    default_seconds = {name: medians(table(name))[0] for name in ("camvid11", "cityscapes")}
    for name, label, features_of, formula in cases:
        wdes.register_features("as_features", formula.__name__)(features_of)
        wdes.register_fitness("as_totals", on="totals", features=features_of)(formula)
        seconds, value = medians(table(name), fitness="as_features")
        _, compiled = medians(table(name), SEEDS[:1], fitness="as_totals")
        row = {"table": name, "features": label, "distance": formula.__name__}
        row["value divided by that of totals"] = f"{value / compiled:.2f}"
        row["time divided by the default's"] = f"{seconds / default_seconds[name]:.2f}"
        rows.append(row)
    publish("features", rows)


def apart(problem, assignment):
    return 8 - len(set(assignment[:8]))


def together(problem, assignment):
    return 5 - np.bincount(assignment[[0, 100, 200, 300, 400]]).max()


def constraints():
    rows = []
    for name in ("camvid11", "cityscapes"):
        data = table(name)
        seconds, free = timed(wdes.split, data, 10, seed=0, **ONE_CORE)
        for label, constraint in (("8 images apart", apart), ("5 images together", together)):
            taken, bound = timed(wdes.split, data, 10, seed=0, constraints=constraint, **ONE_CORE)
            row = {"table": name, "constraint": label, "violation": sum(bound.violations.values())}
            row["lwd"] = f"{bound.metrics['lwd'] / free.metrics['lwd'] - 1:+.1%}"
            row["time divided by the default's"] = f"{taken / seconds:.1f}"
            rows.append(row)
    publish("constraints", rows)


if __name__ == "__main__":
    for part in asked(features, constraints):
        part()
