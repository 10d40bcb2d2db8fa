"""Advice on groups that nobody declared. It is given only on evidence, and with its cost."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.matching import matched
from wdes_research.data.splits.parts import Parts, apportion
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.data.text import as_list
from wdes_research.errors import listing
from wdes_research.leakage.account import SOURCE_GROUPS, Account
from wdes_research.leakage.groups import groups_cut
from wdes_research.problem.limits import FREE, pack

FOLDER = r"^(.+)/"
# From the most telling to the most general: the first that fits is suggested.
PATTERNS = (
    (r"(?i)^(.+?)(?:[_-](?:aug|[hv]?flip|rot|crop|copy)\w*)*$", "augmented copies"),
    (r"(?i)^((?:pat|patient|sub|subject|case)[_-]?\d+)\D", "scans"),
    (FOLDER, "images"),
    (r"(?i)^(.+?)[_-]?(?:frame|slice|tile|patch)[_-]?\d", "frames, slices or tiles"),
    (r"^([^_]+)_\D{0,3}\d", "frames or slices"),
    (r"^(.+)[_-]\D{0,3}\d+$", "frames or slices"),
)
SEQUENCES = (r"^([^_]+)_\D*(\d+)\D*$", r"^(.+)/\D*(\d+)\D*$", r"^(.+)[_-]\D*(\d+)\D*$")
# A year, as in VOC, or a part.
NO_SOURCE = r"(?i)(19|20)\d\d|(.*[_/-])?(train|val|valid|test)(ing|ation)?[_-]?(set|data|\d{4})?"
WHY = "Near-identical images on both sides of a split inflate scores."
MOST_IDS, MOST_PHOTOS, PROBES = 50_000, 4000, 300
OFF_SIZE = 0.25  # groups that move a part this far off its size are too few


class Advice(NamedTuple):
    """A warning, and whether it is about leakage."""

    text: str
    leaks: bool = True


def _go_with_classes(data: Dataset, rows: Array, labels: Array) -> bool:
    """Whether the groups are kinds of image, as diagnoses are: they tell which classes occur."""
    present = pd.DataFrame(data.counts[rows] > 0, dtype=np.float32)
    names, total = pd.unique(labels), float(present.var().sum())
    if np.mean([name.lower() in map(str.lower, data.classes) for name in names]) >= 0.5:
        return True
    left = np.square(present - present.groupby(labels).transform("mean")).to_numpy().sum()
    told = 1 - left / (len(rows) - len(names)) / total if total else 0
    if np.mean([bool(re.search(r"\d", name)) for name in names]) < 0.5:
        return told >= 0.4
    return told >= 0.9 and 2 < len(names) <= len(data.classes) + 1


def _look_alike(vectors: Array, rows: Array, labels: Array) -> bool:
    """Whether a photo's most similar photo is mostly in its own group, and truly similar."""
    inside = np.flatnonzero(vectors[rows].any(axis=1))[:MOST_PHOTOS]
    rows, codes = rows[inside], pd.factorize(labels[inside])[0]
    if len(rows) < 4 or not codes.any():  # volumes are not compared, so the names must do
        return True
    probes = np.unique(np.linspace(0, len(rows) - 1, PROBES).astype(int))
    similar = vectors[rows[probes]] @ vectors[rows].T
    similar[np.arange(len(probes)), probes] = -1
    same = codes[probes, None] == codes
    chance = (same.sum(axis=1) - 1).mean() / (len(rows) - 1)
    within, beyond = (np.where(side, similar, -1).max(axis=1) for side in (same, ~same))
    clearly = np.mean(within > beyond + 0.05 * (1 - beyond))
    return bool(clearly >= (1 + chance) / 2 * 0.8 and clearly > chance * 1.2)


def _cost(data: Dataset, rows: Array, labels: Array, parts: Parts) -> tuple[str, bool]:
    """What keeping the groups whole would do, and whether the parts could bear it."""
    codes, names = pd.factorize(labels)
    count = len(parts.names)
    if len(names) < count:
        return f"They are too few to keep whole in {count} parts.", False
    wanted, units = apportion(len(rows), parts.ratios), np.bincount(codes)
    sizes = np.bincount(pack(units, np.full(len(names), FREE, GENE), wanted), units).astype(int)
    present = pd.DataFrame(data.counts[rows] > 0)
    lost = (present.groupby(codes).any().sum() < count) & (present.sum() >= count)
    classes = "every class could still reach as many parts"
    if lost.any():
        classes = f"{listing(np.array(data.classes)[lost], 3)} could no longer reach every part"
    shares = listing((f"{size / len(rows):.0%}" for size in sizes), 12)
    fits = bool((np.abs(sizes - wanted) <= OFF_SIZE * wanted + 1).all())
    return f"Kept whole, they give parts of about {shares}, and {classes}.", fits


