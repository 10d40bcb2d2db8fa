"""What one file holds, before the whole dataset decides what it means."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.options import ReadOptions
from wdes_research.errors import WdesError

Tally = dict[Any, int]
PIECE = 1 << 22  # pixels counted at a time, to bound the temporary arrays
MANY_VALUES = 64  # a file with more distinct values may be a photo
MOST_COLOURS = 1024  # in a file with more colours, those that fill no patch are rounded
MOST_VALUES = 1_000_000
GREY = 0x010101
NEARLY_WHOLE = 0.25  # how far from a whole number --snap takes a value for a label
BY_CHANNEL = "a class per channel"
ROUNDED = "values are rounded to whole labels"
INVERTED = "some TIFFs show 0 as white; stored values are counted"


class Fractions(WdesError):
    """A file holds values that are no whole numbers."""


@dataclass
class Reading:
    """The counts of one file, before the dataset as a whole decides what its values mean.

    The keys of `tally` are stored values, class names, or colours packed as
    R + 256 G + 256^2 B + 256^3 A. A patch is a square of 4 x 4 pixels. True classes fill some
    patches completely, while the shades along a soft edge fill none.
    """

    tally: Tally = field(default_factory=dict)
    colour: bool = False
    solid: Tally = field(default_factory=dict)  # by value, the patches that it fills
    patches: int = 0  # the patches that were examined for `solid`
    lossy: bool = False
    palette: Tally = field(default_factory=dict)  # the colour of each index in use
    nodata: int | None = None
    masked: int = 0  # pixels that the file itself marks as not valid; they are not in `tally`
    voxel: float | None = None  # in cubic millimetres
    place: dict[str, Any] = field(default_factory=dict)
    extent: list[float] = field(default_factory=list)  # on a map: left, bottom, right, top
    remarks: list[str] = field(default_factory=list)
    objects: Tally = field(default_factory=dict)  # annotations or regions, by the keys of `tally`
    bright: int = 0  # regions above 127, which are the objects of a soft binary mask
    covered: Tally = field(default_factory=dict)  # pixels that another class's shape has taken
    rounds: bool = False  # whether nearly whole values are taken for labels
    # The key in `tally` of each stored value, where the two differ.
    meanings: dict[Any, Any] = field(default_factory=dict)
    job: Any = None  # the job that reads it again
    # The pixels themselves, if they are needed. Each array comes with the class whose binary layer
    # it is, or with None if it holds labels.
    kept: list[tuple[Any, Array]] | None = None
    outside: Array | None = None  # where the `masked` pixels lie, if pixels are kept

    @classmethod
    def begin(cls, options: ReadOptions, **known: Any) -> "Reading":
        """An empty reading, to which a file's pixels are added."""
        return cls(rounds=bool(options.snap), kept=[] if options.reads_whole else None, **known)

    def add_class(self, name: Any, region: Array) -> None:
        """Count a layer that is set where one class is."""
        if pixels := int(np.count_nonzero(region)):
            merge(self.tally, {name: pixels})
            if self.kept is not None:
                self.kept.append((name, region != 0))

    def add(self, piece: Array) -> None:
        """Count a piece of labels."""
        if self.rounds and piece.dtype.kind == "f" and (piece % 1).any():
            piece = _rounded_labels(piece, NEARLY_WHOLE)
            if ROUNDED not in self.remarks:
                self.remarks.append(ROUNDED)
        if self.kept is not None:
            self.kept.append((None, piece))
        tally = count_labels(piece)
        merge(self.tally, tally)
        if len(self.tally) > MOST_VALUES:
            raise WdesError("it has over a million distinct values, so it is no mask. Give masks")
        if self.colour or self.lossy or not are_plain(tally):
            self._add_patches(piece)
        else:
            self._add_solid(tally, piece.size)

    def add_plain(self, tally: Tally, size: int) -> None:
        """Add labels that were counted elsewhere. They must pass `are_plain`."""
        merge(self.tally, tally)
        self._add_solid(tally, size)

    def _add_solid(self, tally: Tally, size: int) -> None:
        """Estimate the patches of plain labels: each with over 0.5% of the pixels fills some."""
        merge(self.solid, {value: n // 16 for value, n in tally.items() if n * 200 > size})

    def add_colours(self, piece: Array) -> None:
        """Count a piece of H x W x (2, 3 or 4) bytes."""
        self.colour = True
        rgba = np.full((*piece.shape[:-1], 4), 255, np.uint8)
        rgba[..., :3] = piece[..., :1] if piece.shape[-1] == 2 else piece[..., :3]
        if piece.shape[-1] != 3:
            rgba[..., 3] = piece[..., -1]
        self.add(rgba.view("<u4")[..., 0])
        if len(self.tally) > MOST_COLOURS:
            rounded: Tally = {}
            for value, pixels in self.tally.items():
                key = value if value in self.solid else coarse_colour(value)
                rounded[key] = rounded.get(key, 0) + pixels
            self.tally = rounded

    def _add_patches(self, piece: Array) -> None:
        """Count the squares of 4 x 4 pixels that one value fills, judged by six of their pixels."""
        if piece.ndim < 2:
            return
        rows, columns = (side - side % 4 for side in piece.shape[-2:])
        corner = piece[..., 0:rows:4, 0:columns:4]
        is_flat = np.ones(corner.shape, bool)
        for y, x in ((0, 3), (3, 0), (3, 3), (1, 2), (2, 1)):
            is_flat &= piece[..., y:rows:4, x:columns:4] == corner
        self.patches += is_flat.size
        merge(self.solid, count_labels(corner[is_flat]))

    @property
    def is_photo(self) -> bool:
        """Whether the file looks like a photo.

        A photo has many values and few flat patches. So may a JPEG mask, but that is mostly near
        black or white.
        """
        if len(self.tally) <= MANY_VALUES or sum(self.solid.values()) >= 0.65 * self.patches:
            return False
        values = np.array(list(self.tally))
        pixels = np.array(list(self.tally.values()))
        levels = channels(values)[:, :3] if self.colour else values[:, None]
        is_extreme = ((levels <= 24) | ((levels >= 231) & (levels <= 255))).all(axis=1)
        return bool(pixels[is_extreme].sum() < 0.8 * pixels.sum())


def are_plain(tally: Tally) -> bool:
    """Whether all labels are below 32, or 255. Such labels are not the shades of soft edges."""
    return max(tally.keys() - {255}, default=0) < 32


def merge(tally: Tally, more: Tally) -> None:
    """Add `more` to `tally`."""
    if not tally:
        tally.update(more)
        return
    for key, n in more.items():
        tally[key] = tally.get(key, 0) + n


def rekeyed(reading: Reading, change: Callable[[Any], Any], colour: bool) -> Reading:
    """The reading with each of its values changed."""

    def changed(tally: Tally) -> Tally:
        result: Tally = {}
        for value, n in tally.items():
            new = change(value)
            result[new] = result.get(new, 0) + n
        return result

    before = reading.meanings or {value: value for value in reading.tally}
    meanings = {stored: change(value) for stored, value in before.items() if value in reading.tally}
    return replace(
        reading,
        tally=changed(reading.tally),
        solid=changed(reading.solid),
        objects=changed(reading.objects),
        meanings=meanings,
        colour=colour,
        palette={},
    )


def coarse_colour(colour: int) -> int:
    """A packed colour with red, green and blue each rounded to one of 16 levels."""
    return colour & 0xFFF0F0F0 | 0x080808


def hex_name(colour: int) -> str:
    """A packed colour as `#rrggbb`."""
    return "#" + colour.to_bytes(3, "little").hex()


def channels(colours: Any) -> Array:
    """Packed colours as rows of R, G, B, A."""
    return np.asarray(colours, np.int64).reshape(-1, 1) >> np.arange(0, 32, 8) & 255


def _rounded_labels(values: Array, within: float = 1e-3) -> Array:
    rounded = np.rint(values)  # a NIfTI's scale factor can leave labels slightly off
    error = np.abs(values - rounded).max() if np.isfinite(values).all() else np.inf
    if error >= within:
        remedy = "Give class indices, not scaled or interpolated values"
        if error < NEARLY_WHOLE:
            remedy = "They are nearly whole, so --snap rounds them"
        raise Fractions(f"it holds fractions, not labels. {remedy}")
    return rounded


def count_labels(mask: Array) -> Tally:
    """Pixels by label."""
    if mask.dtype.kind not in "biuf":
        raise WdesError(f"it holds {mask.dtype} values, not labels. Give an array of class indices")
    flat = mask.ravel(order="K")
    tally: Tally = {}
    for start in range(0, flat.size, PIECE):
        piece = flat[start : start + PIECE]
        # Masks are long runs of one label, and counting runs is several times faster.
        is_start = np.empty(piece.size + 1, bool)
        is_start[0] = is_start[-1] = True
        np.not_equal(piece[1:], piece[:-1], out=is_start[1:-1])
        edges = is_start.nonzero()[0]
        values = piece.take(edges[:-1])
        lengths = np.subtract(edges[1:], edges[:-1], dtype=float)
        if values.dtype == np.uint8:
            pixels = np.bincount(values, lengths)
            labels = pixels.nonzero()[0]
            pixels = pixels[labels]
        else:
            exact = _rounded_labels(values) if values.dtype.kind == "f" else values
            labels, inverse = np.unique(exact, return_inverse=True)
            pixels = np.bincount(inverse, lengths)
        merge(tally, dict(zip(map(int, labels.tolist()), pixels.astype(int).tolist(), strict=True)))
    return tally
