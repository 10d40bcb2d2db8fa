"""How steady a fixed model's score is over folds. Choose on the UNet, and confirm on the others.

Models that are named on the command line are the only ones judged.
"""

import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import RUNS, interval, publish, publish_figure
from experiments.models import SETTINGS, dataset, fixed_model, setting
from wdes_research.plot.canvas import COLOURS

SEEDS, RANDOM_SEEDS, QUICK = 32, 200, 0.05
# Each judged model, with the pilot of its own family and that of the other.
PILOTS = {
    "UNet": ("small UNet", "ResNet"),
    "DINOv2": ("ResNet", "small UNet"),
    "large UNet": ("small UNet", "ResNet"),
}
JUDGED = sys.argv[1:] or list(PILOTS)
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


def with_pilot(data, pilot):
    right, true = pilot.diagonal(axis1=1, axis2=2), pilot.sum(axis=2)
    errors = pd.DataFrame(np.hstack([right, true + pilot.sum(axis=1) - right, true]), data.index)
    return {
        "influence": {"metadata": wdes.image_influence(data, pilot), "balance": "iou"},
        "class by class": {"metadata": errors.add_prefix("e"), "fitness": "balanced=1,pilot_iou=1"},
    }


def ratios(name):
    """By model and method, the deviation of mean IoU over that of random splits."""
    source, folds, together = setting(name)
    data, methods = dataset(source), dict(PLAIN)
    if "images" in together:  # found once, and not for each method
        together = {"groups": wdes.find_duplicates(data, together["images"])["group"].to_numpy()}
    for pilot in PILOTS["UNet"]:
        own = with_pilot(data, fixed_model(name, pilot))
        methods |= {
            f"{pilot}: {kind}": options | {"effort": QUICK} for kind, options in own.items()
        }
    for model in JUDGED:
        same, other = PILOTS[model]
        matrices, options = (
            fixed_model(name, model),
            {"out": RUNS / f"stability/{name}", **together},
        )
        parts = [
            wdes.compare_stability(
                data, matrices, folds, methods=own, seeds=seeds, absent="skip", **options
            ).scores
            for own, seeds in (({"Random": "random"}, RANDOM_SEEDS), (methods, SEEDS))
        ]
        table = wdes.Stability(pd.concat(parts)).compare()
        table["method"] = table["method"].str.replace(f"{same}:", "pilot of its family:")
        table["method"] = table["method"].str.replace(f"{other}:", "pilot of the other:")
        yield table.assign(setting=name, model=model)


def draw(found):
    canvas = Figure((11, 4.2), layout="constrained")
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
            rows = np.arange(len(methods)) + 0.25 * (n - 1)
            ax.errorbar(
                own["ratio"], rows, xerr=reach, fmt="os^"[n], ms=4, c=COLOURS[n], label=model
            )
        ax.axvline(1, c="grey", lw=1)
        ax.set_title(name, fontsize="medium")
    axes[0].set_yticks(range(len(methods)), methods)
    axes[0].invert_yaxis()
    canvas.supxlabel(
        "Deviation of mean IoU over folds, over that of random splits", fontsize="medium"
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
