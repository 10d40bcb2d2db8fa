"""Whether two photos show the same thing: align them, and correlate their detail."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.leakage.lookalikes.features import EVEN, ODD, Features
from wdes_research.leakage.lookalikes.links import Match

RATIO = 0.85  # Lowe's test: the distance to the nearest match, divided by that to the second
LEAST_INLIERS = 5  # the keypoints that must agree on an alignment
REACH = 2.5  # the pixels by which an inlier may be off
MOST_ZOOM = 3.0
MOST_STRETCH = 2.0
# The band of detail that is compared lies between two Gaussian blurs of these widths, in pixels.
FINE = 0.8
COARSE = 1.6
NOISE = 0.2  # grey levels in that band; fainter detail counts for less
SURE = 0.8  # a similarity after which no other alignment is tried
# Overlaps, as shares of the smaller picture. One that is less than full lowers the similarity.
LEAST_OVERLAP = 0.1
FULL_OVERLAP = 0.3
STILL = 0.02  # of a picture's side: the most by which the view of a static camera moves
MIRROR = np.array([1] * EVEN + [-1] * ODD, np.float32)


class Picture(NamedTuple):
    """A levelled picture, with 0 where it shows nothing, and the gain of its contrast."""

    grey: Array
    gain: float


def _mutual_matches(first: Array, second: Array) -> tuple[Array, Array]:
    """The keypoints that are each other's nearest, and clearly so."""
    products = first @ second.T
    rows = np.arange(len(first))
    nearest = products.argmax(axis=1)
    is_mutual = products.argmax(axis=0)[nearest] == rows
    best = products[rows, nearest]
    products[rows, nearest] = -np.inf
    # Descriptors have the length 200, so 200**2 less a product is half the squared distance.
    is_clear = 200**2 - best < RATIO**2 * (200**2 - products.max(axis=1))
    return rows[is_mutual & is_clear], nearest[is_mutual & is_clear]


def _by_keypoints(first: Features, second: Features) -> Iterator[Array]:
    """Affine maps from the first picture to the second, as it is or mirrored."""
    if min(len(first.points), len(second.points)) < LEAST_INLIERS:
        return
    ours = first.descriptors.astype(np.float32)
    theirs = second.descriptors.astype(np.float32)
    matches = [_mutual_matches(ours, theirs), _mutual_matches(ours, theirs * MIRROR)]
    most = max(len(rows) for rows, _ in matches)
    for rows, partners in sorted(matches, key=lambda pair: -len(pair[0])):
        if len(rows) < max(LEAST_INLIERS, most / 2):
            return
        warp, inliers = cv2.estimateAffine2D(
            first.points[rows], second.points[partners], None, cv2.RANSAC, REACH, 300, 0.99, 3
        )
        if warp is not None and inliers.sum() >= LEAST_INLIERS:
            widest, narrowest = np.linalg.svd(warp[:, :2], compute_uv=False)
            if widest < min(MOST_ZOOM, MOST_STRETCH * narrowest) and narrowest > 1 / MOST_ZOOM:
                yield warp


def frame_to_frame(first: Array, second: Array, turn: int) -> Array:
    """The map that lays one whole picture on another, after one of the eight flips and turns."""
    flips = np.diag([-1.0 if turn & 1 else 1.0, -1.0 if turn & 2 else 1.0])
    if turn & 4:
        flips = flips[::-1]
    first_size = np.array(first.shape[::-1])
    second_size = np.array(second.shape[::-1])
    linear = second_size[:, None] * flips / first_size
    return np.column_stack([linear, (second_size - 1) / 2 - linear @ (first_size - 1) / 2])


def _blurred(values: Array, width: float) -> Array:
    side = 2 * math.ceil(2 * width) + 1
    return cv2.GaussianBlur(values, (side, side), width)


def correlation(first: Picture, second: Picture, warp: Array) -> float:
    """How well two pictures' detail agrees where they overlap. `warp` maps the first to the second.

    Every textured place counts the same, so that a shared caption or outline does not decide.
    """
    zoom = abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0])
    if zoom < 1:  # compare at the coarser of the two scales
        first, second = second, first
        warp = cv2.invertAffineTransform(warp)
        zoom = 1 / zoom
    size = first.grey.shape[::-1]
    backwards = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    shown = cv2.warpAffine((second.grey > 0) * np.uint8(255), warp, size, flags=backwards)
    shared = ((shown == 255) & (first.grey > 0)).view(np.uint8)
    smaller = min(np.count_nonzero(first.grey), np.count_nonzero(second.grey) / zoom)
    overlap = np.count_nonzero(shared) / smaller
    if overlap < LEAST_OVERLAP:
        return 0.0
    left, top, width, height = cv2.boundingRect(shared)
    window = np.s_[top : top + height, left : left + width]
    weights = shared[window].astype(np.float32)
    # These factors make each blur a mean over the shared pixels alone.
    fine = weights / (_blurred(weights, FINE) + 1e-6)
    coarse = weights / (_blurred(weights, COARSE) + 1e-6)
    warped = cv2.warpAffine(second.grey, warp, size, flags=backwards)
    details = []
    for grey, gain in ((first.grey, first.gain), (warped, second.gain)):
        values = grey[window] * weights
        band = _blurred(values, FINE) * fine - _blurred(values, COARSE) * coarse
        details.append(band / cv2.sqrt(cv2.blur(band * band, (7, 7)) + (NOISE * gain) ** 2))
    lengths = cv2.norm(details[0]) * cv2.norm(details[1])
    agreement = float((details[0] * details[1]).sum()) / (lengths + 1e-9)
    # A small overlap agrees by chance more easily, so it must agree more closely.
    return max(0.0, 1 - (1 - agreement) * max(1.0, FULL_OVERLAP / overlap))


def _is_still(first: Array, second: Array, warp: Array) -> bool:
    height, width = first.shape
    corners = np.array([[0, 0, width, width], [0, height, 0, height], [1, 1, 1, 1]])
    moves = (warp - frame_to_frame(first, second, 0)) @ corners
    return bool(np.abs(moves).max() <= STILL * max(second.shape))


def match(first: Features, second: Features, turn: int | None, least: float) -> Match:
    """The best alignment of two photos. Given a `turn`, their whole frames are tried first."""
    warps: Iterable[Array] = _by_keypoints(first, second)
    if turn is None:
        warps = list(warps)
        if not warps:
            return Match()
    ours = Picture(first.picture(), first.gain)
    theirs = Picture(second.picture(), second.gain)
    if turn is not None:
        warps = chain([frame_to_frame(ours.grey, theirs.grey, turn)], warps)
    best = Match()
    for warp in warps:
        similarity = correlation(ours, theirs, warp)
        if similarity > best.similarity:
            best = Match(similarity, _is_still(ours.grey, theirs.grey, warp))
        if similarity >= max(least, SURE):
            break
    return best
