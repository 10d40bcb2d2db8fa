"""Which photos are worth verifying: those that share keypoints, or look alike at a glance."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from wdes_research._utils.arrays import Array
from wdes_research.leakage.lookalikes.features import EVEN, WAVES, Features

CELL, BRANCHES, TREES = 1024, 16, 2  # vectors that are searched exactly; how more are divided
NEIGHBOURS = 6
MOST_CANDIDATES, GLANCES = 40, 3  # for each photo: by keypoints, and at a glance
LIKE_AT_A_GLANCE = 0.8  # a cosine
BLOCK, SUMMED = 1 << 16, 10_000  # vectors, and cells, that are handled at once
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# All vectors hold small whole numbers. Their products are then exact in any order of summing, so
# the outcome is the same on any number of cores.


def _nearest_centre(vectors: Array, centres: Array) -> Array:
    half_norms = np.square(centres).sum(axis=1) / 2
    return (vectors.astype(np.float32) @ centres.T - half_norms).argmax(axis=1)


def _cells(vectors: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The leaves of a tree of k-means clusters."""
    if len(rows) <= CELL:
        yield rows
        return
    count = min(BRANCHES, 1 + 2 * len(rows) // CELL)
    sample = vectors[rng.choice(rows, 64 * count, replace=False)].astype(np.float32)
    centres = sample[:count]
    for _ in range(3):
        members = np.eye(count, dtype=np.float32)[_nearest_centre(sample, centres)].T
        centres = np.round(members @ sample / members.sum(axis=1, keepdims=True).clip(1))
    blocks = np.split(rows, range(BLOCK, len(rows), BLOCK))
    branches = np.concatenate([_nearest_centre(vectors[block], centres) for block in blocks])
    if np.bincount(branches).max() > 0.95 * len(rows):  # they are nearly all equal
        branches = rng.integers(count, size=len(rows))
    for branch in np.unique(branches):
        yield from _cells(vectors, rows[branches == branch], rng)


def _nearest_within(vectors: Array, count: int) -> tuple[Array, Array]:
    """The places of each vector's nearest ones, itself included, and their squared distances."""
    cell = vectors.astype(np.float32)
    norms = np.square(cell).sum(axis=1)
    distances = (-2 * cell) @ cell.T
    distances += norms
    rows = np.arange(len(cell))
    places = np.empty((len(cell), count), np.intp)
    least = np.empty((len(cell), count), np.float32)
    # For so few neighbours, several passes for the minimum are much faster than a partition.
    for rank in range(count):
        places[:, rank] = distances.argmin(axis=1)
        least[:, rank] = distances[rows, places[:, rank]]
        distances[rows, places[:, rank]] = np.inf
    return places, least + norms[:, None]


def neighbours(vectors: Array, count: int, mapper: Mapper) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of rows, with the rows near each and their squared distances, the nearest first.

    The search is approximate, and takes time in proportion to the number of vectors.
    """

    def search(rows: Array) -> tuple[Array, Array, Array]:
        places, distances = _nearest_within(vectors[rows], min(count + 1, len(rows)))
        return rows, rows[places], distances

    everything = np.arange(len(vectors), dtype=np.int32)
    for tree in range(TREES if len(vectors) > CELL else 1):
        yield from mapper(search, list(_cells(vectors, everything, np.random.default_rng(tree))))


def _strongest(votes: sparse.csr_array) -> sparse.csr_array:
    """Only each photo's MOST_CANDIDATES highest votes. It changes its argument."""
    for start, end in itertools.pairwise(votes.indptr):
        row = votes.data[start:end]
        row[np.argsort(-row, kind="stable")[MOST_CANDIDATES:]] = 0
    votes.eliminate_zeros()
    return votes.copy()


def _votes(owners: Array, batches: Iterable[tuple[Array, Array, Array]], photos: int) -> Any:
    """By voting photo and voted one. They are summed as they come, since most are stray."""
    total, waiting = sparse.csr_array((photos, photos), dtype=np.float32), []
    for batch in itertools.chain(batches, [None]):
        if batch is not None:
            rows, near, distances = batch
            # A vote counts for as much as its keypoint stands out from the last neighbour.
            weights = np.square(1 - (distances + 100) / (distances[:, -1:] + 200))
            voters, voted = np.broadcast_to(owners[rows, None], near.shape), owners[near]
            counts = (voters != voted) & (weights > 0.05)
            waiting.append((weights[counts], voters[counts], voted[counts]))
        if waiting and (batch is None or len(waiting) == SUMMED):
            weights, voters, voted = map(np.concatenate, zip(*waiting, strict=True))
            total += sparse.csr_array((weights, (voters, voted)), shape=total.shape)
            total, waiting = _strongest(total), []
    return total


def by_keypoints(photos: Sequence[Features], mapper: Mapper) -> list[Array]:
    """For each photo, those that its keypoints vote for, with the most votes first."""
    vectors = np.concatenate([photo.descriptors[:, :EVEN] for photo in photos])
    owners = np.repeat(np.arange(len(photos), dtype=np.int32), [len(p.points) for p in photos])
    votes = _votes(
        owners, neighbours(vectors, NEIGHBOURS, mapper) if len(vectors) else (), len(photos)
    )
    votes = _strongest(votes + votes.T)
    spans = itertools.pairwise(votes.indptr)
    return [votes.indices[a:b][np.argsort(-votes.data[a:b], kind="stable")] for a, b in spans]


def turned(glances: Array, turn: int) -> Array:
    """Glances after a flip or turn: bit 1 flips left and right, 2 up and down, and 4 transposes."""
    signs = (-1) ** np.arange(WAVES, dtype=np.int8)
    glances = glances * (signs if turn & 1 else 1) * (signs[:, None] if turn & 2 else 1)
    return glances.swapaxes(-1, -2) if turn & 4 else glances


def at_a_glance(photos: Sequence[Features], mapper: Mapper) -> list[dict[int, int]]:
    """For each photo, those whose whole frame is like its own, each with the turn that it needs.

    This finds copies with too little texture for keypoints, and those stretched to another shape.
    """
    glances = np.array([photo.glance for photo in photos])
    views = np.stack([turned(glances, turn) for turn in range(8)], axis=1)
    vectors = views.reshape(8 * len(photos), -1)
    hits: list[tuple[float, int, int]] = []
    for rows, near, distances in neighbours(vectors, GLANCES, mapper):
        is_like = distances < 2 * 127**2 * (1 - LIKE_AT_A_GLANCE)
        is_like &= (rows[:, None] % 8 == 0) & (near // 8 != rows[:, None] // 8)
        queries, ranks = np.nonzero(is_like)
        hits += zip(distances[is_like], rows[queries] // 8, near[queries, ranks], strict=True)
    candidates: list[dict[int, int]] = [{} for _ in photos]
    for _, photo, view in sorted(hits):
        other, turn = divmod(int(view), 8)
        if len(candidates[photo]) < GLANCES:
            candidates[photo].setdefault(other, turn)
    return candidates
