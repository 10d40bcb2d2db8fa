"""Our readers against their formats' own loaders, and files as editors leave them."""

import logging
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw

import wdes_research as wdes
from tests import samples
from tests.data.test_pairs import photo
from tests.plain import write_mask
from tests.samples import write


def shard(path, numbers, labelled=True):
    import datasets

    masks = [Image.fromarray(samples.mask(n)) if labelled else None for n in numbers]
    features = datasets.Features({"label": datasets.Image()})
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset.from_dict({"label": masks}, features).to_parquet(path)


@pytest.mark.parametrize(
    "names",
    [
        "train/part-0 train/part-1 val/part-0",
        "train_0 train_1 my-test",
        "a b c",
        "data/extra-00000-of-00001 data/valid-00000-of-00002 data/valid-00001-of-00002",
    ],
)
def test_shards_have_the_rows_and_parts_of_load_dataset(tmp_path, names):
    from datasets.data_files import DataFilesDict, get_data_patterns

    numbers = {}
    for k, name in enumerate(names.split()):
        shard(tmp_path / f"{name}.parquet", [2 * k, 2 * k + 1])
        numbers[str(tmp_path / f"{name}.parquet")] = [2 * k, 2 * k + 1]
    parts = DataFilesDict.from_patterns(get_data_patterns(str(tmp_path)), str(tmp_path))
    expected = {
        f"{part}/{row}": 4 * (2 + n)
        for part, files in parts.items()
        for row, n in enumerate(n for file in files for n in numbers[file])
    }
    assert wdes.load(tmp_path).to_frame()["1"].to_dict() == expected


def test_a_split_may_name_rows_by_their_shards_and_exports_name_them_by_id(tmp_path):
    shard(tmp_path / "d/train.parquet", [0, 1])
    shard(tmp_path / "d/val.parquet", [2, 3])
    split = {"train": ["train/0", "val/1"], "val": ["train/1", "val/0"]}
    wdes.export(tmp_path / "d", split, to="mmseg", out=tmp_path / "out")
    assert (tmp_path / "out/val.txt").read_text().split() == ["train/1", "validation/0"]


def test_a_missing_shard_stops_and_a_part_without_labels_does_not(tmp_path):
    shard(tmp_path / "data/test-00000-of-00001.parquet", [0, 1], labelled=False)
    for k in (0, 2):
        shard(tmp_path / f"data/train-0000{k}-of-00003.parquet", [k])
    with pytest.raises(wdes.WdesError, match=r"lacks .*train-00001-of-00003") as refusal:
        wdes.load(tmp_path)
    ending = re.search(r"take (\S+) out", str(refusal.value))[1]
    for path in tmp_path.glob("data/train*"):
        path.rename(str(path).replace(ending, ""))
    data = wdes.load(tmp_path)
    assert data.ids == ("train/0", "train/1") and "test has no labels" in data.notes[1]
    shard(tmp_path / "data/train-00003.parquet", [0], labelled=False)
    with pytest.raises(wdes.WdesError, match="row train/2 holds no image"):
        wdes.load(tmp_path)


