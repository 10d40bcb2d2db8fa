"""Painting an image's annotations in order: where they overlap, the later one has the pixel."""

import base64
import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.documents import check_size, read_json
from wdes_research.data.pixels.images import image_size, opened
from wdes_research.data.pixels.reading import Reading, count_labels, merge
from wdes_research.data.text import read_text
from wdes_research.errors import WdesError
from wdes_research.support.arrays import Array

BACKGROUND = "background"
BOXES = "boxes are counted as rectangles"
POLYGONS = "polygons"


class Canvas:
    """A class for each pixel of one image."""

    def __init__(self, size: Any, options: ReadOptions, background: Any = BACKGROUND) -> None:
        if None in size:
            raise WdesError("it has no width or height. Give the image's size")
        self.width, self.height = (int(float(side)) for side in size)
        if min(self.width, self.height) < 1:
            raise WdesError(f"its size is {self.width} x {self.height}. Give its true size")
        options.check_pixels(self.width * self.height)
        self._numbers = {background: 0}
        self._pixels: Array | None = None

    @property
    def pixels(self) -> Array:
        """Rows by columns of class numbers."""
        if self._pixels is None:
            self._pixels = np.zeros((self.height, self.width), np.uint16)
        return self._pixels

    def number(self, name: Any) -> int:
        """The number that stands for a class here."""
        return self._numbers.setdefault(name, len(self._numbers))

    def points(self, values: Any) -> Array:
        """Rows of x, y. A wild coordinate would make a rasteriser run out of memory."""
        points = np.asarray(values, dtype=float).reshape(-1, 2)
        if not (np.abs(points) <= 10 * max(self.width, self.height) + 100).all():
            raise WdesError("a shape lies far outside the image. Correct its coordinates")
        return points

    def paste(self, name: Any, stamp: Array, left: int, top: int) -> None:
        """Paint where a smaller mask is set."""
        stamp = stamp[max(0, -top) :, max(0, -left) :]
        window = self.pixels[max(0, top) :, max(0, left) :][: stamp.shape[0], : stamp.shape[1]]
        window[stamp[: window.shape[0], : window.shape[1]]] = self.number(name)

    def draw(self, name: Any, kind: str, points: Array, **style: Any) -> None:
        """Paint one of Pillow's shapes, outline included."""
        low = np.clip(np.floor(points.min(axis=0)) - 10, 0, None).astype(int)
        high = np.minimum(np.ceil(points.max(axis=0)) + 11, [self.width, self.height]).astype(int)
        if (high > low).all():
            stamp = Image.new("1", tuple((high - low).tolist()))
            style = style or {"outline": 1}
            getattr(ImageDraw.Draw(stamp), kind)((points - low).ravel().tolist(), fill=1, **style)
            self.paste(name, np.asarray(stamp), *low.tolist())

    def coco(self, name: Any, shape: Any) -> None:
        """Paint COCO's polygons or either of its run-length codes, exactly as its API does."""
        from pycocotools import mask

        if isinstance(shape, dict):
            if list(shape["size"]) != [self.height, self.width]:
                raise WdesError(f"a mask of size {shape['size']} is not its image's. Correct it")
            if isinstance(shape["counts"], list):
                stamp = runs_to_mask(shape["counts"], self.height * self.width)
                self.paste(name, stamp.reshape(self.width, self.height).T, 0, 0)
                return
            if mask.area(shape) > self.height * self.width:
                raise WdesError("a run-length code is longer than its image. Export it again")
        else:
            shape = [shape] if np.isscalar(shape[0]) else shape  # some tools leave a level out
            rings = [self.points(ring).ravel().tolist() for ring in shape if len(ring) >= 6]
            if not rings:
                return
            shape = mask.merge(mask.frPyObjects(rings, self.height, self.width))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # its own, under NumPy 2
            stamp = mask.decode(shape).view(bool)
        if np.count_nonzero(stamp) != mask.area(shape):  # a short code leaves the rest undefined
            raise WdesError("a run-length code does not fill its mask. Export it again")
        left, top, width, height = mask.toBbox(shape).astype(int).tolist()
        self.paste(name, stamp[top : top + height, left : left + width], left, top)

    def reading(self, *remarks: str) -> Reading:
        """Pixels by class."""
        names = list(self._numbers)
        found = (
            {0: self.width * self.height} if self._pixels is None else count_labels(self._pixels)
        )
        return Reading({names[number]: n for number, n in found.items()}, remarks=list(remarks))


def runs_to_mask(lengths: Any, size: int) -> Array:
    """Alternating runs, the first of them unset."""
    runs = np.asarray(lengths, dtype=np.int64)
    if (runs < 0).any() or (runs > size).any() or runs.sum() != size:
        raise WdesError("a run-length code does not fill its mask. Export it again")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def paint_coco(path: None, options: ReadOptions, size: Any, shapes: list[Any]) -> Reading:
    """One image of a COCO file: (class, segmentation) pairs."""
    canvas = Canvas(size, options)
    for name, shape in shapes:
        canvas.coco(name, shape)
    return canvas.reading()


def count_panoptic(path: Path, options: ReadOptions, names: dict[int, str]) -> Reading:
    """A PNG whose colours are segment ids."""
    with opened(path, options) as image:
        segments = np.asarray(image.convert("RGBA")).view("<u4") & 0xFFFFFF
    reading = Reading()
    for segment, pixels in count_labels(segments).items():
        if segment and segment not in names:
            raise WdesError(f"its segment {segment} is not in the JSON. Use the matching files")
        merge(reading.tally, {names.get(segment, "void"): pixels})
    return reading


