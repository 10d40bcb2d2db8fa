"""TIFF stacks and GeoTIFFs, a strip or a tile at a time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import (
    FEW_CHANNELS,
    UNCLEAR,
    UnclearChannels,
    add_channels,
    add_in_pieces,
    is_one_hot,
)
from wdes_research.data.pixels.grids import Grid
from wdes_research.data.pixels.images import opened
from wdes_research.data.pixels.reading import GREY, INVERTED, PIECE, Reading
from wdes_research.errors import WdesError

NODATA = "GDAL_NODATA"
BLANK = -(2**31)  # stands for a no-data value that is no label, such as NaN
# The values of TIFF's tag PhotometricInterpretation.
WHITE_IS_ZERO = 0
BLACK_IS_ZERO = 1
RGB = 2
PALETTE = 3
MASK = 4
YCBCR = 6
# The bits of its tag NewSubfileType.
OVERVIEW_PAGE = 1
MASK_PAGE = 4
JPEG_COMPRESSIONS = (6, 7)
# The values of GeoTIFF's keys.
PIXEL_IS_POINT = 2
USER_DEFINED = "32767"
WITH_CODECS = 'Run pip install ".[tiff]"'


def _transform(page: Any) -> Array | None:
    """The 2 x 3 matrix from a column, a row and 1 to a map's x and y, if the page lies on a map."""
    tag = page.tags.valueof
    if matrix := tag("ModelTransformationTag"):
        transform = np.reshape(matrix, (4, 4)).astype(float)[:2, [0, 1, 3]]
    elif (scale := tag("ModelPixelScaleTag")) and (tie := tag("ModelTiepointTag")):
        column, row, _, x, y = tie[:5]
        transform = np.array(
            [[scale[0], 0, x - column * scale[0]], [0, -scale[1], y + row * scale[1]]]
        )
    else:
        return None
    # Some programs write this where they know no place: x is the column, and y the row.
    counts_pixels = transform[0, 0] == 1 and np.array_equal(np.abs(transform), np.eye(2, 3))
    if counts_pixels:
        return None
    if (page.geotiff_tags or {}).get("GTRasterTypeGeoKey") == PIXEL_IS_POINT:
        transform[:, 2] = transform @ (-0.5, -0.5, 1)  # the tie is at a pixel's centre
    return transform


def _reference_system(page: Any) -> str:
    keys = page.geotiff_tags or {}
    code = keys.get("ProjectedCSTypeGeoKey", keys.get("GeographicTypeGeoKey"))
    return "" if code is None else str(int(code))


def locate(page: Any) -> tuple[list[float], str]:
    """The extent in map coordinates, if there is one, and the code of their reference system."""
    transform = _transform(page)
    if transform is None:
        return [], ""
    corners = [(x, y, 1) for x in (0, page.imagewidth) for y in (0, page.imagelength)]
    places = np.array(corners) @ transform.T
    return [*places.min(axis=0).tolist(), *places.max(axis=0).tolist()], _reference_system(page)


