"""The record of which images belong together. Splits, audits and scores all use this one.

A tie is a reason to keep two images on one side: a link between them, or a short distance.
A split is free of leaks if, in every round, no group is on both sides and no training image is
tied to a held-out one.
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

# The reasons for ties. Messages show these words as they are.
GROUPS = "groups"
SOURCE_GROUPS = "the source's groups"
RECORDED = "the split's own groups"
LOOK_ALIKES = "look-alikes"
IDENTICAL = "identical label files"
OVERLAPPING_TILES = "overlapping tiles"
NEIGHBOURS = "neighbours within the buffer"
# Two entries of `Ties.looked_at`.
NAMES = "Roboflow's names"
LABELS = "the label files"


@dataclass(frozen=True, eq=False)
class Ties:
    """What belongs together in a dataset, and what was checked. Arrays have a row per image."""

    groups: Array | None = None  # declared, or the source's own; these are never cut
    stretches: Array | None = None  # runs of frames in a sequence; pins may cut them
    links: tuple[Links, ...] = ()  # linked images share a part wherever the sizes allow
    gap: Gap | None = None  # the least distance between a training and a held-out image
    has_buffer: bool = True
    only_reported: tuple[Links, ...] = ()  # links that duplicates="warn" does not enforce
    is_declared: bool = False  # whether the user has named groups or a sequence
    needs_no_advice: bool = False  # whether groups are known, or were declined
    stretch: int | None = None  # the length of a stretch
    look_alikes: LookAlikes | None = None
    looked_at: tuple[str, ...] = ()  # the evidence that was checked
    unchecked: tuple[str, ...] = ()  # sentences on what should have been checked, and was not
    unchecked_in_brief: tuple[str, ...] = ()  # the same in a few words each, for the verdict
    left_out: tuple[str, ...] = ()  # evidence that exists and was not used

    def __fingerprint__(self) -> Any:
        return [vars(tie) for tie in self.buffered_ties]

    @property
    def buffered_ties(self) -> tuple[Links | Gap, ...]:
        """The ties that the buffer enforces, by leaving images out of training."""
        if not self.has_buffer:
            return ()
        if self.gap is None:
            return self.links
        return (*self.links, self.gap)

    @cached_property
    def atoms(self) -> Array | None:
        """The groups and stretches as one grouping. An atom is a set that links never divide."""
        return joined(self.groups, self.stretches)

    def chains(self, size: int) -> Array:
        """Each image's chain, by number. A chain is all that groups and links connect."""
        grouped = [] if self.atoms is None else [Links(GROUPS, pd.factorize(self.atoms)[0])]
        return components(size, [links.edges() for links in (*grouped, *self.links)])

    def take(self, rows: Array) -> "Ties":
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
        if not self.buffered_ties:
            return partition
        trains = np.isin(partition.folds, np.flatnonzero(partition.parts.trains))
        buffer = {}
        for part in partition.parts.tested:
            is_near = np.any(
                [tie.near(partition.members(part)) for tie in self.buffered_ties], axis=0
            )
            rows = np.flatnonzero(is_near & trains & (partition.folds != part))
            if len(rows):
                buffer[part] = rows
        return replace(partition, buffer=buffer)
