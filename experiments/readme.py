"""The README's pictures, on CamVid: two splits, and its research example at the paper's budget."""

from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import FACTORIAL, RUNS, asked, publish_figure, table


def shares():
    figure = Figure((11, 3.9), layout="constrained")
    titles = {"random": "A random split", "memetic": "Our split"}
    for ax, (method, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        split = wdes.split(table("camvid11"), 10, groups="none", method=method, seed=0)
        wdes.plot.shares(split, ax=ax).set_title(title)
    publish_figure("shares", figure)


def ablation():
    study = wdes.ablate(table("camvid11"), seeds=8, out=RUNS / "factorial", **FACTORIAL)
    figure = Figure((10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    wdes.plot.importance(study, ax=left)
    wdes.plot.interaction(study, "mutation_prob", "mutation", ax=right)
    publish_figure("ablation", figure)


if __name__ == "__main__":
    for part in asked(shares, ablation):
        part()
