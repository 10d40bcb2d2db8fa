"""Read a split that is to be audited, and match it to the dataset. It may be faulty in any way."""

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


class AuditedSplit(NamedTuple):
    """A split as it was listed. An image that is listed twice counts for its first part."""

    partition: Partition
    assignment: pd.Series  # by row, the name of each listed image's part
    samples: list[Array]  # each part's rows if numbered folds share images, and else empty
    repeated: Array  # the rows in several parts
    unknown: list[str]  # the listed names that match no image


def _listed(data: Dataset, split: Any) -> pd.DataFrame:
    """The split's lines that name a part. Without a split, the source's own is taken."""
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
    folds = options.get("folds")
    ratios = options.get("ratios")
    test = options.get("test")
    if isinstance(folds, str) and folds == BY_GROUP:
        return Parts.found(sizes.to_dict(), set(sizes.index))
    if folds is None and ratios is None and test is None:
        return Parts.found(sizes.to_dict(), named)
    fold_count = folds or None
    if fold_count is None and test:
        fold_count = sum(name.isdigit() for name in sizes.index)
    asked = Parts.asked(sizes.sum(), fold_count, ratios, test)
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


def read_audited_split(data: Dataset, split: Any, options: Mapping[str, Any]) -> AuditedSplit:
    """Read any split, or else the source's own."""
    listed = _listed(data, split)
    listed["row"] = find_rows(data, listed["id"])
    unknown = unmatched(data, listed["id"].tolist(), listed["row"], "split")
    listed = listed[listed["row"] >= 0].drop_duplicates(["row", "fold"])
    firsts = listed.drop_duplicates("row")
    assignment = firsts.set_index("row")["fold"].sort_index()
    if assignment.nunique() < 2:
        twice = listed["fold"].nunique() > 1
        cause = "lists the same images in all its parts" if twice else "has fewer than two parts"
        raise WdesError(f"The split {cause}, so nothing is held out. Make one with wdes split.")
    samples = _overlapping(listed)
    if samples:
        sizes = pd.Series({name: len(rows) for name, rows in samples.items()})
    else:
        sizes = assignment.value_counts()
    parts = _parts(sizes, named_folds(listed), options)
    names = list(map(str, parts.names))
    folds = np.full(len(data), NOWHERE)
    folds[assignment.index] = pd.Index(names, dtype=object).get_indexer(assignment)
    by_text = dict(zip(names, parts.names, strict=True))  # a numbered fold's name is an int
    return AuditedSplit(
        partition=with_records(Partition(parts, folds), firsts, firsts["row"].to_numpy(), data),
        assignment=pd.Series([by_text.get(name, name) for name in assignment], assignment.index),
        samples=[samples[name] for name in names] if samples else [],
        repeated=listed.loc[listed["row"].duplicated(), "row"].unique(),
        unknown=unknown,
    )
