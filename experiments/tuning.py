"""`wdes` tuned on two tables and tried on two others; and whether a population beats annealing."""

import wdes_research as wdes
from experiments.common import RUNS, asked, publish, table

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
POPULATIONS = {
    "population": (2, 16),
    "crossover": ["foldwise", "aligned"],
    "crossover_prob": (0.0, 1.0),
    "scheme": ["generational", "mu_plus_lambda"],
}
CASES = {
    "camvid11": ("camvid11", {"folds": 10}),
    "aeroscapes in groups": ("aeroscapes_approx", {"folds": 5, "groups": "group"}),
}


def paper_algorithm():
    seen = {name: table(name) for name in ("camvid11", "ccp")}
    options = {"space": SPACE, "evaluations": 3000, "trials": 60, "seeds": 2}
    tuning = wdes.tune(seen, 10, groups="none", method="wdes", out=RUNS / "tuning", **options)
    unseen = {name: table(name) for name in ("voc2012_approx", "cityscapes")}
    configs = {"paper": {"method": "wdes"}, "tuned": tuning.best}
    study = wdes.ablate(unseen, 10, groups="none", evaluations=3000, seeds=10, configs=configs)
    rows = []
    for used, found in (("yes", tuning.confirmation), ("no", study)):
        for name, own in found.compare().groupby("dataset", sort=False):
            before, after = own["median"]
            rows.append({"table": name, "tuned on it": used, "the paper's settings": before})
            rows[-1] |= {"tuned": after, "change": f"{after / before - 1:+.0%}"}
    publish("tuned", rows)
    shown = {k: f"{v:.2f}" if isinstance(v, float) else str(v) for k, v in tuning.best.items()}
    publish("tuned-settings", [{"setting": name, "value": own} for name, own in shown.items()])


def populations():
    rows = []
    for case, (name, options) in CASES.items():
        for effort, trials in ((1, 10), (10, 3)):
            own = {"method": "memetic", "fitness": "lwd", "effort": effort, **options}
            tuning = wdes.tune(
                table(name),
                space=POPULATIONS,
                trials=trials,
                seeds=1,
                confirm=3 if effort == 1 else 2,
                **own,
            )
            alone, many = tuning.confirmation.summary().to_dict("records")
            rows.append(
                {"problem": case, "effort": effort, "best population": tuning.best["population"]}
                | {"its lwd over annealing's": f"{many['median'] / alone['median']:.3f}"}
                | {"its time over annealing's": f"{many['seconds'] / alone['seconds']:.2f}"}
            )
            print(rows[-1], flush=True)
    publish("tuned-population", rows)


if __name__ == "__main__":
    for part in asked(paper_algorithm, populations):
        part()
