"""One image's shapes, and the rule that gives a pixel to one class where shapes overlap."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import Reading, Tally, count_labels, merge
from wdes_research.errors import WdesError

BACKGROUND = "background"


class Shape(NamedTuple):
    """The pixels of one annotation, as bits, since an image may have thousands."""

    name: Any
    area: int
    window: tuple[slice, slice]
    bits: Array


class Canvas:
    """Collects an image's shapes one by one, and counts their pixels.

    `rule` is the format's own rule for overlaps. `--overlap` replaces it.
    """

    def __init__(
        self, size: Any, options: ReadOptions, rule: str, background: Any = BACKGROUND
    ) -> None:
        if None in size:
            raise WdesError("it has no width or height. Give the image's size")
        self.width, self.height = (int(float(side)) for side in size)
        if min(self.width, self.height) < 1:
            raise WdesError(f"its size is {self.width} x {self.height}. Give its true size")
        options.check_pixels(self.width * self.height)
        self._rule = options.overlap or rule
        self._background = background
        self._keeps_pixels = options.keep_pixels
        self._shapes: list[Shape] = []

    def points(self, values: Any) -> Array:
        """Rows of x, y. A wild coordinate would make a rasteriser run out of memory."""
        points = np.asarray(values, dtype=float).reshape(-1, 2)
        if not (np.abs(points) <= 10 * max(self.width, self.height) + 100).all():
            raise WdesError("a shape lies far outside the image. Correct its coordinates")
        return points

    def paste(self, name: Any, stamp: Array, left: int, top: int) -> None:
        """Add the shape that is set in a smaller mask."""
        # Cut off what lies outside the image.
        stamp = stamp[max(0, -top) :, max(0, -left) :]
        top = max(0, top)
        left = max(0, left)
        stamp = stamp[: max(0, self.height - top), : max(0, self.width - left)]
        if area := int(np.count_nonzero(stamp)):
            window = slice(top, top + stamp.shape[0]), slice(left, left + stamp.shape[1])
            self._shapes.append(Shape(name, area, window, np.packbits(stamp, axis=1)))

    def box(self, name: Any, corners: Any) -> None:
        """Add a box from its left, top, right and bottom. It is at least a pixel wide and high."""
        points = self.points(corners)
        low = np.clip(np.rint(points.min(axis=0)), 0, [self.width - 1, self.height - 1]).astype(int)
        high = np.clip(np.rint(points.max(axis=0)), low + 1, [self.width, self.height]).astype(int)
        self.paste(name, np.broadcast_to(True, (high - low)[::-1]), *low.tolist())

    def ellipse(self, name: Any, centre: Any, radii: Any, rotation: float = 0.0) -> None:
        """Add an ellipse that is turned by an angle in radians."""
        angles = np.linspace(0, 2 * np.pi, 180)
        ring = (radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)) * np.exp(1j * rotation)
        self.coco(name, [np.column_stack([centre[0] + ring.real, centre[1] + ring.imag]).ravel()])

    def draw(self, name: Any, kind: str, points: Array, **style: Any) -> None:
        """Add one of Pillow's shapes, outline included."""
        low = np.clip(np.floor(points.min(axis=0)) - 10, 0, None).astype(int)
        high = np.minimum(np.ceil(points.max(axis=0)) + 11, [self.width, self.height]).astype(int)
        if (high > low).all():
            stamp = Image.new("1", tuple((high - low).tolist()))
            style = style or {"outline": 1}
            getattr(ImageDraw.Draw(stamp), kind)((points - low).ravel().tolist(), fill=1, **style)
            self.paste(name, np.asarray(stamp), *low.tolist())

    def coco(self, name: Any, shape: Any) -> None:
        """Add COCO's polygons or either of its run-length codes, exactly as its API does."""
        from pycocotools import mask

        if not isinstance(shape, dict):
            if np.isscalar(shape[0]):  # some tools write one polygon without the list around it
                shape = [shape]
            if rings := [self.points(ring) for ring in shape if len(ring) >= 6]:
                self._polygons(name, rings)
        elif list(shape["size"]) != [self.height, self.width]:
            raise WdesError(f"a mask of size {shape['size']} is not its image's. Correct it")
        elif isinstance(shape["counts"], list):
            stamp = runs_to_mask(shape["counts"], self.height * self.width)
            self.paste(name, stamp.reshape(self.width, self.height).T, 0, 0)
        elif mask.area(shape) > self.height * self.width:
            raise WdesError("a run-length code is longer than its image. Export it again")
        else:
            stamp = _decoded(shape)
            left, top, width, height = mask.toBbox(shape).astype(int).tolist()
            self.paste(name, stamp[top : top + height, left : left + width], left, top)

    def _polygons(self, name: Any, rings: list[Array]) -> None:
        """Draw polygons in their bounding box, so that the time depends on their own area."""
        from pycocotools import mask

        points = np.concatenate(rings)
        low = np.maximum(np.floor(points.min(axis=0)) - 1, 0)
        high = np.minimum(np.ceil(points.max(axis=0)) + 1, [self.width, self.height])
        if (high > low).all():
            # COCO's API rounds to fifths of a pixel. Rounding before the shift to the box gives
            # the same pixels as drawing on the whole image.
            fifths = [np.trunc(5 * ring + 0.5) - 5 * low for ring in rings]
            shifted = [
                ((ring_fifths - 0.75 * (ring_fifths < 0)) / 5).ravel().tolist()
                for ring_fifths in fifths
            ]
            width, height = (high - low).astype(int).tolist()
            code = mask.merge(mask.frPyObjects(shifted, height, width))
            self.paste(name, _decoded(code), *low.astype(int).tolist())

    def _pixels(self, shapes: Iterable[Shape]) -> tuple[Array, list[Any]]:
        """The shapes painted in turn as numbers, and the class that each number stands for."""
        numbers = {self._background: 0}
        pixels = np.zeros((self.height, self.width), np.uint16)
        for shape in shapes:
            window = pixels[shape.window]
            region = np.unpackbits(shape.bits, axis=1, count=window.shape[1]).view(bool)
            window[region] = numbers.setdefault(shape.name, len(numbers))
        return pixels, list(numbers)

    def _painted(self, shapes: Iterable[Shape]) -> Tally:
        pixels, names = self._pixels(shapes)
        return {names[number]: n for number, n in count_labels(pixels).items()}

    def _by_class(self) -> dict[Any, list[Shape]]:
        by_class = defaultdict(list)
        for shape in self._shapes:
            by_class[shape.name].append(shape)
        by_class.pop(self._background, None)
        return by_class

    def _unions(self) -> Tally:
        """The pixels that each class would have if it were alone."""
        return {
            name: shapes[0].area if len(shapes) == 1 else self._painted(shapes)[name]
            for name, shapes in self._by_class().items()
        }

    def reading(self, objects: Iterable[Any], *remarks: str) -> Reading:
        """Pixels by class. `objects` holds the class of each annotation."""
        reading = Reading(remarks=list(remarks))
        shapes = self._shapes
        for name in objects:
            merge(reading.objects, {name: 1})
        if self._rule != "later":  # ties go by name, so that the order decides nothing
            shapes = sorted(shapes, key=lambda shape: (-shape.area, str(shape.name)))
        if self._keeps_pixels and self._rule == "union":
            reading.kept = [
                (name, self._pixels(class_shapes)[0] > 0)
                for name, class_shapes in self._by_class().items()
            ]
        elif self._keeps_pixels:
            pixels, names = self._pixels(shapes)
            reading.kept = [(None, pixels)]
            reading.meanings = dict(enumerate(names))
        if self._rule == "union":
            reading.tally = self._unions()
            return reading
        area = self.width * self.height
        tally = self._painted(shapes) if shapes else {self._background: area}
        reading.tally = tally
        # Shapes overlap if their areas add up to more than the area that they cover together.
        if sum(shape.area for shape in shapes) > area - tally.get(self._background, 0):
            lost = {name: n - tally.get(name, 0) for name, n in self._unions().items()}
            reading.covered = {name: n for name, n in lost.items() if n}
        return reading


def _decoded(code: Any) -> Array:
    from pycocotools import mask

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools warns under NumPy 2
        stamp = mask.decode(code).view(bool)
    if np.count_nonzero(stamp) != mask.area(code):  # a short code leaves the rest undefined
        raise WdesError("a run-length code does not fill its mask. Export it again")
    return stamp


def runs_to_mask(lengths: Any, size: int) -> Array:
    """Alternating runs, the first of them unset."""
    runs = np.asarray(lengths, dtype=np.int64)
    if (runs < 0).any() or (runs > size).any() or runs.sum() != size:
        raise WdesError("a run-length code does not fill its mask. Export it again")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)
