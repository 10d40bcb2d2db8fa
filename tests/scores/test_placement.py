"""A prediction is scored where it lies, or not at all."""

import re
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.transform import Affine

import wdes_research as wdes
from tests.scores.scenes import (
    AFFINE,
    FOLDS,
    NAMES,
    iou,
    mean_iou,
    reoriented,
    save_masks,
    save_volume,
    scene,
    score,
    spoilt,
)
from wdes_research.data.pixels.grids import Grid

CASES = NAMES[:4]
SPLIT = {name: FOLDS[name] for name in CASES}
NORTH_UP = Affine(10, 0, 400_000, 0, -10, 5_000_000)


def volumes(folder, suffix=".nii.gz", shape=(10, 10, 10)):
    truths = [scene(n, shape) for n in range(len(CASES))]
    for name, truth in zip(CASES, truths, strict=True):
        save_volume(folder / f"{name}{suffix}", truth)
    return truths


def test_each_of_the_48_orientations_is_turned_back():
    voxels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    target = Grid.of(voxels.shape, AFFINE[:3, :3].T, AFFINE[:3, 3])
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        stored, affine = reoriented(voxels, order, signs)
        turn = Grid.of(stored.shape, affine[:3, :3].T, affine[:3, 3]).turn_onto(target)
        assert np.array_equal(turn.apply(stored), voxels)


@pytest.mark.parametrize("true_suffix", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".ras.nrrd", ".mhd"])
def test_volumes_of_any_two_formats_are_aligned_by_their_headers(tmp_path, true_suffix, suffix):
    truths = volumes(tmp_path / "d", true_suffix)
    predictions = list(map(spoilt, truths))
    for name, voxels in zip(CASES, predictions, strict=True):
        save_volume(tmp_path / f"p/{name}{suffix}", *reoriented(voxels, (1, 2, 0), (-1, 1, -1)))
    scores = score(tmp_path / "d", tmp_path / "p", SPLIT)
    assert scores.overall["iou"] == pytest.approx(mean_iou(truths, predictions, range(4)))
    assert "4 predictions are turned" in str(scores)


@pytest.mark.parametrize(
    "change",
    [
        nibabel.affines.from_matvec(np.eye(3), [1, 0, 0]),
        np.diag([1, 1.1, 1, 1]),
        np.diag([-1, 1, 1, 1]),
        nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1)),
        np.linalg.inv(AFFINE),
    ],
    ids=["moved", "stretched", "mirrored", "tilted", "no place"],
)
def test_a_volume_that_covers_other_space_is_refused(tmp_path, change):
    for name, truth in zip(CASES, volumes(tmp_path / "d"), strict=True):
        save_volume(tmp_path / f"p/{name}.nii.gz", truth, AFFINE @ change)
    with pytest.raises(wdes.WdesError, match=r"elsewhere than its truth \(4\).*Resample"):
        score(tmp_path / "d", tmp_path / "p", SPLIT)


def test_the_report_shows_a_prediction_as_it_was_laid_on_its_truth(tmp_path):
    for name, truth in zip(CASES, volumes(tmp_path / "d"), strict=True):
        save_volume(tmp_path / f"p/{name}.mha", *reoriented(truth, (1, 2, 0), (-1, 1, -1)))
    score(tmp_path / "d", tmp_path / "p", SPLIT, report=tmp_path / "r.html")
    pictures = re.findall(r'data:image/jpeg[^"]+', (tmp_path / "r.html").read_text())
    assert len(pictures) == 8 and pictures[::2] == pictures[1::2]


def test_a_single_slice_and_one_hot_channels_are_aligned_too(tmp_path):
    for name, truth in zip(CASES, volumes(tmp_path / "d", shape=(12, 12, 1)), strict=True):
        stored, affine = reoriented(truth, (1, 0, 2), (-1, 1, 1))
        save_volume(tmp_path / f"p/{name}.nii.gz", np.eye(4, dtype=np.float32)[stored], affine)
    assert iou(tmp_path / "d", tmp_path / "p", SPLIT) == 1


