"""Advice on groups that nobody declared. It is given only on evidence, and with its cost."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.aliases import captured_groups
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.splits.parts import Parts, apportion
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.data.text import as_list
from wdes_research.errors import listing
from wdes_research.leakage.group_columns import group_columns
from wdes_research.leakage.groups import groups_cut
from wdes_research.leakage.sequences import are_stretches
from wdes_research.leakage.ties import SOURCE_GROUPS, Ties
from wdes_research.problem.limits import FREE, pack

FOLDER = r"^(.+)/"
# Patterns of ids, from the most specific to the most general. The first that fits is suggested.
PATTERNS = (
    (r"(?i)^(.+?)(?:[_-](?:aug|[hv]?flip|rot|crop|copy)\w*)*$", "augmented copies"),
    (r"(?i)^((?:pat|patient|sub|subject|case)[_-]?\d+)\D", "scans"),
    (FOLDER, "images"),
    (r"(?i)^(.+?)[_-]?(?:frame|slice|tile|patch)[_-]?\d", "frames, slices or tiles"),
    (r"^([^_]+)_\D{0,3}\d", "frames or slices"),
    (r"^(.+)[_-]\D{0,3}\d+$", "frames or slices"),
)
# For frames among still photos. It captures a frame's video, and the whole id of any other image.
SOME_FRAMES = r"(?i)^(.*?(?:frame|slice|[_.](?:mp4|mov|avi))(?=[_-]?\d)|.*)"
SEQUENCES = (r"^([^_]+)_\D*(\d+)\D*$", r"^(.+)/\D*(\d+)\D*$", r"^(.+)[_-]\D*(\d+)\D*$")
# Captures that name no video or patient: a year, as in Pascal VOC, or a part of a split.
NO_SOURCE = r"(?i)(19|20)\d\d|(.*[_/-])?(train|val|valid|test)(ing|ation)?[_-]?(set|data|\d{4})?"
WHY = "Near-identical images on both sides of a split inflate scores."
MOST_IDS = 50_000
MOST_PHOTOS = 4000
PROBES = 300  # the photos whose most similar photo is looked up
LEAST_FRAMES = 4
# In a video, consecutive images differ by less than this share of what any two differ by.
VIDEO_STEP_RATIO = 0.6
OFF_SIZE = 0.25  # groups are too few if they move a part this far off its size


class Advice(NamedTuple):
    """The text of a warning. If it is about leakage, it contains `WHY`."""

    text: str


class _Cost(NamedTuple):
    """What keeping some groups whole would do to a split."""

    text: str
    sizes_fit: bool  # whether the parts would stay near their sizes
    is_possible: bool = True  # False if there are fewer groups than parts


def _predict_classes(data: Dataset, rows: Array, labels: Array) -> bool:
    """Whether the groups tell which classes occur, as diagnoses do and patients do not."""
    names = pd.unique(labels)
    if np.mean([name.lower() in map(str.lower, data.classes) for name in names]) >= 0.5:
        return True
    present = pd.DataFrame(data.counts[rows] > 0, dtype=np.float32)
    variance = float(present.var().sum())
    residual = np.square(present - present.groupby(labels).transform("mean")).to_numpy().sum()
    # This is the adjusted R squared of the classes' presence, given the group.
    explained = 1 - residual / (len(rows) - len(names)) / variance if variance else 0
    if np.mean([bool(re.search(r"\d", name)) for name in names]) < 0.5:
        return explained >= 0.4
    # Names with digits are likely to be patients or videos, so they need stronger evidence.
    return explained >= 0.9 and 2 < len(names) <= len(data.classes) + 1


def _look_alike(vectors: Array, rows: Array, labels: Array) -> bool:
    """Whether a photo's most similar photo is mostly in its own group, and truly similar."""
    inside = np.flatnonzero(vectors[rows].any(axis=1))[:MOST_PHOTOS]
    rows = rows[inside]
    codes = pd.factorize(labels[inside])[0]
    if len(rows) < 4 or not codes.any():  # volumes are not compared, so the names must do
        return True
    probes = np.unique(np.linspace(0, len(rows) - 1, PROBES).astype(int))
    similar = vectors[rows[probes]] @ vectors[rows].T
    similar[np.arange(len(probes)), probes] = -1
    same = codes[probes, None] == codes
    chance = (same.sum(axis=1) - 1).mean() / (len(rows) - 1)
    best_within = np.where(same, similar, -1).max(axis=1)
    best_outside = np.where(~same, similar, -1).max(axis=1)
    share_within = np.mean(best_within > best_outside + 0.05 * (1 - best_outside))
    return bool(share_within >= (1 + chance) / 2 * 0.8 and share_within > chance * 1.2)


