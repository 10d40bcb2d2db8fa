"""Checking that a user's confusion matrices are of the held-out masks, with the truth in rows."""

from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import OBJECTS_NOTE, Dataset
from wdes_research.errors import WdesError

UNLIKE = 0.1  # the share of pixels that may differ from the counts, as resizing makes some do
OWN_COUNTS = (
    "If they leave out a class, load the data with that as ignore. If they count other pixels, "
    "such as crops, give the counts of those as the data."
)


def _distance(true: Array, counts: Array) -> float:
    """The share of pixels by which two tables' class shares differ, on average over their rows."""

    def shares(table: Array) -> Array:
        return table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)

    return float(np.abs(shares(counts) - shares(true)).sum(axis=1).mean() / 2)


def check_truth(
    data: Dataset, matrices: Array, what: str, held: Any = slice(None), train: Any = None
) -> None:
    """Stop unless the rows of the matrices add up to about the counts of the images `held`.

    There is a matrix for each image, or one for all. `train` holds the round's other images.
    """
    # Counts of objects say nothing of pixels, and volumes weigh the images of a sum differently.
    are_volumes = any("counts are volumes" in note for note in data.notes)
    if OBJECTS_NOTE in data.notes or (are_volumes and matrices.ndim == 2):
        return
    counts = data.counts[held]
    trained = None
    if matrices.ndim == 2:
        matrices = matrices[None]
        counts = counts.sum(axis=0, keepdims=True)
        trained = None if train is None else data.counts[train].sum(axis=0, keepdims=True)
    true = matrices.sum(axis=2)
    predicted = matrices.sum(axis=1)
    if not true.any():
        raise WdesError(f"{what} hold no pixel. Check how they were counted.")
    if true.shape != counts.shape:  # either side may list classes that do not occur
        occurs = true.any(axis=0)
        true = true[:, occurs]
        predicted = predicted[:, occurs]
        counts = counts[:, counts.any(axis=0)]
        trained = None
    if true.shape != counts.shape:
        raise WdesError(
            f"{what} have true pixels of {true.shape[1]} classes, and the masks of "
            f"{counts.shape[1]}. Count every class, and load the data with ignore for what is void."
        )
    distance = _distance(true, counts)
    if distance > UNLIKE:
        raise WdesError(
            f"{what} differ from the dataset in {distance:.0%} of their true pixels. Check that "
            f"rows are the truth, and that images and classes are in the order of the data. "
            f"{OWN_COUNTS}"
        )
    # Resizing moves the counts a little, so only a much nearer fit is evidence. With few classes,
    # the shares of a whole fold may come near by chance, and only an exact fit is.
    nearer = 0.1 if counts.shape[1] > 3 or len(counts) > 3 else 1e-6
    much_nearer = nearer * (distance - 1e-9)
    if _distance(predicted, counts) < much_nearer:
        raise WdesError(
            f"{what} are transposed: their columns add up to the masks' counts, and their rows do "
            "not. Transpose them, so that rows are the truth."
        )
    # A fold and its training set are alike on purpose, so here too only an exact fit is evidence.
    if trained is not None and _distance(true, trained) < min(much_nearer, 1e-6):
        raise WdesError(
            f"{what} fit the training images. Score the held-out ones, its second argument."
        )
