"""Synthetic truths and predictions, and the ways in which programs store them."""

import re
import shlex

import nibabel
import nrrd
import numpy as np
import SimpleITK as itk
import tifffile
from scipy import ndimage

import wdes_research as wdes
from tests.plain import write_mask

NAMES = [f"case_{letter}" for letter in "abcdefghijkl"]
FOLDS = {name: n % 2 for n, name in enumerate(NAMES)}
# Oblique, with unequal spacing, and far from the origin.
AFFINE = nibabel.affines.from_matvec(
    nibabel.eulerangles.euler2mat(0.2, 0.1) @ np.diag([-0.8, 1.1, 2.5]), [90, -120, 33]
)


def scene(seed, shape=(24, 24), classes=4):
    """Smooth regions of the labels from 0, which takes half of the pixels."""
    fields = np.random.default_rng(seed).normal(size=(2, *shape))
    where, which = (ndimage.gaussian_filter(field, 2) for field in fields)
    labels = 1 + np.digitize(which, np.quantile(which, np.arange(1, classes - 1) / (classes - 1)))
    return np.where(where > np.median(where), labels, 0).astype(np.uint8)


def spoilt(truth, seed=0, share=0.15):
    """A fair prediction: a share of the pixels take another pixel's label."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(truth.shape) < share, rng.choice(truth.ravel(), truth.shape), truth)


def mean_iou(truths, predictions, classes, void=()):
    """The plain definition."""
    truth, prediction = np.array(truths), np.array(predictions)
    is_scored = ~np.isin(truth, void)
    pairs = [(truth[is_scored] == c, prediction[is_scored] == c) for c in classes]
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])


def save_volume(path, voxels, affine=AFFINE):
    """Voxels by x, y and z, in any format, by that format's usual library."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path.name:
        nibabel.save(nibabel.Nifti1Image(voxels, affine), path)
    elif path.suffix == ".npy":
        np.save(path, voxels)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, voxels.T, photometric="minisblack")
    elif path.name.endswith(".ras.nrrd"):
        header = {"space": "RAS", "space directions": affine[:3, :3].T}
        nrrd.write(str(path).replace(".ras", ""), voxels, header | {"space origin": affine[:3, 3]})
    else:
        steps = np.diag([-1, -1, 1]) @ affine[:3]
        spacing = np.linalg.norm(steps[:, :3], axis=0)
        image = itk.GetImageFromArray(voxels.T)
        image.SetSpacing(spacing)
        image.SetDirection((steps[:, :3] / spacing).ravel())
        image.SetOrigin(steps[:, 3])
        itk.WriteImage(image, str(path))


def reoriented(voxels, order, signs, affine=AFFINE):
    """The same voxels in the same places, stored in another order. Nibabel does the work."""
    image = nibabel.Nifti1Image(voxels, affine).as_reoriented(np.column_stack([order, signs]))
    return np.asarray(image.dataobj), image.affine


def save_masks(folder, masks, pattern="{name}.png"):
    for name, mask in zip(NAMES, masks, strict=False):
        write_mask(folder / pattern.format(name=name, fold=FOLDS[name]), np.ascontiguousarray(mask))
    return folder


def score(data, folder, split=FOLDS, **options):
    return wdes.score_folds(data, split, folder, jobs=1, duplicates="off", **options)


def iou(data, folder, split=FOLDS, **options):
    return score(data, folder, split, **options).overall["iou"]


def advised_numbering(error):
    """What follows the first --numbering of a message, as a shell would hand it over."""
    return shlex.split(re.search(r"--numbering ('[^']*'|\S+?)\.(\s|$)", str(error))[1])[0]