def test_a_truth_of_one_file_for_each_class_is_aligned_or_refused(tmp_path):
    for n, name in enumerate(CASES):
        truth = scene(n, (10, 10, 10), 3)
        for label, organ in ((1, "kidney"), (2, "liver")):
            save_volume(tmp_path / f"d/{name}/segmentations/{organ}.nii", np.uint8(truth == label))
        save_volume(tmp_path / f"p/{name}.nii", *reoriented(truth, (2, 1, 0), (1, -1, 1)))
    assert iou(tmp_path / "d", tmp_path / "p", SPLIT) == 1
    flipped = reoriented(np.uint8(truth == 2), (0, 1, 2), (-1, 1, 1))
    save_volume(tmp_path / f"d/{name}/segmentations/liver.nii", *flipped)
    with pytest.raises(wdes.WdesError, match="different grids"):
        score(tmp_path / "d", tmp_path / "p", SPLIT)


def test_an_array_without_a_header_is_laid_by_its_shape_or_refused(tmp_path):
    for shape in ((8, 10, 12), (10, 10, 10)):
        for name, truth in zip(CASES, volumes(tmp_path / "d", shape=shape), strict=True):
            save_volume(tmp_path / f"p/{name}.npy", truth.T)
        if shape[0] != shape[2]:
            assert iou(tmp_path / "d", tmp_path / "p", SPLIT) == 1
    with pytest.raises(wdes.WdesError, match="axis order 2, 1, 0"):
        score(tmp_path / "d", tmp_path / "p", SPLIT)


@pytest.mark.parametrize("turn", [np.transpose, np.flipud, np.fliplr, np.rot90])
def test_pictures_that_fit_far_better_when_turned_are_refused(tmp_path, turn):
    truths = [scene(n) for n in range(12)]
    predictions = [turn(spoilt(truth)) for truth in truths]
    data = wdes.load(save_masks(tmp_path / "d", truths))
    folder = save_masks(tmp_path / "p", predictions)
    with pytest.raises(wdes.WdesError, match="another orientation"):
        score(data, folder)
    expected = mean_iou(truths, predictions, range(4))
    assert iou(data, folder, numbering="as-is") == pytest.approx(expected)


def geotiff(path, pixels, transform=NORTH_UP, crs="EPSG:32632", valid=None, point=False, **more):
    path.parent.mkdir(exist_ok=True)
    height, width = pixels.shape
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(
            path, "w", "GTiff", width, height, 1, crs, transform, "uint8", **more
        ) as file,
    ):
        file.update_tags(AREA_OR_POINT="Point" if point else "Area")
        file.write(pixels, 1)
        if valid is not None:
            file.write_mask(valid)


@pytest.mark.parametrize(
    ("stored", "how", "is_aligned"),
    [
        (np.flipud, {"transform": NORTH_UP @ Affine(1, 0, 0, 0, -1, 24)}, True),
        (np.transpose, {"transform": NORTH_UP @ Affine(0, 1, 0, 1, 0, 0)}, True),
        (np.asarray, {"point": True}, True),
        (np.asarray, {"transform": NORTH_UP @ Affine.translation(1, 0)}, False),
        (np.asarray, {"crs": "EPSG:32633"}, False),
    ],
)
def test_geotiffs_are_aligned_by_their_headers(tmp_path, stored, how, is_aligned):
    for n, name in enumerate(CASES):
        geotiff(tmp_path / f"d/{name}.tif", scene(n))
        geotiff(tmp_path / f"p/{name}.tif", stored(scene(n)), **how)
    if is_aligned:
        assert iou(tmp_path / "d", tmp_path / "p", SPLIT) == 1
    else:
        with pytest.raises(wdes.WdesError, match="elsewhere than its truth"):
            score(tmp_path / "d", tmp_path / "p", SPLIT)


@pytest.mark.parametrize("kind", ["mask page", "no-data value"])
def test_what_a_raster_marks_as_missing_is_not_scored(tmp_path, kind):
    (tmp_path / "p").mkdir()
    for n, name in enumerate(CASES):
        truth = scene(n)
        is_missing = (truth == 3) & (n == 0)  # elsewhere 3 is a class
        how = {"valid": ~is_missing} if kind == "mask page" else {"nodata": None if n else 3}
        geotiff(tmp_path / f"d/{name}.tif", truth, **how)
        tifffile.imwrite(tmp_path / f"p/{name}.tif", np.where(is_missing, 1, truth))
    data = wdes.load(tmp_path / "d")
    scores = score(data, tmp_path / "p", SPLIT)
    assert scores.overall["iou"] == 1
    assert scores.outcomes.true.sum() == data.counts.sum()
