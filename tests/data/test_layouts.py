import numpy as np
import pandas as pd
import pytest

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask

AREAS = [4 * (2 + n) for n in range(samples.IMAGES)]
IDS = tuple(f"{n:02}" for n in range(samples.IMAGES))


def laid(*patterns):
    return lambda root: samples.lay_out(root, *patterns)


@pytest.mark.parametrize(
    ("make", "column", "detected"),
    [
        (samples.voc, "1", "VOC"),
        (samples.ade20k, "cell", "ADE20K"),
        (samples.nnunet, "cell", "nnU-Net"),
        (samples.roboflow, "cell", "among their photos"),
        (samples.per_class, "cell", "one binary file per class"),
        (samples.yolo, "cell", "YOLO"),
        (samples.coco, "cell", "COCO"),
        (samples.roboflow_coco, "cell", "COCO"),
        (samples.labelme, "cell", "LabelMe"),
        (laid("masks/{n}.png", "images/{n}.png"), "1", "beside an image folder"),
        (
            laid("set/{part}/labels/{n}.png", "set/{part}/images/{n}.jpg"),
            "1",
            "beside an image folder",
        ),
        (laid("segmentation-{n}.nii.gz", "volume-{n}.nii.gz"), "1", "among their photos"),
        (laid("{n}-seg.nii.gz", "{n}-t1n.nii.gz", "{n}-t2f.nii.gz"), "1", "among their photos"),
        (laid("label/{n}.png", "A/{n}.png", "B/{n}.png"), "1", "beside an image folder"),
        (laid("{n}.png", "{n}.jpg"), "1", "among their photos"),
        (laid("{n}_seg.nii.gz", "{n}_t1.nii.gz"), "1", "among their photos"),
        (laid("{n}/segmentation.nii.gz", "{n}/imaging.nii.gz"), "1", "among their photos"),
    ],
)
def test_a_layout_is_recognised_without_options(tmp_path, make, column, detected):
    make(tmp_path)
    for junk in ("Thumbs.db", ".DS_Store", "__MACOSX/masks/._00.png", "README.txt"):
        samples.write(tmp_path / junk, "junk")
    data = wdes.load(tmp_path)
    assert data.ids == IDS and data.to_frame()[column].tolist() == AREAS
    assert detected in data.notes[0]
    assert detected == "COCO" or all(item.images for item in data.origin.layout.items)


def test_cityscapes_has_cities_train_ids_and_no_blind_test_masks(tmp_path):
    samples.cityscapes(tmp_path)
    write_mask(tmp_path / "gtFine/val/ulm/ulm_11_gtFine_labelIds.png", samples.mask(11, 26))
    write_mask(tmp_path / "gtFine/test/kiel/kiel_00_gtFine_labelIds.png", samples.mask(0))
    data = wdes.load(tmp_path)
    assert data.classes == ("unlabeled", "ego vehicle", "car") and "bonn/bonn_00" in data.ids
    assert data.metadata["group"].value_counts().to_dict() == {"bonn": 6, "ulm": 6}
    assert wdes.load(tmp_path, train_ids=True).classes == ("car",)


@pytest.mark.parametrize(
    ("patterns", "glob"),
    [
        (
            ("{part}/1st_manual/{n}.gif", "{part}/mask/{n}.gif", "{part}/images/{n}.tif"),
            "*manual/*",
        ),
        (("masks/{n}.png", "masks/{n}_color.png", "images/{n}.jpg"), "masks/??.png"),
    ],
)
def test_several_masks_an_image_stop_until_one_is_picked(tmp_path, patterns, glob):
    samples.lay_out(tmp_path, *patterns)
    with pytest.raises(wdes.WdesError, match=r"--masks|--format"):
        wdes.load(tmp_path)
    assert wdes.load(tmp_path, masks=glob).to_frame()["1"].tolist() == AREAS


