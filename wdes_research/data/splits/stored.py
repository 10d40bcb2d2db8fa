"""The stored form of a split. The keys here are the file format."""

from typing import Any

import numpy as np

from wdes_research._utils.arrays import GENE
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.rounds import Partition


def write_partition(partition: Partition) -> dict[str, Any]:
    """A split as it is stored: parts, and each image's part number."""
    parts = partition.parts
    return {
        "names": list(parts.names),
        "ratios": list(parts.ratios),
        "roles": list(parts.roles),
        "folds": partition.folds.tolist(),
        "buffer": {str(k): rows.tolist() for k, rows in partition.buffer.items()},
        "inner": {str(k): write_partition(inner) for k, inner in partition.inner.items()},
    }


def read_partition(record: dict[str, Any], groups: list[str] | None = None) -> Partition:
    """A stored split. Its `groups` are stored beside it, since a front's splits share them."""
    return Partition(
        Parts(tuple(record["names"]), tuple(record["ratios"]), tuple(record["roles"])),
        np.array(record["folds"], GENE),
        {int(k): np.array(rows, int) for k, rows in record["buffer"].items()},
        {int(k): read_partition(inner) for k, inner in record["inner"].items()},
        None if groups is None else np.array(groups, object),
    )
