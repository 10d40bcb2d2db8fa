"""Which pixels are scored, and for which classes, follows from the truth and the options."""

import numpy as np
import pytest

import wdes_research as wdes
from tests.samples import write
from tests.scores.scenes import FOLDS, iou, mean_iou, save_masks, scene, score, spoilt

TRUTHS = [scene(n) for n in range(12)]
PREDICTIONS = [spoilt(truth, n) for n, truth in enumerate(TRUTHS)]


@pytest.mark.parametrize("says_it", [True, False])
@pytest.mark.parametrize(
    ("classes", "ignore", "scored", "void"),
    [
        (None, 0, [1, 2, 3], []),
        (None, 3, [0, 1, 2], [3]),
        (None, "0,3", [1, 2], [3]),
        ("bg,a,b", "0,3", [1, 2], [3]),  # label 3 has no name, so counting must ignore it too
        ("Unlabeled,a,b,c", 0, [1, 2, 3], [0]),
        ("edge,background,b,c", "edge", [1, 2, 3], [0]),
        ("edge,background,b,c", "background", [0, 2, 3], []),
    ],
)
def test_the_background_only_leaves_the_means_and_any_other_class_is_void(
    tmp_path, classes, ignore, scored, void, says_it
):
    predictions = [np.where(np.isin(mask, scored) | says_it, mask, 2) for mask in PREDICTIONS]
    root = save_masks(tmp_path / "d", TRUTHS)
    options = {"ignore": ignore, "classes": classes and classes.split(",")}
    expected = pytest.approx(mean_iou(TRUTHS, predictions, scored, void))
    assert iou(root, save_masks(tmp_path / "p", predictions), **options) == expected
    if classes != "bg,a,b":
        pairs = zip(TRUTHS, predictions, strict=True)
        assert iou(root, [wdes.confusion_matrix(*pair, 4) for pair in pairs], **options) == expected


def test_models_are_compared_though_one_predicts_a_class_that_no_mask_holds(tmp_path):
    data = wdes.load(save_masks(tmp_path / "d", TRUTHS), classes=list("abcde"))
    strays = [np.where(np.eye(24), 4, mask) for mask in PREDICTIONS]
    models = {"a": save_masks(tmp_path / "a", PREDICTIONS), "b": save_masks(tmp_path / "b", strays)}
    expected = mean_iou(TRUTHS, strays, range(5)) - mean_iou(TRUTHS, PREDICTIONS, range(4))
    assert wdes.compare_models(data, FOLDS, models)["difference"][0] == pytest.approx(expected)


def test_every_pixel_that_was_counted_in_a_lossy_truth_is_scored(tmp_path):
    colours = np.uint8([[0, 0, 0], [250, 20, 20], [20, 250, 20], [20, 20, 250]])
    truths = [colours[truth.repeat(9, 0).repeat(9, 1)] for truth in TRUTHS]
    write(tmp_path / "d/classes.txt", "0 0 0 a\n250 20 20 b\n20 250 20 c\n20 20 250 d")
    data = wdes.load(save_masks(tmp_path / "d", truths, "{name}.jpg"))
    scores = score(data, save_masks(tmp_path / "p", [np.zeros((216, 216), np.uint8)] * 12))
    assert scores.outcomes.true.sum(axis=0).tolist() == data.counts.sum(axis=0).tolist()


def test_a_dataset_that_counts_objects_is_scored_by_its_pixels(tmp_path):
    data = wdes.load(save_masks(tmp_path / "d", TRUTHS), measure="objects")
    folder = save_masks(tmp_path / "p", PREDICTIONS)
    for ignore, scored in ((None, range(4)), (0, range(1, 4))):
        expected = mean_iou(TRUTHS, PREDICTIONS, scored)
        assert iou(data, folder, ignore=ignore) == pytest.approx(expected)


def test_a_truth_that_has_changed_since_it_was_counted_is_refused(tmp_path):
    data = wdes.load(save_masks(tmp_path / "d", TRUTHS))
    save_masks(tmp_path / "d", [TRUTHS[0] + 4])
    with pytest.raises(wdes.WdesError, match="has changed"):
        score(data, save_masks(tmp_path / "p", PREDICTIONS))


def test_nnunets_regions_are_scored_as_regions(tmp_path):
    regions = {"whole": [1, 2, 4], "core": [2, 4], "rim": 4}  # no mask holds 4
    write(tmp_path / "d/dataset.json", {"labels": {"background": 0, **regions, "ignore": 5}})
    truths = np.uint8([0, 1, 2, 5])[np.array(TRUTHS)]
    predictions = np.uint8([0, 1, 2, 4])[np.array(PREDICTIONS)]
    data = wdes.load(save_masks(tmp_path / "d", truths, "labelsTr/{name}.png"))
    folder = save_masks(tmp_path / "p", predictions)
    expected = {
        name: mean_iou(
            np.where(truths == 5, 5, np.isin(truths, labels)), np.isin(predictions, labels), [1], 5
        )
        for name, labels in regions.items()
    }
    for ignore in (0, "background"):
        assert score(data, folder, ignore=ignore).by_class()["iou"].to_dict() == expected
    assert list(score(data, folder, ignore="rim").by_class().index) == [
        "background",
        "whole",
        "core",
    ]
