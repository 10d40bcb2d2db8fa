"""What was read, as pictures: each class drawn over a few of its photos, and the odd files."""

from contextlib import suppress
from functools import lru_cache
from itertools import islice

import numpy as np
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.examples import MOST_ODD, shown_classes, typical_rows
from wdes_research.lookalikes.decoding import Volume, decode, eight_bits
from wdes_research.report.photos import SIDE, Gallery, as_jpeg
from wdes_research.support.arrays import Array

MARK = np.array([255, 0, 200])
COLOURS = 255 * np.array([colormaps["tab20"](n)[:3] for n in (*range(0, 20, 2), *range(1, 20, 2))])


def _small(mask: Array, size: tuple[int, int]) -> Array:
    """A pixel is set if any that it covers is, so that thin and tiny objects still show."""
    image = Image.fromarray(mask.astype(np.float32))
    return np.asarray(image.resize(size, Image.Resampling.BOX)) > 0


def _fullest_slice(mask: Array) -> tuple[int | slice, ...]:
    """The index of the plane, across the shortest axes, that holds the most of a mask."""
    plane = np.sort(np.argsort(mask.shape, kind="stable")[-2:]).tolist()
    areas = mask.sum(axis=tuple(plane), keepdims=True)
    place = np.unravel_index(areas.argmax(), areas.shape)
    return tuple(slice(None) if axis in plane else int(n) for axis, n in enumerate(place))


class _Painter:
    """Draws a dataset's examples. An image that cannot be drawn keeps its caption."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._masks = lru_cache(2)(lambda row: data.origin.examples[data.ids[row]].masks())

    def _photo(
        self, row: int, shape: tuple[int, ...], plane: tuple[int | slice, ...]
    ) -> Image.Image | None:
        layout = self._data.origin.layout
        with suppress(Exception):  # decoders raise many kinds
            photo = decode(layout.items[row].images[0], SIDE) if layout else None
            if not isinstance(photo, Volume):
                return photo if len(shape) == 2 else None
            if photo.voxels.shape[: len(shape)] == shape:
                return eight_bits(np.atleast_3d(photo.voxels[plane])[..., :1])
        return None

    def _drawn(self, row: int, name: str | None) -> Image.Image:
        masks = {label: np.squeeze(mask) for label, mask in self._masks(row).items()}
        chosen = masks[name] if name else min(masks.values(), key=np.count_nonzero)
        plane = _fullest_slice(chosen)
        height, width = chosen[plane].shape
        size = tuple(max(1, round(SIDE * side / max(width, height))) for side in (width, height))
        photo = self._photo(row, chosen.shape, plane) if name else None
        if photo is not None:
            pixels = np.array(photo.convert("RGB").resize((size[0], size[1])), float)
        else:
            pixels = np.zeros((size[1], size[0], 3))
            for label in sorted(masks, key=lambda label: -np.count_nonzero(masks[label])):
                if label in self._data.classes:
                    colour = COLOURS[self._data.classes.index(label) % len(COLOURS)]
                    shade = colour.mean() / 2 if name else colour
                    pixels[_small(masks[label][plane], (size[0], size[1]))] = shade
        if name:
            inside = _small(chosen[plane], (size[0], size[1]))
            pixels[inside] = 0.55 * pixels[inside] + 0.45 * MARK
            pixels[ndimage.binary_dilation(inside) & ~inside] = MARK
        return Image.fromarray(pixels.astype(np.uint8))

    def picture(self, row: int, name: str | None, caption: str) -> dict[str, str]:
        """An image with one class marked or, without a name, its mask with all classes."""
        shown = {"caption": f"{self._data.ids[row]}: {caption}", "data": ""}
        with suppress(Exception):
            shown["data"] = as_jpeg(self._drawn(row, name))
        return shown


def class_gallery(data: Dataset) -> Gallery | None:
    """For each class, the images with the most, a middling amount and the least of it."""
    drawable = np.array([name in data.origin.examples for name in data.ids])
    if not drawable.any():
        return None
    painter, rows, columns = _Painter(data), [], shown_classes(data.counts)
    for column in columns:
        name, counts = data.classes[column], data.counts[:, column]
        holders = np.flatnonzero(counts)
        typical = [row for row in typical_rows(counts) if drawable[row]]
        share = 100 * counts.sum() / data.counts.sum()
        rows.append(
            {
                "title": f"{name}: {share:.3g}%, in {len(holders):,} of {len(data):,} images",
                "photos": [
                    painter.picture(row, name, f"{counts[row]:,}")
                    for row in typical or typical_rows(counts * drawable)
                ],
            }
        )
    note = (
        "The class is drawn in pink, on the images with the most, a middling and the least of it."
    )
    if len(columns) < len(data.classes):
        note += f" These are the {len(columns)} commonest and rarest of {len(data.classes):,}."
    return Gallery("What was read", note, rows)


def odd_gallery(data: Dataset) -> Gallery | None:
    """The masks that disagree with the rest, as they were counted."""
    odd, painter = data.origin.odd, _Painter(data)
    rows = [row for row, name in enumerate(data.ids) if name in odd]
    pictures = [painter.picture(row, None, odd[data.ids[row]]) for row in islice(rows, MOST_ODD)]
    note = f"{len(pictures)} of {len(rows):,} masks that hold what the rest do not, as counted."
    return Gallery("Odd files", note, [{"title": "", "photos": pictures}]) if rows else None
