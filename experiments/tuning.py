"""`wdes` tuned on two tables and tried on two others; and what racing saves and costs."""

from unittest import mock

import numpy as np

import wdes_research as wdes
from experiments.common import RUNS, asked, hold_to, publish, table
from wdes_research.studies import race
from wdes_research.studies.analysis.tuning import setting_text

SPACE = {
    "population": (2, 100),
    "selection.size": (2, 12),
    "crossover": ["uniform", "two_point", "aligned", "foldwise"],
    "crossover_prob": (0.0, 1.0),
    "mutation": ["shuffle", "swap", "guided"],
    "mutation_prob": (0.0, 1.0),
    "mutation.gene_prob": (0.001, 0.3),
    "mutation.k": (1, 30),
    "scheme": ["generational", "mu_plus_lambda"],
}
TRIALS = 40
SEEDS = 10
TUNINGS = 5  # each with another seed of the sampler


def tuned():
    equal = {"folds": 10, "groups": "none", "evaluations": 3000}
    tables = {name: table(name) for name in ("camvid11", "ccp", "voc2012_approx", "cityscapes")}
    seen = {name: tables[name] for name in ("camvid11", "ccp")}
    tuning = wdes.tune(seen, space=SPACE, trials=60, seeds=2, out=RUNS / "tuning", **equal)
    configs = {"the paper's settings": {"method": "wdes"}, "tuned": tuning.best}
    configs["one_plus_one"] = {"method": "one_plus_one"}
    study = wdes.ablate(tables, seeds=range(100, 110), configs=configs, **equal)
    medians = study.summary().pivot_table("median", "dataset", "config", sort=False)
    changes = medians.iloc[:, 1:].div(medians.iloc[:, 0], axis=0) - 1
    publish("tuned", changes.map("{:+.1%}".format))
    shown = {name: setting_text(value) for name, value in tuning.best.items()}
    publish("tuned-settings", [{k: v for k, v in shown.items() if k not in (*equal, "method")}])


def _mean_and_range(values, form):
    return f"{np.mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def racing():
    options = {"folds": 10, "groups": "none", "evaluations": 500, "jobs": 1, "progress": False}
    options |= {"space": SPACE, "trials": TRIALS, "seeds": SEEDS, "confirm": 30}
    rows = []
    for name, threshold in (("with racing", race.DROP_BELOW), ("without", 0)):
        shares = []
        values = []
        for seed in range(TUNINGS):
            with mock.patch.object(race, "DROP_BELOW", threshold):
                tuning = wdes.tune(table("camvid11"), seed=seed, **options)
            shares.append(tuning.trials["runs"].sum() / (TRIALS * SEEDS))
            values.append(tuning.confirmation.where(config="tuned").runs["lwd"].mean())
            print(f"{name}, seed {seed}: {shares[-1]:.0%} of the runs, lwd {values[-1]:.1f}")
        if threshold:
            hold_to(0.6, max(shares), "the greatest share of the runs")
        runs = _mean_and_range(shares, ".0%")
        rows.append(
            {"tuning": name, "runs made": runs, "winner's lwd": _mean_and_range(values, ".0f")}
        )
    publish("racing", rows)


if __name__ == "__main__":
    for part in asked(tuned, racing):
        part()