def _change_gradually(values: Array, ids: list[str], labels: Array) -> bool:
    """Whether images with neighbouring numbers are far more alike than others of their group."""
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in ids]
    codes = pd.factorize(labels)[0]

    def total_change(keys: Array) -> Any:
        order = np.lexsort((keys, codes))
        is_within = np.diff(codes[order]) == 0
        return np.abs(np.diff(values[order], axis=0)).sum(axis=1)[is_within].sum()

    in_order = total_change(np.array(padded))
    shuffled = total_change(np.random.default_rng(0).permutation(len(ids)))
    return bool(in_order < VIDEO_STEP_RATIO * shuffled)


def _are_videos(data: Dataset, rows: Array, labels: Array, ties: Ties) -> bool:
    """Whether the groups show any sign of being videos, which must never be spread over folds."""
    ids = [data.ids[row] for row in rows]
    names = [name.rpartition("/")[2] for name in ids]
    if np.mean([bool(re.search(r"(?i)frame|slice", name)) for name in names]) > 0.5:
        return True
    if _change_gradually(data.counts[rows], ids, labels):
        return True
    if ties.look_alikes is None:
        return False
    vectors = ties.look_alikes.vectors[rows]
    centres = pd.DataFrame(vectors).groupby(labels).transform("mean").to_numpy()
    has_one_view = np.median((vectors * centres).sum(axis=1)) > 0.8
    return bool(has_one_view) or _change_gradually(vectors, ids, labels)


def _cost(data: Dataset, rows: Array, labels: Array, parts: Parts) -> _Cost:
    """Estimate the parts' sizes and classes if each group were kept whole."""
    codes, names = pd.factorize(labels)
    count = len(parts.names)
    if len(names) < count:
        text = f"They are too few to keep whole in {count} parts."
        return _Cost(text, sizes_fit=False, is_possible=False)
    wanted = apportion(len(rows), parts.ratios)
    group_sizes = np.bincount(codes)
    genes = pack(group_sizes, np.full(len(names), FREE, GENE), wanted)
    sizes = np.bincount(genes, group_sizes).astype(int)
    present = pd.DataFrame(data.counts[rows] > 0)
    lost = (present.groupby(codes).any().sum() < count) & (present.sum() >= count)
    classes = "every class could still reach as many parts"
    if lost.any():
        classes = f"{listing(np.array(data.classes)[lost], 3)} could no longer reach every part"
    shares = listing((f"{size / len(rows):.0%}" for size in sizes), 12)
    fits = bool((np.abs(sizes - wanted) <= OFF_SIZE * wanted + 1).all())
    return _Cost(f"Kept whole, they give parts of about {shares}, and {classes}.", fits)


def _remedy(ids: list[str], labels: Array, option: str, cost: _Cost) -> str:
    """Advise whole groups if the parts can hold them, and else stretches first."""
    advice = f"To keep each whole, pass {option}."
    if cost.sizes_fit:
        return f"{cost.text} {advice}"
    codes = pd.factorize(labels)[0]
    how = "--sequence"
    for pattern in reversed(SEQUENCES):
        matches = [re.search(pattern, name) for name in ids]
        sources = np.array([match[1] for match in matches if match], dtype=object)
        if np.array_equal(pd.factorize(sources)[0], codes):
            how = f'--sequence "{pattern}"'
    stretches = f"If they are videos or stacks of slices, keep stretches together with {how}."
    if cost.is_possible:
        return f"{cost.text} {stretches} {advice}"
    return f"{cost.text} {stretches}"


