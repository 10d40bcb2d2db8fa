"""Mistakes that would let a patient or an image lie on both sides of a split."""

import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes
from tests import samples


@pytest.mark.parametrize("seed", range(5))
def test_an_image_that_is_gone_still_pins_its_group(seed):
    data = wdes.from_counts(np.ones((12, 2), int), ids=[f"p{n}_new" for n in range(12)])
    pin = {"p0_old": "test", "p1_new": 0, "p2_new": 1, "p2_old": 0}
    found = wdes.split(
        data, 2, test=0.2, group_pattern="^(.+)_", pin=pin, method="random", seed=seed
    )
    assert found.assignment[["p0_new", "p1_new", "p2_new"]].tolist() == ["test", 0, 1]


@pytest.mark.parametrize("other", ["p1", "P 1", "P\uff11"])
def test_two_spellings_of_a_group_are_one_group(data, other):
    with pytest.warns(wdes.WdesWarning, match="differ only in case or spaces"):
        assert wdes.Problem(data, 2, groups=["P1", other, "P2"] * 20).n_units == 2


def test_metadata_that_nothing_uses_is_pointed_out(data):
    facts = pd.DataFrame({"patient": np.arange(60) // 3})
    with pytest.warns(wdes.WdesWarning, match="No column of the metadata"):
        result = wdes.split(data, method="random", metadata=facts)
    with pytest.warns(wdes.WdesWarning, match="No column of the metadata"):
        assert "No groups were given" in repr(wdes.audit(data, result, metadata=facts))


def test_identical_label_files_stay_together_and_those_that_are_gone_are_unchecked(tmp_path):
    samples.put(samples.lay_out(tmp_path, "{n}.png") / "copy.png", samples.mask(3))
    for seed in range(5):
        result = wdes.split(tmp_path, 3, method="random", seed=seed)
        assert result.assignment["03"] == result.assignment["copy"]
    data = wdes.load(tmp_path)
    (tmp_path / "copy.png").unlink()
    with pytest.raises(wdes.WdesError, match="Not checked: The label files of copy"):
        wdes.audit(data, result, strict=True)


def test_one_label_file_for_most_images_is_a_template(tmp_path):
    for n in range(9):
        samples.put(tmp_path / f"{n}.png", samples.mask(max(n, 6)))
    assert wdes.split(tmp_path, 3, method="random").sizes.tolist() == [3, 3, 3]


@pytest.mark.parametrize("prefix", ["", "./", "/gone/", "{root}/"])
def test_images_that_a_yaml_file_leaves_out_stay_out(tmp_path, prefix):
    samples.yolo(tmp_path)
    names = "\n".join(f"{prefix}train/images/{n:02}.jpg" for n in (1, 2, 5))
    samples.write(tmp_path / "some.txt", names.format(root=tmp_path.as_posix()))
    samples.write(tmp_path / "data.yaml", "train: some.txt\nval: valid/images\nnames: [no, cell]")
    with pytest.warns(wdes.WdesWarning, match=r"does not list, left out \(5\)"):
        assert wdes.load(tmp_path / "data.yaml").ids == ("01", "02", "05", "08", "09", "10", "11")
