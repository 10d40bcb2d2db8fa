"""Images on a map: their coordinates, their square blocks, and the ground that they share."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.layout import Item
from wdes_research.data.splits.buffers import overlaps
from wdes_research.data.tables import as_text, find_column
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, require, warn
from wdes_research.leakage.metadata import as_numbers, column_of

COORDINATES = (("x", "y"), ("easting", "northing"), ("lon", "lat"), ("longitude", "latitude"))
BOUNDS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("left", "bottom", "right", "top"),
)
# EPSG codes: longitude and latitude, and metres from the centre of the Earth.
DEGREES = "4326"
GEOCENTRIC = "4978"
UNNAMED = ("", "32767")  # GeoTIFF's code for a system of the file's own


class Tiles(NamedTuple):
    """Where each image lies on a map."""

    bounds: Array  # left, bottom, right and top; NaN where they are unknown
    systems: Array  # the reference system

    @property
    def is_placed(self) -> Array:
        """Whether each tile's place can be compared with the others'."""
        is_known = np.isfinite(self.bounds).all(axis=1)
        has_one_system = len(set(self.systems[is_known])) == 1
        return is_known & (has_one_system | ~np.isin(self.systems, UNNAMED))


def _usual_columns(data: Dataset, choices: tuple[tuple[str, ...], ...]) -> list[Any]:
    """The first of these sets of columns that the metadata has in full."""
    for names in choices:
        columns = [find_column(data.metadata, name) for name in names]
        if None not in columns:
            return columns
    return []


def _numbers(data: Dataset, names: list[Any]) -> Array:
    columns = [as_numbers(column_of(data, name)) for name in names]
    for name, values in zip(names, columns, strict=True):
        if values is None or not np.isfinite(values).all():
            raise WdesError(f"The coordinate {name!r} is not a number for every image. Fill it in.")
    return np.array(columns).T


def _systems(data: Dataset, default: str = "") -> Array:
    column = find_column(data.metadata, "crs", "epsg")
    names = [default] * len(data) if column is None else as_text(data.metadata[column])
    return np.array([re.sub(r"(?i)^epsg:", "", name) for name in names], object)


def _transformed(places: Array, source: str, target: str) -> Array:
    """Convert places to another reference system. Those outside its area become infinite."""
    pyproj = require("pyproj", "maps", "A map in degrees or in several reference systems")
    try:
        names = [f"EPSG:{name}" if name.isdecimal() else name for name in (source, target)]
        transformer = pyproj.Transformer.from_crs(*names, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise WdesError(
            f"The reference system {source!r} is unknown, so its images cannot be set against the "
            "others. Give each image's EPSG code in a metadata column crs, or pass --buffer 0."
        ) from error
    heights = [np.zeros(len(places))] if target == GEOCENTRIC else []
    return np.column_stack(transformer.transform(*places.T, *heights))


def _extent_of_photo(item: Item) -> tuple[list[float], str]:
    """Where a GeoTIFF photo lies. An unreadable one is reported later, when photos are compared."""
    if item.images and item.images[0].suffix.lower() in (".tif", ".tiff"):
        import tifffile

        from wdes_research.data.pixels.tiffs import locate

        with suppress(Exception), tifffile.TiffFile(item.images[0]) as file:
            return locate(file.pages.first)
    return [], ""


def tiles_of(data: Dataset) -> Tiles | None:
    """The extents that the labels, the photos or the metadata give, if any do."""
    items = data.origin.layout.items if data.origin.layout else ()
    systems = _systems(data)
    places = [
        (item.extent, systems[row]) if item.extent else _extent_of_photo(item)
        for row, item in enumerate(items)
    ]
    if any(extent for extent, _ in places):
        bounds = np.array([extent or [np.nan] * 4 for extent, _ in places])
        return Tiles(bounds, np.array([system for _, system in places], object))
    if names := _usual_columns(data, BOUNDS):
        corners = _numbers(data, names).reshape(-1, 2, 2)
        return Tiles(np.sort(corners, axis=1).reshape(-1, 4), systems)
    return None


def _transformed_corners(corners: Array, source: str, target: str) -> Array:
    return _transformed(corners.reshape(-1, 2), source, target).reshape(-1, 4, 2)


def _overlapping_pairs(all_bounds: Array, rows: Array, codes: Array, systems: Array) -> Array:
    """The pairs of `rows` whose tiles overlap. `codes` gives each row's place in `systems`."""
    corners = all_bounds[rows][:, [0, 1, 0, 3, 2, 1, 2, 3]].reshape(-1, 4, 2)
    if len(systems) > 1:
        for code, system in enumerate(systems):
            corners[codes == code] = _transformed_corners(corners[codes == code], system, DEGREES)
    pairs = [np.zeros((0, 2), int)]
    # Each system's tiles are compared with each other, and with the tiles of later systems.
    for code, system in enumerate(systems):
        own = rows[codes == code]
        others = rows[codes >= code]
        bounds = all_bounds.copy()
        is_later = codes > code
        if is_later.any():
            converted = _transformed_corners(corners[is_later], DEGREES, system)
            bounds[rows[is_later]] = np.hstack([converted.min(axis=1), converted.max(axis=1)])
            others = others[np.isfinite(bounds[others]).all(axis=1)]
        one, other = overlaps(bounds[own], bounds[others]).T
        is_new = (own[one] < others[other]) | ~np.isin(others[other], own)
        pairs.append(np.column_stack([own[one], others[other]])[is_new])
    return np.vstack(pairs)


