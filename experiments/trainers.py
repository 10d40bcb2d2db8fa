"""Our scores beside the trainers' own, on predictions that their code wrote after our export.

Each part makes a tiny synthetic dataset, splits and exports it, and trains a model for a moment
on the CPU. The models are poor, which does not matter here. It needs nnunetv2, monai, ultralytics
and mmsegmentation, and ends with an error if any figure differs.
"""

import json
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import wdes_research as wdes
from experiments.common import asked, publish

CASES = 12
FOLDS = 2
# Stored with x and y running backwards, as scanners do, so that MONAI's Orientation turns it.
AFFINE = nibabel.affines.from_matvec(np.diag([-1.0, -1.0, 1.5]), [12, 30, -8])
LABELS = {"background": 0, "organ": 1, "lesion": 2}
REGIONS = {"background": 0, "whole": [1, 2], "core": [2], "ignore": 3}
EXACT = 1e-6


def row(trainer, case, theirs, ours, within=EXACT):
    return {
        "trainer": f"{trainer} {version(trainer)}",
        "case": case,
        "theirs": f"{theirs:.6f}",
        "ours": f"{ours:.6f}",
        "agrees": "yes" if abs(theirs - ours) <= within else "NO",
    }


def refusal(trainer, case, words, *arguments, **options):
    """A row for predictions that must not be scored."""
    try:
        outcome = f"{wdes.score_folds(*arguments, **options).overall['f1']:.6f}"
    except wdes.WdesError as error:
        outcome = "refused" if words in str(error) else str(error)
    agrees = "yes" if outcome == "refused" else "NO"
    return row(trainer, case, 0, 0) | {"theirs": "", "ours": outcome, "agrees": agrees}


def scene(seed, shape):
    """A noisy picture and its labels: an organ, with a lesion inside it in most cases."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    levels = np.quantile(field, [0.65, 0.9 if seed % 4 else 1])
    labels = np.digitize(field, levels, right=True).astype(np.uint8)
    return (labels + rng.normal(0, 0.5, shape)).astype(np.float32), labels


def volumes(home, labels):
    """A dataset in nnU-Net's layout, and its split into folds that are called 1 and 2."""
    for folder in ("imagesTr", "labelsTr"):
        (home / folder).mkdir(parents=True)
    for n in range(CASES):
        image, truth = scene(n, (16, 16, 16))
        if "ignore" in labels:
            truth[:, :2] = labels["ignore"]
        nibabel.save(nibabel.Nifti1Image(image, AFFINE), home / f"imagesTr/c{n}x_0000.nii.gz")
        nibabel.save(nibabel.Nifti1Image(truth, AFFINE), home / f"labelsTr/c{n}x.nii.gz")
    description = {
        "channel_names": {"0": "synthetic"},
        "labels": labels,
        "numTraining": CASES,
        "file_ending": ".nii.gz",
    }
    if labels is REGIONS:
        description["regions_class_order"] = [1, 2]
    (home / "dataset.json").write_text(json.dumps(description))
    data = wdes.load(home)
    return data, folds_of(data) + 1


def folds_of(data):
    return wdes.split(data, FOLDS, method="random", duplicates="off", seed=0).assignment


def train_nnunet(name, fold):
    """Train and validate one fold. Returns the folder that holds all folds."""
    import torch
    from nnunetv2.run.run_training import get_trainer_from_args

    os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112
    trainer = get_trainer_from_args(name, "3d_fullres", fold, device=torch.device("cpu"))
    trainer.num_epochs = 1
    trainer.num_iterations_per_epoch = 40
    trainer.num_val_iterations_per_epoch = 1
    trainer.run_training()
    trainer.perform_actual_validation(save_probabilities=True)
    return Path(trainer.output_folder_base)