def test_scans_among_masks_are_refused_even_under_a_remap(tmp_path):
    write_mask(tmp_path / "a.png", samples.mask(0))
    write_mask(
        tmp_path / "b.png", np.random.default_rng(0).integers(256, size=(64, 64), dtype="u1")
    )
    with pytest.raises(wdes.WdesError, match="b look like photos"):
        wdes.load(tmp_path, remap="1-=object")


def test_photos_in_each_sequences_own_folder_are_paired(tmp_path):
    samples.lay_out(tmp_path, "{city}/labels/0.png", "{city}/left_frames/0.png")
    assert [i.images[0].parts[-3] for i in wdes.load(tmp_path).origin.layout.items] == [
        "bonn",
        "ulm",
    ]


def test_a_pin_that_a_new_file_makes_ambiguous_is_not_let_go(tmp_path):
    pins = wdes.split(
        samples.lay_out(tmp_path, "train/masks/{n}.png"), 2, method="random"
    ).assignment
    write_mask(tmp_path / "val/masks/00.png", samples.mask(0))
    with pytest.raises(wdes.WdesError, match="'00' now fits several"):
        wdes.split(tmp_path, 2, pin=pins)


def test_numbered_frames_in_folders_are_no_files_a_class(tmp_path):
    for name in ("a/0001", "a/0002", "b/0001", "b/0002"):
        write_mask(tmp_path / f"{name}.png", samples.mask(0))
    assert len(wdes.load(tmp_path)) == 4


def test_files_without_their_counterpart_are_reported(tmp_path):
    samples.lay_out(tmp_path, "masks/{n}.png", "images/{n}.jpg")
    (tmp_path / "masks/03.png").unlink()
    (tmp_path / "images/05.jpg").unlink()
    with pytest.warns(wdes.WdesWarning) as caught:
        assert len(wdes.load(tmp_path)) == 11
    assert [str(warning.message).split(": ")[-1][:6] for warning in caught] == ["03.jpg", "05.png"]


@pytest.mark.parametrize(
    ("makers", "options", "message"),
    [
        ([laid("masks/{n}.png", "labels/{n}.png")], {}, "several label folders"),
        ([laid("masks/{n}.png"), samples.coco], {}, "Choose with --format"),
        ([laid("a/labelsTr/{n}.png", "b/labelsTr/{n}.png")], {}, "several datasets"),
        ([samples.voc], {"train_ids": True}, "no use for train_ids"),
        ([samples.voc], {"format": "vok"}, "Did you mean 'voc'"),
        ([samples.voc], {"ignor": 1}, "Did you mean 'ignore'"),
    ],
)
def test_an_unclear_source_is_refused(tmp_path, makers, options, message):
    for make in makers:
        make(tmp_path)
    with pytest.raises(wdes.WdesError, match=message):
        wdes.load(tmp_path, **options)


def test_a_registered_reader_is_detected_and_its_table_checked(tmp_path):
    @wdes.register_reader("tallies", detect=lambda path: path.suffix == ".tally")
    def tallies(path):
        return pd.DataFrame(np.loadtxt(path), columns=["a", "b"])

    (path := tmp_path / "x.tally").write_text("1 2\n3 4")
    assert wdes.load(path, remap="a=b").counts.tolist() == [[3], [7]]
    path.write_text("1 2\n3 -4")
    with pytest.raises(wdes.PluginError, match=r"'tallies'.*negative"):
        wdes.load(path)


@pytest.mark.parametrize("cell", [1, [1], [1, 2], []])
def test_nnunets_ignore_label_is_void_beside_regions_too(tmp_path, cell):
    samples.put(samples.nnunet(tmp_path) / "labelsTr/00.nii.gz", samples.mask(0, label=3))
    samples.write(tmp_path / "dataset.json", {"labels": {"background": 0, "c": cell, "ignore": 3}})
    data = wdes.load(tmp_path)
    assert len(data.classes) == 2 and data.void.sum() == 8
