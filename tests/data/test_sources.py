"""Hugging Face datasets, GeoJSON, rival files, and the page that shows what was read."""

import base64
import io
import re
import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

import wdes_research as wdes
from tests import samples
from tests.samples import mask, put, write
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.canvas import Canvas

PHOTO = np.zeros((20, 20, 3), np.uint8)


@pytest.fixture
def rows():
    datasets = pytest.importorskip("datasets")
    rng = np.random.default_rng(0)
    columns = {
        "image": [Image.fromarray(rng.integers(0, 255, (20, 20, 3), np.uint8)) for _ in range(12)],
        "annotation": [Image.fromarray(mask(n)) for n in range(12)],
        "patient": [f"p{n // 2}" for n in range(12)],
    }
    return datasets.Dataset.from_dict(columns)


def test_a_hugging_face_dataset_keeps_its_order_and_columns(rows):
    shuffled = rows.shuffle(seed=0)
    data = wdes.load(shuffled)
    assert data.counts[:, 1].tolist() == [np.sum(mask) for mask in shuffled["annotation"]]
    result = wdes.split(shuffled, 3, groups="patient", effort=0.01)
    for train, val in result.splits():
        assert not set(shuffled.select(train)["patient"]) & set(shuffled.select(val)["patient"])


def test_shards_give_parts_names_and_photos(rows, tmp_path):
    (tmp_path / "data").mkdir()
    for name, kept in (("train-0-of-2", range(4)), ("train-1-of-2", range(4, 9)), ("test", [9, 0])):
        rows.select(kept).to_parquet(tmp_path / f"data/{name}.parquet")
    write(tmp_path / "id2label.json", {"0": "road", "1": "hole"})
    data = wdes.load(tmp_path)
    assert data.to_frame().loc["train/5"].to_dict() == {
        "road": 400 - mask(5).sum(),
        "hole": mask(5).sum(),
    }
    audit = wdes.audit(data)
    assert audit.sizes.to_dict() == {"train": 9, "test": 2}
    assert not audit.ok  # the first row is in both


def square(left, top, side):
    return [[left + side * x, top + side * y] for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]


def feature(*rings, **properties):
    geometry = {"type": "Polygon", "coordinates": list(rings)}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def test_qupath_polygons_have_holes_and_the_smaller_wins(tmp_path):
    for n in range(2):
        put(tmp_path / f"s{n}.png", PHOTO)
        ring = feature(square(0, 0, 10), square(2, 2, 2), classification={"name": "Tumor"})
        write(tmp_path / f"s{n}.geojson", [feature(square(8, 8, 4)), ring])
    found = wdes.load(tmp_path).to_frame().iloc[0].to_dict()
    assert found == {"background": 292, "Tumor": 92, "object": 16}


@pytest.mark.parametrize("layout", ["one file", "a file each"])
def test_footprints_in_degrees_fall_on_their_tiles(tmp_path, layout):
    import rasterio
    from rasterio.warp import transform_geom

    (tmp_path / "images").mkdir()
    shapes = []
    for n in range(3):
        transform = rasterio.Affine(1, 0, 500_000 + 20 * n, 0, -1, 4_000_020)
        place = {"crs": "EPSG:32616", "transform": transform, "dtype": "uint8"}
        with rasterio.open(
            tmp_path / f"images/rgb_{n}.tif", "w", "GTiff", 20, 20, 1, **place
        ) as tile:
            tile.write(PHOTO[..., 0], 1)
        shapes.append(shape := feature(square(500_002 + 20 * n, 4_000_002, 3 + n), height=n))
        shape["geometry"] = transform_geom("EPSG:32616", "OGC:CRS84", shape["geometry"])
    files = {"all": shapes} if layout == "one file" else {f"b_{n}": [shapes[n]] for n in range(3)}
    for name, features in files.items():
        write(tmp_path / f"{name}.geojson", {"type": "FeatureCollection", "features": features})
    data = wdes.load(tmp_path)
    assert data.to_frame()["object"].tolist() == [9, 16, 25]
    assert data.metadata["x"].tolist() == [500_010, 500_030, 500_050]
    assert wdes.load(tmp_path, key="height").classes == ("background", "0", "1", "2")