def nnunet(root):
    for variable in ("raw", "preprocessed", "results"):
        os.environ[f"nnUNet_{variable}"] = str(root / variable)
    os.environ.update(nnUNet_def_n_proc="1", nnUNet_compile="false")
    import torch
    from nnunetv2.evaluation.accumulate_cv_results import accumulate_cv_results
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    options = {"average": "image", "ignore": 0, "duplicates": "off"}
    for number, (kind, labels) in enumerate({"labels": LABELS, "regions": REGIONS}.items(), 1):
        name = f"Dataset00{number}_Synthetic"
        data, split = volumes(root / "raw" / name, labels)
        os.environ["nnUNet_n_proc_DA"] = "1"  # noqa: SIM112
        planning.extract_fingerprints([number], num_processes=1)
        planning.plan_experiments([number])
        planning.preprocess([number], configurations=["3d_fullres"], num_processes=[1])
        wdes.export(data, split, to="nnunet", out=root / "preprocessed" / name)
        (results,) = {train_nnunet(name, fold) for fold in range(FOLDS)}
        pooled = results / "crossval_results_folds_0_1"
        accumulate_cv_results(str(results), str(pooled), range(FOLDS), num_processes=1)
        theirs = json.loads((pooled / "summary.json").read_text())["foreground_mean"]
        ours = wdes.score_folds(data, split, results, **options).overall
        yield row("nnunetv2", f"{kind}: Dice", theirs["Dice"], ours["f1"])
        yield row("nnunetv2", f"{kind}: IoU", theirs["IoU"], ours["iou"])

    predictor = nnUNetPredictor(device=torch.device("cpu"), use_mirroring=False, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(results), None)
    (root / "p").mkdir()
    predictor.predict_from_files_sequential(str(root / "raw" / name / "imagesTr"), str(root / "p"))
    yield refusal("nnunetv2", "the folds' ensemble", "trained on it", data, split, root / "p")
    train_nnunet(name, "all")
    yield refusal("nnunetv2", "fold_all", "trained on it", data, split, results / "fold_all")


def small_network(pairs, dimensions):
    import torch
    from monai.networks.nets import UNet

    network = UNet(dimensions, 1, len(LABELS), (8, 16), (2,))
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    images = torch.stack([pair["image"] for pair in pairs]).as_tensor()
    truths = torch.stack([pair["label"][0] for pair in pairs]).as_tensor().long()
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(images), truths).backward()
        optimiser.step()
    return network.eval().requires_grad_(False)


def pictures(home, first_label=0):
    """A dataset of square PNGs, whose axes their size cannot tell apart."""
    for folder in ("images", "masks"):
        (home / folder).mkdir(parents=True)
    for n in range(CASES):
        image, truth = scene(n, (64, 64))
        grey = np.clip(60 + 60 * image, 0, 255).astype(np.uint8)
        Image.fromarray(grey).save(home / f"images/c{n}x.png")
        Image.fromarray(truth + first_label).save(home / f"masks/c{n}x.png")
    return home


def monai_folds(root, data, split, transform):
    """Save each fold's predictions by SaveImage's defaults. Returns MONAI's Dice and IoU."""
    from monai import metrics, transforms
    from monai.auto3dseg.utils import datafold_read

    wdes.export(data, split, to="monai", out=root / "export")
    one_hot = transforms.AsDiscrete(to_onehot=len(LABELS))
    scores = [
        metric(include_background=False, reduction="mean_batch")
        for metric in (metrics.DiceMetric, metrics.MeanIoU)
    ]
    for fold in range(FOLDS):
        train, held = datafold_read(str(root / "export/datalist.json"), "", fold)
        train = [transform(entry) for entry in train]
        network = small_network(train, train[0]["image"].ndim - 1)
        for pair in map(transform, held):
            logits = network(pair["image"][None])[0]
            prediction = transforms.AsDiscrete(argmax=True)(logits)
            transforms.SaveImage(root / f"labels/fold_{fold}", print_log=False)(prediction)
            transforms.SaveImage(root / f"logits/fold_{fold}", print_log=False)(logits)
            for score in scores:
                score([one_hot(prediction)], [one_hot(pair["label"])])
    return [float(score.aggregate().mean()) for score in scores]


def monai(root):
    from monai import transforms

    keys = ["image", "label"]
    load = transforms.LoadImaged(keys, ensure_channel_first=True)
    turn = transforms.Orientationd(keys, "RAS")
    resample = transforms.Spacingd(keys, (2, 2, 3), mode=("bilinear", "nearest"))
    options = {"average": "image", "ignore": 0, "absent": "skip", "duplicates": "off"}
    scans = volumes(root / "volumes", LABELS)
    photos = wdes.load(pictures(root / "pictures"))
    cases = {
        "volumes turned to RAS": (scans, [load, turn]),
        "PNGs saved as NIfTI": (
            (photos, folds_of(photos)),
            [load, transforms.NormalizeIntensityd("image")],
        ),
    }
    for case, ((data, split), steps) in cases.items():
        dice, iou = monai_folds(root / case, data, split, transforms.Compose(steps))
        ours = wdes.score_folds(data, split, root / case / "labels", **options).overall
        yield row("monai", f"{case}: Dice", dice, ours["f1"])
        yield row("monai", f"{case}: IoU", iou, ours["iou"])
        yield refusal("monai", f"{case}: logits", "logits", data, split, root / case / "logits")
    monai_folds(root / "resampled", *scans, transforms.Compose([load, turn, resample]))
    yield refusal("monai", "resampled volumes", "elsewhere", *scans, root / "resampled/labels")


