"""Splitters for scikit-learn."""

import math
import numbers
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.loader import as_dataset
from wdes_research.data.memory import from_masks
from wdes_research.data.tables import as_text
from wdes_research.errors import WdesError, number, require, whole_number
from wdes_research.splitting import split

try:
    from sklearn.model_selection import BaseCrossValidator
except ImportError:  # The package's names can still be listed. Using one asks for the extra.
    BaseCrossValidator = object


def _length(samples: Any) -> int:
    return samples.shape[0] if hasattr(samples, "shape") else len(samples)


def _dataset(labels: Any, samples: Any) -> Dataset:
    """Counts or masks as a dataset with a row for each sample."""
    if isinstance(labels, Dataset | str | os.PathLike):
        data = as_dataset(labels)
    else:
        if labels is None or hasattr(labels, "shape"):
            rank = len(getattr(labels, "shape", ()))
        else:
            rank = 1 + np.ndim(labels[0])
        if rank < 2:
            raise WdesError(
                "Stratifying needs each image's pixel counts or its mask, and y holds neither. "
                "Pass counts=, as a dataset or an N x C table."
            )
        data = as_dataset(labels) if rank == 2 else from_masks(labels)
    if samples is not None and _length(samples) != len(data):
        raise WdesError(
            f"There are {_length(samples):,} samples, but counts for {len(data):,} images. Give "
            "counts for the same images in the same order."
        )
    return data


def _seed(random_state: Any) -> int | None:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if random_state is None:
        return None
    return whole_number("random_state", random_state, 0, most=None)


def _by_position(groups: Any, data: Dataset) -> Any:
    """scikit-learn lines its arrays up by position, so an index that says otherwise is refused."""
    if isinstance(groups, pd.Series):
        names = as_text(groups.index)
        ids = list(data.ids)
        holds_ids = groups.index.name is not None or groups.index.dtype.kind not in "iu"
        if holds_ids and names != ids and set(names) == set(ids):
            raise WdesError(
                "groups is indexed by id, in another order than the counts, but goes with them by "
                "position. Pass groups.loc[data.index], or an array."
            )
    return groups if groups is None or isinstance(groups, str) else np.asarray(groups)


def _part_sizes(images: int, train_size: Any, test_size: Any) -> dict[str, int]:
    """The sizes as scikit-learn rounds them. Images in neither part form a third, `rest`."""

    def size(name: str, value: Any, rounding: Callable[[float], int], nudge: float) -> int:
        if isinstance(value, numbers.Integral):
            return int(value)
        # The nudge keeps a product such as 0.07 * 100 from being rounded to the wrong side.
        return rounding(number(name, value, 0, 1) * images + nudge)

    if test_size is None and train_size is None:
        test_size = 0.25
    train = None if train_size is None else size("train_size", train_size, math.floor, 1e-9)
    if test_size is None:
        test = images - (train or 0)
    else:
        test = size("test_size", test_size, math.ceil, -1e-9)
    if train is None:
        train = images - test
    if min(train, test) < 1 or train + test > images:
        raise WdesError(
            f"train_size={train_size!r} and test_size={test_size!r} leave a part of the "
            f"{images:,} images empty, or ask for more than there are."
        )
    sizes = {"train": train, "test": test, "rest": images - train - test}
    return {name: size for name, size in sizes.items() if size}


