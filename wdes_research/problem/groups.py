"""Which images must share a fold."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.alignment import names_of
from wdes_research.data.dataset import Dataset, find_rows, id_order
from wdes_research.data.spellings import warn_of_alike
from wdes_research.data.tables import as_text, find_column
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, positive, warn
from wdes_research.problem.metadata import as_numbers, column_of
from wdes_research.support.arrays import Array

COORDINATES = (("x", "y"), ("easting", "northing"), ("lon", "lat"), ("longitude", "latitude"))
# From the most telling to the most general: the first that fits is suggested.
LOOKALIKES = (
    (r"^(.+)\.rf\.", "augmented copies"),
    (r"(?i)^(.+?)(?:[_-](?:aug|[hv]?flip|rot|crop|copy)\w*)*$", "augmented copies"),
    (r"(?i)^((?:pat|patient|sub|subject|case)[_-]?\d+)\D", "scans"),
    (r"^(.+)/", "images"),
    (r"(?i)^(.+?)[_-]?(?:frame|slice|tile|patch)[_-]?\d", "frames, slices or tiles"),
    (r"^([^_]+)_\D{0,3}\d", "frames or slices"),
    (r"^(.+)[_-]\D{0,3}\d+$", "frames or slices"),
)


def matched(ids: Sequence[str], pattern: str) -> list[str]:
    """What a group pattern captures in each id; blank where it does not match."""
    try:
        search = re.compile(pattern).search
    except (re.error, TypeError) as error:
        raise WdesError(
            f"The group pattern {pattern!r} is no regular expression: {error}."
        ) from None
    found = [search(name) for name in ids]
    return [
        "" if m is None else "|".join(filter(None, m.groups())) if m.groups() else m[0]
        for m in found
    ]


def _blocks(data: Dataset, size: float, coordinates: Any) -> list[str]:
    names = as_list(coordinates)
    for pair in COORDINATES:
        found = [find_column(data.metadata, name) for name in pair]
        if not names and None not in found:
            names = found
    if not names:
        raise WdesError(
            "Blocks need coordinates: give --metadata with the columns x and y (or lon and lat), "
            "or name the columns with --coordinates."
        )
    cells = []
    for name in names:
        values = as_numbers(column_of(data, name))
        if values is None or not np.isfinite(values).all():
            raise WdesError(f"The coordinate {name!r} is not a number for every image. Fill it in.")
        if np.abs(values).max() > 1e15 * size:
            raise WdesError(f"The coordinate {name!r} is too large for such blocks. Check it.")
        cells.append(np.floor(np.round(values / size, 9)).astype(np.int64).tolist())
    if "crs" in data.metadata and data.metadata["crs"].nunique() > 1:
        warn("The rasters have several reference systems. Each gets blocks of its own.")
        cells.append(as_text(data.metadata["crs"]))
    return ["block " + ",".join(map(str, cell)) for cell in zip(*cells, strict=True)]


def _given(data: Dataset, groups: Any) -> list[str]:
    if isinstance(groups, str):
        return as_text(column_of(data, groups))
    if isinstance(groups, Mapping):
        groups = pd.Series(groups).rename_axis("id")
    if isinstance(groups, pd.DataFrame) and groups.shape[1] == 1:
        groups = groups.iloc[:, 0]
    if isinstance(groups, pd.Series):
        known: dict[int, str] = {}
        rows = find_rows(data, names_of(groups.index, data, "groups"))
        for row, group in zip(rows, as_text(groups), strict=True):
            if row >= 0 and known.setdefault(row, group) != group:
                raise WdesError(f"{data.ids[row]!r} is given two groups. Keep one.")
        return [known.get(row, "") for row in range(len(data))]
    if np.shape(groups) != (len(data),):
        raise WdesError(
            f"groups has shape {np.shape(groups)}. Give a column name, or one group for each of "
            f"the {len(data):,} images."
        )
    return as_text(pd.Series(np.asarray(groups, dtype=object)))


def find_groups(
    data: Dataset, groups: Any, pattern: str | None, block: float | None, coordinates: Any
) -> Array | None:
    """Each image's group, from whichever option was given."""
    if sum(option is not None for option in (groups, pattern, block)) > 1:
        raise WdesError("Give only one of groups, group_pattern and block.")
    if coordinates is not None and block is None:
        raise WdesError("coordinates is for square blocks. Give their size with --block.")
    if block is not None:
        labels = _blocks(data, positive("block", block), coordinates)
    elif pattern is not None:
        labels = matched(data.ids, pattern)
        warn_of_alike(labels, "groups", "patient or video")
    elif groups is not None:
        labels = _given(data, groups)
        warn_of_alike(labels, "groups", "patient or video")
    else:
        return None
    if lost := [name for name, label in zip(data.ids, labels, strict=True) if not label]:
        if pattern is not None:
            raise WdesError(
                f"The group pattern {pattern!r} does not match {listing(lost)}. Widen it to "
                "match every id."
            )
        raise WdesError(f"There is no group for {listing(lost)}. Give every image a group.")
    return np.array(labels, dtype=object)


def groups_cut(groups: Any, folds: Array) -> list[str]:
    """The groups that lie in more than one fold."""
    spread = pd.Series(folds).groupby(np.asarray(groups)).nunique()
    return [str(group) for group in spread.index[spread > 1]]


def ungrouped_advice(data: Dataset, folds: Array) -> str | None:
    """A warning for a split without groups, if the data seem to have some."""
    why = "Near-identical images on both sides of a split inflate scores."
    if "group" in data.metadata:
        labels = data.metadata["group"].astype(str)
        cut = len(groups_cut(labels, folds))
        return (
            f"The 'group' column was not used, and {cut:,} of its {labels.nunique():,} groups "
            f"are cut across folds. {why} To keep groups whole, pass --groups group."
            if cut
            else None
        )
    rows = id_order(data.ids)[:50_000]
    ids = [data.ids[row] for row in rows]
    for pattern, kind in LOOKALIKES:
        sources = pd.Series(matched(ids, pattern), dtype=object)
        # A year, as in Pascal VOC, or the name of a part is no video or patient.
        plain = sources.str.fullmatch(r"(?i)(19|20)\d\d|(\w+_)?(train|val|valid|test)").all()
        if not plain and sources.all() and 2 <= sources.nunique() <= len(ids) / 1.5:
            if not (parted := groups_cut(sources, folds[rows])):
                return None
            return (
                f"The ids look like {kind} of {sources.nunique():,} sources "
                f"({listing(sources.unique(), 3)}), of which {len(parted):,} are cut across folds. "
                f'{why} To keep each source whole, pass --group-pattern "{pattern}".'
            )
    return None
