"""The stored form of a result's pieces. The keys here are the file format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.results.scorecard import Scorecard

KIND = "wdes-result"
FORMAT_VERSION = 4


def plain(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """A table as a dict of lists for JSON, with None for missing values."""
    return {
        str(name): [None if pd.isna(value) else value for value in column.tolist()]
        for name, column in frame.items()
    }


def history_frame(columns: dict[str, list[Any]]) -> pd.DataFrame:
    """A stored history as a table, with NaN for missing values."""
    return pd.DataFrame(
        {
            name: [np.nan if value is None else value for value in column]
            for name, column in columns.items()
        }
    )


def write_scorecard(card: Scorecard) -> dict[str, Any]:
    """A scorecard as it is stored."""
    return {
        "dataset": card.dataset,
        "notes": card.notes,
        "hash": card.hash,
        "fold_names": card.fold_names,
        "classes": card.classes,
        "ratios": card.ratios,
        "sizes": card.sizes,
        "groups": card.groups,
        "pinned": card.pinned,
        "totals": card.totals,
        "distance": card.distance,
        "metrics": card.metrics,
        "random": card.random,
        "bounds": card.bounds,
        "covariates": card.covariates,
        "short": card.short,
    }


def read_scorecard(record: dict[str, Any]) -> Scorecard:
    """A stored scorecard. A result's folds hold each image once, so they add up to the dataset."""
    return Scorecard(
        dataset=record["dataset"],
        notes=record["notes"],
        hash=record["hash"],
        fold_names=record["fold_names"],
        classes=record["classes"],
        ratios=record["ratios"],
        sizes=record["sizes"],
        groups=record["groups"],
        pinned=record["pinned"],
        totals=record["totals"],
        distance=record["distance"],
        metrics=record["metrics"],
        random=record["random"],
        bounds=record["bounds"],
        covariates=record["covariates"],
        short=record["short"],
        whole=np.sum(record["totals"], axis=0).tolist(),
        images=sum(record["sizes"]),
    )


def with_cost(history: Mapping[str, Any], units: int | None) -> dict[str, Any]:
    """Add the column `cost` to a history from an older format, which lacks it.

    A move of the local search costs 2 / `units` evaluations. Without `units`, the cost of a row
    with such moves is unknown.
    """
    if "cost" in history:
        return dict(history)
    evaluations = np.array(history["evaluations"], float)
    moves = np.array(history["deltas"], float)
    cost_of_moves = np.where(moves > 0, 2 * moves / (units or np.nan), 0)
    return {**history, "cost": evaluations + cost_of_moves}
