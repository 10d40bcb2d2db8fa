"""The paper's protocol on CamVid: a fresh UNet for each of 5 folds. Stop it, and it resumes."""

import sys

import wdes_research as wdes
from experiments.camvid import RETRAINED, retrain
from experiments.common import METHODS, RUNS, publish, publish_figure, spread_rows, table

SEEDS = 8


def comparison(seeds):
    name, out = f"unet {RETRAINED}", RUNS / "retraining"
    options = {"methods": METHODS, "seeds": seeds, "out": out, "model_name": name}
    return wdes.compare_stability(table("camvid11"), retrain, 5, **options)


if __name__ == "__main__":
    found = comparison(int(sys.argv[1]) if sys.argv[1:] else SEEDS)
    publish("retraining", spread_rows(found))
    publish_figure("retraining", wdes.plot.stability(found)[0].figure)
