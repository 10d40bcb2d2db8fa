"""What keeps held-out images apart from training ones: groups, stretches and a buffer."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, id_order
from wdes_research.errors import WdesError, number, whole
from wdes_research.partition.buffers import Nearness
from wdes_research.partition.parts import Parts
from wdes_research.partition.rounds import Partition
from wdes_research.problem import maps
from wdes_research.problem.sequences import Sequences
from wdes_research.support.arrays import Array

BY_GROUP = "groups"  # as `folds`: leave one group out
MOST_FOLDS = 1000


@dataclass(frozen=True, eq=False)
class Separation:
    """How a problem's folds become rounds. Its arrays are in the order of the problem's data."""

    nearness: Nearness | None = None
    inner: int | None = None  # the folds within each training set
    inner_pins: dict[int, Array] = field(default_factory=dict)  # by outer fold
    declared: bool = False  # whether the user has said which images belong together
    by_group: bool = False  # whether each group is a fold
    stretch: int | None = None

    def __fingerprint__(self) -> Any:
        return [self.nearness and vars(self.nearness), self.inner, list(self.inner_pins.items())]

    def apply(self, partition: Partition) -> Partition:
        """The split with its buffer."""
        return partition if self.nearness is None else self.nearness.buffered(partition)


def nearness_of(
    data: Dataset, sequences: Sequences | None, block: Any, coordinates: Any, buffer: Any
) -> Nearness | None:
    """The gap to keep. With blocks it covers tiles that overlap, unless it is 0."""
    if buffer is not None and sequences is None and block is None:
        raise WdesError("A buffer needs to know where images lie. Add --sequence or --block.")
    if buffer is not None and sequences is not None and block is not None:
        raise WdesError("With both --sequence and --block a buffer has no one unit. Give one.")
    if buffer is not None and number("buffer", buffer, 0, 1e15) == 0:
        return None
    if buffer is not None and sequences is not None:
        length = whole(
            "buffer (images in a sequence)", int(buffer) if buffer % 1 == 0 else buffer, 0
        )
        sources = pd.factorize(sequences.sources, sort=True)[0]
        length = min(length, len(data))
        return Nearness(np.column_stack([sources * 2.0 * length, sequences.places]), length)
    boxes = None if block is None else maps.extents(data)
    if buffer is None:
        return None if boxes is None else Nearness(boxes=boxes)
    points = np.column_stack([maps.centres(data, coordinates), maps.systems(data) * 2.0 * buffer])
    return Nearness(points, float(buffer), boxes)


def with_look_alikes(nearness: Nearness | None, alike: Array) -> Nearness:
    """A buffer that also covers look-alikes, for folds that cannot be moved."""
    return replace(nearness or Nearness(), alike=pd.factorize(alike, sort=True)[0])


def folds_of_groups(labels: Array | None, others: dict[str, Any]) -> tuple[Parts, Array]:
    """A fold for each group, and each image's fold number."""
    for name in (name for name, value in others.items() if value is not None):
        raise WdesError(f"With a fold for each group, {name} has no use. Leave it out.")
    if labels is None:
        raise WdesError(
            "--folds groups makes a fold of each group. Say which they are with --groups, "
            "--group-pattern or --block."
        )
    found = pd.Series(labels).value_counts()
    names = [found.index[n] for n in id_order(list(found.index))]
    if not 2 <= len(names) <= MOST_FOLDS:
        raise WdesError(
            f"Leaving one group out needs 2 to {MOST_FOLDS:,} groups, not {len(names):,}. Use "
            "other groups, or --folds K."
        )
    parts = Parts.weighted({name: int(found[name]) for name in names}, folds=names)
    return parts, pd.Index(names, dtype=object).get_indexer(labels)


def check_training(partition: Partition) -> None:
    """Refuse a buffer that takes a whole training set."""
    for part, train, _ in partition.rounds():
        if not len(train):
            raise WdesError(
                f"The buffer leaves no training image while {partition.parts.names[part]!r} is "
                "held out. Use a smaller --buffer (0 for none), "
                "longer stretches or larger blocks."
            )
