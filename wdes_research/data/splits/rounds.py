"""A split as its consumers see it: one list of rounds, for indices, exports, audits and scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.splits.parts import Parts

NOWHERE = -1


class Round(NamedTuple):
    """One training run: the part that it holds out, and the positions on each side."""

    part: int
    train: Array
    held: Array


@dataclass(frozen=True, eq=False)
class Partition:
    """The part of each image. The keys of `buffer` and `inner` are part numbers."""

    parts: Parts
    folds: Array  # each image's part number, or NOWHERE
    # By held-out part, the images that lie too near it to be trained on.
    buffer: Mapping[int, Array] = field(default_factory=dict)
    # By outer fold, the split of its training set into inner folds.
    inner: Mapping[int, "Partition"] = field(default_factory=dict)
    groups: Array | None = None  # the name of each image's group

    def kept(self) -> list[float]:
        """The share of each round's training set that the buffer leaves."""
        unbuffered = Partition(self.parts, self.folds)
        return [len(train) / len(unbuffered.training(k)) for k, train, _ in self.rounds()]

    def members(self, part: int) -> Array:
        """The positions of a part's images."""
        return np.flatnonzero(self.folds == part)

    def training(self, held: int | None = None) -> Array:
        """The positions to train on while the fold `held` and the fixed parts are held out."""
        trains = np.isin(self.folds, np.flatnonzero(self.parts.trains))
        excluded = np.flatnonzero(~self.parts.trains).tolist()
        if held is not None:
            excluded.append(held)
        for part in excluded:
            trains[self.folds == part] = False
            trains[self.buffer.get(part, [])] = False
        return np.flatnonzero(trains)

    def rounds(self) -> list[Round]:
        """A round for each fold or, without folds, for each held-out part."""
        return [Round(k, self.training(k), self.members(k)) for k in self.parts.held_out]

    def contrasts(self) -> list[Round]:
        """A round for every part that is ever held out, including a test part beside folds."""
        return [Round(k, self.training(k), self.members(k)) for k in self.parts.tested]

    def reordered(self, rows: Array) -> "Partition":
        """The same split for data whose n-th image is image `rows[n]` here."""
        new_position = np.full(len(self.folds), NOWHERE)
        new_position[rows] = np.arange(len(rows))
        buffer = {
            k: np.sort(new_position[members][new_position[members] >= 0])
            for k, members in self.buffer.items()
        }
        inner = {k: inner.reordered(rows) for k, inner in self.inner.items()}
        groups = None if self.groups is None else self.groups[rows]
        return Partition(self.parts, self.folds[rows], buffer, inner, groups)
