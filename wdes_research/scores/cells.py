"""From confusion matrices to each class's outcomes: which pixels count, and for which classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.names import VOID, selector
from wdes_research.data.readers.nnunet import regions_of
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, unknown
from wdes_research.scores import conventions
from wdes_research.scores.confusion import Outcomes
from wdes_research.scores.conventions import BACKGROUNDS, NONE

# What datasets call the pixels that nobody labelled, without spaces and signs.
UNLABELLED = ("nodata", "unlabeled", "unlabelled", "ignore", "ignored", "undefined", "unknown")


class Cells(NamedTuple):
    """Confusion matrices without their zeros. A class's number is its place in `classes`."""

    classes: list[Any]
    rows: int  # the matrices: one for each image, or one for each fold
    row: Array
    true: Array
    predicted: Array
    pixels: Array

    @classmethod
    def of_matrices(cls, data: Dataset, answers: list[Array]) -> "Cells":
        """From each round's matrix, or its matrices by image."""
        if len({answer.shape[-1] for answer in answers}) > 1:
            raise WdesError("The model's matrices differ in size between folds. Count every class.")
        size = answers[0].shape[-1]
        if any(answer.ndim == 2 for answer in answers):
            answers = [answer.reshape(-1, size, size).sum(0, keepdims=True) for answer in answers]
        matrices = np.concatenate(answers)
        names = list[Any](data.classes)
        if size != len(names):  # the matrices list classes that the masks lack
            occurring = np.flatnonzero(matrices.any(axis=(0, 2))).tolist()
            named = dict(zip(occurring, names, strict=True)) if len(occurring) == len(names) else {}
            names = [named.get(number, number) for number in range(size)]
        places = matrices.nonzero()
        row, true, predicted = places
        return cls(names, len(matrices), row, true, predicted, matrices[places])

    @classmethod
    def of_table(cls, data: Dataset, table: pd.DataFrame, held: Array) -> "Cells":
        """From the columns row, true, predicted and pixels, with a matrix for each of `held`."""
        true_classes = conventions.classes_of(data)
        names = list(dict.fromkeys([*true_classes, *table["predicted"].unique(), NONE]))
        classes = pd.Index(names, object)
        return cls(
            names,
            len(held),
            pd.Index(held).get_indexer(table["row"]),
            classes.get_indexer(table["true"]),
            classes.get_indexer(table["predicted"]),
            table["pixels"].to_numpy(float),
        )

    def without(self, void: Collection[str]) -> "Cells":
        """Without the pixels whose truth is one of these classes."""
        is_kept = np.array([str(name) not in void for name in self.classes])[self.true]
        return Cells(self.classes, self.rows, *(column[is_kept] for column in self[2:]))

    def outcomes(self) -> Outcomes:
        """The sums by matrix and class."""
        size = len(self.classes)

        def sums(classes: Array, pixels: Array) -> Array:
            flat = np.bincount(self.row * size + classes, pixels, self.rows * size)
            return flat.reshape(self.rows, size)

        right = sums(self.true, self.pixels * (self.true == self.predicted))
        true = sums(self.true, self.pixels)
        return Outcomes(self.classes, right, true, sums(self.predicted, self.pixels))

    def region_outcomes(self, regions: Mapping[str, Collection[str]]) -> Outcomes:
        """The sums by matrix and region. A pixel is right if both its classes are in the region."""
        columns = []
        for members in regions.values():
            is_member = np.array([name in members for name in self.classes])
            is_true = is_member[self.true]
            is_predicted = is_member[self.predicted]
            kinds = is_true & is_predicted, is_true, is_predicted
            columns.append(
                [np.bincount(self.row, self.pixels * is_counted, self.rows) for is_counted in kinds]
            )
        right, true, predicted = np.transpose(columns, (1, 2, 0))
        return Outcomes(list(regions), right, true, predicted)


