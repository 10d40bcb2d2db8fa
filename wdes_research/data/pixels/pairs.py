"""A predicted mask against its truth: laid on it, and counted by pairs of values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER
from wdes_research.data.pixels.arrays import UnclearChannels
from wdes_research.data.pixels.canvas import Canvas
from wdes_research.data.pixels.grids import Turn
from wdes_research.data.pixels.jobs import Job, decode
from wdes_research.data.pixels.placement import Misplaced, OtherSize, Placement, lie_alike, place
from wdes_research.data.pixels.reading import PIECE, Fractions, Reading, Tally, merge
from wdes_research.data.pixels.regions import arrays_of
from wdes_research.data.pixels.shapes import paint_runs
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError

NO_DATA = "void"  # the value of the pixels that a file itself marks as missing
OUTSIDE = -(2**40)  # stands for NO_DATA in an array; no file holds such a label
LEAST_CONFIDENCE = 0.25  # the default of Ultralytics' predict
THUMBNAIL_SIDES = {2: 96, 3: 32}  # by the number of axes


class Fault(Enum):
    """Why a prediction cannot be compared with its truth."""

    SIZE = auto()
    SPACE = auto()
    FRACTIONS = auto()
    CHANNELS = auto()
    PHOTO = auto()
    BOXES = auto()
    RUN_LENGTHS = auto()
    TRUE_LAYERS = auto()


class Unscorable(Exception):
    """Its arguments are a `Fault`, and any detail in words."""


class Mask(NamedTuple):
    """Pixels as whole numbers, and the stored value of each number that is not its own."""

    pixels: Array
    values: Mapping[int, Any]

    def thumbnail(self) -> "Mask":
        """As many evenly spaced pixels along each axis, so that it can be turned in any way."""
        side = THUMBNAIL_SIDES[self.pixels.ndim]
        centres = (np.arange(side) + 0.5) / side
        places = [(centres * length).astype(int) for length in self.pixels.shape]
        return Mask(self.pixels[np.ix_(*places)], self.values)


@dataclass
class Comparison(Reading):
    """A prediction's reading, whose tally is by pairs of a true and a predicted value."""

    fault: Fault | None = None
    detail: str = ""
    true_nodata: int | None = None
    placement: Placement | None = None
    shape: tuple[int, ...] = ()
    thumbnails: tuple[Mask, Mask] | None = None  # of the truth and the prediction


def painted(reading: Reading) -> Mask:
    """A reading's pixels as one array. Where its layers overlap, the smaller one wins."""
    layers = arrays_of(reading)
    if not layers:  # an image without any shape, which fits a prediction of any size
        return Mask(np.zeros((), np.uint8), {0: None})
    if len(layers) == 1 and layers[0][0] is None:
        pixels = np.squeeze(layers[0][1])
        values = reading.meanings
        if pixels.dtype.kind == "f":
            pixels = np.rint(pixels).astype(np.int64)
        elif pixels.dtype == bool:
            pixels = (pixels != 0).view(np.uint8)  # Pillow stores True as 255
    elif any(name is None for name, _ in layers):
        raise WdesError("its pages differ in size, so it is no single image. Save each by itself")
    else:
        layers.sort(key=lambda layer: -np.count_nonzero(layer[1]))
        pixels = np.zeros(layers[0][1].shape, np.uint16)
        for number, (_, is_held) in enumerate(layers, 1):
            pixels[is_held] = number
        pixels = np.squeeze(pixels)
        values = dict(enumerate([None, *(name for name, _ in layers)]))
    if reading.outside is not None:
        pixels = np.where(np.squeeze(reading.outside), OUTSIDE, pixels.astype(np.int64))
        values = {**values, OUTSIDE: NO_DATA}
    return Mask(pixels, values)


def count_pairs(truth: Array, prediction: Array) -> Tally:
    """Pixels by true and predicted value. As in `count_labels`, runs are counted."""
    order: Any = "F" if truth.flags.f_contiguous else "C"  # saves copying a NIfTI volume
    truth = truth.ravel(order)
    prediction = prediction.ravel(order)
    tally: Tally = {}
    for start in range(0, truth.size, PIECE):
        true = truth[start : start + PIECE]
        predicted = prediction[start : start + PIECE]
        is_start = np.ones(true.size + 1, bool)
        np.logical_or(true[1:] != true[:-1], predicted[1:] != predicted[:-1], out=is_start[1:-1])
        edges = is_start.nonzero()[0]
        starts = edges[:-1]
        # A complex number holds any two labels exactly, and sorts by the first.
        pairs, places = np.unique(true[starts] + 1j * predicted[starts], return_inverse=True)
        pixels = np.bincount(places, np.diff(edges)).tolist()
        counted = zip(pairs.tolist(), pixels, strict=True)
        merge(tally, {(int(pair.real), int(pair.imag)): int(n) for pair, n in counted})
    return tally


