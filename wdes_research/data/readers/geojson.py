"""GeoJSON: QuPath's annotations in pixels, and footprints on a map beside GeoTIFFs."""

import re
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress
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
from wdes_research.data.readers.appearance import PHOTO, kinds_of, look_of
from wdes_research.data.readers.choice import refuse_competing_files
from wdes_research.data.readers.partners import pair
from wdes_research.data.readers.roles import has_masks
from wdes_research.data.readers.source import BOXED, READERS, UNLABELLED, Source, sniff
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
    classes: list[str] = field(default_factory=list)  # of the polygons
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
    folders = {file.parent for file in source.samples(".json") if FEATURE.search(sniff(file))}
    return [
        file
        for file in source.ending(".json")
        if file.parent in folders and FEATURE.search(sniff(file))
    ]


def _photos(source: Source) -> list[Path]:
    pictures = [*source.rasters, *source.other_photos, *source.ending(*SLIDES)]
    return [photo for photo in pictures if role_of(source.steps(photo)[:-1])[0] != "masks"]


def _by_name(files: list[Path], photos: list[Path]) -> dict[Path, tuple[Path, ...]]:
    """The photos of each file that has any."""
    plain = {
        (photo.with_suffix(".tif") if photo.suffix.lower() in SLIDES else photo): photo
        for photo in photos
    }
    paired = pair(files, list(plain), [bare(file.stem) for file in files])
    pairs = zip(files, paired, strict=True)
    return {file: tuple(map(plain.__getitem__, images)) for file, images in pairs if images}


def _is_geojson(source: Source) -> bool:
    """Whether GeoJSON holds the labels. Beside masks, such a file is only an index of the tiles."""
    files = _files(source)
    if not files or has_masks(source):
        return False
    roles = {role_of(source.steps(file)[:-1])[0] for file in (*files, *source.rasters)}
    asked = source.options.masks or not source.rasters
    if asked or roles - {""} or _by_name(files, _photos(source)):
        return True
    return all(look_of(kind, source.options) == PHOTO for kind in kinds_of(source.rasters))


def _layer(file: Path, source: Source) -> Layer:
    content = read_json(file, source.options)
    if isinstance(content, list):
        content = {"features": content}
    try:
        crs = content["crs"]["properties"]["name"] if content.get("crs") else None
        layer = Layer(file, [], [], crs, 0)
        for feature in content.get("features", [content]):
            geometry = feature["geometry"] or {"geometries": []}
            for part in geometry.get("geometries", [geometry]):
                if part["type"].endswith("Polygon") and part["coordinates"]:
                    layer.properties.append(dict(feature.get("properties") or {}))
                    # `bbox` is dropped, because rasterio would trust it and it may hold heights.
                    layer.polygons.append({key: part[key] for key in ("type", "coordinates")})
                else:
                    layer.others += 1
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise WdesError(f"{file} is no GeoJSON file ({error!r}). Export it again.") from error
    return layer


def _class_of(value: Any) -> str:
    if isinstance(value, dict):  # QuPath's classification, which may be a derived one
        value = value.get("name") or ": ".join(value.get("names", ()))
    if isinstance(value, float) and value.is_integer():  # JSON does not tell 1.0 from 1
        value = int(value)
    return UNNAMED if value in (None, "") else str(value)


def _name_classes(layers: list[Layer], asked: str | None) -> list[str]:
    """Give each polygon its class. Returns the properties used; each file may have its own."""
    all_keys = {key for layer in layers for properties in layer.properties for key in properties}
    if asked is not None and asked not in all_keys:
        raise unknown("property", asked, sorted(all_keys))
    used = set()
    for layer in layers:
        rows = [
            {key.lower(): value for key, value in properties.items()}
            for properties in layer.properties
        ]
        wanted = CLASS_KEYS if asked is None else (asked.lower(),)
        key = next((key for key in wanted if any(key in row for row in rows)), "")
        layer.classes = [
            _class_of(properties.get(asked or key, row.get(key)))
            for properties, row in zip(layer.properties, rows, strict=True)
        ]
        if key:
            used.add(asked or key)
    return sorted(used - {""})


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


