"""Buffers, folds of groups and inner folds, from the split to its files and exports."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import assume, given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import samples

FRAMES = r"^(.+)_(\d+)$"
METHODS = st.sampled_from(["random", "ips", "wdes", "memetic"])
PARTS = st.sampled_from(
    [{"folds": 3}, {"folds": 2, "test": 0.2}, {"ratios": {"train": 3, "val": 1, "test": 1}}]
)


def video(lengths=(50, 40)):
    ids = [f"v{v}_{30 * n}" for v, length in enumerate(lengths) for n in range(length)]
    return wdes.from_counts(wdes.synthetic(len(ids), 3, rarity=0.5).counts, ids=ids)


def split_or_discard(data, **options):
    try:
        return wdes.split(data, effort=0.02, **options)
    except wdes.WdesError as error:
        assert (
            "no training image" in str(error) or "cannot fill" in str(error) or "pins" in str(error)
        )
        assume(False)


def check_gap(result, near):
    """No training image is near a held-out one, and none is left out without cause."""
    folds, tested = result.assignment.to_numpy(), []
    fixed = np.isin(folds.astype(str), ["val", "test"])
    for train, held in result.splits():
        out = fixed | np.isin(np.arange(len(folds)), held)
        assert train.tolist() == np.flatnonzero(~out & ~near[:, out].any(axis=1)).tolist()
        tested += held.tolist()
    assert len(set(tested)) == len(tested)
    assert set(tested) >= set(np.flatnonzero(~fixed & (folds != "train")))


@given(
    st.lists(st.integers(12, 40), min_size=1, max_size=3),
    st.integers(1, 3),
    st.none() | st.integers(3, 8),
    PARTS,
    METHODS,
    st.booleans(),
)
def test_the_buffer_holds_in_any_sequence(lengths, buffer, stretch, parts, method, pinned):
    data = video(lengths)
    data = data.subset(np.random.default_rng(buffer).permutation(len(data)))
    pin = {"v0_0": "train" if "ratios" in parts else 0} if pinned else None
    options = {"sequence": FRAMES, "buffer": buffer, "stretch": stretch, "pin": pin}
    result = split_or_discard(data, method=method, seed=1, **options, **parts)
    source, place = np.array([name[1:].split("_") for name in data.ids], int).T
    check_gap(result, (source[:, None] == source) & (abs(place[:, None] - place) <= 30 * buffer))
    stretches = result.assignment.groupby([source, place // 30 // result.settings["stretch"]])
    assert stretches.nunique().max() == 1


@given(st.integers(0, 99), st.floats(0.1, 6), PARTS, METHODS, st.booleans())
def test_the_buffer_holds_on_any_map(data, seed, buffer, parts, method, tiles):
    rng = np.random.default_rng(seed)
    points, sides = rng.uniform(0, 100, (60, 2)), rng.uniform(1, 12, (60, 2))
    facts, apart = pd.DataFrame(points, columns=["x", "y"]), abs(points[:, None] - points)
    near = np.hypot(*apart.T) <= buffer
    if tiles:
        facts[["xmin", "ymin", "xmax", "ymax"]] = np.hstack(
            [points - sides / 2, points + sides / 2]
        )
        near |= (apart < (sides[:, None] + sides) / 2).all(axis=2)
    options = {"metadata": facts.set_axis(data.index), "block": 25, "buffer": buffer}
    check_gap(split_or_discard(data, method=method, seed=seed, **options, **parts), near)


@pytest.mark.parametrize(("step", "overlap"), [(20, False), (15, True)])
def test_geotiff_tiles_that_overlap_get_a_buffer_unasked(tmp_path, step, overlap):
    for n in range(12):
        tags = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, step * n, 50, 0))]
        tifffile.imwrite(tmp_path / f"{n}.tif", samples.mask(n), extratags=tags)
    options = {"folds": 2, "method": "random", "seed": 0}
    assert ("buffer leaves out" in repr(wdes.split(tmp_path, block=60, **options))) == overlap
    assert not wdes.split(tmp_path, block=60, buffer=0, **options).partition.buffer
    assert ("overlapping tiles" in repr(wdes.split(tmp_path, **options))) == overlap


def trained_on(data, split):
    seen = []

    def model(train, held):
        seen.append((train.tolist(), held.tolist()))
        return np.diag(data.counts[held].sum(axis=0))

    wdes.score_folds(data, split, model)
    return seen


def as_lists(rounds):
    return [(train.tolist(), held.tolist()) for train, held in rounds]


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx", "s.parquet", "s.json", "mmseg", "nnunet"])
def test_every_form_of_a_split_keeps_its_buffer(tmp_path, name):
    data, options = video(), {"sequence": FRAMES, "buffer": 2}
    result = wdes.split(data, 3, test=0.2, inner=2, method="random", seed=0, **options)
    if "." in name:
        result.save(tmp_path / name)
    else:
        wdes.export(data, result, to=name, out=tmp_path / name)
    assert trained_on(data, tmp_path / name) == as_lists(result.splits())
    assert not wdes.audit(data, tmp_path / name, **options).too_near
    assert wdes.audit(data, result.assignment, **options).too_near


def test_a_plain_split_file_has_two_columns_and_a_resaved_one_reads_back(tmp_path):
    data, path = video(), tmp_path / "s.csv"
    wdes.split(data, 3, method="random", out=path)
    assert list(pd.read_csv(path)) == ["id", "fold"]
    result = wdes.split(data, 3, sequence=FRAMES, buffer=1, inner=2, method="random", out=path)
    pd.read_csv(path).sample(frac=1, random_state=0).to_csv(path, sep=";", index=False)
    assert trained_on(data, path) == as_lists(result.splits())


def test_the_splitters_and_studies_honour_the_buffer(tmp_path):
    data, options = video(), {"sequence": FRAMES, "buffer": 2, "stretch": 10}
    folds = wdes.SegmentationKFold(3, counts=data, random_state=0, method="random", options=options)
    wanted = wdes.split(data, 3, method="random", seed=0, inner=2, **options)
    assert as_lists(folds.split(data)) == as_lists(wanted.splits())
    train, test = wdes.train_test_split(np.arange(90), counts=data, random_state=0, **options)
    assert len(train) + len(test) < 90
    wdes.ablate(data, folds=3, method="random", seeds=1, jobs=1, inner=2, out=tmp_path, **options)
    stored = wdes.load_study(tmp_path).result()
    assert as_lists(stored.splits()) == as_lists(wanted.splits())
    assert as_lists(stored.inner(1)) == as_lists(wanted.inner(1))


def test_a_sequence_may_be_two_columns():
    data = video()
    facts = pd.DataFrame([name.split("_") for name in data.ids], data.index, ["clip", "time"])
    one, other = (
        wdes.split(data, 3, buffer=2, method="random", seed=0, **options)
        for options in ({"sequence": FRAMES}, {"sequence": "clip,time", "metadata": facts})
    )
    assert as_lists(one.splits()) == as_lists(other.splits())


SITES = ["Valencia", "test", "a;b/c", "Train station"]


@pytest.mark.parametrize("method", ["memetic", "random", "ips", "wdes"])
def test_each_group_is_a_fold_of_its_own_name(data, tmp_path, method):
    sites, path = np.repeat(SITES, [30, 15, 10, 5]), tmp_path / "s.csv"
    result = wdes.split(data, "groups", groups=sites, method=method, out=path)
    assert result.assignment.tolist() == sites.tolist() and not result.warnings
    assert set(pd.read_csv(path)["role"]) == {"fold"}
    assert trained_on(data, path) == as_lists(result.splits()) and len(list(result.splits())) == 4
    assert not wdes.audit(data, path, groups=sites).cut_groups
    wdes.export(data, path, to="mmseg", out=tmp_path / "out")
    assert len((tmp_path / "out/fold_Valencia/val.txt").read_text().split()) == 30
    assert sorted(trained_on(data, tmp_path / "out")) == sorted(as_lists(result.splits()))


def test_inner_folds_keep_the_groups_and_reach_the_exports(grouped, tmp_path):
    path = tmp_path / "s.csv"
    options = {"folds": 3, "inner": 2, "groups": "group", "effort": 0.05}
    result = wdes.split(grouped, seed=0, out=path, **options)
    groups, ids = grouped.metadata["group"].to_numpy(), np.array(grouped.ids)
    wdes.export(grouped, path, to="nnunet", out=tmp_path / "out")
    for k, (outer, _) in enumerate(result.splits()):
        written = json.loads(Path(tmp_path, f"out/inner_{k}/splits_final.json").read_text())
        for (train, held), lists in zip(result.inner(k), written, strict=False):
            assert sorted([*train, *held]) == outer.tolist()
            assert not set(groups[train]) & set(groups[held])
            assert lists == {"train": ids[train].tolist(), "val": ids[held].tolist()}
    again = wdes.split(grouped, seed=1, pin=path, **options)
    assert as_lists(again.inner(2)) == as_lists(result.inner(2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sequence": r"^(.+)_\d+$"}, "two captures"),
        ({"sequence": r"^(v0)_(\d+)$"}, "does not match"),
        ({"sequence": r"^(\d*)(v)"}, "no number"),
        ({"sequence": FRAMES, "buffer": 80, "stretch": 2}, "no training image"),
        ({"sequence": FRAMES, "buffer": 1.5}, "whole number"),
        ({"buffer": 2}, "--sequence or --block"),
        ({"stretch": 2}, "--sequence"),
        ({"folds": "groups"}, "--groups"),
        ({"ratios": "train=1,test=1", "inner": 2}, "--folds"),
        ({"duplicates": "grup"}, "Did you mean 'group'"),
    ],
)
def test_an_impossible_request_names_its_cause(options, cause):
    with pytest.raises(wdes.WdesError, match=cause):
        wdes.split(video(), method="random", seed=0, **options)


@given(st.text(r"()[]\^$.+*?d_v0,|{}", max_size=12))
def test_any_sequence_pattern_works_or_is_refused(pattern):
    try:
        problem = wdes.Problem(video((6, 6)), 2, sequence=pattern)
    except wdes.WdesError as error:
        assert str(error).endswith(".")
    else:
        assert 2 <= problem.n_units <= 12
