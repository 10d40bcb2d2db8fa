"""A dataset grows, and the old split is pinned."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from tests.leakage.test_lookalikes import add, photo

VIDEO = {"sequence": r"^(v)_(\d+)$", "method": "random"}


def frames(numbers):
    return wdes.from_counts([[9, n + 1] for n in numbers], ids=[f"v_{n}" for n in numbers])


@given(st.integers(0, 9), st.integers(0, 30), st.sampled_from([None, 5]), plain.seeds)
def test_old_frames_stay_when_a_video_grows_at_either_end(before, after, stretch, seed):
    options = {**VIDEO, "stretch": stretch, "buffer": 1, "seed": seed}
    old = wdes.split(frames(range(10, 70)), 3, **options)
    new = wdes.split(frames(range(10 - before, 70 + after)), 3, pin=old, **options)
    assert new.assignment[old.assignment.index].tolist() == old.assignment.tolist()
    for train, held in new.splits():
        assert np.abs(np.subtract.outer(train, held)).min() > 1


def test_a_file_that_would_lose_its_buffer_stops_and_a_result_applies_it_again(tmp_path):
    old = wdes.split(frames(range(60)), 2, buffer=3, seed=0, out=tmp_path / "s.csv", **VIDEO)
    with pytest.raises(wdes.WdesError, match="Pass its --buffer again"):
        wdes.split(frames(range(70)), 2, pin=tmp_path / "s.csv", seed=0, **VIDEO)
    with pytest.raises(wdes.WdesError, match="--sequence or --block again"):
        wdes.split(frames(range(70)), 2, pin=tmp_path / "s.csv", method="random")
    for train, held in wdes.split(frames(range(70)), 2, pin=old, method="random").splits():
        assert np.abs(np.subtract.outer(train, held)).min() > 3


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx", "s.json"])
@pytest.mark.parametrize("scans", [1, 3])
def test_new_scans_of_old_patients_are_never_placed_blindly(tmp_path, name, scans):
    def patients(scans):
        ids = [f"p{n}_{k}" for n in range(9) for k in range(scans)]
        return wdes.from_counts(np.ones((len(ids), 2), int), ids=ids)

    path, quick = tmp_path / name, {"method": "random", "seed": 0}
    wdes.split(patients(scans), 3, groups=np.repeat(range(9), scans), inner=2, out=path, **quick)
    again = wdes.split(patients(scans), 3, pin=path, **quick)
    assert len(set(again.partition.groups)) == 9 and len(again.inner(0)) == 2
    with pytest.raises(wdes.WdesError, match=r"groups.* again"):
        wdes.split(patients(4), 3, pin=path, **quick)
    grown = wdes.split(patients(4), 3, pin=path, group_pattern=r"^p\d", **quick)
    assert (grown.assignment.groupby(np.arange(36) // 4).nunique() == 1).all()
    assert wdes.split(patients(4), 3, pin=path, groups="none", **quick).partition.groups is None


def test_pinned_sets_of_look_alikes_need_their_embeddings_again(tmp_path):
    vectors, path = np.eye(12)[np.arange(12) // 2], tmp_path / "s.csv"
    wdes.split(frames(range(12)), 3, embeddings=vectors, method="random", out=path)
    with pytest.raises(wdes.WdesError, match="--embeddings again"):
        wdes.split(frames(range(14)), 3, pin=path, method="random")


@pytest.mark.parametrize("seed", range(3))
def test_a_new_copy_joins_its_original_though_old_copies_are_apart(tmp_path, seed):
    for name, n in zip("abcdefgh", (0, 0, 1, 2, 3, 4, 5, 1), strict=True):
        add(tmp_path, name, photo(n))
    pin = {"a": 0, "b": 1, "c": seed % 2}
    with pytest.warns(wdes.WdesWarning, match="pins already part 1 of the sets of linked"):
        result = wdes.split(tmp_path, 2, pin=pin, duplicates="group", method="random", seed=seed)
    assert result.assignment[["a", "b", "c", "h"]].tolist() == [0, 1, seed % 2, seed % 2]
    assert not any({0, 1} & set(train) for train, _ in result.splits())


def test_pins_that_cut_a_declared_group_name_two_of_its_images():
    with pytest.raises(wdes.WdesError, match="'v_0' and 'v_1' belong together"):
        wdes.split(frames(range(6)), 2, groups=list("aabbcc"), pin={"v_0": 0, "v_1": 1})
