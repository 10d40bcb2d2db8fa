"""How far lwd ends above its lower bound, and how much of that is the bound's own slack."""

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


if __name__ == "__main__":
    distances()
