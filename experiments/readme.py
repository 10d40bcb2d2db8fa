"""The README's picture: its Python example, on CamVid."""

from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import publish_figure, table

if __name__ == "__main__":
    data, canvas = table("camvid11"), Figure((11, 3.8), layout="constrained")
    left, right = canvas.subplots(1, 2)
    grid = {"crossover": ["uniform", "foldwise"], "mutation": ["shuffle", "swap"]}
    wdes.plot.convergence(wdes.ablate(data, folds=5, method="wdes", grid=grid, seeds=3), ax=left)
    front = wdes.split(data, folds=5, method="nsga2", fitness=["lwd", "pld"], seed=0)
    wdes.plot.pareto(front, ax=right)
    publish_figure("ablation", canvas)
