"""Which images lie too near a held-out part to be trained on."""

from dataclasses import dataclass, replace

import numpy as np

from wdes_research.partition.rounds import Partition
from wdes_research.support.arrays import Array

HAIR = 1e-6  # of a tile's side; tiles that only touch do not overlap
BLOCK = 512


def _within(points: Array, held: Array, distance: float) -> Array:
    from scipy.spatial import KDTree

    reach = distance * (1 + 1e-9)
    return np.isfinite(KDTree(points[held]).query(points, distance_upper_bound=reach)[0])


def _overlapping(boxes: Array, held: Array) -> Array:
    """Of two tiles that overlap, the larger finds the other within its own side."""
    from scipy.spatial import KDTree

    tiles, inverse = np.unique(boxes, axis=0, return_inverse=True)
    centres, sides, near = tiles[:, :3], tiles[:, 3:], np.zeros(len(tiles), bool)
    taken = np.unique(inverse.ravel()[held])
    everything = np.arange(len(tiles))
    for asking, asked in ((everything, taken), (taken, everything)):
        tree = KDTree(centres[asked])
        for rows in np.split(asking, range(BLOCK, len(asking), BLOCK)):
            found = tree.query_ball_point(centres[rows], sides[rows].max(axis=1), p=np.inf)
            first = np.repeat(rows, list(map(len, found)))
            second = asked[np.concatenate(found).astype(int)]
            apart = np.abs(centres[first, :2] - centres[second, :2])
            meet = (apart < (sides[first] + sides[second]) / 2 * (1 - HAIR)).all(axis=1)
            near[(first if asking is everything else second)[meet]] = True
    return near[inverse.ravel()]


@dataclass(frozen=True, eq=False)
class Nearness:
    """When two images are near each other. Each array has a row per image."""

    points: Array | None = None  # places in a sequence or on a map; sources lie far apart
    distance: float = 0
    boxes: Array | None = None  # x, y, a third coordinate that parts maps, width and height
    alike: Array | None = None  # a number that look-alikes share

    def take(self, rows: Array) -> "Nearness":
        """The same for some of the images."""
        points, boxes, alike = (
            None if own is None else own[rows] for own in (self.points, self.boxes, self.alike)
        )
        return Nearness(points, self.distance, boxes, alike)

    def near(self, held: Array) -> Array:
        """Whether each image is near one of `held`."""
        found = []
        if self.points is not None:
            found.append(_within(self.points, held, self.distance))
        if self.boxes is not None:
            found.append(_overlapping(self.boxes, held))
        if self.alike is not None:
            found.append(np.isin(self.alike, self.alike[held]))
        return np.any(found, axis=0)

    def buffered(self, partition: Partition) -> Partition:
        """The split with a buffer around each part that is held out."""
        trains = np.isin(partition.folds, np.flatnonzero(partition.parts.trains))
        buffer: dict[int, Array] = {}
        for part in partition.parts.tested:
            held = partition.members(part)
            rows = np.flatnonzero(self.near(held) & trains & (partition.folds != part))
            buffer |= {part: rows} if len(rows) else {}
        return replace(partition, buffer=buffer)
