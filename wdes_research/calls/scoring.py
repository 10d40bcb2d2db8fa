"""`score_folds` and `image_influence`: what a user's model says about a split."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wdes_research.data.alignment import names_of
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.loading import as_dataset
from wdes_research.data.splits.placing import partition_of
from wdes_research.errors import WdesError, listing, unknown, warn, whole
from wdes_research.metrics.confusion import ABSENT, class_scores, influences
from wdes_research.partition.rounds import Partition
from wdes_research.results.scores import FoldScores
from wdes_research.results.table import Table
from wdes_research.support.arrays import Array, as_array

# From a seed, training positions and held-out positions to the latter's confusion matrix.
Judge: TypeAlias = Callable[[int, Array, Array], Array]
UNLIKE = 0.1  # the share of pixels that may differ from the counts, as resizing makes some do


def _matrices(value: Any, what: str, images: int) -> Array:
    """One C x C matrix, or one for each of so many images."""
    try:
        found = np.array([as_array(item) for item in value], dtype=float)
    except (TypeError, ValueError):
        found = np.empty(0)
    if (
        found.ndim < 2
        or found.shape[-1] != found.shape[-2]
        or found.shape[:-2] not in ((), (images,))
    ):
        raise WdesError(
            f"{what} must be a C x C confusion matrix for each of the {images:,} images (a "
            "function may return their sum), not "
            f"{f'of shape {found.shape}' if found.size else type(value).__name__}. Make them with "
            "confusion_matrix."
        )
    if not (np.isfinite(found) & (found >= 0)).all():
        raise WdesError(f"{what} must hold counts: finite, and not negative.")
    return found


def _apart(true: Array, counts: Array) -> float:
    """The share of pixels by which two tables' class shares differ, on average over their rows."""
    ours, theirs = (t / np.maximum(t.sum(axis=1, keepdims=True), 1e-300) for t in (counts, true))
    return float(np.abs(ours - theirs).sum(axis=1).mean() / 2)


def _check_truth(true: Array, counts: Array, what: str, trained: Array | None = None) -> None:
    """Row sums are the masks' counts, so matrices of other images, or transposed ones, show."""
    nearer = 0.1 if counts.shape[1] > 3 else 1e-6  # few classes' shares may agree by chance
    if true.shape != counts.shape:  # one side may list classes that do not occur
        true, counts, trained = true[:, true.any(axis=0)], counts[:, counts.any(axis=0)], None
    if true.shape != counts.shape:
        warn(
            f"{what} have true pixels of {true.shape[1]} classes, and the masks of "
            f"{counts.shape[1]}. Check that they count every class, and leave void out."
        )
    elif (apart := _apart(true, counts)) > UNLIKE:
        warn(
            f"{what} differ from the dataset in {apart:.0%} of their true pixels. Check that rows "
            "are the truth, and that images and classes are in the order of the data."
        )
    elif trained is not None and _apart(true, trained) < nearer * (apart - 1e-9):
        warn(f"{what} fit the training images. Score the held-out ones, its second argument.")


def _in_order(data: Dataset, matrices: Mapping[Any, Any]) -> list[Any]:
    rows = find_rows(data, map(str, matrices))
    by_row = dict(zip(rows, matrices.values(), strict=True))
    if lacking := [name for row, name in enumerate(data.ids) if row not in by_row]:
        raise WdesError(f"There is no confusion matrix for {listing(lacking)}. Give each one.")
    return [by_row[row] for row in range(len(data))]


def _by_image(data: Dataset, model: Any) -> Array:
    if isinstance(model, pd.Series):
        model = model.set_axis(names_of(model.index, data, "the matrices"))
    given = _in_order(data, dict(model)) if isinstance(model, Mapping | pd.Series) else model
    matrices = _matrices(given, "A fixed model", len(data))
    if matrices.ndim == 2:
        raise WdesError("One confusion matrix cannot be split. Give one for each image.")
    _check_truth(matrices.sum(axis=2), data.counts, "The confusion matrices")
    return matrices


