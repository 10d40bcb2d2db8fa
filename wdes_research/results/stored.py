"""Opening a saved result."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.loading import as_dataset
from wdes_research.errors import WdesError
from wdes_research.problem.problem import without_empty_classes
from wdes_research.results.result import FORMAT_VERSION, KIND, Point, Result
from wdes_research.results.scorecard import Scorecard
from wdes_research.support.arrays import GENE
from wdes_research.support.files import PathLike, read_record, reading_stored

AS_STORED = ("method", "objectives", "seed", "settings", "versions", "seconds", "stopped", "proof")


def history_frame(columns: dict[str, list[Any]]) -> pd.DataFrame:
    """A stored history, with NaN for null."""
    return pd.DataFrame({n: [np.nan if v is None else v for v in c] for n, c in columns.items()})


def _result(record: dict[str, Any], data: Dataset | None) -> Result:
    card = Scorecard(**record["scorecard"])
    numbers = {name: k for k, name in enumerate(card.fold_names)}
    folds = np.array([numbers[fold] for fold in record["folds"]], GENE)
    index = pd.Series(folds, index=record["ids"]).index.rename("id")
    # Positions must be those of the data in hand, whose rows may be in another order.
    rows = slice(None) if data is None else index.astype(str).get_indexer(list(data.ids))
    return Result(
        **{name: record[name] for name in AS_STORED},
        warnings=record["warnings"],
        history=history_frame(record["history"]),
        data=data,
        _index=index if data is None else data.index,
        _point=Point(folds[rows], record["values"], card),
        _front=[
            Point(np.array(p["folds"], GENE)[rows], p["values"], Scorecard(**p["scorecard"]))
            for p in record["front"]
        ],
        _references=functools.partial(dict, record["references"]),
        _later=[_result(repeat, data) for repeat in record["repeats"]],
    )


def load_result(path: PathLike, data: Any = None) -> Result:
    """Open a result that was saved as `.json`. Give its `data` too, to plot distributions."""
    record = read_record(path, KIND, FORMAT_VERSION)
    dataset = None if data is None else without_empty_classes(as_dataset(data))
    with reading_stored(path):
        result = _result(record, dataset)
        for own in (result, *result._later):
            repr(own), own.to_dict()  # they read nearly every field, so damage shows now
    if dataset is not None and dataset.hash != result._card.hash:
        raise WdesError(
            f"{path} was made from other counts than {dataset.name}. Give its own data."
        )
    return result
