"""What an evaluation costs in each loop, against SciPy; and the steady methods at equal time."""

import numpy as np
from deap import algorithms, tools

import wdes_research as wdes
from experiments.common import (
    FACTORIAL,
    PAPER_EVALUATIONS,
    asked,
    publish,
    scipy_evaluation,
    table,
    timed,
)

ONE_CORE = {"groups": "none", "jobs": 1, "progress": False}


def python_swap(problem, genes, rng):
    first, second = rng.integers(len(genes), size=2)
    genes[first], genes[second] = genes[second], genes[first]
    return genes


def python_fitness(problem, assignment):
    return np.ptp(np.bincount(assignment, problem.counts[:, 0]))


def ea_simple(problem, fitness, budget, rng):
    toolbox = fitness.toolbox()
    algorithms.eaSimple(toolbox.population(n=100), toolbox, 0.5, 0.2, budget, verbose=False)
    return fitness.best


def sampler(problem, fitness, budget, rng):
    return min((problem.random_genes(rng) for _ in range(budget)), key=fitness)


LOOPS = {
    "wdes": {"method": "wdes"},
    "one_plus_one": {"method": "one_plus_one"},
    "partition_ga": {"method": "partition_ga"},
    "nsga2 without the local search": {"method": "nsga2", "local_search": False},
    "wdes with a mutation in Python": {"method": "wdes", "mutation": python_swap},
    "wdes with a fitness in Python": {"method": "wdes", "fitness": python_fitness},
    "one_plus_one with that fitness": {"method": "one_plus_one", "fitness": python_fitness},
    "wdes with DEAP's cxTwoPoint": {"method": "wdes", "crossover": tools.cxTwoPoint},
    "DEAP's eaSimple on the toolbox": {"method": ea_simple},
    "a method in Python": {"method": sampler},
}


def against_scipy(data, search, turns):
    """Microseconds for an evaluation, and SciPy's time divided by that.

    The two take turns, since a shared machine's speed drifts.
    """
    search(0)  # loads the kernels
    ours = []
    ratios = []
    for seed in range(turns):
        before = scipy_evaluation(data)
        seconds, cost = timed(search, seed)
        ours.append(seconds / cost)
        ratios.append((before + scipy_evaluation(data)) / 2 / ours[-1])
    return {"microseconds": 1e6 * np.median(ours), "times faster than SciPy": np.median(ratios)}


def loops():
    data = table("camvid11")
    rows = []
    for label, options in LOOPS.items():

        def search(seed, options=options):
            how = {"evaluations": PAPER_EVALUATIONS, "seed": seed, **ONE_CORE, **options}
            return wdes.split(data, 10, **how).history["cost"].iloc[-1]

        rows.append({"search": label, **against_scipy(data, search, 15)})

    def factorial(seed):
        study = wdes.ablate(data, seeds=[seed], jobs=1, progress=False, **FACTORIAL)
        return study.runs["cost"].sum()

    rows.insert(2, {"search": "the README's factorial", **against_scipy(data, factorial, 3)})
    publish("engine", rows)


def equal_time():
    rows = []
    for name in ("camvid11", "voc2012_approx", "cityscapes", "ccp"):
        data = table(name)
        row = {"table": name}
        # The limit is what one_plus_one needs for the paper's budget.
        options = {"method": "one_plus_one", "evaluations": PAPER_EVALUATIONS, **ONE_CORE}
        row["seconds"] = min(wdes.split(data, 10, **options).seconds for _ in range(3))
        budgets = {
            "cost": {"evaluations": PAPER_EVALUATIONS},
            "time": {"evaluations": 10**9, "time_limit": row["seconds"]},
        }
        for kind, budget in budgets.items():
            methods = {"method": ["one_plus_one", "partition_ga"]}
            study = wdes.ablate(data, 10, grid=methods, seeds=20, **budget, **ONE_CORE)
            baseline, ours = study.summary("lwd")["median"]
            row[f"at equal {kind}"] = f"{ours / baseline - 1:+.1%}"
        rows.append(row)
    publish("equal-time", rows)


if __name__ == "__main__":
    for part in asked(loops, equal_time):
        part()
