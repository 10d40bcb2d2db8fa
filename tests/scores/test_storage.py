"""However a prediction is stored, its score is the same or the run stops."""

import numpy as np
import pytest

import wdes_research as wdes
from tests.scores.scenes import (
    AFFINE,
    FOLDS,
    NAMES,
    iou,
    mean_iou,
    reoriented,
    save_volume,
    scene,
    spoilt,
)

CASES = NAMES[:6]
WITH_HEADERS = [".nii.gz", ".nrrd", ".ras.nrrd", ".mha"]
PATTERNS = ["{name}", "fold_{fold}/validation/{name}", "{name}/{name}_trans", "{fold}/{name}_pred"]


@pytest.mark.parametrize("seed", range(40))
def test_the_score_is_the_same_or_the_run_stops(tmp_path, seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, 6)
    shape = [(10, 10, 10), (10, 10, 6), (8, 10, 12)][rng.integers(3)]
    true_suffix = rng.choice(WITH_HEADERS)
    suffix = rng.choice([*WITH_HEADERS, ".npy", ".tif"])
    pattern = rng.choice(PATTERNS)
    orientation = rng.permutation(3), rng.choice([1, -1], 3)
    labels = np.arange(classes)
    numberings = [labels, labels, labels + 1, rng.permutation(classes), labels * 255 // labels[-1]]
    numbers = np.uint8(numberings[rng.integers(5)])
    has_true_header = rng.random() < 0.8  # or else that of its truth, though it has been turned

    truths = [scene([seed, n], shape, classes) for n in range(len(CASES))]
    predictions = [spoilt(truth, seed, share=rng.uniform(0, 0.5)) for truth in truths]
    for name, truth, prediction in zip(CASES, truths, predictions, strict=True):
        save_volume(tmp_path / f"d/{name}{true_suffix}", truth)
        voxels, affine = reoriented(numbers[prediction], *orientation)
        path = tmp_path / "p" / (pattern.format(name=name, fold=FOLDS[name]) + suffix)
        save_volume(path, voxels, affine if has_true_header else AFFINE)

    data = wdes.load(tmp_path / "d")
    split = {name: FOLDS[name] for name in CASES}
    expected = pytest.approx(mean_iou(truths, predictions, labels))
    says_where_it_lies = has_true_header and suffix in WITH_HEADERS
    try:
        assert iou(data, tmp_path / "p", split) == expected
    except wdes.WdesError:
        assert not (says_where_it_lies and np.array_equal(numbers, labels))
    if says_where_it_lies:
        stated = dict(zip(numbers.tolist(), labels.tolist(), strict=True))
        assert iou(data, tmp_path / "p", split, numbering=stated) == expected
