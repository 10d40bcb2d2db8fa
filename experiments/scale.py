"""The default and the audit on large synthetic tables."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import wdes_research as wdes
from experiments.common import peak_gigabytes, publish, scipy_evaluation, timed

RARITY = {150: 0.015, 1000: 0.0025}  # sets how many classes an image holds
CASES = [(n, 150, grouped) for grouped in (False, True) for n in (10_000, 100_000, 1_000_000)]
CASES.append((100_000, 1000, False))


def trial(images, classes, grouped):
    wdes.split(wdes.synthetic(20), effort=0.01)  # loads the kernels
    sources = images // 10 if grouped else None
    data = wdes.synthetic(images, classes, rarity=RARITY[classes], groups=sources)
    options = {"groups": "group" if grouped else None, "progress": False}
    seconds, result = timed(wdes.split, data, 10, seed=0, **options)
    ratio, folds = result.metrics["lwd"] / result.random_metrics["lwd"], result.assignment
    del result
    audit_seconds = timed(wdes.audit, data, folds, **options)[0]
    peak = peak_gigabytes()
    compared = (images, classes) == (100_000, 150)
    row = {
        "images": f"{images:,}",
        "classes": classes,
        "in an image": np.count_nonzero(data.counts) / images,
        "groups": "yes" if grouped else "no",
        "seconds": seconds,
        "in SciPy evaluations": seconds / scipy_evaluation(data, trials=1) if compared else np.nan,
        "lwd over random's": ratio,
        "audit seconds": audit_seconds,
        "peak GB": peak,
    }
    print(row, flush=True)
    return row


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        publish("scale", [pool.submit(trial, *case).result() for case in CASES])
