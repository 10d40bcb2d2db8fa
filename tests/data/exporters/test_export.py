import json
import os

import pandas as pd
import pytest
import yaml
from pycocotools.coco import COCO

import wdes_research as wdes
from tests import samples

PARTS = [{"folds": 3}, {"ratios": "train=4,val=1,test=1"}, {"folds": 3, "test": 0.25}]
CASES = [
    *[(samples.nnunet, to) for to in ("nnunet", "monai", "folders")],
    *[(samples.cityscapes, to) for to in ("mmseg", "nnunet", "folders")],
    *[(samples.roboflow, to) for to in ("mmseg", "monai", "folders")],
    *[(samples.yolo, to) for to in ("yolo", "folders")],
    *[(samples.per_class, to) for to in ("monai", "folders")],
    (samples.voc, "voc"),
    (samples.labelme, "folders"),
    (samples.coco, "coco"),
    (samples.roboflow_coco, "coco"),
]
consumers = pytest.mark.skipif(not os.environ.get("WDES_CONSUMERS"), reason="set WDES_CONSUMERS=1")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def exported(tmp_path, make, to, **parts):
    source = make(tmp_path / "source")
    result = wdes.split(source, **parts, method="random", seed=0)
    wdes.export(source, result, to=to, out=tmp_path / "out")
    return result, tmp_path / "out"


@pytest.mark.parametrize(("make", "to"), CASES)
@pytest.mark.parametrize("parts", PARTS)
def test_an_audit_reads_each_export_back_to_the_same_split(tmp_path, make, to, parts):
    before = snapshot(make(tmp_path / "source"))
    result = wdes.split(tmp_path / "source", **parts, method="random", seed=0, groups="none")
    wdes.export(tmp_path / "source", result, to=to, out=tmp_path / "out")
    audit = wdes.audit(tmp_path / "source", tmp_path / "out")
    assert audit.assignment.to_dict() == result.assignment.to_dict()
    assert not (audit.unknown or audit.repeated) and snapshot(tmp_path / "source") == before


@pytest.mark.parametrize("make", [samples.roboflow, samples.yolo, samples.per_class])
def test_exported_folders_are_a_dataset_with_that_split(tmp_path, make):
    result, out = exported(tmp_path, make, "folders", ratios="train=2,val=1")
    assert wdes.audit(out).assignment.to_dict() == result.assignment.to_dict()


def test_nnunet_gets_case_names_and_no_test_case(tmp_path):
    with pytest.warns(wdes.WdesWarning, match="imagesTr"):
        result, out = exported(tmp_path, samples.nnunet, "nnunet", folds=3, test=0.25)
    ids = result.assignment.index
    expected = [
        {"train": list(ids[train]), "val": list(ids[val])} for train, val in result.splits()
    ]
    assert json.loads((out / "splits_final.json").read_text()) == (2 * expected)[:5]
    assert (out / "test.txt").read_text().split() == list(ids[result.indices("test")])


@pytest.mark.parametrize(
    ("make", "to", "listed", "image", "label"),
    [
        (
            samples.cityscapes,
            "mmseg",
            "val.txt",
            "leftImg8bit/{}_leftImg8bit.png",
            "gtFine/{}_gtFine_labelIds.png",
        ),
        (samples.roboflow, "mmseg", "val.txt", "{}.jpg", "{}_mask.png"),
        (
            samples.voc,
            "voc",
            "ImageSets/Segmentation/trainval.txt",
            "VOC2012/JPEGImages/{}.jpg",
            "VOC2012/SegmentationClass/{}.png",
        ),
    ],
)
def test_a_line_between_a_folder_and_a_suffix_is_a_file(tmp_path, make, to, listed, image, label):
    _, out = exported(tmp_path, make, to, ratios="train=1,val=1")
    lines = (out / listed).read_text().splitlines()
    assert len(lines) == (12 if to == "voc" else 6)
    assert all(
        (tmp_path / "source" / form.format(line)).is_file()
        for line in lines
        for form in (image, label)
    )


def test_nnunet_cases_lack_a_mask_suffix(tmp_path):
    brats = samples.lay_out(tmp_path, "{n}_seg.nii.gz", "{n}_t1.nii.gz")
    (written,) = wdes.export(brats, [0, 1] * 6, to="nnunet", out=tmp_path / "out")
    assert json.loads(written.read_text())[0]["val"][:2] == ["00", "02"]


def test_yolo_keeps_the_sources_class_numbers(tmp_path):
    _, out = exported(tmp_path, samples.yolo, "yolo", folds=3)
    assert yaml.safe_load((out / "fold1/data.yaml").read_text())["names"] == {0: "no", 1: "cell"}
    assert wdes.audit(tmp_path / "source", out / "fold1/data.yaml").sizes.to_dict() == {
        "train": 8,
        "val": 4,
    }
    assert wdes.audit(tmp_path / "source", tmp_path / "source/data.yaml").sizes.tolist() == [8, 4]


@pytest.mark.parametrize("make", [samples.coco, samples.roboflow_coco])
def test_coco_parts_load_in_pycocotools(tmp_path, make):
    result, out = exported(tmp_path, make, "coco", ratios="train=2,val=1")
    part, whole = COCO(out / "train.json"), samples.coco_content()
    assert all(part.dataset[key] == whole[key] for key in ("info", "licenses", "categories"))
    areas = {
        part.imgs[a["image_id"]]["file_name"][-6:-4]: part.annToRLE(a) for a in part.anns.values()
    }
    assert sorted(areas) == list(result.assignment.index[result.indices("train")])
    assert make is not samples.coco or all(image in whole["images"] for image in part.imgs.values())


