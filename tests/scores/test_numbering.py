"""Predicted numbers are read as they are meant, and a model that is merely bad is still scored."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import wdes_research as wdes
from tests import samples
from tests.samples import write
from tests.scores.scenes import (
    FOLDS,
    NAMES,
    advised_numbering,
    iou,
    mean_iou,
    save_masks,
    scene,
    score,
    spoilt,
)

TRUTHS = [scene(n) for n in range(12)]
PREDICTIONS = [spoilt(truth, n) for n, truth in enumerate(TRUTHS)]
EXPECTED = mean_iou(TRUTHS, PREDICTIONS, range(4))
COLOURS = np.uint8([[0, 0, 0], [0, 0, 200], [0, 200, 0], [200, 0, 0]])


def stored(folder, masks, values=range(4)):
    return save_masks(folder, [np.uint8(values)[mask] for mask in masks])


@pytest.mark.parametrize(
    ("true", "predicted", "options"),
    [
        ([1, 2, 3, 4], [0, 1, 2, 3], {"remap": "0=void"}),
        ([1, 2, 3, 4], [1, 2, 3, 4], {"remap": "0=void"}),
        ([0, 80, 160, 240], [0, 1, 2, 3], {}),
        ([0, 1, 2, 4], [0, 1, 2, 3], {"classes": {0: "a", 1: "b", 2: "c", 4: "d"}}),
        ([0, 1, 2, 3], [0, 12, 11, 10], {"remap": "1=12,2=11,3=10"}),
        (COLOURS, COLOURS, {}),
    ],
)
def test_what_the_dataset_and_its_options_settle_is_applied(tmp_path, true, predicted, options):
    data = wdes.load(stored(tmp_path / "d", TRUTHS, true), **options)
    scores = score(data, stored(tmp_path / "p", PREDICTIONS, predicted))
    assert scores.overall["iou"] == pytest.approx(EXPECTED)
    assert ("The predictions are read" in str(scores)) != np.array_equal(true, predicted)


@pytest.mark.parametrize("true", ["labelIds", "labelTrainIds"])
@pytest.mark.parametrize("predicted", ["labelIds", "labelTrainIds"])
def test_cityscapes_is_scored_in_either_of_its_ids(tmp_path, true, predicted):
    ids = {"labelIds": np.uint8([7, 11, 23, 26]), "labelTrainIds": np.uint8([0, 2, 10, 13])}
    pattern = f"gtFine/train/ulm/{{name}}_gtFine_{true}.png"
    save_masks(tmp_path / "d", [ids[true][truth] for truth in TRUTHS], pattern)
    folder = stored(tmp_path / "p", PREDICTIONS, ids[predicted])
    found = iou(tmp_path / "d", folder, list(FOLDS.values()), train_ids=True)
    assert found == pytest.approx(EXPECTED)


@pytest.mark.parametrize("white", [[1], [255], [1, 255]])
def test_an_object_may_be_1_or_255_beside_a_void_of_255(tmp_path, white):
    truths = [np.minimum(truth, 1) for truth in TRUTHS]
    predictions = [np.uint8(white[n % len(white)]) * truth for n, truth in enumerate(truths)]
    for truth in truths:
        truth[0] = 255
    assert iou(save_masks(tmp_path / "d", truths), save_masks(tmp_path / "p", predictions)) == 1


@pytest.mark.parametrize(
    ("make", "background", "cell"),
    [(samples.yolo, 2, 1), (samples.yolo, 0, 2), (samples.coco, 0, 3), (samples.coco, 9, 2)],
)
def test_annotations_are_scored_as_trainers_number_them(tmp_path, make, background, cell):
    for n in range(12):
        samples.put(tmp_path / f"p/{n:02}.png", np.uint8([background, cell])[samples.mask(n)])
    assert iou(make(tmp_path / "d"), tmp_path / "p", np.arange(12) % 2) == 1


@pytest.mark.parametrize(
    ("true", "predicted"),
    [
        ([0, 1, 2, 3], [1, 2, 3, 4]),
        ([0, 1, 2, 3], [0, 2, 1, 3]),
        ([0, 1, 2, 3], [3, 0, 1, 2]),
        ([0, 1, 2, 3], [0, 85, 170, 255]),
        ([0, 1, 2, 4], [0, 1, 2, 3]),
        ([1, 2, 3, 4], [0, 1, 2, 3]),
        (COLOURS, COLOURS[:, ::-1]),
    ],
)
def test_another_numbering_stops_the_run_and_its_advice_works(tmp_path, true, predicted):
    data = wdes.load(stored(tmp_path / "d", TRUTHS, true))
    folder = stored(tmp_path / "p", PREDICTIONS, predicted)
    with pytest.raises(wdes.WdesError) as error:
        score(data, folder)
    assert iou(data, folder, numbering=advised_numbering(error.value)) == pytest.approx(EXPECTED)


def test_two_exchanged_classes_are_found_among_many(tmp_path):
    truths = [scene(n, (48, 48), 12) for n in range(12)]
    save_masks(tmp_path / "d", truths)
    folder = stored(tmp_path / "p", truths, [0, 1, 2, 4, 3, *range(5, 12)])
    data = wdes.load(tmp_path / "d", classes=[f"a class with a long name, {n}" for n in range(12)])
    with pytest.raises(wdes.WdesError, match=r"3 as .* 4; 4 as .* 3 fits") as error:
        score(data, folder)
    assert iou(data, folder, numbering=advised_numbering(error.value)) == 1
    assert iou(data, folder, numbering="3=4,4=3," * 40) == 1


def test_a_weak_model_between_two_known_numberings_is_not_guessed_at(tmp_path):
    data = wdes.load(stored(tmp_path / "d", TRUTHS, [1, 2, 3, 4]), remap="0=void")
    weak = [np.maximum(spoilt(truth, n, share=0.7), 1) for n, truth in enumerate(TRUTHS)]
    with pytest.raises(wdes.WdesError, match="somewhat better"):
        score(data, stored(tmp_path / "p", weak))


def test_no_habit_of_trainers_turns_a_miss_into_a_hit(tmp_path):
    objects = [np.minimum(truth, 1) for truth in TRUTHS]
    blank = save_masks(tmp_path / "blank", [0 * truth for truth in TRUTHS])
    assert iou(save_masks(tmp_path / "one", objects), blank, remap="0=void") == 0
    root = stored(tmp_path / "two", TRUTHS, [0, 1, 2, 2])
    with pytest.raises(wdes.WdesError, match="1 as 2 fits"):
        score(root, save_masks(tmp_path / "p", objects), ignore=1)


def test_one_fold_in_another_numbering_is_found(tmp_path):
    folds = [0] * 5 + [1] * 7
    predictions = [np.uint8([0, 2, 3, 1])[mask] for mask in PREDICTIONS[:5]] + PREDICTIONS[5:]
    with pytest.raises(wdes.WdesError, match="Fold 0 seems to be numbered unlike"):
        score(stored(tmp_path / "d", TRUTHS), stored(tmp_path / "p", predictions), folds)


BAD_MODELS = {
    "noise": lambda n: spoilt(TRUTHS[n], n, share=1),
    "background": lambda n: 0 * TRUTHS[n],
    "one class": lambda n: 0 * TRUTHS[n] + 2,
    "another image": lambda n: TRUTHS[n - 1],
    "one picture": lambda n: TRUTHS[0],
    "moved": lambda n: np.roll(TRUTHS[n], 5, axis=1),
    "merges two classes": lambda n: np.minimum(TRUTHS[n], 2),
    "no background": lambda n: np.where(TRUTHS[n], TRUTHS[n], 2),
    "any object is 3": lambda n: 3 * np.minimum(TRUTHS[n], 1),
    "wrong in one image": lambda n: TRUTHS[n] if n else (TRUTHS[n] + 1) % 4,
}


@pytest.mark.parametrize("model", BAD_MODELS)
def test_a_model_that_is_merely_bad_is_scored(tmp_path, model):
    predictions = [BAD_MODELS[model](n) for n in range(12)]
    found = iou(stored(tmp_path / "d", TRUTHS), stored(tmp_path / "p", predictions))
    assert found == pytest.approx(mean_iou(TRUTHS, predictions, range(4)))


def test_each_form_of_the_option(tmp_path):
    data = wdes.load(stored(tmp_path / "d", TRUTHS), classes=["sky", "road", "car", "bus"])
    folder = stored(tmp_path / "p", PREDICTIONS, [0, 1, 3, 2])
    write(tmp_path / "names.txt", "Sky\nRoad\nBus\nCar\n")
    forms = ["2=bus,3=car", {2: 3, 3: 2}, ["sky", "road", "bus", "car"], tmp_path / "names.txt"]
    for form in forms:
        assert iou(data, folder, numbering=form) == pytest.approx(EXPECTED)
    for form in ("as-is", "0=sky,1=road,2=car,3=bus"):  # the user is taken at their word
        assert iou(data, folder, numbering=form) < EXPECTED / 1.5
    for form, message in (
        ("2=buss", "Did you mean 'bus'"),
        ("bus=2", "Write NUMBER=CLASS"),
        ("nmaes.txt", "no file"),
        ("9=bus", "names no value"),
        ("0=sky", "numbered otherwise"),
        (2, "Labels that the dataset lacks"),
    ):
        with pytest.raises(wdes.WdesError, match=message):
            score(data, folder, numbering=form)
    with pytest.raises(wdes.WdesError, match="not to matrices"):
        score(data, samples.confusions(data), numbering=1)


def test_the_command_takes_a_numbering_for_each_model(cli, tmp_path):
    stored(tmp_path / "d", TRUTHS, [1, 2, 3, 4])
    stored(tmp_path / "a", PREDICTIONS)
    stored(tmp_path / "b", PREDICTIONS, [2, 3, 4, 5])
    write(tmp_path / "s.csv", "id,fold\n" + "".join(f"{n},{k}\n" for n, k in FOLDS.items()))
    status, out, _ = cli("score", "d", "s.csv", "a", "b", "--numbering", "+1", "--numbering", "-1")
    assert status == 0 and out.count(f"Mean IoU {EXPECTED:.4f}") == 2


@pytest.mark.parametrize("shift", [1, -1])
def test_a_shift_that_a_model_does_not_need_is_answered_with_no_shift(cli, tmp_path, shift):
    data = wdes.load(stored(tmp_path / "d", TRUTHS, range(1, 5)))
    # This model gives its last class to a neighbour, which the best fit would take for a numbering.
    weak = [np.where(truth == 3, np.where(np.eye(len(truth)), 3, 2), truth) for truth in TRUTHS]
    stored(tmp_path / "weak", weak, range(1, 5))
    stored(tmp_path / "other", PREDICTIONS, np.arange(1, 5) - shift)
    wdes.split(data, 3, method="random", out="s.csv")
    status, _, errors = cli("score", "d", "s.csv", "other", "weak", "--numbering", f"{shift:+}")
    assert status == 2 and "--numbering +0" in errors and "once for each" in errors
    assert "=" not in errors.partition("--numbering")[2]


def test_a_palette_counts_by_its_colours_where_its_indices_vary(tmp_path):
    (tmp_path / "p").mkdir()
    for n, name in enumerate(NAMES):
        order = np.random.default_rng(n).permutation(4)
        image = Image.fromarray(np.uint8(np.argsort(order))[PREDICTIONS[n]])
        image.putpalette(COLOURS[order].tobytes())
        image.save(tmp_path / f"p/{name}.png")
    assert iou(stored(tmp_path / "d", TRUTHS, COLOURS), tmp_path / "p") == pytest.approx(EXPECTED)


def soft(truth):
    return ndimage.gaussian_filter((truth > 0).astype(np.float32), 1)


@pytest.mark.parametrize(
    ("suffix", "make", "message"),
    [
        ("npy", soft, "probabilities or logits"),
        ("npy", lambda truth: np.stack([soft(truth), 1 - soft(truth)] * 2), "threshold"),
        ("npy", lambda truth: np.stack([truth > 0, truth > 1]), "not one-hot"),
        ("png", lambda truth: np.uint8(255 * soft(truth)), "map of probabilities"),
        ("jpg", lambda truth: 80 * truth, "JPEG compression"),
        (
            "jpg",
            lambda t: np.random.default_rng(0).integers(0, 256, (24, 24, 3), "u1"),
            "A picture",
        ),
    ],
)
def test_what_holds_no_labels_is_called_what_it_is(tmp_path, suffix, make, message):
    folder = save_masks(tmp_path / "p", map(make, TRUTHS), f"{{name}}.{suffix}")
    with pytest.raises(wdes.WdesError, match=message):
        score(stored(tmp_path / "d", TRUTHS), folder)
