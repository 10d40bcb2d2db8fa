"""Each kind of evidence that a model is misread, on a case that no other kind catches."""

import numpy as np
import pandas as pd
import pytest

from wdes_research.scores.agreement import Overlap, better_turn


def overlap(matrix, images=10):
    """Of so many images that each have this confusion matrix."""
    pixels = np.broadcast_to(matrix, (images, *np.shape(matrix)))
    row, true, value = places = pixels.nonzero()
    cells = {"row": row, "true": true.astype(str), "value": value, "pixels": pixels[places]}
    return Overlap.of(pd.DataFrame(cells))


def numbering(*classes):
    return dict(enumerate(map(str, classes)))


def test_a_fit_is_cohens_kappa():
    # They agree in 70% of the pixels, and would in 50% by chance.
    assert overlap([[20, 5], [10, 15]]).fit(numbering(0, 1)) == pytest.approx(0.4)


def test_two_exchanged_classes_show_among_twenty_if_enough_images_hold_them():
    order = [1, 0, *range(2, 20)]
    matrix = (100 * np.eye(20) + 1)[:, order]
    assert overlap(matrix).better_numbering(numbering(*range(20)), []) == numbering(*order)
    assert overlap(matrix, images=2).better_numbering(numbering(*range(20)), []) is None


def test_a_weak_model_is_told_by_its_background():
    matrix = np.array([[9900, 20, 20], [25, 5, 0], [25, 0, 5]])
    assert overlap(matrix).better_numbering(numbering(0, 1, 2), []) is None
    assert overlap(matrix).better_numbering(numbering(1, 0, 2), []) == numbering(0, 1, 2)


def test_a_weak_model_is_told_by_a_shift():
    weak = overlap(np.eye(4) + 1)  # a kappa of 0.2
    right = numbering(0, 1, 2, 3)
    assert weak.better_numbering(numbering(1, 2, 3, 4), [right]) == right
    assert weak.better_numbering(numbering(1, 2, 3, 4), []) is None


def test_a_bad_model_that_suits_all_images_alike_when_it_is_flipped_is_not_misplaced():
    truths = np.zeros((8, 20, 20), int)
    truths[:, 2:8, 6:14] = 1
    predictions = np.roll(truths, 9, axis=1)
    assert better_turn(truths, predictions, {(20, 20)}, is_stated=True) is None
    assert better_turn(truths, predictions, {(20, 20)}, is_stated=False).flipped == (0,)
