"""CamVid's photos and masks, and UNets trained on them."""

from functools import cache

import numpy as np
from PIL import Image

import wdes_research as wdes
from experiments.common import RUNS, real, table
from wdes_research.support.files import atomic, make_folder

CLASSES = VOID = 11
# Each has halves, weights and a shape of its own, so that what suits one by luck suits no other.
MODELS = {
    "pilot": {"size": (96, 72), "width": 12, "steps": 900, "seed": 1},
    "chooser": {"size": (128, 96), "width": 16, "steps": 1200, "seed": 2},
    "confirmer": {"size": (112, 80), "width": 20, "steps": 1200, "seed": 3},
}
RETRAINED = {"size": (96, 72), "width": 16, "steps": 500}


@cache
def _pictures(size):
    def read(kind, suffix, resample):
        paths = (real() / kind / "camvid11" / f"{name}.{suffix}" for name in table("camvid11").ids)
        return np.array([Image.open(path).resize(size, resample) for path in paths])

    return read("images", "jpg", Image.Resampling.BOX), read(
        "masks", "png", Image.Resampling.NEAREST
    )


def _confusions(train, held, size, **settings):
    """Predictions are judged on the whole masks, which are what a split is balanced on."""
    from experiments.unet import train_and_predict

    photos, masks = _pictures(size)
    small = train_and_predict(
        photos[train], masks[train], photos[held], classes=CLASSES, **settings
    )
    ids, found = table("camvid11").ids, []
    for row, labels in zip(held, small.astype(np.uint8), strict=True):
        truth = Image.open(real() / "masks/camvid11" / f"{ids[row]}.png")
        guess = Image.fromarray(labels).resize(truth.size, Image.Resampling.NEAREST)
        found.append(wdes.confusion_matrix(truth, guess, CLASSES, ignore=VOID))
    return np.array(found)


def retrain(train, held, seed):
    """A fresh UNet for one fold. A split's folds share a seed, as in a usual cross-validation."""
    return _confusions(train, held, seed=seed, **RETRAINED)


def fixed_model(name):
    """A confusion matrix for each image, from a UNet that was trained on the other half."""
    path = make_folder(RUNS / "models") / f"{name}.npy"
    if not path.exists():
        images = len(table("camvid11"))
        first, second = np.array_split(
            np.random.default_rng(MODELS[name]["seed"]).permutation(images), 2
        )
        matrices = np.zeros((images, CLASSES, CLASSES), np.int64)
        for train, held in ((first, second), (second, first)):
            matrices[held] = _confusions(train, held, **MODELS[name])
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.save(file, matrices)
    return np.load(path)
