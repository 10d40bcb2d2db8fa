"""A split that is to be audited, set against the dataset. It may be faulty in any way."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset, find_rows, unmatched
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.placement import named_folds, with_records
from wdes_research.data.splits.reader import table_of
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.errors import WdesError, listing
from wdes_research.leakage.separation import BY_GROUP


class Placed(NamedTuple):
    """An image that is listed twice counts for its first part."""

    partition: Partition
    assignment: pd.Series  # by row, the name of each listed image's part
    samples: list[Array]  # each part's rows, if numbered folds share images; and else none
    repeated: Array  # the rows in several parts
    strangers: list[str]  # the names that match no image


def _listed(data: Dataset, split: Any) -> pd.DataFrame:
    layout = data.origin.layout
    if split is None and layout:
        split = layout.lists
    if split is None:
        items = layout.items if layout else ()
        if not any(item.part for item in items):
            raise WdesError(
                f"{data.name} is not laid out in train/, val/ and test/ folders. Give a split to "
                "audit, or a YOLO data.yaml as the source."
            )
        split = {}
        for name, item in zip(data.ids, items, strict=True):
            for part in (item.part, *item.other_parts):
                split.setdefault(part, []).append(name)
    table = table_of(split, data)
    return table[table["fold"] != ""].reset_index(drop=True)


def _parts(sizes: pd.Series, named: set[str], options: Mapping[str, Any]) -> Parts:
    """The sizes to judge by: those asked for, else equal folds and named parts as they are."""
    folds, ratios, test = map(options.get, ("folds", "ratios", "test"))
    if isinstance(folds, str) and folds == BY_GROUP:
        return Parts.found(sizes.to_dict(), set(sizes.index))
    if folds is None and ratios is None and test is None:
        return Parts.found(sizes.to_dict(), named)
    numbered = sum(name.isdigit() for name in sizes.index)
    asked = Parts.asked(sizes.sum(), folds or (numbered if test else None), ratios, test)
    if set(map(str, asked.names)) == set(sizes.index):
        return asked
    if ratios is None and test is None and len(sizes) == folds:
        return Parts.weighted(dict.fromkeys(sorted(sizes.index), 1.0), named)
    raise WdesError(
        f"The split has the parts {listing(sizes.index, 12)}, not {listing(asked.names, 12)}. "
        "Give ratios for its own parts, or none."
    )


def _overlapping(listed: pd.DataFrame) -> dict[str, Array]:
    """Each fold's rows, if numbered folds share images, as those of repeated hold-out do."""
    folds = listed[listed["fold"].str.isdecimal().astype(bool)]
    if not folds["row"].duplicated().any():
        return {}
    judged = listed[listed["fold"].str.fullmatch(r"\d+|test").astype(bool)]
    return {str(name): lines["row"].to_numpy() for name, lines in judged.groupby("fold")}


def place(data: Dataset, split: Any, options: Mapping[str, Any]) -> Placed:
    """Read any split, or else the source's own."""
    listed = _listed(data, split)
    listed["row"] = find_rows(data, listed["id"])
    strangers = unmatched(data, listed["id"].tolist(), listed["row"], "split")
    listed = listed[listed["row"] >= 0].drop_duplicates(["row", "fold"])
    firsts = listed.drop_duplicates("row")
    assignment = firsts.set_index("row")["fold"].sort_index()
    if assignment.nunique() < 2:
        twice = listed["fold"].nunique() > 1
        cause = "lists the same images in all its parts" if twice else "has fewer than two parts"
        raise WdesError(f"The split {cause}, so nothing is held out. Make one with wdes split.")
    samples = _overlapping(listed)
    sizes = (
        pd.Series({k: len(rows) for k, rows in samples.items()})
        if samples
        else assignment.value_counts()
    )
    parts = _parts(sizes, named_folds(listed), options)
    names = list(map(str, parts.names))
    folds = np.full(len(data), NOWHERE)
    folds[assignment.index] = pd.Index(names, dtype=object).get_indexer(assignment)
    named = dict(zip(names, parts.names, strict=True))
    return Placed(
        with_records(Partition(parts, folds), firsts, firsts["row"].to_numpy(), data),
        pd.Series([named.get(name, name) for name in assignment], assignment.index),
        [samples[name] for name in names] if samples else [],
        listed.loc[listed["row"].duplicated(), "row"].unique(),
        strangers,
    )
