import numpy as np
import pytest

import wdes_research as wdes
from tests.samples import confusions
from wdes_research.studies.analysis.statistics import ratio_of_means

QUICK = {"methods": {"chance": "random", "ours": {"effort": 0.01}}, "jobs": 1}


def test_each_run_is_the_split_that_split_gives_whatever_the_row_order(data):
    shuffled = data.subset(np.random.default_rng(0).permutation(len(data)))
    matrices = dict(zip(data.ids, confusions(data), strict=True))
    found = wdes.compare_stability(shuffled, matrices, 4, seeds=[3, 7], **{**QUICK, "jobs": 2})
    spreads = found.spreads.set_index(["method", "seed"])
    for label, options in (("chance", {"method": "random"}), ("ours", {"effort": 0.01})):
        alone = wdes.score_folds(data, wdes.split(data, 4, seed=7, **options), matrices)
        assert spreads.loc[label, 7].tolist() == pytest.approx(alone.std.tolist())


def test_stratifying_steadies_a_score_that_follows_class_sizes():
    data = wdes.synthetic(200, 5, rarity=0.1)
    found = wdes.compare_stability(data, confusions(data), 5, seeds=12, **QUICK)
    chance, ours = found.compare().to_dict("records")
    assert ours["ratio_low"] < ours["ratio"] == ours["std"] / chance["std"]
    assert ours["ratio_high"] < 1 < found.compare(baseline="ours")["ratio_low"][0]
    axes = wdes.plot.stability(found)
    assert [bar.get_width() for bar in axes[2].patches] == [chance["std"], ours["std"]]
    assert [ax.get_title() for ax in axes] == ["Accuracy (macro)", "F1 (macro)", "IoU (macro)"]


def test_trainings_resume_and_another_model_is_not_taken_for_the_first(data, tmp_path):
    matrices, calls = confusions(data), []

    def model(train, held):
        calls.append(held)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return matrices[held]

    options = {**QUICK, "seeds": 2, "out": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        wdes.compare_stability(data, model, 3, model_name="a", **options)
    resumed = wdes.compare_stability(data, model, 3, model_name="a", **options)
    assert len(calls) == 2 * 2 * 3 + 1
    assert resumed.scores.equals(wdes.compare_stability(data, matrices, 3, seeds=2, **QUICK).scores)
    for perfect in (0, 1):
        fixed = matrices * np.eye(5) if perfect else matrices
        with pytest.warns(wdes.WdesWarning, match="none is reused"):
            other = wdes.compare_stability(data, lambda t, h, m=fixed: m[h], 3, **options)
        assert (other.scores["iou"] == 1).all() == perfect


def test_the_interval_of_a_ratio_covers_the_truth_with_few_seeds():
    rng = np.random.default_rng(0)
    spreads = rng.normal(size=(1000, 2, 8, 5)).std(axis=-1, ddof=1)
    _, low, high = np.transpose([ratio_of_means(0.7 * a, b) for a, b in spreads])
    assert 0.94 < np.mean((low < 0.7) & (high > 0.7)) < 0.985


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["randum"]}, "Did you mean 'random'"),
        ({"methods": []}, "empty"),
        ({"seeds": []}, "empty"),
        ({"absent": "drop"}, "skip"),
        ({"folds": None, "ratios": "train=4,val=1"}, "no spread"),
        ({"seed": 1}, "seeds"),
        ({"method": "wdes"}, "methods"),
    ],
)
def test_mistakes_stop_before_any_training(data, options, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.compare_stability(
            data, lambda train, held: pytest.fail("trained"), **{"folds": 3, **options}
        )


def test_a_split_that_every_seed_repeats_is_trained_anew_with_each(data, tmp_path):
    def model(train, held, seed):
        return confusions(data)[held].sum(axis=0) + 1000 * seed

    options = {"methods": "random", "pin": np.arange(60) % 2, "seeds": 3, "jobs": 1}
    stored = wdes.compare_stability(data, model, 2, out=tmp_path, **options)
    assert stored.spreads["iou"].nunique() == 3
    assert stored.scores.equals(wdes.compare_stability(data, model, 2, **options).scores)
    assert stored.scores.equals(wdes.load_stability(tmp_path).scores)


def test_a_model_is_trained_on_whole_groups(grouped):
    groups = grouped.metadata["group"].to_numpy()

    def model(train, held):
        assert set(groups[train]).isdisjoint(groups[held])
        return np.diag(grouped.counts[held].sum(axis=0))

    assert len(wdes.compare_stability(grouped, model, 3, methods="random", seeds=1).scores) == 3


def test_unlike_folds_are_pointed_out(grouped):
    methods = {"a": "random", "b": {"method": "random", "folds": 3}}
    with pytest.warns(wdes.WdesWarning) as caught:
        wdes.compare_stability(grouped, confusions(grouped), methods=methods, seeds=1, jobs=1)
    assert "other parts" in str(caught[0].message)
