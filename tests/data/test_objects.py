"""Overlapping shapes, boxes, and counting objects."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from tests.samples import write
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.canvas import Canvas

BOXES = [("cup", 4, 4, 8, 8), ("table", 2, 2, 12, 12), ("cup", 14, 14, 16, 16)]
PHOTO = np.full((20, 20, 3), 90, np.uint8)
NAMES = ["cup", "table"]


def coco(root, outlines=False):
    content = samples.coco_content(range(4))
    content["categories"] = [{"id": n, "name": name} for n, name in enumerate(NAMES)]
    content["annotations"] = [
        {"image_id": image["id"], "category_id": NAMES.index(name), "bbox": [a, b, c - a, d - b]}
        | {"segmentation": [[a, b, c, b, c, d, a, d]] * outlines}
        for image in content["images"]
        for name, a, b, c, d in BOXES
    ]
    write(root / "a.json", content)


def yolo(root, labels="labels", images="images"):
    rows = [
        f"{NAMES.index(name)} {(a + c) / 40} {(b + d) / 40} {(c - a) / 20} {(d - b) / 20}\n"
        for name, a, b, c, d in BOXES
    ]
    for n in range(4):
        write(root / f"{labels}/{n:02}.txt", "".join(rows + rows[:1]))  # a repeat counts once
        write_mask(root / f"{images}/{n:02}.jpg", PHOTO)
    write(root / "classes.txt", "cup\ntable")


def darknet(root):
    yolo(root, "obj", "obj")
    (root / "classes.txt").rename(root / "obj.names")


def voc(root):
    shapes = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a + 1}</xmin><ymin>{b + 1}</ymin>"
        f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
        for name, a, b, c, d in BOXES
    )
    for n in range(4):
        write(root / f"Annotations/{n:02}.xml", f"<annotation>{shapes}</annotation>")
        write_mask(root / f"JPEGImages/{n:02}.jpg", PHOTO)


def via(root):
    regions = [
        {
            "shape_attributes": {
                "name": "polygon",
                "all_points_x": [a, c, c, a],
                "all_points_y": [b, b, d, d],
            }
            if name == "cup"
            else {"name": "rect", "x": a, "y": b, "width": c - a, "height": d - b},
            "region_attributes": {"kind": name},
        }
        for name, a, b, c, d in BOXES
    ]
    images = {f"{n}": {"filename": f"{n:02}.jpg", "regions": regions} for n in range(4)}
    write(root / "via.json", {"_via_img_metadata": images})
    for n in range(4):
        write_mask(root / f"{n:02}.jpg", PHOTO)


def cvat_video(root):
    tracks = "".join(
        f'<track label="{name}">'
        + "".join(
            f'<box frame="{n}" outside="{n // 4}" z_order="{int(name == "cup")}" xtl="{a}" '
            f'ytl="{b}" xbr="{c}" ybr="{d}"/>'
            for n in range(5)
        )
        + "</track>"
        for name, a, b, c, d in BOXES
    )
    size = "<original_size><width>20</width><height>20</height></original_size>"
    task = f"<task><start_frame>0</start_frame><stop_frame>3</stop_frame>{size}</task>"
    write(root / "a.xml", f"<annotations><meta>{task}</meta>{tracks}</annotations>")


MAKERS = [coco, lambda root: coco(root, True), yolo, darknet, voc, via, cvat_video]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("options", "row"),
    [
        ({}, {"background": 296, "cup": 20, "table": 84}),
        ({"overlap": "union"}, {"cup": 20, "table": 100}),
        ({"measure": "objects"}, {"cup": 2, "table": 1}),
    ],
)
def test_every_format_gives_the_same_counts(tmp_path, make, options, row):
    make(tmp_path)
    wdes.load(tmp_path)  # what this leaves in the cache must not answer for other options
    assert wdes.load(tmp_path, **options).to_frame().to_dict("records") == [row] * 4


@pytest.mark.parametrize(
    ("make", "to"), [(coco, "coco"), (yolo, "yolo"), (voc, "voc"), (voc, "folders")]
)
def test_a_detection_dataset_is_split_exported_and_audited(tmp_path, make, to):
    make(tmp_path / "d")
    data = wdes.load(tmp_path / "d", measure="objects")
    result = wdes.split(
        data, ratios={"train": 1, "val": 1}, method="random", report=tmp_path / "r.html"
    )
    wdes.export(data, result, to=to, out=tmp_path / "out")
    assert wdes.audit(data, tmp_path / "out").assignment.equals(result.assignment)
    assert "2 (4)" in (tmp_path / "r.html").read_text()


def test_the_summary_names_a_class_that_is_covered(tmp_path):
    coco(tmp_path, True)
    assert "cup 80%" in wdes.load(tmp_path, overlap="later").notes[-1]


SIDE = st.integers(0, 12)


@given(st.lists(st.tuples(st.sampled_from("abc"), SIDE, SIDE, SIDE, SIDE), max_size=6), st.data())
def test_the_order_of_instances_means_nothing(boxes, data):
    def painted(shapes, overlap=None):
        canvas = Canvas((12, 12), ReadOptions(overlap=overlap), "smaller")
        for name, *corners in shapes:
            canvas.box(name, corners)
        return canvas.reading(())

    one, other = painted(boxes), painted(data.draw(st.permutations(boxes)))
    assert one.tally == other.tally and sum(one.tally.values()) == 144
    for name, pixels in painted(boxes, "union").tally.items():
        assert pixels == one.tally.get(name, 0) + one.covered.get(name, 0)


def blobs(value):
    mask = np.zeros((64, 64), np.uint8)
    mask[8:24, 8:24] = mask[24:40, 24:40] = mask[48:, :16] = (
        value  # the first two touch at a corner
    )
    return mask


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.npy", "a.bmp"])
def test_regions_in_masks_are_objects(tmp_path, name):
    mask = blobs(1)
    mask[:4, 60:] = 2
    write_mask(tmp_path / name, mask)
    assert wdes.load(tmp_path, measure="objects").to_frame().to_dict("records") == [
        {"1": 2, "2": 1}
    ]
    assert wdes.from_masks([mask], measure="objects").counts.tolist() == [[2, 1]]


def test_noise_and_soft_edges_make_no_objects(tmp_path):
    mask = Image.fromarray(blobs(255)[:, :23]).resize((70, 200), Image.BICUBIC)
    for name in ("a/a.jpg", "b/b.png"):
        (tmp_path / name).parent.mkdir()
        mask.save(tmp_path / name)
        assert wdes.load((tmp_path / name).parent, measure="objects").counts.tolist() == [[2]]


def test_touching_instances_and_regions_through_slices(tmp_path):
    ids = np.repeat(np.arange(4, dtype=np.uint8), 100).reshape(20, 20)
    assert wdes.from_masks([ids], measure="objects", remap="1-=cell").counts.tolist() == [[3]]
    samples.put(tmp_path / "a.nii.gz", samples.mask(1))
    assert wdes.load(tmp_path, measure="objects").counts.tolist() == [[1]]


def test_options_that_cannot_apply_are_refused(tmp_path):
    write(tmp_path / "c.csv", "id,a,b\nx,1,2\ny,3,4")
    for options in ({"measure": "objects"}, {"overlap": "later"}, {"overlap": "top"}):
        with pytest.raises(wdes.WdesError, match=next(iter(options))):
            wdes.load(tmp_path / "c.csv", **options)
    via(tmp_path / "v")
    path = tmp_path / "v/via.json"
    path.write_text(path.read_text().replace('"kind": "cup"', '"kind": "cup", "hard": "yes"'))
    with pytest.raises(wdes.WdesError, match="--key"):
        wdes.load(path)
    assert wdes.load(path, key="kind").classes[1:] == tuple(NAMES)


def test_dense_instance_ids_are_counted_though_they_look_like_photos():
    ids = np.arange(400, dtype=np.uint16).reshape(20, 20).repeat(3, 0).repeat(3, 1)
    assert wdes.from_masks([ids], measure="objects", remap="1-=cell").counts.tolist() == [[399]]


@pytest.mark.parametrize(("measure", "other"), [("objects", "pixel"), ("pixels", "(objects)")])
def test_summaries_and_reports_name_what_was_counted(tmp_path, measure, other):
    coco(tmp_path / "d")
    data = wdes.load(tmp_path / "d", measure=measure)
    result = wdes.split(data, 2, method="random", report=tmp_path / "split.html")
    audit = wdes.audit(data, result, report=tmp_path / "audit.html")
    pages = [re.sub('base64,[^"]*', "", page.read_text()) for page in tmp_path.glob("*.html")]
    for text in (repr(result), repr(audit), *pages):
        text = " ".join(text.split()).replace("objects, not pixels", "")
        assert f"LWD ({measure})" in text and other not in text
    assert wdes.plot.distribution(result, "cup").get_xlabel().startswith(measure.title())
