"""Which images must share a fold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.alignment import names_of
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.matching import matched
from wdes_research.data.spellings import alike, spelling, warn_of_alike
from wdes_research.data.tables import as_text
from wdes_research.errors import WdesError, listing, positive
from wdes_research.lookalikes.checking import augmented
from wdes_research.lookalikes.finding import LookAlikes
from wdes_research.problem.maps import blocks
from wdes_research.problem.metadata import column_of
from wdes_research.support.arrays import Array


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
        labels = blocks(data, positive("block", block), coordinates)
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
                f"The group pattern '{pattern}' does not match {listing(lost)}. Widen it to "
                "match every id."
            )
        raise WdesError(f"There is no group for {listing(lost)}. Give every image a group.")
    return np.array(labels, dtype=object)


def groups_cut(groups: Any, folds: Array) -> list[str]:
    """The groups that lie in more than one fold."""
    spread = pd.Series(folds).groupby(np.asarray(groups)).nunique()
    return [str(group) for group in spread.index[spread > 1]]


def misspelt_groups(groups: Array, folds: Array) -> list[str]:
    """Names that are probably one group's, and that lie in different folds."""
    found = pd.DataFrame({"name": groups, "fold": folds}).drop_duplicates()
    found = found[found["name"].isin(alike(found["name"]))]
    sets = (own for _, own in found.groupby(found["name"].map(spelling)))
    return [" ~ ".join(sorted(set(own["name"]))) for own in sets if own["fold"].nunique() > 1]


def joined(first: Array | None, second: Array | None) -> Array | None:
    """The groups that keep both groupings whole, each named after its first member by name."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array, csgraph

    (ours, names), theirs = pd.factorize(first, sort=True), pd.factorize(second)[0]
    size = len(names) + theirs.max() + 1
    links = coo_array((np.ones(len(ours)), (ours, len(names) + theirs)), shape=(size, size))
    sets = csgraph.connected_components(links, directed=False)[1][: len(names)]
    leaders = np.unique(sets, return_index=True, return_inverse=True)
    return np.asarray(names, dtype=object)[leaders[1][leaders[2]]][ours]


def look_alike_groups(data: Dataset, found: LookAlikes | None) -> Array | None:
    """Each image's set of look-alikes, by its photo and by Roboflow's names for copies."""
    by_photo = None if found is None else np.array(data.ids, dtype=object)[found.groups]
    return joined(by_photo, augmented(data))
