"""Leakage that nobody declared."""

import hashlib
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.errors import WdesError, listing, warn
from wdes_research.lookalikes.checking import Check, leaks_of
from wdes_research.partition.buffers import Nearness
from wdes_research.partition.rounds import Partition
from wdes_research.problem.groups import look_alike_groups
from wdes_research.problem.maps import extents
from wdes_research.problem.problem import Problem
from wdes_research.results.wording import chain, counted
from wdes_research.support.arrays import Array


def identical_labels(data: Dataset, folds: Array) -> list[list[str]] | None:
    """Sets of identical label files that span parts. Only those with equal counts are read."""
    items = data.origin.layout.items if data.origin.layout else ()
    if not any(item.labels for item in items):
        return None
    void = np.zeros(len(data), int) if data.void is None else data.void
    labelled = np.count_nonzero(data.counts, axis=1) + (void > 0) > 1
    if data.origin.layout and data.origin.layout.format == "per-class":  # it has no background
        labelled = data.counts.any(axis=1)
    alike: dict[bytes, list[int]] = defaultdict(list)
    for row in np.flatnonzero(labelled).tolist():
        alike[data.counts[row].tobytes()].append(row)
    same: dict[bytes, list[int]] = defaultdict(list)
    for rows in alike.values():
        for row in rows if len(set(folds[rows])) > 1 else ():
            same[b"".join(map(_digest, items[row].labels))].append(row)
    return [[data.ids[n] for n in rows] for rows in same.values() if len(set(folds[rows])) > 1]


def _digest(path: Any) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise WdesError(f"Cannot read {path}: {error.strerror}. Load the dataset again.") from error


def copies_apart(data: Dataset, folds: Array) -> list[str]:
    """The warning for a new split that parts identical files, if it does."""
    try:
        same = identical_labels(data, folds)
    except WdesError:  # a split needs only the counts, so the files may be gone
        return []
    return (
        [
            f"Identical label files lie in different parts ({listing(map(' = '.join, same), 3)}). "
            "If they are copies of one image, remove all but one, or give them one group."
        ]
        if same
        else []
    )


def look_alikes_apart(
    data: Dataset, partition: Partition, checked: Check, grouped: bool
) -> tuple[str, list[str]]:
    """What comparing the photos found, and the warnings for a new split."""
    if checked.found is None:
        return "", [checked.note] * checked.skipped
    labels = look_alike_groups(data, checked.found)
    assert labels is not None
    sizes = pd.Series(labels).value_counts().loc[lambda own: own > 1]
    found = f"{sizes.sum():,} form {counted(len(sizes), 'set')}" if len(sizes) else "there are none"
    said, leaks = f"Compared {checked.found.looked_at}: {found}.", leaks_of(labels, partition)
    if not leaks.sets:
        return said + " None is on both sides of the split." * bool(len(sizes)), []
    if grouped:
        return f"{said} The pins keep {len(leaks.sets):,} of them on both sides of the split.", []
    shown = listing((chain([data.ids[row] for row in own], 2) for own in leaks.sets), 3)
    return said, [
        f"The split parts {counted(len(leaks.sets), 'set')} of look-alikes "
        f"({sum(map(len, leaks.sets)):,} photos: {shown}). Near-duplicates on both sides of a "
        "split inflate scores. To keep them together, pass --duplicates group."
    ]


def tiles_apart(problem: Problem, partition: Partition, block: Any) -> list[str]:
    """The warning for a split without blocks, if its GeoTIFF tiles overlap."""
    layout = problem.data.origin.layout
    if block is not None or problem.separation.nearness or not layout:
        return []
    if not all(item.extent for item in layout.items):
        return []
    if not Nearness(boxes=extents(problem.data)).buffered(partition).buffer:
        return []
    return ["Held-out tiles overlap training tiles on the map. Keep them apart with --block SIZE."]


def check_metadata_is_used(metadata: Any, *users: Any) -> None:
    """Whoever gives a table of patients may believe that this alone keeps them together."""
    if metadata is not None and all(user is None for user in users):
        warn("No column of the metadata is used. Name one with --groups or --balance.")
