"""Holding a split to the account's promise, in every round."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.splits.buffers import Gap, Links
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.leakage.account import GROUPS, LOOK_ALIKES, RECORDED, SOURCE_GROUPS, Account
from wdes_research.leakage.groups import components
from wdes_research.leakage.pins import LINKED

LEAKS = "This split leaks"
NOT_CHECKED = "Not checked"
NOT_LOOKED_FOR = "Leakage was not looked for"


class Leak(NamedTuple):
    """What one kind of tie lets through."""

    reason: str
    exposed: Array  # the held-out rows that are tied to a training image
    training: Array  # those training rows
    sets: list[Array]  # the rows of each group or chain that is on both sides
    is_failure: bool = True  # False where the user only wants it reported


def _union(arrays: list[Array]) -> Array:
    return np.unique(np.concatenate([np.empty(0, int), *arrays]))


def _levels(partition: Partition) -> list[Partition]:
    return [partition, *partition.inner.values()]


def _is_long(chains: Array, partition: Partition) -> Array:
    """Whether each image's chain is more than the smallest part can hold."""
    is_placed = partition.folds != NOWHERE
    parts = np.bincount(partition.folds[is_placed], minlength=len(partition.parts.names))
    smallest = min(parts.min(), min(partition.parts.ratios) * is_placed.sum())
    return np.bincount(chains, is_placed)[chains] > smallest


def _leak(tie: Links | Gap, partition: Partition, chains: Array | None, has_buffer: bool) -> Leak:
    """`chains` is given for links that a split may have to cut."""
    size, exposed, training, parted = len(partition.folds), [], [], []
    for level in _levels(partition):
        is_long = np.zeros(size, bool) if chains is None else _is_long(chains, level)
        counts = ~is_long | has_buffer
        is_never_trained = np.isin(level.folds, np.flatnonzero(~level.parts.trains))
        for part, train, held in level.contrasts():
            if not len(train) or not len(held):
                continue
            is_near = tie.near(held)
            exposed.append(held[(tie.near(train) & counts)[held]])
            training.append(train[(is_near & counts)[train]])
            if not level.parts.trains[part]:  # validation against test, which no buffer parts
                is_other = is_never_trained & (level.folds != part)
                parted.append(np.flatnonzero(is_near & is_other & ~is_long))
    members = []
    if isinstance(tie, Links):
        sets = components(size, [tie.edges()])
        is_leaking = np.isin(sets, sets[_union([*parted, *exposed])])
        rows = np.flatnonzero(is_leaking & (partition.folds != NOWHERE))
        members = [rows[places] for places in pd.Series(rows).groupby(sets[rows]).indices.values()]
    return Leak(tie.reason, _union(exposed), _union(training), members)


def leaks_of(account: Account, partition: Partition) -> list[Leak]:
    """Every kind of leak that a split has. Its own record of groups is checked too."""
    leaks, size = [], len(partition.folds)
    if account.groups is not None:
        leaks.append(_leak(Links(GROUPS, pd.factorize(account.groups)[0]), partition, None, True))
    if partition.groups is not None:
        # Inner folds are smaller, and may have to cut a chain of links that the outer ones hold.
        recorded = pd.factorize(partition.groups)[0]
        is_linked = np.array([name.startswith(LINKED) for name in partition.groups])
        named = pd.factorize(np.where(is_linked, -1 - np.arange(size), recorded))[0]
        outer = _leak(Links(RECORDED, recorded), replace(partition, inner={}), None, True)
        leaks.append(outer if outer.sets else _leak(Links(RECORDED, named), partition, None, True))
    chains = account.chains(size) if account.links else None
    leaks += [_leak(links, partition, chains, account.has_buffer) for links in account.links]
    if account.gap is not None:
        leaks.append(_leak(account.gap, partition, None, True))
    for links in account.only_reported:
        leaks.append(_leak(links, partition, None, True)._replace(is_failure=False))
    return [leak for leak in leaks if leak.sets or len(leak.exposed)]


def exposed_share(leaks: list[Leak], partition: Partition) -> float:
    """The share of held-out images that one of these leaks ties to a training image."""
    held = _union([held for level in _levels(partition) for *_, held in level.contrasts()])
    return len(_union([leak.exposed for leak in leaks])) / max(1, len(held))


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _gaps(account: Account) -> list[str]:
    """The ways to leak that were not looked at."""
    gaps = []
    if account.look_alikes is None:
        gaps.append("copies of photos, as no photos were compared")
    else:
        gaps += account.look_alikes.gaps
    gaps += account.gaps
    if not account.has_buffer:
        gaps.append("neighbouring frames and tiles, as there is no buffer")
    left_out = [what for what in account.left_out if what != LOOK_ALIKES]
    return gaps + left_out


def leakage_sentence(account: Account, leaks: list[Leak], partition: Partition) -> str:
    """Whether the split leaks. It says first what was not looked at, and claims no more."""
    if leaks:
        reasons = [GROUPS if r in (RECORDED, SOURCE_GROUPS) else r for r, *_ in leaks]
        through, share = _and(list(dict.fromkeys(reasons))), exposed_share(leaks, partition)
        if not share:
            return f"{LEAKS}: {through} lie in more than one part."
        return (
            f"{LEAKS}: {100 * share:.3g}% of the held-out images are tied to a training "
            f"image, through {through}."
        )
    looked_at = list(account.looked_at)
    if partition.groups is not None and account.atoms is None and not account.links:
        looked_at.append(RECORDED)
    if not looked_at:
        return f"{NOT_LOOKED_FOR}: nothing says which images belong together."
    found = f"No leak was found among {_and(looked_at)}."
    gaps = _gaps(account)
    return f"{NOT_CHECKED}: {'; '.join(gaps)}. {found}" if gaps else found


def kept_together(account: Account) -> str | None:
    """How many images are linked, and in how many sets, as a sentence."""
    counts = []
    for links in account.links:
        sizes = np.bincount(components(len(links.sets), [links.edges()]))
        sets = int((sizes > 1).sum())
        noun, images = "sets" if sets > 1 else "set", sizes[sizes > 1].sum()
        counts.append(f"{sets:,} {noun} of {links.reason} ({images:,} images)")
    return f"Found {_and(counts)}." if counts else None
