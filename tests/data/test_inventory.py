import gc
import zipfile

import numpy as np
import pytest

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask

MAKERS = [samples.voc, samples.nnunet, samples.roboflow, samples.per_class, samples.yolo]
MAKERS += [samples.coco, samples.labelme, samples.cityscapes, samples.ade20k]
NOISE = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder.parent))
    return path


@pytest.mark.parametrize("make", MAKERS)
def test_every_file_has_one_row(tmp_path, make):
    root = make(tmp_path / "d")
    for junk in (".DS_Store", "README.md", "notes/x.bin"):
        samples.write(root / junk, "junk")
    data = wdes.load(root)
    rows = data.explain().set_index("file")
    assert sorted(rows.index) == sorted(
        f.relative_to(root).as_posix() for f in root.rglob("*") if f.is_file()
    )
    labels = sum(len(item.labels) for item in data.origin.layout.items)
    assert (rows["role"] == "label").sum() == labels and rows["role"][".DS_Store"] == "passed over"


def test_the_command_explains_without_writing(tmp_path, cli):
    status, out, _ = cli("count", samples.roboflow(tmp_path / "d"), "--explain")
    assert status == 0 and "25 files (photo: 12, label: 12, class names: 1)" in out


@pytest.mark.parametrize("extra", ["labels_v2/00.xyz", "more/classes.yaml", "x/00_mask.dat"])
def test_what_looks_like_labels_and_is_not_used_is_reported(tmp_path, extra):
    samples.write(samples.lay_out(tmp_path, "masks/{n}.png") / extra, "?")
    with pytest.warns(wdes.WdesWarning, match=f"were not used: {extra.partition('/')[0]}/"):
        assert len(wdes.load(tmp_path)) == 12


def test_labels_that_cannot_be_read_stop_the_run_if_an_image_would_be_lost(tmp_path):
    samples.lay_out(tmp_path, "masks/{n}.png", "images/{n}.jpg")
    (tmp_path / "masks/03.png").rename(tmp_path / "masks/03.roi")
    with pytest.raises(wdes.WdesError, match=r"cannot be read: \.roi.*--masks '\*\.png'"):
        wdes.load(tmp_path)
    assert len(wdes.load(tmp_path, masks="*.png")) == 11


def test_class_files_that_disagree_stop_the_run_at_any_depth(tmp_path):
    samples.write(samples.lay_out(tmp_path, "masks/{n}.png") / "classes.txt", "void\ncell")
    samples.write(tmp_path / "masks/classes.txt", "void\ndust")
    with pytest.raises(wdes.WdesError, match="name the classes differently"):
        wdes.load(tmp_path)


@pytest.mark.parametrize("patterns", [("a/{n}.png",), ("a/Imgs/{n}.png", "a/Imgs/{n}.jpg")])
def test_an_illustration_above_the_masks_is_no_image(tmp_path, patterns):
    write_mask(samples.lay_out(tmp_path, *patterns) / "overview.png", NOISE)
    assert len(wdes.load(tmp_path)) == 12


def test_photos_are_never_offered_as_masks(tmp_path):
    for name in "ab":
        write_mask(tmp_path / f"images/{name}.png", NOISE)
    with pytest.raises(wdes.WdesError, match="look like photos") as refusal:
        wdes.load(tmp_path)
    assert "snap" not in str(refusal.value)


@pytest.mark.parametrize("make", MAKERS)
def test_a_zip_reads_as_its_folder_and_leaves_nothing(tmp_path, make):
    folder = make(tmp_path / "d")
    data = wdes.load(zipped(folder, tmp_path / "d.zip"))
    assert data.hash == wdes.load(folder).hash
    unpacked = data.origin.layout.archive.folder
    del data
    gc.collect()
    assert not unpacked.parent.exists()


def test_exports_of_a_zip_do_not_point_into_the_temporary_folder(tmp_path):
    archive = zipped(samples.yolo(tmp_path / "d"), tmp_path / "d.zip")
    split = ["train"] * 9 + ["val"] * 3
    written = wdes.export(archive, split, to="folders", out=tmp_path / "out")
    assert len(written) == 24 and not any(path.is_symlink() for path in written)
    with pytest.raises(wdes.WdesError, match="Unpack it"):
        wdes.export(archive, split, to="yolo", out=tmp_path / "yolo")
    with pytest.raises(wdes.WdesError, match="input"):
        wdes.load(archive).save(archive)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("../a.png", {}, "outside its folder"),
        ("/a.png", {}, "outside its folder"),
        ("a.png", {"max_archive_mb": 1}, "--max-archive-mb"),
        ("a.png", {"max_pixels": 10}, "--max-pixels"),
        ("a.json", {"max_annotation_mb": 1}, "--max-annotation-mb"),
        ("m/a.png", {}, r"d\.zip/m/a\.png: it cannot be decoded"),
    ],
)
def test_a_bad_zip_is_refused_by_name(tmp_path, name, options, message):
    with zipfile.ZipFile(tmp_path / "d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), bytes(3_000_000))
    with pytest.raises(wdes.WdesError, match=message):
        wdes.load(tmp_path / "d.zip", **options)
