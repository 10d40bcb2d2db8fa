"""What was read, as pictures: each class drawn over a few of its photos, and the odd files."""

from contextlib import suppress
from functools import lru_cache
from itertools import islice

import numpy as np
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.leakage.lookalikes.decoders import Volume, decode, eight_bits
from wdes_research.plot.report.photos import SIDE, Gallery, as_jpeg

Plane = tuple[int | slice, ...]
MOST_CLASSES = 60
MOST_ODD = 24
MARK = np.array([255, 0, 200])  # pink
COLOURS = 255 * np.array([colormaps["tab20"](n)[:3] for n in (*range(0, 20, 2), *range(1, 20, 2))])


def _typical_rows(counts: Array) -> list[int]:
    """The rows with the most of a class, the median amount, and the least above zero."""
    rows = np.flatnonzero(counts)
    rows = rows[np.argsort(-counts[rows], kind="stable")]
    return list(dict.fromkeys(rows[[0, len(rows) // 2, -1]].tolist())) if len(rows) else []


def _shown_classes(counts: Array) -> list[int]:
    """All columns or, of very many, the commonest and the rarest."""
    order = np.argsort(-counts.sum(axis=0), kind="stable").tolist()
    half = MOST_CLASSES // 2
    return sorted({*order[:half], *order[-half:]})


def _shrunk(mask: Array, size: tuple[int, int]) -> Array:
    """Shrink a mask. A pixel is set if any that it covers is, so that thin objects still show."""
    image = Image.fromarray(mask.astype(np.float32))
    return np.asarray(image.resize(size, Image.Resampling.BOX)) > 0


def _view(mask: Array) -> tuple[Plane, tuple[int, int]]:
    """The plane of a volume that holds the most of a mask, and the size to show it at."""
    axes = np.sort(np.argsort(mask.shape, kind="stable")[-2:]).tolist()
    areas = mask.sum(axis=tuple(axes), keepdims=True)
    place = np.unravel_index(areas.argmax(), areas.shape)
    plane = tuple(slice(None) if axis in axes else int(n) for axis, n in enumerate(place))
    height, width = (max(1, round(SIDE * side / max(mask.shape))) for side in mask[plane].shape)
    return plane, (width, height)


class Painter:
    """Draws a dataset's examples. An image that cannot be drawn keeps its caption."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._masks = lru_cache(2)(lambda row: data.origin.masks.by_class(data.ids[row]))

    def _photo(self, row: int, shape: tuple[int, ...], plane: Plane) -> Image.Image | None:
        layout = self._data.origin.layout
        with suppress(Exception):  # decoders raise many kinds
            photo = decode(layout.items[row].images[0], SIDE) if layout else None
            if not isinstance(photo, Volume):
                return photo if len(shape) == 2 else None
            if photo.voxels.shape[: len(shape)] == shape:
                return eight_bits(np.atleast_3d(photo.voxels[plane])[..., :1])
        return None

    def _coloured(self, masks: dict[str, Array], plane: Plane, size: tuple[int, int]) -> Array:
        pixels = np.zeros((size[1], size[0], 3))
        for name in sorted(masks, key=lambda name: -np.count_nonzero(masks[name])):
            if name in self._data.classes:
                colour = COLOURS[self._data.classes.index(name) % len(COLOURS)]
                pixels[_shrunk(masks[name][plane], size)] = colour
        return pixels

    def _drawn(self, row: int, name: str | None) -> Image.Image:
        masks = {label: np.squeeze(mask) for label, mask in self._masks(row).items()}
        chosen = masks[name] if name else min(masks.values(), key=np.count_nonzero)
        plane, size = _view(chosen)
        if not name:
            return Image.fromarray(self._coloured(masks, plane, size).astype(np.uint8))
        photo = self._photo(row, chosen.shape, plane)
        if photo is not None:
            pixels = np.array(photo.convert("RGB").resize(size), float)
        else:
            pixels = self._coloured(masks, plane, size).mean(axis=-1, keepdims=True).repeat(3, -1)
        inside = _shrunk(chosen[plane], size)
        pixels[inside] = 0.55 * pixels[inside] + 0.45 * MARK
        pixels[ndimage.binary_dilation(inside) & ~inside] = MARK
        return Image.fromarray(pixels.astype(np.uint8))

    def beside(self, row: int, predicted: dict[str, Array]) -> list[dict[str, str]]:
        """An image's photo, truth and prediction, in the plane where those two differ most."""
        truth = {label: np.squeeze(mask) for label, mask in self._masks(row).items()}
        wrong = [mask & ~truth.get(name, np.False_) for name, mask in predicted.items()]
        plane, size = _view(np.any(wrong, axis=0))
        shown = {"photo": self._photo(row, wrong[0].shape, plane)}
        for caption, masks in (("truth", truth), ("prediction", predicted)):
            shown[caption] = Image.fromarray(self._coloured(masks, plane, size).astype(np.uint8))
        return [{"caption": text, "data": as_jpeg(image)} for text, image in shown.items() if image]

    def picture(self, row: int, name: str | None, caption: str) -> dict[str, str]:
        """An image with one class marked or, without a name, its mask with all classes."""
        shown = {"caption": f"{self._data.ids[row]}: {caption}", "data": ""}
        with suppress(Exception):
            shown["data"] = as_jpeg(self._drawn(row, name))
        return shown


def class_gallery(data: Dataset) -> Gallery | None:
    """For each class, the images with the most, a middling amount and the least of it."""
    if data.origin.masks is None or not data.origin.masks.images:
        return None
    painter = Painter(data)
    columns = _shown_classes(data.counts)
    rows = []
    for column in columns:
        name = data.classes[column]
        counts = data.counts[:, column]
        holders = np.flatnonzero(counts)
        share = 100 * counts.sum() / data.counts.sum()
        rows.append(
            {
                "title": f"{name}: {share:.3g}%, in {len(holders):,} of {len(data):,} images",
                "photos": [
                    painter.picture(row, name, f"{counts[row]:,}") for row in _typical_rows(counts)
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
    odd = data.origin.odd
    painter = Painter(data)
    rows = [row for row, name in enumerate(data.ids) if name in odd]
    pictures = [painter.picture(row, None, odd[data.ids[row]]) for row in islice(rows, MOST_ODD)]
    note = f"{len(pictures)} of {len(rows):,} masks that hold what the rest do not, as counted."
    return Gallery("Odd files", note, [{"title": "", "photos": pictures}]) if rows else None
