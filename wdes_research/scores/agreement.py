"""How well predicted values agree with true classes, and whether they would fit others far better.

Agreement is Cohen's kappa of one class against the rest. It is 1 for a faultless model, and about 0
for one that guesses or always says the same. So a model that is merely bad fits nothing well, while
a good one that is misread fits badly as it is read and well in some other way.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wdes_research._utils.arrays import Array
from wdes_research.data.pixels.grids import Turn, all_turns

Classes = Mapping[Any, str]  # the class of each predicted value

# `python -m experiments.scores checks` measures what these limits catch, and what they let pass.
LEAST_FIT = 0.3  # a reading that fits worse than this is evidence of nothing
LEAST_GAIN = 0.15
CLEAR_GAIN = 0.05  # enough to choose between a few readings that are all known to be in use
GOOD_FIT = 0.4  # of a few classes that have changed places
NO_FIT = 0.1
FEWEST_IMAGES = 5  # the images that must hold each of those classes
NEARLY_ALL = 0.9
EXACT_FIT = 0.98


def fits_far_better(other: float, used: float) -> bool:
    """Whether a reading agrees twice as much as the one in use, or disagrees half as much."""
    is_clear = other >= LEAST_FIT and other - used >= LEAST_GAIN
    return is_clear and (other >= 2 * used or 1 - other <= (1 - used) / 2)


def _kappas(pixels: Array) -> Array:
    """The kappa of each row of a confusion matrix with each column."""
    true = pixels.sum(axis=1, keepdims=True)
    predicted = pixels.sum(axis=0)
    by_chance = true * predicted / max(pixels.sum(), 1)
    room = true + predicted - 2 * by_chance
    return 2 * (pixels - by_chance) / np.where(room > 1e-6, room, np.inf)


@dataclass(frozen=True)
class Overlap:
    """The pooled confusion matrix of true classes and predicted values."""

    classes: list[str]
    values: list[Any]
    pixels: Array  # classes x values
    holders: Array  # the number of images that hold each class

    @classmethod
    def of(cls, cells: pd.DataFrame) -> "Overlap":
        """From the columns row, true, value and pixels."""
        true, classes = pd.factorize(cells["true"])
        predicted, values = pd.factorize(cells["value"])
        pixels = np.zeros((len(classes), len(values)))
        np.add.at(pixels, (true, predicted), cells["pixels"].to_numpy(float))
        held = np.unique(cells["row"].to_numpy(int) * len(classes) + true) % max(1, len(classes))
        return cls(classes.tolist(), values.tolist(), pixels, np.bincount(held))

    def _joined(self, keys: Sequence[Hashable]) -> tuple[Array, list[Any]]:
        """The matrix with the columns of one key added up, and the keys."""
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        joined = np.zeros((len(places), len(self.classes)))
        np.add.at(joined, [places[key] for key in keys], self.pixels.T)
        return joined.T, list(places)

    def class_fits(self, numbering: Classes) -> Array:
        """Each true class's agreement with the values that stand for it."""
        pixels, names = self._joined([numbering.get(value) for value in self.values])
        kappas = _kappas(pixels)
        places = {name: place for place, name in enumerate(names)}
        return np.array(
            [
                kappas[row, places[name]] if name in places else 0.0
                for row, name in enumerate(self.classes)
            ]
        )

    def fit(self, numbering: Classes) -> float:
        """The classes' mean agreement. A class that more images hold counts for more."""
        return float(np.average(self.class_fits(numbering), weights=self.holders))

    def best_moves(self, numbering: Classes) -> dict[Any, str]:
        """The values that another class suits better, with that class. No class is given twice."""
        # Values of one class move together. Those of no true class move one by one.
        known = set(self.classes)
        keys = [
            numbering[value] if numbering.get(value) in known else (value,) for value in self.values
        ]
        pixels, columns = self._joined(keys)
        kappas = _kappas(pixels)
        rows, matched = linear_sum_assignment(np.maximum(kappas, 0), maximize=True)
        moves = {
            columns[column]: self.classes[row]
            for row, column in zip(rows, matched, strict=True)
            if kappas[row, column] > CLEAR_GAIN and columns[column] != self.classes[row]
        }
        pairs = zip(self.values, keys, strict=True)
        return {value: moves[key] for value, key in pairs if key in moves}

    def has_exchanged_classes(self, numbering: Classes, moves: Classes) -> bool:
        """Whether some classes fit nothing as they are, and fit well in one another's places."""
        places = {name: place for place, name in enumerate(self.classes)}
        targets = [places[name] for name in moves.values()]
        sources = [places.get(numbering.get(value, ""), places[moves[value]]) for value in moves]
        size = len(self.classes)
        links = coo_array((np.ones(len(moves)), (sources, targets)), shape=(size, size))
        _, chains = connected_components(links.tocsr(), directed=False)
        before = self.class_fits(numbering)
        after = self.class_fits({**numbering, **moves})
        for chain in np.unique(chains[targets]):
            is_member = chains == chain
            if (
                self.holders[is_member].min() >= FEWEST_IMAGES
                and before[is_member].max() <= NO_FIT
                and after[is_member].mean() >= GOOD_FIT
            ):
                return True
        return False

    def has_moved_commonest(self, numbering: Classes, moves: Classes) -> bool:
        """Whether the commonest class is hardly predicted, while another value follows it closely.

        This shows even in a model that is too weak to find the other classes.
        """
        row = self.pixels.sum(axis=1).argmax()

        def recall(classes: Classes) -> float:
            stands_for_it = [classes.get(value) == self.classes[row] for value in self.values]
            return float(self.pixels[row, stands_for_it].sum() / self.pixels[row].sum())

        moved = {**numbering, **moves}
        has_moved = recall(numbering) <= 1 - NEARLY_ALL and recall(moved) >= NEARLY_ALL
        # If that value finds its own class too, the model merely merges the two.
        given_up = {numbering.get(value) for value in moves if moves[value] == self.classes[row]}
        is_given_up = [name in given_up for name in self.classes]
        merges = (self.class_fits(numbering)[is_given_up] > CLEAR_GAIN).any()
        return has_moved and not merges and bool(self.class_fits(moved)[row] > NO_FIT)

    def better_numbering(self, numbering: Classes, shifts: Iterable[Classes]) -> Classes | None:
        """Classes for the values that fit the truth far better than `numbering`, if any do."""
        used = self.fit(numbering)
        # Among all possible orders, some fit a little by chance. There are only a few shifts, so
        # weaker evidence is enough for one of them.
        for shifted in shifts:
            if self.fit(shifted) >= max(0, 2 * used) + LEAST_GAIN:
                return shifted
        moves = self.best_moves(numbering)
        if not moves:
            return None
        moved = {**numbering, **moves}
        is_far_better = (
            fits_far_better(self.fit(moved), used)
            or self.has_exchanged_classes(numbering, moves)
            or self.has_moved_commonest(numbering, moves)
        )
        return moved if is_far_better else None


