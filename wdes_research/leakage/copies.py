"""Links between copies: by their photos, by Roboflow's names, and by identical label files."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.splits.buffers import Links
from wdes_research.errors import listing
from wdes_research.leakage.groups import components
from wdes_research.leakage.lookalikes.finder import LookAlikes
from wdes_research.leakage.ties import IDENTICAL, LOOK_ALIKES

ROBOFLOW = re.compile(r"([^/]+)\.rf\.[^/]+$")
# A label file that more different photos share is a template, and no sign of copies.
MOST_SHARING = 20


def has_roboflow_names(data: Dataset) -> bool:
    """Whether some ids are those of Roboflow's augmented copies."""
    return any(".rf." in name and ROBOFLOW.search(name) for name in data.ids)


def _roboflow_original(name: str) -> str:
    """What all of Roboflow's copies of one image have in common. Other ids stay as they are."""
    match = ROBOFLOW.search(name)
    return match[1] + ".rf." if match else name


def look_alike_links(data: Dataset, look_alikes: LookAlikes | None) -> Links | None:
    """The links that the photos and Roboflow's names give, or None if there are neither."""
    links = None
    pairs = np.zeros((0, 2), int)
    if look_alikes is not None:
        links = Links(LOOK_ALIKES, look_alikes.linked.sets)
        pairs = look_alikes.linked.pairs
    if has_roboflow_names(data):
        originals = [_roboflow_original(name) for name in data.ids]
        by_name = Links(LOOK_ALIKES, pd.factorize(np.array(originals, object))[0])
        edges = [by_name.edges()]
        if links is not None:
            edges.append(links.edges())
        links = Links(LOOK_ALIKES, components(len(data), edges))
    if links is None:
        return None
    set_pairs = np.unique(links.sets[pairs], axis=0)
    return Links(LOOK_ALIKES, links.sets, set_pairs[set_pairs[:, 0] != set_pairs[:, 1]])


class Identical(NamedTuple):
    """Sets of identical label files. `links` is None where images have no files of their own."""

    links: Links | None
    unchecked: list[str]


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _rows_with_equal_counts(data: Dataset, is_per_class: bool) -> list[int]:
    """The images whose label files may be copies, which are the only ones worth reading.

    Masks that hold a single label are left out, since unrelated images often share those.
    """
    if is_per_class:  # this format has no background label
        is_distinctive = data.counts.any(axis=1)
    else:
        void = np.zeros(len(data), int) if data.void is None else data.void
        is_distinctive = np.count_nonzero(data.counts, axis=1) + (void > 0) > 1
    by_counts = defaultdict(list)
    for row in np.flatnonzero(is_distinctive).tolist():
        by_counts[data.counts[row].tobytes()].append(row)
    return [row for rows in by_counts.values() if len(rows) > 1 for row in rows]


def identical_labels(data: Dataset, photos_compared: bool) -> Identical:
    """Link the images whose label files have the same bytes, unless very many share them."""
    layout = data.origin.layout
    if layout is None or not any(item.labels for item in layout.items):
        return Identical(None, [])
    by_content = defaultdict(list)
    unreadable = []
    for row in _rows_with_equal_counts(data, layout.format == "per-class"):
        try:
            if labels := layout.items[row].labels:
                by_content[b"".join(map(_checksum, labels))].append(row)
        except OSError:
            unreadable.append(data.ids[row])
    most = max(2, len(data) // 2)
    if photos_compared:
        most = min(most, MOST_SHARING)
    sets = np.arange(len(data))
    for rows in by_content.values():
        if len(rows) <= most:
            sets[rows] = rows[0]
    unchecked = []
    if unreadable:
        names = listing(unreadable, 3)
        unchecked.append(
            f"The label files of {names} can no longer be read. Load the dataset again."
        )
    return Identical(Links(IDENTICAL, sets), unchecked)
