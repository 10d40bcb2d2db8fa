"""GeoJSON: QuPath's annotations in pixels, and footprints on a map beside GeoTIFFs."""

import os
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend
from wdes_research.data.layout import Item
from wdes_research.data.paths import SLIDES, bare, make_ids, part_of, role_of
from wdes_research.data.pixels.documents import read_json
from wdes_research.data.pixels.features import paint_features, rasterio
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.readers.choosing import refuse_rivals
from wdes_research.data.readers.pairing import has_masks, pair
from wdes_research.data.readers.source import BOXED, READERS, Source, sniff
from wdes_research.errors import WdesError, listing, unknown

CLASS_KEYS = ("classification", "class", "class_name", "label", "category")
FEATURE = re.compile(r'"type"\s*:\s*"Feature')
UNNAMED = "object"


@dataclass
class Layer:
    """One file's polygons with their properties, and their reference system if it names one."""

    file: Path
    properties: list[dict[str, Any]]
    polygons: list[Any]
    crs: str | None
    others: int  # points and lines, which have no area
    _by_crs: dict[Any, tuple[list[Any], Array]] = field(default_factory=dict)

    def projected(self, crs: Any) -> tuple[list[Any], Array]:
        """The polygons in a raster's reference system, and their bounds."""
        from rasterio.features import bounds
        from rasterio.warp import transform_geom

        if crs not in self._by_crs:
            polygons = self.polygons
            try:
                in_degrees = all(max(map(abs, bounds(polygon))) <= 360 for polygon in polygons)
                # The standard says degrees, but many tools write the raster's own units.
                given = self.crs or ("OGC:CRS84" if in_degrees else crs)
                if crs and polygons and rasterio().CRS.from_user_input(given) != crs:
                    polygons = transform_geom(given, crs, polygons)
                self._by_crs[crs] = polygons, np.reshape(list(map(bounds, polygons)), (-1, 4))
            except Exception as error:  # GDAL raises kinds of its own
                raise WdesError(
                    f"{self.file} cannot be placed on its image ({error}). Correct its crs."
                ) from error
        return self._by_crs[crs]


def _files(source: Source) -> list[Path]:
    if named := source.ending(".geojson"):
        return named
    homes = {file.parent for file in source.samples(".json") if FEATURE.search(sniff(file))}
    return [f for f in source.ending(".json") if f.parent in homes and FEATURE.search(sniff(f))]


def _photos(source: Source) -> list[Path]:
    pictures = [*source.rasters, *source.other_photos, *source.ending(*SLIDES)]
    return [photo for photo in pictures if role_of(source.steps(photo)[:-1])[0] != "masks"]


def _keys(files: list[Path]) -> list[str]:
    """Names without the start that all of a folder share: `buildings_img7` and `RGB_img7`."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file.stem)
    starts = {f: os.path.commonprefix(stems).rstrip("0123456789") for f, stems in by_folder.items()}
    return [file.stem.removeprefix(starts[file.parent]) for file in files]


def _by_name(files: list[Path], photos: list[Path]) -> dict[Path, Path]:
    """The photo of each file that has one."""
    plain = {(p.with_suffix(".tif") if p.suffix.lower() in SLIDES else p): p for p in photos}
    paired = pair(files, list(plain), [bare(file.stem) for file in files])
    pairs = {file: plain[images[0]] for file, images in zip(files, paired, strict=True) if images}
    if pairs or len(files) < 2:
        return pairs
    by_key = dict(zip(reversed(_keys(photos)), reversed(photos), strict=True))
    return {f: by_key[key] for f, key in zip(files, _keys(files), strict=True) if key in by_key}


def _is_geojson(source: Source) -> bool:
    """Beside a plain folder of masks, such a file is only an index of the tiles."""
    if not (files := _files(source)) or has_masks(source):
        return False
    roles = {role_of(source.steps(file)[:-1])[0] for file in (*files, *source.rasters)}
    asked = source.options.masks or not source.rasters
    return bool(asked or roles - {""} or _by_name(files, _photos(source)))


def _layer(file: Path, source: Source) -> Layer:
    content = read_json(file, source.options)
    content = {"features": content} if isinstance(content, list) else content
    try:
        crs = content["crs"]["properties"]["name"] if content.get("crs") else None
        layer = Layer(file, [], [], crs, 0)
        for feature in content.get("features", [content]):
            geometry = feature["geometry"] or {"geometries": []}
            for part in geometry.get("geometries", [geometry]):
                if part["type"].endswith("Polygon") and part["coordinates"]:
                    layer.properties.append(dict(feature.get("properties") or {}))
                    layer.polygons.append(part)
                else:
                    layer.others += 1
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise WdesError(f"{file} is no GeoJSON file ({error!r}). Export it again.") from error
    return layer


def _class_key(layers: list[Layer], asked: str | None) -> str:
    keys = sorted({key for layer in layers for facts in layer.properties for key in facts})
    if asked is not None and asked not in keys:
        raise unknown("property", asked, keys)
    by_lower = {key.lower(): key for key in keys}
    return asked or next((by_lower[key] for key in CLASS_KEYS if key in by_lower), "")


def _class_of(value: Any) -> str:
    if isinstance(value, dict):  # QuPath's classification, which may be a derived one
        value = value.get("name") or ": ".join(value.get("names", ()))
    return UNNAMED if value in (None, "") else str(value)


def _place(photo: Path) -> Any:
    """A GeoTIFF's reference system, transform and bounds; None for any other image."""
    if photo.suffix.lower() not in (".tif", ".tiff"):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio().errors.NotGeoreferencedWarning)
            with rasterio().open(photo, driver="GTiff") as raster:
                return raster.crs and (raster.crs, raster.transform, raster.bounds)
    except rasterio().errors.RasterioError as error:
        raise WdesError(f"Cannot read {photo} ({error}). Replace it with a sound copy.") from error


