"""Whether the intervals of a score hold, what its checks catch, and what scoring costs."""

import numpy as np
import pandas as pd
from PIL import Image
from scipy import stats

import wdes_research as wdes
from experiments.common import asked, hold_to, publish, real, timed
from wdes_research._kernels.sums import fold_sums
from wdes_research.data.pixels.pairs import Mask
from wdes_research.scores.agreement import Overlap, better_turn
from wdes_research.scores.confusion import Outcomes, class_mean
from wdes_research.scores.intervals import FEWEST_PAIRED, Jackknife
from wdes_research.scores.predictions import SAMPLED

DRAWS = 1000
RESAMPLES = 100
CHECKED_DRAWS = 100
DATASETS = ("camvid11", "magnetic_tile", "msrc", "ccp")
MODELS = ("dinov2", "resnet", "unet")


def stored(name):
    """By model, each image's intersections and unions; the true pixels; and each image's group."""
    files = {model: np.load(real() / f"predictions/{name}-{model}.npz") for model in MODELS}
    outcomes = {model: Outcomes.of(file["matrices"].astype(float)) for model, file in files.items()}
    groups = files["unet"]["ids"]
    path = real() / f"predictions/{name}-groups.csv"
    if path.exists():
        groups = pd.read_csv(path, dtype=str, index_col=0).iloc[:, 0][groups]
    fractions = {model: np.stack(found.fractions("iou")) for model, found in outcomes.items()}
    return fractions, outcomes["unet"].true, pd.factorize(groups)[0]


def mean_iou(fractions, weights):
    intersections, unions = weights @ fractions
    return class_mean(intersections / np.where(unions > 0, unions, np.nan))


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
    rng = np.random.default_rng(0)
    count = groups.max() + 1
    rows = []
    holds = fold_sums(true, groups, count) > 0
    sums = {m: [fold_sums(part, groups, count) for part in f] for m, f in fractions.items()}

    def jackknives(drawn):
        found = {m: Jackknife.of(a[drawn], b[drawn], holds[drawn]) for m, (a, b) in sums.items()}
        return found | {"difference": found["dinov2"] - found["resnet"]}

    truths = jackknives(np.arange(count))
    for _ in range(DRAWS):
        drawn = rng.integers(count, size=size)
        for model, found in jackknives(drawn).items():
            reach = found.margin(fewest=FEWEST_PAIRED) if model == "difference" else found.margin()
            row = {"model": model, "off": found.mean - truths[model].mean, "reach": reach}
            reaches = found.class_margins()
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
    for name in DATASETS:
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


def stops(matrices):
    """Whether the check of the numbering stops a model with these confusion matrices."""
    row, true, value = places = matrices.nonzero()
    cells = {"row": row, "true": true.astype(str), "value": value, "pixels": matrices[places]}
    overlap = Overlap.of(pd.DataFrame(cells))
    size = matrices.shape[-1]

    def shifted(shift):
        return {n: str(n + shift) for n in overlap.values if 0 <= n + shift < size}

    shifts = [shifted(k) for k in (1, -1) if len(shifted(k)) == len(overlap.values)]
    return overlap.better_numbering(shifted(0), shifts) is not None


def renumbered(matrices, rng):
    """The matrices as they are, and as three wrong numberings would make them."""
    size = matrices.shape[-1]
    shifted = np.roll(matrices, -1, axis=2)  # as after reduce_zero_label
    shifted[:, :, 0] += matrices[:, :, 0]
    shifted[:, :, -1] = 0
    holders = matrices.any(axis=2).sum(axis=0) + 1e-9
    pair = rng.choice(size, 2, replace=False, p=holders / holders.sum())
    exchanged = np.arange(size)
    exchanged[pair] = pair[::-1]
    return {
        "right": matrices,
        "shifted": shifted,
        "shuffled": matrices[:, :, rng.permutation(size)],
        "two exchanged": matrices[:, :, exchanged],
    }


def numbering_rows(rng):
    for name in DATASETS:
        for model in MODELS:
            matrices = np.load(real() / f"predictions/{name}-{model}.npz")["matrices"]
            fractions = np.stack(Outcomes.of(matrices).fractions("iou"))
            row = {"dataset": name, "model": model}
            row["mean IoU"] = f"{mean_iou(fractions, np.ones(len(matrices))):.2f}"
            by_size = {}
            for size in (len(matrices), 10):
                draws = []
                for _ in range(CHECKED_DRAWS):
                    drawn = matrices[rng.choice(len(matrices), size, replace=False)]
                    draws.append({k: stops(own) for k, own in renumbered(drawn, rng).items()})
                by_size[size] = pd.DataFrame(draws).mean()
            shares = pd.DataFrame(by_size).map("{:.0%}".format)
            yield row | shares.agg(" / ".join, axis=1).to_dict()


def orientation_rows(rng):
    data = wdes.load(real() / "masks/msrc")

    def thumbnails(paths):
        masks = (Mask(np.asarray(Image.open(path)), {}) for path in paths)
        return np.stack([mask.thumbnail().pixels for mask in masks]).astype(int)

    truths = thumbnails(data.paths["mask"])
    truths[truths == 255] = -1
    for model in ("dinov2", "resnet"):
        predictions = thumbnails(real() / f"predictions/msrc/{model}/{n}.png" for n in data.ids)
        forms = {
            "right": predictions,
            "of other images": rng.permutation(predictions),
            "transposed": predictions.transpose(0, 2, 1),
            "upside down": predictions[:, ::-1],
            "mirrored": predictions[:, :, ::-1],
        }
        draws = []
        for _ in range(CHECKED_DRAWS):
            drawn = rng.choice(len(data), SAMPLED, replace=False)
            draws.append(
                {
                    form: better_turn(truths[drawn], own[drawn], {(1, 1)}, True) is not None
                    for form, own in forms.items()
                }
            )
        yield {"model": model} | pd.DataFrame(draws).mean().map("{:.0%}".format).to_dict()


def checks():
    """How often the checks stop real models: read rightly, and misread on purpose."""
    publish("numbering-check", list(numbering_rows(np.random.default_rng(0))))
    publish("orientation-check", list(orientation_rows(np.random.default_rng(0))))


def cost():
    data = wdes.load(real() / "masks/msrc")
    folder = real() / "predictions/msrc/dinov2"
    split = real() / "predictions/msrc-halves.csv"
    files = [*data.paths["mask"], *folder.iterdir()]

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
    for part in asked(coverage, checks, cost):
        part()
