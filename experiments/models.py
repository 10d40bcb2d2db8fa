"""The real datasets that have photos, and the models that are trained on them."""

import sys
from functools import cache

import numpy as np
from PIL import Image

import wdes_research as wdes
from experiments.common import RUNS, real
from wdes_research._utils.files import atomic, make_folder

# Each has its void label, and the columns and rows of patches that suit its photos. Many
# classes make each pixel costly, so `ccp` has fewer.
SOURCES = {
    "camvid11": (11, (14, 10)),
    "msrc": (255, (14, 10)),
    "ccp": (255, (7, 10)),
    "magnetic_tile": (255, (12, 12)),
}
FRAMES = r"^([^_]+)_f?(\d+)$"
# A seed sets the halves and the weights.
MODELS = {
    "UNet": {"patch": 8, "width": 16, "steps": 1200, "seed": 2},
    "large UNet": {"patch": 16, "width": 32, "depth": 4, "steps": 3000, "batch": 16, "seed": 2},
    "DINOv2": {"patch": 14, "backbone": "facebook/dinov2-small", "steps": 400, "seed": 3},
    "ResNet": {"patch": 16, "backbone": "microsoft/resnet-50", "steps": 400, "seed": 4},
}


@cache
def dataset(source):
    return wdes.load(real() / "masks" / source, ignore=SOURCES[source][0])


def setting(name):
    """A setting's source, its number of folds, and what every split of it must keep together."""
    return {
        "CamVid": ("camvid11", 10, {}),
        "CamVid in stretches": ("camvid11", 5, {"sequence": FRAMES, "stretch": 35, "buffer": 0}),
        "MSRC": ("msrc", 5, {}),
        "Clothing": ("ccp", 5, {}),
        "Tiles by look-alikes": ("magnetic_tile", 5, look_alikes("magnetic_tile")),
    }[name]


SETTINGS = ("CamVid", "CamVid in stretches", "MSRC", "Clothing", "Tiles by look-alikes")


def look_alikes(source):
    return {"duplicates": "group", "images": real() / "images" / source}


def _kept(name, make):
    path = make_folder(RUNS / "models") / f"{name}.npy"
    if not path.exists():
        made = make()
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.save(file, made)
    return np.load(path)


@cache
def _truths(source):
    """The whole masks, with the table's columns for labels and the next number for void."""
    data = dataset(source)
    columns = np.full(256, len(data.classes), np.uint8)
    columns[[int(name) for name in data.classes]] = range(len(data.classes))
    folder = real() / "masks" / source
    return [Image.fromarray(columns[Image.open(folder / f"{name}.png")]) for name in data.ids]


@cache
def _examples(source, patch, backbone):
    """What a model sees of each photo, and the masks at the size that it predicts."""
    size = SOURCES[source][1]

    def photos():
        paths = (real() / "images" / source / f"{name}.jpg" for name in dataset(source).ids)
        pixels = patch * size[0], patch * size[1]
        return np.array([Image.open(p).convert("RGB").resize(pixels, Image.BOX) for p in paths])

    if backbone is None:
        inputs, detail = photos(), patch
    else:
        from experiments.head import DETAIL, features

        name = f"{source}-{backbone.split('/')[1]}"
        inputs, detail = _kept(name, lambda: features(photos(), backbone)), DETAIL
    pixels = detail * size[0], detail * size[1]
    return inputs, np.array([mask.resize(pixels, Image.NEAREST) for mask in _truths(source)])


def confusions(source, train, held, patch, backbone=None, **settings):
    """Train a model, and judge it on the whole masks, which are what a split is balanced on."""
    if backbone is None:
        from experiments.unet import train_and_predict
    else:
        from experiments.head import train_and_predict

    (inputs, masks), classes = _examples(source, patch, backbone), len(dataset(source).classes)
    small = train_and_predict(
        inputs[train], masks[train], inputs[held], classes=classes, **settings
    )
    found = []
    for row, labels in zip(held, small.astype(np.uint8), strict=True):
        truth = _truths(source)[row]
        guess = Image.fromarray(labels).resize(truth.size, Image.NEAREST)
        found.append(wdes.confusion_matrix(truth, guess, classes, ignore=classes))
    return np.array(found)


def retrained(source, model):
    """A function that trains a fresh model for a fold, with the seed of the split."""
    return lambda train, held, seed: confusions(
        source, train, held, **MODELS[model] | {"seed": seed}
    )


@cache
def fixed_model(name, model):
    """A confusion matrix for each image, from a model that was trained on the other half."""
    source, _, together = setting(name)
    data, settings = dataset(source), MODELS[model]

    def make():
        halves = wdes.split(data, 2, method="random", seed=settings["seed"], **together)
        matrices = np.zeros((len(data), len(data.classes), len(data.classes)), np.int32)
        for train, held in halves.splits():
            matrices[held] = confusions(source, train, held, **settings)
        return matrices

    return _kept(f"{name}-{model}", make)


if __name__ == "__main__":
    for name in SETTINGS:
        for model in sys.argv[1:] or MODELS:
            total = fixed_model(name, model).sum(axis=0, dtype=np.int64)
            right = total.diagonal()
            print(name, model, np.mean(right / (total.sum(0) + total.sum(1) - right)), flush=True)
