"""Quality against time, beside splitkit, iterative-stratification and scikit-learn."""

import pandas as pd
from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import DOCS, TARGETS, publish, table, timed
from experiments.rivals import iterative_folds, sklearn_folds, splitkit_folds
from wdes_research.metrics.profile import LABELS
from wdes_research.plot.style import COLOURS, log_if_wide

FOLDS, SEEDS, BUDGETS = 10, range(3), (0.1, 0.4, 1.6)
METRICS = ("lwd", "share_error")


def ours(data, seed, seconds, fitness):
    options = {"fitness": fitness, "time_limit": seconds, "effort": 10, "jobs": 1}
    return wdes.split(data, FOLDS, seed=seed, **options).assignment


def splitkit(data, seed, seconds):
    return splitkit_folds(data, dict.fromkeys(map(str, range(FOLDS)), 1), seed, time_budget=seconds)


TOOLS = {
    "our default": (BUDGETS, lambda data, seed, seconds: ours(data, seed, seconds, None)),
    "our share_error": (BUDGETS, lambda data, seed, s: ours(data, seed, s, "share_error")),
    "splitkit": (BUDGETS, splitkit),
    "iterative-stratification": ((0,), lambda data, seed, _: iterative_folds(data, FOLDS, seed)),
    "scikit-learn": ((0,), lambda data, seed, _: sklearn_folds(data, FOLDS, seed)),
}


def runs(name):
    data = table(name)
    for tool, (budgets, call) in TOOLS.items():
        call(data, 0, 0.01)  # imports and kernels are not timed
        for budget in budgets:
            for seed in SEEDS:
                seconds, folds = timed(call, data, seed, budget)
                keys = {"table": name.removesuffix("_approx"), "tool": tool, "budget": budget}
                yield keys | {"seconds": seconds, **wdes.audit(data, folds).metrics}


def draw(medians):
    canvas = Figure((13, 4.6), layout="constrained")
    tables = medians.groupby("table", sort=False)
    for column, (name, own) in zip(
        canvas.subplots(2, len(tables), sharex=True).T, tables, strict=True
    ):
        for ax, metric in zip(column, METRICS, strict=True):
            for n, (tool, curve) in enumerate(own.groupby("tool", sort=False)):
                ax.plot(
                    curve["seconds"],
                    curve[metric],
                    "osD^v"[n] + "-",
                    ms=4,
                    c=COLOURS[n],
                    label=tool,
                )
            log_if_wide(ax, "y", own[metric])
            log_if_wide(ax, "x", medians["seconds"])
            ax.tick_params(labelsize=8)
        column[0].set_title(name, fontsize="medium")
    for ax, metric in zip(canvas.axes[:: len(tables)], METRICS, strict=True):
        ax.set_ylabel(LABELS[metric])
    canvas.supxlabel("Seconds on one core", fontsize="medium")
    canvas.legend(*canvas.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    canvas.savefig(DOCS / "peers.png", dpi=110)


if __name__ == "__main__":
    everything = pd.DataFrame([run for name in TARGETS.index for run in runs(name)])
    medians = everything.groupby(["table", "tool", "budget"], sort=False).median().reset_index()
    draw(medians)
    longest = medians[medians["budget"].isin([0, BUDGETS[-1]])]
    for metric in METRICS:
        publish(f"peers-{metric}", longest.pivot_table(metric, "table", "tool", sort=False))
