"""The definitions in their plainest form, and strategies for random problems."""

import itertools

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.stats import wasserstein_distance

import wdes_research as wdes
from wdes_research.problem.coverage import coverage_prices

seeds = st.integers(0, 2**31)


def metrics(counts, folds, ratios):
    counts = np.asarray(counts, float)
    counts = counts[:, counts.any(axis=0)]
    whole, k = counts.sum(axis=0), len(ratios)
    cells = {name: [] for name in ("pld", "lwd", "lwd_relative", "lwd_cumulative", "share_error")}
    absent = 0
    for fold, c in itertools.product(range(k), range(len(whole))):
        own = counts[folds == fold]
        total = own.sum(axis=0)
        distance = wasserstein_distance(own[:, c], counts[:, c])
        absent += total[c] == 0
        with np.errstate(all="ignore"):
            odds = total[c] / (total.sum() - total[c]) - whole[c] / (whole.sum() - whole[c])
            cumulative = total[: c + 1].sum() / total.sum() - whole[: c + 1].sum() / whole.sum()
            cells["share_error"].append(abs(total[c] / total.sum() * whole.sum() / whole[c] - 1))
        cells["pld"].append(abs(odds))
        cells["lwd"].append(distance)
        cells["lwd_relative"].append(distance / counts[:, c].mean())
        cells["lwd_cumulative"].append(abs(cumulative) * len(whole))
    found = {name: np.mean(values) for name, values in cells.items()}
    found["sd"] = np.abs(np.bincount(folds, minlength=k) - np.array(ratios) * len(folds)).mean()
    found["missing"] = absent - sum(max(0, k - held) for held in (counts > 0).sum(axis=0))
    return {name: value if np.isfinite(value) else None for name, value in found.items()}


def close(expected):
    """Metrics to compare with: each to 1e-9, relative, or undefined."""
    return {
        n: v if v is None else pytest.approx(v, rel=1e-9, abs=1e-11) for n, v in expected.items()
    }


def every_split(problem):
    for genes in itertools.product(range(problem.n_folds), repeat=problem.n_units):
        if problem.is_valid(genes := np.array(genes, np.int32)):
            yield genes


def write_mask(path, labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    array = np.asarray(labels, getattr(labels, "dtype", np.uint8))
    np.save(path, array) if path.suffix == ".npy" else Image.fromarray(array).save(path)


@st.composite
def tables(draw, least=4, most=24):
    shape = draw(st.integers(least, most)), draw(st.integers(1, 4))
    cells = st.sampled_from([0, 0, 1, 7]) | st.integers(0, 2 ** draw(st.sampled_from([4, 20, 40])))
    counts = draw(arrays(np.int64, shape, elements=cells, fill=st.nothing()))
    counts[0, 0] += 1
    return counts


@st.composite
def requests(draw, groups=True, pins=True):
    """A dataset, and options of `split` that can be met."""
    counts = draw(tables(least=10))
    data = wdes.from_counts(counts, ids=[f"i{n}" for n in range(len(counts))])
    parts = [{"folds": 2}, {"folds": 4}, {"folds": 2, "test": 0.3}]
    options = dict(draw(st.sampled_from([*parts, {"ratios": {"train": 5, "val": 2, "test": 2}}])))
    rng = np.random.default_rng(draw(seeds))
    if groups and draw(st.booleans()):
        labels = np.append(np.arange(5), rng.integers(8, size=len(data) - 5))
        options["groups"] = dict(zip(data.ids, rng.permutation(labels), strict=True))
    if pins and draw(st.booleans()):
        problem = wdes.Problem(data, **options)
        genes = problem.random_genes(rng)
        held = rng.random(problem.n_units)[problem.units] < 0.3
        held[0] = True
        names = [problem.fold_names[k] for k in problem.expand(genes)]
        options["pin"] = {data.ids[n]: names[n] for n in np.flatnonzero(held)}
    return data, options


def problems(**kinds):
    return requests(**kinds).map(lambda request: wdes.Problem(request[0], **request[1]))


def shortfall(profile):
    """The price of the classes that a split's folds lack."""
    absent, untrained, training = coverage_prices(profile.space)
    gaps = profile.totals == 0
    return absent[gaps].sum() + untrained[gaps[training > 0].all(axis=0)].sum()