def test_force_is_needed_and_leaves_nothing_stale(cli, tmp_path):
    samples.roboflow(tmp_path / "source")
    for name, folds in (("four.csv", 4), ("two.csv", 2)):
        wdes.split("source", folds, method="random", seed=0, out=name)
    words = ("--to", "folders", "--out", "out", "--copy")
    assert cli("export", "source", "four.csv", *words)[0] == 0
    samples.write(tmp_path / "out/notes.md", "mine")
    before = snapshot(tmp_path)
    status, _, errors = cli("export", "source", "two.csv", *words)
    assert status == 2 and "--force" in errors and snapshot(tmp_path) == before
    assert cli("export", "source", "two.csv", *words, "--force")[0] == 0
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [
        "fold0",
        "fold1",
        "notes.md",
    ]
    assert wdes.audit("source", "out").sizes.tolist() == [6, 6]


@pytest.mark.parametrize("part", ["../up", "/abs", "a/b", "..", "a\\b", "C:x"])
def test_no_part_name_leads_out_of_the_folder(tmp_path, data, part):
    with pytest.raises(wdes.WdesError, match="cannot name a file"):
        wdes.export(data, ["train", part] * 30, to="mmseg", out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_source_and_what_links_lead_to_are_safe_even_by_force(tmp_path):
    source, out = samples.voc(tmp_path / "source"), tmp_path / "out"
    samples.write(source / "VOC2012/ImageSets/Segmentation/train.txt", "official")
    out.mkdir()
    (out / "ImageSets").symlink_to(source / "VOC2012/ImageSets")
    (out / "train.txt").symlink_to(source / "VOC2012/ImageSets/Segmentation/train.txt")
    before, split = snapshot(source), ["train", "val"] * 6
    for to, folder, message in (
        ("voc", out, "outside"),
        ("voc", source / "VOC2012", "input"),
        ("folders", source / "x", "in the source"),
    ):
        with pytest.raises(wdes.WdesError, match=message):
            wdes.export(source, split, to=to, out=folder, force=True)
    wdes.export(source, split, to="mmseg", out=out, force=True)
    assert snapshot(source) == before


@pytest.mark.parametrize(
    ("to", "split", "message"),
    [
        ("yolo", [0, 1] * 30, "not a count table"),
        ("nnunet", ["train", "test"] * 30, "validation set"),
        ("voc", ["a", "b"] * 30, "knows train, val and test"),
        ("mmseg", pd.Series({"other": 0}), "lacks"),
        ("nnunett", [0, 1] * 30, "Did you mean 'nnunet'"),
    ],
)
def test_an_impossible_export_is_refused(tmp_path, data, to, split, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.export(data, split, to=to, out=tmp_path / "out")


@consumers
@pytest.mark.parametrize("parts", PARTS[1:])
def test_monai_loads_its_export(tmp_path, parts):
    from monai.data import load_decathlon_datalist
    from monai.transforms import LoadImaged

    result, out = exported(tmp_path, samples.nnunet, "monai", **parts)
    training, testing = (
        load_decathlon_datalist(out / "datalist.json", True, key) for key in ("training", "testing")
    )
    assert len(testing) == result.sizes["test"]
    assert LoadImaged(["image", "label"])(training[0])["image"].shape == (2, 20, 4, 5)


@consumers
@pytest.mark.parametrize("parts", PARTS[1:])
def test_ultralytics_loads_its_export(tmp_path, parts, monkeypatch):
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    from ultralytics.data import YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda *font: None)  # it would download one
    result, out = exported(tmp_path, samples.yolo, "yolo", **parts)
    found = utils.check_det_dataset(str(next(out.rglob("data.yaml"))), autodownload=False)
    labels = YOLODataset(img_path=found["test"], data=found, task="segment", augment=False).labels
    assert [len(label["segments"]) for label in labels] == [1] * result.sizes["test"]


def test_a_yolo_export_is_a_source_whose_own_split_is_its_lists(tmp_path):
    source = samples.yolo(tmp_path / "set")
    result = wdes.split(source, ratios={"train": 1, "val": 1}, method="random", seed=0)
    wdes.export(source, result, to="yolo", out=tmp_path / "out")
    assert wdes.load(tmp_path / "out/data.yaml").hash == wdes.load(source).hash
    assert wdes.audit(tmp_path / "out").assignment.equals(result.assignment)
    # Beside the images too, where the folders still tell the old split.
    (tmp_path / "out/data.yaml").write_text(
        f"train: {tmp_path}/out/train.txt\nval: {tmp_path}/out/val.txt\nnames: [no, cell]"
    )
    (tmp_path / "out/data.yaml").replace(source / "data.yaml")
    assert wdes.audit(source / "data.yaml").assignment.equals(result.assignment)
    (tmp_path / "out/val.txt").unlink()
    with pytest.warns(wdes.WdesWarning, match="its folders are used"):
        assert wdes.audit(source / "data.yaml").sizes.tolist() == [8, 4]
