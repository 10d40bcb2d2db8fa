"""The README's picture: its Python example, on CamVid."""

import io

from PIL import Image

import wdes_research as wdes
from experiments.common import DOCS, table

if __name__ == "__main__":
    data, pictures = table("camvid11"), []
    grid = {"crossover": ["uniform", "foldwise"], "mutation": ["shuffle", "swap"]}
    left = wdes.plot.convergence(
        wdes.ablate(data, folds=5, groups="none", method="wdes", grid=grid, seeds=3)
    )
    front = wdes.split(data, folds=5, groups="none", method="nsga2", fitness=["lwd", "pld"], seed=0)
    for ax in (left, wdes.plot.pareto(front)):
        ax.figure.savefig(png := io.BytesIO(), format="png", dpi=90)
        pictures.append(Image.open(png))
    first, second = pictures
    both = Image.new("RGB", (first.width + second.width, max(first.height, second.height)), "white")
    both.paste(first)
    both.paste(second, (first.width, 0))
    both.save(DOCS / "ablation.png")
