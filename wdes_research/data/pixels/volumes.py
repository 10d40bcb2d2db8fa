"""NIfTI and NRRD volumes."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import add_channels, add_in_pieces
from wdes_research.data.pixels.reading import PIECE, Reading, count_labels, merge
from wdes_research.errors import WdesError
from wdes_research.support.arrays import Array

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


def _volume(value: float) -> float | None:
    return float(value) if np.isfinite(value) and value > 0 else None


def read_nifti(path: Path, options: ReadOptions) -> Reading:
    """Count a NIfTI volume, a slab at a time."""
    import nibabel

    image: Any = nibabel.load(path, keep_file_open=True)  # or each slab would unzip from the start
    shape, unit = image.shape, MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)
    reading = Reading(voxel=_volume(np.prod(np.multiply(image.header.get_zooms()[:3], unit))))
    if math.prod(shape[3:]) > 1:
        options.check_pixels(math.prod(shape))
        add_channels(
            reading, np.asanyarray(image.dataobj).reshape(*shape[:3], -1), -1, options.channel
        )
        return reading
    options.check_pixels(math.prod(shape[:2]))
    options.check_pixels(math.prod(shape), in_pieces=True)
    step = max(1, 4 * PIECE // math.prod(shape[:2]))
    for start in range(0, shape[2] if len(shape) > 2 else 1, step):
        slab = image.dataobj[:, :, start : start + step] if len(shape) > 2 else image.dataobj[:]
        add_in_pieces(reading, np.asarray(slab))
    return reading


def _add_segments(reading: Reading, header: Any, layers: Array) -> None:
    """Slicer's segments: each is a value in a layer, and layers may overlap."""
    tallies = [count_labels(layer) for layer in layers]
    for key, name in header.items():
        if found := re.fullmatch(r"Segment(\d+)_Name", key):
            prefix = f"Segment{found[1]}_"
            # Older files have a layer a segment, and say neither.
            tally = tallies[int(header.get(prefix + "Layer", found[1] if len(layers) > 1 else 0))]
            if pixels := tally.get(int(header.get(prefix + "LabelValue", 1))):
                merge(reading.tally, {str(name): pixels})


def read_nrrd(path: Path, options: ReadOptions) -> Reading:
    """Count a NRRD volume, or a 3D Slicer segmentation by its segments' names."""
    import nrrd

    header = nrrd.read_header(str(path))
    if "data file" in header or "datafile" in header:
        raise WdesError("it keeps its data in another file. Save it as a single .nrrd")
    options.check_pixels(math.prod(map(int, header["sizes"])))
    array = nrrd.read(str(path))[0]
    spacing = np.array(header.get("space directions", np.diag(header.get("spacings", []))), float)
    spacing = spacing[np.isfinite(spacing).all(axis=1)]
    square = spacing.size and spacing.shape[0] == spacing.shape[1]
    reading = Reading(voxel=_volume(abs(np.linalg.det(spacing))) if square else None)
    if "Segment0_Name" in header:
        _add_segments(reading, header, array if array.ndim == 4 else array[None])
    elif array.ndim > 3:
        add_channels(reading, array, 0 if array.shape[0] < array.shape[-1] else -1, options.channel)
    else:
        add_in_pieces(reading, array)
    return reading
