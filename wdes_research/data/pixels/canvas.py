"""One image's shapes, and the rule that decides who has a pixel that several of them cover."""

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
    """Shapes are added one by one. `rule` is the format's own, which `--overlap` replaces."""

    def __init__(
        self, size: Any, options: ReadOptions, rule: str, background: Any = BACKGROUND
    ) -> None:
        if None in size:
            raise WdesError("it has no width or height. Give the image's size")
        self.width, self.height = (int(float(side)) for side in size)
        if min(self.width, self.height) < 1:
            raise WdesError(f"its size is {self.width} x {self.height}. Give its true size")
        options.check_pixels(self.width * self.height)
        self._rule, self._background = options.overlap or rule, background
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
        stamp, top, left = stamp[max(0, -top) :, max(0, -left) :], max(0, top), max(0, left)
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

    def ellipse(self, name: Any, centre: Any, radii: Any, turn: float = 0.0) -> None:
        """Add an ellipse that is turned by an angle in radians."""
        angles = np.linspace(0, 2 * np.pi, 180)
        ring = (radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)) * np.exp(1j * turn)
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
            shape = [shape] if np.isscalar(shape[0]) else shape  # some tools leave a level out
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
        """Draw them in their own box, so that they cost their area and not the image's."""
        from pycocotools import mask

        points = np.concatenate(rings)
        low = np.maximum(np.floor(points.min(axis=0)) - 1, 0)
        high = np.minimum(np.ceil(points.max(axis=0)) + 1, [self.width, self.height])
        if (high > low).all():
            # The API rounds to fifths of a pixel. Doing that first keeps the shift from mattering.
            fifths = [np.trunc(5 * ring + 0.5) - 5 * low for ring in rings]
            shifted = [((f - 0.75 * (f < 0)) / 5).ravel().tolist() for f in fifths]
            width, height = (high - low).astype(int).tolist()
            code = mask.merge(mask.frPyObjects(shifted, height, width))
            self.paste(name, _decoded(code), *low.astype(int).tolist())

    def _pixels(self, shapes: Iterable[Shape]) -> tuple[Array, list[Any]]:
        """The shapes painted in turn as numbers, and the class that each number stands for."""
        numbers = {self._background: 0}
        pixels = np.zeros((self.height, self.width), np.uint16)
        for shape in shapes:
            window = pixels[shape.window]
            held = np.unpackbits(shape.bits, axis=1, count=window.shape[1]).view(bool)
            window[held] = numbers.setdefault(shape.name, len(numbers))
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
        reading, shapes = Reading(remarks=list(remarks)), self._shapes
        for name in objects:
            merge(reading.objects, {name: 1})
        if self._rule != "later":  # ties go by name, so that the order decides nothing
            shapes = sorted(shapes, key=lambda shape: (-shape.area, str(shape.name)))
        if self._keeps_pixels and self._rule == "union":
            reading.kept = [
                (name, self._pixels(of)[0] > 0) for name, of in self._by_class().items()
            ]
        elif self._keeps_pixels:
            pixels, names = self._pixels(shapes)
            reading.kept, reading.meanings = [(None, pixels)], dict(enumerate(names))
        if self._rule == "union":
            reading.tally = self._unions()
            return reading
        area = self.width * self.height
        tally = reading.tally = self._painted(shapes) if shapes else {self._background: area}
        if sum(shape.area for shape in shapes) > area - tally.get(self._background, 0):
            lost = {name: n - tally.get(name, 0) for name, n in self._unions().items()}
            reading.covered = {name: n for name, n in lost.items() if n}
        return reading


def _decoded(code: Any) -> Array:
    from pycocotools import mask

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # its own, under NumPy 2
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