def square(at=2, **properties):
    ring = [[at, at, 7], [at + 10, at, 7], [at + 10, at + 10, 7], [at, at + 10, 7], [at, at, 7]]
    geometry = {"type": "Polygon", "coordinates": [ring], "bbox": [at, at, 7, at + 10, at + 10, 7]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def outlined(root, features):
    for n, feature in enumerate(features):
        write_mask(root / f"scan_{n}.ome.png", photo(n))
        if feature:
            write(root / f"outlines_{n}.geojson", [feature])
    return root


def test_a_geojson_class_is_one_however_each_file_spells_it(tmp_path):
    spellings = {"class": 1}, {"Class": 1.0}, {"classification": {"name": "1"}}, {"LABEL": "1"}
    data = wdes.load(outlined(tmp_path, [square(**properties) for properties in spellings]))
    assert data.to_frame().to_dict("list") == {"background": [300] * 4, "1": [100] * 4}


def test_images_that_geojson_does_not_reach_stay_and_are_named(tmp_path):
    with pytest.warns(wdes.WdesWarning) as caught:
        data = wdes.load(outlined(tmp_path, [square(), square(), square(50), None]))
    assert data.to_frame()["object"].tolist() == [100, 100, 0, 0]
    said = " ".join(str(warning.message) for warning in caught)
    assert "miss their image (1): outlines_2" in said and "background (1): scan_3" in said


def test_geojson_that_cannot_be_counted_says_why(tmp_path):
    line = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": [[0, 0], [5, 5]]}}
    with pytest.raises(wdes.WdesError, match="only points or lines"):
        wdes.load(outlined(tmp_path / "a", [line] * 3))
    write(outlined(tmp_path / "b", [None] * 3) / "all.geojson", [square()])
    with pytest.raises(wdes.WdesError, match="no place on a map"):
        wdes.load(tmp_path / "b")


@pytest.mark.parametrize("tied_at", ["Area", "Point"])
@pytest.mark.parametrize("skew", [0, 2])
def test_a_geotiff_lies_where_gdal_puts_it(tmp_path, tied_at, skew):
    import rasterio

    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, skew, 5e5, skew, -10, 4e6)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 20, 20, 1, dtype="uint8", **place) as file:
        file.update_tags(AREA_OR_POINT=tied_at)
        file.write(samples.mask(0), 1)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert wdes.load(tmp_path).origin.layout.items[0].extent == pytest.approx(
            file.bounds, abs=0.01
        )


def test_a_size_that_comes_from_a_photo_is_not_cached(tmp_path):
    shape = {"label": "a", "points": [[1, 1], [5, 5]], "shape_type": "rectangle"}
    write(tmp_path / "d/a.json", {"shapes": [shape], "imagePath": "../elsewhere.png"})
    for side in (20, 30):
        write_mask(tmp_path / "elsewhere.png", photo(0, (side, side)))
        assert wdes.load(tmp_path / "d").counts.sum() == side**2


def test_run_lengths_find_their_photos_two_folders_down(tmp_path):
    write_mask(tmp_path / "train/imgs/a.png", photo(0))
    write(tmp_path / "train.csv", "id,rle\na,1 50\n")
    assert sorted(wdes.load(tmp_path / "train.csv").counts[0]) == [50, 350]


def test_an_empty_label_file_logs_nothing(tmp_path, caplog):
    write(samples.yolo(tmp_path) / "train/labels/00.txt", "")
    with caplog.at_level(logging.WARNING):
        assert wdes.load(tmp_path).to_frame()["cell"]["00"] == 0
    assert not caplog.text


def indexed(path, index, grey):
    image = Image.fromarray(samples.mask(3, index))
    image.putpalette([level for n in range(256) for level in [grey if n == index else 0] * 3])
    image.save(path)


@pytest.mark.parametrize(("index", "grey"), [(251, 255), (1, 255), (9, 128)])
def test_one_grey_is_one_class_under_any_index(tmp_path, index, grey):
    for n in range(4):
        write_mask(tmp_path / f"plain{n}.png", samples.mask(3, grey))
        indexed(tmp_path / f"indexed{n}.png", index, grey)
    assert wdes.load(tmp_path).to_frame().sum().to_dict() == {"0": 8 * 380, str(grey): 8 * 20}


def test_one_index_for_two_dark_greys_is_two_classes(tmp_path):
    for grey in (1, 2):
        indexed(tmp_path / f"{grey}.png", 1, grey)
    assert wdes.load(tmp_path).classes == ("0", "1", "2")


@pytest.mark.parametrize(("value", "is_class"), [(9, False), (140, False), (64, True)])
def test_a_hairline_is_no_class_if_it_is_a_shade_of_one(tmp_path, value, is_class):
    for n in range(50):
        mask = Image.fromarray(np.repeat(np.uint8([0, 128, 255]), 20)[:, None].repeat(60, axis=1))
        ImageDraw.Draw(mask).line((0, 5, 59, 5), fill=value if n == 7 else 0)
        mask.save(tmp_path / f"{n}.png")
    assert (str(value) in wdes.load(tmp_path).classes) == is_class
