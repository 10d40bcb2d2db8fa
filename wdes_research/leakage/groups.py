"""Which images must share a fold."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from wdes_research._utils.arrays import Array
from wdes_research.data.aliases import captured_groups
from wdes_research.data.alignment import ids_of_index
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.spellings import unified
from wdes_research.data.tables import as_text, find_column
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, positive
from wdes_research.leakage.maps import blocks
from wdes_research.leakage.metadata import column_of
from wdes_research.leakage.pins import LINKED


def _given(data: Dataset, groups: Any) -> list[str]:
    """Each image's group as text, from a column name, a mapping by id, or an array."""
    if isinstance(groups, str):
        return as_text(column_of(data, groups))
    if isinstance(groups, Mapping):
        groups = pd.Series(groups).rename_axis("id")
    if isinstance(groups, pd.DataFrame) and groups.shape[1] == 1:
        groups = groups.iloc[:, 0]
    if isinstance(groups, pd.Series):
        known: dict[int, str] = {}
        rows = find_rows(data, ids_of_index(groups.index, data, "groups"))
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


def _several_columns(data: Dataset, groups: Any) -> list[str]:
    """The names of the columns, if the option gives several: as a list, or with commas."""
    if isinstance(groups, str):
        is_several = "," in groups and find_column(data.metadata, groups) is None
        return as_list(groups) if is_several else []
    if not isinstance(groups, list | tuple) or not all(isinstance(name, str) for name in groups):
        return []
    are_known = all(find_column(data.metadata, name) is not None for name in set(groups))
    return list(groups) if are_known else []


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
        labels = unified(captured_groups(data.ids, pattern), "groups")
    elif columns := _several_columns(data, groups):
        return reduce(joined, (find_groups(data, name, None, None, None) for name in columns))
    elif groups is not None:
        labels = unified(_given(data, groups), "groups")
    else:
        return None
    ungrouped = [name for name, label in zip(data.ids, labels, strict=True) if not label]
    if ungrouped:
        if pattern is not None:
            raise WdesError(
                f"The group pattern '{pattern}' does not match {listing(ungrouped)}. Widen it to "
                "match every id."
            )
        raise WdesError(f"There is no group for {listing(ungrouped)}. Give every image a group.")
    return np.array(labels, dtype=object)


def declines_groups(groups: Any) -> bool:
    """Whether the option says to leave out the source's own groups."""
    return isinstance(groups, str) and groups.lower() == "none"


def source_groups(data: Dataset) -> Array | None:
    """The source's `group` column. An image with a blank cell is a group of its own."""
    if (column := find_column(data.metadata, "group")) is None:
        return None
    names = unified(as_text(data.metadata[column]), "groups")
    labels = [name or LINKED + image for name, image in zip(names, data.ids, strict=True)]
    return np.array(labels, object) if any(names) else None


def groups_cut(groups: Any, folds: Array) -> list[str]:
    """The groups that lie in more than one fold."""
    spread = pd.Series(folds).groupby(np.asarray(groups)).nunique()
    return [str(group) for group in spread.index[spread > 1]]


def graph_of(size: int, edges: list[Array]) -> sparse.csr_array:
    """The graph of so many nodes, with some lists of pairs as its edges."""
    ends = np.vstack([np.zeros((0, 2), np.int32), *edges]).T.astype(np.int32)
    return sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(size, size))


def components(size: int, edges: list[Array]) -> Array:
    """A number for each node, shared by those that the edges connect."""
    return csgraph.connected_components(graph_of(size, edges), directed=False)[1]


def joined(first: Array | None, second: Array | None) -> Array | None:
    """The finest groups that keep both groupings whole.

    Each takes the first name, in sorted order, among its groups of `first`.
    """
    if first is None or second is None:
        return second if first is None else first
    first_codes, names = pd.factorize(first, sort=True)
    second_codes = pd.factorize(second)[0]
    # Each group of either grouping is a node, and each image joins its two groups.
    edges = np.column_stack([first_codes, len(names) + second_codes])
    sets = components(len(names) + second_codes.max() + 1, [edges])[: len(names)]
    _, leaders, inverse = np.unique(sets, return_index=True, return_inverse=True)
    return np.asarray(names, dtype=object)[leaders[inverse]][first_codes]
