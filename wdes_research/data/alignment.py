"""The one rule by which the rows of a pandas object are matched to a dataset's images."""

import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.tables import as_text
from wdes_research.errors import WdesError


def ids_of_index(index: pd.Index, data: Dataset, what: str, partial: bool = False) -> list[str]:
    """The image that each row stands for. With `partial`, some images may have no row.

    A column of the frame that the dataset came from goes with that frame's rows. A named index,
    or one of text, holds ids. Unnamed whole numbers may be ids or row numbers: they are taken as
    whichever fits, and refused if both fit and disagree.
    """
    ids = list(data.ids)
    labels = as_text(index, strip=False)
    source_index = data.origin.rows
    if labels == ids or (source_index is not None and index.is_(source_index)):
        return ids
    if index.name is not None or not pd.api.types.is_integer_dtype(index) or index.empty:
        return labels
    # The numbers may be ids, labels of the source frame's rows, or positions.
    candidates = []
    shared = len(set(labels).intersection(ids))
    may_be_ids = 2 * shared >= len(labels) if partial else shared == len(ids)
    if may_be_ids:
        candidates.append(labels)
    if source_index is not None and source_index.is_unique and index.isin(source_index).all():
        candidates.append([ids[row] for row in source_index.get_indexer(index)])
    in_range = index.min() >= 0 and index.max() < len(ids)
    if index.equals(pd.RangeIndex(len(ids))) or (in_range and source_index is None and candidates):
        candidates.append([ids[row] for row in index])
    if any(candidate != candidates[0] for candidate in candidates):
        raise WdesError(
            f"The index of {what} may hold ids or row numbers, and the two pick different images. "
            "If it holds ids, name it: .rename_axis('id'). If its rows are in the order of the "
            "data, pass .set_axis(data.index)."
        )
    return candidates[0] if candidates else labels
