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
        (samples.per_class, "cell", "one binary file a class"),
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
    assert detected == "COCO" or all(item.images for item in data._layout.items)


def test_cityscapes_has_cities_train_ids_and_no_blind_test_masks(tmp_path):
    samples.cityscapes(tmp_path)
    write_mask(tmp_path / "gtFine/val/ulm/ulm_11_gtFine_labelIds.png", samples.mask(11, 26))
    write_mask(tmp_path / "gtFine/test/kiel/kiel_00_gtFine_labelIds.png", samples.mask(0))
    data = wdes.load(tmp_path)
    assert data.classes == ("unlabeled", "ego vehicle", "car") and "bonn/bonn_00" in data.ids
    assert data.metadata["group"].value_counts().to_dict() == {"bonn": 6, "ulm": 6}
    assert wdes.load(tmp_path, train_ids=True).classes == ("car",)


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
    assert [str(warning.message)[-7:] for warning in caught] == ["03.jpg.", "05.png."]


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