def make_judge(data: Dataset, model: Any) -> Judge:
    """One form for a train-and-predict function, and for a fixed model's matrices."""
    if callable(model):

        def trained(seed: int, train: Array, held: Array) -> Array:
            wanted = {"seed": seed} if "seed" in inspect.signature(model).parameters else {}
            answer = model(train.copy(), held.copy(), **wanted)
            found = _matrices(answer, "The model's answer", len(held))
            what = "The model's matrices"
            if found.ndim == 3:
                _check_truth(found.sum(axis=2), data.counts[held], what)
                return found.sum(axis=0)
            counts, seen = (data.counts[rows].sum(axis=0)[None] for rows in (held, train))
            _check_truth(found.sum(axis=1)[None], counts, what, seen)
            return found

        return trained
    matrices = _by_image(data, model)
    return lambda seed, train, held: matrices[held].sum(axis=0)


def check_absent(absent: str) -> None:
    """Refuse an unknown rule before any training."""
    if absent not in ABSENT:
        raise unknown("rule for absent classes", absent, ABSENT)


def _class_names(data: Dataset, occurs: Array) -> Array:
    names = np.array(data.classes, dtype=object)
    return names[occurs] if len(names) == len(occurs) else np.flatnonzero(occurs)


def judge_split(
    data: Dataset, partition: Partition, judge: Judge, absent: str, seed: int
) -> FoldScores:
    """Score each held-out fold."""
    names = partition.parts.names
    rounds = {names[k]: judge(seed, train, held) for k, train, held in partition.rounds()}
    if len({matrix.shape for matrix in rounds.values()}) > 1:
        raise WdesError("The model's matrices differ in size between folds. Count every class.")
    matrices, index = np.array(list(rounds.values())), pd.Index(list(rounds), name="fold")
    occurs = matrices.sum(axis=(0, 2)) > 0
    for name in index[~matrices.any(axis=(1, 2))]:
        raise WdesError(f"Fold {name} has no pixel to score. Check its masks and its matrices.")
    classes = _class_names(data, occurs)
    scores = {k: Table(v[:, occurs], index, classes) for k, v in class_scores(matrices).items()}
    lacks = scores["iou"].isna()
    if absent == "error" and lacks.any(axis=None):
        fold = lacks.any(axis=1).idxmax()
        raise WdesError(
            f"Fold {fold} has no pixel of {listing(lacks.columns[lacks.loc[fold]])}. Use fewer "
            "folds, or absent='skip' or 'zero'."
        )
    means = {k: (v.fillna(0) if absent == "zero" else v).mean(axis=1) for k, v in scores.items()}
    return FoldScores(Table({**means, "absent": lacks.sum(axis=1)}), scores["iou"], absent)


def score_folds(
    data: Any, split: Any, model: Any, *, absent: str = "skip", seed: int | None = None
) -> FoldScores:
    """Score a model on each fold of any split.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    split : path, dict, Series, sequence or Result
        A split: ours, a trainer's files, or a fold for each image.
    model : function or array
        `model(train, held)` trains on the first positions, and returns the confusion matrix of the
        second or one for each image. If it has a parameter `seed`, it gets one. Or give a fixed
        model's matrices, one for each image.
    absent : "skip", "zero" or "error", default "skip"
        What a class counts for in a fold that lacks it.
    seed : int, optional
        What the model gets. By default it is the seed of a `Result`, or else 0.

    Returns
    -------
    FoldScores
        Macro accuracy, F1 and IoU by fold.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> wdes.score_folds(data, np.arange(40) % 2, matrices).folds["iou"].tolist()
    [1.0, 1.0]
    """
    check_absent(absent)
    seed = whole("seed", getattr(split, "seed", 0) if seed is None else seed, 0, most=None)
    dataset = as_dataset(data)
    partition = partition_of(dataset, split, "scored")
    if len(partition.parts.names) < 2:
        raise WdesError("The split has one part, so nothing is held out. Give one with several.")
    return judge_split(dataset, partition, make_judge(dataset, model), absent, seed)


def image_influence(data: Any, matrices: Any) -> Table:
    """Say how each image pulls a fixed model's macro accuracy, F1 and IoU.

    To first order, a fold's score is the whole dataset's plus the mean influence of its images. So
    `split(data, metadata=influence, balance="iou")` steadies the scores of similar models.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    matrices : array or dict
        A confusion matrix for each image, in the order of `data` or by id.

    Returns
    -------
    DataFrame
        A row for each image, and a column for each score.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> wdes.image_influence(data, matrices).shape
    (40, 3)
    """
    dataset = as_dataset(data)
    found = _by_image(dataset, matrices)
    if not found.any():
        raise WdesError("The confusion matrices hold no pixel. Check how they were counted.")
    return Table(influences(found), index=dataset.index)