def _remedy(ids: list[str], labels: Array, option: str, cost: tuple[str, bool]) -> str:
    advice = f"To keep each whole, pass {option}."
    if cost[1]:
        return f"{cost[0]} {advice}"
    codes, how = pd.factorize(labels)[0], "--sequence"
    for pattern in reversed(SEQUENCES):
        matches = [re.search(pattern, name) for name in ids]
        sources = np.array([match[1] for match in matches if match], dtype=object)
        if np.array_equal(pd.factorize(sources)[0], codes):
            how = f'--sequence "{pattern}"'
    stretches = f"If they are videos or stacks of slices, keep stretches together with {how}."
    return f"{cost[0]} {stretches}" + ("" if "too few" in cost[0] else f" {advice}")


def _numbered_copies(ids: list[str]) -> Array:
    """Pairs of an id and another that only adds a number to it, as `a-7` and `a-7_1`."""
    rows = {name: row for row, name in enumerate(ids)}
    originals = (rows.get(re.sub(r"[_-]\d+$", "", name), row) for row, name in enumerate(ids))
    pairs = np.array([list(originals), range(len(ids))]).T
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _candidates(ids: list[str], linked: Array) -> Iterator[tuple[str, str, Array]]:
    """The patterns that fit the ids, and keep every known pair together."""
    copies, patterns = _numbered_copies(ids), list(PATTERNS)
    if len(copies):
        fields = min(len(re.findall("[_-]", ids[row])) for row in copies[:, 0])
        patterns.insert(0, (f"^([^_-]*(?:[_-][^_-]*){{{fields}}})", "augmented copies"))
    pairs = np.vstack([linked, copies])
    for pattern, kind in patterns:
        if not re.search(pattern, ids[0]):  # most fail at once
            continue
        sources = pd.Series(matched(ids, pattern), dtype=object)
        fits = sources.all() and 2 <= sources.nunique() <= len(ids) / 1.5
        labels = sources.to_numpy()
        if fits and not sources.str.fullmatch(NO_SOURCE).all() and np.equal(*labels[pairs].T).all():
            yield pattern, kind, labels


def ungrouped_advice(
    data: Dataset, partition: Partition, account: Account, balance: Any = None
) -> Advice | None:
    """A warning for a split without groups, if the ids seem to name some."""
    parts, order = partition.parts, id_order(data.ids)
    is_named = any(isinstance(parts.names[k], str) for k in parts.folds)
    is_buffered = bool(partition.buffer) and not account.links  # made with options that we lack
    if account.is_settled or is_named or is_buffered or SOURCE_GROUPS in account.left_out:
        return None
    rows = order[partition.folds[order] != NOWHERE][:MOST_IDS]
    ids, kinds = [data.ids[row] for row in rows], None
    # Other links hold whatever the pattern is.
    linked = [links.take(rows).edges() for links in account.only_reported]
    for pattern, kind, labels in _candidates(ids, np.vstack([np.zeros((0, 2), int), *linked])):
        names, telling = pd.unique(labels), kind in ("augmented copies", "scans")
        look_alikes = account.look_alikes
        if not telling and _go_with_classes(data, rows, labels):
            if pattern == FOLDER and "folder" not in as_list(balance):
                kinds = Advice(
                    f"The folders ({listing(names, 3)}) go with the classes, so every part should "
                    "hold some of each. To balance them, pass --balance folder.",
                    leaks=False,
                )
        elif telling or look_alikes is None or _look_alike(look_alikes.vectors, rows, labels):
            if not (cut := groups_cut(labels, partition.folds[rows])):
                return kinds
            option, cost = f'--group-pattern "{pattern}"', _cost(data, rows, labels, parts)
            return Advice(
                f"The ids look like {kind} of {len(names):,} sources ({listing(names, 3)}), of "
                f"which {len(cut):,} are cut across folds. {WHY} "
                + _remedy(ids, labels, option, cost)
            )
    return kinds
