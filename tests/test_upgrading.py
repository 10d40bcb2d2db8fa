"""The options in docs/changelog.md bring back the counts that version 0.1 gave."""

import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image

import wdes_research as wdes
from tests import samples
from tests.plain import write_mask
from tests.samples import mask, write

PHOTO = np.full((20, 20, 3), 90, np.uint8)


def further_masks(root):
    for name, n in (("a_mask", 0), ("a_mask_1", 1), ("b_mask", 2)):
        write_mask(root / f"{name}.png", mask(n, 255))


def label_studio(root):
    for n in range(2):
        write_mask(root / f"task-1-annotation-1-by-1-tag-road-{n}.png", mask(n, 255))


def augmented_voc(root):
    for name in "ab":
        write_mask(root / f"SegmentationClassAug/{name}.png", mask(0))
        write_mask(root / f"JPEGImages/{name}.jpg", PHOTO)
    write_mask(root / "SegmentationClass/a.png", mask(1, 254) + 1)


def nnunet_cases(root):
    for n, name in enumerate("ab"):
        samples.put(root / f"labelsTr/{name}.nii.gz", mask(n))
        samples.put(root / f"imagesTr/{name}_0000.nii.gz", PHOTO[..., 0])
    cases = {"a": {"images": ["imagesTr/a_0000.nii.gz"], "label": "labelsTr/a.nii.gz"}}
    write(root / "dataset.json", {"labels": {"background": 0, "cell": 1}, "dataset": cases})


def nnunet_spacing(root):
    (root / "labelsTr").mkdir()
    for n, name in enumerate("ab"):
        tifffile.imwrite(root / f"labelsTr/{name}.tif", np.stack([mask(0)] * 2))
        write(root / f"labelsTr/{name}.json", {"spacing": [1 + n, 1, 1]})
    write(root / "dataset.json", {"labels": {"background": 0, "cell": 1}, "file_ending": ".tif"})


def tiff_channels(root):
    pixels = np.stack([mask(3), mask(0)])
    tifffile.imwrite(root / "a.tif", pixels, imagej=True, metadata={"axes": "CYX"})


def nrrd_kinds(root):
    pixels = np.stack([1 - mask(0), mask(0)])
    nrrd.write(str(root / "a.nrrd"), pixels, {"kinds": ["list", "domain", "domain"]})


def palettes(root):
    for name, colour in (("a", [255, 0, 0]), ("b", [0, 0, 255])):
        image = Image.fromarray(mask(0)).convert("P")
        image.putpalette([0, 0, 0, *colour])
        image.save(root / f"{name}.png")


def white_class(root):
    write(root / "labelmap.txt", "background:0,0,0::\ndefect:255,255,255::")
    write_mask(root / "SegmentationClass/a.png", mask(0, 255))


CASES = [
    (further_masks, {"masks": "*_mask*"}, [[392, 8], [388, 12], [384, 16]]),
    (label_studio, {"masks": "*.png"}, [[392, 8], [388, 12]]),
    (augmented_voc, {"masks": "*SegmentationClass/*", "ignore": 255}, [[388]]),
    (nnunet_cases, {"masks": "labelsTr/*", "classes": "dataset.json"}, [[392, 8], [388, 12]]),
    (nnunet_spacing, {"physical": False}, [[784, 16], [784, 16]]),
    (tiff_channels, {"channel": "slices"}, [[772, 28]]),
    (nrrd_kinds, {"channel": "slices"}, [[400, 400]]),
    (palettes, {"channel": "index"}, [[392, 8], [392, 8]]),
    (white_class, {"channel": "index"}, [[392]]),
]


@pytest.mark.parametrize(("make", "options", "old"), CASES)
def test_the_old_counts(tmp_path, monkeypatch, make, options, old):
    monkeypatch.chdir(tmp_path)
    make(tmp_path)
    assert wdes.load(tmp_path, **options).counts.tolist() == old
