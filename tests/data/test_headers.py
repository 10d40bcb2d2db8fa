"""Where a file's header or a format's own loader says what the data mean, that decides."""

import json
import os
from pathlib import Path

import nrrd
import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image
from scipy.io import savemat

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from tests.samples import mask, write
from wdes_research.data.pixels import tiffs

ROW = {"0": 392, "1": 8}
PHOTO = np.full((20, 20, 3), 90, np.uint8)


def row(source, **options):
    return wdes.load(source, cache=False, **options).to_frame().iloc[0].to_dict()


def test_matlab_masks_beside_tags_and_names(tmp_path):
    for n in range(3):
        for folder, content in (
            ("pixel-level", {"groundtruth": mask(n)}),
            ("image-level", {"tags": [[1, 2]]}),
        ):
            (tmp_path / "annotations" / folder).mkdir(parents=True, exist_ok=True)
            savemat(tmp_path / f"annotations/{folder}/{n + 5 * ('tags' in content)}.mat", content)
        write_mask(tmp_path / f"photos/{n}.jpg", PHOTO)
    savemat(tmp_path / "label_list.mat", {"label_list": np.array(["null", "bag"], object)})
    data = wdes.load(tmp_path)
    assert data.classes == ("null", "bag") and data.counts[:, 1].tolist() == [8, 12, 16]


def test_matlab_structs_hdf5_and_files_on_the_side(tmp_path):
    import h5py

    savemat(tmp_path / "a.mat", {"GTcls": {"Segmentation": mask(0), "Other": mask(3)}})
    assert row(tmp_path) == ROW and row(tmp_path, key="GTcls.Other")["1"] == 20
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["mask"] = mask(0).T
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert row(tmp_path) == ROW
    write_mask(tmp_path / "b.png", mask(0))
    assert wdes.load(tmp_path).ids == ("b",)


@pytest.mark.parametrize("suffix", [".mha", ".mhd"])
def test_metaimage_with_its_spacing(tmp_path, suffix):
    import SimpleITK as itk

    def save(name, n, step):
        image = itk.GetImageFromArray(mask(n).reshape(4, 10, 10))
        image.SetSpacing([1, 1, step])
        itk.WriteImage(image, str(tmp_path / f"{name}{suffix}"))

    save("a", 0, 1), save("b", 0, 3)
    assert wdes.load(tmp_path).counts[:, 1].tolist() == [8, 24]
    if suffix == ".mhd":  # the cache watches the data file too
        (tmp_path / "a.raw").write_bytes(mask(1).tobytes())
        assert wdes.load(tmp_path).counts[0, 1] == 12


def test_tiff_axes_pyramids_and_masks(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([mask(3), mask(0)]), imagej=True, metadata={"axes": "CYX"})
    assert row(path.parent, channel=1) == ROW
    with pytest.raises(wdes.WdesError, match="--channel"):
        row(path.parent)
    tifffile.imwrite(path, np.stack([mask(3), mask(0)]), imagej=True, metadata={"axes": "ZYX"})
    assert row(path.parent)["1"] == 28
    with tifffile.TiffWriter(path) as file:
        for step in (1, 2, 4):
            file.write(mask(0)[::step, ::step], metadata=None)
        file.write(np.arange(400).reshape(20, 20) < 100, photometric="mask", subfiletype=4)
    assert row(path.parent) == {"0": 98, "1": 2, "void": 300}


@pytest.mark.parametrize("white_is_zero", [False, True])
@pytest.mark.parametrize("kind", [bool, np.uint8, np.int16, np.float32])
def test_a_tiff_counts_the_same_with_and_without_codecs(tmp_path, monkeypatch, kind, white_is_zero):
    photometric = "miniswhite" if white_is_zero and kind in (bool, np.uint8) else "minisblack"
    tifffile.imwrite(
        tmp_path / "a.tif", mask(0).astype(kind), compression="zlib", photometric=photometric
    )
    assert row(tmp_path) == ROW
    monkeypatch.setattr(tiffs, "can_decode", lambda page: False)
    assert row(tmp_path) == ROW


