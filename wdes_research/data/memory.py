"""Masks that are already in Python: arrays, tensors, images, or a PyTorch-style dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from wdes_research._utils.arrays import as_array
from wdes_research._utils.inputs import recording
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.assembly import assemble
from wdes_research.data.labels.legend import read_legend
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.arrays import MASK_KEYS, read_array
from wdes_research.data.pixels.images import add_image
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.pixels.regions import with_regions
from wdes_research.data.tables import as_text
from wdes_research.errors import WdesError


def _items(masks: Any) -> Iterator[Any]:
    # A map-style dataset need not raise IndexError at its end, so it cannot be iterated.
    if hasattr(masks, "__len__") and not hasattr(masks, "__iter__"):
        return (masks[n] for n in range(len(masks)))
    return iter(masks)


def _read(item: Any, options: ReadOptions) -> Reading:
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
        reading = Reading.begin(options, lossy=item.format == "JPEG")
        add_image(reading, item)
        return reading
    return read_array(as_array(item), options)


def from_masks(
    masks: Any,
    *,
    ids: Sequence[Any] | None = None,
    ignore: Any = None,
    classes: Any = None,
    remap: Any = None,
    channel: Any = None,
    snap: bool | None = None,
    measure: str = "pixels",
) -> Dataset:
    """Count masks that are already in Python, one at a time.

    Parameters
    ----------
    masks : iterable or dict
        Arrays, tensors or PIL images; (image, mask) pairs; or dicts with a `mask` or `label`. A
        dict from ids to such items works too.
    ids : list, optional
        The images' ids. By default they are their positions.
    ignore : int, str or list, optional
        The void labels, or "none". By default 255 is void if the other labels are far below it.
    classes : list, dict or path, optional
        The names of the labels or colours.
    remap : dict or str, optional
        Renames or merges labels, as in "7=road,8=road".
    channel : int or str, optional
        The channel that holds the labels, or "colour", "index", "each" or "slices".
    snap : bool, optional
        Whether to move lossy and blurred values to their classes. By default the masks decide.
    measure : "pixels" or "objects", default "pixels"
        What to count.

    Returns
    -------
    Dataset
        The counts, in the order of the masks.

    Examples
    --------
    >>> wdes.from_masks([np.eye(3, dtype=int), np.ones((3, 3), int)]).counts.tolist()
    [[6, 3], [0, 9]]
    """
    if isinstance(masks, str):
        raise WdesError(f"from_masks takes masks, not a path. Use load({masks!r}).")
    if isinstance(masks, Mapping):
        if ids is None:
            ids = list(masks)
        masks = masks.values()
    options = ReadOptions(ignore=ignore, remap=remap, channel=channel, snap=snap, measure=measure)
    readings = []
    for position, item in enumerate(_items(masks)):
        try:
            readings.append(with_regions(_read(item, options)))
        except ValueError as error:
            raise WdesError(f"Mask {position}: {error}.") from error
    labels = pd.Index(range(len(readings)) if ids is None else list(ids))
    if len(labels) != len(readings):
        raise WdesError(
            f"There are {len(labels)} ids for {len(readings)} masks. Give one per mask."
        )
    with recording() as read:
        data = assemble(readings, as_text(labels), "masks", options, read_legend(classes))
    numbered = pd.api.types.is_integer_dtype(labels)
    return replace(data, origin=replace(data.origin, inputs=frozenset(read), numbered=numbered))
