"""Each mutation makes the mutants of its definition."""

import numpy as np
import pytest

import wdes_research as wdes

DATA = wdes.synthetic(60, 4, rarity=0.5)
PROBLEM = wdes.Problem(DATA, folds=6)
GENES = np.arange(60, dtype=np.int32) % 6


def mutants(spec, problem=PROBLEM, genes=GENES, draws=1000):
    mutation = wdes.make_operator("mutation", spec, problem)
    rng = np.random.default_rng(0)
    return np.array([mutation(problem, genes.copy(), rng) for _ in range(draws)])


def keep_sizes(rows):
    return (np.sort(rows) == np.sort(GENES)).all()


@pytest.mark.parametrize("chance", [0.02, 0.2, 0.7])
def test_shuffle_moves_each_gene_as_often_as_deaps_does(chance):
    ours = mutants(f"shuffle(gene_prob={chance})")
    deaps = mutants(f"deap.mutShuffleIndexes(indpb={chance})")
    assert keep_sizes(ours)
    assert (ours != GENES).mean() == pytest.approx((deaps != GENES).mean(), rel=0.07)
    assert (ours != GENES).mean(axis=0) == pytest.approx((deaps != GENES).mean(axis=0), abs=0.09)


@pytest.mark.parametrize("spec", ["swap", "move"])
def test_a_swap_exchanges_any_two_genes_of_different_folds(spec):
    rows = mutants(spec, draws=3000)
    assert keep_sizes(rows) and ((rows != GENES).sum(axis=1) == 2).all()
    assert (rows != GENES).mean(axis=0) == pytest.approx([2 / 60] * 60, abs=0.013)


def test_k_swaps_move_twice_as_many_genes_unless_they_meet():
    moved = (mutants("swap(k=3)") != GENES).sum(axis=1)
    assert moved.max() == np.median(moved) == 6


def test_pairwise_swaps_once_within_each_of_disjoint_pairs_of_folds():
    rows = mutants("pairwise")
    partners = []
    for mutant in rows:
        moved = mutant != GENES
        partner = dict(zip(GENES[moved], mutant[moved], strict=True))
        assert moved.sum() == 6 and all(partner[partner[fold]] == fold for fold in range(6))
        partners.append(partner[0])
    assert np.bincount(partners)[1:] / 1000 == pytest.approx([0.2] * 5, abs=0.05)
    assert (rows != GENES).mean(axis=0) == pytest.approx([0.1] * 60, abs=0.04)


def test_move_shifts_images_from_one_fold_to_another_within_the_limits():
    loose = wdes.Problem(DATA, folds=6, size_tolerance=0.05)
    rows = mutants("move", loose)
    changes = np.array([np.bincount(mutant) - 10 for mutant in rows])
    assert all(map(loose.is_valid, rows))
    assert set(changes.max(axis=1)) == {0, 1, 2, 3}
    assert set(np.count_nonzero(changes, axis=1)) == {0, 2}
    assert (changes > 0).any(axis=0).all() and (changes < 0).any(axis=0).all()


def test_guided_swaps_between_the_worst_fold_and_the_one_that_errs_the_other_way():
    counts = np.full((60, 2), 100)
    counts[GENES == 4, 1] = 190
    counts[GENES == 1, 1] = 40
    counts[GENES == 2, 1] = 70
    problem = wdes.Problem(counts, folds=6)
    for mutant in mutants("guided", problem, draws=20):
        moved = mutant != GENES
        assert sorted(GENES[moved]) == sorted(mutant[moved]) == [1, 4]


@pytest.mark.parametrize("spec", ["shuffle", "swap", "pairwise", "move", "guided"])
def test_no_mutation_moves_a_pinned_image(spec):
    pins = dict(zip(DATA.ids[:30], GENES[:30].tolist(), strict=True))
    rows = mutants(spec, wdes.Problem(DATA, folds=6, pin=pins), draws=100)
    assert (rows[:, :30] == GENES[:30]).all() and (rows != GENES).any()


def test_none_changes_nothing():
    assert (mutants("none", draws=3) == GENES).all()