def _job(photo: Path, layers: list[Layer], by_name: bool) -> Job:
    place = _place(photo)
    if not place and (not by_name or any(layer.crs for layer in layers)):
        raise WdesError(
            f"{photo} has no place on a map, so it needs a GeoJSON file of its own name, in "
            "pixels. Name the files after their images, or give GeoTIFFs."
        )
    crs, transform, box = place or (None, (), (-np.inf, -np.inf, np.inf, np.inf))
    low = np.minimum(box[:2], box[2:])
    high = np.maximum(box[:2], box[2:])
    shapes = []
    for layer in layers:
        polygons, extents = layer.projected(crs)
        near = np.flatnonzero(((extents[:, :2] < high) & (extents[:, 2:] > low)).all(axis=1))
        if by_name and polygons and not near.size:
            raise WdesError(f"No polygon of {layer.file} lies on {photo.name}. Correct its crs.")
        shapes += [(layer.classes[n], polygons[n]) for n in near]
    return Job(str(photo), paint_features, photo, (shapes, tuple(transform)[:6]))


def _files_by_photo(
    source: Source,
    files: list[Path],
    photos: list[Path],
    pairs: dict[Path, tuple[Path, ...]],
    notes: list[str],
) -> dict[Path, list[Path]]:
    """The files that label each photo. If none pairs by name, every file labels every photo."""
    if not pairs:
        return dict.fromkeys(photos, files)
    files_by_photo = defaultdict(list)
    for file, its_photos in pairs.items():
        files_by_photo[its_photos[0]].append(file)
    lone = [file for file in files if file not in pairs]
    source.report(notes, "files without an image", lone, "Add their images")
    used = {photo for its_photos in pairs.values() for photo in its_photos}
    folders = {photo.parent for photo in files_by_photo}
    unused = [photo for photo in photos if photo not in used]
    blank = [photo for photo in unused if photo.parent in folders]
    names = [photo.name for photo in blank]
    source.report(notes, "images without a file, kept as background", names, UNLABELLED)
    elsewhere = [photo for photo in unused if photo.parent not in folders]
    source.report(notes, "images in folders without labels, left out", elsewhere)
    return {**files_by_photo, **{photo: [] for photo in blank}}


@READERS.builtin("geojson", takes=("overlap",), detect=_is_geojson, rank=lambda source: BOXED)
def _geojson(source: Source) -> Dataset:
    """GeoJSON beside the images: a file for each, or one for a whole map of GeoTIFFs."""
    rasterio()  # fail early if it is not installed
    files = _files(source)
    photos = _photos(source)
    notes = ["GeoJSON polygons"]
    if not photos or not files:
        raise WdesError(f"{source.name} needs both GeoJSON and images. Give the folder of both.")
    pairs = _by_name(files, photos)
    files_by_photo = _files_by_photo(source, files, photos, pairs, notes)
    refuse_competing_files(source, max(files_by_photo.values(), key=len))
    layers = {file: _layer(file, source) for file in pairs or files}
    others = sum(layer.others for layer in layers.values())
    if others and not any(layer.polygons for layer in layers.values()):
        raise WdesError(
            f"{listing(files, 2)}: there are only points or lines, which cover no pixels. Turn "
            "them into polygons, as a GIS does with a buffer."
        )
    keys = listing(map(repr, _name_classes(list(layers.values()), source.options.key)))
    notes.append(f"classes from {keys}" if keys else "one class (--key names a property to use)")
    if others:
        notes.append(f"{others:,} points and lines are not counted")
    jobs = [
        _job(photo, [layers[file] for file in members], bool(pairs))
        for photo, members in files_by_photo.items()
    ]
    readings = source.count(jobs)
    is_blank = [reading.tally.keys() <= {"background"} for reading in readings]
    if all(is_blank):
        raise WdesError(f"No polygon of {listing(files, 2)} lies on an image. Check their crs.")
    missed = [
        file.name
        for members in compress(files_by_photo.values(), is_blank)
        for file in members
        if pairs and layers[file].polygons
    ]
    remedy = "Check that their coordinates are those of the image"
    source.report(notes, "files whose polygons all miss their image", missed, remedy)
    paths = [source.steps(photo) for photo in files_by_photo]
    items = [
        Item(path[-1], part_of(path[:-1]), tuple(members) if pairs else (), (photo,))
        for path, (photo, members) in zip(paths, files_by_photo.items(), strict=True)
    ]
    return source.dataset(notes, readings, make_ids(paths, list(files_by_photo)), items, Legend())
