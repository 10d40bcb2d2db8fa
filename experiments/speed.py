"""Searches against SciPy, a fitness of totals against a plain one, and studies on two workers."""

import numpy as np

import wdes_research as wdes
from experiments.common import (
    FACTORIAL,
    PAPER_EVALUATIONS,
    TARGETS,
    asked,
    publish,
    scipy_evaluation,
    table,
    timed,
)

SEARCHES = {
    "wdes, on one core": {"method": "wdes", "jobs": 1},
    "the default": {},
    "anneal, effort 0.002": {"method": "anneal", "effort": 0.002},
}


def searches():
    rows = []
    for name in ("voc2012_approx", "cityscapes"):
        data = table(name)
        for label, options in SEARCHES.items():
            runs, baselines = [], []
            for seed in range(5):  # in turns, since a shared machine's speed drifts
                baselines.append(PAPER_EVALUATIONS * scipy_evaluation(data, trials=10))
                runs.append(timed(wdes.split, data, 10, groups="none", seed=seed, **options))
            seconds, baseline = np.median([seconds for seconds, _ in runs]), np.median(baselines)
            lwd = np.median([result.metrics["lwd"] for _, result in runs])
            row = {"table": name, "search": label, "seconds": seconds, "baseline seconds": baseline}
            row["times faster"] = baseline / seconds
            row["lwd divided by the authors'"] = lwd / TARGETS.loc[name, "paper_lwd"]
            rows.append(row)
    publish("speed", rows)


@wdes.register_fitness("worst_share", on="totals")
def worst_share(totals, sizes):
    return np.abs(totals / totals.sum(axis=0) - 1 / len(sizes)).max()


@wdes.register_fitness("worst_share_plain")
def worst_share_plain(problem, assignment):
    totals = [problem.counts[assignment == k].sum(axis=0) for k in range(problem.n_folds)]
    return worst_share(np.array(totals), np.bincount(assignment))


def plugins():
    data, rows = table("cityscapes"), []
    wdes.split(data, 10, groups="none", fitness="worst_share", effort=0.01)  # compiles it
    for fitness in ("worst_share_plain", "worst_share"):
        last = wdes.split(data, 10, groups="none", fitness=fitness, seed=0).history.iloc[-1]
        rate = (last["evaluations"] + last["deltas"]) / last["seconds"]
        rows.append({"fitness": fitness, "seconds": last["seconds"], "swaps a second": rate})
        rows[-1] |= {"ratio": rate / rows[0]["swaps a second"], "value": last["best"]}
    publish("plugins", rows)


def studies():
    data, rows = table("camvid11"), []
    wdes.ablate(data, seeds=1, jobs=1, effort=0.05, **FACTORIAL)  # compiles the kernels
    for jobs in (1, 2):
        before = scipy_evaluation(data)
        seconds, study = timed(wdes.ablate, data, seeds=3, jobs=jobs, **FACTORIAL)
        baseline = study.runs["cost"].sum() * (before + scipy_evaluation(data)) / 2
        rows.append({"workers": jobs, "runs": len(study.runs), "seconds": seconds})
        rows[-1]["times faster than SciPy"] = baseline / seconds
    publish("studies", rows)


if __name__ == "__main__":
    for part in asked(searches, plugins, studies):
        part()
