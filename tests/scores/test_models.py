import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn import metrics

import wdes_research as wdes
from tests import plain
from tests.samples import confusions


def pixels(seed, images=12, classes=4):
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, (images, 5, 6), p=rng.dirichlet(np.full(classes, 0.3)))
    truth[0, 0, :classes] = range(classes)
    return truth, np.where(rng.random(truth.shape) < 0.6, truth, rng.integers(classes, size=(5, 6)))


@given(plain.seeds)
@pytest.mark.parametrize("absent", ["skip", "zero"])
def test_scores_are_those_of_scikit_learn(absent, seed):
    truth, guess = pixels(seed)
    folds = np.arange(12) % 3
    matrices = [wdes.confusion_matrix(t, g, 4) for t, g in zip(truth, guess, strict=True)]
    found = wdes.score_folds(wdes.from_masks(truth), folds, matrices, absent=absent)
    theirs = {
        "accuracy": metrics.recall_score,
        "f1": metrics.f1_score,
        "iou": metrics.jaccard_score,
    }
    for name, score in theirs.items():
        expected = []
        for t, g in ((truth[folds == k].ravel(), guess[folds == k].ravel()) for k in range(3)):
            labels = np.unique(t) if absent == "skip" else range(4)
            expected.append(score(t, g, labels=labels, average="macro", zero_division=0))
        assert found.folds[name].tolist() == pytest.approx(expected)
        assert found.std[name] == pytest.approx(np.std(expected, ddof=1))
        assert found.mean[name] == pytest.approx(np.mean(expected))
    assert found.folds["absent"].tolist() == [
        4 - len(np.unique(truth[folds == k])) for k in range(3)
    ]


def test_every_form_of_a_model_agrees(data):
    matrices, result = confusions(data), wdes.split(data, 3, method="random", seed=0)
    forms = [
        dict(zip(data.ids[::-1], matrices[::-1], strict=True)),
        pd.Series(list(matrices), data.ids),
        lambda train, held: matrices[held],
        lambda train, held: matrices[held].sum(axis=0),
    ]
    expected = wdes.score_folds(data, result, matrices).folds
    for form in forms:
        assert wdes.score_folds(data, result.assignment[::-1], form).folds.equals(expected)


@pytest.mark.parametrize(
    ("parts", "held"),
    [
        ({"folds": 3, "test": 0.2}, [0, 1, 2]),
        ({"ratios": {"train": 3, "val": 1, "test": 1}}, ["val", "test"]),
    ],
)
def test_a_model_never_trains_on_held_out_or_test_images(data, parts, held):
    result, calls = wdes.split(data, method="random", seed=0, **parts), []

    def model(train, unseen):
        calls.append((set(train), set(unseen)))
        return confusions(data)[unseen]

    assert wdes.score_folds(data, result, model).folds.index.tolist() == held
    for (train, unseen), name in zip(calls, held, strict=True):
        assert unseen == set(result.indices(name))
        assert train.isdisjoint(unseen | set(result.indices("test")))
        assert len(train) in (32, 36)


def test_an_absent_class_is_named():
    data = wdes.from_counts(pd.DataFrame({"road": [5, 5, 5, 5], "<b>": [3, 0, 0, 0]}))
    found = wdes.score_folds(data, [0, 0, 1, 1], confusions(data))
    assert "That applies to class <b>." in " ".join(repr(found).split())
    assert "<b>" not in found._repr_html_()
    assert found.classes["<b>"][1] == 0  # it is predicted there
    skipped = wdes.score_folds(data, [0, 0, 1, 1], confusions(data), absent="skip")
    assert skipped.classes["<b>"].isna().tolist() == [False, True]
    with pytest.raises(wdes.WdesError, match="Fold 1 has no pixel of <b>"):
        wdes.score_folds(data, [0, 0, 1, 1], confusions(data), absent="error")


@pytest.mark.parametrize("mix_up", [lambda m: m[::-1], lambda m: m.transpose(0, 2, 1)])
def test_matrices_that_do_not_fit_the_masks_are_refused(data, mix_up):
    with pytest.raises(wdes.WdesError, match="in the order of the data"):
        wdes.score_folds(data, np.arange(60) % 3, mix_up(confusions(data)))


