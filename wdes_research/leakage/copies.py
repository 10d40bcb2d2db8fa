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
from wdes_research.leakage.account import IDENTICAL, LOOK_ALIKES
from wdes_research.leakage.groups import components
from wdes_research.leakage.lookalikes.finder import LookAlikes

ROBOFLOW = re.compile(r"([^/]+)\.rf\.[^/]+$")
TEMPLATE = 20  # unlike photos that share one label file; more show that it is a template


def has_roboflow_names(data: Dataset) -> bool:
    """Whether some ids are those of Roboflow's augmented copies."""
    return any(".rf." in name and ROBOFLOW.search(name) for name in data.ids)


def look_alike_links(data: Dataset, look_alikes: LookAlikes | None) -> Links | None:
    """What the photos show, and what Roboflow's names say. It is None if neither is there."""
    links = None if look_alikes is None else Links(LOOK_ALIKES, look_alikes.linked.sets)
    pairs = np.zeros((0, 2), int) if look_alikes is None else look_alikes.linked.pairs
    if has_roboflow_names(data):
        originals = [m[1] + ".rf." if (m := ROBOFLOW.search(name)) else name for name in data.ids]
        named = Links(LOOK_ALIKES, pd.factorize(np.array(originals, object))[0])
        edges = [named.edges()] if links is None else [named.edges(), links.edges()]
        links = Links(LOOK_ALIKES, components(len(data), edges))
    if links is None:
        return None
    between = np.unique(links.sets[pairs], axis=0)
    return Links(LOOK_ALIKES, links.sets, between[between[:, 0] != between[:, 1]])


class Identical(NamedTuple):
    """Sets of identical label files. `links` is None where images have no files of their own."""

    links: Links | None
    unchecked: list[str]


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def identical_labels(data: Dataset, photos_compared: bool) -> Identical:
    """Only files with equal counts are read. Masks of one label, and templates, say nothing."""
    layout = data.origin.layout
    if layout is None or not any(item.labels for item in layout.items):
        return Identical(None, [])
    void = np.zeros(len(data), int) if data.void is None else data.void
    is_telling = np.count_nonzero(data.counts, axis=1) + (void > 0) > 1
    if layout.format == "per-class":  # it has no background
        is_telling = data.counts.any(axis=1)
    by_counts, by_content, gone = defaultdict(list), defaultdict(list), []
    for row in np.flatnonzero(is_telling).tolist():
        by_counts[data.counts[row].tobytes()].append(row)
    for row in (row for rows in by_counts.values() if len(rows) > 1 for row in rows):
        try:
            if labels := layout.items[row].labels:
                by_content[b"".join(map(_checksum, labels))].append(row)
        except OSError:
            gone.append(data.ids[row])
    sets, most = np.arange(len(data)), max(2, len(data) // 2)
    for rows in by_content.values():
        if len(rows) <= (min(most, TEMPLATE) if photos_compared else most):
            sets[rows] = rows[0]
    doubt = f"The label files of {listing(gone, 3)} can no longer be read. Load the dataset again."
    return Identical(Links(IDENTICAL, sets), [doubt] if gone else [])
