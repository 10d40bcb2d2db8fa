"""The connected regions of a mask, which are its objects."""

import numpy as np

from wdes_research.data.pixels.reading import MOST_COLOURS, Reading, Tally, merge
from wdes_research.errors import WdesError
from wdes_research.support.arrays import Array


def count_regions(held: Array) -> int:
    """Pixels that touch at a side or a corner belong to one region."""
    from scipy import ndimage

    return int(ndimage.label(held, np.ones((3,) * held.ndim))[1])


def _by_label(mask: Array) -> Tally:
    from scipy import ndimage

    exact = np.rint(mask) if mask.dtype.kind == "f" else mask
    labels = np.unique(exact)
    numbers = np.searchsorted(labels, exact) + 1
    return {
        int(label): count_regions(numbers[box] == number)
        for number, (label, box) in enumerate(
            zip(labels, ndimage.find_objects(numbers), strict=True), 1
        )
    }


def arrays_of(reading: Reading) -> list[tuple[object, Array]]:
    """A reading's arrays, which it gives up. The pages of a stack become one volume."""
    kept, reading.kept = reading.kept or [], None
    pages = [array for name, array in kept if name is None]
    if len(pages) > 1 and len({page.shape for page in pages}) == 1:
        return [(None, np.stack(pages))]
    return kept


def with_regions(reading: Reading) -> Reading:
    """The reading with its objects counted, if its arrays were kept for that."""
    for name, array in arrays_of(reading):
        if name is not None:
            merge(reading.objects, {name: count_regions(array)})
        elif not reading.is_photo:
            if reading.colour and len(reading.tally) > MOST_COLOURS and not reading.lossy:
                raise WdesError("it has too many colours to find its objects. Count its pixels")
            # Compression scatters a region over many values, so those of one value mean nothing.
            merge(reading.objects, {} if reading.lossy else _by_label(array))
            if reading.lossy or reading.patches:
                reading.bright += count_regions(
                    (array >> 8 & 255 if reading.colour else array) > 127
                )
    return reading