def _fit_in_any_numbering(truths: Array, predictions: Array) -> float:
    """The fit of stacked arrays of codes, with the best class for each value. Void is negative."""
    classes = truths.max() + 2
    values = predictions.max() + 1
    cells = ((truths + 1) * values + predictions).ravel()
    pixels = np.bincount(cells, minlength=classes * values).reshape(classes, values)[1:]
    pixels = pixels[pixels.any(axis=1)].astype(float)
    kappas = np.maximum(_kappas(pixels), 0)
    rows, columns = linear_sum_assignment(kappas, maximize=True)
    weights = np.sqrt(pixels.sum(axis=1))  # a rare class fits some value by chance
    return float(weights[rows] @ kappas[rows, columns] / max(weights.sum(), 1))


def better_turn(
    truths: Array, predictions: Array, shapes: set[tuple[int, ...]], is_stated: bool
) -> Turn | None:
    """A turn under which the predictions fit far better, judged on stacked thumbnails of codes.

    Where the files do not state how they lie, any turn that fits clearly better is one.
    """
    used = _fit_in_any_numbering(truths, predictions)
    if used > 1 - CLEAR_GAIN:
        return None

    def turned(turn: Turn) -> Array:
        return np.stack([turn.apply(prediction) for prediction in predictions])

    fits = {
        turn: _fit_in_any_numbering(truths, turned(turn))
        for turn in all_turns(truths.ndim - 1)
        if all(turn.shape_of(shape) == shape for shape in shapes)
    }
    best = max(fits, key=fits.__getitem__)
    if not is_stated and fits[best] >= max(LEAST_FIT, used + CLEAR_GAIN):
        return best
    # On many images, chance does not make a sound model clearly better by turning it.
    is_better = len(truths) >= FEWEST_IMAGES and fits[best] >= max(LEAST_FIT, used + NO_FIT)
    if not is_better and not fits_far_better(fits[best], used):
        return None
    # Where all images look alike, a bad model may happen to suit them all once it is turned.
    # A misplaced prediction suits its own truth better than another image's.
    fit_with_other_images = _fit_in_any_numbering(np.roll(truths, 1, axis=0), turned(best))
    return best if fits[best] >= min(EXACT_FIT, fit_with_other_images + LEAST_GAIN) else None