def _numbered_copies(ids: list[str]) -> Array:
    """Pairs of an id and another that only adds a number to it, as `a-7` and `a-7_1`."""
    rows = {name: row for row, name in enumerate(ids)}
    originals = (rows.get(re.sub(r"[_-]\d+$", "", name), row) for row, name in enumerate(ids))
    pairs = np.array([list(originals), range(len(ids))]).T
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _candidates(ids: list[str], linked: Array) -> Iterator[tuple[str, str, Array]]:
    """The patterns that fit the ids, and keep every known pair together."""
    copies = _numbered_copies(ids)
    patterns = list(PATTERNS)
    if len(copies):
        fields = min(len(re.findall("[_-]", ids[row])) for row in copies[:, 0])
        patterns.insert(0, (f"^([^_-]*(?:[_-][^_-]*){{{fields}}})", "augmented copies"))
    pairs = np.vstack([linked, copies])
    for pattern, kind in patterns:
        if not re.search(pattern, ids[0]):  # Trying one id first rules most patterns out cheaply.
            continue
        sources = pd.Series(captured_groups(ids, pattern), dtype=object)
        if not sources.all() or not 2 <= sources.nunique() <= len(ids) / 1.5:
            continue
        if sources.str.fullmatch(NO_SOURCE).all():
            continue
        labels = sources.to_numpy()
        if (labels[pairs[:, 0]] == labels[pairs[:, 1]]).all():
            yield pattern, kind, labels


def _balance_folders(names: Array) -> Advice:
    return Advice(
        f"The folders ({listing(names, 3)}) go with the classes. If they are kinds of image, such "
        "as diagnoses, pass --balance folder. If each is one video or patient, keep it whole.",
    )


def _frames_among_stills(data: Dataset, rows: Array, partition: Partition) -> Advice | None:
    ids = [data.ids[row] for row in rows]
    labels = np.array(captured_groups(ids, SOME_FRAMES), object)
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
        cut = groups_cut(groups[known], partition.folds[known])
        if not cut:
            continue
        option = f'--groups "{column}"'
        if table is not None:
            option = f'--metadata "{table}" {option}'
        if blank := int((groups == "").sum()):
            option += f", once the {blank:,} images that it lacks are filled in"
        return Advice(
            f"The column {column!r} of {table or 'the metadata'} looks like groups, and "
            f"{len(cut):,} of them are cut across folds ({listing(cut, 3)}). {WHY} To keep each "
            f"whole, pass {option}."
        )
    return None


def _by_ids(
    data: Dataset, rows: Array, partition: Partition, ties: Ties, balance: Any
) -> Advice | None:
    """Advice on the first pattern of ids that the labels or the photos support."""
    parts = partition.parts
    ids = [data.ids[row] for row in rows]
    folder_advice = None
    vectors = None if ties.look_alikes is None else ties.look_alikes.vectors
    # A pattern must keep the reported links together. The split enforces the other links itself.
    linked = [links.take(rows).edges() for links in ties.only_reported]
    for pattern, kind, labels in _candidates(ids, np.vstack([np.zeros((0, 2), int), *linked])):
        names = pd.unique(labels)
        names_suffice = kind in ("augmented copies", "scans")
        if not names_suffice and _predict_classes(data, rows, labels):
            if not _are_videos(data, rows, labels, ties):
                if pattern == FOLDER and "folder" not in as_list(balance):
                    folder_advice = _balance_folders(names)
                continue
        elif not names_suffice and vectors is not None and not _look_alike(vectors, rows, labels):
            continue
        cut = groups_cut(labels, partition.folds[rows])
        if not cut:
            return None
        option = f'--group-pattern "{pattern}"'
        return Advice(
            f"The ids look like {kind} of {len(names):,} sources ({listing(names, 3)}), of "
            f"which {len(cut):,} are cut across folds. {WHY} "
            + _remedy(ids, labels, option, _cost(data, rows, labels, parts))
        )
    return _frames_among_stills(data, rows, partition) or folder_advice


def ungrouped_advice(
    data: Dataset, partition: Partition, ties: Ties, balance: Any = None
) -> Advice | None:
    """A warning for a split without groups, if a table or the ids seem to name some."""
    parts = partition.parts
    folds_are_groups = any(isinstance(parts.names[k], str) for k in parts.folds)
    # A buffer that no link explains shows that the split was made with a sequence or blocks.
    is_buffered = bool(partition.buffer) and not ties.links
    if ties.needs_no_advice or folds_are_groups or is_buffered or SOURCE_GROUPS in ties.left_out:
        return None
    order = id_order(data.ids)
    rows = order[partition.folds[order] != NOWHERE]
    if by_table := _by_table(data, rows, partition):
        return by_table
    # A split of stretches with a buffer has already followed the advice that its ids would get.
    if partition.buffer and partition.groups is not None and are_stretches(partition.groups[rows]):
        return None
    return _by_ids(data, rows[:MOST_IDS], partition, ties, balance)
