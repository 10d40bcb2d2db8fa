"""The few images of each class that a report shows, and how to read their pixels again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import Reading
from wdes_research.data.pixels.regions import arrays_of
from wdes_research.support.arrays import Array

MOST_CLASSES, MOST_ODD = 60, 24
MOST_PIXELS = 1e8


class Example(NamedTuple):
    """An image's job, and the class of each value or name that it stores."""

    job: Any
    options: ReadOptions
    classes: dict[Any, str]

    def masks(self) -> dict[str, Array]:
        """Where each class is."""
        options = replace(self.options, keep_pixels=True, max_pixels=MOST_PIXELS)
        reading = self.job.function(self.job.path, options, *self.job.arguments)
        masks: dict[str, Array] = {}
        for layer, array in arrays_of(reading):
            if layer is not None:
                name = self.classes.get(layer, "")
                masks[name] = masks.get(name, False) | array
                continue
            values, places = np.unique(array, return_inverse=True)
            keys = [reading.meanings.get(value, value) for value in map(round, values.tolist())]
            names = np.array([self.classes.get(key, "") for key in keys])
            for name in set(names.tolist()):
                masks[name] = masks.get(name, False) | (names == name)[places].reshape(array.shape)
        return masks


def typical_rows(counts: Array) -> list[int]:
    """Of the rows that hold a class: the one with the most of it, the median, and the least."""
    rows = np.flatnonzero(counts)
    rows = rows[np.argsort(-counts[rows], kind="stable")]
    return list(dict.fromkeys(rows[[0, len(rows) // 2, -1]].tolist())) if len(rows) else []


def shown_classes(counts: Array) -> list[int]:
    """All columns or, of very many, the commonest and the rarest."""
    order, half = np.argsort(-counts.sum(axis=0), kind="stable").tolist(), MOST_CLASSES // 2
    return sorted({*order[:half], *order[-half:]})


def examples_of(
    readings: Sequence[Reading],
    counts: Array,
    odd: Iterable[int],
    names: dict[Any, str],
    options: ReadOptions,
) -> dict[int, Example]:
    """By row, the typical images of each class, and the odd ones."""
    rows = {row for column in shown_classes(counts) for row in typical_rows(counts[:, column])}
    examples, options = {}, replace(options, scheduler=None)
    for row in rows.union(sorted(odd)[:MOST_ODD]):
        if (reading := readings[row]).job is not None:
            keys = reading.meanings or {key: key for key in reading.tally}
            classes = {stored: names.get(key, "void") for stored, key in keys.items()}
            examples[row] = Example(reading.job, options, classes)
    return examples
