"""A user's model as confusion matrices, and what those say about a split."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array, as_array
from wdes_research._utils.component import Component, Traits
from wdes_research.data.alignment import ids_of_index
from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.loader import as_dataset
from wdes_research.errors import WdesError, listing
from wdes_research.fitness import FITNESS, spread
from wdes_research.plugins import FORMS
from wdes_research.results.table import Table
from wdes_research.scores.confusion import Outcomes, influences
from wdes_research.scores.matrices import check_truth

# From a seed, training positions and held-out positions to the latter's confusion matrix.
Predictor: TypeAlias = Callable[[int, Array, Array], Array]


def _matrices(value: Any, what: str, images: int) -> Array:
    """One C x C matrix, or one for each of so many images."""
    try:
        matrices = np.array([as_array(item) for item in value], dtype=float)
    except (TypeError, ValueError):
        matrices = np.empty(0)
    if (
        matrices.ndim < 2
        or matrices.shape[-1] != matrices.shape[-2]
        or matrices.shape[:-2] not in ((), (images,))
    ):
        given = f"of shape {matrices.shape}" if matrices.size else type(value).__name__
        raise WdesError(
            f"{what} must be a C x C confusion matrix for each of the {images:,} images (a "
            f"function may return their sum), not {given}. Make them with confusion_matrix."
        )
    if not (np.isfinite(matrices) & (matrices >= 0)).all():
        raise WdesError(f"{what} must hold counts: finite, and not negative.")
    return matrices


def _in_order(data: Dataset, matrices: Mapping[Any, Any]) -> list[Any]:
    rows = find_rows(data, map(str, matrices))
    by_row = dict(zip(rows, matrices.values(), strict=True))
    lacking = [name for row, name in enumerate(data.ids) if row not in by_row]
    if lacking:
        raise WdesError(f"There is no confusion matrix for {listing(lacking)}. Give each one.")
    return [by_row[row] for row in range(len(data))]


def by_image(data: Dataset, model: Any) -> Array:
    if isinstance(model, pd.Series):
        model = model.set_axis(ids_of_index(model.index, data, "the matrices"))
    given = _in_order(data, dict(model)) if isinstance(model, Mapping | pd.Series) else model
    matrices = _matrices(given, "A fixed model", len(data))
    if matrices.ndim == 2:
        raise WdesError("One confusion matrix cannot be split. Give one for each image.")
    check_truth(data, matrices, "The confusion matrices")
    return matrices


def make_model(data: Dataset, model: Any) -> Predictor:
    """One form for a train-and-predict function, and for a fixed model's matrices."""
    if not callable(model):
        matrices = by_image(data, model)
        return lambda seed, train, held: matrices[held]

    def trained(seed: int, train: Array, held: Array) -> Array:
        wanted = {"seed": seed} if "seed" in inspect.signature(model).parameters else {}
        answer = model(train.copy(), held.copy(), **wanted)
        matrices = _matrices(answer, "The model's answer", len(held))
        check_truth(data, matrices, "The model's matrices", held, train)
        return matrices

    return trained


def make_summed_model(data: Dataset, model: Any) -> Predictor:
    """A model as `make_model` gives it, but with the held-out images' matrices summed."""
    answer = make_model(data, model)

    def summed(seed: int, train: Array, held: Array) -> Array:
        matrices = answer(seed, train, held)
        return matrices.sum(axis=0) if matrices.ndim == 3 else matrices

    return summed


def score_spread(matrices: Any, *, by_class: bool = False) -> Component:
    """Make a fitness of how far a fixed model's mean IoU varies over the folds.

    Parameters
    ----------
    matrices : array or dict
        A confusion matrix for each image, in the order of the data or by id.
    by_class : bool, default False
        Whether to steady each class's IoU too. That carries over better to other models.

    Returns
    -------
    fitness
        It is named `score_spread`, and serves wherever a fitness or a metric does.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> spread = wdes.score_spread(data.counts[:, :, None] * np.eye(3))  # of a faultless model
    >>> wdes.split(data, 2, method="random", metrics=[spread]).metrics["score_spread"]
    0.0
    """

    def features(problem: Any) -> Array:
        outcomes = Outcomes.of(by_image(problem.data, matrices))
        return np.hstack(outcomes.fractions("iou"))

    traits = Traits(on="totals", arguments=FORMS["totals"], features=features)
    function = spread.of_classes if by_class else spread.of_mean
    return Component(FITNESS.kind, "score_spread", function, traits=traits)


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
    stack = by_image(dataset, matrices)
    if not stack.any():
        raise WdesError("The confusion matrices hold no pixel. Check how they were counted.")
    return Table(influences(stack), index=dataset.index)