@pytest.mark.parametrize("wrong", [0.01, 0.15])
def test_a_good_models_matrices_are_refused_if_they_are_transposed(data, wrong):
    matrices = data.counts[:, :, None] * ((1 - wrong) * np.eye(5) + wrong * np.eye(5)[0])
    folds = np.arange(60) % 3
    assert wdes.score_folds(data, folds, matrices).overall["accuracy"] > 0.85
    for turned in (matrices.transpose(0, 2, 1), lambda train, held: matrices[held].sum(0).T):
        with pytest.raises(wdes.WdesError, match="rows are the truth"):
            wdes.score_folds(data, folds, turned)


def test_the_rule_for_absent_classes_holds_for_images_too():
    truths = [[0, 1, 2], [0, 1, 1]] * 2
    matrices = np.array([wdes.confusion_matrix(truth, truth, 3) for truth in truths])

    def scores(absent):
        counts = matrices.sum(axis=2)
        return wdes.score_folds(counts, [0, 0, 1, 1], matrices, average="image", absent=absent)

    assert scores("skip").overall["iou"] == 1
    assert scores("zero").by_class()["iou"].tolist() == [1, 1, 0.5]
    assert scores("zero").images["iou"].tolist() == pytest.approx([1, 2 / 3] * 2)
    with pytest.raises(wdes.WdesError, match="Image 1 has no pixel of 2"):
        scores("error")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m[1:], "each of the 60 images"),
        (lambda m: m[:, 1:], "shape"),
        (lambda m: m[0], "cannot be split"),
        (lambda m: -m, "not negative"),
        (lambda m: m * np.nan, "finite"),
        (lambda m: m * 0, "no pixel"),
        (lambda m: "predictions", "only counts"),
        (lambda m: {"synthetic_00": m[0]}, "no confusion matrix for synthetic_01"),
        (lambda m: lambda train, held: 0.7, "not float"),
        (lambda m: lambda train, held: np.pad(m[held].sum(0), (0, held[0])), "differ in size"),
    ],
)
def test_bad_models_are_refused(data, spoil, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.score_folds(data, np.arange(60) % 3, spoil(confusions(data)))


def test_confusion_matrix_ignores_void_and_refuses_the_rest():
    truth, guess = np.array([[0, 1, 255, 1]], np.uint8), np.array([[0, 0, 9, 1]])
    assert wdes.confusion_matrix(truth, guess, 2, ignore=255).tolist() == [[1, 0], [1, 1]]
    assert wdes.confusion_matrix(truth == 1, guess == 1, 2).tolist() == [[2, 0], [1, 1]]
    assert wdes.confusion_matrix(truth, truth, 256)[255, 255] == 1
    for other, message in ((guess, "as ignore"), (guess.T, "shape")):
        with pytest.raises(wdes.WdesError, match=message):
            wdes.confusion_matrix(truth, other, 2)
    with pytest.raises(wdes.WdesError, match="not scores"):
        wdes.confusion_matrix(truth, guess / 2, 2, ignore=255)


def test_an_influence_is_the_slope_of_the_score_in_that_images_weight(data):
    matrices, halves = confusions(data).astype(float), np.arange(60) % 2
    influence = wdes.image_influence(data, matrices)

    def scores(weights):
        whole = np.tensordot(weights, matrices, 1)
        return wdes.score_folds(data, halves, lambda train, held: whole).mean

    for row in (0, 17, 59):
        slope = (scores(1 + 1e-6 * (np.arange(60) == row)) - scores(np.ones(60))) / 1e-6
        assert influence.iloc[row].tolist() == pytest.approx((60 * slope).tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda m, train, held: m[train].sum(axis=0), "fit the training images"),
        (lambda m, train, held: m[held].sum(axis=0)[:3, :3], "of 3 classes"),
        (lambda m, train, held: np.pad(m[held].sum(axis=0), (1, 0)).T, "rows are the truth"),
    ],
)
def test_a_function_that_scores_something_else_is_refused(data, answer, message):
    with pytest.raises(wdes.WdesError, match=message):
        wdes.score_folds(data, np.arange(60) % 2, lambda *rows: answer(confusions(data), *rows))


@pytest.mark.filterwarnings("error::wdes_research.errors.WdesWarning")
def test_a_sound_function_gets_the_splits_seed_and_no_warning(data):
    def model(train, held, seed):
        assert seed == 7
        return np.pad(confusions(data)[held].sum(axis=0) / 4, (0, 1))

    assert len(wdes.score_folds(data, wdes.split(data, 3, effort=0.01, seed=7), model).folds) == 3
