import json

import numpy as np
import pytest
from pycocotools import mask as rle

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from tests.samples import write

CVAT = """<annotations><image name="a/x.jpg" width="20" height="20">
<mask label="top" rle="1, 5" left="2" top="4" width="3" height="2" z_order="1"/>
<polygon label="low" points="2,4;12,4;12,8;2,8" z_order="0"/>
<box label="low" xtl="0" ytl="0" xbr="9" ybr="9"/></image>
<image name="a/y.jpg" width="20" height="20"/></annotations>"""


def rows(source, **options):
    frame = wdes.load(source, **options).to_frame()
    return {name: {c: n for c, n in row.items() if n} for name, row in frame.iterrows()}


def test_coco_paints_in_order_and_keeps_images_without_annotations(tmp_path):
    content = samples.coco_content(range(3))
    packed = rle.encode(np.asfortranarray(samples.mask(1)))["counts"].decode()
    content["annotations"][1:] = [
        {
            "image_id": 0,
            "category_id": 9,
            "segmentation": {"size": [20, 20], "counts": [44, 3, 353]},
            "iscrowd": 1,
        },
        {"image_id": 5, "category_id": 9, "segmentation": {"size": [20, 20], "counts": packed}},
    ]
    write(tmp_path / "c.json", content)
    assert rows(tmp_path / "c.json") == {
        "00": {"background": 392, "cell": 5, "dust": 3},
        "01": {"background": 388, "dust": 12},
        "02": {"background": 400},
    }


def test_panoptic_colours_are_segment_ids(tmp_path):
    segments = [{"id": 1 + 256 * 2, "category_id": 9}]
    annotations = [{"image_id": 0, "file_name": "00.png", "segments_info": segments}]
    write(tmp_path / "p.json", samples.coco_content([0]) | {"annotations": annotations})
    write_mask(tmp_path / "p/00.png", np.dstack([samples.mask(0, value) for value in (1, 2, 0)]))
    assert rows(tmp_path) == {"00": {"dust": 8, "void": 392}}


def test_cvat_paints_by_z_order_and_says_what_it_skips(tmp_path):
    write(tmp_path / "a.xml", CVAT)
    assert rows(tmp_path) == {
        "a/x": {"background": 360, "low": 35, "top": 5},
        "a/y": {"background": 400},
    }
    assert "'box' not counted" in wdes.load(tmp_path).notes[1]


def test_images_without_a_label_file_stay(tmp_path):
    (samples.yolo(tmp_path / "y") / "train/labels/03.txt").unlink()
    (samples.labelme(tmp_path / "l") / "03.json").unlink()
    assert rows(tmp_path / "y/data.yaml")["03"] == {"background": 400}
    assert rows(tmp_path / "l")["03"] == {"_background_": 400}


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (
            "ImageId,EncodedPixels\na.jpg,1 3 9 2\na.jpg,10 3\nb.jpg,",
            {"image_size": "4x5"},
            {"1": 7},
        ),
        (
            "ImageId,ClassId,EncodedPixels\na.jpg,1,1 3 9 2\na.jpg,2,10 3\nb.jpg,1,-1",
            {"image_size": (4, 5)},
            {"1": 4, "2": 3},
        ),
        (
            "Image_Label,EncodedPixels\na.jpg_Fish,1 7\nb.jpg_Fish,",
            {"image_size": "4x5"},
            {"Fish": 7},
        ),
        ("id,rle,width,height\na,14 7,4,5\nb,,4,5", {}, {"1": 7}),
    ],
)
def test_tables_of_run_length_codes(tmp_path, table, options, expected):
    write(tmp_path / "train.csv", table)
    assert rows(tmp_path / "train.csv", **options) == {
        "a": {"background": 13, **expected},
        "b": {"background": 20},
    }


def test_a_run_length_table_takes_sizes_and_unlisted_images_from_their_folder(tmp_path):
    write(tmp_path / "train.csv", "ImageId,EncodedPixels\na.jpg,1 3")
    for name in "ab":
        write_mask(tmp_path / f"train_images/{name}.jpg", np.zeros((4, 5), np.uint8))
    assert rows(tmp_path) == {"a": {"background": 17, "1": 3}, "b": {"background": 20}}


def coco_with(**annotation):
    content = samples.coco_content([0])
    content["annotations"][0] |= annotation
    return json.dumps(content)


ENTITY = '<!DOCTYPE a [<!ENTITY e "x">]>' + CVAT.replace("top", "&e;", 1)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("c.json", coco_with()[:-9], {}, "not valid JSON"),
        ("c.json", coco_with(category_id=4), {}, "category 4"),
        ("c.json", coco_with(image_id=4), {}, "image ids 4"),
        ("c.json", coco_with(segmentation=[]), {}, "no segmentation"),
        ("c.json", coco_with(segmentation=[[0, 0, 1e12, 0, 5, 5]]), {}, "far outside"),
        (
            "c.json",
            coco_with(segmentation={"size": [20, 20], "counts": [5, 10**12]}),
            {},
            "does not fill",
        ),
        ("c.json", coco_with().replace('"width": 20', '"width": 2000000000'), {}, "--max-pixels"),
        ("c.json", coco_with(), {"max_annotation_mb": 1e-5}, "--max-annotation-mb"),
        (
            "c.json",
            coco_with(x="DEEP").replace('"DEEP"', "[" * 9999 + "]" * 9999),
            {},
            "--max-depth",
        ),
        ("a.xml", ENTITY, {}, "not plain XML"),
        ("a.xml", "<annotations>" * 99, {}, "--max-depth"),
        ("a.xml", "<annotations><track/></annotations>", {}, "CVAT for images"),
        ("d.yaml", "names: " + "[" * 99, {}, "--max-depth"),
        ("d.yaml", "a: &a [x, x]\nnames: [*a, *a]", {}, "list of names"),
        ("t.csv", "ImageId,EncodedPixels\na,1 3", {}, "--image-size"),
        ("t.csv", "ImageId,EncodedPixels\na,19 3", {"image_size": "4x5"}, "beyond the image"),
        ("t.csv", "ImageId,EncodedPixels\na,9 3 2 3", {"image_size": "4x5"}, "not rising"),
    ],
)
def test_a_bad_annotation_file_is_refused_by_name(tmp_path, name, content, options, message):
    write(tmp_path / name, content)
    with pytest.raises(wdes.WdesError, match=f"(?s){name}.*{message}"):
        wdes.load(tmp_path / name, **options)


def test_yaml_runs_nothing(tmp_path):
    samples.yolo(tmp_path)
    write(
        tmp_path / "data.yaml",
        f"x: !!python/object/apply:os.mkdir ['{tmp_path}/ran']\nnames: [a, b]",
    )
    assert wdes.load(tmp_path).classes == ("background", "b") and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("line", "message"), [("1 5 5 9 9 5 9", "line 1 of .*00.txt"), ("7 0 0 1 1 0 1", "label 7")]
)
def test_a_bad_yolo_line_is_located(tmp_path, line, message):
    write(samples.yolo(tmp_path) / "train/labels/00.txt", line)
    with pytest.raises(wdes.WdesError, match=message):
        wdes.load(tmp_path)
