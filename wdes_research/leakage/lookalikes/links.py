"""Turn matches into links: pairs that show the same thing, and sets that have the same view.

A set holds exact copies, or frames of a still camera. Its first image is its leader.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array


class Match(NamedTuple):
    """How alike two images are, up to 1, and whether they have one point of view."""

    similarity: float = 0.0
    is_still: bool = False


Matches = dict[tuple[int, int], Match]  # by pair of rows, the lower first
# A search adds the matches among some rows. It returns whether any image was crowded, which
# means that it had more matches than it could look at.
Search = Callable[[Array, Matches], bool]


class Linked(NamedTuple):
    """The sets and the pairs that a comparison found."""

    sets: Array  # each image's leader: its first copy, or the first with its point of view
    pairs: Array  # the images that were found alike
    similarities: Array


def _leaders(rows: Array, matches: Matches, least: float) -> list[int]:
    """Each row's leader. A row must match its leader directly, so a slow pan is not one set."""
    leaders = {row: row for row in rows.tolist()}
    has_members = set()
    for (low, high), match in sorted(matches.items()):
        can_join = leaders.get(low) == low and leaders.get(high) == high and high not in has_members
        if can_join and match.is_still and match.similarity >= least:
            leaders[high] = low
            has_members.add(low)
    return list(leaders.values())


def link(digests: Sequence[Any], is_searched: Array, search: Search, least: float) -> Linked:
    """Find the images whose similarity is at least `least`. Those of one digest are copies."""
    everything = np.arange(len(digests))
    firsts: dict[Any, int] = {}
    sets = np.array(
        [firsts.setdefault(key, row) if key else row for row, key in enumerate(digests)]
    )
    matches = {(int(sets[row]), row): Match(1.0) for row in everything[sets != everything].tolist()}
    rows = everything[is_searched & (sets == everything)]
    is_crowded = True
    # An image's nearest neighbours may all be of its own set, and hide the rest. So the search
    # is repeated among the leaders.
    while is_crowded and len(rows) > 1:
        is_crowded = search(rows, matches)
        leaders = everything.copy()
        leaders[rows] = _leaders(rows, matches, least)
        is_crowded &= bool((leaders != everything).any())
        sets = leaders[sets]
        rows = np.unique(leaders[rows])
    alike = sorted(pair for pair, match in matches.items() if match.similarity >= least)
    similarities = np.array([matches[pair].similarity for pair in alike])
    return Linked(sets, np.array(alike, int).reshape(-1, 2), similarities)