@settings(max_examples=300)
@given(st.lists(st.integers(-2000, 7000), min_size=6, max_size=16))
def test_a_polygon_in_its_own_box_has_the_pixels_of_cocos_api(hundredths):
    ring = [n / 100 for n in hundredths[: len(hundredths) // 2 * 2]]
    canvas = Canvas((50, 40), ReadOptions(), "later")
    canvas.coco("a", [ring])
    area = coco_mask.area(coco_mask.frPyObjects([ring], 40, 50))[0]
    assert canvas.reading(()).tally.get("a", 0) == area


def rival_coco(root):
    for task in ("instances", "draft"):
        for part, numbers in (("train2017", range(8)), ("val2017", range(8, 12))):
            write(root / f"annotations/{task}_{part}.json", samples.coco_content(numbers))


def masks_among_bitmaps(root):
    samples.lay_out(root, "{n}.png", "{n}.bmp")


def ones_and_whites(root):
    for n in range(12):
        put(root / f"{n}.png", mask(n, 255 if n else 1))


def unnamed_label(root):
    ones_and_whites(root)
    put(root / "0.png", mask(9, 3))
    write(root / "classes.txt", "road\nsky\ncar")


def two_label_folders(root):
    for n in range(12):
        put(root / f"lung_masks/{n}.png", mask(n))
        put(root / f"labels/{n}.png", mask(n))


@pytest.mark.parametrize(
    "make", [rival_coco, masks_among_bitmaps, ones_and_whites, unnamed_label, two_label_folders]
)
def test_the_first_advice_of_a_refusal_works(cli, tmp_path, make):
    make(tmp_path / "d")
    status, _, error = cli("count", "d", "--out", "c.csv")
    assert status == 2 and len(error) < 400 and not re.search("(?i)remove|delete", error)
    advice = re.search(r"--[a-z]+ ('[^']+'|[\w=]+)", error)[0]
    assert cli("count", "d", "--out", "c.csv", *shlex.split(advice))[0] == 0
    assert len(wdes.load("c.csv")) == 12


def test_each_folder_may_number_its_own_classes(tmp_path):
    for folder, names in (("a", "none\ncat\ndog"), ("b", "none\ndog")):
        put(tmp_path / folder / "label.png", mask(3))
        write(tmp_path / folder / "label_names.txt", names)
    frame = wdes.load(tmp_path).to_frame()
    assert (frame[["cat", "dog"]] > 0).to_numpy().tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize("name", ["extra/a.xml", "my_categories.csv", "labelsVal/7.png", "x.shp"])
def test_a_file_that_may_hold_labels_is_never_passed_over_in_silence(tmp_path, name):
    write(samples.nnunet(tmp_path) / name, "x")
    with pytest.warns(wdes.WdesWarning, match="were not used"):
        wdes.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_in_any_usual_encoding_may_begin_with_a_comment(tmp_path, encoding):
    (tmp_path / "c.csv").write_text("# counts\nid,fond,célula\na,1,2\nb,3,4\n", encoding=encoding)
    assert wdes.load(tmp_path / "c.csv").classes == ("fond", "célula")


@pytest.mark.parametrize(
    "make",
    [samples.yolo, samples.coco, samples.nnunet, samples.per_class, samples.voc, samples.labelme],
)
def test_the_page_marks_each_class_on_its_images(cli, tmp_path, make):
    root = make(tmp_path / "d")
    assert cli("count", root, "--report", "read.html")[0] == 0
    page = (tmp_path / "read.html").read_text()
    pictures = re.findall(r"jpeg;base64,([^\"]+)", page)
    assert len(pictures) == page.count("<figure>") >= len(wdes.load(root).classes)
    for picture in pictures:
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))), int)
        assert (pixels[..., 0] - pixels[..., 1] > 60).any()
