"""Arrays of labels: telling channels from the slices of a volume, and NumPy's files."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import BY_CHANNEL, PIECE, Reading
from wdes_research.errors import WdesError, listing

MASK_KEYS = ("mask", "label", "labels", "seg", "segmentation", "annotation", "target", "gt")
MATLAB_KEYS = ("groundtruth", "ground_truth", "gtcls", "labelmap", "type_map")
FEW_CHANNELS = 8
UNCLEAR = (
    "its channels may be classes or the slices of a volume. Pass --channel each for a class a "
    "channel, --channel slices for a volume, or the number of the channel that holds the labels"
)


class UnclearChannels(WdesError):
    """An array has a further axis, and nothing says what it stands for."""


def add_in_pieces(reading: Reading, array: Array, colour: bool = False) -> None:
    """Count a few rows at a time, so that a mapped file is never in memory whole."""
    add = reading.add_colours if colour else reading.add
    rows = len(array)
    if reading.kept is None:
        if array.flags.f_contiguous and not colour:
            array = array.T
        # A multiple of 4, so that no patch of 4 x 4 pixels lies across two pieces.
        rows = max(4, PIECE // max(1, math.prod(array.shape[1:])) // 4 * 4)
    for start in range(0, len(array), rows):
        add(array[start : start + rows])


def add_channels(reading: Reading, array: Array, axis: int, channel: Any) -> None:
    """Count an array that has channels along `axis`."""
    layers = np.moveaxis(array, axis, 0)
    if isinstance(channel, int):
        if channel >= len(layers):
            raise WdesError(f"it has {len(layers)} channels, from 0. Choose another --channel")
        add_in_pieces(reading, layers[channel])
    elif channel == "each" or (channel is None and is_one_hot(layers)):
        for number, layer in enumerate(layers):
            reading.add_class(number, layer)
        reading.remarks.append(BY_CHANNEL)
    elif channel == "slices":
        add_in_pieces(reading, array)
    elif len(layers) in (3, 4) and array.ndim == 3 and _is_colour(layers, channel):
        add_in_pieces(reading, np.moveaxis(layers, 0, -1), colour=True)
    else:
        raise UnclearChannels(UNCLEAR)


def is_one_hot(layers: Array) -> bool:
    """Whether exactly one layer is set at each pixel."""
    return bool(layers.min() == 0 and layers.max() == 1 and (layers.sum(axis=0) == 1).all())


def _is_colour(layers: Array, channel: Any) -> bool:
    """Whether layers are red, green and blue. Unequal ones of 0 and 1 are more likely classes."""
    if layers.dtype.kind not in "iu" or layers.min() < 0 or layers.max() > 255:
        return False
    return bool(channel == "colour" or layers.max() > 1 or (layers == layers[0]).all())


def read_array(array: Array, options: ReadOptions) -> Reading:
    """Count a 2-D mask, a volume, or either with channels first or last."""
    if array.ndim < 2 or array.size == 0:
        raise WdesError(f"it has shape {array.shape}, so it is no mask. Give 2-D or 3-D labels")
    if array.dtype.kind not in "biuf":
        raise WdesError(f"it holds {array.dtype} values, not labels. Give class indices")
    reading = Reading.begin(options)
    if array.ndim > 2 and array.size > 1:
        array = array.squeeze()
    axis = 0 if array.shape[0] < array.shape[-1] else -1  # where channels would be
    is_thin = array.ndim > 2 and array.shape[axis] * 2 <= sorted(array.shape)[1]
    if array.ndim <= 2:
        add_in_pieces(reading, array)
    elif options.channel is not None or array.ndim > 3:
        add_channels(reading, array, axis, options.channel)
    elif is_thin and array.size < 100 * PIECE and _has_channels(array, axis):
        add_channels(reading, array, axis, None)
    else:
        add_in_pieces(reading, array)
    return reading


def _has_channels(array: Array, axis: int) -> bool:
    """Whether an axis holds channels, and not the slices of a volume.

    Channels are a few layers of 0 and 1, any number of one-hot layers, or RGB(A) colours.
    """
    layers = array.shape[axis]
    if array.max() <= 1:
        return layers <= FEW_CHANNELS or is_one_hot(np.moveaxis(array, axis, 0))
    return layers in (3, 4) and (axis == -1 or array.max() > 127)


def read_npy(path: Path, options: ReadOptions) -> Reading:
    """Count a `.npy` file, mapped and not loaded."""
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    options.check_pixels(array.size, in_pieces=True)
    return read_array(array, options)


def chosen_key(keys: list[str], asked: str | None) -> str:
    """Of a file's arrays, the one that was asked for, the only one, or that with a mask's name."""
    if asked is not None:
        chosen = [key for key in keys if key == asked]
    elif len(keys) == 1:
        chosen = keys
    else:
        chosen = [key for key in keys if key in MASK_KEYS]
        chosen = chosen or [key for key in keys if key.lower() in (*MASK_KEYS, *MATLAB_KEYS)]
    if len(chosen) != 1:
        raise WdesError(f"it holds the arrays {listing(keys)}. Name the labels with --key")
    return chosen[0]


def read_npz(path: Path, options: ReadOptions) -> Reading:
    """Count the labels in a `.npz` file: its only array, or the one with a mask's name."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        with archive.open(f"{chosen_key(keys, options.key)}.npy") as file:
            is_version_1 = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
            shape, _, _ = read_header(file)
            options.check_pixels(math.prod(shape))
            file.seek(0)
            return read_array(npy.read_array(file, allow_pickle=False), options)
