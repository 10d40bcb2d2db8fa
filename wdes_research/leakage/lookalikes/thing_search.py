"""Which smooth things are copies: those that agree far better than others of their kind do.

No fixed correlation can tell. Two X-rays of different patients agree better than a fruit and its
own compressed copy. So each thing is also set against some rivals, which are like it and no copies.
"""

from collections import defaultdict

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.leakage.lookalikes.links import Match, Matches
from wdes_research.leakage.lookalikes.retrieval import Mapper, neighbours
from wdes_research.leakage.lookalikes.things import Thing, likeness, markedness, signature

LEAST_MARKED = 0.5  # the markedness that a thing needs to be searched at all
WELL_MARKED = 0.68  # the markedness from which most of a thing's copies are found
SAME = 0.9  # the least likeness of a copy
# A copy's shortfall from a likeness of 1 is at most this share of the best rival's shortfall.
STANDING_OUT = 0.2
NEAREST = 16  # the candidates of each thing
RIVALS = 5  # the last so many candidates are its rivals
USUAL_RIVAL = 0.8  # the likeness that is assumed where the things are too few to have rivals
PATIENCE = 2  # candidates in a row that may fail before a thing's later ones are dropped


class ThingSearch:
    """A search for copies among things. `is_judged` marks those whose copies would be found."""

    def __init__(self, things: list[Thing], mapper: Mapper) -> None:
        self._things = things
        self._mapper = mapper
        marks = np.array(list(map(markedness, things)))
        self._is_searched = marks >= LEAST_MARKED
        self.is_judged = marks >= WELL_MARKED

    def _nearest(self, rows: Array) -> dict[int, list[int]]:
        """For each row, the others whose signatures are nearest, in that order."""
        signatures = np.array([signature(self._things[row]) for row in rows])
        found: dict[int, dict[int, float]] = defaultdict(dict)
        for places, near, distances in neighbours(signatures, NEAREST, self._mapper):
            for row, others, own in zip(rows[places].tolist(), rows[near], distances, strict=True):
                found[row].update(zip(others.tolist(), own.tolist(), strict=True))
        return {
            row: sorted(own.keys() - {row}, key=lambda other: (own[other], other))[:NEAREST]
            for row, own in found.items()
        }

    def _likeness(self, one: int, other: int) -> float:
        return likeness(self._things[min(one, other)], self._things[max(one, other)])

    def add_matches(self, rows: Array, matches: Matches) -> None:
        """Add the copies among some rows to the matches that are known."""
        rows = rows[self._is_searched[rows]]
        if len(rows) < 2:
            return
        nearest = self._nearest(rows)

        def candidates(row: int) -> list[tuple[int, int, float]]:
            alike = []
            failures = 0
            # Copies of one thing are found through each other, so three of them are enough.
            for other in nearest[row]:
                value = self._likeness(row, other)
                if value >= SAME:
                    alike.append((row, other, value))
                    failures = 0
                else:
                    failures += 1
                if failures == PATIENCE or len(alike) == 3:
                    break
            return alike

        def best_rival(row: int) -> float:
            if len(nearest[row]) < 2 * RIVALS:
                return USUAL_RIVAL
            return max(self._likeness(row, other) for other in nearest[row][-RIVALS:])

        pairs = [pair for alike in self._mapper(candidates, rows.tolist()) for pair in alike]
        involved = sorted({row for pair in pairs for row in pair[:2]})
        rivals = dict(zip(involved, self._mapper(best_rival, involved), strict=True))
        # A thing that even its rivals match cannot be told from its copies.
        self.is_judged[[row for row, rival in rivals.items() if rival >= SAME]] = False
        for one, other, value in pairs:
            pair = min(one, other), max(one, other)
            stands_out = 1 - value <= STANDING_OUT * (1 - max(rivals[one], rivals[other]))
            known = matches.get(pair, Match())
            if stands_out and value > known.similarity:
                matches[pair] = Match(value, known.is_still)
