"""Majority rules: what most masks hold, and the few files and pixels that disagree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from wdes_research.data.pixels.reading import Reading
from wdes_research.errors import listing

PATCH = 16  # pixels; a class that is truly rare fills at least one such patch


def max_exceptions(files: int) -> int:
    """How many of so many files may disagree with the rest without changing how those are read."""
    return max(1, files // 50)


def outvoted(against: int, others: int) -> bool:
    """Whether the files `against` an interpretation are too few to overrule the `others`."""
    return against < others and against <= max_exceptions(against + others)


def rows_by_value(readings: Sequence[Reading]) -> dict[Any, list[int]]:
    """The rows in which each value occurs."""
    rows = defaultdict(list)
    for row, reading in enumerate(readings):
        for value in reading.tally:
            rows[value].append(row)
    return rows


def specks(readings: Sequence[Reading]) -> set[Any]:
    """Values that occur in at most a tenth of the masks, and as a few pixels in each."""
    small = [min(PATCH, sum(reading.tally.values()) / 100) for reading in readings]
    tiny = {
        value
        for value, rows in rows_by_value(readings).items()
        if len(rows) <= max(1, len(readings) / 10)
        and all(readings[row].tally[value] < small[row] for row in rows)
    }
    rest = {value for reading in readings for value in reading.tally} - tiny
    # If only a background would remain, the tiny values are the foreground and no specks.
    return tiny if len(rest) > 1 else set()


def agree(files: Sequence[Collection[Any]], fits: Callable[[Any], bool]) -> bool:
    """Whether all but a few files hold only values that fit. Empty ones have no say."""
    misfits = {value for value in set().union(*files) if not fits(value)}
    against = sum(not misfits.isdisjoint(values) for values in files)
    return not against or outvoted(against, sum(map(bool, files)) - against)


@dataclass
class Findings:
    """What was decided about some files, and what is odd about each of the few that disagree."""

    files: Sequence[str]
    notes: list[str] = field(default_factory=list)
    odd: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    def minority(self, traits: Sequence[Any]) -> str:
        """The files that lack the commonest trait."""
        commonest = Counter(traits).most_common(1)[0][0]
        pairs = zip(self.files, traits, strict=True)
        return listing((file for file, trait in pairs if trait != commonest), 3)

    def describe_rare_value(
        self, readings: Sequence[Reading], value: Any, rows: list[int], name: str
    ) -> str:
        """Mark the files that hold a value as odd, and say which they are."""
        for row in rows:
            self.odd[row].append(f"{name} ({readings[row].tally[value]:,} pixels)")
        pixels = sum(readings[row].tally[value] for row in rows)
        files = listing((self.files[row] for row in rows), 2)
        return f"the value {name} occurs only in {files} ({pixels:,} pixels)"