def outlines(home):
    """A YOLO dataset with a red and a green square in each photo."""
    for folder in ("images/train", "labels/train"):
        (home / folder).mkdir(parents=True)
    for n in range(CASES):
        rng = np.random.default_rng(n)
        photo = Image.fromarray(rng.integers(0, 60, (64, 64, 3), dtype=np.uint8))
        lines = []
        for label, colour in enumerate(("red", "green")):
            left = 32 * label + rng.integers(2, 10)
            top = rng.integers(2, 40)
            corners = np.array([[0, 0], [20, 0], [20, 20], [0, 20]]) + np.array([left, top])
            ImageDraw.Draw(photo).polygon(corners.ravel().tolist(), colour)
            lines.append(" ".join(map(str, [label, *((corners + 0.25) / 64).ravel()])))
        photo.save(home / f"images/train/c{n}x.png")
        (home / f"labels/train/c{n}x.txt").write_text("\n".join(lines))
    (home / "data.yaml").write_text("train: images/train\nnames: [red, green]\n")
    return home


def ultralytics(root):
    os.environ.update(YOLO_CONFIG_DIR=str(root), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    from ultralytics import YOLO
    from ultralytics.data import utils

    utils.check_font = lambda *_: None  # it would download one
    datasets = {
        "polygons": wdes.load(outlines(root / "polygons")),
        "masks with labels from 1": wdes.load(pictures(root / "masks", first_label=1)),
    }
    split = ["train"] * (CASES // 2) + ["val"] * (CASES // 2)
    settings = {"imgsz": 64, "device": "cpu", "workers": 0, "plots": False, "project": root}
    for case, data in datasets.items():
        out = root / "export" / case
        wdes.export(data, split, to="yolo", out=out)
        model = YOLO("yolo26n-sem.yaml")
        schedule = {"epochs": 60, "batch": 2, "nbs": 2, "mosaic": 0, "val": False}
        model.train(data=out / "data.yaml", **schedule, **settings)
        theirs = model.val(data=out / "data.yaml", save_json=True, rect=False, **settings)
        ours = wdes.score_folds(data, split, theirs.save_dir, absent="skip", duplicates="off")
        yield row("ultralytics", f"semantic, {case}: IoU", theirs.miou, ours.overall["iou"])


def mmsegmentation(root):
    """Its evaluator saves and scores a thresholded photo, under reduce_zero_label."""
    import torch
    from mmseg.evaluation import IoUMetric

    data = wdes.load(pictures(root / "data"), remap="0=void")
    split = folds_of(data)
    wdes.export(data, split, to="mmseg", out=root / "export")
    for is_restored in (True, False):  # its evaluator adds 1 again, and its inferencer does not
        folder = root / f"restored {is_restored}"
        metric = IoUMetric(output_dir=str(folder))
        metric.dataset_meta = {"classes": data.classes}
        for listed in sorted(root.glob("export/fold*/val.txt")):
            for name in listed.read_text().split():
                photo, mask = data.paths.loc[name]
                truth = torch.tensor(np.asarray(Image.open(mask)) - 1)  # void wraps round to 255
                prediction = torch.tensor(np.asarray(Image.open(photo)) > 150).long()
                sample = {
                    "img_path": str(photo),
                    "pred_sem_seg": {"data": prediction},
                    "gt_sem_seg": {"data": truth},
                    "reduce_zero_label": is_restored,
                }
                metric.process({}, [sample])
        theirs = metric.compute_metrics(metric.results)["mIoU"] / 100
        ours = wdes.score_folds(data, split, folder, duplicates="off").overall["iou"]
        case = f"reduce_zero_label, saved from {int(is_restored)}: IoU"
        yield row("mmsegmentation", case, theirs, ours, within=5.1e-5)  # it rounds to 4 places


if __name__ == "__main__":
    import torch

    torch.manual_seed(0)
    parts = (nnunet, monai, ultralytics, mmsegmentation)
    rows = []
    for part in asked(*parts):
        with tempfile.TemporaryDirectory() as folder:
            rows += part(Path(folder))
    if len(asked(*parts)) == len(parts):
        publish("trainers", rows)
    else:
        print(*rows, sep="\n")
    sys.exit(any(each["agrees"] != "yes" for each in rows))
