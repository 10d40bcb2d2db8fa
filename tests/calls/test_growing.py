"""A dataset grows, and the old split is pinned."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wdes_research as wdes
from tests import plain
from tests.calls.test_look_alikes import add, photo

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


def test_pins_that_lose_their_buffer_are_warned_of():
    old = wdes.split(frames(range(40)), 2, buffer=1, seed=0, **VIDEO)
    with pytest.warns(wdes.WdesWarning, match="pinned split has a buffer"):
        wdes.split(frames(range(50)), 2, pin=old, seed=0, **VIDEO)


@pytest.mark.parametrize("seed", range(3))
def test_a_new_copy_joins_its_original_though_old_copies_are_apart(tmp_path, seed):
    for name, n in zip("abcdefgh", (0, 0, 1, 2, 3, 4, 5, 1), strict=True):
        add(tmp_path, name, photo(n))
    pin = {"a": 0, "b": 1, "c": seed % 2}
    with pytest.warns(wdes.WdesWarning, match="pins already part 1 of the sets of look-alikes"):
        result = wdes.split(tmp_path, 2, pin=pin, duplicates="group", method="random", seed=seed)
    assert result.assignment[["a", "b", "c", "h"]].tolist() == [0, 1, seed % 2, seed % 2]
    assert "pass --duplicates group" not in " ".join(result.warnings)


def test_pins_that_cut_a_declared_group_name_two_of_its_images():
    with pytest.raises(wdes.WdesError, match="'v_0' and 'v_1' belong together"):
        wdes.split(frames(range(6)), 2, groups=list("aabbcc"), pin={"v_0": 0, "v_1": 1})
