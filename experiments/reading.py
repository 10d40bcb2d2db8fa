"""Counting masks against Pillow's decoding alone, and start-up times."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import wdes_research as wdes
from experiments.common import asked, publish, real, timed


def decode(folder):
    for path in folder.glob("*.png"):
        with Image.open(path) as image:
            image.load()


def count(folder, jobs, ignore=11):
    shutil.rmtree(os.environ["WDES_CACHE"], ignore_errors=True)  # filling it is a part of the cost
    return timed(wdes.load, folder, ignore=ignore, jobs=jobs)[0]


def reading(scratch):
    folder = real() / "masks/camvid11"
    for copy in range(10):
        shutil.copytree(folder, scratch / f"masks/{copy}", copy_function=shutil.copyfile)
        (scratch / f"masks/{copy}").chmod(0o755)
    trials = [(timed(decode, folder)[0], count(folder, 1)) for _ in range(7)]
    pillow, ours = map(min, zip(*trials, strict=True))
    trials = [[count(scratch / "masks", jobs) for jobs in (1, 2)] for _ in range(3)]
    one, two = map(min, zip(*trials, strict=True))
    again = timed(wdes.load, scratch / "masks", ignore=11)[0]
    rows = [
        ("701 masks, one core", ours, "Pillow's decoding alone", f"{ours / pillow:.2f}x the time"),
        ("7,010 masks, two cores", two, "one core", f"{one / two:.2f}x as fast"),
        ("the same again", again, "the first time", f"{two / again:.1f}x as fast"),
    ]
    publish(
        "reading", [dict(zip(("job", "seconds", "against", "ratio"), r, strict=True)) for r in rows]
    )


def start_up(scratch):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(scratch / "kernels")}
    split = ["split", real() / "masks/camvid11", "--ignore", "11", "--folds", "10", "--seed", "0"]
    split += ["--out", scratch / "split.csv"]
    rows = []
    for label, words in (("--help", ["--help"]), ("first split", split), ("next split", split)):
        command = [sys.executable, "-m", "wdes_research", *words]
        seconds, run = timed(
            subprocess.run, command, env=environment, capture_output=True, check=True
        )
        rows.append({"command": label, "seconds": seconds, "compiles": b"Compiling" in run.stderr})
    publish("start-up", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["WDES_CACHE"] = str(Path(name) / "cache")
        for part in asked(reading, start_up):
            part(Path(name))
