"""The step before all counting: establishing that a prediction and its truth mean the same.

They must be of one image that the model held out (`files`), lie in the same place (`placement`),
and use the same numbers (`numbering`). Where that cannot be established, there is no score.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research.data.dataset import Dataset
from wdes_research.data.labels.colours import RGB
from wdes_research.data.labels.legend import Legend
from wdes_research.data.labels.names import VOID
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.counter import count_all
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.pairs import (
    NO_DATA,
    Comparison,
    Fault,
    Mask,
    compare_masks,
    laid_together,
)
from wdes_research.data.pixels.reading import GREY, coarse_colour, hex_name
from wdes_research.data.readers.source import Source
from wdes_research.data.splits.rounds import Partition, Round
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing
from wdes_research.scores.agreement import Overlap, better_turn
from wdes_research.scores.conventions import NONE, WHITE
from wdes_research.scores.files import JPEG, Files, fault, find_files
from wdes_research.scores.numbering import AS_IS, NOTHING, Numberer, is_as_is, spelt

TO_LABELS = (
    "Save each pixel's class: the argmax over the classes or, for one class, whether its "
    "probability is over a threshold"
)
FAULTS = {
    Fault.SIZE: ("Not of its truth's size", "Resize it by nearest neighbour"),
    Fault.SPACE: (
        "Its header puts it elsewhere than its truth",
        "Resample it onto its truth's grid by nearest neighbour; in MONAI, Invertd does that. If "
        "only its header is wrong, save it with its truth's",
    ),
    Fault.FRACTIONS: (
        "Fractions, such as probabilities or logits, and not labels",
        f"{TO_LABELS}. If they are labels that were interpolated, resize by nearest neighbour",
    ),
    Fault.CHANNELS: (
        "Several channels that are not one-hot, such as a probability or a mask for each class",
        TO_LABELS,
    ),
    Fault.PHOTO: (
        "A picture, such as the mask drawn over its photo, and not labels",
        "Save the labels themselves as PNG. With Ultralytics, use save_txt=True for polygons, "
        "or val with save_json=True for semantic masks",
    ),
    Fault.BOXES: ("Boxes, and not outlines", "Predict with a segmentation model"),
    Fault.RUN_LENGTHS: (
        "Its truth is a run-length code, which does not say whether it runs by rows or by columns",
        "Decode the truth into masks, and give those as the source",
    ),
    Fault.TRUE_LAYERS: (
        "The files of its truth are stored on different grids",
        "Resample them onto one",
    ),
}
CHANGED = "its truth has changed since it was counted. Load the dataset again"
MANY_LEVELS = 10  # unknown values in one folder that make it a map of probabilities
SAMPLED = 16  # the images whose thumbnails are tried in every turn


class _Values:
    """What the stored values of a folder's files stand for: numbers, colours or layers' names."""

    def __init__(self, comparisons: Collection[Comparison], known_colours: Collection[int]) -> None:
        palettes = {pair for each in comparisons for pair in each.palette.items()}
        colours = {colour for _, colour in palettes}
        # An optimised PNG numbers its colours anew in each file.
        indices_clash = len(palettes) > len({index for index, _ in palettes})
        is_ramp = all(colour == index * GREY for index, colour in palettes)
        self._by_palette = not is_ramp and (indices_clash or colours <= set(known_colours))
        shown = colours if self._by_palette else set()
        for each in comparisons:
            if each.colour:
                shown.update(value & RGB for _, value in each.tally if isinstance(value, int))
        self._are_greys = all(colour % GREY == 0 for colour in shown)

    def of(self, comparison: Comparison, stored: Any) -> Any:
        """A whole number, a colour as `#rrggbb`, or a name."""
        if not isinstance(stored, int):
            return NOTHING if stored is None else stored
        if comparison.colour:
            colour = stored & RGB
        elif self._by_palette and stored in comparison.palette:
            colour = comparison.palette[stored]
        else:
            return stored
        return colour // GREY if self._are_greys else hex_name(colour)


@dataclass(frozen=True)
class Predictions:
    """What a folder predicts. `cells` has the columns row, true, predicted and pixels."""

    rounds: list[Round]
    files: dict[int, Path]
    cells: pd.DataFrame
    notes: list[str]
    values: _Values
    classes: dict[Any, str]  # by predicted value

    def by_class(self, data: Dataset, row: int) -> dict[str, Array]:
        """Where each class is predicted in an image, as it was laid on the truth."""
        job, _ = data.origin.masks.images[data.ids[row]]
        _, prediction, comparison = laid_together(self.files[row], data.origin.masks.options, job)
        masks: dict[str, Any] = {}
        for number in np.unique(prediction.pixels).tolist():
            value = self.values.of(comparison, prediction.values.get(number, number))
            name = self.classes.get(value, VOID)
            masks[name] = masks.get(name, False) | (prediction.pixels == number)
        return masks


def _true_class(data: Dataset, row: int, comparison: Comparison, stored: Any) -> str:
    """What counting took a value of an image's truth for."""
    if stored is None or stored == NO_DATA:
        return NONE if stored is None else VOID
    masks = data.origin.masks
    _, meanings = masks.images[data.ids[row]]
    if meanings and stored not in meanings and isinstance(stored, int):
        stored = coarse_colour(stored)  # counting rounds the shades of a mask with very many
    label = meanings.get(stored, stored)
    if label == comparison.true_nodata and as_list(masks.options.ignore) != ["none"]:
        return VOID
    if label not in masks.names:
        raise WdesError(f"{data.ids[row]} cannot be scored: {CHANGED}.")
    return str(masks.names[label])


