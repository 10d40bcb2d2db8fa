"""Exports as their trainers read them. A test of a loader runs where its trainer is installed."""

import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import wdes_research as wdes
from tests import samples
from tests.data.test_headers import nnunet, photos, ultralytics

SPLIT = ["train"] * 8 + ["val"] * 4


@pytest.fixture
def yolo(monkeypatch, tmp_path):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    utils = pytest.importorskip("ultralytics.data.utils", reason="needs Ultralytics")
    monkeypatch.setattr(utils, "check_font", lambda *_: None)  # it would download one
    return lambda path: utils.check_det_dataset(str(path), autodownload=False)


def polygons(parts, part):
    from ultralytics.data.dataset import YOLODataset

    loader = YOLODataset(parts[part], data=parts, task="segment", augment=False)
    return {
        os.path.realpath(label["im_file"]): {parts["names"][int(n)] for n in label["cls"].ravel()}
        for label in loader.labels
    }


def classes_by_photo(data, rows):
    frame = data.to_frame().drop(columns="background").iloc[rows]
    return {
        os.path.realpath(photo): set(frame.columns[counts > 0])
        for photo, counts in zip(data.paths["image"].iloc[rows], frame.to_numpy(), strict=True)
    }


def test_ultralytics_lists_the_same_photos(tmp_path, yolo):
    from ultralytics.data.base import BaseDataset

    loader, path = object.__new__(BaseDataset), ultralytics(tmp_path)
    loader.prefix, loader.fraction = "", 1.0
    theirs = [file for part in ("train", "val") for file in loader.get_img_files(yolo(path)[part])]
    assert photos(wdes.load(path)) == sorted(map(os.path.realpath, theirs))


def test_ultralytics_finds_our_classes_in_polygons(tmp_path, yolo):
    data = wdes.load(samples.yolo(tmp_path / "d"))
    wdes.export(data, np.arange(12) % 3, to="yolo", out=tmp_path / "out")
    found = polygons(yolo(tmp_path / "out/fold1/data.yaml"), "val")
    assert found == classes_by_photo(data, slice(1, None, 3))


def test_ultralytics_finds_our_classes_in_converted_coco(tmp_path, yolo):
    from ultralytics.data.converter import convert_coco

    content = samples.coco_content()
    for image in content["images"]:
        samples.put(tmp_path / "d/images" / image["file_name"], np.zeros((20, 20, 3), np.uint8))
    for annotation in content["annotations"]:
        annotation["bbox"] = [2, 4, 4, 4]
    samples.write(tmp_path / "d/annotations/all.json", content)
    data = wdes.load(tmp_path / "d")
    wdes.export(data, SPLIT, to="yolo", out=tmp_path / "out")
    convert_coco(tmp_path / "d/annotations", tmp_path / "made", use_segments=True, cls91to80=False)
    shutil.copytree(tmp_path / "made/labels/all", tmp_path / "d/labels")
    found = polygons(yolo(tmp_path / "out/data.yaml"), "val")
    assert found == classes_by_photo(data, slice(8, None))


@pytest.mark.parametrize("label", [1, 7, 255])
def test_ultralytics_counts_our_pixels_in_masks(tmp_path, yolo, label):
    from ultralytics.data.dataset import SemanticDataset

    for n in range(12):
        samples.put(tmp_path / f"d/images/{n:02}.jpg", np.zeros((20, 20, 3), np.uint8))
        samples.put(tmp_path / f"d/gt/{n:02}.png", samples.mask(n, label))
    data = wdes.load(tmp_path / "d")
    wdes.export(data, SPLIT, to="yolo", out=tmp_path / "out")
    parts = yolo(tmp_path / "out/data.yaml")
    loader = SemanticDataset(parts["val"], data=parts, augment=False)
    theirs = [np.bincount(loader.load_mask(n).ravel()).tolist() for n in range(4)]
    assert theirs == data.counts[8:].tolist()
    assert tuple(parts["names"].values()) == data.classes


def test_masks_that_ultralytics_would_not_find_are_refused(tmp_path):
    root = samples.lay_out(tmp_path / "d", "masks/{n}_mask.png", "images/{n}.jpg")
    with pytest.raises(wdes.WdesError, match="--to mmseg"):
        wdes.export(root, SPLIT, to="yolo", out=tmp_path / "out")
    assert wdes.export(root, SPLIT, to="mmseg", out=tmp_path / "out")


def test_coco_categories_keep_their_gaps_for_ultralytics(tmp_path):
    content = samples.coco_content()
    for image in content["images"]:
        samples.put(tmp_path / "d/images" / image["file_name"], np.zeros((20, 20, 3), np.uint8))
    samples.write(tmp_path / "d/all.json", content)
    wdes.export(tmp_path / "d", SPLIT, to="yolo", out=tmp_path / "out")
    names = yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"]
    assert list(names) == list(range(len(names)))
    assert all(names[category["id"] - 1] == category["name"] for category in content["categories"])


def test_nnunet_lists_the_same_cases(tmp_path):
    utils = pytest.importorskip("nnunetv2.utilities.utils", reason="needs nnU-Net")
    theirs = utils.get_filenames_of_train_images_and_targets(str(nnunet(tmp_path)))
    data = wdes.load(tmp_path)
    assert list(theirs) == list(data.ids)
    assert photos(data) == sorted(path for case in theirs.values() for path in case["images"])


@pytest.mark.parametrize("split", [SPLIT, np.arange(12) % 3, np.arange(12) % 5])
def test_each_of_nnunets_five_folds_is_one_of_ours(tmp_path, split):
    data = wdes.load(samples.nnunet(tmp_path / "d"))
    wdes.export(data, split, to="nnunet", out=tmp_path / "out")
    lists = json.loads((tmp_path / "out/splits_final.json").read_text())
    ours = data.index.groupby(np.array(split))
    assert len(lists) == 5
    assert all(any(list(ids) == each["val"] for ids in ours.values()) for each in lists)
    assert wdes.audit(data, tmp_path / "out").assignment.tolist() == list(split)
    module = pytest.importorskip("nnunetv2.training.nnUNetTrainer.nnUNetTrainer", reason="nnU-Net")
    for fold, each in enumerate(lists):
        trainer = SimpleNamespace(
            fold=fold,
            dataset_class=lambda *_, **__: SimpleNamespace(identifiers=list(data.ids)),
            preprocessed_dataset_folder=str(tmp_path / "out"),
            preprocessed_dataset_folder_base=str(tmp_path / "out"),
            folder_with_segs_from_previous_stage=None,
            print_to_log_file=print,
        )
        assert module.nnUNetTrainer.do_split(trainer) == (each["train"], each["val"])


def test_monai_reads_the_same_folds(tmp_path):
    utils = pytest.importorskip("monai.auto3dseg.utils", reason="needs MONAI")
    data = wdes.load(samples.nnunet(tmp_path / "d"))
    wdes.export(data, np.arange(12) % 3, to="monai", out=tmp_path / "out")
    held = utils.datafold_read(str(tmp_path / "out/datalist.json"), "", fold=0)[1]
    ours = photos(data.subset(np.arange(0, 12, 3)))
    assert sorted(path for case in held for path in case["image"]) == ours


def test_a_datalist_that_auto3dseg_would_split_at_random_says_so(tmp_path):
    split = ["train"] * 8 + ["test"] * 4
    with pytest.warns(wdes.WdesWarning, match="random folds"):
        wdes.export(samples.nnunet(tmp_path / "d"), split, to="monai", out=tmp_path / "out")
