import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes


@pytest.mark.parametrize(
    "parts", [{"folds": 5, "test": 0.2}, {"ratios": "test=40,val=30,train=30"}]
)
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("method", ["memetic", "anneal", "nsga2"])
def test_a_rare_class_goes_to_training_first_and_to_test_last(parts, size, method):
    counts = np.column_stack([wdes.synthetic(40 * size, 3).counts, np.zeros((40 * size, 5))])
    groups = np.arange(40 * size) // size
    counts[np.isin(groups, [0, 1]), 3] = 50
    for c in range(4, 8):
        counts[groups == c, c] = 50
    result = wdes.split(
        counts, **parts, groups=groups if size > 1 else None, method=method, seed=0, effort=0.3
    )
    assert (result.shares.loc["test"].iloc[3:] == 0).all() and result.metrics["missing"] == 0
    assert "ratios" not in parts or (result.shares.loc["train"] > 0).all()
    short = result.short_classes.set_index("class")
    assert short.loc["3", "images"] == 2 * size and short.loc["3", "too_rare"]
    assert f"3: in {2 * size} images" in repr(result)


def test_cholec_keeps_every_class_in_training(real):
    table = real / "counts/cholecseg8k_approx.csv"
    result = wdes.split(table, ratios="train=70,val=15,test=15", groups="group", seed=0)
    assert result.metrics["missing"] == 2 and (result.shares.loc["train"] > 0).all()
    assert (wdes.split(table, 5, test=0.2, groups="group", seed=0).shares[:5].sum() > 0).all()


def test_groups_are_searched_well_within_the_tolerance(grouped):
    result = wdes.split(grouped, 3, groups="group", seed=0)
    assert np.abs(result.sizes - 40).max() <= 2.4 and not result.warnings
    assert result.metrics["lwd"] < 0.6 * result.random_metrics["lwd"]


def test_a_group_that_is_too_large_is_blamed(data):
    groups = ["big"] * 30 + list(range(30))
    with pytest.warns(wdes.WdesWarning, match="instead of 15, 15, 15, 15.*'big', has 30"):
        result = wdes.split(data, 4, groups=groups, seed=0)
    assert result.sizes.max() == 30 and result.sizes.min() >= 9


def test_a_grown_dataset_keeps_its_old_images_in_place(data, tmp_path):
    frame, path = data.to_frame(), tmp_path / "split.csv"
    old = wdes.split(frame[:40], 3, test=0.25, seed=0, out=path).assignment
    with pytest.warns(wdes.WdesWarning, match="2 pinned ids are no longer"):
        new = wdes.split(frame[2:], 3, test=0.25, pin=path, seed=1, out=path)
    assert new.assignment[old.index[2:]].equals(old[2:])
    assert sorted(new.sizes) == [14, 14, 15, 15]


def test_pins_that_overfill_a_fold_give_the_nearest_sizes(data):
    with pytest.warns(wdes.WdesWarning, match=r"overfill test \(30 pinned, 12 wanted\)"):
        result = wdes.split(data, 2, test=0.2, pin=dict.fromkeys(data.ids[:30], "test"), seed=0)
    assert result.sizes.to_dict() == {0: 15, 1: 15, "test": 30}


@pytest.mark.parametrize("groups", ["none", np.arange(120) // 10])
def test_repeats_differ_but_share_the_test_part(grouped, groups, tmp_path):
    result = wdes.split(
        wdes.from_counts(grouped.counts),
        3,
        test=0.25,
        groups=groups,
        repeats=3,
        seed=0,
        out=tmp_path / "s.csv",
    )
    tests = {tuple(repeat.indices("test")) for repeat in result.repeats}
    assert len(tests) == 1 and len(result.repeats) == 3
    assert (result.overlap.to_numpy() < 1).sum() == 6 and "first of 3 repeats" in repr(result)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.csv", "s_2.csv", "s_3.csv"]


@pytest.mark.parametrize(
    "options", [{}, {"fitness": "pld"}, {"method": "nsga2", "pick": "covariates=1"}]
)
def test_numbers_and_categories_are_balanced(options):
    rng, data = np.random.default_rng(0), wdes.synthetic(200, 4, rarity=0.3)
    facts = pd.DataFrame(
        {"loss": rng.normal(size=200), "site": rng.permutation(list("aabcd") * 40)}
    )
    result = wdes.split(data, 4, metadata=facts, balance="loss,site", seed=0, effort=0.3, **options)
    folds = result.assignment.to_numpy()
    assert (pd.crosstab(folds, facts["site"]).apply(np.ptp) <= 2).all()
    loss = result.to_dict()["covariates"]["loss"]
    assert loss["distance"] < 0.5 * loss["random"]


def test_a_weighted_class_is_balanced_better():
    data = wdes.synthetic(200, 8, rarity=0.6, imbalance=0)
    even, weighted = (
        wdes.split(data, 5, class_weights=w, seed=0, effort=0.3) for w in (None, "class_3=20")
    )
    assert weighted.breakdown()["class_3"].mean() < 0.8 * even.breakdown()["class_3"].mean()