def _compare(data: Dataset, files: Files, options: ReadOptions) -> dict[int, Comparison]:
    masks = data.origin.masks
    rows = list(files.by_row)
    step = max(1, len(rows) // SAMPLED)
    sampled = set(rows[::step][:SAMPLED])
    jobs = []
    for row, file in files.by_row.items():
        truth, _ = masks.images[data.ids[row]]
        arguments = row in sampled, truth.function, truth.path, *truth.arguments
        jobs.append(Job(str(file), compare_masks, file, arguments))
    reading = replace(
        masks.options,
        cache=False,
        jobs=options.jobs,
        progress=options.progress,
        scheduler=options.scheduler,
    )
    comparisons: list[Any] = count_all(jobs, reading)
    return dict(zip(rows, comparisons, strict=True))


def _file_faults(files: Files, comparisons: Mapping[int, Comparison]) -> list[str]:
    cases = defaultdict(list)
    for row, comparison in comparisons.items():
        detail = f" ({comparison.detail})" if comparison.detail else ""
        cases[comparison.fault].append(files.by_row[row].name + detail)
    return [
        line for kind, (what, remedy) in FAULTS.items() for line in fault(what, cases[kind], remedy)
    ]


def _cells(
    data: Dataset, comparisons: Mapping[int, Comparison], values: _Values, void: Collection[str]
) -> pd.DataFrame:
    """The scored pixels, by image, true class and predicted value."""
    rows = []
    for row, comparison in comparisons.items():
        stored = {true for true, _ in comparison.tally}
        classes = {true: _true_class(data, row, comparison, true) for true in stored}
        for (true, predicted), pixels in comparison.tally.items():
            if classes[true] not in void:
                rows.append((row, classes[true], values.of(comparison, predicted), pixels))
    cells = pd.DataFrame(rows, columns=["row", "true", "value", "pixels"], dtype=object)
    return cells.astype({"row": int, "pixels": int})


def _may_be_binary(cells: pd.DataFrame) -> bool:
    """Whether no file holds both 1 and 255. Where one does, its 255 is void."""
    ones = set(cells["row"][cells["value"] == 1])
    return ones.isdisjoint(cells["row"][cells["value"] == WHITE])


def _unknown_values(files: Files, cells: pd.DataFrame, advice: str) -> list[str]:
    """The fault of the cells whose values have no class, called by its likeliest cause."""
    holders = {
        value: [files.by_row[row].name for row in rows.unique()]
        for value, rows in cells.groupby("value", sort=False)["row"]
    }
    names = list(dict.fromkeys(name for own in holders.values() for name in own))
    if not advice and all(name.lower().endswith(JPEG) for name in names):
        return fault("JPEG compression has mixed its labels", names, "Save the labels as PNG")
    if not advice and len(holders) >= MANY_LEVELS:
        return fault(
            f"{len(holders):,} values that are no labels, as in a map of probabilities, or a mask "
            "that was resized smoothly",
            names,
            f"{TO_LABELS}. If they are instance ids, pass --numbering 1-=CLASS",
        )
    return fault(
        "Labels that the dataset lacks",
        [f"{value} in {listing(own, 2)}" for value, own in holders.items()],
        advice or "Use its labels, or say what yours mean with --numbering NUMBER=CLASS,...",
    )


def _codes(masks: list[Mask], meanings: list[Any], void: Collection[str]) -> Array:
    """Stacked thumbnails in which one meaning has one number, and void is -1."""
    codes: dict[Any, int] = {}
    stack = []
    for mask, meaning in zip(masks, meanings, strict=True):
        numbers, places = np.unique(mask.pixels, return_inverse=True)
        meant = [meaning(mask.values.get(number, number)) for number in numbers.tolist()]
        own = [-1 if each in void else codes.setdefault(each, len(codes)) for each in meant]
        stack.append(np.array(own)[places].reshape(mask.pixels.shape))
    return np.stack(stack)


def _check_turn(
    data: Dataset, comparisons: Mapping[int, Comparison], values: _Values, void: Collection[str]
) -> None:
    """Stop if the predictions fit far better when they are flipped or transposed."""
    sample = [(row, each, each.thumbnails) for row, each in comparisons.items() if each.thumbnails]
    sample = [entry for entry in sample if len(entry[1].shape) == len(sample[0][1].shape)]
    if not sample:
        return
    truths = _codes(
        [truth for _, _, (truth, _) in sample],
        [partial(_true_class, data, row, each) for row, each, _ in sample],
        void,
    )
    predictions = _codes(
        [prediction for _, _, (_, prediction) in sample],
        [partial(values.of, each) for _, each, _ in sample],
        (),
    )
    shapes = {each.shape for _, each, _ in sample}
    is_stated = all(each.placement and each.placement.is_stated for _, each, _ in sample)
    turn = better_turn(truths, predictions, shapes, is_stated)
    if turn:
        raise WdesError(
            f"The predictions seem to be stored in another orientation: {turn.describe()}, they "
            "fit the truth much better. Save them as the truth is stored, or with a header that "
            f"says how they lie. If they are right as they are, pass --numbering {AS_IS}."
        )


def _placement_notes(comparisons: Collection[Comparison]) -> list[str]:
    placements = [each.placement for each in comparisons if each.placement]
    turned = [each for each in placements if not each.turn.changes_nothing]
    notes = []
    by_header = sum(each.is_stated for each in turned)
    by_format = len(turned) - by_header
    if by_header:
        notes.append(f"{by_header:,} predictions are turned onto their truth, as the headers say.")
    if by_format:
        notes.append(
            f"{by_format:,} predictions are turned onto their truth, as their format lists the "
            "axes in another order."
        )
    return notes


def _read(
    data: Dataset,
    partition: Partition,
    source: Source,
    void: Collection[str],
    option: Any,
    options: ReadOptions,
) -> Predictions:
    files = find_files(source, data, partition)
    try:
        comparisons = _compare(data, files, options)
    except WdesError as error:
        raise WdesError("\n  ".join([*files.faults, str(error)])) from None
    faults = files.faults + _file_faults(files, comparisons)
    legend: Legend = source.legend([])
    values = _Values(comparisons.values(), {*data.origin.masks.colours, *legend.colours})
    cells = _cells(data, comparisons, values, void)
    if cells.empty:
        nothing_left = "No pixel is left to score. Check the masks, and what is ignored."
        raise WdesError("\n  ".join(faults or [nothing_left]))

    numberer = Numberer(data, void, Overlap.of(cells), files.are_polygons)
    no_data = {each.nodata for each in comparisons.values() if each.nodata is not None}
    numbering = numberer.settle(option, legend, _may_be_binary(cells), no_data)
    cells["predicted"] = [numbering.classes.get(value) for value in cells["value"]]
    unknown = cells[cells["predicted"].isna()]
    if len(unknown):
        faults += _unknown_values(files, unknown, numberer.advice(numbering))
    if faults:
        raise WdesError("\n  ".join(faults))

    if not is_as_is(option):
        _check_turn(data, comparisons, values, void)
        if not numberer.is_spelt_out(option):
            folds = np.array(partition.parts.names, object)[partition.folds[cells["row"]]]
            numberer.check(numbering, cells.assign(fold=folds))
    notes = files.notes + _placement_notes(comparisons.values())
    if numberer.needs_saying(numbering):
        notes.append(f"The predictions are read {numbering.origin}: {spelt(numbering.classes)}.")
    return Predictions(files.rounds, files.by_row, cells, notes, values, numbering.classes)


def read_predictions(
    data: Dataset,
    partition: Partition,
    folder: Path,
    void: Collection[str],
    numbering: Any,
    options: ReadOptions,
) -> Predictions:
    """Compare each held-out image with its prediction. One error lists all that is wrong.

    `void` holds the classes whose pixels the user leaves out, beside those that counting did.
    """
    if data.origin.masks is None or not data.origin.masks.images:
        raise WdesError(
            f"{data.name} has only counts. Give the masks or annotations as the source."
        )
    if not folder.is_dir():
        raise WdesError(f"{folder} is no folder. Give the folder of the predicted masks.")
    try:
        return _read(
            data, partition, Source(folder, ReadOptions()), {VOID, *void}, numbering, options
        )
    except WdesError as error:
        raise WdesError(f"{folder} cannot be scored:\n  {error}") from None
