"""Images on a map: their coordinates, the square blocks that they lie in, and their extents."""

from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.tables import as_text, find_column
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, warn
from wdes_research.problem.metadata import as_numbers, column_of
from wdes_research.support.arrays import Array

COORDINATES = (("x", "y"), ("easting", "northing"), ("lon", "lat"), ("longitude", "latitude"))
BOUNDS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("left", "bottom", "right", "top"),
)


def _usual(data: Dataset, choices: tuple[tuple[str, ...], ...]) -> list[Any]:
    found = ([find_column(data.metadata, name) for name in names] for names in choices)
    return next((own for own in found if None not in own), [])


def _numbers(data: Dataset, names: list[Any]) -> Array:
    columns = [as_numbers(column_of(data, name)) for name in names]
    for name, values in zip(names, columns, strict=True):
        if values is None or not np.isfinite(values).all():
            raise WdesError(f"The coordinate {name!r} is not a number for every image. Fill it in.")
    return np.array(columns).T


def systems(data: Dataset) -> Array:
    """A number for each image's reference system."""
    known = as_text(data.metadata["crs"]) if "crs" in data.metadata else [""] * len(data)
    return pd.factorize(np.array(known), sort=True)[0]


def centres(data: Dataset, coordinates: Any) -> Array:
    """Each image's place."""
    if names := as_list(coordinates) or _usual(data, COORDINATES):
        return _numbers(data, names)
    if (boxes := extents(data)) is not None:
        return boxes[:, :2]
    raise WdesError(
        "Blocks need coordinates: give --metadata with the columns x and y (or lon and lat), "
        "or name the columns with --coordinates."
    )


def extents(data: Dataset) -> Array | None:
    """Each tile's centre, reference system, width and height, if they are known for all."""
    items = data.origin.layout.items if data.origin.layout else ()
    if items and all(item.extent for item in items):
        bounds = np.array([item.extent for item in items])
    elif names := _usual(data, BOUNDS):
        bounds = _numbers(data, names)
    else:
        return None
    sides = np.abs(bounds[:, 2:] - bounds[:, :2])
    middles = (bounds[:, 2:] + bounds[:, :2]) / 2
    return np.column_stack([middles, systems(data) * 2 * (sides.max() + 1), sides])


def blocks(data: Dataset, size: float, coordinates: Any) -> list[str]:
    """The name of each image's block."""
    places = centres(data, coordinates)
    if np.abs(places).max() > 1e15 * size:
        raise WdesError("A coordinate is too large for such blocks. Check it.")
    cells = np.floor(np.round(places / size, 9)).astype(np.int64).T.tolist()
    if systems(data).any():
        warn("The rasters have several reference systems. Each gets blocks of its own.")
        cells.append(as_text(data.metadata["crs"]))
    return ["block " + ",".join(map(str, cell)) for cell in zip(*cells, strict=True)]
