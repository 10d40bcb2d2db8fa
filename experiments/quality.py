"""The default and each single fitness against the targets."""

import wdes_research as wdes
from experiments.common import RUNS, TARGETS, against, publish, table


def quality():
    fitnesses = ["balanced", "lwd", "share_error", "pld", "lwd_cumulative"]
    tables = {name: table(name) for name in TARGETS.index}
    grid = {"fitness": fitnesses}
    study = wdes.ablate(tables, 10, method="memetic", seeds=5, grid=grid, out=RUNS / "quality")
    medians = study.runs.groupby(["dataset", "fitness"]).median(numeric_only=True)
    headline, default, alone = [], [], []
    for name, target in TARGETS.iterrows():
        own = medians.loc[name]
        best = own.loc["balanced"]
        chance = wdes.split(tables[name], 10, method="random")
        floor = chance.metrics["sd"]
        headline.append(
            {"dataset": name, "random": chance.random_metrics["lwd"]}
            | {"the paper's program": target["paper_lwd"], "our default": best["lwd"]}
            | {"lower bound": chance.bounds["lwd"]}
        )
        runs = study.runs[(study.runs["dataset"] == name) & (study.runs["fitness"] == "balanced")]
        default.append(
            {"table": name}
            | {m: against(best[m], target[m]) for m in ("lwd", "lwd_relative", "pld")}
            | {"sd above its floor": round(runs["sd"].max() - floor, 9)}
            | {"missing": int(runs["missing"].max())}
        )
        alone.append(
            {"table": name}
            | {m: against(own.loc[m, m], target[f"{m}_alone"]) for m in ("lwd", "share_error")}
            | {
                m: f"{own.loc[m, m]:.3g} ({best[m] / own.loc[m, m]:.1f}x)"
                for m in ("pld", "lwd_cumulative")
            }
        )
    publish("headline", headline)
    publish("quality", default)
    publish("alone", alone)


if __name__ == "__main__":
    quality()
