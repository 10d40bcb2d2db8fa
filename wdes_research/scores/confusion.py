"""A model's scores, from confusion matrices whose rows are the truth and columns the prediction."""

from typing import Any, NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array, as_array
from wdes_research.errors import WdesError, listing, whole_number

SCORES = {"accuracy": "Accuracy", "f1": "F1", "iou": "IoU"}
AVERAGES = ("pixels", "image")
ABSENT = ("predicted", "skip", "zero", "error")


def _labels(name: str, mask: Array, classes: int) -> Array:
    is_no_label = (mask < 0) | (mask >= classes) | (mask % 1 != 0)
    if is_no_label.any():
        remedy = "Pass void labels as ignore." if name == "truth" else "Give labels, not scores."
        if classes == 2 and np.isin(mask, (0, 255)).all():
            remedy = "If 255 is void, ignore it. If it is the object, give mask // 255."
        raise WdesError(
            f"The {name} holds {listing(np.unique(mask[is_no_label]))}, but labels run from 0 "
            f"to {classes - 1}. {remedy}"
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
    classes = whole_number("classes", classes, 1)
    truth = as_array(truth)
    prediction = as_array(prediction)
    if truth.shape != prediction.shape:
        raise WdesError(
            f"The truth has the shape {truth.shape} and the prediction {prediction.shape}. "
            "Give one predicted label per pixel."
        )
    is_kept = ~np.isin(truth, [] if ignore is None else ignore)
    rows = _labels("truth", truth[is_kept], classes)
    columns = _labels("prediction", prediction[is_kept], classes)
    return np.bincount(rows * classes + columns, minlength=classes**2).reshape(classes, classes)


def class_mean(scores: Array) -> Array:
    """The mean over the last axis, of the classes that have a score."""
    scored = np.count_nonzero(~np.isnan(scores), axis=-1)
    return np.nansum(scores, axis=-1) / np.where(scored, scored, np.nan)


class Outcomes(NamedTuple):
    """Pixels by image and class: those predicted rightly, the true ones, and those predicted."""

    classes: list[Any]
    right: Array
    true: Array
    predicted: Array

    @classmethod
    def of(cls, matrices: Array, classes: Any = ()) -> "Outcomes":
        """From a stack of confusion matrices."""
        right = np.diagonal(matrices, axis1=-2, axis2=-1)
        return cls(list(classes), right, matrices.sum(axis=-1), matrices.sum(axis=-2))

    def only(self, kept: Array) -> "Outcomes":
        """Those of the classes in a boolean mask."""
        names = [name for name, is_kept in zip(self.classes, kept, strict=True) if is_kept]
        return Outcomes(names, self.right[:, kept], self.true[:, kept], self.predicted[:, kept])

    def of_classes(self, classes: list[Any]) -> "Outcomes":
        """The same with a column for each of `classes`, which include its own."""
        places = [classes.index(name) for name in self.classes]
        tables = np.zeros((3, len(self.true), len(classes)))
        tables[:, :, places] = self.right, self.true, self.predicted
        return Outcomes(classes, *tables)

    def fractions(
        self, score: str, average: str = "pixels", absent: str = "predicted"
    ) -> tuple[Array, Array]:
        """A score's numerators and denominators. Both add up over images."""
        both = self.true + self.predicted
        numerators = 2 * self.right if score == "f1" else self.right
        denominators = {"accuracy": self.true, "f1": both, "iou": both - self.right}[score]
        if average == "pixels":
            return numerators, denominators
        # An image adds its score to the numerator, and 1 to the denominator if it counts.
        scores = numerators / np.where(denominators > 0, denominators, 1)
        if absent == "zero":
            counts = np.ones(scores.shape, bool)
        else:
            counts = (denominators if absent == "predicted" else self.true) > 0
        return scores, counts.astype(float)


def influences(matrices: Array) -> dict[str, Array]:
    """By image, each macro score's derivative by that image's weight, times the images."""
    occurs = matrices.any(axis=(0, 2))
    outcomes = Outcomes.of(matrices)
    slopes = {}
    for name in SCORES:
        numerators, denominators = (part[:, occurs] for part in outcomes.fractions(name))
        score = numerators.sum(axis=0) / denominators.sum(axis=0)
        by_class = (numerators - score * denominators) / denominators.mean(axis=0)
        slopes[name] = by_class.mean(axis=1)
    return slopes
