"""Synthetic copies of the folder layouts that the docs speak of."""

import shutil

import numpy as np
from scipy.io import savemat

from tests.plain import write_mask
from tests.samples import IMAGES, lay_out, mask, write, yolo


def download_all(root):
    yolo(root / "shapes")
    lay_out(root, "nnUNet_raw/Dataset101_Liver/labelsTr/pat{n}_{city}.nii.gz")
    lay_out(root, "CamVid/{part}annot/{city}_{n}.png", "CamVid/{part}/{city}_{n}.png")
    lay_out(root, "gtFine/train/{city}/{city}_{n}_gtFine_labelIds.png")
    lay_out(root, "LoveDA/Train/{city}/masks_png/{n}.png", "LoveDA/Train/{city}/images_png/{n}.png")
    for home in ("VOCdevkit/VOC2012", "aeroscapes"):
        others = "JPEGImages/{city}_{n}.jpg", "Visualizations/{city}_{n}.png"
        lay_out(root / home, "SegmentationClass/{city}_{n}.png", *others)
    frame = "CholecSeg8k/video{n}/video{n}_00080/frame_80_endo"
    lay_out(root, f"{frame}_watershed_mask.png", *(f"{frame}{end}.png" for end in ("", "_mask")))
    write(root / "label_colors.txt", "0 0 0\tVoid\n64 0 128\tCar\n")
    (clothes := root / "clothing-co-parsing/annotations/pixel-level").mkdir(parents=True)
    for n in range(IMAGES):
        write_mask(root / f"gtFine/train/ulm/ulm_x{n}_gtFine_labelIds.png", mask(n, label=26))
        write_mask(
            root / f"LabeledApproved_full/{n}_L.png", mask(n)[..., None] * np.uint8([64, 0, 128])
        )
        write_mask(
            root / f"magnetic-tiles/MT_{'Fray' if n % 2 else 'Free'}/Imgs/{n}.png",
            mask(n, 255 * (n % 2)),
        )
        savemat(clothes / f"{n}.mat", {"groundtruth": mask(n)})


def with_photos(masks, root):
    """The masks beside synthetic photos, of which the first two are alike."""
    shutil.copytree(masks, root / "masks")
    for n, path in enumerate(sorted(masks.glob("*.png"))):
        coarse = np.random.default_rng(max(n, 1)).integers(256, size=(8, 8, 3), dtype=np.uint8)
        write_mask(root / f"images/{path.stem}.jpg", coarse.repeat(8, 0).repeat(8, 1))
