"""A fixed UNet's scores over 10 folds of CamVid. Choose on one model, and confirm on another."""

import numpy as np

import wdes_research as wdes
from experiments.camvid import fixed_model
from experiments.common import METHODS, RUNS, interval, publish, publish_figure, spread_rows, table
from wdes_research.metrics.confusion import class_scores

SEEDS, QUICK = 100, 0.1
LABELS_ALONE = [
    "balanced",
    "lwd",
    "lwd_relative",
    "balanced(means=0, presence=0)",
    "balanced(relative=4)",
    "balanced(means=1)",
    "share_error",
]


def with_pilot(data):
    pilot = fixed_model("pilot")
    facts = wdes.image_influence(data, pilot)
    facts["own"] = np.nanmean(class_scores(pilot)["iou"], axis=1)
    return {
        "the pilot's IoU of each image": {"metadata": facts, "balance": "own"},
        "the pilot's influence": {"metadata": facts, "balance": "iou"},
        "the pilot's influence alone": {
            "metadata": facts,
            "balance": "iou",
            "fitness": "covariates",
        },
    }


def compared(data, model, methods):
    options = {"seeds": SEEDS, "out": RUNS / "stability"}
    return wdes.compare_stability(data, fixed_model(model), 10, methods=methods, **options)


if __name__ == "__main__":
    data = table("camvid11")
    kinds = [{name: {"fitness": name} for name in LABELS_ALONE}, with_pilot(data)]
    tried = {name: {**own, "effort": QUICK} for kind in kinds for name, own in kind.items()}
    ratios = {
        model: compared(data, model, {"Random": "random", **tried}).compare().set_index("method")
        for model in ("chooser", "confirmer")
    }
    rows = [
        {"balanced on": name}
        | {
            model: interval(*own.loc[name, ["ratio", "ratio_low", "ratio_high"]])
            for model, own in ratios.items()
        }
        for name in tried
    ]
    publish("stability-terms", rows)

    best = ratios["chooser"].loc[list(kinds[1]), "ratio"].idxmin()
    found = compared(data, "confirmer", {**METHODS, best: kinds[1][best]})
    publish("stability", spread_rows(found))
    publish_figure("stability", wdes.plot.stability(found)[0].figure)
