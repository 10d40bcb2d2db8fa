"""From folders of predicted masks to scores, intervals and comparisons."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, jaccard_score

import wdes_research as wdes
from tests import samples
from tests.samples import mask, put, write

FOLDS = np.arange(12) % 3


def predict(folder, name="{n:02}.png", label=1):
    """Each mask less its upper half, so that IoU is 0.5."""
    for n in range(12):
        pixels = mask(n, label)
        pixels[:6] = 0
        put(folder / name.format(n=n, fold=FOLDS[n]), pixels)
    return folder


def noisy(seed, images=40, classes=3):
    matrices = np.random.default_rng(seed).integers(1, 99, (images, classes, classes))
    return wdes.from_counts(matrices.sum(axis=2)), matrices


@given(st.integers(0, 999))
def test_scores_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, said = (rng.integers(0, rng.integers(2, 6, (6, 1)), (6, 30)) for _ in range(2))
    matrices = np.array([wdes.confusion_matrix(*pair, 5) for pair in zip(truth, said, strict=True)])
    scores = wdes.score_folds(matrices.sum(axis=2), np.arange(6) % 2, matrices)
    for name, theirs in (("iou", jaccard_score), ("f1", f1_score)):
        parts = [slice(0, None, 2), slice(1, None, 2), slice(None)]
        expected = [theirs(truth[p].ravel(), said[p].ravel(), average="macro") for p in parts]
        assert [*scores.folds[name], scores.overall[name]] == pytest.approx(expected)


def test_scores_by_image_are_those_of_monai():
    metrics, torch = pytest.importorskip("monai.metrics"), pytest.importorskip("torch")
    truth, said = np.random.default_rng(0).integers(0, 3, (2, 6, 8, 8))
    truth[0] = truth[0] % 2
    matrices = np.array([wdes.confusion_matrix(*pair, 3) for pair in zip(truth, said, strict=True)])
    options = {"average": "image", "ignore": 0, "absent": "skip"}
    scores = wdes.score_folds(matrices.sum(axis=2), np.arange(6) % 2, matrices, **options)
    hot = [torch.tensor(np.eye(3)[labels]).permute(0, 3, 1, 2) for labels in (said, truth)]
    theirs = metrics.compute_dice(*hot, include_background=False).nanmean(0).mean()
    assert scores.overall["f1"] == pytest.approx(float(theirs))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (samples.voc, "{n:02}_pred.png"),
        (samples.roboflow, "fold{fold}/{n:02}.npy"),
        (samples.nnunet, "fold_{fold}/validation/{n:02}.nii.gz"),
        (samples.labelme, "{fold}/{n:02}.png"),
        (samples.yolo, "{n:02}.png"),
    ],
)
def test_any_source_is_scored_against_any_layout(tmp_path, make, name):
    data = wdes.load(make(tmp_path / "d"))
    scores = wdes.score_folds(data, FOLDS, predict(tmp_path / "p", name), ignore=data.classes[0])
    assert scores.folds["iou"].tolist() == pytest.approx([0.5] * 3)


@pytest.mark.parametrize(("true", "said"), [(255, 1), (1, 255), (255, 255)])
def test_binary_masks_may_be_0_and_1_or_0_and_255(tmp_path, true, said):
    for n in range(12):
        put(tmp_path / f"d/{n:02}.png", mask(n, true))
    scores = wdes.score_folds(tmp_path / "d", FOLDS, predict(tmp_path / "p", label=said), ignore=0)
    assert scores.overall["iou"] == 0.5


def test_void_is_not_scored_and_a_predicted_void_is_a_miss(tmp_path):
    for n in range(12):
        put(tmp_path / f"d/{n:02}.png", np.uint8([0, 1, 1, 7]).repeat(25).reshape(10, 10))
        put(tmp_path / f"p/{n:02}.png", np.uint8([0, 1, 255, 1]).repeat(25).reshape(10, 10))
    for data, ignore in ((tmp_path / "d", 7), (wdes.load(tmp_path / "d", ignore=7), None)):
        scores = wdes.score_folds(data, FOLDS, tmp_path / "p", ignore=ignore)
        assert scores.by_class()["iou"].to_dict() == {"0": 1, "1": 0.5}


def test_one_error_lists_every_fault(tmp_path):
    root = samples.lay_out(tmp_path / "d", "{n}.png")
    folder = predict(tmp_path / "p", "fold{fold}/{n:02}.png")
    (folder / "fold0/03.png").unlink()
    shutil.copy(folder / "fold1/01.png", folder / "fold2")
    put(folder / "fold2/05.png", np.zeros((10, 20), np.uint8))
    put(folder / "fold2/08.png", mask(8, 9))
    with pytest.raises(wdes.WdesError) as error:
        wdes.score_folds(root, FOLDS, folder)
    for words in ("(1): 03", "fold2/01.png", "05.png (10 x 20 against 20 x 20)", "9 in 08.png"):
        assert words in str(error.value)


def test_numbers_that_fit_other_classes_are_refused_until_they_are_named(tmp_path):
    data, folder = wdes.load(samples.labelme(tmp_path / "d")), tmp_path / "p"
    for n in range(12):
        put(folder / f"{n:02}.png", 1 - mask(n))
    with pytest.raises(wdes.WdesError, match="--numbering 0=cell"):
        wdes.score_folds(data, FOLDS, folder)
    write(folder / "classes.txt", "\n".join(data.classes[::-1]))
    assert wdes.score_folds(data, FOLDS, folder).overall["iou"] == 1


def test_a_test_part_can_be_scored_alone(tmp_path):
    folder = predict(tmp_path / "p")
    for n in range(9):
        (folder / f"{n:02}.png").unlink()
    split = ["train"] * 6 + ["val"] * 3 + ["test"] * 3
    scores = wdes.score_folds(samples.lay_out(tmp_path / "d", "{n}.png"), split, folder)
    assert list(scores.folds.index) == ["test"] and "Not scored: val" in str(scores)


def test_intervals_hold_and_copies_do_not_narrow_them():
    data, matrices = noisy(0, 4000)
    truth, held = wdes.score_folds(data, np.arange(4000) % 2, matrices).overall["iou"], 0
    for drawn in np.arange(4000).reshape(100, 40):
        low, high = wdes.score_folds(data.subset(drawn), drawn % 2, matrices[drawn]).interval()
        held += low < truth < high
    assert 90 <= held < 100
    copies = drawn.repeat(5)
    found = wdes.score_folds(data.counts[copies], copies % 2, matrices[copies], groups=copies)
    assert found.interval() == pytest.approx((low, high))


def test_intervals_hold_where_a_rare_class_is_found_in_some_images_and_missed_in_others():
    """Its few images often agree by chance, and then the jackknife alone sees no doubt."""
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(40):
        matrices = np.zeros((30, 3, 3))
        matrices[:, [0, 1], [0, 1]] = 1e6
        is_found = rng.random(3) < 0.8
        matrices[[0, 1, 2], 2, np.where(is_found, 2, 0)] = 10
        low, high = wdes.score_folds(matrices.sum(axis=2), np.arange(30) % 2, matrices).interval()
        held += low <= (1 + 1 + 0.8) / 3 <= high
    assert held >= 36


def test_too_few_groups_give_no_interval_and_say_why():
    data, matrices = noisy(0)
    scores = wdes.score_folds(data, np.arange(40) % 2, matrices, groups=np.arange(40) % 8)
    assert np.isnan(scores.interval()).all() and "form 8 groups" in str(scores)
    assert scores.to_dict()["interval"]["iou"] is None


def test_a_leak_is_scored_with_and_without_its_images():
    data, matrices = noisy(0)
    matrices[:10] = np.eye(3, dtype=int) * data.counts[:10, :, None]
    groups, folds = np.r_[np.arange(10) // 2, 10:40], np.arange(40) % 2
    scores = wdes.score_folds(data, folds, matrices, groups=groups)
    clean = wdes.score_folds(data.counts[10:], folds[10:], matrices[10:])
    assert scores.without_leaks.tolist() == pytest.approx(clean.overall.tolist())
    assert "10 of 40" in str(scores) and clean.without_leaks is None


def test_models_are_paired_and_more_of_them_widen_the_intervals():
    data, matrices = noisy(0)
    better = matrices + 3 * np.eye(3, dtype=int) - 1
    two = wdes.compare_models(data, np.arange(40) % 2, {"a": matrices, "b": better})
    three = wdes.compare_models(
        data, np.arange(40) % 2, {"a": matrices, "b": better, "c": matrices}
    )
    assert three["verdict"].tolist() == ["better than a", "cannot be told from a"]
    assert 0 < three["low"][0] < two["low"][0] and three["p"][0] == pytest.approx(2 * two["p"][0])


def test_score_spread_is_the_deviation_over_folds_and_can_be_searched():
    data, matrices = noisy(0)
    spread = wdes.score_spread(matrices)
    study = wdes.ablate(data, 4, method="random", seeds=3, jobs=1).score(spread)
    expected = wdes.score_folds(data, study.result(seed=0), matrices).std["iou"]
    assert study.runs["score_spread"][0] == pytest.approx(expected)
    for fitness in (spread, wdes.score_spread(matrices, by_class=True)):
        found = wdes.split(data, 4, fitness=fitness, effort=0.02, seed=0)
        assert wdes.score_folds(data, found, matrices).std["iou"] < expected / 3


def test_a_study_tells_the_spreads_of_two_models_apart(tmp_path):
    data, matrices = noisy(0)
    values = []
    for model in (matrices, matrices[:, :, ::-1]):
        fitness = {"balanced": 1, wdes.score_spread(model): 5}
        options = {"fitness": fitness, "effort": 0.01, "seeds": 1, "jobs": 1, "out": tmp_path}
        values.append(wdes.ablate(data, 4, method="memetic", **options).runs["lwd"][0])
    assert values[0] != values[1]


def test_the_command_compares_and_reports(cli, tmp_path):
    samples.lay_out(tmp_path / "d", "masks/{n}.png", "images/{n}.png")
    write(tmp_path / "s.csv", "id,fold\n" + "".join(f"{n:02},{FOLDS[n]}\n" for n in range(12)))
    predict(tmp_path / "<a>")
    status, out, _ = cli("score", "d", "s.csv", "<a>", "d/masks", "--json", "--report", "r.html")
    assert status == 0 and json.loads(out)["models"]["d/masks"]["overall"]["iou"] == 1
    page = (tmp_path / "r.html").read_text()
    assert "<a>" not in page and page.count("<figcaption>prediction") == 20


def test_the_guide_shows_the_output_of_its_example(cli):
    page = (Path(__file__).parents[2] / "docs/scores.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)
    exec(next(code for kind, code in blocks if kind == "python" and "trial/" in code), {})
    shown = next(code for kind, code in blocks if kind == "text")
    _, out, _ = cli("score", "trial/masks", "trial/split.csv", "trial/predictions")
    assert out.split() == shown.split()


def test_msrc_scores_as_known(real):
    halves, folder = real / "predictions/msrc-halves.csv", real / "predictions/msrc"
    for model, known in (("dinov2", 0.7611), ("resnet", 0.6758)):
        scores = wdes.score_folds(real / "masks/msrc", halves, folder / model)
        assert scores.overall["iou"] == pytest.approx(known, abs=5e-5)


@pytest.mark.parametrize(
    ("parts", "is_said"),
    [(["train", "val", "test"], True), (["train", "test"], False), ([0, 1, 2], False)],
)
def test_a_score_that_pools_validation_and_test_says_so_at_once(parts, is_said):
    data = wdes.synthetic(90, 3, rarity=0.3)
    matrices = data.counts[:, :, None] * (0.7 * np.eye(3) + 0.1)
    scores = wdes.score_folds(data, [parts[n % len(parts)] for n in range(90)], matrices)
    assert ("no test score" in scores.headline()[1]) == is_said
    if is_said:
        assert f"{scores.folds['iou']['test']:.4f} on test" in scores.headline()[1]
