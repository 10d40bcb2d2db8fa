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
from wdes_research._utils.files import atomic, write_text
from wdes_research.results.table import Table
from wdes_research.scores.confusion import SCORES

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
RUNS = HERE.parent / "runs"
TARGETS = pd.read_csv(HERE / "targets.csv", index_col="table")
TABLES = [*TARGETS.index, "cholecseg8k_approx", "camvid32_val"]
PAPER_EVALUATIONS = 3000
METHODS = {"Random": "random", "IPS": "ips", "WDES": "wdes", "(1+1)": "one_plus_one"}
METHODS["our default"] = "memetic"
FACTORIAL = {
    "folds": 10,
    "groups": "none",
    "method": "wdes",
    "evaluations": PAPER_EVALUATIONS,
    "grid": {
        "crossover": ["uniform", "foldwise"],
        "mutation": ["shuffle", "swap"],
        "population": [10, 100],
        "mutation_prob": [0.2, 0.9],
        "elitism": [0, 2],
    },
}

warnings.simplefilter("ignore", wdes.WdesWarning)


def real() -> Path:
    """The folder of real datasets."""
    if not os.environ.get("WDES_DATA"):
        sys.exit("This benchmark needs the real datasets: set WDES_DATA (see docs/datasets.md).")
    return Path(os.environ["WDES_DATA"])


def table(name: str) -> wdes.Dataset:
    """A real count table: by name where it is public, and else from `WDES_DATA`."""
    if name.removesuffix("_approx") in wdes.datasets.names():
        return wdes.datasets.load(name)
    return wdes.load(real() / "counts" / f"{name}.csv")


def best_front(name: str) -> np.ndarray:
    """The best points of `lwd` and `pld` that are known for a table in 10 folds without groups."""
    known = pd.read_csv(HERE / "best_fronts.csv")
    return known.loc[known["table"] == name, ["lwd", "pld"]].to_numpy()


def asked(*parts):
    """The parts of a benchmark that the command line names, or else all."""
    return [part for part in parts if part.__name__ in sys.argv or len(sys.argv) == 1]


def timed(function, *arguments, **options):
    """A call's seconds and its value."""
    started = time.perf_counter()
    value = function(*arguments, **options)
    return time.perf_counter() - started, value


def peak_gigabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would include what the parent held
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def scipy_evaluation(data: wdes.Dataset, folds: int = 10, trials: int = 20) -> float:
    """Seconds for one evaluation of lwd through SciPy, as the paper's search does it."""
    rng, counts = np.random.default_rng(0), data.counts.astype(float)

    def lwd():
        genes = rng.permutation(len(counts)) % folds
        parts = [counts[genes == k] for k in range(folds)]
        return [list(map(wasserstein_distance, part.T, counts.T)) for part in parts]

    return sum(timed(lwd)[0] for _ in range(trials)) / trials


def hold_to(target: float, value: float, what: str) -> float:
    """The value. How it stands to the project's own target is printed, and not published."""
    print(f"{what}: {value:.4g}, {'within' if value <= target else 'MISSES'} the target {target:g}")
    return value


def interval(value: float, low: float, high: float, digits: int = 2) -> str:
    """A figure and its interval, if it has one."""
    span = "" if np.isnan(low) else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{span}"


def spread_rows(found: wdes.Stability) -> list[dict]:
    """A row per method: mean IoU, its deviation, and each score's deviation over the baseline's."""
    tables = {label: found.compare(score) for score, label in SCORES.items()}
    return [
        {"method": row["method"], "mean IoU": row["mean"]}
        | {"IoU std": interval(*row[["std", "low", "high"]], digits=4)}
        | {
            f"{label} ratio": interval(*own.loc[n, ["ratio", "ratio_low", "ratio_high"]])
            for label, own in tables.items()
        }
        for n, row in tables["IoU"].iterrows()
    ]


def publish_figure(name: str, figure) -> None:
    """Save a picture for the docs."""
    with atomic(DOCS / f"{name}.png") as temporary:
        figure.savefig(temporary, format="png", dpi=110)


def publish(name: str, rows) -> None:
    """Print a table, and put it in the place in the docs that is marked for it."""
    publish_text(name, Table(rows).to_markdown())


def publish_text(name: str, text: str) -> None:
    """The same for any Markdown."""
    print(f"{name}\n{text}\n", flush=True)
    marked = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.S)
    texts = {
        page: page.read_text("utf-8") for page in (*DOCS.glob("*.md"), HERE.parent / "README.md")
    }
    pages = [page for page, old in texts.items() if marked.search(old)]
    if not pages:
        sys.exit(f"No page in docs/ has the marker <!-- {name} -->.")
    for page in pages:
        write_text(page, marked.sub(lambda found: f"{found[1]}\n{text}\n\n{found[2]}", texts[page]))
