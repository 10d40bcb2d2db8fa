"""How far a fixed model's IoU varies over the folds.

`totals` holds each class's rightly predicted pixels, and then each class's union.
"""

import numpy as np

from wdes_research._utils.arrays import Array


def of_mean(totals: Array, sizes: Array) -> float:
    """The sample standard deviation of the folds' mean IoU."""
    classes = totals.shape[1] // 2
    right = totals[:, :classes]
    union = totals[:, classes:]
    iou = right / np.maximum(union, 1e-9)
    means = iou.sum(axis=1) / np.maximum((union > 0).sum(axis=1), 1)
    return float(np.sqrt(((means - means.mean()) ** 2).sum() / (len(means) - 1)))


def of_classes(totals: Array, sizes: Array) -> float:
    """The distance of the folds' mean IoU, and of each class's, from the whole dataset's."""
    classes = totals.shape[1] // 2
    right = totals[:, :classes]
    union = totals[:, classes:]
    iou = right / np.maximum(union, 1e-9)
    is_scored = union > 0
    overall = right.sum(axis=0) / np.maximum(union.sum(axis=0), 1e-9)
    scored = max((union.sum(axis=0) > 0).sum(), 1)
    means = iou.sum(axis=1) / np.maximum(is_scored.sum(axis=1), 1)
    by_class = ((iou - overall) ** 2 * is_scored).sum() / scored**2
    return float(np.sqrt(by_class + ((means - overall.sum() / scored) ** 2).sum()))