def _regions(data: Dataset) -> dict[str, set[str]]:
    """The classes of each of nnU-Net's regions, unless the user has made classes of their own."""
    regions = regions_of(data.origin.layout)
    if not regions or data.origin.masks is None:
        return {}
    labels = conventions.own_labels(data)
    names = [name for name in labels.values() if name != VOID]
    if len(set(names)) < len(names):
        return {}
    return {
        name: {labels.get(label, VOID) for label in members} - {VOID}
        for name, members in regions.items()
    }


def _background(data: Dataset) -> str | None:
    """The class that is called the background, or else label 0 unless that is called unlabelled."""
    for name in conventions.classes_of(data):
        if name.lower() in BACKGROUNDS:
            return name
    first = data.classes[0] if data.origin.masks is None else conventions.background_of(data)
    return None if "".join(filter(str.isalpha, first.lower())) in UNLABELLED else first


def _picked(data: Dataset, item: Any, others: Sequence[Any]) -> set[str]:
    """The classes that an item names, by their label or their name; or else by their position."""
    labelled = [(name, str(name)) for name in (*conventions.classes_of(data), *others)]
    if data.origin.masks is not None:
        labelled += [*data.origin.masks.names.items(), *conventions.own_labels(data).items()]
        labelled += [(name, name) for name in conventions.declared_classes(data).values()]
    picks = selector(item)
    picked = {name for label, name in labelled if picks(label, name)}
    are_numbers = all(map(str.isdecimal, data.classes))
    is_position = str(item).isdecimal() and int(item) < len(data.classes)
    if not picked and is_position and not are_numbers:
        return {data.classes[int(item)]}
    if not picked and str(item) not in ("none", "255"):
        raise unknown("class to ignore:", item, dict.fromkeys([*data.classes, *others]))
    return picked


@dataclass(frozen=True)
class Scope:
    """What is scored. It follows from the truth and the options, and never from a model."""

    void: frozenset[str]  # classes whose pixels are left out
    unaveraged: frozenset[str]  # classes and regions that are only left out of the means
    regions: Mapping[str, set[str]]

    @classmethod
    def of(cls, data: Dataset, ignore: Any, others: Sequence[Any] = ()) -> "Scope":
        """`others` are further classes that may be ignored, which no mask holds."""
        regions = _regions(data)
        ignored = set[str]()
        for item in as_list(ignore):
            ignored |= _picked(data, item, [*others, *regions])
        ignored.discard(VOID)
        # An object that is predicted on the background is an error, so those pixels stay.
        unaveraged = ignored & {_background(data), *regions}
        for name in unaveraged & regions.keys():
            if name.lower() in BACKGROUNDS:
                unaveraged = unaveraged | regions[name]
        return cls(frozenset(ignored - unaveraged), frozenset(unaveraged), regions)

    def notes(self) -> list[str]:
        """What a reader of the scores must know of it."""
        notes = []
        if self.regions:
            notes.append("The scores are those of the regions in dataset.json, as in nnU-Net.")
        if self.void:
            notes.append(f"Taken as void, and not scored: {listing(sorted(self.void))}.")
        if self.unaveraged:
            background = sorted(self.unaveraged - self.regions.keys())
            notes.append(f"Left out of the means: {listing(sorted(self.unaveraged))}.")
            if background:
                notes[-1] += (
                    " What is predicted on its pixels still counts; "
                    f"--remap {background[0]}=void would leave those out too."
                )
        return notes

    def outcomes(self, cells: Cells) -> Outcomes:
        """The outcomes of the classes or regions that enter the means. Void must be out already."""
        left_out = {VOID, NONE, *self.void, *self.unaveraged}
        if self.regions:
            outcomes = cells.region_outcomes(self.regions)
            left_out |= {name for name, members in self.regions.items() if members <= left_out}
        else:
            outcomes = cells.outcomes()
        is_scored = np.array([str(name) not in left_out for name in outcomes.classes])
        is_scored &= (outcomes.true + outcomes.predicted).any(axis=0)
        if not outcomes.true[:, is_scored].any():
            raise WdesError("No pixel is left to score. Check the masks, and what is ignored.")
        return outcomes.only(is_scored)
