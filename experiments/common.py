"""What the benchmarks share: the real tables, the SciPy baseline, and publishing a table."""

import os
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wasserstein_distance

import wdes_research as wdes
from wdes_research.files import write_text
from wdes_research.results.table import Table

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
RUNS = HERE.parent / "runs"
TARGETS = pd.read_csv(HERE / "targets.csv", index_col="table")
PAPER_EVALUATIONS = 3000

warnings.simplefilter("ignore", wdes.WdesWarning)


def real() -> Path:
    """The folder of real datasets."""
    if not os.environ.get("WDES_DATA"):
        sys.exit("This benchmark needs the real datasets: set WDES_DATA (see docs/datasets.md).")
    return Path(os.environ["WDES_DATA"])


def table(name: str) -> wdes.Dataset:
    """A real count table."""
    return wdes.load(real() / "counts" / f"{name}.csv")


def timed(function, *arguments, **options):
    """A call's seconds and its value."""
    started = time.perf_counter()
    value = function(*arguments, **options)
    return time.perf_counter() - started, value


def scipy_evaluation(data: wdes.Dataset, folds: int = 10, trials: int = 20) -> float:
    """Seconds for one evaluation of lwd through SciPy, as the paper's search does it."""
    rng, counts = np.random.default_rng(0), data.counts.astype(float)

    def lwd():
        genes = rng.permutation(len(counts)) % folds
        parts = [counts[genes == k] for k in range(folds)]
        return [list(map(wasserstein_distance, part.T, counts.T)) for part in parts]

    return sum(timed(lwd)[0] for _ in range(trials)) / trials


def against(value: float, target: float) -> str:
    """A figure beside the target that it should not exceed."""
    return f"{value:.4g} ({target:g}{'' if value <= target else ', missed'})"


def publish(name: str, rows) -> None:
    """Print a table, and put it in the one place in the docs that is marked for it."""
    text = Table(rows).to_markdown()
    print(f"{name}\n{text}\n", flush=True)
    marked = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.S)
    for page in (*DOCS.glob("*.md"), HERE.parent / "README.md"):
        old = page.read_text(encoding="utf-8")
        if marked.search(old):
            write_text(page, marked.sub(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", old))
            return
    sys.exit(f"No page in docs/ has the marker <!-- {name} -->.")
