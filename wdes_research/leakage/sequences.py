"""Videos and stacks of slices: each image's source and place, and stretches of them."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.spellings import unified
from wdes_research.data.splits.parts import Parts
from wdes_research.data.tables import as_text, find_column
from wdes_research.errors import WdesError, listing, whole_number
from wdes_research.leakage.metadata import as_numbers, column_of

EXAMPLE = r'"^(.+)_(\d+)$"'
STRETCHES = 4  # by default so many fill the smallest part, which leaves the search some choice


class Sequences(NamedTuple):
    """Each image's source, and its place there: 0, 1, 2 and so on, whatever the frame numbers."""

    sources: Array
    places: Array


def _captured(data: Dataset, pattern: Any) -> tuple[list[str], Array]:
    """Each image's source and position, as a pattern captures them in its id."""
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise WdesError(f"The sequence '{pattern}' is no regular expression: {error}.") from None
    if compiled.groups != 2:
        raise WdesError(
            f"The sequence pattern '{pattern}' needs two captures, the source and the position, "
            f"as in {EXAMPLE}. Or name two columns of --metadata, as in video,frame."
        )
    matches = [compiled.search(name) for name in data.ids]
    lost = [
        name for name, match in zip(data.ids, matches, strict=True) if not match or not match[2]
    ]
    if lost:
        raise WdesError(
            f"The sequence pattern '{pattern}' does not match {listing(lost)}. Widen it to match "
            "every id."
        )
    positions = pd.to_numeric(pd.Series([match[2] for match in matches if match]), errors="coerce")
    return [match[1] or "" for match in matches if match], positions.to_numpy()


def _columns(data: Dataset, source: str, position: str) -> tuple[list[str], Array]:
    """Each image's source and position, from two columns. A position may be a time."""
    sources = as_text(column_of(data, source))
    column = column_of(data, position)
    lost = [name for name, cell in zip(data.ids, sources, strict=True) if not cell]
    if lost:
        raise WdesError(f"The column {source!r} is blank for {listing(lost)}. Fill it in.")
    positions = None if column.dtype.kind == "M" else as_numbers(column)
    if positions is None:
        times = pd.to_datetime(column, errors="coerce", format="ISO8601", utc=True)
        positions = (times - times.min()).dt.total_seconds().to_numpy()
    return sources, positions


def _two_columns(data: Dataset, sequence: Any) -> list[str] | None:
    """The names of two columns, if the option gives those and is no pattern."""
    names = sequence.split(",") if isinstance(sequence, str) else sequence
    if not isinstance(names, list | tuple) or len(names) != 2:
        return None
    names = [str(name).strip() for name in names]
    may_be_pattern = isinstance(sequence, str) and "(" in sequence
    if may_be_pattern and any(find_column(data.metadata, name) is None for name in names):
        return None
    return names


def find_sequences(data: Dataset, sequence: Any) -> Sequences | None:
    """From a pattern with two captures, or from the names of two metadata columns."""
    if sequence is None:
        return None
    if columns := _two_columns(data, sequence):
        sources, positions = _columns(data, *columns)
    else:
        sources, positions = _captured(data, sequence)
    bad = np.flatnonzero(pd.isna(positions))
    if len(bad):
        raise WdesError(
            f"The position of {listing(data.ids[row] for row in bad)} in its sequence is no "
            "number or ISO date. Give --sequence the source first, and then the position."
        )
    labels = np.array(unified(sources, "sources of sequences"), dtype=object)
    places = pd.Series(positions).groupby(labels).rank(method="dense").to_numpy(np.int64) - 1
    return Sequences(labels, places)


def default_stretch(sequences: Sequences, parts: Parts) -> int:
    """The longest stretch of which several still fit into the smallest part."""
    places = len(set(zip(sequences.sources, sequences.places.tolist(), strict=True)))
    return max(1, math.floor(places * min(parts.ratios) / STRETCHES))


def stretches(sequences: Sequences | None, length: Any) -> Array | None:
    """Each image's stretch, by name. They are counted from the start of each source."""
    if length is None:
        return None
    if sequences is None:
        raise WdesError("A stretch is a piece of a sequence. Say what that is with --sequence.")
    length = whole_number("stretch", length, 1)
    starts = (sequences.places // length * length).tolist()
    names = [
        f"{source} from {start}" for source, start in zip(sequences.sources, starts, strict=True)
    ]
    return np.array(names, dtype=object)


def are_stretches(groups: Array) -> bool:
    """Whether the groups that a split records have the names that `stretches` gives.

    Pins may have divided a stretch, which adds the number of its piece to the name.
    """
    return all(re.search(r" from \d+(, piece \d+)*$", name) for name in set(groups))
