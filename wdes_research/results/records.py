"""The stored form of a result's pieces. The keys here are the file format."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.results.scorecard import Scorecard

KIND, FORMAT_VERSION = "wdes-result", 4


def plain(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """A table's columns as JSON holds them."""
    return {str(n): [None if pd.isna(v) else v for v in c.tolist()] for n, c in frame.items()}


def history_frame(columns: dict[str, list[Any]]) -> pd.DataFrame:
    """A stored history, with NaN for null."""
    return pd.DataFrame({n: [np.nan if v is None else v for v in c] for n, c in columns.items()})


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
    """A history from before the one meter lacks `cost`. Its moves count where `units` is known."""
    if "cost" in history:
        return dict(history)
    evaluations, deltas = (np.array(history[name], float) for name in ("evaluations", "deltas"))
    return {
        **history,
        "cost": evaluations + np.where(deltas > 0, 2 * deltas / (units or np.nan), 0),
    }