def overlapping_tiles(tiles: Tiles) -> tuple[Array, Array]:
    """Each image's tile, and the pairs of tiles that overlap.

    Images with the same extent are one tile, which has the row of the first of them.
    """
    rows = np.flatnonzero(tiles.is_placed)
    codes, systems = pd.factorize(tiles.systems[rows], sort=True)
    keys = np.column_stack([codes, tiles.bounds[rows]])
    _, firsts, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sets = np.arange(len(tiles.bounds))
    sets[rows] = rows[firsts][inverse.ravel()]
    return sets, _overlapping_pairs(tiles.bounds, rows[firsts], codes[firsts], systems)


def _centres(data: Dataset, coordinates: Any) -> tuple[Array, Array]:
    """Each image's place, and its reference system."""
    names = as_list(coordinates) or _usual_columns(data, COORDINATES)
    if names:
        axes = [str(name).lower()[:3] for name in names]
        if sorted(axes) == ["lat", "lon"]:
            names = names[::-1] if axes[0] == "lat" else names
            return _numbers(data, names), np.full(len(data), DEGREES, object)
        return _numbers(data, names), _systems(data)
    tiles = tiles_of(data)
    if tiles is None or np.isnan(tiles.bounds).any():
        raise WdesError(
            "Blocks need coordinates: give --metadata with the columns x and y (or lon and lat), "
            "or name the columns with --coordinates."
        )
    return (tiles.bounds[:, :2] + tiles.bounds[:, 2:]) / 2, tiles.systems


def _is_geographic(system: str) -> bool:
    if re.fullmatch(r"4\d{3}|.*CRS84", system):  # the usual ones need no library
        return True
    if system in UNNAMED or re.fullmatch(r"32[67]\d\d|3857", system):
        return False
    pyproj = require("pyproj", "maps", f"The reference system {system}")
    try:
        return bool(pyproj.CRS(f"EPSG:{system}" if system.isdecimal() else system).is_geographic)
    except pyproj.exceptions.CRSError:  # a user's own name for a local grid
        return False


def _in_degrees(places: Array, systems: Array) -> Array:
    """Whether each image's place is a longitude and a latitude."""
    if places.shape[1] != 2:
        return np.zeros(len(places), bool)
    fits = (np.abs(places) <= [360, 90]).all(axis=1)
    geographic = set(filter(_is_geographic, set(systems[fits])))
    return fits & np.array([system in geographic for system in systems])


def _on_a_cylinder(places: Array) -> Array:
    """Places in degrees, with the longitudes on a circle, so that 180 E meets 180 W."""
    angles = np.radians(places[:, 0])
    return np.column_stack([np.degrees(np.cos(angles)), np.degrees(np.sin(angles)), places[:, 1]])


def _needs_metres(places: Array, systems: Array, name: str, length: float) -> Array:
    """Which images must be converted from degrees, because `length` is in metres.

    The length is taken as degrees only if all images are in degrees and it is small enough.
    """
    is_degrees = _in_degrees(places, systems)
    if is_degrees.all():
        most_degrees = np.clip(np.ptp(places, axis=0).max(), 1, 45)
        if length <= most_degrees:
            return np.zeros(len(places), bool)
        warn(
            f"The coordinates are degrees, which {length:g} cannot be, so the {name} is in metres. "
            "If you meant another unit, convert it."
        )
    return is_degrees


def points(data: Dataset, coordinates: Any, buffer: float) -> Array:
    """Each image's place, in a space where distances are in the unit of `buffer`."""
    places, systems = _centres(data, coordinates)
    if len(set(systems)) == 1 and not _needs_metres(places, systems, "buffer", buffer).any():
        wraps = _in_degrees(places, systems).all() and np.ptp(places[:, 0]) > 180
        return _on_a_cylinder(places) if wraps else places
    in_space = np.empty((len(data), 3))
    for system in set(systems):
        in_space[systems == system] = _transformed(places[systems == system], system, GEOCENTRIC)
    if not np.isfinite(in_space).all():
        raise WdesError("A coordinate lies outside its reference system. Check it.")
    return in_space


def blocks(data: Dataset, size: float, coordinates: Any) -> list[str]:
    """The name of each image's block. Degrees are first projected to their UTM zone, if need be."""
    places, systems = _centres(data, coordinates)
    places = places.copy()
    systems = systems.copy()
    rows = np.flatnonzero(_needs_metres(places, systems, "block", size))
    zones = 32601 + ((places[rows, 0] + 180) % 360 // 6).astype(int)
    for zone in np.unique(zones):
        here = rows[zones == zone]
        places[here] = _transformed(places[here], DEGREES, str(zone))
        systems[here] = str(zone)
    if np.abs(places).max() > 1e15 * size:
        raise WdesError("A coordinate is too large for such blocks. Check it.")
    cells = np.floor(np.round(places / size, 9)).astype(np.int64).T.tolist()
    if len(set(systems)) > 1:
        cells.append(systems.tolist())
    return ["block " + ",".join(map(str, cell)) for cell in zip(*cells, strict=True)]
