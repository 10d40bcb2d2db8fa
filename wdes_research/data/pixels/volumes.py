"""NIfTI, NRRD and MetaImage volumes."""

import math
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import add_channels, add_in_pieces
from wdes_research.data.pixels.reading import PIECE, Reading
from wdes_research.errors import WdesError, require

MILLIMETRES = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "nm": 1e-6}
MILLIMETRES |= dict.fromkeys(("micron", "microns", "um", "\N{MICRO SIGN}m"), 0.001)
SPATIAL = ("domain", "space", "time", "none", "???")  # NRRD's other kinds of axis are channels
HEADER = 1 << 16


def _volume(value: float) -> float | None:
    return float(value) if np.isfinite(value) and value > 0 else None


def read_nifti(path: Path, options: ReadOptions) -> Reading:
    """Count a NIfTI volume, a slab at a time."""
    import nibabel

    image: Any = nibabel.load(path, keep_file_open=True)  # or each slab would unzip from the start
    shape, unit = image.shape, MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)
    voxel = _volume(np.prod(np.multiply(image.header.get_zooms()[:3], unit)))
    reading = Reading.begin(options, voxel=voxel)
    if math.prod(shape[3:]) > 1:
        options.check_pixels(math.prod(shape))
        add_channels(
            reading, np.asanyarray(image.dataobj).reshape(*shape[:3], -1), -1, options.channel
        )
        return reading
    options.check_pixels(math.prod(shape[:2]))
    options.check_pixels(math.prod(shape), in_pieces=True)
    step = max(1, 4 * PIECE // math.prod(shape[:2])) if reading.kept is None else max(shape)
    for start in range(0, shape[2] if len(shape) > 2 else 1, step):
        slab = image.dataobj[:, :, start : start + step] if len(shape) > 2 else image.dataobj[:]
        add_in_pieces(reading, np.asarray(slab))
    return reading


def _add_segments(reading: Reading, header: Any, layers: Array) -> None:
    """Slicer's segments: each is a value in a layer, and layers may overlap."""
    for key, name in header.items():
        if match := re.fullmatch(r"Segment(\d+)_Name", key):
            prefix = f"Segment{match[1]}_"
            # Older files have a layer a segment, and say neither.
            layer = layers[int(header.get(prefix + "Layer", match[1] if len(layers) > 1 else 0))]
            reading.add_class(str(name), layer == int(header.get(prefix + "LabelValue", 1)))


def _nrrd_header(path: Path) -> Any:
    """Slicer writes UTF-8, of which pynrrd would drop every letter beyond ASCII."""
    import nrrd

    with path.open("rb") as file:
        lines = takewhile(bytes.strip, file)
        return nrrd.read_header(line.decode(errors="backslashreplace") for line in lines)


def _nrrd_voxel(header: Any) -> float | None:
    spacings = [spacing for spacing in header.get("spacings", []) if np.isfinite(spacing)]
    steps = np.array(header.get("space directions", np.diag(spacings)), float)
    steps = steps[np.isfinite(steps).all(axis=1)]
    if not steps.size or steps.shape[0] != steps.shape[1]:
        return None
    units = header.get("space units", header.get("units", []))
    return _volume(
        abs(np.linalg.det(steps)) * math.prod(MILLIMETRES.get(unit, 1) for unit in units)
    )


def read_nrrd(path: Path, options: ReadOptions) -> Reading:
    """Count a NRRD volume, or a 3D Slicer segmentation by its segments' names."""
    import nrrd

    header = _nrrd_header(path)
    if "data file" in header or "datafile" in header:
        raise WdesError("it keeps its data in another file. Save it as a single .nrrd")
    options.check_pixels(math.prod(map(int, header["sizes"])))
    array, reading = nrrd.read(str(path))[0], Reading.begin(options, voxel=_nrrd_voxel(header))
    kinds = [kind.lower() for kind in header.get("kinds", ())]
    axis = next((n for n, kind in enumerate(kinds) if kind not in SPATIAL), None)
    if "Segment0_Name" in header:
        axis = 0 if axis is None and array.ndim == 4 else axis
        _add_segments(reading, header, array[None] if axis is None else np.moveaxis(array, axis, 0))
    elif axis is not None and array.shape[axis] > 1:
        coloured = options.channel is None and "color" in kinds[axis]
        add_channels(reading, array, axis, "colour" if coloured else options.channel)
    elif axis is None and array.ndim > 3:
        add_channels(reading, array, 0 if array.shape[0] < array.shape[-1] else -1, options.channel)
    else:
        add_in_pieces(reading, array if axis is None else array.squeeze(axis))
    return reading


def _data_file(path: Path) -> str:
    with path.open("rb") as file:
        match = re.search(rb"(?m)^\s*ElementDataFile\s*=\s*(.*\S)", file.read(HEADER))
    return match[1].decode(errors="surrogateescape") if match else "LOCAL"


def data_files(path: Path) -> tuple[Path, ...]:
    """The file beside a MetaImage header that holds its voxels, if it is there."""
    beside = path.parent / Path(_data_file(path)).name
    return (beside,) if beside.is_file() else ()


def read_metaimage(path: Path, options: ReadOptions) -> Reading:
    """Count a `.mha` file, or a `.mhd` header with its data beside it."""
    name = _data_file(path)
    if name.upper() != "LOCAL" and (Path(name).name != name or not data_files(path)):
        raise WdesError(f"its data file {name} does not lie beside it. Put it there")
    itk = require("SimpleITK", "metaimage", "A MetaImage file")
    file = itk.ImageFileReader()
    file.SetImageIO("MetaImageIO")
    file.SetFileName(str(path))
    file.ReadImageInformation()
    options.check_pixels(math.prod(file.GetSize()) * file.GetNumberOfComponents())
    reading = Reading.begin(options, voxel=_volume(math.prod(file.GetSpacing())))
    array = itk.GetArrayFromImage(file.Execute())
    if file.GetNumberOfComponents() > 1 or array.ndim > 3:
        axis = -1 if file.GetNumberOfComponents() > 1 else 0
        add_channels(reading, array, axis, options.channel)
    else:
        add_in_pieces(reading, array)
    return reading
