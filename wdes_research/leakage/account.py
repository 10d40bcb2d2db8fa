"""The one account of what belongs together, which splits, audits and their rounds all share.

Its promise: in no round is a group on both sides, or a tie between a training and a held-out image.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.splits.buffers import Gap, Links
from wdes_research.data.splits.rounds import Partition
from wdes_research.leakage.groups import components, joined
from wdes_research.leakage.lookalikes.finder import LookAlikes

# The reasons for ties, as sentences name them.
GROUPS, SOURCE_GROUPS, RECORDED = "groups", "the source's groups", "the split's own groups"
LOOK_ALIKES, IDENTICAL = "look-alikes", "identical label files"
GROUND, NEIGHBOURS = "overlapping tiles", "neighbours within the buffer"
NAMES, LABELS = "Roboflow's names", "the label files"  # among what is looked at


@dataclass(frozen=True, eq=False)
class Account:
    """Its arrays have a row for each image."""

    groups: Array | None = None  # declared, or the source's own; these are never cut
    stretches: Array | None = None  # of sequences; they give way to pins
    links: tuple[Links, ...] = ()  # their images share a part wherever the sizes allow
    gap: Gap | None = None
    has_buffer: bool = True
    only_reported: tuple[Links, ...] = ()  # under duplicates="warn"
    is_declared: bool = False  # whether the user has named groups or a sequence
    is_settled: bool = False  # whether groups are known or were declined, so that advice is idle
    stretch: int | None = None
    look_alikes: LookAlikes | None = None
    looked_at: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()  # sentences on what should have been looked at, and was not
    gaps: tuple[str, ...] = ()  # the same in a few words each, for the verdict
    left_out: tuple[str, ...] = ()  # what is known and was not used

    def __fingerprint__(self) -> Any:
        return [vars(tie) for tie in self.ties]

    @property
    def ties(self) -> tuple[Links | Gap, ...]:
        """All that the buffer keeps out of training."""
        every: tuple[Links | Gap, ...] = self.links if self.gap is None else (*self.links, self.gap)
        return every if self.has_buffer else ()

    @cached_property
    def atoms(self) -> Array | None:
        """The groups and stretches as one grouping."""
        return joined(self.groups, self.stretches)

    def chains(self, size: int) -> Array:
        """A number for each image, shared by all that groups and links connect."""
        grouped = [] if self.atoms is None else [Links(GROUPS, pd.factorize(self.atoms)[0])]
        return components(size, [links.edges() for links in (*grouped, *self.links)])

    def take(self, rows: Array) -> "Account":
        """The groups and ties among some of the images."""
        return replace(
            self,
            groups=None if self.groups is None else self.groups[rows],
            stretches=None if self.stretches is None else self.stretches[rows],
            links=tuple(links.take(rows) for links in self.links),
            gap=self.gap and self.gap.take(rows),
            only_reported=tuple(links.take(rows) for links in self.only_reported),
            look_alikes=None,
        )

    def buffered(self, partition: Partition) -> Partition:
        """The split with a buffer around each part that is held out."""
        if not self.ties:
            return partition
        trains = np.isin(partition.folds, np.flatnonzero(partition.parts.trains))
        buffer = {}
        for part in partition.parts.tested:
            is_near = np.any([tie.near(partition.members(part)) for tie in self.ties], axis=0)
            if len(rows := np.flatnonzero(is_near & trains & (partition.folds != part))):
                buffer[part] = rows
        return replace(partition, buffer=buffer)
