"""Whether the intervals of a score hold, and what scoring costs."""

import numpy as np
import pandas as pd
from PIL import Image
from scipy import stats

import wdes_research as wdes
from experiments.common import asked, hold_to, publish, real, timed
from wdes_research._kernels.sums import fold_sums
from wdes_research.scores.confusion import Outcomes, class_mean
from wdes_research.scores.intervals import FEWEST_PAIRED, Jackknife

DRAWS, RESAMPLES = 1000, 100
MODELS = ("dinov2", "resnet", "unet")


def stored(name):
    """By model, each image's intersections and unions; the true pixels; and each image's group."""
    files = {model: np.load(real() / f"predictions/{name}-{model}.npz") for model in MODELS}
    outcomes = {model: Outcomes.of(file["matrices"].astype(float)) for model, file in files.items()}
    ids, path = files["unet"]["ids"], real() / f"predictions/{name}-groups.csv"
    groups = pd.read_csv(path, dtype=str, index_col=0).iloc[:, 0][ids] if path.exists() else ids
    fractions = {model: np.stack(found.fractions("iou")) for model, found in outcomes.items()}
    return fractions, outcomes["unet"].true, pd.factorize(groups)[0]


def mean_iou(fractions, weights):
    above, below = weights @ fractions
    return class_mean(above / np.where(below > 0, below, np.nan))


def usual_intervals(fractions, groups, drawn, rng):
    """The bootstrap of images, and the t interval over five folds of whole groups."""
    images = np.bincount(drawn, minlength=groups.max() + 1)[groups]
    weights = rng.multinomial(images.sum(), images / images.sum(), RESAMPLES)
    parts = [np.bincount(drawn[k::5], minlength=groups.max() + 1)[groups] for k in range(5)]
    folds = mean_iou(fractions, np.array(parts))
    reach = stats.t.ppf(0.975, 4) * stats.sem(folds)
    bootstrap = np.quantile(mean_iou(fractions, weights), [0.025, 0.975])
    return bootstrap, folds.mean() + np.array([-reach, reach])


def trial(fractions, true, groups, size):
    """A row for each draw of groups, and each model or difference."""
    rng, count, rows = np.random.default_rng(0), groups.max() + 1, []
    holds = fold_sums(true, groups, count) > 0
    sums = {m: [fold_sums(part, groups, count) for part in f] for m, f in fractions.items()}

    def jackknives(drawn):
        found = {m: Jackknife.of(a[drawn], b[drawn], holds[drawn]) for m, (a, b) in sums.items()}
        return found | {"difference": found["dinov2"] - found["resnet"]}

    truths = jackknives(np.arange(count))
    for _ in range(DRAWS):
        drawn = rng.integers(count, size=size)
        for model, found in jackknives(drawn).items():
            reach = found.reach(fewest=FEWEST_PAIRED) if model == "difference" else found.reach()
            row = {"model": model, "off": found.mean - truths[model].mean, "reach": reach}
            reaches = found.class_reaches()
            row["classes"] = (abs(found.classes - truths[model].classes) <= reaches).sum()
            row["intervals"] = np.count_nonzero(~np.isnan(reaches))
            if model == "dinov2":
                usual = usual_intervals(fractions[model], groups, drawn, rng)
                row["images"], row["folds"] = (a <= truths[model].mean <= b for a, b in usual)
            rows.append(row)
    return pd.DataFrame(rows)


def span(values):
    low, high = (f"{value:.2f}" for value in (min(values), max(values)))
    return "" if low == "nan" else low if low == high else f"{low} to {high}"


def coverage():
    rows = []
    for name in ("camvid11", "magnetic_tile", "msrc", "ccp"):
        fractions, true, groups = stored(name)
        for size in (groups.max() + 1, max(12, (groups.max() + 1) // 5)):
            every = trial(fractions, true, groups, size)
            given = every.dropna(subset="reach").assign(held=lambda t: t["off"].abs() <= t["reach"])
            held = given.groupby("model")["held"].mean().reindex([*MODELS, "difference"])
            # The true spread needs an interval that reaches 1.96 deviations of the estimate.
            width = given.groupby("model")["reach"].median() / every.groupby("model")["off"].std()
            scores = every[every["model"] != "difference"]
            rows.append(
                {
                    "dataset": name,
                    "groups": size,
                    "given": f"{scores['reach'].notna().mean():.0%}",
                    "a score": span(held[list(MODELS)]),
                    "a difference": span([held["difference"]]),
                    "a class": span(
                        [scores["classes"].sum() / (scores["intervals"].sum() or np.nan)]
                    ),
                    "width": span([*width.dropna() / 1.96] or [np.nan]),
                    "bootstrap of images": span([every["images"].dropna().mean()]),
                    "t over folds": span([every["folds"].dropna().mean()]),
                }
            )
    publish("coverage", rows)


def cost():
    data, folder = wdes.load(real() / "masks/msrc"), real() / "predictions/msrc/dinov2"
    split, files = real() / "predictions/msrc-halves.csv", [*data.paths["mask"], *folder.iterdir()]

    def best(function):
        return min(timed(function)[0] for _ in range(7))

    decoding = best(lambda: [np.asarray(Image.open(file)).size for file in files])
    ratios = {
        n: best(lambda n=n: wdes.score_folds(data, split, folder, jobs=n)) / decoding
        for n in (1, 2)
    }
    hold_to(2, ratios[1], "scoring over decoding")
    publish(
        "score-cost", [{"cores": n, "scoring over decoding": ratio} for n, ratio in ratios.items()]
    )


if __name__ == "__main__":
    for part in asked(coverage, cost):
        part()
