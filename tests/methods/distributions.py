"""What each method reaches over seeds, on synthetic data.

`python -m tests.methods.distributions` records it anew, after a change that makes a method better.
"""

import json
from pathlib import Path

import wdes_research as wdes

RECORDED = Path(__file__).with_name("distributions.json")
SEEDS = range(30)
DATA = wdes.synthetic(240, 6, rarity=0.15, groups=80, seed=3)
PAPER = {"method": "wdes", "population": 20}
PLAIN_FRONT = {"local_search": False}
CASES = {
    "wdes": {"method": "wdes"},
    "wdes, foldwise": {**PAPER, "crossover": "foldwise", "mutation": "swap"},
    "wdes, aligned": {**PAPER, "crossover": "aligned", "mutation": "guided", "elitism": 2},
    "wdes, partition": {**PAPER, "crossover": "partition", "mutation": "pairwise"},
    "wdes, adaptive": {**PAPER, "crossover": "adaptive", "mutation": "adaptive"},
    "wdes, comma": {**PAPER, "scheme": "mu_comma_lambda", "crossover": "two_point"},
    "one_plus_one": {"method": "one_plus_one"},
    "partition_ga": {"method": "partition_ga"},
    "partition_ga, 4": {"method": "partition_ga", "population": 4},
    "best_of_random": {"method": "best_of_random"},
    "memetic": {"method": "memetic"},
    "hill_climb": {"method": "memetic", "local_search": "hill_climb"},
    "nsga2": {"method": "nsga2", "population": 6, "generations": 5},
    "nsga2, plain": {"method": "nsga2", **PLAIN_FRONT},
    "nsga3, plain": {"method": "nsga3", **PLAIN_FRONT},
    "spea2, plain": {"method": "spea2", **PLAIN_FRONT},
    "weighted_sweep": {"method": "weighted_sweep", "population": 4},
}
GROUPS = ("none", "group")


def outcomes(case, groups, seeds=SEEDS):
    """By seed, the fitness that was reached; of a front, the volume that it leaves undominated."""
    problem = wdes.Problem(DATA, 6, groups=groups)
    for seed in seeds:
        result = wdes.split(problem, evaluations=500, seed=seed, jobs=1, **CASES[case])
        last = result.history.iloc[-1]
        yield 1 - last["hypervolume"] if "hypervolume" in last else last["best"]


if __name__ == "__main__":
    lines = [
        f'"{case}/{groups}": {json.dumps([float(f"{v:.4g}") for v in outcomes(case, groups)])}'
        for case in CASES
        for groups in GROUPS
    ]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
