"""Near-duplicate photos in splits and audits, on synthetic photos."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance, ImageOps

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from wdes_research.lookalikes import checking

QUICK = {"method": "random", "seed": 0}


def photo(seed):
    coarse = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((160, 120), Image.BICUBIC)


def add(root, name, picture, mask=None):
    write_mask(root / f"masks/{name}.png", samples.mask(len(name)) if mask is None else mask)
    (root / f"images/{name}").parent.mkdir(parents=True, exist_ok=True)
    picture.save(root / f"images/{name}.jpg", quality=70)


@pytest.fixture
def root(tmp_path):
    for n in range(12):
        add(tmp_path / "d", "abcdefghijkl"[n], photo(n), samples.mask(n))
    return tmp_path / "d"


CHANGES = {
    "recompressed": lambda own: own,
    "resized": lambda own: own.reduce(2),
    "relit": lambda own: ImageEnhance.Brightness(own).enhance(0.6),
    "mirrored": ImageOps.mirror,
    "turned": lambda own: own.rotate(90, expand=True),
    "cropped": lambda own: own.crop((20, 6, 156, 108)),
    "tilted": lambda own: own.rotate(10, Image.BILINEAR),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_changed_copy_joins_its_original_and_nothing_else(root, kind):
    add(root, "twin", CHANGES[kind](photo(3)))
    found = wdes.find_duplicates(root)
    assert found[found["id"] != found["group"]].to_numpy().tolist() == [["twin", "d"]]


def test_blank_photos_are_no_copies_but_equal_volumes_are(root, tmp_path):
    for name in ("black", "black2"):
        add(root, name, Image.new("RGB", (160, 120)))
    assert wdes.find_duplicates(root)["group"].is_unique
    for n in range(4):
        samples.put(tmp_path / f"v/labelsTr/{n}.nii.gz", samples.mask(n))
        samples.put(tmp_path / f"v/imagesTr/{n}_0000.nii.gz", samples.mask(min(n, 2), 80))
    assert wdes.find_duplicates(tmp_path / "v")["group"].tolist() == ["0", "1", "2", "2"]


def test_split_warns_groups_and_joins_declared_groups(root):
    add(root, "twin", photo(0), samples.mask(14))
    with pytest.warns(wdes.WdesWarning, match="parts 1 set of look-alikes"):
        wdes.split(root, 2, pin={"a": 0, "twin": 1}, **QUICK)
    assert not wdes.split(root, 2, pin={"a": 0, "twin": 1}, duplicates="off", **QUICK).warnings
    groups = {name: name for name in "abcdefghijkl"} | {"twin": "b"}
    for seed in range(5):
        options = {"duplicates": "group", "method": "random", "seed": seed}
        plain, joined = (
            wdes.split(root, 3, **options),
            wdes.split(root, 3, groups=groups, **options),
        )
        assert plain.assignment["a"] == plain.assignment["twin"] and set(plain.sizes) == {4, 5}
        assert joined.assignment[["a", "b", "twin"]].nunique() == 1
        assert wdes.audit(root, plain).look_alikes == []


def test_an_audit_fails_on_a_copy_and_shows_it(root, cli):
    add(root, "<b>twin", photo(0), samples.mask(14))
    split = {"train": list("abcdefghi"), "test": ["j", "k", "l", "<b>twin"]}
    samples.write(root.parent / "s.json", split)
    status, out, _ = cli("audit", root, "s.json", "--strict", "--json", "--report", "r.html")
    found = json.loads(out)
    assert (status, found["look_alikes"], found["look_alike_share"]) == (
        1,
        [["<b>twin", "a"]],
        0.25,
    )
    page = (root.parent / "r.html").read_text()
    assert "data:image/jpeg" in page and "&lt;b&gt;twin (test)" in page and "<b>" not in page
    passed = wdes.audit(root, split, duplicates="off")
    assert passed.ok and passed.look_alikes is None and "photos" not in passed.verdict
    assert "13 photos" in wdes.audit(root, {"0": ["a", "<b>twin"], "1": ["b"]}).verdict


def test_roboflow_copies_are_known_by_name():
    ids = [f"{name}_jpg.rf.{n}f" for name in "abcd" for n in range(2)]
    data = wdes.from_counts(np.ones((8, 2), int), ids=ids)
    with pytest.raises(wdes.WdesError, match="look-alike"):
        wdes.audit(data, ["train", "test"] * 4, strict=True)
    assert wdes.audit(data, ["train"] * 4 + ["test"] * 4).ok


def test_a_long_check_is_skipped_aloud_unless_asked_for(root, monkeypatch):
    monkeypatch.setattr(checking, "MOST_PHOTOS", 5)
    with pytest.warns(wdes.WdesWarning, match="would take long"):
        result = wdes.split(root, 2, **QUICK)
    assert "Compared 12 photos" in repr(wdes.split(root, 2, duplicates="warn", **QUICK))
    assert wdes.audit(root, result, strict=True).look_alikes == []


def test_the_command_writes_groups_from_photos_elsewhere(root, cli):
    shutil.move(root / "images", root.parent / "far")
    shutil.copy(root.parent / "far/a.jpg", root.parent / "far/b.jpg")
    words = ("duplicates", root, "--images", "far", "--out", "g.csv", "--report", "g.html")
    assert cli(*words)[0] == 0
    assert pd.read_csv("g.csv")["group"].tolist() == list("aacdefghijkl")
    assert (root.parent / "g.html").read_text().count("data:image/jpeg") == 2


def test_embeddings_stand_in_for_photos(data):
    vectors = np.random.default_rng(0).normal(size=(60, 32))
    vectors[7] = 3 * vectors[2]
    assert wdes.find_duplicates(data, embeddings=vectors)["group"].nunique() == 59
    for bad, cause in ((vectors[1:], "shape"), (vectors * np.nan, "NaN")):
        with pytest.raises(wdes.WdesError, match=cause):
            wdes.split(data, duplicates="group", embeddings=bad)


def test_bad_photos_are_all_named_and_stop_only_a_check_that_was_asked_for(root, data):
    for name in "ak":
        (root / f"images/{name}.jpg").write_bytes(b"no picture")
    with pytest.raises(wdes.WdesError, match=r"(?s)2 photos.*a\.jpg.*k\.jpg"):
        wdes.split(root, duplicates="group")
    with pytest.warns(wdes.WdesWarning, match="2 cannot be read"):
        wdes.split(root, 2, **QUICK)
    with pytest.raises(wdes.WdesError, match="no photos"):
        wdes.split(data, duplicates="group")


def advice(data, folds=2):
    return " ".join(wdes.split(data, folds, **QUICK).warnings)


@pytest.mark.parametrize("alike", [True, False])
def test_a_grouping_is_suggested_only_if_its_photos_look_alike(tmp_path, alike):
    for n in range(36):
        picture = Image.blend(photo(100 + n // 6), photo(n), 0.4) if alike else photo(n)
        add(tmp_path, f"s{n // 6}_{n}", picture, np.roll(samples.mask(n % 12), n // 12, axis=0))
    assert ("--group-pattern" in advice(tmp_path)) == alike


def test_folders_of_diagnoses_are_to_be_balanced():
    ids = [f"{kind}/{n}" for kind in ("benign", "malignant", "normal") for n in range(10)]
    data = wdes.from_counts([[50, 0 if "normal" in name else 9] for name in ids], ids=ids)
    assert "--balance folder" in advice(data) and "--group" not in advice(data)
    result = wdes.split(data, 5, balance="folder", seed=0)
    assert not result.warnings
    assert (pd.crosstab(result.assignment, data.index.str[0]) == 2).all(axis=None)


def test_too_few_videos_point_to_a_sequence_that_works():
    data = wdes.from_counts(np.ones((60, 2), int), ids=[f"v{n // 20}_{n:03}" for n in range(60)])
    assert "parts of about 33%, 33%, 33%" in advice(data, 3)
    assert "--group-pattern" not in (text := advice(data, 5))
    assert not wdes.split(data, 5, sequence=text.split('"')[1], **QUICK).warnings