def paint_cvat(path: None, options: ReadOptions, size: Any, shapes: list[Any]) -> Reading:
    """One image of a CVAT file: (tag, attributes) pairs, by z-order and then file order."""
    canvas = Canvas(size, options)
    for tag, shape in sorted(shapes, key=lambda pair: int(pair[1].get("z_order", 0))):
        if tag == "polygon":
            canvas.coco(shape["label"], [shape["points"].replace(";", ",").split(",")])
        elif tag == "ellipse":
            x, y, wide, high = (float(shape[key]) for key in ("cx", "cy", "rx", "ry"))
            angles, turn = (
                np.linspace(0, 2 * np.pi, 180),
                math.radians(float(shape.get("rotation", 0))),
            )
            ring = (wide * np.cos(angles) + 1j * high * np.sin(angles)) * np.exp(1j * turn)
            canvas.coco(shape["label"], [np.column_stack([x + ring.real, y + ring.imag]).ravel()])
        else:
            left, top, width, height = (
                int(shape[key]) for key in ("left", "top", "width", "height")
            )
            options.check_pixels(width * height)
            stamp = runs_to_mask(shape["rle"].split(","), width * height)
            canvas.paste(shape["label"], stamp.reshape(height, width), left, top)
    return canvas.reading()


def paint_yolo(path: Path, options: ReadOptions, label: Path | None) -> Reading:
    """A photo's polygons. Corners are cut to whole pixels, as Ultralytics does."""
    canvas, kinds = Canvas(image_size(path, options), options), set()
    if label is not None:
        check_size(label, options)
    for number, line in enumerate(read_text(label).split("\n") if label else (), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
        except ValueError:
            kind, values = -1, []
        shaped = len(values) >= 4 and len(values) % 2 == 0 and all(-0.1 <= v <= 1.1 for v in values)
        if not (shaped and kind >= 0 and float(kind).is_integer()):
            raise WdesError(f"line {number} of {label} is not a class and x y pairs from 0 to 1")
        points = np.reshape(values, (-1, 2))
        kinds.add(BOXES if len(points) == 2 else POLYGONS)
        if len(points) == 2:
            points = points[0] + points[1] / 2 * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        canvas.draw(int(kind), "polygon", np.trunc(points * [canvas.width, canvas.height]))
    return canvas.reading(*sorted(kinds))


def _paint_labelme_shape(canvas: Canvas, shape: dict[str, Any], options: ReadOptions) -> None:
    name = "void" if shape["label"] == "__ignore__" else str(shape["label"])
    kind, points = shape.get("shape_type") or "polygon", canvas.points(shape["points"])
    if kind in ("circle", "point", "points"):
        radius = math.dist(*points) if kind == "circle" else 5
        for centre in points[:1] if kind == "circle" else points:
            canvas.draw(name, "ellipse", np.array([centre - radius, centre + radius]))
    elif kind == "rectangle":
        canvas.draw(name, kind, np.array([points.min(axis=0), points.max(axis=0)]))
    elif kind in ("line", "linestrip"):
        canvas.draw(name, "line", points, width=10, joint="curve")
    elif kind == "mask":
        with opened(io.BytesIO(base64.b64decode(shape["mask"])), options) as stamp:
            canvas.paste(name, np.asarray(stamp.convert("L")) > 0, *points[0].astype(int).tolist())
    elif kind in ("polygon", "oriented_rectangle", "rotation"):
        if len(points) > 2:
            canvas.draw(name, "polygon", points)
    else:
        raise WdesError(f"it has a shape of the unknown type {kind!r}. Convert it to a polygon")


def paint_labelme(path: Path, options: ReadOptions) -> Reading:
    """A LabelMe file by LabelMe's own rules, or a photo that has none."""
    if path.suffix.lower() != ".json":
        return Canvas(image_size(path, options), options, "_background_").reading()
    content = read_json(path, options)
    size = content.get("imageWidth"), content.get("imageHeight")
    if not all(size):
        held, name = content.get("imageData"), content["imagePath"].replace("\\", "/")
        photo: Any = io.BytesIO(base64.b64decode(held)) if held else path.parent / name
        size = image_size(photo, options)
    canvas = Canvas(size, options, "_background_")
    for shape in content["shapes"]:
        _paint_labelme_shape(canvas, shape, options)
    return canvas.reading()


def paint_runs(path: Path | None, options: ReadOptions, size: Any, rows: list[Any]) -> Reading:
    """One image of a Kaggle table: (class, "start length ...") pairs, counted from 1.

    Whether runs go down columns or along rows changes no count.
    """
    canvas = Canvas(size or image_size(path, options), options)  # type: ignore[arg-type]
    for name, text in rows:
        runs, flat = np.array(text.split(), dtype=np.int64).reshape(-1, 2), canvas.pixels.ravel()
        starts, ends = runs[:, 0], runs.sum(axis=1)
        if starts[0] < 0 or (ends < starts).any() or (starts[1:] < ends[:-1]).any():
            raise WdesError("its runs are not rising pairs of start and length. Convert them")
        if ends[-1] > flat.size + 1:
            raise WdesError(f"a run ends at {ends[-1] - 1:,}, beyond the image. Check --image-size")
        for start, end in (runs.cumsum(axis=1) - (starts[0] > 0)).tolist():
            flat[start:end] = canvas.number(name)
    return canvas.reading()
