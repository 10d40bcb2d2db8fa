"""Look-alikes as pictures for a page."""

import base64
import io
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.splits.rounds import Partition
from wdes_research.leakage.groups import components
from wdes_research.leakage.lookalikes.finder import LookAlikes

SIDE = 200
MOST_PAIRS = 12
MOST_SETS = 60
MOST_IN_SET = 8


class Gallery(NamedTuple):
    """A section of pictures."""

    heading: str
    note: str
    rows: list[dict[str, Any]]


def as_jpeg(image: Image.Image) -> str:
    """A small picture, in Base64."""
    image = image.convert("RGB")
    file = io.BytesIO()
    image.thumbnail((SIDE, SIDE))
    image.save(file, "JPEG", quality=80)
    return base64.b64encode(file.getvalue()).decode()


def _photo(
    data: Dataset, look_alikes: LookAlikes, row: int, partition: Partition | None
) -> dict[str, str]:
    from wdes_research.leakage.lookalikes.decoders import decode

    shown = {"caption": data.ids[row], "data": ""}
    if partition is not None:
        part = partition.parts.names[partition.folds[row]]
        shown["caption"] += f" (fold {part})" if isinstance(part, int) else f" ({part})"
    with suppress(Exception):  # decoders raise many kinds
        path = look_alikes.photos[row]
        image = decode(path, SIDE) if path else None
        if isinstance(image, Image.Image):
            shown["data"] = as_jpeg(image)
    return shown


def _weakest_links(look_alikes: LookAlikes) -> list[tuple[float, Array]]:
    """For each set, the similarity of its weakest link, and its rows with that link's two first."""
    from scipy.sparse import coo_array, csgraph

    _, pairs, similarities = look_alikes.linked
    size = len(look_alikes.photos)
    # A set's weakest link is the longest edge of its spanning tree. A length of 0 would be no
    # edge at all, so the lengths are 2 less the similarity.
    graph = coo_array((2 - similarities, tuple(pairs.T.astype(np.int32))), shape=(size, size))
    tree = csgraph.minimum_spanning_tree(graph).tocoo()
    labels = components(size, [pairs])
    members = pd.Series(labels).groupby(labels).indices
    weakest = {}
    for link in np.argsort(-tree.data, kind="stable"):
        ends = np.array([tree.row[link], tree.col[link]])
        label = labels[ends[0]]
        if label not in weakest:
            weakest[label] = 2 - tree.data[link], pd.unique(np.append(ends, members[label]))
    return list(weakest.values())


def look_alike_sets(
    data: Dataset, look_alikes: LookAlikes | None, partition: Partition | None = None
) -> Gallery | None:
    """The sets of look-alikes, the least certain first."""
    if look_alikes is None or not len(look_alikes.linked.pairs):
        return None
    sets = _weakest_links(look_alikes)
    rows = [
        {
            "title": f"{len(members)} images, similarity {similarity:.2f}",
            "photos": [_photo(data, look_alikes, row, partition) for row in members[:MOST_IN_SET]],
        }
        for similarity, members in sets[:MOST_SETS]
    ]
    shown = f"{len(rows)} of {len(sets):,} sets" if len(rows) < len(sets) else "The sets"
    note = (
        f"{shown}, the least certain first. The first two pictures of a set are its weakest link, "
        f"and a link needs a similarity of {look_alikes.threshold:g}."
    )
    return Gallery("Look-alikes", note, rows)


def leaking_pairs(
    data: Dataset, look_alikes: LookAlikes | None, partition: Partition
) -> Gallery | None:
    """Held-out photos beside their look-alikes in training, the most similar first."""
    if look_alikes is None:
        return None
    _, pairs, similarities = look_alikes.linked
    pairs = np.vstack([pairs, pairs[:, ::-1]])
    similarities = np.tile(similarities, 2)
    is_leak = np.zeros(len(pairs), bool)
    for _, train, held in partition.contrasts():
        is_leak |= np.isin(pairs[:, 0], held) & np.isin(pairs[:, 1], train)
    leaks: dict[frozenset[int], int] = {}
    for link in np.flatnonzero(is_leak)[np.argsort(-similarities[is_leak], kind="stable")]:
        leaks.setdefault(frozenset(pairs[link]), link)
    rows = [
        {
            "title": f"Similarity {similarities[link]:.2f}",
            "photos": [_photo(data, look_alikes, row, partition) for row in pairs[link]],
        }
        for link in list(leaks.values())[:MOST_PAIRS]
    ]
    note = f"{len(rows)} of {len(leaks):,} pairs. The held-out photo is on the left."
    return Gallery("Held-out photos beside training photos", note, rows) if rows else None