def _job(photo: Path, layers: list[Layer], key: str, by_name: bool) -> Job:
    place = _place(photo)
    if not place and (not by_name or any(layer.crs for layer in layers)):
        raise WdesError(
            f"{photo} has no place on a map, so it needs a GeoJSON file of its own name, in "
            "pixels. Name the files after their images, or give GeoTIFFs."
        )
    crs, transform, box = place or (None, (), (-np.inf, -np.inf, np.inf, np.inf))
    low, high = np.minimum(box[:2], box[2:]), np.maximum(box[:2], box[2:])
    shapes = []
    for layer in layers:
        polygons, extents = layer.projected(crs)
        near = np.flatnonzero(((extents[:, :2] < high) & (extents[:, 2:] > low)).all(axis=1))
        if by_name and polygons and not near.size:
            raise WdesError(f"No polygon of {layer.file} lies on {photo.name}. Correct its crs.")
        shapes += [(_class_of(layer.properties[n].get(key)), polygons[n]) for n in near]
    return Job(str(photo), paint_features, photo, (shapes, tuple(transform)[:6]))


@READERS.builtin("geojson", takes=("overlap",), detect=_is_geojson, rank=lambda source: BOXED)
def _geojson(source: Source) -> Dataset:
    """GeoJSON beside the images: a file for each, or one for a whole map of GeoTIFFs."""
    rasterio()
    files, photos, notes = _files(source), _photos(source), ["GeoJSON polygons"]
    if not photos or not files:
        raise WdesError(f"{source.name} needs both GeoJSON and images. Give the folder of both.")
    pairs, owners = _by_name(files, photos), defaultdict(list)
    for file, photo in pairs.items():
        owners[photo].append(file)
    if pairs:
        source.report(notes, "files without an image", [f for f in files if f not in pairs])
        source.report(notes, "images without a file", [p for p in photos if p not in owners])
    else:
        owners.update(dict.fromkeys(photos, files))
    refuse_rivals(source, max(owners.values(), key=len))
    layers = {file: _layer(file, source) for file in pairs or files}
    key = _class_key(list(layers.values()), source.options.key)
    notes.append(f"classes from {key!r}" if key else "one class (--key names a property to use)")
    if others := sum(layer.others for layer in layers.values()):
        notes.append(f"{others:,} points and lines are not counted")
    jobs = [
        _job(p, [layers[f] for f in members], key, bool(pairs)) for p, members in owners.items()
    ]
    readings = source.count(jobs)
    if all(reading.tally.keys() <= {"background"} for reading in readings):
        raise WdesError(f"No polygon of {listing(files, 2)} lies on an image. Check their crs.")
    paths = [source.steps(photo) for photo in owners]
    items = [
        Item(path[-1], part_of(path[:-1]), tuple(members) if pairs else (), (photo,))
        for path, (photo, members) in zip(paths, owners.items(), strict=True)
    ]
    return source.dataset(notes, readings, make_ids(paths, list(owners)), items, Legend())
