"""NIfTI, NRRD and MetaImage volumes: their voxels, and where those lie."""

import math
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import add_channels, add_in_pieces
from wdes_research.data.pixels.grids import Grid
from wdes_research.data.pixels.reading import PIECE, Reading
from wdes_research.errors import WdesError, require

MILLIMETRES = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "nm": 1e-6}
MILLIMETRES |= dict.fromkeys(("micron", "microns", "um", "\N{MICRO SIGN}m"), 0.001)
SPATIAL = ("domain", "space", "time", "none", "???")  # NRRD's other kinds of axis are channels
HEADER_BYTES = 1 << 16
# All grids are given in NIfTI's space, where x grows to the patient's right and y to the front.
# In ITK's space they grow to the left and to the back.
FROM_ITK = (-1, -1, 1)


def _positive(volume: float) -> float | None:
    return float(volume) if np.isfinite(volume) and volume > 0 else None


def _nifti_unit(header: Any) -> float:
    """The millimetres in the header's unit of length."""
    return MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)


def read_nifti(path: Path, options: ReadOptions) -> Reading:
    """Count a NIfTI volume, a slab at a time."""
    import nibabel

    # If the file were closed between slabs, each would be unzipped from the file's start.
    image: Any = nibabel.load(path, keep_file_open=True)
    shape = image.shape
    spacing = np.multiply(image.header.get_zooms()[:3], _nifti_unit(image.header))
    reading = Reading.begin(options, voxel=_positive(np.prod(spacing)))
    if math.prod(shape[3:]) > 1:
        options.check_pixels(math.prod(shape))
        channels_last = np.asanyarray(image.dataobj).reshape(*shape[:3], -1)
        add_channels(reading, channels_last, -1, options.channel)
        return reading
    options.check_pixels(math.prod(shape[:2]))
    options.check_pixels(math.prod(shape), in_pieces=True)
    if len(shape) <= 2:
        add_in_pieces(reading, np.asarray(image.dataobj[:]))
        return reading
    slices = max(1, 4 * PIECE // math.prod(shape[:2])) if reading.kept is None else shape[2]
    for start in range(0, shape[2], slices):
        add_in_pieces(reading, np.asarray(image.dataobj[:, :, start : start + slices]))
    return reading


def nifti_grids(path: Path) -> list[Grid]:
    """The grids that a NIfTI header may be taken to state, the usual one first.

    A header has two transforms. Nibabel reads the sform, and ITK sometimes the qform. ITK also
    converts lengths to millimetres, while a program that copies an affine drops the unit.
    """
    import nibabel

    image: Any = nibabel.load(path)
    header = image.header
    transforms = (header.get_sform(coded=True), header.get_qform(coded=True))
    affines = [affine for affine, code in transforms if code]
    grids = [Grid.of(image.shape[:3], affine[:3, :3].T, affine[:3, 3]) for affine in affines]
    unit = _nifti_unit(header)
    return grids if unit == 1 else [*(grid.scaled(unit) for grid in grids), *grids]


def _add_segments(reading: Reading, header: Any, layers: Array) -> None:
    """Slicer's segments: each is a value in a layer, and layers may overlap."""
    for key, name in header.items():
        if match := re.fullmatch(r"Segment(\d+)_Name", key):
            prefix = f"Segment{match[1]}_"
            # Older files give each segment a layer of its own, and state no layer and no value.
            own_layer = match[1] if len(layers) > 1 else 0
            layer = layers[int(header.get(prefix + "Layer", own_layer))]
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
    cubic_millimetres = math.prod(MILLIMETRES.get(unit, 1) for unit in units)
    return _positive(abs(np.linalg.det(steps)) * cubic_millimetres)


def read_nrrd(path: Path, options: ReadOptions) -> Reading:
    """Count a NRRD volume, or a 3D Slicer segmentation by its segments' names."""
    import nrrd

    header = _nrrd_header(path)
    if "data file" in header or "datafile" in header:
        raise WdesError("it keeps its data in another file. Save it as a single .nrrd")
    options.check_pixels(math.prod(map(int, header["sizes"])))
    array, _ = nrrd.read(str(path))
    reading = Reading.begin(options, voxel=_nrrd_voxel(header))
    kinds = [kind.lower() for kind in header.get("kinds", ())]
    channel_axis = next((axis for axis, kind in enumerate(kinds) if kind not in SPATIAL), None)
    if "Segment0_Name" in header:
        if channel_axis is not None:
            array = np.moveaxis(array, channel_axis, 0)
        elif array.ndim != 4:
            array = array[None]
        _add_segments(reading, header, array)
    elif channel_axis is None and array.ndim > 3:
        shorter_end = 0 if array.shape[0] < array.shape[-1] else -1
        add_channels(reading, array, shorter_end, options.channel)
    elif channel_axis is None:
        add_in_pieces(reading, array)
    elif array.shape[channel_axis] == 1:
        add_in_pieces(reading, array.squeeze(channel_axis))
    else:
        is_coloured = options.channel is None and "color" in kinds[channel_axis]
        add_channels(reading, array, channel_axis, "colour" if is_coloured else options.channel)
    return reading


def nrrd_grids(path: Path) -> list[Grid]:
    """The grid that a NRRD header states, if it states one."""
    header = _nrrd_header(path)
    if "space directions" not in header:
        return []
    steps = np.array(header["space directions"], float)
    is_spatial = np.isfinite(steps).all(axis=1)
    origin = header.get("space origin", np.zeros(3))
    grid = Grid.of(header["sizes"][is_spatial], steps[is_spatial], origin)
    space = header.get("space", "").lower()
    if space.startswith(("right-anterior", "ras")):
        return [grid]
    if space.startswith(("left-anterior", "las")):
        return [grid.scaled((-1, 1, 1))]
    return [grid.scaled(FROM_ITK)]


def _data_file(path: Path) -> str:
    with path.open("rb") as file:
        match = re.search(rb"(?m)^\s*ElementDataFile\s*=\s*(.*\S)", file.read(HEADER_BYTES))
    return match[1].decode(errors="surrogateescape") if match else "LOCAL"


def data_files(path: Path) -> tuple[Path, ...]:
    """The file beside a MetaImage header that holds its voxels, if it is there."""
    beside = path.parent / Path(_data_file(path)).name
    return (beside,) if beside.is_file() else ()


def _metaimage_reader(path: Path) -> Any:
    """ITK's reader of the file, which has read the header."""
    name = _data_file(path)
    if name.upper() != "LOCAL" and (Path(name).name != name or not data_files(path)):
        raise WdesError(f"its data file {name} does not lie beside it. Put it there")
    reader = require("SimpleITK", "metaimage", "A MetaImage file").ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def read_metaimage(path: Path, options: ReadOptions) -> Reading:
    """Count a `.mha` file, or a `.mhd` header with its data beside it."""
    reader = _metaimage_reader(path)
    components = reader.GetNumberOfComponents()
    options.check_pixels(math.prod(reader.GetSize()) * components)
    reading = Reading.begin(options, voxel=_positive(math.prod(reader.GetSpacing())))
    itk = require("SimpleITK", "metaimage", "A MetaImage file")
    array = itk.GetArrayFromImage(reader.Execute())
    if components > 1:
        add_channels(reading, array, -1, options.channel)
    elif array.ndim > 3:
        add_channels(reading, array, 0, options.channel)
    else:
        add_in_pieces(reading, array)
    return reading


def metaimage_grids(path: Path) -> list[Grid]:
    """The grid of a MetaImage. ITK's arrays run z, y, x, against the order of the header."""
    reader = _metaimage_reader(path)
    directions = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1))
    steps = (directions * reader.GetSpacing()).T
    grid = Grid.of(reader.GetSize()[:3][::-1], steps[:3][::-1], reader.GetOrigin())
    return [grid.scaled(FROM_ITK)]
