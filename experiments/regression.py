"""Compare this checkout with regression.csv; exit with 1 on a loss. `--update` stores this run."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import wdes_research as wdes
from experiments.common import HERE, TARGETS, scipy_evaluation, table, timed
from wdes_research._utils.files import write_text
from wdes_research.data.generate import write_masks
from wdes_research.results.table import Table

STORED = HERE / "regression.csv"
# Above the scatter of a mean of three seeds, and of a time ratio between runs.
ALLOWED = {"quality": 1.05, "time": 1.5}
SEEDS = range(3)


def searches():
    """Each case's name, data, options and metric."""
    small = wdes.synthetic(2000, 20, groups=200)
    yield "synthetic", small, {}, "lwd"
    yield "synthetic, wdes", small, {"method": "wdes"}, "lwd"
    yield "synthetic, groups", small, {"groups": "group"}, "lwd"
    yield "synthetic, share_error", small, {"fitness": "share_error"}, "share_error"
    yield "synthetic, 100,000 images", wdes.synthetic(100_000, 150, rarity=0.015), {}, "lwd"
    for name in TARGETS.index if os.environ.get("WDES_DATA") else ():
        yield name, table(name), {}, "lwd"


def reading():
    """The time to count masks over the time to decode them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_masks(wdes.synthetic(300, 8, pixels=480 * 360), folder, 480)
        ours = min(timed(wdes.load, folder, cache=False, jobs=1)[0] for _ in SEEDS)
        return ours / min(
            timed(lambda: [Image.open(p).load() for p in folder.iterdir()])[0] for _ in SEEDS
        )


def measure():
    """A row per case. Times are in SciPy evaluations of one table. Noise only adds, so the
    best of each counts.
    """
    yardstick, rows = wdes.synthetic(2000, 20), {}
    units = []
    wdes.split(yardstick, effort=0.01)  # loads the kernels
    for name, data, settings, metric in searches():
        options = {"groups": "none", **settings}
        units += [scipy_evaluation(yardstick, trials=1) for _ in range(10)]
        runs = [
            timed(wdes.split, data, 10, seed=s, jobs=1, progress=False, **options) for s in SEEDS
        ]
        quality = np.mean([result.metrics[metric] for _, result in runs])
        rows[name] = {"quality": quality, "time": min(seconds for seconds, _ in runs)}
        if len(data) >= 100_000:
            rows[f"{name}, audit"] = {"time": timed(wdes.audit, data, runs[0][1])[0]}
    rows = {name: row | {"time": row["time"] / min(units)} for name, row in rows.items()}
    rows["reading masks"] = {"time": reading()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(ALLOWED)).rename_axis("case")


def compare(now, stored):
    """Each figure over the stored one, and what was lost. A figure that is gone counts as lost."""
    stored = stored.reindex(now.index)
    ratios = now / stored
    lost = (ratios > pd.Series(ALLOWED)) | (now.isna() != stored.isna())
    return ratios.assign(lost=[" and ".join(lost.columns[row]) for row in lost.to_numpy()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true")
    update, now = parser.parse_args().update, measure()
    if update:
        kept = pd.read_csv(STORED, index_col="case") if STORED.exists() else now
        kept = pd.concat([now, kept.drop(now.index, errors="ignore")])
        write_text(STORED, kept.to_csv(float_format="%.4g", lineterminator="\n"))
    verdict = compare(now, pd.read_csv(STORED, index_col="case"))
    print(Table(verdict).to_markdown())
    sys.exit(int(verdict["lost"].ne("").any()))
