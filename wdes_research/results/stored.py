"""Opening a saved result."""

import functools
from typing import Any

import pandas as pd

from wdes_research._utils.files import PathLike, read_record, reading_stored
from wdes_research.data.dataset import Dataset
from wdes_research.data.loader import as_dataset
from wdes_research.data.splits.parts import guess_roles
from wdes_research.data.splits.stored import read_partition
from wdes_research.errors import WdesError
from wdes_research.request.options import without_empty_classes
from wdes_research.results import records
from wdes_research.results.records import with_cost
from wdes_research.results.result import Result, Solution


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored no roles. It gave a split's folds by name, and a front's by number."""
    names = record["scorecard"]["fold_names"]
    ratios = record["scorecard"]["ratios"]
    parts = {
        "names": names,
        "ratios": ratios,
        "roles": guess_roles(names),
        "buffer": {},
        "inner": {},
    }
    numbers = {name: k for k, name in enumerate(names)}
    return {
        **record,
        "partition": {**parts, "folds": [numbers[fold] for fold in record["folds"]]},
        "front": [
            {**point, "partition": {**parts, "folds": point["folds"]}} for point in record["front"]
        ],
        "repeats": list(map(_from_version_1, record["repeats"])),
    }


def _from_version_2(record: dict[str, Any]) -> dict[str, Any]:
    """Version 2 stored no groups and no cost. Its sentence on leakage was among the settings."""
    units = record["scorecard"]["groups"] or len(record["ids"])
    migrated = {
        **record,
        "history": with_cost(record["history"], units),
        "repeats": list(map(_from_version_2, record["repeats"])),
    }
    if leakage := record["settings"].get("look_alikes"):
        migrated["leakage"] = leakage
    return migrated


def _result(record: dict[str, Any], data: Dataset | None) -> Result:
    index = pd.Series(record["partition"]["folds"], index=record["ids"]).index.rename("id")
    # Positions must be those of the data in hand, whose rows may be in another order.
    rows = None if data is None else index.astype(str).get_indexer(list(data.ids))

    def solution(point: dict[str, Any]) -> Solution:
        partition = read_partition(point["partition"], record.get("groups"))
        if rows is not None:
            partition = partition.reordered(rows)
        card = records.read_scorecard(point["scorecard"])
        # Results before version 4 had neither constraints nor the terms of a user's fitness.
        violations = point.get("violations", {})
        terms = point.get("terms", {})
        return Solution(partition, point["values"], card, violations, terms)

    return Result(
        {**record, "trace": record.get("trace") and records.history_frame(record["trace"])},
        records.history_frame(record["history"]),
        data,
        index if data is None else data.index,
        solution(record),
        list(map(solution, record["front"])),
        functools.partial(dict, record["references"]),
    ).with_repeats([_result(repeat, data) for repeat in record["repeats"]])


def _check_readable(result: Result) -> None:
    """Use nearly all of a result, so that a damaged file fails on loading and not later."""
    repr(result)
    result.to_dict()
    _ = result.assignment


def load_result(path: PathLike, data: Any = None) -> Result:
    """Open a result that was saved as `.json`.

    Parameters
    ----------
    path : path
        The file.
    data : Dataset, path, DataFrame or array, optional
        Its counts, which plots of distributions need.

    Returns
    -------
    Result
        The result, whole.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, folds=4, method="random", seed=0)
    >>> result.save("result.json")
    >>> wdes.load_result("result.json").seed
    0
    """
    record = read_record(path, records.KIND, records.FORMAT_VERSION)
    dataset = None if data is None else without_empty_classes(as_dataset(data))
    with reading_stored(path):
        if dataset is not None and dataset.hash != record["scorecard"]["hash"]:
            raise WdesError(
                f"{path} was made from other counts than {dataset.name}. Give its own data."
            )
        if record["format_version"] <= 1:
            record = _from_version_1(record)
        if record["format_version"] <= 2:
            record = _from_version_2(record)
        result = _result(record, dataset)
        for repeat in (result, *result.repeats):
            _check_readable(repeat)
    return result