def test_tiffs_that_disagree_on_white_stop_the_run(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", mask(0) > 0, photometric="minisblack")
    tifffile.imwrite(tmp_path / "b.tif", mask(0) == 0, photometric="miniswhite")
    with pytest.raises(wdes.WdesError, match="--channel colour"):
        wdes.load(tmp_path)
    assert wdes.load(tmp_path, channel="colour").counts.tolist() == [[392, 8]] * 2


@pytest.mark.parametrize("axis", [0, 2])
def test_nrrd_kinds_units_and_names(tmp_path, axis):
    kinds = ["domain", "domain"]
    kinds.insert(axis, "list")
    nrrd.write(str(tmp_path / "a.nrrd"), np.stack([1 - mask(0), mask(0)], axis), {"kinds": kinds})
    assert row(tmp_path) == ROW
    for name, step, unit in (("a", 10, "mm"), ("b", 1, "cm")):
        header = {
            "space dimension": 2,
            "space directions": step * np.eye(2),
            "space units": [unit] * 2,
        }
        nrrd.write(str(tmp_path / f"{name}.nrrd"), mask(0), header | {"Segment0_Name": "@@@"})
        path = tmp_path / f"{name}.nrrd"
        path.write_bytes(path.read_bytes().replace(b"@@@", "Läsion".encode(), 1))
    assert wdes.load(tmp_path).to_frame().to_dict("list") == {"Läsion": [8, 8]}


@pytest.mark.parametrize("values", [[0, 0.98, 2.03], [0, 1, 2]])
def test_snapping_keeps_neighbouring_labels_apart(tmp_path, values):
    np.save(tmp_path / "a.npy", np.array(values)[mask(0) + mask(1)])
    assert row(tmp_path, snap=True) == {"0": 388, "1": 4, "2": 8}


def test_palettes_and_class_files_that_speak_of_colours(tmp_path):
    write(tmp_path / "v/labelmap.txt", "background:0,0,0::\ndefect:255,255,255::")
    write_mask(tmp_path / "v/SegmentationClass/a.png", mask(0, 255))
    assert row(tmp_path / "v") == {"background": 392, "defect": 8}
    for name, colour in (("a", [255, 0, 0]), ("b", [0, 0, 255])):
        image = Image.fromarray(mask(0)).convert("P")
        image.putpalette([0, 0, 0, *colour])
        image.save(tmp_path / f"v/SegmentationClass/{name}.png")
    with pytest.raises(wdes.WdesError, match="different palettes"):
        wdes.load(tmp_path / "v", classes="none")


def test_augmented_voc_through_to_its_lists(tmp_path):
    root = samples.lay_out(tmp_path / "d", "SegmentationClassAug/{n}.png", "JPEGImages/{n}.jpg")
    write_mask(root / "SegmentationClass/00.png", mask(5))
    data, split = wdes.load(root), ["train"] * 9 + ["val"] * 3
    assert len(data) == 12 and data.counts[0, 1] == 28
    wdes.export(data, split, to="voc", out=tmp_path / "out")
    assert len((tmp_path / "out/ImageSets/Segmentation/aug.txt").read_text().split()) == 8
    assert wdes.audit(data, tmp_path / "out").assignment.tolist() == split


def test_a_yaml_of_ids_is_a_split(tmp_path):
    write(tmp_path / "s.yaml", "train: [0, 1]\ntest: [2]")
    data = wdes.from_counts(np.ones((3, 2), int))
    assert wdes.audit(data, tmp_path / "s.yaml").sizes.to_dict() == {"train": 2, "test": 1}


def ultralytics(root):
    """Two roots, a list, a part that is left out, and files that are no photos."""
    for place in ("a/images/train", "b/images/train", "a/images/val", "a/images/rejected"):
        for suffix in ("jpg", "jp2", "npy"):
            photo = root / place / f"{place.replace('/', '')}{suffix}.{suffix}"
            write_mask(photo, PHOTO)
            write(
                Path(str(photo.with_suffix(".txt")).replace("/images/", "/labels/")),
                "0 .5 .5 .2 .2 .1 .1",
            )
    write(root / "a/val.txt", "./images/val/aimagesvaljpg.jpg")
    keys = "train: [images/train, ../b/images/train]\nvalidation: val.txt\ntest: null\nnc: 1"
    write(root / "data.yaml", f"path: {root / 'a'}\n{keys}\nkpt_shape: [1, 2]")
    return root / "data.yaml"


def photos(data):
    return sorted(
        os.path.realpath(path) for item in data.origin.layout.items for path in item.images
    )


def test_ultralytics_keys_and_paths(tmp_path):
    data = wdes.load(ultralytics(tmp_path))
    assert data.counts.tolist() == [[384, 16]] * 5
    audit = wdes.audit(data)
    wdes.export(data, audit.assignment, to="yolo", out=tmp_path / "out")
    assert audit.sizes.to_dict() == {"train": 4, "val": 1}
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["kpt_shape"] == [1, 2]
    assert photos(wdes.load(tmp_path / "out/data.yaml")) == photos(data)


def test_ultralytics_masks_with_a_mapping(tmp_path):
    samples.lay_out(tmp_path, "gt/{part}/{n}.png", "images/{part}/{n}.jpg")
    keys = "masks_dir: gt\nnames: [a, b]\nlabel_mapping: {0: ignore_label, 1: 0}"
    write(tmp_path / "d.yaml", f"train: images/train\nval: images/val\n{keys}")
    assert row(tmp_path) == {"a": 8, "void": 392}


def nnunet(root):
    cases = {}
    for n in range(4):
        for folder in ("scans", "truth"):
            (root / folder).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(root / f"{folder}/{n}.tif", np.stack([mask(0)] * 3), photometric="rgb")
        write(root / f"truth/{n}.json", {"spacing": [1 + n, 1, 1]})
        cases[f"P{n}"] = {"images": [f"scans/{n}.tif"], "label": f"truth/{n}.tif"}
    labels = {"background": 0, "7": 1}
    write(root / "dataset.json", {"labels": labels, "file_ending": ".tif", "dataset": cases})
    return root


def test_nnunets_own_list_of_cases(tmp_path):
    data = wdes.load(nnunet(tmp_path / "d"))
    assert data.to_frame()["7"].to_dict() == {"P0": 24, "P1": 48, "P2": 72, "P3": 96}
    wdes.export(data, [0, 1, 0, 1], to="nnunet", out=tmp_path / "out")
    assert json.loads((tmp_path / "out/splits_final.json").read_text())[0]["val"] == ["P0", "P2"]


def test_coco_files_are_joined_by_their_categories_names(tmp_path):
    root = samples.roboflow_coco(tmp_path / "d")
    content = samples.coco_content(range(8, 12))
    content["categories"] = [{"id": 3, "name": "dust"}, {"id": 4, "name": "hair"}]
    for image in content["images"]:  # as in LVIS
        image["coco_url"] = "http://example.org/val/" + image.pop("file_name")
    write(root / "valid/_annotations.coco.json", content)
    data = wdes.load(root)
    wdes.export(data, ["train"] * 11 + ["val"], to="coco", out=tmp_path / "out")
    assert wdes.load(tmp_path / "out/train.json").counts.tolist() == data.counts[:11].tolist()


def test_mmseg_lists_hold_the_name_that_photo_and_mask_share(tmp_path):
    root = samples.lay_out(tmp_path / "d", "annotations/{n}_1stHO.png", "images/{n}.png")
    wdes.export(root, ["train"] * 11 + ["val"], to="mmseg", out=tmp_path / "out")
    assert (tmp_path / "out/val.txt").read_text() == "11\n"
