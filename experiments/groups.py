"""Grouped splits beside splitkit's, the default beside proven optima, and an audit."""

import numpy as np
import pandas as pd

import wdes_research as wdes
from experiments.common import asked, hold_to, publish, table, timed
from experiments.rivals import splitkit_folds

THREE = {"train": 70, "val": 15, "test": 15}
FIVE = dict.fromkeys("01234", 20)
CASES = [
    ("aeroscapes_approx", FIVE, 7000),
    ("aeroscapes_approx", THREE, 4100),
    ("cityscapes", THREE, 3400),
    ("cholecseg8k_approx", THREE, None),
]


def label(name, ratios):
    return f"{name}, {'70/15/15' if ratios is THREE else '5 folds'}"


def ours(data, ratios, seed, **options):
    return wdes.split(data, ratios=ratios, groups="group", seed=seed, **options).assignment


def beside_splitkit():
    rows = []
    for name, ratios, target in CASES:
        data = table(name)
        ours(data, ratios, 0, effort=0.01)
        for tool, call, options in (
            ("splitkit", splitkit_folds, {"grouped": True}),
            ("default", ours, {}),
            ("--fitness share_error", ours, {"fitness": "share_error"}),
        ):
            runs = []
            for seed in range(3):
                seconds, folds = timed(call, data, ratios, seed, **options)
                audit = wdes.audit(data, folds, ratios=ratios, groups="group")
                off = np.abs(audit.sizes / len(data) - np.array(list(ratios.values())) / 100).max()
                runs.append(
                    {**audit.metrics, "seconds": seconds, "off": off, "lost": len(audit.untrained)}
                )
            median, worst = pd.DataFrame(runs).median(), pd.DataFrame(runs).max()
            if target and tool == "default":
                hold_to(target, median["lwd"], label(name, ratios))
            rows.append(
                {"split": label(name, ratios), "tool": tool, "lwd": median["lwd"]}
                | {"share_error": median["share_error"], "missing": int(median["missing"])}
                | {
                    "untrained classes": int(worst["lost"]),
                    "worst size error": f"{worst['off']:.1%}",
                }
                | {"seconds": median["seconds"]}
            )
    publish("groups", rows)


def beside_optima():
    small = table("camvid11").to_frame().drop(columns="group")[::50]
    cases = [
        (f"{len(small)} images of camvid11, 2 folds", small, {"folds": 2}, "balanced"),
        (f"{len(small)} images of camvid11, 3 folds", small, {"folds": 3}, "lwd"),
    ]
    for name, ratios, _ in CASES[1:]:
        for fitness in ("share_error", "lwd"):
            cases.append(
                (label(name, ratios), table(name), {"ratios": ratios, "groups": "group"}, fitness)
            )
    rows = []
    for name, data, parts, fitness in cases:
        exact = wdes.split(data, **parts, fitness=fitness, method="milp", seed=0)
        found = [wdes.split(data, **parts, fitness=fitness, seed=seed) for seed in range(5)]
        worst = max(result.history["best"].iloc[-1] for result in found)
        proof = exact.proof
        rows.append(
            {"problem": name, "fitness": fitness, "milp": proof["value"], "seconds": exact.seconds}
            | {"proof": "optimal" if proof["optimal"] else f"gap {proof['gap']:.0%}"}
            | {"default over milp, worst of 5": f"{round(worst / proof['value'] - 1, 6) + 0:+.1%}"}
        )
    publish("optima", rows)


if __name__ == "__main__":
    for part in asked(beside_splitkit, beside_optima):
        part()
