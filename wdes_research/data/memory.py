"""Masks that are already in Python: arrays, tensors, images, or a PyTorch-style dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from wdes_research.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels import assemble
from wdes_research.data.pixels import count_labels, image_labels
from wdes_research.data.tables import as_text
from wdes_research.errors import WdesError

MASK_KEYS = ("mask", "label", "labels", "segmentation", "annotation", "target")


def _items(masks: Any) -> Iterator[Any]:
    # A map-style dataset need not raise IndexError at its end, so it cannot be iterated.
    if hasattr(masks, "__len__") and not hasattr(masks, "__iter__"):
        return (masks[n] for n in range(len(masks)))
    return iter(masks)


def _mask_of(item: Any) -> Array:
    if isinstance(item, Mapping):
        keys = [key for key in MASK_KEYS if key in item]
        if not keys:
            raise WdesError(f"it has none of the keys {', '.join(MASK_KEYS)}. Yield the mask alone")
        item = item[keys[0]]
    elif isinstance(item, tuple | list) and len(item) == 2 and np.ndim(item[1]) >= 2:
        item = item[1]
    elif isinstance(item, tuple) and np.ndim(item[0]) >= 2:
        raise WdesError("it is no (image, mask) pair. Yield the mask alone")
    if isinstance(item, Image.Image):
        return image_labels(item)
    mask = np.asarray(item.detach().cpu() if hasattr(item, "detach") else item)
    if mask.ndim < 2:
        raise WdesError(f"it has shape {mask.shape}, so it is no mask. Give a sequence of masks")
    return _indices(mask.squeeze()) if mask.squeeze().ndim == 3 else mask


def _indices(mask: Array) -> Array:
    """Refuse channels that would silently be counted as the slices of a volume."""
    for axis in (0, -1):
        thin = mask.shape[axis] * 2 <= sorted(mask.shape)[1]
        if thin and mask.min() == 0 and mask.max() == 1 and (mask.sum(axis) == 1).all():
            raise WdesError(f"it is one-hot. Give class indices: mask.argmax({axis})")
    if mask.shape[-1] in (3, 4) and min(mask.shape[:2]) > 4 and mask.max() > 127:
        raise WdesError("it looks like a colour image. Give class indices")
    return mask


def from_masks(
    masks: Any, *, ids: Sequence[Any] | None = None, ignore: Any = None, classes: Any = None
) -> Dataset:
    """Count masks of class indices, one at a time.

    Each item is an array, tensor or PIL image, an (image, mask) pair, or a dict with a `mask`
    or `label`. A mapping from ids to such items works too.
    """
    if isinstance(masks, str):
        raise WdesError(f"from_masks takes masks, not a path. Use load({masks!r}).")
    if isinstance(masks, Mapping):
        ids, masks = list(masks) if ids is None else ids, masks.values()
    tallies = []
    for position, item in enumerate(_items(masks)):
        try:
            tallies.append(count_labels(_mask_of(item)))
        except ValueError as error:
            raise WdesError(f"Mask {position}: {error}.") from error
    labels = pd.Index(range(len(tallies)) if ids is None else list(ids))
    if len(labels) != len(tallies):
        raise WdesError(f"There are {len(labels)} ids for {len(tallies)} masks. Give one a mask.")
    data = assemble(tallies, as_text(labels), "masks", ignore, classes)
    return replace(data, _numbered=pd.api.types.is_integer_dtype(labels))
