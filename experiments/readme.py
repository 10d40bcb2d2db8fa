"""The README's picture: its research example on CamVid, at the paper's budget."""

from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import FACTORIAL, RUNS, publish_figure, table

if __name__ == "__main__":
    study = wdes.ablate(table("camvid11"), seeds=8, out=RUNS / "factorial", **FACTORIAL)
    figure = Figure((10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    wdes.plot.importance(study, ax=left)
    wdes.plot.interaction(study, "mutation_prob", "mutation", ax=right)
    publish_figure("ablation", figure)