class SegmentationKFold(BaseCrossValidator):
    """A scikit-learn splitter with stratified folds. It keeps groups whole.

    Parameters
    ----------
    n_splits : int, default 5
        The number of folds.
    counts : Dataset, table or masks, optional
        The labels, in the order of X. Without it, `y` must be one of these.
    n_repeats : int, default 1
        The number of different splits.
    random_state : int or RandomState, optional
        The seed.
    method : str, function or class, default "memetic"
        The way of splitting. `wdes list` shows the names.
    fitness : str, dict, list or function, optional
        What to minimise: one fitness, a dict of weights for a sum, or a list of objectives. By
        default it is the method's own.
    effort : float, default 1.0
        Scales the budget of the search.
    options : dict, optional
        Further keywords of `split`, such as `pin` or `sequence`.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> folds = wdes.SegmentationKFold(4, counts=data, random_state=0, effort=0.01)
    >>> [len(held) for _, held in folds.split(np.zeros(40))]
    [10, 10, 10, 10]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 5,
        *,
        counts: Any = None,
        n_repeats: int = 1,
        random_state: Any = None,
        method: Any = "memetic",
        fitness: Any = None,
        effort: float = 1.0,
        options: dict[str, Any] | None = None,
    ) -> None:
        require("sklearn", "sklearn", "SegmentationKFold")
        whole_number("n_splits", n_splits, 2)
        whole_number("n_repeats", n_repeats, 1)
        self.n_splits = n_splits
        self.counts = counts
        self.n_repeats = n_repeats
        self.random_state = random_state
        self.method = method
        self.fitness = fitness
        self.effort = effort
        self.options = options

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the rounds.

        Parameters
        ----------
        X : array, optional
            Not used.
        y : array, optional
            Not used.
        groups : array, optional
            Not used.

        Returns
        -------
        int
            The folds times the repeats.
        """
        return self.n_splits * self.n_repeats

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Go through the folds.

        Parameters
        ----------
        X : array
            The samples. Only their number is used.
        y : table or masks, optional
            The labels, if `counts` was not given.
        groups : array, optional
            Each sample's group.

        Yields
        ------
        (array, array)
            The training and test positions.
        """
        if self.counts is not None:
            labels = self.counts
        elif y is not None:
            labels = y
        else:
            labels = X
        if labels is X and not isinstance(X, Dataset):
            labels = None  # features that happen to be whole numbers are no pixel counts
        data = _dataset(labels, X)
        options = dict(self.options or {})
        if groups is not None:
            options["groups"] = _by_position(groups, data)
        result = split(
            data,
            self.n_splits,
            method=self.method,
            fitness=self.fitness,
            effort=self.effort,
            seed=_seed(self.random_state),
            repeats=self.n_repeats,
            **options,
        )
        if result.stopped == "interrupted":
            raise KeyboardInterrupt  # the user means to stop the fitting, not only the search
        for repeat in result.repeats:
            yield from repeat.splits()


def train_test_split(
    *arrays: Any,
    counts: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    shuffle: bool = True,
    groups: Any = None,
    random_state: Any = None,
    **options: Any,
) -> list[Any]:
    """Split arrays as scikit-learn's function does, but stratified by pixel counts.

    Parameters
    ----------
    *arrays
        Sequences with an item for each image.
    counts : Dataset, table or masks
        The labels, in the same order.
    test_size : float or int, optional
        A share or a number of images. By default it is the rest beside `train_size`, or else a
        quarter.
    train_size : float or int, optional
        The same for training. By default it is the rest.
    shuffle : bool, default True
        False is refused, since a stratified split must choose its images.
    groups : array, optional
        Each image's group.
    random_state : int or RandomState, optional
        The seed.
    **options
        Further keywords of `split`.

    Returns
    -------
    list
        The training and the test part of each array.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> train, test = wdes.train_test_split(data.ids, counts=data, random_state=0, effort=0.01)
    >>> len(train), len(test)
    (30, 10)
    """
    require("sklearn", "sklearn", "train_test_split")
    from sklearn.utils import _safe_indexing as take  # documented, despite its name

    if not arrays or len(set(map(_length, arrays))) > 1:
        raise WdesError("Give one or more arrays of the same length to split.")
    data = _dataset(counts, arrays[0])
    if not shuffle:
        raise WdesError("A stratified split cannot keep the order. Leave out shuffle=False.")
    ratios = _part_sizes(len(data), train_size, test_size)
    seed = _seed(random_state)
    result = split(data, ratios=ratios, groups=_by_position(groups, data), seed=seed, **options)
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    # The images in the buffer are left out of training.
    train = np.intersect1d(result.indices("train"), result.partition.training())
    return [take(array, rows) for array in arrays for rows in (train, result.indices("test"))]
