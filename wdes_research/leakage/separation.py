"""What a problem needs to turn its folds into rounds: the buffers and the inner folds."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import id_order
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import WdesError
from wdes_research.leakage.ties import Ties

BY_GROUP = "groups"  # the value of `folds` that leaves one group out at a time
MOST_FOLDS = 1000


@dataclass(frozen=True, eq=False)
class Separation:
    """What belongs together, and the inner folds. Arrays are in the order of the problem's data."""

    ties: Ties = field(default_factory=Ties)
    inner: int | None = None  # the folds within each training set
    inner_pins: dict[int, Array] = field(default_factory=dict)  # by outer fold
    inner_tolerance: float | None = None

    def __fingerprint__(self) -> Any:
        return [self.ties, self.inner, list(self.inner_pins.items())]


def folds_of_groups(labels: Array | None) -> tuple[Parts, Array]:
    """A fold for each group, and each image's fold number."""
    if labels is None:
        raise WdesError(
            "--folds groups makes a fold of each group. Say which they are with --groups, "
            "--group-pattern or --block."
        )
    sizes = pd.Series(labels).value_counts()
    names = [sizes.index[n] for n in id_order(list(sizes.index))]
    if not 2 <= len(names) <= MOST_FOLDS:
        raise WdesError(
            f"Leaving one group out needs 2 to {MOST_FOLDS:,} groups, not {len(names):,}. Use "
            "other groups, or --folds K."
        )
    parts = Parts.weighted({name: int(sizes[name]) for name in names}, folds=names)
    return parts, pd.Index(names, dtype=object).get_indexer(labels)


def check_training(partition: Partition) -> None:
    """Refuse a buffer that takes a whole training set."""
    for part, train, _ in partition.rounds():
        if not len(train):
            name = partition.parts.names[part]
            label = repr(name) if isinstance(name, str) else f"fold {name}"
            raise WdesError(
                f"The buffer leaves no training image while {label} is "
                "held out: each lies beside a held-out one, overlaps it or looks like it. Use "
                "longer stretches, larger blocks or a smaller --buffer (0 for none)."
            )
