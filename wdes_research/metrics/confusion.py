"""A model's scores, from confusion matrices whose rows are the truth and columns the prediction."""

from typing import Any

import numpy as np

from wdes_research.errors import WdesError, listing, whole
from wdes_research.support.arrays import Array, as_array

SCORES = {"accuracy": "Accuracy", "f1": "F1", "iou": "IoU"}
ABSENT = ("skip", "zero", "error")


def _labels(name: str, mask: Array, classes: int) -> Array:
    strange = (mask < 0) | (mask >= classes) | (mask % 1 != 0)
    if strange.any():
        remedy = "Pass void labels as ignore." if name == "truth" else "Give labels, not scores."
        raise WdesError(
            f"The {name} holds {listing(np.unique(mask[strange]))}, but labels run from 0 to "
            f"{classes - 1}. {remedy}"
        )
    return mask.astype(np.int64)


def confusion_matrix(truth: Any, prediction: Any, classes: int, *, ignore: Any = None) -> Array:
    """Count pixels by true and predicted label.

    Parameters
    ----------
    truth : array or tensor
        The labels of one image or many, from 0 to `classes - 1`.
    prediction : array or tensor
        Labels of the same shape.
    classes : int
        The number of classes.
    ignore : int or list, optional
        True labels whose pixels are left out.

    Returns
    -------
    array
        Rows are the truth, and columns the prediction.

    Examples
    --------
    >>> wdes.confusion_matrix([0, 1, 1, 255], [0, 1, 0, 0], 2, ignore=255).tolist()
    [[1, 0], [1, 1]]
    """
    classes = whole("classes", classes, 1)
    truth, prediction = as_array(truth), as_array(prediction)
    if truth.shape != prediction.shape:
        raise WdesError(
            f"The truth has the shape {truth.shape} and the prediction {prediction.shape}. "
            "Give one predicted label per pixel."
        )
    kept = ~np.isin(truth, [] if ignore is None else ignore)
    rows = _labels("truth", truth[kept], classes)
    cells = rows * classes + _labels("prediction", prediction[kept], classes)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def _fractions(matrices: Array) -> dict[str, tuple[Array, Array]]:
    """Each score's numerator and denominator by class. Both add up over images."""
    right = np.diagonal(matrices, axis1=-2, axis2=-1)
    true, claimed = matrices.sum(axis=-1), matrices.sum(axis=-2)
    return {
        "accuracy": (right, true),
        "f1": (2 * right, true + claimed),
        "iou": (right, true + claimed - right),
    }


def class_scores(matrices: Array) -> dict[str, Array]:
    """Each score by class, for a stack of matrices. NaN where a class has no true pixel."""
    occurs = matrices.any(axis=-1)
    return {
        name: above / np.where(occurs, below, np.nan)
        for name, (above, below) in _fractions(matrices).items()
    }


def influences(matrices: Array) -> dict[str, Array]:
    """By image, each macro score's derivative by that image's weight, times the images."""
    occurs, found = matrices.any(axis=(0, 2)), {}
    for name, fraction in _fractions(matrices).items():
        above, below = (part[:, occurs] for part in fraction)
        score = above.sum(axis=0) / below.sum(axis=0)
        found[name] = ((above - score * below) / below.mean(axis=0)).mean(axis=1)
    return found
