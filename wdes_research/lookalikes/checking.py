"""Whether to compare the photos, and which look-alikes a split parts."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.options import ReadOptions
from wdes_research.errors import WdesError, refuse_unknown
from wdes_research.lookalikes.finding import LookAlikes, find
from wdes_research.lookalikes.photos import Files, UnreadablePhotos, photos_of
from wdes_research.partition.rounds import NOWHERE, Partition
from wdes_research.support.arrays import Array

MODES = ("warn", "group", "off")
MOST_PHOTOS, MOST_BYTES = 5000, 1e9  # of a check that nobody asked for: about 15 seconds
ROBOFLOW = re.compile(r"([^/]+)\.rf\.[^/]+$")


class Check(NamedTuple):
    """What comparing gave. Without `found`, `note` says why the photos were not compared."""

    found: LookAlikes | None
    note: str = ""
    skipped: bool = False  # there are photos, and the user would expect them to be compared


def _is_long(photos: list[Files]) -> bool:
    if sum(map(bool, photos)) > MOST_PHOTOS:
        return True
    with suppress(OSError):  # reading will name the file
        return sum(path.stat().st_size for own in photos for path in own) > MOST_BYTES
    return False


def check(
    data: Dataset,
    mode: Any,
    images: Any,
    embeddings: Any,
    options: ReadOptions,
    patient: bool = False,
) -> Check:
    """Compare the photos. If nobody asked, a long or impossible check is passed over."""
    refuse_unknown("choice for duplicates:", [] if mode is None else [mode], MODES)
    asked = not (mode is None and images is None and embeddings is None)
    if mode == "off":
        return Check(None, "The photos were not compared, as asked.")
    photos = photos_of(data, images)
    if not any(photos) and embeddings is None and mode != "group":
        return Check(None, "No photos were found to compare; --images names their folder.", asked)
    if asked:
        return Check(find(data, images, embeddings, options))
    if _is_long(photos) and not patient:
        long = "The photos were not checked for near-duplicates, since that would take long."
        return Check(None, f"{long} Ask for it with --duplicates warn or group.", True)
    try:
        return Check(find(data, None, None, options))
    except UnreadablePhotos as error:
        return Check(None, f"The photos were not checked for near-duplicates: {error.brief}", True)
    except WdesError as error:
        return Check(None, f"The photos were not checked for near-duplicates. {error}", True)


def augmented(data: Dataset) -> Array | None:
    """Each image's original, if the names are those of Roboflow's augmented copies."""
    found = [ROBOFLOW.search(name) if ".rf." in name else None for name in data.ids]
    names = [own[1] + ".rf." if own else name for own, name in zip(found, data.ids, strict=True)]
    return np.array(names, dtype=object) if any(found) else None


class Leaks(NamedTuple):
    """The look-alikes that a split parts."""

    sets: list[Array]  # the rows of each set of look-alikes that lies in several parts
    exposed: Array  # the held-out rows with a look-alike in training
    held: int  # the number of held-out images


def leaks_of(labels: Array, partition: Partition) -> Leaks:
    """A set is no leak where the buffer already keeps it out of training."""
    codes, rounds = pd.factorize(labels)[0], partition.contrasts()
    exposed = np.concatenate(
        [held[np.isin(codes[held], codes[train])] for _, train, held in rounds]
    )
    rows = np.flatnonzero((np.bincount(codes)[codes] > 1) & (partition.folds != NOWHERE))
    spread = pd.Series(partition.folds[rows]).groupby(codes[rows]).nunique()
    buffered = codes[np.concatenate([np.empty(0, int), *partition.buffer.values()])]
    parted = np.union1d(np.setdiff1d(spread.index[spread > 1], buffered), codes[exposed])
    rows = rows[np.isin(codes[rows], parted)]
    sets = [own.to_numpy() for _, own in pd.Series(rows).groupby(codes[rows])]
    return Leaks(sets, exposed, sum(len(held) for *_, held in rounds))
