import json
import shutil

import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes
from tests.plain import write_mask


@pytest.fixture(scope="module")
def result(data):
    return wdes.split(data, 3, seed=0)


def test_every_form_of_a_split_gives_the_same_metrics(data, result, tmp_path):
    folds = result.assignment
    lists = {k: list(folds.index[folds == k]) for k in range(3)}
    result.save(tmp_path / "ours.csv")
    result.save(tmp_path / "ours.json")
    theirs = pd.DataFrame({"Group No": folds.to_numpy(), "picture": "img/" + folds.index + ".jpg"})
    theirs.to_csv(tmp_path / "theirs.csv", index=False)
    folds.to_csv(tmp_path / "bare.csv", header=False)
    rounds = [{"train": list(folds.index[folds != k]), "val": lists[k]} for k in lists]
    (tmp_path / "splits_final.json").write_text(json.dumps(rounds))
    (tmp_path / "lists").mkdir()
    for k, names in lists.items():
        (tmp_path / "lists" / f"fold{k}.txt").write_text("\r\n".join(names))
    for split in (*tmp_path.iterdir(), result, folds[::-1], folds.to_numpy(), lists):
        audit = wdes.audit(data, split)
        assert audit.metrics == pytest.approx(result.metrics), split
        assert audit.ok and not audit.unassigned and audit.percentiles["lwd"] == 0


def test_a_sorted_split_is_worse_than_random_and_lacks_classes(data):
    audit = wdes.audit(data, np.argsort(np.argsort(data.counts[:, 1])) // 20)
    assert audit.percentiles["lwd"] == 100 and "less balanced" in audit.verdict
    with pytest.raises(wdes.WdesError, match="a part lacks"):
        wdes.audit(data, (data.counts[:, 4] > 0) * 1, strict=True)


def test_images_in_no_part_in_two_or_unknown_are_listed(data):
    ids = data.ids
    audit = wdes.audit(data, {"train": [*ids[:40], "stranger"], "test": ids[39:58]})
    assert (audit.repeated, audit.unassigned, audit.unknown) == (
        [ids[39]],
        list(ids[58:]),
        ["stranger"],
    )
    assert not audit.ok and audit.sizes.to_dict() == {"train": 40, "test": 18}


def test_groups_on_both_sides_are_leakage(grouped):
    whole = wdes.split(grouped, 3, groups="group", seed=0)
    assert wdes.audit(grouped, whole, groups="group").metrics == pytest.approx(whole.metrics)
    cut, group = whole.assignment, grouped.metadata["group"].value_counts().idxmax()
    name = grouped.metadata.index[grouped.metadata["group"] == group][0]
    cut[name] = (cut[name] + 1) % 3
    assert wdes.audit(grouped, cut, groups="group").cut_groups == [group]


def test_a_laid_out_source_with_copied_files(tmp_path):
    for part, name, labels in [
        ("train", "a", [[0, 1]]),
        ("train", "blank", [[0, 0]]),
        ("val", "mirrored", [[1, 0]]),
        ("val", "blank2", [[0, 0]]),
    ]:
        write_mask(tmp_path / part / f"{name}.png", labels)
    assert wdes.audit(tmp_path).ok
    shutil.copy(tmp_path / "train/a.png", tmp_path / "val/copy.png")
    assert wdes.audit(tmp_path).duplicates == [["a", "copy"]]


def test_the_advice_follows_the_dataset():
    for images, options, advice in (
        (80, {}, "pays"),
        (5000, {"rarity": 1, "imbalance": 0}, "gains little"),
    ):
        data = wdes.synthetic(images, 4, **options)
        assert advice in wdes.audit(data, np.arange(images) % 2).advice


@pytest.mark.parametrize(
    ("split", "options", "message"),
    [
        (None, {}, "Give a split"),
        ({"x": 0, "y": 1}, {}, "match no image"),
        (pd.DataFrame({"id": ["a", "b"], "fold": ["Val", "val"]}), {}, "several ways"),
        ([0] * 60, {}, "fewer than two parts"),
        ([0, 1] * 30, {"ratios": "train=1,test=1"}, "has the parts"),
        ([0, 1] * 30, {"group": "x"}, "Did you mean 'groups'"),
    ],
)
def test_a_split_that_cannot_be_judged_is_refused(data, split, options, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.audit(data, split, **options)


@pytest.mark.parametrize("name", ["img{}_aug{}", "pat{:03}_scan{}", "sub-{}_ses-{}_T1w"])
def test_ids_that_look_grouped_are_suspected_only_where_the_split_cuts_them(name):
    ids = [name.format(n // 3, n) for n in range(24)]
    data = wdes.from_counts(np.ones((24, 2), int), ids=ids)
    whole, cut = (wdes.audit(data, np.arange(24) // step % 2) for step in (3, 1))
    assert not whole.warnings and "may leak" not in whole.verdict
    assert "of 8 sources" in cut.warnings[0] and "may leak" in cut.verdict


@pytest.mark.parametrize("buffer", [1, 0])
def test_a_split_of_stretches_is_advised_to_use_a_sequence_only_if_it_has_no_buffer(
    tmp_path, buffer
):
    ids = [f"video{n // 40}_frame{n % 40}" for n in range(120)]
    frames = wdes.synthetic(120, 3).to_frame().set_axis(ids)
    # Two look-alikes could explain a buffer, so the buffer alone does not show a sequence.
    vectors = np.eye(120)[[0, *range(119)]]
    path = tmp_path / "split.csv"
    options = {"sequence": r"(.+)_frame(\d+)", "buffer": buffer, "method": "random", "seed": 0}
    wdes.split(frames, 5, embeddings=vectors, out=path, **options)
    warnings = wdes.audit(frames, path, embeddings=vectors).warnings
    assert any("--sequence" in text for text in warnings) == (buffer == 0)
