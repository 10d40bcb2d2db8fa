"""GeoJSON features on a canvas, drawn by rasterio."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.canvas import Canvas
from wdes_research.data.pixels.images import image_size
from wdes_research.data.pixels.reading import Reading
from wdes_research.errors import require

LARGEST_CANVAS = 1 << 26
COARSE = "very large images are counted on a coarser grid"


def rasterio() -> Any:
    """The library, or the error that names its extra."""
    return require("rasterio", "geojson", "GeoJSON")


def paint_features(
    path: Path, options: ReadOptions, shapes: list[tuple[str, Any]], place: tuple[float, ...]
) -> Reading:
    """Count an image's polygons. `place` is its affine transform, if they lie on a map."""
    affine = rasterio().Affine
    from rasterio.features import bounds, rasterize

    width, height = image_size(path, options)
    step = math.ceil(math.sqrt(width * height / LARGEST_CANVAS))
    size = [math.ceil(width / step), math.ceil(height / step)]
    canvas = Canvas(size, options, "smaller")
    grid = (affine(*place) if place else affine.identity()) * affine.scale(step)
    with rasterio().Env():
        for name, geometry in shapes:
            west, south, east, north = bounds(geometry)
            corners = np.array([~grid * (x, y) for x in (west, east) for y in (south, north)])
            left, top = np.clip(np.floor(corners.min(axis=0)), 0, size).astype(int).tolist()
            right, bottom = np.clip(np.ceil(corners.max(axis=0)), 0, size).astype(int).tolist()
            if right > left and bottom > top:
                # A margin keeps GDAL from taking a grid at the origin for a missing one.
                window = grid * affine.translation(left - 2, top - 2)
                shape = bottom - top + 2, right - left + 2
                stamp = rasterize([geometry], shape, transform=window, dtype="uint8")
                canvas.paste(name, stamp[2:, 2:], left, top)
    reading = canvas.reading(name for name, _ in shapes)
    if step > 1:
        reading.remarks.append(COARSE)
    for tally in (reading.tally, reading.covered):
        tally.update({name: pixels * step**2 for name, pixels in tally.items()})
    if place:
        from tifffile import TiffFile

        from wdes_research.data.pixels.tiffs import set_place

        with TiffFile(path) as file:
            set_place(reading, file.pages[0])
    return reading
