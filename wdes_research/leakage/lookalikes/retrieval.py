"""Which photos are worth verifying: those that share keypoints, or look alike at a glance."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from wdes_research._utils.arrays import Array
from wdes_research.leakage.lookalikes.features import EVEN, WAVES, Features

CELL = 1024  # so many vectors are searched exactly, and more are divided by a tree
BRANCHES = 16
TREES = 2
NEIGHBOURS = 6  # the keypoints that each keypoint votes for
MOST_CANDIDATES = 40  # for each photo, by keypoints
GLANCES = 3  # the most candidates for each photo by its whole frame
LIKE_AT_A_GLANCE = 0.8  # the least cosine between two glances
BLOCK = 1 << 16  # the vectors that are assigned to branches at a time
CELLS_PER_SUM = 10_000  # the cells whose votes are added up at a time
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
    """Keep only each photo's MOST_CANDIDATES highest votes. This changes `votes` too."""
    for start, end in itertools.pairwise(votes.indptr):
        row = votes.data[start:end]
        row[np.argsort(-row, kind="stable")[MOST_CANDIDATES:]] = 0
    votes.eliminate_zeros()
    return votes.copy()


def _weighted_votes(
    owners: Array, rows: Array, near: Array, distances: Array
) -> tuple[Array, Array, Array]:
    """One cell's votes: their weights, the photos that cast them, and those that get them."""
    # A neighbour's vote weighs more, the nearer it is in comparison with the last neighbour.
    weights = np.square(1 - (distances + 100) / (distances[:, -1:] + 200))
    voters = np.broadcast_to(owners[rows, None], near.shape)
    voted = owners[near]
    is_counted = (voters != voted) & (weights > 0.05)
    return weights[is_counted], voters[is_counted], voted[is_counted]


def _votes(owners: Array, batches: Iterable[tuple[Array, Array, Array]], photos: int) -> Any:
    """The votes, with a row for each voting photo and a column for each photo voted for.

    Most votes are chance matches, so the weakest are dropped along the way to save memory.
    """
    total = sparse.csr_array((photos, photos), dtype=np.float32)
    by_cell = (_weighted_votes(owners, *batch) for batch in batches)
    while waiting := list(itertools.islice(by_cell, CELLS_PER_SUM)):
        weights, voters, voted = map(np.concatenate, zip(*waiting, strict=True))
        total += sparse.csr_array((weights, (voters, voted)), shape=total.shape)
        total = _strongest(total)
    return total


def by_keypoints(photos: Sequence[Features], mapper: Mapper) -> list[Array]:
    """For each photo, those that its keypoints vote for, with the most votes first."""
    vectors = np.concatenate([photo.descriptors[:, :EVEN] for photo in photos])
    keypoint_counts = [len(photo.points) for photo in photos]
    owners = np.repeat(np.arange(len(photos), dtype=np.int32), keypoint_counts)
    batches = neighbours(vectors, NEIGHBOURS, mapper) if len(vectors) else ()
    votes = _votes(owners, batches, len(photos))
    votes = _strongest(votes + votes.T)
    return [
        votes.indices[start:end][np.argsort(-votes.data[start:end], kind="stable")]
        for start, end in itertools.pairwise(votes.indptr)
    ]


def turned(glances: Array, turn: int) -> Array:
    """Glances after a flip or turn: bit 1 flips left and right, 2 up and down, and 4 transposes."""
    signs = (-1) ** np.arange(WAVES, dtype=np.int8)
    if turn & 1:
        glances = glances * signs
    if turn & 2:
        glances = glances * signs[:, None]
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
        # Each photo has eight views. Only its unturned one asks, and only about other photos.
        is_like &= (rows[:, None] % 8 == 0) & (near // 8 != rows[:, None] // 8)
        queries, ranks = np.nonzero(is_like)
        hits += zip(distances[is_like], rows[queries] // 8, near[queries, ranks], strict=True)
    candidates: list[dict[int, int]] = [{} for _ in photos]
    for _, photo, view in sorted(hits):
        other, turn = divmod(int(view), 8)
        if len(candidates[photo]) < GLANCES:
            candidates[photo].setdefault(other, turn)
    return candidates
