"""Synthetic datasets that behave like real ones."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from wdes_research._utils.files import atomic, make_folder
from wdes_research.data.dataset import Dataset
from wdes_research.errors import WdesError, number, whole_number

SCENES = 6


def synthetic(
    images: int = 500,
    classes: int = 8,
    *,
    seed: int = 0,
    imbalance: float = 1.0,
    rarity: float = 0.02,
    cooccurrence: float = 0.5,
    groups: int | None = None,
    pixels: int = 256 * 256,
) -> Dataset:
    """Generate a count table: a background, and classes that grow rarer and smaller.

    Parameters
    ----------
    images : int, default 500
        The number of images.
    classes : int, default 8
        The number of classes.
    seed : int, default 0
        The same seed gives the same table.
    imbalance : float, default 1.0
        0 gives every class the same typical area, and more shrinks the later ones.
    rarity : float, default 0.02
        The share of images that hold the rarest class.
    cooccurrence : float, default 0.5
        From 0 to 1, how strongly classes keep to the same kinds of scene.
    groups : int, optional
        The number of sources of uneven size, whose images resemble each other.
    pixels : int, default 65536
        The area of an image.

    Returns
    -------
    Dataset
        The synthetic counts.

    Examples
    --------
    >>> wdes.synthetic(40, 3).counts.shape
    (40, 3)
    """
    images = whole_number("images", images, 1)
    classes = whole_number("classes", classes, 1)
    number("imbalance", imbalance, 0)
    number("rarity", rarity, 0, 1)
    number("cooccurrence", cooccurrence, 0, 1)
    whole_number("pixels", pixels, 2 * classes)
    if groups is not None and whole_number("groups", groups, 1) > images:
        raise WdesError(f"{images} images cannot fill {groups} groups. Ask for fewer groups.")
    rng = np.random.default_rng(whole_number("seed", seed, 0, most=None))
    sources = groups or images
    source = np.arange(images)
    if groups:
        extra = rng.multinomial(images - groups, rng.dirichlet(np.full(groups, 3.0)))
        source = np.repeat(np.arange(groups), 1 + extra)
    scene = rng.integers(SCENES, size=sources)[source]

    # Each class has a layer: the images that hold the class, and its relative area in each.
    layers = [(np.arange(images), rng.lognormal(0, 0.5, images) * (1 + 2 * imbalance))]
    for label in range(1, classes):
        # A power law from the commonest class down to the rarest, as in real label sets.
        depth = np.log(label) / np.log(classes - 1) if classes > 2 else 1
        share = max(0.8, rarity) ** (1 - depth) * rarity**depth
        affinity = np.where(scene == label % SCENES, 1, 1 - cooccurrence) + 1e-9
        holders = np.argsort(rng.exponential(size=images) / affinity)
        holders = holders[: max(1, round(share * images))]
        source_scale = rng.lognormal(0, 0.6, sources)[source[holders]]
        image_scale = rng.lognormal(0, 0.6, len(holders))
        layers.append((holders, source_scale * image_scale / label**imbalance))

    total = np.zeros(images)
    for holders, area in layers:
        total[holders] += area
    counts = np.zeros((images, classes), np.int64)
    for label, (holders, area) in enumerate(layers):
        counts[holders, label] = 1 + area / total[holders] * (pixels - classes)
    counts[:, 0] += pixels - counts.sum(1)
    ids = tuple(f"synthetic_{n:0{len(str(images))}}" for n in range(images))
    names = ("background", *(f"class_{label}" for label in range(1, classes)))
    metadata = pd.DataFrame({"group": [f"source_{n}" for n in source]} if groups else {})
    return Dataset(counts, ids, names, None, metadata, "synthetic", ("synthetic counts",))


def write_masks(data: Dataset, folder: Path, width: int) -> None:
    """Draw each row of a synthetic table as a PNG of rings with exactly those counts."""
    make_folder(folder)
    rng = np.random.default_rng(0)
    row, column = np.divmod(np.arange(data.counts[0].sum()), width)
    labels = np.arange(len(data.classes), dtype=np.uint8)[::-1]
    palette = rng.integers(256, size=3 * 256, dtype=np.uint8).tobytes()
    for name, counts in zip(data.ids, data.counts, strict=True):
        y, x = rng.integers(width, size=2)
        mask = np.empty(len(row), np.uint8)
        mask[np.argsort((row - y) ** 2 + (column - x) ** 2)] = np.repeat(labels, counts[::-1])
        image = Image.fromarray(mask.reshape(-1, width))
        image.putpalette(palette)
        with atomic(folder / f"{name}.png") as temporary:
            image.save(temporary, "PNG")
