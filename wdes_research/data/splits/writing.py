"""Writing a split as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wdes_research.data.exact import write_table
from wdes_research.data.splits.reading import would_be_misread
from wdes_research.partition.rounds import Partition
from wdes_research.support.files import PathLike


def write_split(path: PathLike, ids: Sequence[str], partition: Partition) -> None:
    """Write `id,fold`."""
    names = list(map(str, partition.parts.names))
    columns = {"id": list(ids), "fold": np.array(names, dtype=object)[partition.folds]}
    write_table(path, pd.DataFrame(columns, dtype=object), would_be_misread(names))