def tiff_grids(path: Path) -> list[Grid]:
    """The grid of a GeoTIFF; none for another TIFF."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        transform = _transform(page)
        if transform is None:
            return []
        system = _reference_system(page)
        grid = Grid.of(
            (page.imagelength, page.imagewidth),
            (transform[:, 1], transform[:, 0]),
            transform @ (0.5, 0.5, 1),
            "" if system == USER_DEFINED else system,
        )
    return [grid]


def set_place(reading: Reading, page: Any) -> None:
    """Record where a raster lies, if it says."""
    reading.extent, crs = locate(page)
    if reading.extent:
        left, bottom, right, top = reading.extent
        reading.place = {"x": (left + right) / 2, "y": (bottom + top) / 2, "crs": crs}


def _pieces(page: Any, options: ReadOptions, nodata: float | None) -> Iterator[Array]:
    """Rows x columns x samples, without the padding of edge tiles."""
    planes, _, height, width, samples = page.shaped
    if planes > 1 or page.size <= PIECE or options.reads_whole:
        options.check_pixels(height * width)
        pixels = page.asarray().reshape(page.shaped)
        yield np.moveaxis(pixels, 0, -1).reshape(-1, width, planes * samples)
        return
    options.check_pixels(page.size, in_pieces=True)
    if page.is_memmappable:
        mapped = page.asarray(out="memmap").reshape(-1, width, samples)
        rows = 1 + PIECE // width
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


def can_decode(page: Any) -> bool:
    """Whether tifffile has the codec for a page."""
    try:
        next(page.segments(maxworkers=1, buffersize=1))
    except (ValueError, ImportError, NotImplementedError) as error:
        if "imagecodecs" in str(error):
            return False
        raise
    return True


def _by_pillow(path: Path, page: Any, options: ReadOptions) -> Array:
    """The stored values. Pillow has LZW and JPEG built in, but decodes a page whole."""
    if page.imagelength * page.imagewidth > options.max_pixels:
        raise WdesError(
            f"it is too large to decode whole. {WITH_CODECS} to count it in pieces, or raise "
            "--max-pixels"
        )
    with opened(path, options) as image:
        image.seek(page.index)
        array = np.atleast_3d(image)
        mode = image.mode
    if array.shape[-1] != page.samplesperpixel or array.itemsize < page.dtype.itemsize:
        raise WdesError(f"its compression needs imagecodecs. {WITH_CODECS}")
    if page.photometric == WHITE_IS_ZERO and mode in ("1", "L"):  # Pillow gives what is shown
        array = ~array
    if mode == "L" and page.bitspersample < 8:
        array = array // (255 // (2**page.bitspersample - 1))
    return array.astype(page.dtype)


def _stored_pieces(
    path: Path, page: Any, options: ReadOptions, nodata: float | None
) -> Iterator[Array]:
    options.check_pixels(page.size, in_pieces=True)
    options.check_pixels(0 if page.is_memmappable else math.prod(page.chunks))
    if page.is_memmappable or can_decode(page):
        yield from _pieces(page, options, nodata)
    else:
        yield _by_pillow(path, page, options)


def _whole_page(path: Path, page: Any, options: ReadOptions) -> Array:
    options.check_pixels(page.size)
    return next(_stored_pieces(path, page, replace(options, keep_pixels=True), None))


def _is_overview(page: Any, first: Any) -> bool:
    """Whether a page is a smaller copy of the first. Some pyramids do not mark their overviews."""
    scale = first.imagewidth / page.imagewidth
    has_its_proportions = abs(first.imagelength / scale - page.imagelength) <= 1
    return bool(page.subfiletype & OVERVIEW_PAGE or (scale >= 1.9 and has_its_proportions))


def _colours(page: Any, labels: Any) -> dict[int, int]:
    """The colour in which each stored value is shown, where that is not the value itself."""
    if page.photometric == PALETTE and page.colormap is not None:
        colours = (page.colormap >> 8).T.astype(np.int64) @ [1, 256, 65536]
        return {label: int(colours[label]) for label in labels if label >= 0}
    if page.samplesperpixel > 1 or page.bitspersample > 8:
        return {}
    top = 2**page.bitspersample - 1
    shown = [label for label in labels if label >= 0]
    if page.photometric == WHITE_IS_ZERO:
        return {label: (top - label) * 255 // top * GREY for label in shown}
    return {label: 255 * label * GREY for label in shown} if top == 1 else {}


def _add_series(reading: Reading, array: Array, axes: str, channel: Any) -> None:
    """Count a stack of pages whose axes the header names, as in "CYX"."""
    axis = axes.index("C") if "C" in axes else 0
    # ImageJ's files call any third axis that was given no name a channel.
    has_many = channel is None and array.shape[axis] > FEW_CHANNELS
    if channel != "each" and "C" not in axes:
        add_in_pieces(reading, array, colour=axes[-1] == "S")
    elif has_many and not is_one_hot(np.moveaxis(array, axis, 0)):
        add_in_pieces(reading, array)
    elif channel is None and not is_one_hot(np.moveaxis(array, axis, 0)):
        raise UnclearChannels(UNCLEAR)
    else:
        add_channels(reading, array, axis, channel)


def _is_cut_short(file: Any, pages: list[Any]) -> bool:
    """Whether the file is truncated. tifffile skips lost pages without raising an error."""
    file.filehandle.seek(file.pages.next_page_offset)
    points_onwards = any(file.filehandle.read(file.tiff.offsetsize))
    ends = (max(np.add(page.dataoffsets, page.databytecounts)) for page in pages)
    return points_onwards or max(ends) > file.filehandle.size


def _add_valid(
    reading: Reading, array: Array, is_valid: Array, nodata: float | None, channel: Any
) -> None:
    """Count a page, less the pixels that its page of the kind "mask" leaves out."""
    reading.masked = int((~is_valid).sum())
    if reading.kept is not None:
        _add(reading, np.where(is_valid[..., None], array, 0), nodata, channel)
    elif is_valid.any():
        _add(reading, array[is_valid][None], nodata, channel)


def read_tiff(path: Path, options: ReadOptions) -> Reading:
    """Count every page but the overviews. Pixels outside a page of the kind "mask" are void."""
    with tifffile.TiffFile(path) as file:
        all_pages: list[Any] = [page.aspage() for page in file.pages]
        first = next(
            page for page in all_pages if not page.subfiletype & (OVERVIEW_PAGE | MASK_PAGE)
        )
        all_pages = [page for page in all_pages if not _is_overview(page, first)]
        pages = [page for page in all_pages if not page.subfiletype & MASK_PAGE]
        mask_pages = [page for page in all_pages if page.subfiletype & MASK_PAGE]
        if _is_cut_short(file, all_pages):
            raise WdesError("it is cut short. Copy it again")
        if first.photometric not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, MASK, YCBCR):
            raise WdesError("its colours are CMYK, Lab or the like. Save it as grey or RGB")

        reading = Reading.begin(options, lossy=first.compression in JPEG_COMPRESSIONS)
        set_place(reading, first)
        text = first.tags.valueof(NODATA)
        nodata = None if text is None else float(text.replace(",", "."))
        if nodata is not None:
            reading.nodata = int(nodata) if nodata.is_integer() and abs(nodata) < 2**31 else BLANK

        series = file.series[0]
        is_rgb = first.photometric in (RGB, YCBCR) and first.dtype == np.uint8
        channel = "colour" if is_rgb and options.channel != "slices" else options.channel
        has_one_header = len(file.pages) == 1 and series.size > first.size * len(pages)
        if has_one_header:  # as ImageJ writes a large stack
            options.check_pixels(series.size)
            _add_series(reading, file.asarray(), series.axes, options.channel)
        elif len(pages) > 1 and not is_rgb and ("C" in series.axes or channel == "each"):
            options.check_pixels(sum(page.size for page in pages))
            array = np.stack([_whole_page(path, page, options) for page in pages])
            if "C" in series.axes and array.size == series.size:
                _add_series(reading, array.reshape(series.shape), series.axes, channel)
            else:
                _add_series(reading, array[..., 0], "IYX", channel)
        elif mask_pages and len(pages) == 1:
            is_valid = _whole_page(path, mask_pages[0], options)[..., 0] != 0
            _add_valid(reading, _whole_page(path, first, options), is_valid, nodata, channel)
            if options.keep_pixels:
                reading.outside = ~is_valid
        else:
            for page in pages:
                for piece in _stored_pieces(path, page, options, nodata):
                    _add(reading, piece, nodata, channel)

        reading.palette = {} if reading.remarks else _colours(first, reading.tally)
        if first.photometric == WHITE_IS_ZERO:
            reading.remarks.append(INVERTED)
    return reading
