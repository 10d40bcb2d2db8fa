"""The trainers' folders are read as they are, and only what a model held out is scored."""

import json

import numpy as np
import pytest

import wdes_research as wdes
from tests import samples
from tests.samples import write
from tests.scores.scenes import FOLDS, NAMES, iou, save_masks, scene, score

TRUTHS = [scene(n) for n in range(12)]
BLANKS = [0 * truth for truth in TRUTHS]


@pytest.fixture
def data(tmp_path):
    home = tmp_path / "Dataset001_Synthetic"
    write(home / "dataset.json", {"labels": {"background": 0, "a": 1, "b": 2, "c": 3}})
    return wdes.load(save_masks(home, TRUTHS, "labelsTr/{name}.png"))


@pytest.mark.parametrize(
    "pattern",
    [
        "{name}/{name}_trans.png",
        "{name}/{name}_mine.png",
        "fold{fold}/{name}_0000/{name}_0000_seg.png",
        "ensemble_output/{name}_ensemble.png",
        "Fold-{fold}/results/pred_{name}.png",
    ],
)
def test_the_names_that_trainers_give(tmp_path, data, pattern):
    assert iou(data, save_masks(tmp_path / "p", TRUTHS, pattern)) == 1


def test_an_images_own_name_may_begin_like_a_masks(tmp_path):
    data = wdes.load(save_masks(tmp_path / "d", TRUTHS, "seg_{name}.png"))
    folder = save_masks(tmp_path / "p", TRUTHS, "50/seg_{name}_pred.png")
    assert iou(data, folder, list(FOLDS.values())) == 1


def test_nnunets_other_files_are_passed_over(tmp_path, data):
    folder = save_masks(tmp_path / "p", TRUTHS, "fold_{fold}/validation/{name}.png")
    for others in ("fold_all/validation", "crossval_results_folds_0_1/postprocessed"):
        save_masks(folder / others, BLANKS)
    for name, fold in FOLDS.items():
        np.savez(folder / f"fold_{fold}/validation/{name}.npz", probabilities=np.full((4, 9), 0.25))
    scores = score(data, folder)
    assert scores.overall["iou"] == 1 and "12 predictions are passed over" in str(scores)


@pytest.mark.parametrize("given", ["", "fold_all", "fold_all/validation"])
@pytest.mark.parametrize("split", [FOLDS, ["train"] * 8 + ["test"] * 4])
def test_fold_all_is_never_held_out(tmp_path, data, given, split):
    save_masks(tmp_path / "p/fold_all/validation", TRUTHS)
    with pytest.raises(wdes.WdesError, match="a model that trained on it"):
        score(data, tmp_path / "p" / given, split)


@pytest.mark.parametrize(("home", "given"), [("fold_0", ""), ("fold_1", "fold_1"), ("fold_7", "")])
def test_one_folds_model_cannot_predict_every_fold(tmp_path, data, home, given):
    save_masks(tmp_path / "p" / home, TRUTHS)
    with pytest.raises(wdes.WdesError, match="that fold trains on it"):
        score(data, tmp_path / "p" / given)


def test_folds_whose_folders_are_exchanged_are_refused(tmp_path, data):
    folder = save_masks(tmp_path / "p", TRUTHS, "fold_{fold}/{name}.png")
    with pytest.raises(wdes.WdesError, match=r"that fold trains on it \(12\)"):
        score(data, folder, {name: 1 - fold for name, fold in FOLDS.items()})


def test_nnunets_ensemble_is_held_out_only_of_a_test_part_or_another_dataset(tmp_path, data):
    folder = save_masks(tmp_path / "p", TRUTHS)
    write(folder / "predict_from_raw_data_args.json", {})
    write(folder / "plans.json", {"dataset_name": "Dataset002_Other"})
    assert iou(data, folder) == 1
    write(folder / "plans.json", {"dataset_name": "Dataset001_Synthetic"})
    assert iou(data, folder, ["train"] * 8 + ["test"] * 4) == 1
    with pytest.raises(wdes.WdesError, match="its ensemble of the folds"):
        score(data, folder)


@pytest.mark.parametrize("folds", [[1, 2, 3, 4, 5], [1, 2, 3], [2019, 2020]])
def test_our_nnunet_export_is_scored_whatever_its_folds_are_called(tmp_path, data, folds):
    split = {name: folds[n % len(folds)] for n, name in enumerate(NAMES)}
    (path,) = wdes.export(data, split, to="nnunet", out=tmp_path / "e")
    for k, lists in enumerate(json.loads(path.read_text())):
        for name in lists["val"]:
            samples.put(tmp_path / f"p/fold_{k}/validation/{name}.png", TRUTHS[NAMES.index(name)])
    assert iou(data, tmp_path / "p", split) == 1


def polygons(tmp_path, run, more=""):
    """The truth as Ultralytics would save it, but for image 0, where it finds nothing."""
    data = wdes.load(samples.yolo(tmp_path / "d"))
    for name, (photo, label) in list(data.paths.iterrows())[1:]:
        write(tmp_path / run / f"labels/{name}.txt", label.read_text().strip() + more)
        (tmp_path / run / photo.name).write_bytes(photo.read_bytes())
    return data


@pytest.mark.parametrize(
    ("run", "more"), [("segment/predict", ""), ("segment/val", " 0.9\n0 0 0 1 0 1 1 0.01")]
)
def test_ultralytics_polygons_are_scored(tmp_path, run, more):
    data = polygons(tmp_path, run, more)
    scores = score(data, tmp_path / run, np.arange(12) % 2)
    cells = data.counts[:, 1]
    assert scores.by_class()["iou"]["cell"] == pytest.approx(cells[1:].sum() / cells.sum())
    assert "found nothing: 1." in " ".join(scores.notes)


@pytest.mark.parametrize(
    ("run", "name", "text", "message"),
    [
        ("segment/val2", "01", "1 0 0 1 0 1 1", "save_conf=True"),
        ("p", "01", "1 .5 .5 .2 .2", "Boxes"),
        ("p", "01", "cell 1 2", "line 1 is not a class"),
        ("p", "a_00", "1 0 0 1 0 1 1", "Named after no image"),
    ],
)
def test_polygons_that_would_be_misread_are_refused(tmp_path, run, name, text, message):
    data = polygons(tmp_path, run)
    write(tmp_path / run / f"labels/{name}.txt", text)
    with pytest.raises(wdes.WdesError, match=message):
        score(data, tmp_path / run, np.arange(12) % 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("predictions.json", "COCO's form"),
        ("pred/00000000_pred.png", "MMSegmentation's inferencer"),
        ("case_a.pt", r"no mask, but \.pt files"),
    ],
)
def test_other_forms_are_called_what_they_are(tmp_path, data, name, message):
    write(tmp_path / "p" / name, "[]")
    with pytest.raises(wdes.WdesError, match=message):
        score(data, tmp_path / "p")
