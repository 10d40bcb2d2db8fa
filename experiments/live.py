"""What live curves cost in a real kernel: a cell's time with them, divided by its time without.

The first argument scales the work.
"""

import sys
from datetime import datetime
from statistics import median

import nbformat
from nbclient import NotebookClient

from experiments.common import hold_to

SCALE = float(sys.argv[1]) if sys.argv[1:] else 1
PAIRS = [(False, True), (True, False)] * 5  # both orders, as a machine's speed drifts
START = f"""
import time
import wdes_research as wdes

data = wdes.synthetic(700, 11, seed=0)
plain = {{"folds": 10, "local_search": False, "progress": False}}
grid = {{"mutation": ["swap", "shuffle"], "population": [20, 100]}}
wdes.plot.convergence(wdes.split(data, method="wdes", evaluations=200, **plain))

def budget(method, seconds):
    wdes.split(data, method=method, evaluations=500, **plain)
    taken = wdes.split(data, method=method, evaluations=3000, **plain).seconds
    return round(3000 * seconds * {SCALE} / taken)

budgets = {{"wdes": budget("wdes", 5), "nsga2": budget("nsga2", 5)}}

def search(method, live):
    options = {{**plain, "callbacks": [wdes.plot.live()] if live else [], "seed": 0}}
    wdes.split(data, method=method, evaluations=budgets[method], **options)

def study(live):
    options = {{**plain, "progress": "live" if live else False, "seeds": 8, "jobs": 1}}
    wdes.ablate(data, method="wdes", grid=grid, evaluations=budgets["wdes"] // 32, **options)
"""
CALLS = {"a search": "search('wdes', {})", "a front": "search('nsga2', {})", "a study": "study({})"}


def seconds(cell):
    """From the cell's start until the kernel is idle, which is after the last picture."""
    stamps = cell.metadata.execution
    start, end = (
        datetime.fromisoformat(stamps[f"iopub.status.{state}"]) for state in ("busy", "idle")
    )
    return (end - start).total_seconds()


if __name__ == "__main__":
    order = [(name, live) for name in CALLS for pair in PAIRS for live in pair]
    sources = [START, *(CALLS[name].format(live) for name, live in order)]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, timeout=600).execute()
    times = {key: [] for key in order}
    for key, cell in zip(order, notebook.cells[1:], strict=True):
        times[key].append(seconds(cell))
    for name in CALLS:
        pairs = zip(times[name, True], times[name, False], strict=True)
        ratio = median(watched / unwatched for watched, unwatched in pairs)
        hold_to(1.1, ratio, f"{name} of {median(times[name, False]):.1f} s")
