"""The paper's comparison on every real table, and its claim about entropy and size."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import wdes_research as wdes
from experiments.common import METHODS, RUNS, TABLES, asked, publish, publish_figure, table
from wdes_research.plot.canvas import COLOURS, log_if_wide
from wdes_research.problem.profile import entropy

METRICS = ["sd", "pld", "lwd", "lwd_cumulative"]
PRINTED = {
    "Random": (0.42, 9.55e-3, 750),
    "IPS": (10.28, 7.33e-3, 533),
    "WDES": (0.42, 4.56e-3, 514),
}
SEEDS = {"Random": 30, "IPS": 3, "WDES": 3, "(1+1)": 3, "our default": 1}
IMBALANCES, SIZES, RARITIES = (0, 1, 3), (200, 1000, 5000), (0.5, 0.02)


def runs(tables, name, folds, seeds):
    """Each method's runs, under its label."""
    options = {"grid": {"folds": folds}, "groups": "none", "out": RUNS / name}
    return pd.concat(
        wdes.ablate(tables, method=METHODS[label], seeds=n, **options).runs.assign(method=label)
        for label, n in seeds.items()
    )


def voc():
    """The paper's table. Its data are downloaded, so this needs nothing else."""
    seeds = dict.fromkeys([*PRINTED, "(1+1)"], 30)
    found = runs({"voc2012_approx": table("voc2012_approx")}, "paper-voc", [10], seeds)
    rows = []
    for method, scores in found.groupby("method", sort=False):
        rows.append({"method": method})
        for metric in ("sd", "pld", "lwd"):
            rows[-1][metric] = f"{scores[metric].mean():.3g} ± {scores[metric].std().round(9):.2g}"
        for metric, printed in zip(METRICS, PRINTED.get(method, ()), strict=False):
            rows[-1][metric] += f" ({printed:g})"
    publish("paper-voc", rows)


def traits(tables, found):
    """What might foretell the gain, and each method's share error, a row per table."""
    errors = found.pivot_table("share_error", "dataset", "method", sort=False)
    rows = {
        name: {
            "images": len(data),
            "entropy": entropy(data.counts.sum(axis=0)) / np.log2(len(data.classes)),
            "unevenness": np.mean(data.counts.std(axis=0) / data.counts.mean(axis=0))
            / len(data) ** 0.5,
        }
        for name, data in tables.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").join(errors).rename_axis("table")


def correlations(label, own):
    gains = {f"gain of {method}": own["Random"] - own[method] for method in ("WDES", "our default")}
    for quantity, values in {"error of Random": own["Random"], **gains}.items():
        found = {name: spearmanr(own[name], values) for name in ("entropy", "images", "unevenness")}
        shown = {name: f"{rho:+.2f}" + " †" * int(p < 0.05) for name, (rho, p) in found.items()}
        yield {"tables": label, "share error": quantity, **shown}


def draw(swept):
    canvas = Figure((10, 3.6), layout="constrained")
    axes = canvas.subplots(1, len(SIZES), sharey=True, sharex=True)
    for ax, (images, own) in zip(axes, swept.groupby("images"), strict=True):
        for (n, method), rarity in itertools.product(
            enumerate(("Random", "WDES", "our default")), RARITIES
        ):
            line = own[own["rarity"] == rarity]
            look, label = (
                "o-" if rarity == min(RARITIES) else "s--",
                f"{method}, rarest class in {rarity:.0%}",
            )
            ax.plot(line["entropy"], line[method], look, c=COLOURS[n], ms=4, label=label)
        ax.set_title(f"{images:,} synthetic images", fontsize="medium")
        ax.set_xlabel("Entropy over its maximum")
    log_if_wide(axes[0], "y", swept[["Random", "our default"]])
    axes[0].set_ylabel("Share error")
    canvas.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, fontsize="small"
    )
    publish_figure("entropy", canvas)


def claims():
    tables = {name: table(name) for name in TABLES}
    real = runs(tables, "paper", [5], SEEDS)
    measured = traits(tables, real)
    publish("paper-claim", measured.sort_values("entropy"))

    cases = list(itertools.product(SIZES, IMBALANCES, RARITIES))
    made = {
        str(case): wdes.synthetic(case[0], 8, imbalance=case[1], rarity=case[2]) for case in cases
    }
    swept = traits(made, runs(made, "sweep", [5], {"Random": 20, "WDES": 2, "our default": 1}))
    draw(swept.assign(rarity=[case[2] for case in cases]))
    publish(
        "paper-correlations",
        [*correlations("9 real", measured), *correlations("18 synthetic", swept)],
    )


if __name__ == "__main__":
    for part in asked(voc, claims):
        part()
