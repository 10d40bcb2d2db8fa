"""The connected regions of a mask, which are its objects."""

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.pixels.reading import MOST_COLOURS, Reading, Tally, merge

# A file is a photo if the bounding boxes of its values cover it more than this many times.
MOST_SPREAD = 20


def count_regions(mask: Array) -> int:
    """Count the connected regions. Pixels that touch at a side or a corner are connected."""
    from scipy import ndimage

    return int(ndimage.label(mask, np.ones((3,) * mask.ndim))[1])


def _regions_by_label(mask: Array, like_photo: bool) -> Tally:
    """The number of regions of each label, or nothing if the file is a photo.

    A mask with many instances can look like a photo. But each instance is small, while each value
    of a photo is scattered all over it.
    """
    from scipy import ndimage

    exact = np.rint(mask) if mask.dtype.kind == "f" else mask
    labels = np.unique(exact)
    numbers = np.searchsorted(labels, exact) + 1
    boxes = ndimage.find_objects(numbers)
    if like_photo and sum(numbers[box].size for box in boxes) > MOST_SPREAD * mask.size:
        return {}
    return {
        int(label): count_regions(numbers[box] == number)
        for number, (label, box) in enumerate(zip(labels, boxes, strict=True), 1)
    }


def arrays_of(reading: Reading) -> list[tuple[object, Array]]:
    """Take the kept arrays out of a reading. The pages of a stack become one volume."""
    kept = reading.kept or []
    reading.kept = None
    pages = [array for name, array in kept if name is None]
    if len(pages) > 1 and len({page.shape for page in pages}) == 1:
        return [(None, np.stack(pages))]
    return kept


def with_regions(reading: Reading) -> Reading:
    """The reading with its objects counted, if its arrays were kept for that."""
    for name, array in arrays_of(reading):
        if name is not None:
            merge(reading.objects, {name: count_regions(array)})
            continue
        # Compression scatters a region over many values, so those of one value mean nothing.
        if not reading.lossy and (not reading.colour or len(reading.tally) <= MOST_COLOURS):
            merge(reading.objects, _regions_by_label(array, reading.is_photo))
        if reading.lossy or reading.patches:
            grey = array >> 8 & 255 if reading.colour else array
            reading.bright += count_regions(grey > 127)
    return reading
