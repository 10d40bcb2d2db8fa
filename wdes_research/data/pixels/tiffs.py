"""TIFF stacks and GeoTIFFs, a strip or a tile at a time."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import add_channels, add_in_pieces, read_array
from wdes_research.data.pixels.images import add_image, opened
from wdes_research.data.pixels.reading import PIECE, Reading
from wdes_research.errors import WdesError
from wdes_research.support.arrays import Array

SCALE, TIEPOINT, MATRIX, GEOKEYS, NODATA = 33550, 33922, 34264, 34735, 42113
BLANK = -(2**31)  # stands for a no-data value that is no label, such as NaN


def _locate(reading: Reading, page: Any) -> None:
    """The centre and the extent in map coordinates, and the code of their reference system."""
    tag = page.tags.valueof
    column, row = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * [[page.imagewidth], [page.imagelength]]
    if matrix := tag(MATRIX):
        x, y = (matrix[n] * column + matrix[n + 1] * row + matrix[n + 3] for n in (0, 4))
    elif (scale := tag(SCALE)) and (tie := tag(TIEPOINT)):
        x, y = tie[3] + (column - tie[0]) * scale[0], tie[4] - (row - tie[1]) * scale[1]
    else:
        return
    keys = tag(GEOKEYS) or ()
    codes = dict(zip(keys[4::4], keys[7::4], strict=False))
    crs = str(codes.get(3072, codes.get(2048, "")))
    reading.place = {"x": float(x.mean()), "y": float(y.mean()), "crs": crs}
    reading.extent = list(map(float, (x.min(), y.min(), x.max(), y.max())))


def _pieces(page: Any, options: ReadOptions, nodata: float | None) -> Iterator[Array]:
    """Rows x columns x samples, without the padding of edge tiles."""
    planes, _, height, width, samples = page.shaped
    if planes > 1 or page.size <= PIECE:
        options.check_pixels(height * width)
        whole = page.asarray().reshape(page.shaped)
        yield np.moveaxis(whole, 0, -1).reshape(-1, width, planes * samples)
        return
    options.check_pixels(page.size, in_pieces=True)
    if page.is_memmappable:
        mapped, rows = page.asarray(out="memmap").reshape(-1, width, samples), 1 + PIECE // width
        yield from (mapped[top : top + rows] for top in range(0, len(mapped), rows))
        return
    options.check_pixels(math.prod(page.chunks))
    for piece, (_, _, top, left, _), shape in page.segments(maxworkers=1, buffersize=PIECE):
        filled = np.full(shape, nodata or 0, page.dtype) if piece is None else piece
        yield from filled[:, : height - top, : width - left]


def _add(reading: Reading, piece: Array, nodata: float | None, channel: Any) -> None:
    if reading.nodata == BLANK and piece.dtype.kind == "f":
        piece = np.where(np.isnan(piece) | (piece == piece.dtype.type(nodata)), BLANK, piece)
    if piece.shape[-1] == 1:
        add_in_pieces(reading, piece[..., 0])
    else:
        add_channels(reading, piece, -1, channel)


def _can_decode(page: Any) -> bool:
    try:
        next(page.segments(maxworkers=1, buffersize=1))
    except (ValueError, ImportError, NotImplementedError) as error:
        if "imagecodecs" in str(error):
            return False
        raise
    return True


def _add_by_pillow(reading: Reading, path: Path, page: Any, options: ReadOptions) -> None:
    """Pillow has LZW and JPEG built in, but decodes a page whole."""
    if page.imagelength * page.imagewidth > options.max_pixels:
        raise WdesError(
            'it is too large to decode whole. Run pip install ".[tiff]" to count it in pieces, '
            "or raise --max-pixels"
        )
    with opened(path, options) as image:
        image.seek(page.index)
        add_image(reading, image)


def _is_cut_short(file: Any, pages: list[Any]) -> bool:
    """tifffile passes over pages that are lost, so see that the last points to no other."""
    file.filehandle.seek(file.pages.next_page_offset)
    dangling = any(file.filehandle.read(file.tiff.offsetsize))
    ends = (max(np.add(page.dataoffsets, page.databytecounts)) for page in pages)
    return dangling or max(ends) > file.filehandle.size


def read_tiff(path: Path, options: ReadOptions) -> Reading:
    """Count every page but the overviews."""
    with tifffile.TiffFile(path) as file:
        pages: list[Any] = [page.aspage() for page in file.pages]
        pages = [page for page in pages if not page.subfiletype & 5]
        first = pages[0]
        if _is_cut_short(file, pages):
            raise WdesError("it is cut short. Copy it again")
        stacked = len(pages) > 1 and options.channel == "each"
        if stacked or (file.is_imagej and file.series[0].size > first.size * len(pages)):
            options.check_pixels(file.series[0].size)
            return read_array(file.asarray(), options)
        text = first.tags.valueof(NODATA)
        nodata = None if text is None else float(text.replace(",", "."))
        reading = Reading(lossy=first.compression in (6, 7))
        _locate(reading, first)
        if nodata is not None:
            reading.nodata = int(nodata) if nodata.is_integer() and abs(nodata) < 2**31 else BLANK
        is_rgb = first.photometric in (2, 6) and first.dtype == np.uint8
        for page in pages:
            options.check_pixels(page.size, in_pieces=True)
            options.check_pixels(0 if page.is_memmappable else math.prod(page.chunks))
            if not page.is_memmappable and not _can_decode(page):
                _add_by_pillow(reading, path, page, options)
                continue
            for piece in _pieces(page, options, nodata):
                _add(reading, piece, nodata, "colour" if is_rgb else options.channel)
        if first.photometric == 3 and first.colormap is not None:
            colours = (first.colormap >> 8).T.astype(np.int64) @ [1, 256, 65536]
            reading.palette = {label: int(colours[label]) for label in reading.tally}
    return reading
