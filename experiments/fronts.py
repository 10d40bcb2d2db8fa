"""NSGA-II's lwd/pld front against the baselines and the single-objective searches."""

import pandas as pd

import wdes_research as wdes
from experiments.common import publish, table

GOALS = ["lwd", "pld"]


def trial(data, seed):
    result = wdes.split(data, 10, groups="none", method="nsga2", fitness=GOALS, seed=seed)
    front = result.front
    others = [
        wdes.split(data, 10, groups="none", method=m, seed=seed).metrics
        for m in ("wdes", "ips", "random")
    ]
    alone = {
        goal: wdes.split(data, 10, groups="none", fitness=goal, seed=seed).metrics[goal]
        for goal in GOALS
    }
    return {
        "points": len(front),
        "dominates": all((front < [o[g] for g in GOALS]).all(axis=1).any() for o in others),
        **{goal: front[goal].min() / alone[goal] for goal in GOALS},
    }


if __name__ == "__main__":
    rows = []
    for name in ("camvid11",):
        trials = pd.DataFrame([trial(table(name), seed) for seed in range(3)])
        rows.append(
            {"table": name, "fewest points": trials["points"].min()}
            | {"dominates wdes, ips and random": f"{trials['dominates'].sum()} of 3"}
            | {f"{goal} end over {goal} alone, at worst": trials[goal].max() for goal in GOALS}
        )
    publish("fronts", rows)
