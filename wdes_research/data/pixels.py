"""Counting the labels of one mask. Workers import this file, so it stays light."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from wdes_research.arrays import Array
from wdes_research.errors import WdesError

Tally: TypeAlias = dict[int, int]
SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif")
PIECE = 1 << 22  # pixels counted at a time, to bound the temporary arrays


def count_labels(mask: Array) -> Tally:
    """Pixels by label."""
    if mask.dtype.kind not in "biuf":
        raise WdesError(f"it holds {mask.dtype} values, not labels. Give an array of class indices")
    flat = mask.ravel(order="K")
    tally: Tally = {}
    for start in range(0, flat.size, PIECE):
        piece = flat[start : start + PIECE]
        # Masks are long runs of one label, and counting runs is several times faster.
        edges = np.concatenate(([-1], (piece[1:] != piece[:-1]).nonzero()[0], [piece.size - 1]))
        values, lengths = piece[edges[1:]], edges[1:] - edges[:-1]
        if values.dtype == np.uint8:
            pixels = np.bincount(values, lengths)
            labels = pixels.nonzero()[0]
            pixels = pixels[labels]
        else:
            labels, inverse = np.unique(values, return_inverse=True)
            if labels.dtype.kind == "f" and not (
                np.isfinite(labels).all() and all(labels % 1 == 0)
            ):
                raise WdesError(
                    "it holds fractions, not labels. Give class indices, not scaled or "
                    "interpolated values"
                )
            pixels = np.bincount(inverse, lengths)
        for label, count in zip(labels.tolist(), pixels.tolist(), strict=True):
            tally[int(label)] = tally.get(int(label), 0) + int(count)
    return tally


def image_labels(image: Image.Image) -> Array:
    """The label of each pixel: a palette image's index, never its colour."""
    if getattr(image, "n_frames", 1) > 1:
        raise WdesError("it has several pages. Save one mask a file, or use from_masks")
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        return pixels
    bands = image.getbands()
    if "A" in bands and (pixels[..., -1] != pixels[0, 0, -1]).any():
        raise WdesError("its alpha channel varies and may hold labels. Save it as class indices")
    colour = pixels[..., : len(bands) - ("A" in bands)]
    if (colour != colour[..., :1]).any():
        raise WdesError("it is a colour image. Save masks as class indices (grey or palette)")
    return colour[..., 0]


def read_labels(path: Path) -> Array:
    """The labels in a mask file."""
    with Image.open(path) as image:
        if image.format == "JPEG":
            raise WdesError("it is a JPEG, whose compression invents labels. Use lossless masks")
        return image_labels(image)


def count_files(paths: list[Path]) -> list[Tally | str]:
    """Each file's tally, or else why it has none. One file is in memory at a time."""
    results: list[Tally | str] = []
    for path in paths:
        try:
            results.append(count_labels(read_labels(path)))
        except WdesError as error:
            results.append(str(error))
        except Exception as error:  # decoders raise many kinds
            results.append(f"it cannot be decoded ({error}). Replace or remove it")
    return results
