import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from wdes_research.data.splits.parts import apportion
from wdes_research.leakage.metadata import as_numbers


@given(st.integers(1, 10**6), st.lists(st.floats(0.01, 100), min_size=2, max_size=12))
def test_sizes_are_exact_to_the_image(total, ratios):
    sizes = apportion(total, ratios)
    assert sizes.sum() == total
    assert (np.abs(sizes - total * np.array(ratios) / sum(ratios)) < 1).all()


@pytest.mark.parametrize(
    ("images", "options", "sizes"),
    [
        (32, {"folds": 10}, [4, 4] + [3] * 8),
        (5, {"folds": 5}, [1] * 5),
        (101, {"ratios": "train=70,val=15,test=15"}, [71, 15, 15]),
        (100, {"folds": 4, "test": 0.2}, [20] * 5),
    ],
)
def test_target_sizes(images, options, sizes):
    assert wdes.Problem(np.ones((images, 2), int), **options).sizes.tolist() == sizes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 61}, "60 images cannot fill 61"),
        ({"ratios": {"a": 1, "b": 0}}, "'b' must be above 0"),
        ({"ratios": "a=1,b=nan"}, "finite"),
        ({"ratios": "a=1,a=2"}, "each name once"),
        ({"ratios": {"a": 1000, "b": 1}}, "'b' would be empty"),
        ({"ratios": "a=1,b=1", "folds": 3}, "not both"),
        ({"test": 20.5}, "share of the dataset"),
        ({"groups": [0, 1] * 30, "folds": 3}, "2 groups cannot fill 3"),
        ({"groups": [0, 1]}, "one group for each"),
        ({"groups": [None, *range(59)]}, "no group for synthetic_00"),
        ({"groups": "patient"}, "no column 'patient'"),
        ({"group_pattern": r"_([0-4])"}, "does not match synthetic_50"),
        ({"group_pattern": "("}, "no regular expression"),
        ({"block": 5}, "need coordinates"),
        ({"metadata": pd.DataFrame({"id": ["synthetic_00"], "x": [1]})}, "no row for synthetic_01"),
        ({"metadata": {"x": [np.nan, *range(59)]}, "balance": "x"}, "no number for synthetic_00"),
        ({"metadata": {"x": ["1O", *range(59)]}, "balance": "x"}, "has '1O'"),
        ({"class_weights": {"clas_1": 2}}, "Did you mean 'class_1'"),
        ({"pin": {"synthetic_00": "holdout"}}, "name the fold 'holdout'"),
        ({"pin": {"a": 0, "b": 0, "synthetic_00": 0}}, "2 of 3 names in the pins match no image"),
        ({"pin": {0: ["synthetic_00"], 1: ["synthetic_00"]}}, "contradict"),
        (
            {"pin": {"synthetic_00": 0, "synthetic_01": 1}, "group_pattern": r"_\d"},
            "cut the group _0",
        ),
        ({"pin": [0] * 60}, "0 free images for 4 empty"),
    ],
)
def test_an_impossible_request_is_refused(data, options, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.Problem(data, **options)


@pytest.mark.parametrize(
    "cells",
    [
        ("-0.75", "1234.5"),
        ("\u22120.75", "1,234.5"),
        ("-0,75", "1.234,5"),
        ("-0,75", "1\u00a0234,5"),
        ("-7.5e-1", "1234.5"),
    ],
)
def test_numbers_are_read_as_people_spell_them(cells):
    assert as_numbers(pd.Series(cells)).tolist() == [-0.75, 1234.5]


def test_accents_match_however_they_are_encoded():
    data = wdes.from_counts([[1], [2]], ids=["Zo\u00eb", "b"])
    assert wdes.Problem(data, 2, pin={"Zoe\u0308": 1}).pinned.tolist() == [1, -1]


def test_an_empty_class_is_left_out_with_a_warning():
    with pytest.warns(wdes.WdesWarning, match="pixel of b"):
        problem = wdes.Problem(wdes.from_counts([[1, 0, 2]] * 4, classes="abc"), 2)
    assert problem.classes == ("a", "c")


def test_a_problem_is_read_only_also_after_pickling(data):
    problem = pickle.loads(pickle.dumps(wdes.Problem(data), protocol=4))
    for array in (problem.counts, problem.sizes, problem.pinned):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_every_source_of_groups_gives_the_same_units(data, tmp_path):
    tens = np.arange(60) // 10
    table = pd.DataFrame(
        {"file": [f"a/{i}.png" for i in data.ids], "site": tens, "x": tens * 5.0 - 9, "y": 2}
    )
    table[::-1].to_csv(tmp_path / "m.csv", index=False, sep=";", decimal=",")
    for options in (
        {"groups": tens},
        {"groups": pd.Series(tens, data.ids)[::-1]},
        {"group_pattern": r"_(\d)"},
        {"groups": "site", "metadata": tmp_path / "m.csv"},
        {"block": 5, "metadata": tmp_path / "m.csv"},
    ):
        assert (wdes.Problem(data, 3, **options).units == tens).all()


@pytest.mark.parametrize(
    ("form", "suggests"),
    [
        ("video{0}_{1:03}", True),
        ("case_{0}_slice_{1}", True),
        ("case{0}/{1}", True),
        ("training/{0}{1:03}", False),
        ("img_{0}{1:03}", False),
        ("200{0}_{1:06}", False),
        ("{0}{1:03}", False),
    ],
)
def test_a_suggested_pattern_finds_the_sources(form, suggests):
    data = wdes.from_counts(np.ones((40, 2)), ids=[form.format(n // 8, n) for n in range(40)])
    advice = " ".join(wdes.audit(data, np.arange(40) % 2).warnings)
    assert bool(advice) == suggests
    if suggests:
        assert wdes.Problem(data, group_pattern=advice.split('"')[1]).n_units == 5


@given(plain.problems(), plain.seeds)
def test_repair_makes_anything_valid_and_leaves_the_valid_alone(problem, seed):
    rng = np.random.default_rng(seed)
    for genes in (
        np.zeros(problem.n_units, int),
        rng.integers(problem.n_folds, size=problem.n_units),
    ):
        assert problem.is_valid(problem.repair(genes, rng))
    valid = problem.random_genes(rng)
    assert (problem.repair(valid, rng) == valid).all()


def test_repair_changes_no_more_genes_than_it_must(data):
    genes = np.repeat([0, 1, 2], [27, 20, 13])
    assert (wdes.Problem(data, 3).repair(genes, np.random.default_rng(0)) != genes).sum() == 7


@given(st.lists(st.integers(1, 30), min_size=3, max_size=7))
def test_sizes_meet_the_tolerance_whenever_the_groups_allow(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    problem = wdes.Problem(np.ones((len(groups), 2)), 3, groups=groups, size_tolerance=0.05)
    ideal, slack = len(groups) / 3, max(0.05 * len(groups), 0)
    options = np.indices([3] * len(sizes)).reshape(len(sizes), -1).T
    reachable = np.array([np.bincount(genes, sizes, 3) for genes in options])
    least = np.abs(reachable[reachable.all(axis=1)] - ideal).max(axis=1).min()
    reached = np.bincount(problem.random_genes(np.random.default_rng(0)), sizes)
    assert np.abs(reached - ideal).max() <= (
        slack if least <= slack and slack >= 1 else least * 1.2 + 1
    )


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(60) // 3}, {"size_tolerance": 0.1}])
@pytest.mark.parametrize("stray", [-1, 3, 2**31 - 1])
@pytest.mark.parametrize("place", [0, 7, -1])
def test_a_gene_that_is_no_fold_reaches_no_kernel(options, stray, place):
    problem, rng = wdes.Problem(wdes.synthetic(60, 3), 3, **options), np.random.default_rng(0)
    genes = problem.random_genes(rng)
    genes[place] = stray
    assert not problem.is_valid(genes)
    for call in (lambda: problem.repair(genes, rng), lambda: problem.breakdown(genes)):
        with pytest.raises(wdes.WdesError, match="fold numbers from 0 to 2"):
            call()
