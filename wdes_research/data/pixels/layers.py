"""Several mask files that together label one image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.canvas import BACKGROUND, Canvas
from wdes_research.data.pixels.jobs import decode
from wdes_research.data.pixels.reading import GREY, Reading, hex_name, merge
from wdes_research.data.pixels.regions import arrays_of, count_regions
from wdes_research.errors import WdesError

SOFT = "soft edges are cut at 127"
FAINT = "some masks hold several values"  # instance ids, or a faint mask among soft ones
NEARLY_WHITE = 231


def _labels(reading: Reading, array: Array, channel: Any) -> tuple[Array, bool]:
    """A file's labels as one array in which white is 255, and whether they are packed colours."""
    if not reading.colour:
        palette = reading.palette
        is_black_and_white = set(palette.values()) <= {0, 255 * GREY} and palette.get(0, 0) == 0
        if array.dtype == bool or (palette and is_black_and_white):
            return np.uint8(255) * (array != 0), False
        return (np.rint(array) if array.dtype.kind == "f" else array), False
    rgba = array[..., None].view(np.uint8)
    if isinstance(channel, int):
        return rgba[..., channel], False
    colours = {key & 0xFFFFFF for key in reading.tally}
    if len(colours) == 1 and len(reading.tally) > 1:  # only the alpha channel varies
        return rgba[..., 3], False
    if reading.lossy or not np.ptp(rgba[..., :3], axis=-1).any():
        return rgba[..., :3].max(axis=-1), False
    return array & 0xFFFFFF, True


def _shapes(
    reading: Reading, name: str | None, options: ReadOptions, soft: bool, remarks: set[str]
) -> Iterator[tuple[Any, Array]]:
    """Each class that a file holds, with its pixels. A blank file yields one with none."""
    for layer, array in arrays_of(reading):
        if layer is not None:
            if layer != 0:  # the first of several one-hot channels is the background
                yield name or layer, array
            continue
        mask, coloured = _labels(reading, array, options.channel)
        values = [int(value) for value in np.unique(mask) if value]
        has_greys = not coloured and options.snap is not False and 0 < max(values, default=0) <= 255
        is_blurred = values and len(values) > (1 if name else 6) and values[-1] >= NEARLY_WHITE
        if has_greys and (reading.lossy or is_blurred or (soft and values != [255])):
            remarks.add(SOFT)
            yield name or 255, mask > 127
            continue
        if has_greys and values != [255]:
            remarks.add(FAINT)
        if name or not values:
            yield name, mask != 0
        else:
            for value in values:
                yield hex_name(value) if coloured else value, mask == value


def paint_masks(
    path: Path, options: ReadOptions, names: tuple[str | None, ...], soft: bool, *others: Path
) -> Reading:
    """Count an image's masks together. A file with a name in `names` is that class where it is set.

    `soft` says that other masks of the dataset have soft edges, so that faint greys are no labels.
    `others` are the further masks, and then any files that hold their data, for the cache to watch.
    """
    canvas = None
    shape = None
    voxel = None
    remarks: set[str] = set()
    objects: dict[Any, int] = {}
    for file, name in zip((path, *others), names, strict=False):
        try:
            reading = decode(file, replace(options, keep_pixels=True, only_pixels=False))
        except (OSError, ValueError, SyntaxError) as error:
            raise WdesError(
                f"{file.name}: {str(error).rstrip('.')}. Replace it with a sound copy"
            ) from error
        if reading.is_photo and options.snap is not False:
            raise WdesError(f"{file.name} looks like a photo. Narrow --layout to the masks")
        for label, region in _shapes(reading, name, options, soft, remarks):
            shape = shape or region.shape
            voxel = voxel or reading.voxel
            if region.shape != shape:
                raise WdesError(
                    f"its masks differ in size ({shape} and {region.shape} in {file.name}). If "
                    "they are of different images, tell those apart in --layout"
                )
            rows = region.reshape(-1, shape[-1])
            background = BACKGROUND if name else 0
            canvas = canvas or Canvas(rows.shape[::-1], options, "smaller", background)
            canvas.paste(label, rows, 0, 0)
            if options.counts_objects and region.any():
                merge(objects, {label: count_regions(region)})
    painted = canvas.reading((), *sorted(remarks)) if canvas else Reading()
    if painted.kept:
        painted.kept = [(label, pixels.reshape(shape or -1)) for label, pixels in painted.kept]
    return replace(painted, objects=objects, voxel=voxel)
