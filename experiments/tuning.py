"""`wdes` tuned on two tables and tried on two others."""

import wdes_research as wdes
from experiments.common import RUNS, publish, table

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


if __name__ == "__main__":
    equal = {"folds": 10, "groups": "none", "evaluations": 3000}
    tables = {name: table(name) for name in ("camvid11", "ccp", "voc2012_approx", "cityscapes")}
    seen = {name: tables[name] for name in ("camvid11", "ccp")}
    tuning = wdes.tune(seen, space=SPACE, trials=60, seeds=2, out=RUNS / "tuning", **equal)
    configs = {"the paper's settings": {"method": "wdes"}, "tuned": tuning.best}
    configs["one_plus_one"] = {"method": "one_plus_one"}
    study = wdes.ablate(tables, seeds=range(100, 110), configs=configs, **equal)
    medians = study.summary().pivot_table("median", "dataset", "config", sort=False)
    publish("tuned", medians)
    shown = {k: f"{v:.2f}" if isinstance(v, float) else str(v) for k, v in tuning.best.items()}
    publish("tuned-settings", [{k: v for k, v in shown.items() if k not in (*equal, "method")}])
