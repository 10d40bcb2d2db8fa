"""Find the leaks of a split, in every round, and say in a sentence what was found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.splits.buffers import Gap, Links
from wdes_research.data.splits.rounds import NOWHERE, Partition
from wdes_research.leakage.groups import components
from wdes_research.leakage.pins import LINKED
from wdes_research.leakage.ties import GROUPS, LOOK_ALIKES, RECORDED, SOURCE_GROUPS, Ties

LEAKS = "This split leaks"
NOT_CHECKED = "Not checked"
NOT_LOOKED_FOR = "Leakage was not looked for"


class Leak(NamedTuple):
    """The images that one kind of tie connects across the two sides of a round."""

    reason: str
    exposed: Array  # the held-out rows that are tied to a training image
    training: Array  # those training rows
    sets: list[Array]  # the rows of each group or chain that is on both sides
    is_failure: bool = True  # False where the user only wants it reported


def _union(arrays: list[Array]) -> Array:
    return np.unique(np.concatenate([np.empty(0, int), *arrays]))


def _levels(partition: Partition) -> list[Partition]:
    """The split itself, and the inner split of each fold."""
    return [partition, *partition.inner.values()]


def _is_in_long_chain(chains: Array, partition: Partition) -> Array:
    """Whether each image's chain is larger than the smallest part."""
    is_placed = partition.folds != NOWHERE
    parts = np.bincount(partition.folds[is_placed], minlength=len(partition.parts.names))
    smallest = min(parts.min(), min(partition.parts.ratios) * is_placed.sum())
    return np.bincount(chains, is_placed)[chains] > smallest


def _leak(
    tie: Links | Gap, partition: Partition, chains: Array | None = None, has_buffer: bool = True
) -> Leak:
    """Find what one tie connects across the sides of any round. The result may be empty.

    `chains` is given for links. A chain that is too long for a part has to be cut. That is no
    leak if the user has turned the buffer off.
    """
    size = len(partition.folds)
    exposed = []
    training = []
    across_held_out = []
    for level in _levels(partition):
        is_long = np.zeros(size, bool) if chains is None else _is_in_long_chain(chains, level)
        can_leak = ~is_long | has_buffer
        is_never_trained = np.isin(level.folds, np.flatnonzero(~level.parts.trains))
        for part, train, held in level.contrasts():
            if not len(train) or not len(held):
                continue
            is_near = tie.near(held)
            exposed.append(held[(tie.near(train) & can_leak)[held]])
            training.append(train[(is_near & can_leak)[train]])
            if not level.parts.trains[part]:
                # No buffer lies between validation and test, so a long chain may span them.
                is_other = is_never_trained & (level.folds != part)
                across_held_out.append(np.flatnonzero(is_near & is_other & ~is_long))
    members = []
    if isinstance(tie, Links):
        sets = components(size, [tie.edges()])
        is_leaking = np.isin(sets, sets[_union([*across_held_out, *exposed])])
        rows = np.flatnonzero(is_leaking & (partition.folds != NOWHERE))
        members = [rows[places] for places in pd.Series(rows).groupby(sets[rows]).indices.values()]
    return Leak(tie.reason, _union(exposed), _union(training), members)


def _leak_of_recorded(groups: Array, partition: Partition) -> Leak:
    """Check the groups that the split itself records."""
    recorded = pd.factorize(groups)[0]
    outer = _leak(Links(RECORDED, recorded), replace(partition, inner={}))
    if outer.sets:
        return outer
    # Inner folds are smaller, and may have to cut a chain of links that the outer ones hold.
    # So within them, each image of such a chain counts as a group of its own.
    is_linked = np.array([name.startswith(LINKED) for name in groups])
    named = pd.factorize(np.where(is_linked, -1 - np.arange(len(groups)), recorded))[0]
    return _leak(Links(RECORDED, named), partition)


def leaks_of(ties: Ties, partition: Partition) -> list[Leak]:
    """Every kind of leak that a split has. Its own record of groups is checked too."""
    leaks = []
    if ties.groups is not None:
        leaks.append(_leak(Links(GROUPS, pd.factorize(ties.groups)[0]), partition))
    if partition.groups is not None:
        leaks.append(_leak_of_recorded(partition.groups, partition))
    if ties.links:
        chains = ties.chains(len(partition.folds))
        leaks += [_leak(links, partition, chains, ties.has_buffer) for links in ties.links]
    if ties.gap is not None:
        leaks.append(_leak(ties.gap, partition))
    for links in ties.only_reported:
        leaks.append(_leak(links, partition)._replace(is_failure=False))
    return [leak for leak in leaks if leak.sets or len(leak.exposed)]


def exposed_share(leaks: list[Leak], partition: Partition) -> float:
    """The share of held-out images that one of these leaks ties to a training image."""
    held = _union([held for level in _levels(partition) for *_, held in level.contrasts()])
    return len(_union([leak.exposed for leak in leaks])) / max(1, len(held))


def _listed_with_and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _not_checked(ties: Ties) -> list[str]:
    """The ways to leak that were not looked at."""
    phrases = []
    if ties.look_alikes is None:
        phrases.append("copies of photos, as no photos were compared")
    else:
        phrases += ties.look_alikes.unchecked_in_brief
    phrases += ties.unchecked_in_brief
    if not ties.has_buffer:
        phrases.append("neighbouring frames and tiles, as there is no buffer")
    left_out = [what for what in ties.left_out if what != LOOK_ALIKES]
    return phrases + left_out


def leakage_sentence(ties: Ties, leaks: list[Leak], partition: Partition) -> str:
    """Whether the split leaks. It says first what was not looked at, and claims no more."""
    if leaks:
        groups = (RECORDED, SOURCE_GROUPS)
        reasons = [GROUPS if leak.reason in groups else leak.reason for leak in leaks]
        through = _listed_with_and(list(dict.fromkeys(reasons)))
        share = exposed_share(leaks, partition)
        if not share:
            return f"{LEAKS}: {through} lie in more than one part."
        return (
            f"{LEAKS}: {100 * share:.3g}% of the held-out images are tied to a training "
            f"image, through {through}."
        )
    looked_at = list(ties.looked_at)
    if partition.groups is not None and ties.atoms is None and not ties.links:
        looked_at.append(RECORDED)
    if not looked_at:
        return f"{NOT_LOOKED_FOR}: nothing says which images belong together."
    found = f"No leak was found among {_listed_with_and(looked_at)}."
    not_checked = _not_checked(ties)
    if not_checked:
        return f"{NOT_CHECKED}: {'; '.join(not_checked)}. {found}"
    return found


def kept_together(ties: Ties) -> str | None:
    """How many images are linked, and in how many sets, as a sentence."""
    counts = []
    for links in ties.links:
        sizes = np.bincount(components(len(links.sets), [links.edges()]))
        sets = int((sizes > 1).sum())
        noun = "sets" if sets > 1 else "set"
        images = sizes[sizes > 1].sum()
        counts.append(f"{sets:,} {noun} of {links.reason} ({images:,} images)")
    return f"Found {_listed_with_and(counts)}." if counts else None
