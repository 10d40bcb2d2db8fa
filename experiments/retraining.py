"""A fresh head on DINOv2 for each of 5 folds: what leakage does, and the paper's protocol."""

import wdes_research as wdes
from experiments.common import METHODS, RUNS, asked, publish, spread_rows
from experiments.models import FRAMES, MODELS, dataset, look_alikes, retrained
from wdes_research.results.table import Table

MODEL = "DINOv2"


def comparison(source, methods, seeds):
    """Stop it, and it resumes."""
    options = {"out": RUNS / f"retraining/{source}", "model_name": str(MODELS[MODEL])}
    model = retrained(source, MODEL)
    return wdes.compare_stability(
        dataset(source), model, 5, methods=methods, seeds=seeds, **options
    )


def leakage():
    apart = {
        "camvid11": {"sequence": FRAMES, "stretch": 35, "buffer": 3},
        "magnetic_tile": look_alikes("magnetic_tile"),
    }
    rows = []
    for source, options in apart.items():
        methods = {"random": "random", "balanced": "memetic", "leak-proof": options}
        means = comparison(source, methods, 3).scores.groupby(["method", "seed"])["iou"].mean()
        cells = {
            m: f"{means[m].mean():.3f} ({means[m].min():.3f} to {means[m].max():.3f})"
            for m in methods
        }
        rows.append({"dataset": source, **cells})
    publish("leakage-scores", rows)


def protocol():
    print(Table(spread_rows(comparison("camvid11", METHODS, 8))).to_markdown())


if __name__ == "__main__":
    for part in asked(leakage, protocol):
        part()
