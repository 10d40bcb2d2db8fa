import json
import pickle

import numpy as np
import pytest
from scipy import stats

import wdes_research as wdes
from wdes_research.results.result import record_of
from wdes_research.results.table import Table
from wdes_research.studies.analysis import statistics


@pytest.mark.parametrize(
    "options", [{"test": 0.2, "repeats": 2}, {"method": "nsga2"}, {"method": "ips"}]
)
def test_a_saved_result_opens_whole(data, tmp_path, options):
    result = wdes.split(data, 3, seed=0, effort=0.1, save=tmp_path / "r.json", **options)
    for again in (wdes.load_result(tmp_path / "r.json", data), pickle.loads(pickle.dumps(result))):
        assert again.to_dict() == result.to_dict() and repr(again) == repr(result)
        assert again.assignment.equals(result.assignment) and again.history.equals(result.history)
        assert record_of(again) == record_of(result)


def test_a_result_of_another_format_or_dataset_is_refused(data, tmp_path):
    path = tmp_path / "r.json"
    wdes.split(data, method="random", save=path)
    with pytest.raises(wdes.WdesError, match="other counts"):
        wdes.load_result(path, wdes.synthetic())
    for change, message in (
        ({"format_version": 99}, "Upgrade"),
        ({"format_version": 1, "folds": []}, "damaged"),
    ):
        path.write_text(json.dumps({**json.loads(path.read_text()), **change}))
        with pytest.raises(wdes.WdesError, match=message):
            wdes.load_result(path)


def test_indices_are_positions_in_the_callers_data_and_keep_test_out(data):
    result = wdes.split(data.to_frame()[::-1], 3, test=0.25, method="random", seed=0)
    folds, pairs = result.assignment.to_numpy(), list(result.splits())
    assert len(pairs) == 3 and set(folds[result.indices("test")]) == {"test"}
    for k, (train, val) in enumerate(pairs):
        assert set(folds[val]) == {k} and set(folds[train]) == {0, 1, 2} - {k}
    named = wdes.split(data, ratios="train=4,val=1,test=1", method="random")
    assert [(len(a), len(b)) for a, b in named.splits()] == [(40, 10), (40, 10)]


def test_a_failed_write_leaves_the_old_file_and_no_litter(data, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "s.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(wdes.WdesError, match="No space left"):
        wdes.split(data, method="random", out=tmp_path / "s.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_exported_tables_keep_text_as_text():
    table = Table({"a_b": [r"[50% & $x$|\y <b>"], "v": [0.123456]})
    assert r"a\_b & v" in table.to_latex()
    assert (
        r"{[}50\% \& \$x\$\textbar{}\textbackslash{}y \textless{}b\textgreater{} & 0.123 "
        in table.to_latex()
    )
    assert r"\[50% \& \$x\$\|\\y \<b\> | 0.123 |" in table.to_markdown()


def test_statistics_on_known_cases():
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.9]
    )
    assert statistics.a12(np.array([1.0, 3.0]), np.array([3.0, 4.0]))[0] == 0.875
    assert statistics.rank_test(np.ones(5), np.ones(5)) == 1
    values = np.random.default_rng(0).normal(size=30)
    assert statistics.mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    low, high = statistics.median_interval(values)
    assert values.min() < low < np.median(values) < high < values.max()


def test_a_loaded_result_follows_the_order_of_the_data_in_hand(data, tmp_path):
    result = wdes.split(data, method="nsga2", effort=0.02, seed=0, save=tmp_path / "r.json")
    again = wdes.load_result(tmp_path / "r.json", data.to_frame()[::-1])
    for first, second in ((result, again), (result.pick(0), again.pick(0))):
        assert sorted(59 - second.indices(1)) == first.indices(1).tolist()


def test_the_summary_says_how_many_images_the_pins_fix_and_how_many_were_placed():
    data = wdes.synthetic(40, 3)
    options = {"folds": 2, "method": "random", "seed": 0}
    first = wdes.split(data, **options)
    assert "pins fix" not in repr(first)
    pins = first.assignment.iloc[[0, 4]]
    grown = wdes.split(data, pin=pins, **options)
    for text in (repr(grown), grown.details()):
        assert "The pins fix the part of 2 images. This run placed the other 38." in text
    grouped = wdes.split(data, pin=pins, groups=np.arange(40) // 4, **options)
    assert "8 images, counting all in a pinned image's group" in repr(grouped)
    assert "none was left to place" in repr(wdes.split(data, pin=first, **options))


def test_a_fold_for_each_group_is_not_reported_as_pinned():
    result = wdes.split(wdes.synthetic(40, 3), "groups", groups=np.arange(40) // 10, seed=0)
    assert "pin" not in repr(result)
