"""How steady a fixed model's score is over folds, from stored confusion matrices."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import RUNS, interval, publish, publish_figure, real
from experiments.models import SETTINGS, dataset, setting
from wdes_research.plot.canvas import COLOURS

SEEDS = 32
RANDOM_SEEDS = 200
QUICK = 0.05  # the effort of each search
JUDGED = ("UNet", "DINOv2")
PILOT = "ResNet"
PLAIN = {
    "WDES": "wdes",
    "the default": {"effort": QUICK},
    "energy": {"fitness": "energy", "effort": QUICK},
}


@wdes.register_fitness("pilot_iou", on="totals", features=lambda problem: problem.metadata)
def pilot_iou(totals, sizes):
    """How far the pilot's IoU in each fold is from its IoU on all: by class, and in the mean."""
    classes = totals.shape[1] // 3
    right, union, true = totals[:, :classes], totals[:, classes:-classes], totals[:, -classes:]
    iou, present = right / np.maximum(union, 1), true > 0
    overall = right.sum(axis=0) / union.sum(axis=0)
    means = (iou * present).sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    by_class = ((iou - overall) ** 2 * present).sum() / classes**2
    return np.sqrt(by_class + ((means - overall.mean()) ** 2).sum())


def stored_matrices(source, model):
    """A confusion matrix for each image, in the dataset's order."""
    stored = np.load(real() / f"predictions/{source}-{model.lower()}.npz")
    rows = pd.Index(stored["ids"]).get_indexer(dataset(source).ids)
    return stored["matrices"][rows].astype(np.int64)


def with_pilot(data, pilot):
    """Two methods that balance what a pilot model gets right."""
    right = pilot.diagonal(axis1=1, axis2=2)
    true = pilot.sum(axis=2)
    union = true + pilot.sum(axis=1) - right
    pixels = pd.DataFrame(np.hstack([right, union, true]), data.index).add_prefix("e")
    influence = {"metadata": wdes.image_influence(data, pilot), "balance": "iou"}
    by_class = {"metadata": pixels, "fitness": "balanced=1,pilot_iou=1"}
    return {
        "pilot: influence": influence | {"effort": QUICK},
        "pilot: class by class": by_class | {"effort": QUICK},
    }


def ratios(name):
    """By model and method, the deviation of mean IoU divided by that of random splits."""
    source, folds, together = setting(name)
    data = dataset(source)
    if "images" in together:  # found once, and not for each method
        together = {"groups": wdes.find_duplicates(data, together["images"])["group"].to_numpy()}
    methods = PLAIN | with_pilot(data, stored_matrices(source, PILOT))
    options = {"out": RUNS / f"stability/{name}", "absent": "skip", **together}
    for model in JUDGED:
        matrices = stored_matrices(source, model)
        parts = [
            wdes.compare_stability(data, matrices, folds, methods=own, seeds=seeds, **options)
            for own, seeds in (({"Random": "random"}, RANDOM_SEEDS), (methods, SEEDS))
        ]
        table = wdes.Stability(pd.concat(part.scores for part in parts)).compare()
        yield table.assign(setting=name, model=model)


def draw(found):
    canvas = Figure((11, 3.4), layout="constrained")
    axes, methods = (
        canvas.subplots(1, len(SETTINGS), sharex=True, sharey=True),
        found["method"].unique(),
    )
    for ax, name in zip(axes, SETTINGS, strict=True):
        for n, model in enumerate(JUDGED):
            own = (
                found.query("setting == @name and model == @model").set_index("method").loc[methods]
            )
            reach = np.abs(own[["ratio_low", "ratio_high"]].to_numpy().T - own["ratio"].to_numpy())
            rows = np.arange(len(methods)) + 0.25 * (n - 0.5)
            ax.errorbar(
                own["ratio"], rows, xerr=reach, fmt="os^"[n], ms=4, c=COLOURS[n], label=model
            )
        ax.axvline(1, c="grey", lw=1)
        ax.set_title(name, fontsize="medium")
    axes[0].set_yticks(range(len(methods)), methods)
    axes[0].invert_yaxis()
    canvas.supxlabel(
        "Deviation of mean IoU over folds, divided by that of random splits", fontsize="medium"
    )
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    publish_figure("stability", canvas)


if __name__ == "__main__":
    found = pd.concat([table for name in SETTINGS for table in ratios(name)])
    found = found[found["method"] != "Random"]
    cells = [interval(*row) for row in found[["ratio", "ratio_low", "ratio_high"]].to_numpy()]
    shown = found.assign(cell=cells).query("method == 'the default'")
    publish("stability", shown.pivot_table("cell", "model", "setting", "first", sort=False))
    draw(found)
    print(found.pivot_table("ratio", ["method", "model"], "setting").round(2).to_string())
