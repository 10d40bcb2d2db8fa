"""The outputs and pictures of docs/tutorial.md, from the page's own commands on MSRC."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir

from matplotlib.figure import Figure

import wdes_research as wdes
from experiments.common import DOCS, publish_figure, publish_text, real

COMMAND = re.compile(r"```sh\nwdes (.*)\n```\n\n<!-- (\S+) -->")
FOLDERS = {
    "dataset/images": "images/msrc",
    "dataset/masks": "masks/msrc",
    "predictions": "predictions/msrc/dinov2",
    "other_predictions": "predictions/msrc/resnet",
}
MOST_LINES = 18


def outputs():
    for words, name in COMMAND.findall((DOCS / "tutorial.md").read_text(encoding="utf-8")):
        command = [sys.executable, "-m", "wdes_research", *shlex.split(words)]
        lines = subprocess.check_output(command, text=True).rstrip().splitlines()
        shown = lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 4], "..."]
        publish_text(name, "\n".join(["```text", *map(str.rstrip, shown), "```"]))


def pictures():
    data = wdes.load("dataset")
    figure = Figure((11, 5.5), layout="constrained")
    titles = {"random": "A random split", "memetic": "Our split"}
    for ax, (method, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        wdes.plot.shares(wdes.split(data, 5, method=method, seed=0), ax=ax)
        ax.set_title(title)
    publish_figure("tutorial-shares", figure)
    figure = Figure((6, 5), layout="constrained")
    scores = wdes.score_folds(data, "split.csv", "predictions")
    wdes.plot.class_scores(scores, ax=figure.subplots())
    publish_figure("tutorial-scores", figure)


if __name__ == "__main__":
    source = real().resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for target, original in FOLDERS.items():
            shutil.copytree(source / original, target)
        outputs()
        pictures()
