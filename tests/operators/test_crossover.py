"""Each crossover makes the children of its definition."""

import collections
import itertools

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

import wdes_research as wdes

DATA = wdes.synthetic(60, 4, rarity=0.5)
PROBLEM = wdes.Problem(DATA, folds=4)
SIX = wdes.Problem(wdes.synthetic(6, 2, rarity=1), folds=2)


def exchanged(spec, draws=3000):
    """By draw and gene, whether two parents that differ everywhere exchanged it."""
    crossover = wdes.make_operator("crossover", spec, SIX)
    rng = np.random.default_rng(0)
    first = np.arange(6) % 2
    rows = []
    for _ in range(draws):
        a, b = crossover(SIX, first.copy(), 1 - first, rng)
        assert (np.add(a, b) == 1).all()
        rows.append(a != first)
    return np.array(rows)


def patterns(spec):
    counted = collections.Counter("".join(map(str, 1 * row)) for row in exchanged(spec))
    return {pattern: count / 3000 for pattern, count in counted.items()}


@pytest.mark.parametrize(
    ("spec", "chance"),
    [
        ("uniform", 0.5),
        ("uniform(gene_prob=0.1)", 0.1),
        ("deap.cxUniform", 0.5),
        ("deap.cxUniform(indpb=0.1)", 0.1),
        ("none", 0),
    ],
)
def test_uniform_crossover_exchanges_each_gene_by_itself(spec, chance):
    rows = exchanged(spec)
    assert rows.mean(axis=0) == pytest.approx([chance] * 6, abs=0.035)
    assert (rows[:, 1:] & rows[:, :-1]).mean() == pytest.approx(chance**2, abs=0.02)


@pytest.mark.parametrize("spec", ["one_point", "deap.cxOnePoint"])
def test_one_point_crossover_exchanges_any_tail(spec):
    expected = {"0" * cut + "1" * (6 - cut): 0.2 for cut in range(1, 6)}
    assert patterns(spec) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("spec", ["two_point", "deap.cxTwoPoint"])
def test_two_point_crossover_exchanges_any_stretch_after_the_first_gene(spec):
    cuts = itertools.combinations(range(1, 7), 2)
    expected = {"0" * start + "1" * (end - start) + "0" * (6 - end): 1 / 15 for start, end in cuts}
    assert patterns(spec) == pytest.approx(expected, abs=0.02)


def test_aligned_crossover_renumbers_the_second_parent_first():
    rng = np.random.default_rng(0)
    a = PROBLEM.random_genes(rng)
    near = np.r_[a[:10][::-1], a[10:]]
    crossover = wdes.make_operator("crossover", "aligned(gene_prob=1)", PROBLEM)
    children = crossover(PROBLEM, a.copy(), (near + 1) % 4, rng)
    assert np.array_equal(children, [near, a])


def fold_lwd(genes):
    folds = [DATA.counts[genes == fold] for fold in range(4)]
    return np.array([sum(map(wasserstein_distance, fold.T, DATA.counts.T)) for fold in folds])


@pytest.mark.parametrize("seed", range(10))
def test_foldwise_crossover_hands_over_the_fold_that_leads_most(seed):
    rng = np.random.default_rng(seed)
    a = PROBLEM.random_genes(rng)
    b = np.r_[rng.permutation(a[:24]), a[24:]]
    lead = fold_lwd(a) - fold_lwd(b)
    crossover = wdes.make_operator("crossover", "foldwise", PROBLEM)
    children = crossover(PROBLEM, a.copy(), (b + 1) % 4, rng)
    cases = zip(children, (a, b), (b, a), (lead.argmax(), lead.argmin()), strict=True)
    for child, own, other, fold in cases:
        assert np.array_equal(child == fold, other == fold)
        untouched = (own != fold) & (other != fold)
        assert np.array_equal(child[untouched], own[untouched]) and PROBLEM.is_valid(child)


@pytest.mark.parametrize("seed", range(10))
def test_partition_crossover_gives_the_best_and_the_worst_of_all_recombinations(seed):
    rng = np.random.default_rng(seed)
    a = PROBLEM.random_genes(rng)
    b = a.copy()
    for one, other in ((0, 1), (2, 3)):
        b[[rng.choice(np.flatnonzero(a == fold)) for fold in (one, other)]] = other, one
    mixes = [a, b, np.where(a < 2, a, b), np.where(a < 2, b, a)]
    mixes.sort(key=lambda genes: fold_lwd(genes).sum())
    crossover = wdes.make_operator("crossover", "partition", PROBLEM)
    assert np.array_equal(crossover(PROBLEM, a.copy(), b.copy(), rng), [mixes[0], mixes[-1]])
