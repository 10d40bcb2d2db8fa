"""How far lwd ends above its lower bound, and how much of that is the bound's own slack."""

import numpy as np

import wdes_research as wdes
from experiments.common import RUNS, TABLES, publish, table

CONFIGS = {
    "default": {},
    "--effort 10": {"effort": 10},
    "--fitness lwd": {"fitness": "lwd"},
    "both": {"fitness": "lwd", "effort": 10},
}


def above(lwd, bound):
    return f"{lwd / bound - 1:.1%}"


def distances():
    tables = {name: table(name) for name in TABLES}
    options = {"method": "memetic", "seeds": 2, "out": RUNS / "optimality"}
    runs = wdes.ablate(tables, 10, groups="none", configs=list(CONFIGS.values()), **options).runs
    rows = []
    for name, lwd in runs.pivot_table("lwd", "dataset", "config", sort=False).iterrows():
        bound = wdes.split(tables[name], 10, groups="none", method="random").bounds["lwd"]
        rows.append(
            {"table": name} | {k: above(v, bound) for k, v in zip(CONFIGS, lwd, strict=True)}
        )
    publish("distance", rows)


def slack():
    rows = []
    for name in ("camvid11", "cityscapes"):
        counts = table(name).counts
        counts = counts[:, np.argsort(-counts.sum(axis=0))]
        rows.append({"table": name})
        for classes in (1, 2, 3, 5, 8):
            found = wdes.split(counts[:, :classes], 10, fitness="lwd", seed=0)
            rows[-1][str(classes)] = above(found.metrics["lwd"], found.bounds["lwd"])
        few = counts[np.linspace(0, len(counts) - 1, 16).astype(int)]
        exact = wdes.split(few, 2, method="milp", fitness="lwd", coverage=False, time_limit=120)
        assert exact.proof["optimal"]
        rows[-1]["16 images, proven optimum"] = above(exact.metrics["lwd"], exact.bounds["lwd"])
    publish("slack", rows)


if __name__ == "__main__":
    distances()
    slack()
