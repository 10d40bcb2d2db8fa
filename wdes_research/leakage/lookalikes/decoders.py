"""Decode a photo as a viewer would show it, and a volume as its voxels."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.images import opened
from wdes_research.errors import require

BACKDROP = (128, 128, 128, 255)  # behind what is transparent: both black and white show on it
MOST_BANDS = 16  # an array whose shortest axis is longer is a volume
SAMPLE = 100_000  # pixels that set the grey scale of a raster
_LIMITS = ReadOptions()


class Volume(NamedTuple):
    """Voxels, which are compared only for being equal."""

    voxels: Array


def eight_bits(values: Array, nodata: float | None = None) -> Image.Image:
    """Turn rows x columns x bands of any type into a grey picture. No-data turns black."""
    step = max(1, math.isqrt(values.shape[0] * values.shape[1] // (40 * SAMPLE)))
    values = values[::step, ::step]
    with np.errstate(invalid="ignore", over="ignore"):
        grey = values.mean(axis=-1, dtype=np.float32)
    grey[~np.isfinite(grey) | (values == nodata).any(axis=-1)] = np.nan
    sample = grey[~np.isnan(grey)][:: 1 + grey.size // SAMPLE]
    if not sample.size:
        return Image.new("L", grey.shape[::-1])
    # A no-data value that nobody declared is the least or the greatest, and must not set the scale.
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    scale_by = inner if inner.size and np.ptp(inner) else sample
    low, high = np.percentile(scale_by, [0.1, 99.9])
    scaled = (grey.clip(low, high) - low) / (high - low or 1)
    return Image.fromarray(np.nan_to_num(255 * scaled).astype(np.uint8))


def _of_array(array: Array, nodata: float | None = None) -> Image.Image | Volume:
    array = np.squeeze(array)
    if array.ndim == 2:
        return eight_bits(array[..., None], nodata)
    if array.ndim == 3 and min(array.shape) <= MOST_BANDS:
        return eight_bits(np.moveaxis(array, int(np.argmin(array.shape)), -1), nodata)
    return Volume(array)


def _of_scan(voxels: Array) -> Image.Image | Volume:
    """In a medical format a third axis holds slices, and never colours, however short it is."""
    return _of_array(voxels) if np.squeeze(voxels).ndim == 2 else Volume(np.squeeze(voxels))


def _by_pillow(path: Path, side: int) -> Image.Image:
    Image.init()
    formats = [name for name in Image.OPEN if name != "EPS"]  # EPS would run Ghostscript
    with opened(path, _LIMITS, formats) as image:
        is_16_bit_png = image.format == "PNG" and ";16" in str(image.tile[0][3])
        if is_16_bit_png and image.mode[0] != "I":
            import cv2  # Pillow keeps only the high byte of 16-bit colour

            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
            return eight_bits(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags)))
        image.draft(None, (side, side))
        shown = ImageOps.exif_transpose(image)
    if shown.mode[0] in "IF":
        return eight_bits(np.asarray(shown)[..., None])
    if shown.has_transparency_data:
        shown = Image.alpha_composite(
            Image.new("RGBA", shown.size, BACKDROP), shown.convert("RGBA")
        )
    return shown.getchannel("L") if shown.mode == "LAB" else shown.convert("RGB")


def _of_tiff(path: Path, side: int) -> Image.Image | Volume:
    import tifffile

    from wdes_research.data.pixels.tiffs import NODATA, can_decode

    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page = series.keyframe
        is_stack = series.size > page.size and "C" not in series.axes
        declared = page.tags.valueof(NODATA)
        is_plain = page.bitspersample <= 8 and declared is None and series.size == page.size
        if (is_plain and page.samplesperpixel <= 4) or not can_decode(page):
            try:
                return _by_pillow(path, side)
            except UnidentifiedImageError:  # an arrangement of bands that Pillow does not know
                pass
        large = [level for level in series.levels if min(level.keyframe.shaped[2:4]) >= side]
        level = large[-1] if large else series  # a pyramid's smallest level that is large enough
        _LIMITS.check_pixels(level.size)
        array = level.asarray()
    if is_stack:
        return Volume(array)
    bands = [axis for axis, name in enumerate(series.axes) if name not in "YX"]
    array = np.moveaxis(array, bands, range(2, array.ndim))
    nodata = None if declared is None else float(declared.replace(",", "."))
    return eight_bits(array.reshape(*array.shape[:2], -1), nodata)


def decode(path: Path, side: int) -> Image.Image | Volume:
    """A file's content. A picture may come smaller than it is stored, but keeps `side` pixels."""
    suffix = path.suffix.lower()
    if suffix in (".tif", ".tiff"):
        return _of_tiff(path, side)
    if suffix == ".npy":
        return _of_array(np.load(path))
    if suffix == ".npz":
        with np.load(path) as arrays:
            return _of_array(max(arrays.values(), key=np.size))
    if suffix == ".mat":
        from scipy.io import loadmat

        return _of_array(max(loadmat(path).values(), key=np.size))
    if suffix in (".nii", ".gz"):
        import nibabel

        return _of_scan(np.asanyarray(nibabel.load(path).dataobj))  # type: ignore[attr-defined]
    if suffix == ".nrrd":
        import nrrd

        return _of_scan(nrrd.read(str(path))[0])
    if suffix in (".mha", ".mhd"):
        itk = require("SimpleITK", "metaimage", "A MetaImage file")
        return _of_scan(itk.GetArrayFromImage(itk.ReadImage(str(path))))
    return _by_pillow(path, side)


def voxel_digest(voxels: Array) -> bytes:
    """A digest that is the same for equal voxels, whatever their type and their axes' order.

    Flipping an axis does not change it either. A blank volume has an empty digest, so that it
    is never taken for a copy.
    """
    if voxels.min() == voxels.max():
        return b""
    voxels = np.atleast_2d(voxels.T if voxels.flags.f_contiguous else voxels)
    profiles = [np.zeros(length, np.uint64) for length in voxels.shape]
    for number, plane in enumerate(voxels):
        # Adding 0 turns -0.0 into 0.0.
        bits = (plane.astype(np.float32) + 0).view(np.uint32).astype(np.uint64)
        # The bits are mixed, so that different voxels are unlikely to have equal sums.
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
        profiles[0][number] = bits.sum()
        for axis, profile in enumerate(profiles[1:]):
            profile += bits.sum(axis=tuple(n for n in range(bits.ndim) if n != axis))
    undirected = sorted(min(sums.tobytes(), sums[::-1].tobytes()) for sums in profiles)
    return hashlib.sha256(b"".join(undirected)).digest()
