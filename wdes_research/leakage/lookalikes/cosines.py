"""The pairs of unit vectors whose cosine is high, found by matrix products alone."""

import math
from collections.abc import Iterator

import numpy as np

from wdes_research._utils.arrays import Array

EXACT = 20_000  # more vectors are clustered into cells, and each searches only the nearest cells
PROBES = 12  # the cells that are searched for each vector
PRODUCTS = 1 << 23  # cosines that are in memory at a time
Pairs = tuple[Array, Array, Array]  # a vector's row, a similar one's row, and their cosine


def _blocks(rows: Array, width: int) -> list[Array]:
    step = max(1, PRODUCTS // width)
    return np.split(rows, range(step, len(rows), step))


def _centres(vectors: Array, count: int) -> tuple[Array, Array]:
    """Centres by a few rounds of k-means on a sample, and half of their squared lengths."""
    rng = np.random.default_rng(0)
    sample = vectors[rng.choice(len(vectors), min(len(vectors), 24 * count), replace=False)]
    centres = sample[:count]
    for _ in range(3):
        nearest = (sample @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        order = np.argsort(nearest, kind="stable")
        _, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
        centres = np.add.reduceat(sample[order], starts) / sizes[:, None].astype(np.float32)
    return centres, np.square(centres).sum(axis=1) / 2


def _cells(vectors: Array) -> Iterator[tuple[Array, Array]]:
    """For each cell, its own rows, and the rows that search it because it is near them."""
    everything = np.arange(len(vectors))
    if len(vectors) <= EXACT:
        yield everything, everything
        return
    centres, half_norms = _centres(vectors, 2 * math.isqrt(len(vectors)))
    probes = min(PROBES, len(centres))
    probed = np.empty((len(vectors), probes), np.int32)
    for rows in _blocks(everything, len(centres)):
        nearness = vectors[rows] @ centres.T - half_norms
        for rank in range(probes):
            probed[rows, rank] = nearness.argmax(axis=1)
            nearness[np.arange(len(rows)), probed[rows, rank]] = -np.inf
    order = np.argsort(probed, axis=None, kind="stable")
    for visits in np.split(order, np.cumsum(np.bincount(probed.ravel()))[:-1]):
        rows, ranks = np.divmod(visits, probes)
        if (ranks == 0).any():
            yield rows[ranks == 0], rows


def _best(found: list[Pairs], most: int) -> Pairs:
    """Of each vector's pairs, only the most similar."""
    queries, others, cosines = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((others, -cosines, queries))
    ranks = np.arange(len(order)) - np.searchsorted(queries[order], queries[order])
    kept = order[ranks < most]
    return queries[kept], others[kept], cosines[kept]


def similar_pairs(vectors: Array, least: float, most: int) -> Pairs:
    """For each vector, up to `most` others whose cosine with it is at least `least`."""
    found: list[Pairs] = []
    for members, visitors in _cells(vectors):
        cell = vectors[members].T
        for rows in _blocks(visitors, len(members)):
            cosines = vectors[rows] @ cell
            is_similar = cosines >= least
            # One more than `most` is kept, since a vector also finds itself.
            for crowded in np.flatnonzero(np.count_nonzero(is_similar, axis=1) > most + 1):
                is_similar[crowded] = False
                is_similar[crowded, np.argpartition(cosines[crowded], -most - 1)[-most - 1 :]] = 1
            ours, theirs = np.divmod(np.flatnonzero(is_similar), len(members))
            is_other = rows[ours] != members[theirs]
            ours = ours[is_other]
            theirs = theirs[is_other]
            found.append((rows[ours], members[theirs], cosines[ours, theirs]))
    return _best(found, most)
