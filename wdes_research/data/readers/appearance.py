"""What picture files look like, judged from a few of each kind: masks or photos, and how large."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import RASTER, bare
from wdes_research.data.pixels.images import image_size
from wdes_research.data.pixels.jobs import mask_job, run_jobs
from wdes_research.data.readers.partners import FREQUENT, pieces

MASK = "mask"
PHOTO = "photo"
UNCLEAR = "unclear"
MOST_LABELS = 32  # a file with at most this many values is plainly a mask
# A file beyond these sizes is not decoded just to see what it looks like.
MOST_BYTES = 2e7
MOST_PIXELS = 1e8
VOTES = 3  # the files that decide what a kind of file looks like
TRIES = 6  # the files that are opened to find those, since blank ones cannot vote
MOST_KINDS = 32
SHAPE_SLACK = 0.03  # a mask may be a scaled photo's, whose sides were rounded
T = TypeVar("T")


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most so many items, at even steps."""
    return items[:: max(1, len(items) // count)][:count]


def kinds_of(files: Sequence[Path]) -> list[list[Path]]:
    """The files by their folder's name, their suffix and the frequent words of their names.

    The largest kind comes first. The words are counted in a sample, as the files may be very many.
    """
    sample = spread(files, 499)
    counts = Counter(word for file in sample for word in set(pieces(bare(file.name))))
    least = max(2, FREQUENT * len(sample))
    frequent = [word for word, count in counts.items() if count >= least and not word.isdigit()]
    kinds = defaultdict(list)
    for file in files:
        name = file.name.lower()
        words = tuple(word in name for word in frequent)
        kinds[re.sub(r"\d{2,}", "", "".join(file.parts[-2:-1])), file.suffix, words].append(file)
    return sorted(kinds.values(), key=len, reverse=True)


def _look(file: Path, options: ReadOptions) -> str | None:
    """MASK, PHOTO or UNCLEAR for one file. None for a blank file, which may be either."""
    if not RASTER.search(file.name):
        return PHOTO
    if not file.is_file() or file.stat().st_size > MOST_BYTES:
        return UNCLEAR
    limit = min(MOST_PIXELS, options.max_pixels)
    plain = replace(options, measure="pixels", channel=None, snap=None, max_pixels=limit)
    (reading,) = run_jobs([mask_job(file)], plain)
    if isinstance(reading, str):
        return UNCLEAR
    if len(reading.tally) < 2:
        return None
    if reading.is_photo:
        return PHOTO
    return MASK if len(reading.tally) <= MOST_LABELS and not reading.lossy else UNCLEAR


def look_of(kind: Sequence[Path], options: ReadOptions) -> str:
    """MASK if each file that is tried looks like one, PHOTO if most do, and else UNCLEAR."""
    looks: list[str] = []
    for file in spread(kind, TRIES):
        if len(looks) == VOTES:
            break
        if look := _look(file, options):
            looks.append(look)
    if 2 * looks.count(PHOTO) > len(looks):
        return PHOTO
    return MASK if set(looks) == {MASK} else UNCLEAR


def size_of(file: Path, options: ReadOptions) -> tuple[int, int] | None:
    """A picture's width and height, if its header gives them."""
    with suppress(Exception):  # a damaged file is reported later, when it is decoded
        return image_size(file, options)
    return None


def have_one_shape(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether one size is the other, or a scaled copy of it."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= SHAPE_SLACK
