"""A model's scores, from confusion matrices whose rows are the truth and columns the prediction."""

from typing import Any, NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array, as_array
from wdes_research.errors import WdesError, listing, whole_number

SCORES = {"accuracy": "Accuracy", "f1": "F1", "iou": "IoU"}
AVERAGES = ("pixels", "image")
ABSENT = ("predicted", "skip", "zero", "error")


def _labels(name: str, mask: Array, classes: int) -> Array:
    strange = (mask < 0) | (mask >= classes) | (mask % 1 != 0)
    if strange.any():
        remedy = "Pass void labels as ignore." if name == "truth" else "Give labels, not scores."
        if classes == 2 and np.isin(mask, (0, 255)).all():
            remedy = "If 255 is void, ignore it. If it is the object, give mask // 255."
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
    classes = whole_number("classes", classes, 1)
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


def class_mean(scores: Array) -> Array:
    """The mean over the last axis, of the classes that have a score."""
    scored = np.count_nonzero(~np.isnan(scores), axis=-1)
    return np.nansum(scores, axis=-1) / np.where(scored, scored, np.nan)


class Outcomes(NamedTuple):
    """Pixels by image and class: those predicted rightly, the true ones, and those predicted."""

    classes: list[Any]
    right: Array
    true: Array
    claimed: Array

    @classmethod
    def of(cls, matrices: Array, classes: Any = ()) -> "Outcomes":
        """From a stack of confusion matrices."""
        right = np.diagonal(matrices, axis1=-2, axis2=-1)
        return cls(list(classes), right, matrices.sum(axis=-1), matrices.sum(axis=-2))

    def only(self, kept: Array) -> "Outcomes":
        """Those of the classes in a boolean mask."""
        names = [name for name, is_kept in zip(self.classes, kept, strict=True) if is_kept]
        return Outcomes(names, self.right[:, kept], self.true[:, kept], self.claimed[:, kept])

    def fractions(
        self, score: str, average: str = "pixels", absent: str = "predicted"
    ) -> tuple[Array, Array]:
        """A score's numerators and denominators. Both add up over images."""
        both = self.true + self.claimed
        above = 2 * self.right if score == "f1" else self.right
        below = {"accuracy": self.true, "f1": both, "iou": both - self.right}[score]
        if average == "pixels":
            return above, below
        counts = (below if absent == "predicted" else self.true) > 0
        return above / np.where(counts, below, 1), counts.astype(float)


def influences(matrices: Array) -> dict[str, Array]:
    """By image, each macro score's derivative by that image's weight, times the images."""
    occurs, pulls = matrices.any(axis=(0, 2)), {}
    for name in SCORES:
        above, below = (part[:, occurs] for part in Outcomes.of(matrices).fractions(name))
        score = above.sum(axis=0) / below.sum(axis=0)
        pulls[name] = ((above - score * below) / below.mean(axis=0)).mean(axis=1)
    return pulls
