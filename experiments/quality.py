"""The default and each single fitness against the targets."""

import wdes_research as wdes
from experiments.common import RUNS, TARGETS, hold_to, publish, table


def quality():
    fitnesses = ["balanced", "lwd", "share_error"]
    tables = {name: table(name) for name in TARGETS.index}
    grid = {"fitness": fitnesses}
    study = wdes.ablate(
        tables, 10, groups="none", method="memetic", seeds=5, grid=grid, out=RUNS / "quality"
    )
    medians = study.runs.groupby(["dataset", "fitness"]).median(numeric_only=True)
    headline, rows = [], []
    for name, target in TARGETS.iterrows():
        own = medians.loc[name]
        best = own.loc["balanced"]
        chance = wdes.split(tables[name], 10, groups="none", method="random")
        floor = chance.metrics["sd"]
        headline.append(
            {"dataset": name, "random": chance.random_metrics["lwd"]}
            | {"the paper's program": target["paper_lwd"], "our default": best["lwd"]}
            | {"lower bound": chance.bounds["lwd"]}
        )
        runs = study.runs[(study.runs["dataset"] == name) & (study.runs["fitness"] == "balanced")]
        hold_to(floor + 1e-9, runs["sd"].max(), f"{name}, sd")
        hold_to(0, runs["missing"].max(), f"{name}, missing")
        rows.append(
            {"table": name}
            | {m: hold_to(target[m], best[m], f"{name}, {m}") for m in ("lwd_relative", "pld")}
            | {"share_error": best["share_error"]}
            | {
                f"{m} as the fitness": hold_to(
                    target[f"{m}_alone"], own.loc[m, m], f"{name}, {m} alone"
                )
                for m in fitnesses[1:]
            }
        )
        hold_to(target["lwd"], best["lwd"], f"{name}, lwd")
    publish("headline", headline)
    publish("quality", rows)


if __name__ == "__main__":
    quality()
