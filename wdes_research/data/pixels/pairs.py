"""A predicted mask against its truth."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.jobs import decode
from wdes_research.data.pixels.reading import PIECE, Reading, Tally, merge
from wdes_research.data.pixels.regions import arrays_of
from wdes_research.errors import WdesError


def painted(reading: Reading) -> tuple[Array, dict[int, Any]]:
    """A reading's pixels as whole numbers, and what those stand for if not for themselves."""
    layers = arrays_of(reading)
    if len(layers) == 1 and layers[0][0] is None:
        pixels = np.squeeze(layers[0][1])
        labels = np.rint(pixels).astype(np.int64) if pixels.dtype.kind == "f" else pixels
        return (labels != 0).view(np.uint8) if labels.dtype == bool else labels, reading.meanings
    if not layers:  # no shape at all, which fits a prediction of any size
        return np.zeros((), np.uint8), {0: None}
    if any(name is None for name, _ in layers):
        raise WdesError("its pages differ in size, so it is no single image. Save each by itself")
    layers.sort(key=lambda layer: -np.count_nonzero(layer[1]))  # the smaller wins a pixel
    pixels = np.zeros(layers[0][1].shape, np.uint16)
    for number, (_, held) in enumerate(layers, 1):
        pixels[held] = number
    return np.squeeze(pixels), dict(enumerate([None, *(name for name, _ in layers)]))


def count_pairs(truth: Array, prediction: Array) -> Tally:
    """Pixels by true and predicted value. As in `count_labels`, runs are counted."""
    truth, prediction, tally = truth.ravel(), prediction.ravel(), dict[Any, int]()
    for start in range(0, truth.size, PIECE):
        true, said = truth[start : start + PIECE], prediction[start : start + PIECE]
        starts = np.ones(true.size + 1, bool)
        np.logical_or(true[1:] != true[:-1], said[1:] != said[:-1], out=starts[1:-1])
        edges = starts.nonzero()[0]
        # A complex number holds any two labels exactly, and sorts by the first.
        pairs, places = np.unique(true[edges[:-1]] + 1j * said[edges[:-1]], return_inverse=True)
        pixels = np.bincount(places, np.diff(edges)).tolist()
        counted = zip(pairs.tolist(), pixels, strict=True)
        merge(tally, {(int(pair.real), int(pair.imag)): int(n) for pair, n in counted})
    return tally


def compare_masks(
    path: Path, options: ReadOptions, read: Callable[..., Reading], truth: Any, *arguments: Any
) -> Reading:
    """The prediction's reading, by true and predicted value. A remark says if it misfits."""
    options = replace(options, keep_pixels=True, only_pixels=True, measure="pixels")
    reading = decode(path, options)
    said, predicted_as = painted(reading)
    true, stored_as = painted(read(truth, options, *arguments))
    if true.ndim and true.shape != said.shape:
        sizes = (" x ".join(map(str, pixels.shape)) for pixels in (said, true))
        return Reading(remarks=[" against ".join(sizes)])
    tally: Tally = {}
    for (value, guess), pixels in count_pairs(np.broadcast_to(true, said.shape), said).items():
        merge(tally, {(stored_as.get(value, value), predicted_as.get(guess, guess)): pixels})
    return Reading(tally, reading.colour, palette=reading.palette)
