"""Making a space: its units, its target sizes and their limits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.splits.parts import Parts, apportion, sizes_above
from wdes_research.errors import WdesError, listing, warn
from wdes_research.problem.limits import FREE, size_limits
from wdes_research.problem.space import Covariates, Space

GROUP_TOLERANCE = 0.02


def number_units(groups: Array | None, images: int) -> Array:
    """Each image's unit. Groups are numbered as they first appear."""
    return np.arange(images) if groups is None else pd.factorize(groups)[0].astype(np.int64)


def _pinned_units(pinned: Array, units: Array, groups: Array | None, ids: Sequence[str]) -> Array:
    """One pinned image pins its whole group."""
    rows = np.flatnonzero(pinned != FREE)
    result = np.full(units.max() + 1, FREE, GENE)
    result[units[rows]] = pinned[rows]
    cut = rows[result[units[rows]] != pinned[rows]]
    if len(cut) and groups is not None:
        other = rows[(units[rows] == units[cut[0]]) & (pinned[rows] != pinned[cut[0]])][0]
        raise WdesError(
            f"The pins cut the group {listing(sorted(set(groups[cut])))} across folds: for one, "
            f"{ids[cut[0]]!r} and {ids[other]!r} belong together. Pin each group to one fold, or "
            "drop the pins of these groups. --groups none leaves out the source's own groups."
        )
    return result


def _target_sizes(parts: Parts, units: Array, pinned: Array, slack: float, unit: str) -> Array:
    images = int(units.sum())
    names = parts.names
    folds = len(parts.names)
    if len(units) < folds:
        finer = (
            ", or use finer groups. For videos or stacks of slices, --sequence makes them. "
            "--duplicates off frees look-alikes, and --buffer 0 tiles that overlap."
        )
        raise WdesError(
            f"{len(units):,} {unit}{'s' if len(units) > 1 else ''} cannot fill {folds} folds. "
            "Ask for fewer folds" + (finer if unit == "group" else ".")
        )
    wanted = apportion(images, parts.ratios)
    if not wanted.all():
        raise WdesError(
            f"With {images:,} images, the part {names[wanted.argmin()]!r} would be empty. "
            "Give it a larger ratio."
        )
    held = pinned != FREE
    filled = np.bincount(pinned[held], units[held], folds)
    if (filled == 0).sum() > (~held).sum():
        raise WdesError(
            f"The pins leave {(~held).sum()} free {unit}s for {(filled == 0).sum()} empty "
            "folds. Pin fewer images, or ask for fewer folds."
        )
    sizes = sizes_above(images, parts.ratios, np.maximum(1, filled).astype(np.int64))
    most = np.ceil(np.array(parts.ratios) * images * (1 - 1e-12)) + slack
    over = np.flatnonzero(filled > most)
    if len(over):
        full = listing(
            f"{'fold ' if isinstance(names[k], int) else ''}{names[k]} "
            f"({filled[k]:,.0f} pinned, {wanted[k]:,} wanted)"
            for k in over
        )
        warn(f"The pins overfill {full}. The sizes aimed at are {listing(sizes, 12)}.")
    return sizes


def make_space(
    data: Dataset,
    parts: Parts,
    groups: Array | None,
    pins: Array,
    tolerance: float | None,
    class_weights: Array,
    covariates: Covariates,
) -> Space:
    """The space of a dataset that is in id order. `pins` holds each image's fold, or FREE.

    Without a `tolerance`, sizes are as near as the groups allow.
    """
    units = number_units(groups, len(data))
    slack = (tolerance or 0) * len(data)
    pinned = _pinned_units(pins, units, groups, data.ids)
    unit_sizes = np.bincount(units).astype(np.int64)
    sizes = _target_sizes(parts, unit_sizes, pinned, slack, "image" if groups is None else "group")
    ideal = np.array(parts.ratios) * len(data)
    if (np.abs(sizes - ideal) > max(slack, 1)).any():  # pins moved the targets
        ideal = sizes.astype(float)
    limits = size_limits(unit_sizes, pinned, sizes, ideal, slack)
    while tolerance is None and not limits.met and slack < GROUP_TOLERANCE * len(data):
        slack = min(max(2 * slack, 2), GROUP_TOLERANCE * len(data))
        limits = size_limits(unit_sizes, pinned, sizes, ideal, slack)
    tolerance = slack / len(data) if tolerance is None else tolerance
    return Space(
        data, parts, groups, units, pinned, sizes, limits, tolerance, class_weights, covariates
    )
