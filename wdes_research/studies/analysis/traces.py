"""The splits and fronts that a run went through, in few bytes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from wdes_research._utils.arrays import GENE, Array
from wdes_research.studies.analysis.encoding import pack, unpack
from wdes_research.studies.analysis.runs import Record

MOST_MOVES = 2_000_000  # a run with more moves is stored without them, as they take megabytes


def pack_moves(moves: Sequence[tuple[Array, Array]]) -> dict[str, str] | None:
    """For each row of a trace: the units that moved since the row before, and their new folds."""
    counts = np.array([len(units) for units, _ in moves])
    if counts.sum() > MOST_MOVES:
        return None
    units, folds = map(np.concatenate, zip(*moves, strict=True))
    # The steps from unit to unit are mostly small, and compress far better than the units.
    return {"counts": pack(counts), "steps": pack(np.diff(units, prepend=0)), "folds": pack(folds)}


def traced_splits(record: Record) -> Iterator[Array]:
    """The genes behind each row of a run's trace."""
    moves = record["moves"]
    ends = unpack(moves["counts"], np.int64).cumsum()
    units = unpack(moves["steps"], np.int64).cumsum()
    folds = unpack(moves["folds"])
    genes = np.zeros(ends[0], GENE)
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        genes[units[start:end]] = folds[start:end]
        yield genes.copy()


class FrontLog:
    """A callback that notes, for each point, the rows of the history whose front it is on."""

    def __init__(self) -> None:
        self._rows = 0
        self._first_rows: dict[tuple[float, ...], int] = {}  # for each point now on the front
        self._dropped: list[tuple[float, ...]] = []  # the log's rows for points that have left it

    def __call__(self, row: Mapping[str, Any]) -> None:
        points = np.column_stack(list(row["front"].values()))
        front = set(map(tuple, points.tolist()))
        for point in self._first_rows.keys() - front:
            self._dropped.append((self._first_rows.pop(point), self._rows, *point))
        for point in front:
            self._first_rows.setdefault(point, self._rows)
        self._rows += 1

    def packed(self) -> str:
        """For each point: its first row, the row after its last, and its objectives."""
        staying = [(first_row, self._rows, *point) for point, first_row in self._first_rows.items()]
        return pack(np.array(sorted(self._dropped + staying), float))


def logged_front(record: Record, row: int) -> list[list[float]]:
    """A run's front at a row of its history."""
    log = unpack(record["front_log"], float).reshape(-1, 2 + len(record["objectives"]))
    first_rows = log[:, 0]
    end_rows = log[:, 1]
    is_on_front = (first_rows <= row) & (row < end_rows)
    return sorted(log[is_on_front, 2:].tolist())
