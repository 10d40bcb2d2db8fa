"""Advice on groups that nobody declared. It is given only on evidence, and with its cost."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.aliases import matched
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.splits.parts import Parts, apportion
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.data.text import as_list
from wdes_research.errors import listing
from wdes_research.leakage.account import SOURCE_GROUPS, Account
from wdes_research.leakage.group_columns import group_columns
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
# Frames among stills: it captures a frame's video, and the whole id of any other image.
SOME_FRAMES = r"(?i)^(.*?(?:frame|slice|[_.](?:mp4|mov|avi))(?=[_-]?\d)|.*)"
SEQUENCES = (r"^([^_]+)_\D*(\d+)\D*$", r"^(.+)/\D*(\d+)\D*$", r"^(.+)[_-]\D*(\d+)\D*$")
# A year, as in VOC, or a part.
NO_SOURCE = r"(?i)(19|20)\d\d|(.*[_/-])?(train|val|valid|test)(ing|ation)?[_-]?(set|data|\d{4})?"
WHY = "Near-identical images on both sides of a split inflate scores."
MOST_IDS, MOST_PHOTOS, PROBES = 50_000, 4000, 300
LEAST_FRAMES = 4
SMOOTH = 0.6  # the steps between neighbours, divided by those between any two; less shows a video
OFF_SIZE = 0.25  # groups that move a part this far off its size are too few


class Advice(NamedTuple):
    """A warning. One about leakage holds `WHY`."""

    text: str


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


def _drift(values: Array, ids: list[str], labels: Array) -> bool:
    """Whether images with neighbouring numbers are far more alike than others of their group."""
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in ids]
    codes = pd.factorize(labels)[0]
    steps = []
    for keys in (np.array(padded), np.random.default_rng(0).permutation(len(ids))):
        order = np.lexsort((keys, codes))
        is_within = np.diff(codes[order]) == 0
        steps.append(np.abs(np.diff(values[order], axis=0)).sum(axis=1)[is_within].sum())
    return bool(steps[0] < SMOOTH * steps[1])


def _are_videos(data: Dataset, rows: Array, labels: Array, account: Account) -> bool:
    """Whether the groups show any sign of being videos, which must never be spread over folds."""
    ids = [data.ids[row] for row in rows]
    names = [name.rpartition("/")[2] for name in ids]
    if np.mean([bool(re.search(r"(?i)frame|slice", name)) for name in names]) > 0.5:
        return True
    if _drift(data.counts[rows], ids, labels):
        return True
    if account.look_alikes is None:
        return False
    vectors = account.look_alikes.vectors[rows]
    centres = pd.DataFrame(vectors).groupby(labels).transform("mean").to_numpy()
    has_one_view = np.median((vectors * centres).sum(axis=1)) > 0.8
    return bool(has_one_view) or _drift(vectors, ids, labels)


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


def _balance_folders(names: Array) -> Advice:
    return Advice(
        f"The folders ({listing(names, 3)}) go with the classes. If they are kinds of image, such "
        "as diagnoses, pass --balance folder. If each is one video or patient, keep it whole.",
    )


def _frames_among_stills(data: Dataset, rows: Array, partition: Partition) -> Advice | None:
    ids = [data.ids[row] for row in rows]
    labels = np.array(matched(ids, SOME_FRAMES), object)
    is_frame = labels != np.array(ids, object)
    cut = groups_cut(labels[is_frame], partition.folds[rows[is_frame]])
    if is_frame.sum() < LEAST_FRAMES or not cut:
        return None
    option = f'--group-pattern "{SOME_FRAMES}"'
    return Advice(
        f"{is_frame.sum():,} of the {len(ids):,} ids look like frames or slices, and {len(cut):,} "
        f"of their sources are cut across folds ({listing(cut, 3)}). {WHY} "
        + _remedy(ids, labels, option, _cost(data, rows, labels, partition.parts))
    )


def _by_table(data: Dataset, rows: Array, partition: Partition) -> Advice | None:
    """Advice on a column of patients or videos, in the metadata or in a table beside the data."""
    for table, column, groups in group_columns(data):
        known = rows[groups[rows] != ""]
        if not (cut := groups_cut(groups[known], partition.folds[known])):
            continue
        option = f'--groups "{column}"'
        option = option if table is None else f'--metadata "{table}" {option}'
        if blank := int((groups == "").sum()):
            option += f", once the {blank:,} images that it lacks are filled in"
        return Advice(
            f"The column {column!r} of {table or 'the metadata'} looks like groups, and "
            f"{len(cut):,} of them are cut across folds ({listing(cut, 3)}). {WHY} To keep each "
            f"whole, pass {option}."
        )
    return None


def _by_ids(
    data: Dataset, rows: Array, partition: Partition, account: Account, balance: Any
) -> Advice | None:
    parts = partition.parts
    ids = [data.ids[row] for row in rows]
    kinds = None
    vectors = None if account.look_alikes is None else account.look_alikes.vectors
    # Other links hold whatever the pattern is.
    linked = [links.take(rows).edges() for links in account.only_reported]
    for pattern, kind, labels in _candidates(ids, np.vstack([np.zeros((0, 2), int), *linked])):
        names = pd.unique(labels)
        is_telling = kind in ("augmented copies", "scans")
        if not is_telling and _go_with_classes(data, rows, labels):
            if not _are_videos(data, rows, labels, account):
                if pattern == FOLDER and "folder" not in as_list(balance):
                    kinds = _balance_folders(names)
                continue
        elif not is_telling and vectors is not None and not _look_alike(vectors, rows, labels):
            continue
        if not (cut := groups_cut(labels, partition.folds[rows])):
            return None
        option = f'--group-pattern "{pattern}"'
        return Advice(
            f"The ids look like {kind} of {len(names):,} sources ({listing(names, 3)}), of "
            f"which {len(cut):,} are cut across folds. {WHY} "
            + _remedy(ids, labels, option, _cost(data, rows, labels, parts))
        )
    return _frames_among_stills(data, rows, partition) or kinds


def ungrouped_advice(
    data: Dataset, partition: Partition, account: Account, balance: Any = None
) -> Advice | None:
    """A warning for a split without groups, if a table or the ids seem to name some."""
    parts = partition.parts
    is_named = any(isinstance(parts.names[k], str) for k in parts.folds)
    is_buffered = bool(partition.buffer) and not account.links  # made with options that we lack
    if account.is_settled or is_named or is_buffered or SOURCE_GROUPS in account.left_out:
        return None
    order = id_order(data.ids)
    rows = order[partition.folds[order] != NOWHERE]
    by_table = _by_table(data, rows, partition)
    return by_table or _by_ids(data, rows[:MOST_IDS], partition, account, balance)
