"""Near-duplicate photos in splits and audits, on synthetic photos."""

import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from wdes_research.data.exact import write_table
from wdes_research.leakage.lookalikes import comparison
from wdes_research.leakage.lookalikes.decoders import voxel_digest

QUICK = {"method": "random", "seed": 0}


def photo(seed):
    coarse = np.random.default_rng(seed).integers(256, size=(18, 24, 3), dtype=np.uint8)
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
    "stretched": lambda own: own.resize((100, 160)),
    "cropped, mirrored and letterboxed": lambda own: ImageOps.pad(
        ImageOps.mirror(own.crop((0, 0, 120, 90))), (200, 200), color=(114, 114, 114)
    ),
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
    with pytest.warns(wdes.WdesWarning, match="leaks.*leave out --duplicates warn"):
        wdes.split(root, 2, pin={"a": 0, "twin": 1}, duplicates="warn", **QUICK)
    assert not wdes.split(root, 2, pin={"a": 0, "twin": 1}, duplicates="off", **QUICK).warnings
    groups = {name: name for name in "abcdefghijkl"} | {"twin": "b"}
    for seed in range(5):
        options = {"method": "random", "seed": seed}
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


def test_a_second_call_compares_nothing_and_a_changed_photo_is_seen(root, monkeypatch):
    assert "No leak was found among 12 photos" in repr(wdes.split(root, 2, **QUICK))
    with monkeypatch.context() as patched:
        patched.setattr(comparison, "features_of", lambda *_: pytest.fail("it compared again"))
        assert wdes.audit(root, np.arange(12) % 2).look_alikes == []
    add(root, "b", photo(0), samples.mask(1))
    assert wdes.audit(root, np.arange(12) % 2).look_alikes == [["a", "b"]]


def test_the_sets_are_the_same_on_any_number_of_cores_and_in_any_order(root):
    for n, change in enumerate(CHANGES.values()):
        add(root, f"z{n}", change(photo(n % 4)))
    data = wdes.load(root)
    one = wdes.find_duplicates(data, jobs=1, cache=False)
    other = wdes.find_duplicates(data.subset(np.arange(len(data))[::-1]), jobs=3, cache=False)
    assert one.equals(other[::-1].reset_index(drop=True)) and one["group"].nunique() == 12


def save_bands(path, grey):
    tifffile.imwrite(path, np.stack([grey.astype("f4") * k for k in range(1, 7)]), planarconfig=2)


SAVERS = {
    "bands.tif": save_bands,
    "deep.png": lambda path, grey: cv2.imwrite(str(path), np.dstack([grey.astype("u2")] * 3)),
    "holes.tif": lambda path, grey: tifffile.imwrite(
        path, np.where(np.eye(120, 160), np.nan, grey)
    ),
    "void.tif": lambda path, grey: tifffile.imwrite(
        path, np.pad(grey.astype("i2"), 20, constant_values=-9999)
    ),
    "array.npy": np.save,
    "plain.pgm": lambda path, grey: Image.fromarray(grey).save(path),
    "wavelet.jp2": lambda path, grey: Image.fromarray(grey).save(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_copy_in_any_format_is_compared_as_it_is_shown(root, name):
    for stem, n in (("twin", 3), ("stranger", 50)):
        write_mask(root / f"masks/{stem}.png", samples.mask(14))
        SAVERS[name](root / f"images/{stem}{name[-4:]}", np.asarray(photo(n).convert("L")))
    found = wdes.find_duplicates(root)
    assert found[found["id"] != found["group"]].to_numpy().tolist() == [["twin", "d"]]


@given(st.permutations(range(3)), st.sets(st.integers(0, 2)), st.sampled_from(["i2", "f4", "f8"]))
def test_voxels_are_equal_in_any_type_order_and_direction(axes, flips, kind):
    voxels = np.random.default_rng(0).integers(-9, 9, (4, 5, 6))
    twin = np.flip(voxels.transpose(axes), tuple(flips)).astype(kind)
    assert voxel_digest(twin) == voxel_digest(voxels) != voxel_digest(np.roll(voxels, 1, 2))


@pytest.mark.parametrize("shared", ["caption", "frame", "disc"])
def test_what_all_photos_share_makes_no_copies(tmp_path, shared):
    y, x = np.mgrid[-60:60, -80:80]
    inside = {"caption": y > -35, "frame": np.maximum(abs(x) - 20, abs(y)) < 50}
    inside["disc"] = np.hypot(x, y) < 55
    around = np.asarray(photo(99)) * (shared != "disc") + 5
    for n in range(12):
        pixels = np.where(inside[shared][..., None], np.asarray(photo(n)) // 2 + 100, around)
        add(tmp_path, "abcdefghijkl"[n], Image.fromarray(pixels.astype(np.uint8)))
    assert wdes.find_duplicates(tmp_path)["group"].is_unique


def test_a_static_camera_is_never_cut_like_a_chain(tmp_path):
    for n in range(60):
        frame = np.array(photo(0))
        frame[40:70, 2 * n : 2 * n + 30] = 4 * n
        add(tmp_path, f"{n}", Image.fromarray(frame), np.roll(samples.mask(n % 12), n // 12, 0))
    with pytest.raises(wdes.WdesError, match=r"cannot fill|no training image"):
        wdes.split(tmp_path, 5, **QUICK)


@pytest.mark.parametrize("name", ["e.csv", "e.xlsx", "e.parquet"])
def test_embeddings_may_be_a_table_in_any_order(data, tmp_path, name):
    vectors = np.random.default_rng(0).normal(size=(60, 16))
    vectors[7] = vectors[2]
    write_table(
        tmp_path / name, pd.DataFrame(vectors, data.index).rename(columns=str)[::-1].reset_index()
    )
    groups = wdes.find_duplicates(data, embeddings=tmp_path / name)["group"]
    assert groups.nunique() == 59 and groups[7] == data.ids[2]


def test_the_report_of_a_split_shows_the_least_certain_set_first(root, tmp_path):
    add(root, "exact", photo(0), samples.mask(13))
    add(root, "tilted", photo(1).rotate(10, Image.BILINEAR).reduce(2), samples.mask(14))
    wdes.split(root, 2, report=tmp_path / "r.html", **QUICK)
    page = (tmp_path / "r.html").read_text()
    assert (
        page.index("No leak")
        < page.index("By LWD")
        < page.index("tilted (")
        < page.index("exact (")
    )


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


def test_bad_photos_are_all_named_and_stop_the_run(root, data):
    for name in "ak":
        (root / f"images/{name}.jpg").write_bytes(b"no picture")
    for call in (wdes.split, wdes.find_duplicates, lambda d: wdes.audit(d, np.arange(12) % 2)):
        with pytest.raises(wdes.WdesError, match=r"(?s)2 photos.*--duplicates off.*a\.jpg.*k\.jpg"):
            call(root)
    assert wdes.split(root, 2, duplicates="off", **QUICK).sizes.sum() == 12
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
