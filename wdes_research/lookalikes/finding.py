"""A dataset's look-alikes, by its photos or by a user's embeddings."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from wdes_research.data.alignment import names_of
from wdes_research.data.dataset import Dataset, find_rows, id_order
from wdes_research.data.options import ReadOptions
from wdes_research.errors import WdesError, listing, number
from wdes_research.lookalikes import retrieval, similarity
from wdes_research.lookalikes.grouping import clusters
from wdes_research.lookalikes.photos import Files, Thumbnails, photos_of, thumbnails
from wdes_research.support.arrays import Array, as_array
from wdes_research.support.inputs import note_read
from wdes_research.support.progress import bar

ALIKE = 0.85  # the mean similarity at which photos form a group
ALIGNED = 0.87  # aligning makes any two a little more alike, so such a pair needs more
EMBEDDED = 0.95  # the same for the cosine of embeddings
NEIGHBOURS = 12
_LAST: list[tuple[Any, Any]] = [(None, None)]


@dataclass(frozen=True, eq=False)
class LookAlikes:
    """What was found. Rows are those of the dataset."""

    groups: Array  # each image's group, as the row of its first member by id
    graph: sparse.csr_array  # the similarity of the pairs that were verified
    between: Callable[[Array, Array], Array]  # the similarity of each of some rows to others
    threshold: float
    photos: list[Files]
    compared: Array  # the rows that have a picture or an embedding, and are not blank
    looked_at: str

    def take(self, rows: Array) -> "LookAlikes":
        """The similarities among some rows."""
        return replace(
            self,
            between=lambda a, b: self.between(rows[a], rows[b]),
            compared=np.flatnonzero(np.isin(rows, self.compared)),
        )


def _graph(pairs: Array, values: Array, size: int) -> sparse.csr_array:
    both = pd.Series(np.tile(values, 2)).groupby(list(np.vstack([pairs, pairs[:, ::-1]]).T)).max()
    places = tuple(both.index.get_level_values(n).to_numpy(int) for n in (0, 1))
    return sparse.csr_array((both.to_numpy(np.float32), places), shape=(size, size))


def _in_blocks(function: Callable[..., Array], *arrays: Array) -> Array:
    starts = range(0, len(arrays[0]), retrieval.BLOCK)
    found = [function(*(own[n : n + retrieval.BLOCK] for own in arrays)) for n in starts]
    return np.concatenate([np.empty(0), *found])


def _verified(pixels: Array, aspects: Array, progress: bool | None) -> tuple[Array, Array]:
    flat, warped = retrieval.candidates(pixels, aspects)
    pairs = np.unique(np.sort(flat, axis=1), axis=0)
    values = _in_blocks(lambda own: similarity.paired(*pixels[own.T]), pairs)
    settled, more = set(map(tuple, pairs[values >= 0.9].tolist())), np.zeros(len(warped))
    with bar("Look-alikes", len(warped), progress and None) as shown:
        for n, (whole, part, view) in enumerate(warped.tolist()):
            if (min(whole, part), max(whole, part)) not in settled:
                warp = retrieval.warp_of(view, aspects[whole])
                more[n] = similarity.aligned(pixels[whole], pixels[part], warp)
            shown.update()
    kept = more >= ALIGNED
    return np.vstack([pairs, warped[kept, :2]]), np.append(values, more[kept])


def _by_photos(
    data: Dataset, photos: list[Files], least: float, options: ReadOptions
) -> LookAlikes:
    found = thumbnails(photos, options)
    key = (data.ids, found.digests, photos, least)
    known, last = _LAST[0]
    if known != key or not options.cache:  # a notebook splits one dataset many times
        last = _by_thumbnails(data, photos, found, least, options)
        _LAST[0] = (key, last) if len(data) <= 20_000 else (None, None)
    return last


def _by_thumbnails(
    data: Dataset, photos: list[Files], found: Thumbnails, least: float, options: ReadOptions
) -> LookAlikes:
    order, (digests, aspects, pixels) = id_order(data.ids), found
    blank = _in_blocks(similarity.is_blank, pixels).astype(bool)
    first: dict[bytes, int] = {}
    original = np.arange(len(data))
    for row in order.tolist():
        if digests[row] and not (blank[row] and aspects[row]):
            original[row] = first.setdefault(digests[row], row)
    rows = order[(original[order] == order) & ~blank[order]]
    copies = np.flatnonzero(original != np.arange(len(data)))
    pairs, values = np.column_stack([original[copies], copies]), np.ones(len(copies))
    groups = np.arange(len(data))
    if len(rows) > 1:
        own, similar = _verified(pixels[rows], aspects[rows], options.progress)
        graph = _graph(own, similar, len(rows))
        groups[rows] = rows[
            clusters(graph, lambda n: similarity.plain(*[pixels[rows[n]]] * 2), least)
        ]
        pairs, values = np.vstack([pairs, rows[own]]), np.append(values, similar)
    pictures, volumes = (
        np.count_nonzero(aspects),
        sum(map(bool, digests)) - np.count_nonzero(aspects),
    )
    lone = len(data) - sum(map(bool, photos))
    what = [f"{pictures:,} photos for near-duplicates"] * bool(pictures)
    what += [f"{volumes:,} volumes for exact copies"] * bool(volumes)
    return LookAlikes(
        groups[original],
        _graph(pairs, values, len(data)),
        lambda a, b: similarity.plain(pixels[a], pixels[b]),
        least,
        photos,
        np.flatnonzero(~blank),
        " and ".join(what) + (f" ({lone:,} images have no photo)" if lone else ""),
    )


def _vectors(data: Dataset, embeddings: Any) -> Array:
    try:
        if isinstance(embeddings, str | os.PathLike):
            note_read([embeddings])
            embeddings = np.load(Path(embeddings).expanduser(), allow_pickle=False)
        vectors = np.array(as_array(embeddings), np.float32)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise WdesError(
            f"Cannot read the embeddings ({error}). Give N x D numbers, or a .npy file."
        ) from error
    if vectors.ndim != 2 or len(vectors) != len(data) or not vectors.size:
        raise WdesError(
            f"The embeddings have the shape {vectors.shape}. Give a row for each of the "
            f"{len(data):,} images."
        )
    if isinstance(embeddings, pd.DataFrame):
        rows = np.array(find_rows(data, names_of(embeddings.index, data, "embeddings")))
        if sorted(rows) != list(range(len(data))):
            raise WdesError("The index of the embeddings must name each image once. Correct it.")
        vectors = vectors[np.argsort(rows)]
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        names = listing(data.ids[row] for row in bad)
        raise WdesError(f"The embeddings of {names} hold NaN or infinity. Compute them again.")
    return retrieval.unit(vectors)


def _by_embeddings(data: Dataset, vectors: Array, photos: list[Files], least: float) -> LookAlikes:
    order, size = id_order(data.ids), len(data)
    points = vectors[order]
    values, found = retrieval.index_of(points)(points, NEIGHBOURS)
    query, rank = np.nonzero((found >= 0) & (found != np.arange(size)[:, None]) & (values > 0))
    pairs, groups = np.column_stack([query, found[query, rank]]), np.empty(size, int)
    graph = _graph(pairs, values[query, rank], size)
    groups[order] = order[clusters(graph, lambda n: points[n] @ points[n].T, least)]
    return LookAlikes(
        groups,
        _graph(order[pairs], values[query, rank], size),
        lambda a, b: vectors[a] @ vectors[b].T,
        least,
        photos,
        np.arange(size),
        f"{size:,} embeddings for near-duplicates",
    )


def find(
    data: Dataset, images: Any, embeddings: Any, options: ReadOptions, threshold: Any = None
) -> LookAlikes:
    """Compare the embeddings if there are any, and else the photos."""
    photos, default = photos_of(data, images), ALIKE if embeddings is None else EMBEDDED
    least = default if threshold is None else number("threshold", threshold, 0.1, 1)
    if embeddings is not None:
        return _by_embeddings(data, _vectors(data, embeddings), photos, least)
    if not any(photos):
        raise WdesError(
            f"{data.name} has no photos to compare. Give the folder that holds both photos and "
            "labels, or name the photos' folder with --images."
        )
    return _by_photos(data, photos, least, options)
