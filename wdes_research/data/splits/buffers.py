"""Relations between images that say which lie too near a held-out part to be trained on."""

from dataclasses import dataclass, field

import numpy as np

from wdes_research._utils.arrays import Array

BLOCK = 512
TOLERANCE = 1e-6  # a share of a tile's side, so that tiles that only touch do not overlap


@dataclass(frozen=True, eq=False)
class Links:
    """Images that are linked to each other.

    Images with the same number in `sets` are all linked. Each row of `pairs` holds two such
    numbers, and links every image of the one set to every image of the other.
    """

    reason: str
    sets: Array  # each image's set, as a number below the number of images
    pairs: Array = field(default_factory=lambda: np.zeros((0, 2), int))

    def __bool__(self) -> bool:
        return bool(len(self.pairs) or np.bincount(self.sets).max() > 1)

    def take(self, rows: Array) -> "Links":
        """The links among some of the images."""
        kept, sets = np.unique(self.sets[rows], return_inverse=True)
        pairs = self.pairs[np.isin(self.pairs, kept).all(axis=1)]
        return Links(self.reason, sets, np.searchsorted(kept, pairs))

    def near(self, held: Array) -> Array:
        """Whether each image is linked to one of `held`."""
        is_held = np.bincount(self.sets[held], minlength=len(self.sets)) > 0
        is_reached = is_held.copy()
        is_reached[self.pairs[is_held[self.pairs][:, ::-1]]] = True
        return is_reached[self.sets]

    def edges(self) -> Array:
        """Pairs of images that connect all that is linked."""
        member = np.zeros(len(self.sets), int)
        member[self.sets] = np.arange(len(self.sets))
        within = np.column_stack([np.arange(len(self.sets)), member[self.sets]])
        return np.vstack([within[within[:, 0] != within[:, 1]], member[self.pairs]])


@dataclass(frozen=True, eq=False)
class Gap:
    """Images are near within a distance: in a sequence, or on a map."""

    reason: str
    points: Array  # by image; different videos or maps lie far apart
    distance: float

    def take(self, rows: Array) -> "Gap":
        """The same for some of the images."""
        return Gap(self.reason, self.points[rows], self.distance)

    def near(self, held: Array) -> Array:
        """Whether each image is near one of `held`."""
        from scipy.spatial import KDTree

        tree = KDTree(self.points[held])
        reach = self.distance * (1 + 1e-9)
        return np.isfinite(tree.query(self.points, distance_upper_bound=reach)[0])


def overlaps(first: Array, second: Array) -> Array:
    """The rows of one list of boxes and of another that overlap, as pairs.

    A box is its left, bottom, right and top.
    """
    from scipy.spatial import KDTree

    centres = [(boxes[:, :2] + boxes[:, 2:]) / 2 for boxes in (first, second)]
    sides = [boxes[:, 2:] - boxes[:, :2] for boxes in (first, second)]
    pairs = [np.zeros((0, 2), int)]
    if not len(first) or not len(second):
        return pairs[0]
    # If two boxes overlap, the smaller one's centre is within one side length of the larger one's.
    # Either list may hold the larger box, so each list is looked up in the other.
    for query, target in ((0, 1), (1, 0)):
        tree = KDTree(centres[target])
        all_rows = np.arange(len(centres[query]))
        for rows in np.split(all_rows, range(BLOCK, len(all_rows), BLOCK)):
            reach = sides[query][rows].max(axis=1)
            hits = tree.query_ball_point(centres[query][rows], reach, p=np.inf)
            ends = np.repeat(rows, list(map(len, hits))), np.concatenate(hits).astype(int)
            one, other = ends[query], ends[target]
            distances = np.abs(centres[0][one] - centres[1][other])
            overlap = (distances < (sides[0][one] + sides[1][other]) / 2 * (1 - TOLERANCE)).all(
                axis=1
            )
            pairs.append(np.column_stack([one[overlap], other[overlap]]))
    return np.unique(np.vstack(pairs), axis=0)
