"""`wdes demo`: the whole job, on synthetic masks."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import wdes_research as wdes
from wdes_research._utils.files import atomic, make_folder, write_text
from wdes_research.data.generate import write_masks
from wdes_research.errors import WdesError
from wdes_research.problem.profile import LABELS
from wdes_research.results.table import format_number
from wdes_research.results.wording import as_text

SIDE = 96  # of a mask, in pixels
FOLDS = 5
MARKER = "synthetic-classes.txt"  # a folder with this file is the demo's own, and may be reused
METHODS = {
    "random": "a random split",
    "ips": "the paper's baseline",
    "wdes": "the paper's algorithm",
    "memetic": "the default",
}


def _save(canvas: Figure, path: Path) -> None:
    with atomic(path) as temporary:
        canvas.savefig(temporary, format="png", dpi=130)


def _plots(results: dict[str, wdes.Result], folder: Path) -> None:
    canvas = Figure((11, 4), layout="constrained")
    for ax, name in zip(canvas.subplots(1, 2), ("random", "memetic"), strict=True):
        wdes.plot.shares(results[name], ax=ax)
        ax.set_title(f"Synthetic masks: {METHODS[name]}", fontsize="medium")
    _save(canvas, folder / "shares.png")
    canvas = Figure((11, 4), layout="constrained")
    wdes.plot.convergence(
        [results["wdes"], results["memetic"]], "generation", ax=canvas.subplots(1, 2)
    )
    _save(canvas, folder / "convergence.png")


def demo(out: str, progress: bool) -> None:
    """Write masks, read them back, split them by each method, and save plots."""
    folder = make_folder(out)
    if any(folder.iterdir()) and not (folder / MARKER).exists():
        raise WdesError(f"{folder} holds files that are not the demo's. Give --out a new folder.")
    drawn = wdes.synthetic(600, 8, rarity=0.02, pixels=SIDE**2)
    write_text(folder / MARKER, "\n".join(drawn.classes) + "\n")
    write_masks(drawn, folder / "synthetic-masks", SIDE)
    data = wdes.load(folder / "synthetic-masks", classes=folder / MARKER, progress=progress)
    results = {
        method: wdes.split(data, FOLDS, method=method, seed=0, progress=progress)
        for method in METHODS
    }
    results["memetic"].save(folder / "split.csv")
    _plots(results, folder)

    shown = ("lwd", "pld", "share_error", "missing")
    rows = [
        {
            "Method": name,
            **{LABELS[metric]: format_number(result.metrics[metric]) for metric in shown},
            "": METHODS[name],
        }
        for name, result in results.items()
    ]
    print(results["memetic"], as_text([pd.DataFrame(rows)]), sep="\n\n")
    print(f"\nWrote the synthetic masks, split.csv, shares.png and convergence.png in {folder}")
    print("For your own masks: wdes split FOLDER --folds 5 --out split.csv")
