"""Quality against time, beside splitkit, iterative-stratification and scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import wdes_research as wdes
from experiments import rivals
from experiments.common import TABLES, publish, publish_figure, table, timed
from wdes_research.plot.canvas import COLOURS, log_if_wide
from wdes_research.problem.profile import Profile

FOLDS, SEEDS, BUDGETS = 10, range(3), (0.1, 0.4, 1.6)


def ours(data, folds, seed, time_budget, aim=lambda data: {}):
    limits = {"time_limit": time_budget, "effort": 10, "jobs": 1}
    return wdes.split(data, folds, groups="none", seed=seed, **limits, **aim(data)).assignment


def splitkit(data, folds, seed, time_budget):
    ratios = dict.fromkeys(map(str, range(folds)), 1)
    return rivals.splitkit_folds(data, ratios, seed, time_budget=time_budget)


def at_totals(data):
    weights = dict(zip(data.classes, 1 / data.counts.sum(axis=0), strict=True))
    return {"fitness": "balanced(means=10)", "class_weights": weights}


def at_presence(data):
    held = pd.DataFrame(data.counts > 0, data.index).add_prefix("holds ")
    return {"metadata": held, "balance": list(held), "fitness": "balanced=1,covariates=20"}


def at_label(data):
    return {
        "metadata": pd.DataFrame({"label": rivals.one_label(data)}, data.index),
        "balance": "label:category",
        "fitness": "balanced=1,covariates=5",
    }


# Each peer: its call, the name and measure of its own objective, and our options for that.
PEERS = {
    "splitkit": (splitkit, "splitkit's cost", rivals.splitkit_cost, at_totals),
    "iterative-stratification": (
        rivals.iterative_folds,
        "Presence error",
        rivals.presence_error,
        at_presence,
    ),
    "scikit-learn": (rivals.sklearn_folds, "Label error", rivals.label_error, at_label),
}


def runs(name):
    data = table(name)
    problem = wdes.Problem(data, FOLDS, groups="none")
    tools = {"our default": ours} | {peer: own[0] for peer, own in PEERS.items()}
    tools |= {f"ours, aimed at {peer}": partial(ours, aim=own[3]) for peer, own in PEERS.items()}
    for tool, call in tools.items():
        searches = tool not in PEERS or tool == "splitkit"
        for budget in (0.01, *BUDGETS) if searches else (0.01, BUDGETS[0]):
            for seed in SEEDS:
                seconds, folds = timed(call, data, FOLDS, seed, *[budget] * searches)
                if budget in BUDGETS:  # the first round loads imports and kernels
                    folds = np.asarray(folds).astype(int)
                    yield {
                        "table": name.removesuffix("_approx"),
                        "tool": tool,
                        "budget": budget,
                        "seconds": seconds,
                        "LWD (pixels)": Profile.of(problem.space, problem.encode(folds)).metric(
                            "lwd"
                        ),
                    } | {label: cost(data, folds) for _, label, cost, _ in PEERS.values()}


def draw(medians):
    shown = {"LWD (pixels)": "splitkit"} | {own[1]: peer for peer, own in PEERS.items()}
    tables = medians.groupby("table", sort=False)
    canvas = Figure((15, 7.5), layout="constrained")
    grid = canvas.subplots(len(shown), len(tables), sharex=True)
    for column, (name, own) in zip(grid.T, tables, strict=True):
        for ax, (metric, peer) in zip(column, shown.items(), strict=True):
            tools = ["our default", f"ours, aimed at {peer}", *PEERS]
            for n, tool in enumerate(tools):
                curve, label = (
                    own[own["tool"] == tool],
                    "ours, aimed at the row's peer" if n == 1 else tool,
                )
                ax.plot(
                    curve["seconds"],
                    curve[metric],
                    "osD^v"[n] + "-",
                    ms=4,
                    c=COLOURS[n],
                    label=label,
                )
            log_if_wide(ax, "y", own.loc[own["tool"].isin(tools), metric])
            log_if_wide(ax, "x", medians["seconds"])
            ax.set_xticks([0.01, 0.1, 1])
            ax.tick_params(labelsize=7)
        column[0].set_title(name, fontsize="medium")
    for ax, metric in zip(grid[:, 0], shown, strict=True):
        ax.set_ylabel(metric)
    canvas.supxlabel("Seconds on one core", fontsize="medium")
    canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    publish_figure("peers", canvas)


def duel(medians, peer):
    """Ours over the peer's, at its longest budget; beside a one-pass peer, at our shortest."""
    own = medians[medians["budget"] == BUDGETS[-1 if peer == "splitkit" else 0]]
    theirs, default, aimed = (
        own[own["tool"] == tool].set_index("table")
        for tool in (peer, "our default", f"ours, aimed at {peer}")
    )
    columns = {"its seconds": theirs["seconds"], "our seconds": aimed["seconds"]}
    for label, found in (("default", default), ("aimed", aimed)):
        for short, metric in (("lwd", "LWD (pixels)"), ("its own", PEERS[peer][1])):
            columns[f"{label}: {short}"] = (found[metric] / theirs[metric]).round(2)
    return pd.DataFrame(columns)


if __name__ == "__main__":
    everything = pd.DataFrame([run for name in TABLES for run in runs(name)])
    medians = everything.groupby(["table", "tool", "budget"], sort=False).median().reset_index()
    draw(medians)
    duels = {peer: duel(medians, peer) for peer in PEERS}
    spans = {
        peer: table.apply(lambda c: f"{c.min():.2g} to {c.max():.2g}")
        for peer, table in duels.items()
    }
    publish("peers", pd.DataFrame(spans).T.rename_axis("peer"))
