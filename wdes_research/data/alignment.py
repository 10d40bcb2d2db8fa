"""The one rule by which the rows of a pandas object are matched to a dataset's images."""

import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.tables import as_text
from wdes_research.errors import WdesError


def names_of(index: pd.Index, data: Dataset, what: str, partial: bool = False) -> list[str]:
    """The image that each row stands for. With `partial`, some images may have no row.

    A column of the frame that the dataset came from goes with that frame's rows. A named index,
    or one of text, holds ids. Unnamed whole numbers may be ids or row numbers: they are taken as
    whichever fits, and refused if both fit and disagree.
    """
    ids, labels, frame = list(data.ids), as_text(index, strip=False), data.origin.rows
    if labels == ids or (frame is not None and index.is_(frame)):
        return ids
    if index.name is not None or not pd.api.types.is_integer_dtype(index) or index.empty:
        return labels
    shared = len(set(labels).intersection(ids))
    readings = [labels] if (2 * shared >= len(labels) if partial else shared == len(ids)) else []
    if frame is not None and frame.is_unique and index.isin(frame).all():
        readings.append([ids[row] for row in frame.get_indexer(index)])
    in_range = index.min() >= 0 and index.max() < len(ids)
    if index.equals(pd.RangeIndex(len(ids))) or (in_range and frame is None and readings):
        readings.append([ids[row] for row in index])
    if any(reading != readings[0] for reading in readings):
        raise WdesError(
            f"The index of {what} may hold ids or row numbers, and the two pick different images. "
            "If it holds ids, name it: .rename_axis('id'). If its rows are in the order of the "
            "data, pass .set_axis(data.index)."
        )
    return readings[0] if readings else labels
