"""Candidate pairs: each photo's coarse picture, looked up as it would be once cropped or turned."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import fft

from wdes_research.lookalikes.similarity import SMALL, grid, halved, turned
from wdes_research.support.arrays import Array

WINDOW = 0.75  # the middle of a photo that is described
WAVES = 8  # cosine terms along each side
EXACT = 4000  # points; more get an approximate index
BLOCK = 2000
# Each view is a zoom, an angle in degrees, and a shift down and to the right.
VIEWS = (
    *((0.85, 0, y, x) for y, x in itertools.product((-0.06, 0, 0.06), repeat=2)),
    *((zoom, 0, 0, 0) for zoom in (0.93, 0.77, 0.7)),
    *((zoom, angle, 0, 0) for zoom in (1, 0.83) for angle in (-10, 10)),
    *((0.97, angle, 0, 0) for angle in (-5, 5)),
)
Lookup = Callable[[Array, int], tuple[Array, Array]]


def warp_of(view: int, aspect: float) -> Array:
    """Where a view's points lie in the photo. A thumbnail is square, so a turn also shears it."""
    zoom, angle, y, x = VIEWS[view]
    cos, sin = zoom * math.cos(math.radians(angle)), zoom * math.sin(math.radians(angle))
    return np.array([[cos, sin * aspect, y], [-sin / aspect, cos, x], [0, 0, 1]])


@functools.cache
def _waves() -> Array:
    """Cosine terms, weighted so that the fine ones count as much as the coarse ones."""
    basis = fft.dct(np.eye(SMALL), norm="ortho", axis=0)[:WAVES]
    weights = np.hypot(*np.indices((WAVES, WAVES))).ravel()
    return np.kron(basis, basis).T * weights


def _projection(warp: Array) -> Array:
    """The matrix that takes a flattened thumbnail to the descriptor of one of its views."""
    places = np.clip((warp[:2] @ grid(SMALL, WINDOW) + 0.5) * SMALL - 0.5, 0, SMALL - 1)
    rows, columns = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(SMALL)[:, None]))
    return ((rows[:, None] * columns).reshape(SMALL * SMALL, -1) @ _waves()).astype(np.float32)


@functools.lru_cache(32)
def _views(aspect: float) -> Array:
    return np.hstack([_projection(warp_of(view, aspect)) for view in range(len(VIEWS))])


def unit(vectors: Array) -> Array:
    """Vectors of length 1."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.ascontiguousarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def index_of(points: Array) -> Lookup:
    """A function that gives each query's nearest points by inner product: values and positions."""

    def exact(queries: Array, count: int) -> tuple[Array, Array]:
        found, count = [], min(count, len(points))
        for start in range(0, len(queries), BLOCK):
            values = queries[start : start + BLOCK] @ points.T
            nearest = np.argpartition(values, -count, axis=1)[:, -count:]
            found.append((np.take_along_axis(values, nearest, axis=1), nearest))
        return np.vstack([own[0] for own in found]), np.vstack([own[1] for own in found])

    if len(points) <= EXACT:
        return exact
    import faiss

    index = faiss.IndexHNSWFlat(points.shape[1], 24, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efSearch, threads = 24, faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # or the graph, and with it the groups, would differ between runs
    try:
        index.add(points)
    finally:
        faiss.omp_set_num_threads(threads)
    return lambda queries, count: index.search(queries, count)


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))


def _hits(lookup: Lookup, queries: Array, rows: Array, count: int, least: float) -> Array:
    """Rows of a query's photo, the photo found, its view, and the value."""
    values, found = lookup(unit(queries.reshape(-1, WAVES**2)), count)
    query, rank = np.nonzero((values >= least) & (found >= 0))
    photo, view = np.divmod(query, queries.shape[1])
    hits = np.column_stack([rows[photo], found[query, rank], view, values[query, rank]])
    return hits[hits[:, 0] != hits[:, 1]]


def _best(hits: list[Array], most: int) -> Array:
    """Each pair once, and for each photo its `most` best."""
    table = np.vstack(hits)
    table = table[np.lexsort((-table[:, 3], table[:, 0]))]
    table = table[np.sort(np.unique(table[:, :2], axis=0, return_index=True)[1])]
    rank = np.arange(len(table)) - np.searchsorted(table[:, 0], table[:, 0])
    return table[rank < most, :3].astype(np.int64)


def candidates(pixels: Array, aspects: Array) -> tuple[Array, Array]:
    """Pairs that may be alike as they lie; and (whole, part, view) for those that need aligning."""
    straight, rows = _projection(np.eye(3)), np.arange(len(pixels))
    points = [halved(pixels[own]).reshape(-1, SMALL**2) @ straight for own in _blocks(len(pixels))]
    lookup, flat, warped = index_of(unit(np.vstack(points))), [], []
    for block in _blocks(len(pixels)):
        small = halved(pixels[block])
        turns = np.stack([turned(small, t).reshape(len(small), -1) @ straight for t in range(8)], 1)
        flat.append(
            _best(
                [
                    _hits(lookup, turns[:, :1], rows[block], 12, 0.5),
                    _hits(lookup, turns[:, 1:], rows[block], 3, 0.7),
                ],
                12,
            )
        )
        shapes = np.exp(np.round(np.clip(np.log(aspects[block]), -1.5, 1.5) / 0.15) * 0.15)
        views = np.empty((len(small), len(VIEWS) * WAVES**2), np.float32)
        for shape in np.unique(shapes):
            views[shapes == shape] = small[shapes == shape].reshape(-1, SMALL**2) @ _views(shape)
        queries = views.reshape(len(small), len(VIEWS), -1)
        warped.append(_best([_hits(lookup, queries, rows[block], 3, 0.75)], 4))
    return np.vstack(flat)[:, :2], np.vstack(warped)