def _polygons(path: Path, shape: tuple[int, ...], options: ReadOptions) -> Reading:
    """The outlines that Ultralytics' save_txt wrote. It writes no file where it found nothing."""
    if len(shape) != 2:
        raise Unscorable(Fault.SIZE, "polygons against a truth that is no picture")
    height, width = shape
    canvas = Canvas((width, height), options, "smaller", background=None)
    lines = read_text(path).split("\n") if path.exists() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            label, *values = map(float, line.split())
        except ValueError:
            label = -1.0
            values = []
        confidence = values.pop() if len(values) % 2 else 1.0
        is_in_range = all(-0.1 <= value <= 1.1 for value in (*values, confidence))
        if label < 0 or not label.is_integer() or len(values) < 4 or not is_in_range:
            raise WdesError(f"line {number} is not a class and x y pairs from 0 to 1")
        if len(values) == 4:
            raise Unscorable(Fault.BOXES, "")
        if confidence >= LEAST_CONFIDENCE:
            points = np.reshape(values, (-1, 2)) * [width, height]
            canvas.draw(int(label), "polygon", np.trunc(points))
    return canvas.reading(())


def _predicted(path: Path, true_shape: tuple[int, ...], options: ReadOptions) -> Reading:
    if path.suffix.lower() == ".txt":
        return _polygons(path, true_shape, replace(options, overlap=None))
    try:
        reading = decode(path, options)
    except Fractions:
        raise Unscorable(Fault.FRACTIONS, "") from None
    except UnclearChannels:
        raise Unscorable(Fault.CHANNELS, "") from None
    if reading.colour and reading.is_photo:
        raise Unscorable(Fault.PHOTO, "")
    return reading


def _truth(job: Job, options: ReadOptions) -> Reading:
    if job.function is paint_runs:
        raise Unscorable(Fault.RUN_LENGTHS, "")
    others = [path for path in job.arguments if isinstance(path, Path) and RASTER.search(path.name)]
    if job.path and others and not lie_alike(job.path, others):
        raise Unscorable(Fault.TRUE_LAYERS, "")
    return job.function(job.path, options, *job.arguments)


def laid_together(path: Path, options: ReadOptions, job: Job) -> tuple[Mask, Mask, Comparison]:
    """The truth that `job` reads, the prediction turned onto it, and what is known of that file."""
    options = replace(options, keep_pixels=True, only_pixels=True, measure="pixels")
    true_reading = _truth(job, options)
    truth = painted(true_reading)
    reading = _predicted(path, truth.pixels.shape, options)
    prediction = painted(reading)
    shape = truth.pixels.shape or prediction.pixels.shape
    placement = Placement(Turn(tuple(range(len(shape)))), is_stated=True)
    if truth.pixels.ndim and prediction.pixels.ndim:
        try:
            placement = place(path, prediction.pixels.shape, job.path, shape)
        except OtherSize as error:
            has_channels = prediction.pixels.ndim > len(shape)
            raise Unscorable(Fault.CHANNELS if has_channels else Fault.SIZE, str(error)) from None
        except Misplaced as error:
            raise Unscorable(Fault.SPACE, str(error)) from None
        if not placement.turn.changes_nothing:
            prediction = Mask(placement.turn.apply(prediction.pixels), prediction.values)
    else:
        truth = Mask(np.broadcast_to(truth.pixels, shape), truth.values)
        prediction = Mask(np.broadcast_to(prediction.pixels, shape), prediction.values)
    comparison = Comparison(
        colour=reading.colour,
        palette=reading.palette,
        nodata=reading.nodata,
        true_nodata=true_reading.nodata,
        placement=placement,
        shape=shape,
    )
    return truth, prediction, comparison


def compare_masks(
    path: Path,
    options: ReadOptions,
    with_thumbnails: bool,
    function: Any,
    true_path: Path | None,
    *arguments: Any,
) -> Comparison:
    """Count a prediction against its truth, which `function` reads as a job does."""
    job = Job("", function, true_path, arguments)
    try:
        truth, prediction, comparison = laid_together(path, options, job)
    except Unscorable as error:
        fault, detail = error.args
        return Comparison(fault=fault, detail=detail)
    tally = comparison.tally
    for (true, predicted), pixels in count_pairs(truth.pixels, prediction.pixels).items():
        pair = truth.values.get(true, true), prediction.values.get(predicted, predicted)
        tally[pair] = tally.get(pair, 0) + pixels
    if with_thumbnails and truth.pixels.ndim in THUMBNAIL_SIDES:
        comparison.thumbnails = truth.thumbnail(), prediction.thumbnail()
    return comparison
