"""From similar pairs to groups. Average linkage keeps a row of slight likenesses from chaining."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from wdes_research.support.arrays import Array

LARGEST = 3000  # photos whose every pair is compared


def _components(graph: sparse.csr_array, rows: Array, least: float) -> Iterator[Array]:
    """Sets that pairs of at least this similarity connect. A large one gets a stricter limit."""
    labels = connected_components(graph[rows][:, rows] >= least, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    for own in np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1):
        if len(own) > LARGEST and least < 0.98:
            yield from _components(graph, own, least + 0.02)
        elif len(own) > 1:
            yield own


def _through_a_third(known: Array, plain: Array) -> Array:
    """A crop and a turn of one photo are never aligned with each other, but each is with it."""
    found = np.maximum(known, plain)
    warped = (known > 0) & (known > plain + 0.05)
    for third in np.flatnonzero(warped.any(axis=1)):
        own, others = np.flatnonzero(warped[third]), np.flatnonzero(known[third])
        through = np.outer(known[third, own], known[third, others])
        found[np.ix_(own, others)] = np.maximum(found[np.ix_(own, others)], through)
    return np.maximum(found, found.T)


def clusters(graph: sparse.csr_array, among: Callable[[Array], Array], least: float) -> Array:
    """Each row's group, named by its first row. `among` gives the similarities within some rows."""
    labels = np.arange(graph.shape[0])
    for rows in _components(graph, labels.copy(), least):
        own = np.zeros(len(rows), int)
        if 2 < len(rows) <= LARGEST:
            similar = _through_a_third(graph[rows][:, rows].toarray(), among(rows))
            distances = squareform(np.clip(1 - similar, 0, None), checks=False)
            own = fcluster(linkage(distances, "average"), 1 - least, "distance")
        _, first, inverse = np.unique(own, return_index=True, return_inverse=True)
        labels[rows] = rows[first][inverse]
    return labels
