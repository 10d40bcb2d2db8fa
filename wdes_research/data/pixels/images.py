"""Masks that Pillow decodes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from wdes_research._utils.forks import hold_across_fork
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import SLIDES
from wdes_research.data.pixels.reading import GREY, PIECE, Reading, are_plain
from wdes_research.errors import WdesError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")
MODES = ("1", "L", "P", "I", "F", "LA", "RGB", "RGBA")  # and "I;16" with its variants
EXIF_ORIENTATION = 274
TURNED = (5, 6, 7, 8)  # the EXIF orientations that exchange width and height


class _LiftedPixelLimit:
    """Lifts Pillow's global limit on pixels while any thread reads. Ordinary rasters exceed it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._pillows_limit: Any = None
        hold_across_fork(self._lock)

    def __enter__(self) -> None:
        with self._lock:
            if self._readers == 0:
                self._pillows_limit = Image.MAX_IMAGE_PIXELS
                Image.MAX_IMAGE_PIXELS = None
            self._readers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._readers -= 1
            if self._readers == 0:
                Image.MAX_IMAGE_PIXELS = self._pillows_limit


_LIFTED_PIXEL_LIMIT = _LiftedPixelLimit()


@contextmanager
def opened(source: Any, options: ReadOptions, formats: Any = FORMATS) -> Iterator[Any]:
    """An image within our own limit on pixels."""
    with _LIFTED_PIXEL_LIMIT, Image.open(source, formats=formats) as image:
        options.check_pixels(image.width * image.height)
        yield image


def _add_pixels(reading: Reading, image: Image.Image) -> None:
    rows = max(4, PIECE // image.width // 4 * 4) if reading.kept is None else image.height
    for top in range(0, image.height, rows):
        box = (0, top, image.width, min(top + rows, image.height))
        piece = np.asarray(image if image.height <= rows else image.crop(box))
        if piece.ndim == 2:
            reading.add(piece)
        else:
            reading.add_colours(piece)


def add_image(reading: Reading, image: Image.Image) -> None:
    """Count an image: a palette's index, never its colour."""
    if image.mode not in MODES and not image.mode.startswith("I;"):
        raise WdesError(f"its colour mode is {image.mode}. Save it as grey, palette or RGB")
    # Pillow counts bytes in less time than it takes to hand them to NumPy.
    needs_only_counts = image.mode in ("L", "P") and reading.kept is None and not reading.lossy
    bins = image.histogram() if needs_only_counts else []
    tally = dict(compress(enumerate(bins), bins))
    if tally and are_plain(tally):
        reading.add_plain(tally, image.width * image.height)
    else:
        _add_pixels(reading, image)
    if image.mode == "1":
        reading.palette = {label: 255 * GREY * label for label in reading.tally}
    elif image.mode == "P":
        colours = bytes(image.getpalette() or ())
        reading.palette = {
            label: int.from_bytes(colours[3 * label : 3 * label + 3], "little")
            for label in reading.tally
        }


def _is_lossy(image: Image.Image, path: Path) -> bool:
    if image.format == "WEBP":
        with path.open("rb") as file:
            return b"VP8L" not in file.read(4096)
    return image.format in ("JPEG", "MPO")


def read_image(path: Path, options: ReadOptions) -> Reading:
    """Count a PNG, JPEG, BMP, GIF or WebP file."""
    with opened(path, options) as image:
        reading = Reading.begin(options, lossy=_is_lossy(image, path))
        is_colour_png = image.format == "PNG" and image.mode.startswith("RGB")
        if is_colour_png and ";16" in str(image.tile[0][3]):  # Pillow would drop the low bytes
            raise WdesError("it has 16-bit colour, which is not read. Save the labels as grey")
        if image.format != "TIFF" and getattr(image, "is_animated", False):
            raise WdesError("it is an animation. Save one mask per file, or a multi-page TIFF")
        if options.only_pixels and image.mode == "L" and image.format != "TIFF":
            return Reading(kept=[(None, np.asarray(image))])
        pages = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        for page in pages:
            add_image(reading, page)
    return reading


def image_size(path: Any, options: ReadOptions) -> tuple[int, int]:
    """A photo's width and height as it is shown, from its header."""
    if str(path).lower().endswith((".tif", ".tiff", ".dng", *SLIDES)):  # Pillow opens few of them
        import tifffile

        with tifffile.TiffFile(path) as file:
            page = file.series[0].keyframe
            return page.imagewidth, page.imagelength
    with opened(path, options) as image:
        is_jpeg = image.format in ("JPEG", "MPO")
        is_turned = is_jpeg and image.getexif().get(EXIF_ORIENTATION) in TURNED
        return image.size[::-1] if is_turned else image.size
