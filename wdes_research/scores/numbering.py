"""Settling which class each predicted value stands for, and checking that against the truth."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.legend import Legend, is_label, read_legend
from wdes_research.data.labels.names import VOID, selector
from wdes_research.data.pixels.reading import hex_name
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, unknown
from wdes_research.scores import conventions
from wdes_research.scores.agreement import (
    CLEAR_GAIN,
    FEWEST_IMAGES,
    LEAST_FIT,
    Overlap,
    fits_far_better,
)
from wdes_research.scores.conventions import NONE, OWN, WHITE, Numbering

AS_IS = "as-is"  # the default reading, without the checks of its fit
NOTHING = "nothing"  # how a user writes NONE, and the value of the pixels that no shape covers
STATED = "as --numbering states"
SHIFT = re.compile(r"[+-]\d{1,6}")
MOST_SPELT = 40


class Numberer:
    """Reads one model's values. `void` holds the classes whose pixels are not scored."""

    def __init__(
        self, data: Dataset, void: Collection[str], overlap: Overlap, are_polygons: bool
    ) -> None:
        self._data = data
        self._void = {VOID, *void}
        self._overlap = overlap
        self._are_polygons = are_polygons
        self._labels = conventions.own_labels(data)
        declared = conventions.declared_classes(data).values()
        self._names = {name: name for name in (*declared, *conventions.classes_of(data), VOID)}

    def _class_called(self, text: Any) -> str | None:
        """The class with this name, or else with this label or a name that differs only in case."""
        text = VOID if text is None else str(text).strip()
        if text in self._names:
            return text
        renamed = self._data.origin.masks.names  # by what the dataset itself calls a class
        if text in renamed:
            return str(renamed[text])
        if is_label(text):
            return self._labels.get(int(text))
        layout = self._data.origin.layout
        for label, name in layout.names.items() if layout else ():
            if name == text and label in self._labels:
                return self._labels[label]
        if text.lower() in (*conventions.BACKGROUNDS, NOTHING):
            return conventions.background_of(self._data)
        return {name.casefold(): name for name in self._names}.get(text.casefold())

    def _of_legend(self, legend: Legend) -> dict[Any, str]:
        """The classes that a class file gives. Its names say nothing if the dataset has none."""
        classes = {value: self._class_called(name) for value, name in _entries(legend)}
        names = conventions.classes_of(self._data)
        is_unnamed = all(is_label(name) or name.startswith("#") for name in names)
        if is_unnamed and None in classes.values():
            return {}
        return {value: name for value, name in classes.items() if name is not None}

    def _stated(self, option: Any) -> dict[Any, str]:
        """The classes that a list, a mapping or a file gives."""
        # Path.is_file would raise on a list that is longer than a file's name may be.
        is_file = isinstance(option, str) and os.path.isfile(option)  # noqa: PTH113
        if is_file or isinstance(option, os.PathLike):
            pairs = _entries(read_legend(option))
        elif isinstance(option, Mapping):
            pairs = list(option.items())
        elif not isinstance(option, Iterable) or (
            isinstance(option, str) and "," not in option and "=" not in option
        ):
            raise WdesError(
                f"numbering is {option!r}, which is no file. Give a class file, NUMBER=CLASS,..., "
                f"a shift such as +1, or {AS_IS}."
            )
        elif all("=" in str(item) for item in as_list(option)):
            pairs = [str(item).partition("=")[::2] for item in as_list(option)]
        else:
            pairs = list(enumerate(as_list(option)))
        classes: dict[Any, str] = {}
        for key, name in pairs:
            if not re.fullmatch(r"-?\d+|\d+-\d*|#[0-9a-fA-F]{6}|\*", str(key).strip()):
                raise WdesError(
                    f"In numbering, {key!r} is no predicted number or colour. Write NUMBER=CLASS, "
                    "as in 0=road,1=car."
                )
            meant = self._class_called(name)
            if meant is None:
                raise unknown("class in numbering:", name, self._names)
            picks = selector(key)
            picked = [value for value in self._overlap.values if picks(value, str(value))]
            classes = {**dict.fromkeys(picked, meant), **classes}
        if not classes:
            raise WdesError(
                "numbering names no value that the predictions hold. They hold "
                f"{listing(self._sorted_values(), MOST_SPELT)}."
            )
        return classes

    def _sorted_values(self) -> list[Any]:
        return sorted(self._overlap.values, key=lambda value: (isinstance(value, str), value))

    def _shifted(self, shift: int) -> Numbering:
        """For predictions that are the labels less `shift`."""
        labels = self._labels or self._conventions(False)[0].classes
        classes = {
            label - shift: name for label, name in labels.items() if (label, name) != (WHITE, VOID)
        }
        return Numbering(f"with {shift:+} added", classes)

    def _conventions(self, may_be_binary: bool) -> list[Numbering]:
        # Trainers close the gap that a void first class leaves. That some other class is ignored
        # in the scores says nothing of how the model was trained.
        uncounted = self._void & {VOID, conventions.classes_of(self._data)[0]}
        if self._are_polygons:
            return conventions.of_polygons(self._data, uncounted)
        return conventions.of_pixels(self._data, uncounted, may_be_binary)

    def _completed(self, numbering: Numbering, no_data: Collection[int]) -> Numbering:
        """A numbering of just the predicted values, with those added that always mean the same."""
        colours = self._data.origin.masks.colours
        classes: dict[Any, str] = {hex_name(colour): name for colour, name in colours.items()}
        for value in self._overlap.values:  # a layer may bear its class's name
            name = self._class_called(value) if isinstance(value, str) else None
            if name is not None:
                classes[value] = name
        classes |= dict.fromkeys([WHITE, *no_data], VOID)
        classes |= numbering.classes
        if set(self._overlap.values) <= {0, WHITE} and classes[WHITE] == VOID:
            del classes[WHITE]  # white on black is an object, and not a model that says void
        held = {value: classes[value] for value in self._sorted_values() if value in classes}
        return Numbering(numbering.origin, held)

    def _by_likelihood(self, numberings: list[Numbering]) -> list[Numbering]:
        """The numberings with the likeliest first, judged by the counts of pixels alone."""
        overlap = self._overlap
        commonest_value = overlap.values[overlap.pixels.sum(axis=0).argmax()]
        commonest_class = overlap.classes[overlap.pixels.sum(axis=1).argmax()]

        def unlikeliness(numbering: Numbering) -> tuple[bool, bool]:
            says_void = any(
                name in self._void and value != WHITE for value, name in numbering.classes.items()
            )
            is_odd = numbering.classes[commonest_value] != commonest_class
            # A model that says one thing everywhere may well have missed every class.
            return says_void and len(overlap.values) > 1, is_odd and not self._labels

        return sorted(numberings, key=unlikeliness)

    def settle(
        self, option: Any, legend: Legend, may_be_binary: bool, no_data: Collection[int]
    ) -> Numbering:
        """The numbering in use. It lacks the values that nothing explains.

        `option` is the user's `numbering`, and `legend` the class file among the predictions.
        """
        usual = self._conventions(may_be_binary)
        listed = self._of_legend(legend)
        if listed:
            usual = [Numbering("by the class file among them", listed)]
        if _is_shift(option):
            usual = [self._shifted(int(option))]
        elif option is not None and not is_as_is(option):
            stated = self._stated(option)
            usual = [Numbering(STATED, {**numbering.classes, **stated}) for numbering in usual]

        numberings = [self._completed(numbering, no_data) for numbering in usual]
        value_count = len(self._overlap.values)
        complete = [numbering for numbering in numberings if len(numbering.classes) == value_count]
        if not complete:
            return max(numberings, key=lambda numbering: len(numbering.classes))
        likeliest = self._by_likelihood(complete)[0]
        if is_as_is(option):
            return likeliest
        best = max(complete, key=lambda numbering: self._overlap.fit(numbering.classes))
        used = self._overlap.fit(likeliest.classes)
        other = self._overlap.fit(best.classes)
        if other < used + CLEAR_GAIN:
            return likeliest
        if fits_far_better(other, used) or best.origin == OWN:
            return best
        raise self._refusal(likeliest, best.classes, "somewhat better")

    def is_spelt_out(self, option: Any) -> bool:
        """Whether the user has given the class of every value, and is taken at their word."""
        if option is None or is_as_is(option) or _is_shift(option):
            return False
        return set(self._overlap.values) - {NOTHING, WHITE} <= self._stated(option).keys()

    def _shifts(self) -> dict[int, dict[Any, str]]:
        """The labels shifted by one either way, if that gives each predicted value a class."""
        if not self._labels:
            return {}
        shifts = {}
        for shift in (1, -1):
            classes = self._completed(self._shifted(shift), ()).classes
            if len(classes) == len(self._overlap.values):
                shifts[shift] = classes
        return shifts

    def advice(self, numbering: Numbering) -> str:
        """For a numbering that lacks some values: the option that plainly fits them, if any."""
        overlap = self._overlap
        if len(overlap.values) > 2 * len(overlap.classes) + 1:
            return ""
        classes = {**numbering.classes, **overlap.best_moves(numbering.classes)}
        classes = max([*self._shifts().values(), classes], key=overlap.fit)
        is_complete = len(classes) == len(overlap.values)
        if not is_complete or overlap.fit(classes) < LEAST_FIT:
            return ""
        option = self.as_option(numbering, classes)
        return f"They fit the truth with {option}. If they mean that, pass it"

    def needs_saying(self, numbering: Numbering) -> bool:
        """Whether any number is read as something else than the dataset's label."""
        return any(
            isinstance(value, int) and self._labels.get(value, VOID) != name
            for value, name in numbering.classes.items()
        )

    def check(self, numbering: Numbering, cells: pd.DataFrame) -> None:
        """Stop if another numbering fits far better, in all folds together or in one alone."""
        better = self._overlap.better_numbering(numbering.classes, self._shifts().values())
        if better:
            raise self._refusal(numbering, better, "far better")
        for fold, own_cells in cells.groupby("fold", sort=False):
            images = own_cells["row"].nunique()
            if images < FEWEST_IMAGES or images == cells["row"].nunique():
                continue
            overlap = Overlap.of(own_cells)
            moves = overlap.best_moves(numbering.classes)
            if not moves or not overlap.has_exchanged_classes(numbering.classes, moves):
                continue
            moved_fit = overlap.fit({**numbering.classes, **moves})
            if fits_far_better(moved_fit, overlap.fit(numbering.classes)):
                raise WdesError(
                    f"Fold {fold} seems to be numbered unlike the rest: {spelt(moves)} fits it far "
                    "better. Save all folds in one numbering. If its model does confuse these "
                    f"classes, pass --numbering {AS_IS}."
                )

    def as_option(self, used: Numbering, classes: Mapping[Any, str]) -> str:
        """A numbering as a user would type it.

        The best fit may give a weak class to its neighbour. So the dataset's own labels are
        preferred if they fit about as well, unless they are the ones in use.
        """
        own = self._completed(self._shifted(0), ()).classes if self._labels else {}
        is_untried = len(own) == len(self._overlap.values) and own != used.classes
        if is_untried and self._overlap.fit(classes) < self._overlap.fit(own) + CLEAR_GAIN:
            return "--numbering +0"
        for shift, shifted in self._shifts().items():
            if shifted == classes:
                return f"--numbering {shift:+}"
        by_name = {name: label for label, name in reversed(self._labels.items())}
        words = []
        for value in self._sorted_values():
            name = classes.get(value, VOID)
            word: Any = name or NOTHING
            if "," in name:  # a comma would end the item, so the class goes by its label
                word = by_name.get(name, name)
            if isinstance(value, int) or value.startswith("#"):
                words.append(f"{value}={word}")
        return f"--numbering {shlex.quote(','.join(words))}"

    def _refusal(self, used: Numbering, better: Mapping[Any, str], how: str) -> WdesError:
        moves = {value: name for value, name in better.items() if used.classes.get(value) != name}
        layout = self._data.origin.layout
        hint = ""
        if layout and layout.format == "cityscapes" and VOID not in self._labels.values():
            hint = " If they are Cityscapes' train ids, pass --train-ids instead."
        return WdesError(
            f"The predictions seem to be numbered otherwise. They were read {used.origin}, but "
            f"{spelt(moves)} fits the truth {how} (an agreement of "
            f"{self._overlap.fit(better):.2f} against {self._overlap.fit(used.classes):.2f}). "
            f"If that is what they mean, pass {self.as_option(used, better)}.{hint} If the model "
            f"does confuse these classes, pass --numbering {AS_IS}."
        )


def _entries(legend: Legend) -> list[tuple[Any, Any]]:
    """A class file's numbers and colours, each with its name."""
    colours = [(hex_name(colour), name) for colour, name in legend.colours.items()]
    return [*legend.names.items(), *colours]


def _is_shift(option: Any) -> bool:
    is_text = isinstance(option, str)
    return SHIFT.fullmatch(option) is not None if is_text else isinstance(option, Integral)


def is_as_is(option: Any) -> bool:
    """Whether the user has asked for the default reading, however badly it fits."""
    return isinstance(option, str) and option == AS_IS


def spelt(classes: Mapping[Any, str]) -> str:
    """Values with their classes, for a sentence."""
    pairs = (f"{value} as {name if name != NONE else NOTHING}" for value, name in classes.items())
    return listing(pairs, 8)
