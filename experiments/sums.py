"""How near a weighted sum of `lwd` and another term comes to the best on that very sum.

Each pair is searched at five weights, and every result is scored on every one of those sums.
"""

import sys

import numpy as np
import pandas as pd

import wdes_research as wdes
from experiments.common import best_front, publish, table

WEIGHTS = (0.01, 0.1, 1, 10, 100)  # of the other term, where lwd has 1
ONE_CORE = {"groups": "none", "jobs": 1, "progress": False, "seed": 0}


@wdes.register_fitness("worst_share", on="totals")
def worst_share(totals, sizes):
    shares = totals / totals.sum(axis=1).reshape(-1, 1)
    return np.abs(shares / (totals.sum(axis=0) / totals.sum()) - 1).max()


def synthetic_model(data):
    """The confusion matrices of a made-up model, whose accuracy varies by image and class."""
    rng = np.random.default_rng(0)
    right = rng.binomial(data.counts, rng.beta(6, 2, data.counts.shape))
    identity = np.eye(len(data.classes), dtype=int)
    wrong = (data.counts - right)[:, :, None] * np.roll(identity, 1, axis=1)
    return right[:, :, None] * identity + wrong


def pair(data, name):
    """By weight, the two terms' values, each divided by its median in random splits."""
    options = dict(ONE_CORE)
    term = wdes.score_spread(synthetic_model(data)) if name == "score_spread" else name
    if name == "covariates":
        noise = np.random.default_rng(0).lognormal(size=len(data))
        options |= {"metadata": {"synthetic": noise}, "balance": "synthetic"}
    results = [
        wdes.split(data, 10, fitness={"lwd": 1, term: weight}, metrics=[term], **options)
        for weight in WEIGHTS
    ]
    scales = np.array([results[0].random_metrics[metric] for metric in ("lwd", name)])
    return np.array([[r.metrics["lwd"], r.metrics[name]] for r in results]) / scales, scales


def excess_of_pair(name, dataset):
    points, scales = pair(table(dataset), name)
    rivals = np.vstack([points, best_front(dataset) / scales]) if name == "pld" else points
    return [
        point @ [1, weight] / (rivals @ [1, weight]).min() - 1
        for point, weight in zip(points, WEIGHTS, strict=True)
    ]


def excess_within_balanced(parameter, dataset):
    sums = [f"balanced({parameter}={weight})" for weight in WEIGHTS]
    data = table(dataset)
    results = [wdes.split(data, 10, fitness=own, metrics=sums, **ONE_CORE) for own in sums]
    values = np.array([[result.metrics[name] for name in sums] for result in results])
    return values.diagonal() / values.min(axis=0) - 1


CASES = [("pld", name) for name in ("camvid11", "voc2012_approx", "cityscapes")]
TERMS = ("js", "energy", "share_error", "covariates", "score_spread", "worst_share")
PARAMETERS = ("relative", "means", "presence")
CASES += [(term, "camvid11") for term in (*TERMS, *PARAMETERS)]
CASES += [("means", "cholecseg8k_approx")]

if __name__ == "__main__":
    rows = []
    for term, dataset in CASES:
        if sys.argv[1:] and term not in sys.argv:
            continue
        excess = (excess_within_balanced if term in PARAMETERS else excess_of_pair)(term, dataset)
        label = f"{term}, within balanced" if term in PARAMETERS else term
        cells = {f"{w:g}": f"{value:+.0%}" for w, value in zip(WEIGHTS, excess, strict=True)}
        rows.append({"term": label, "table": dataset, **cells})
        print(*rows[-1].values(), flush=True)
    if not sys.argv[1:]:
        publish("sums", pd.DataFrame(rows))
