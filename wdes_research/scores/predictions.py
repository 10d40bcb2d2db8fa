"""A folder of predicted masks: which file is each image's, and which class each value is."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset, find_rows
from wdes_research.data.labels.colours import RGB
from wdes_research.data.labels.legend import Legend
from wdes_research.data.labels.naming import VOID
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import MASK_SUFFIX, RASTER, bare
from wdes_research.data.pixels.counting import count_all
from wdes_research.data.pixels.jobs import Job
from wdes_research.data.pixels.pairs import compare_masks
from wdes_research.data.pixels.reading import GREY, Reading, hex_name
from wdes_research.data.readers.source import Source
from wdes_research.data.splits.rounds import Partition, Round
from wdes_research.errors import WdesError, listing

PREDICTED = re.compile(r"(?i)^pred(iction)?[_.-]|[_.-](pred(iction|icted)?|output)$")
BACKGROUNDS = ("background", "_background_")
MOST_NAMED = 20
NONE = ""  # where no class is, in a dataset without a background


@dataclass(frozen=True)
class Predictions:
    """What a folder predicts. `cells` has the columns row, true, predicted and pixels."""

    rounds: list[Round]
    files: dict[int, Path]
    cells: pd.DataFrame
    classes: dict[int, dict[Any, str]]  # by row, the class of each value in its file
    notes: list[str]
    is_assumed: bool  # whether nothing but the order of the classes says what a number means


def _fold_of(steps: tuple[str, ...], partition: Partition) -> int | None:
    """The fold whose folder a file lies in: `fold_2/validation`, or `2`."""
    folds = {str(partition.parts.names[k]): k for k in partition.parts.folds}
    named = [match[1] for step in steps if (match := re.fullmatch(r"(?i)fold[_ -]?(.+)", step))]
    numbered = [step for step in steps[:1] if step.isdecimal() and len(step) < 3]
    names = [str(int(name)) if name.isdecimal() else name for name in named + numbered]
    return next((folds[name] for name in names if name in folds), None)


def _paired(
    source: Source, data: Dataset, partition: Partition
) -> tuple[dict[int, Path], list[str]]:
    """Each image's file, and what is wrong with the folder."""
    files = [file for file in source.files if RASTER.search(file.name)]
    names = [bare(source.relative(file)) for file in files]
    rows = find_rows(data, names)
    parted = [name.rpartition("/") for name in names]
    for ending in (PREDICTED, MASK_SUFFIX):
        shorter = find_rows(data, [head + cut + ending.sub("", tail) for head, cut, tail in parted])
        rows = [row if row >= 0 else other for row, other in zip(rows, shorter, strict=True)]
    candidates, misplaced = defaultdict(list), []
    for file, row in zip(files, rows, strict=True):
        steps = source.steps(file)[:-1]
        if row >= 0:  # an id's own folders name no fold
            steps = steps[: len(steps) - data.ids[row].count("/")]
        fold = _fold_of(steps, partition)
        if row >= 0 and fold not in (None, partition.folds[row]):
            if partition.folds[row] in partition.parts.folds:
                misplaced.append(source.relative(file))
        elif row >= 0:  # nnU-Net keeps copies outside the folds, and probabilities as .npz
            candidates[row].append(((fold is None, file.suffix.lower() == ".npz"), file))
    best = {
        row: [f for rank, f in ranked if rank == min(ranked)[0]]
        for row, ranked in candidates.items()
    }
    twice = [" and ".join(map(source.relative, files[:2])) for files in best.values() if files[1:]]
    faults = _fault(
        "In a fold's folder, though that fold trains on it",
        misplaced,
        "Predict each fold's held-out images, with the model of this split",
    )
    faults += _fault("Several predictions of one image", twice, "Give the folder of one model")
    return {row: files[0] for row, files in best.items()}, faults


def _fault(what: str, cases: list[str], remedy: str) -> list[str]:
    return [f"{what} ({len(cases):,}): {listing(cases, MOST_NAMED)}. {remedy}."] if cases else []


def _scored_rounds(partition: Partition, predicted: Iterable[int], notes: list[str]) -> list[Round]:
    """All folds; or else each named part that has any prediction."""
    parts, names = {int(partition.folds[row]) for row in predicted}, partition.parts.names
    rounds = partition.rounds()
    if not parts.intersection(partition.parts.folds):
        rounds = [each for each in partition.contrasts() if each[0] in parts] or rounds
    if left := [names[k] for k, _, _ in partition.contrasts() if k not in {r[0] for r in rounds}]:
        notes.append(f"Not scored: {listing(left)}.")
    return rounds


def _numbering(data: Dataset, legend: Legend, values: set[int]) -> tuple[dict[Any, str], bool]:
    """The class of each number in a prediction, and whether that is only assumed."""
    masks, layout = data.origin.masks, data.origin.layout
    if legend.names:
        return {
            255: VOID,
            **{n: masks.names.get(name, name) for n, name in legend.names.items()},
        }, False
    has_shapes = layout is not None and not any(
        RASTER.search(f.name) for i in layout.items for f in i.labels
    )
    labels = {label: name for label, name in masks.names.items() if isinstance(label, int)}
    if labels and not has_shapes:
        labels = {**(layout.names if layout else {}), **labels}
        if len(data.classes) == 2 and values <= {0, 1} and 1 not in labels and 0 in labels:
            return dict(enumerate(data.classes)), False
        if set(labels) == {0, 1} and 1 not in values:
            return {**labels, 255: labels[1]}, False
        return {255: VOID, **labels}, False
    lacks_background = (
        has_shapes or layout is None or layout.layered or layout.format == "per-class"
    )
    first = [NONE] if lacks_background and data.classes[0] not in BACKGROUNDS else []
    ordered = dict(enumerate([*first, *data.classes]))
    is_binary = len(ordered) == 2 and 1 not in values
    return {255: ordered[1] if is_binary else VOID, **ordered}, True


def _classes(reading: Reading, numbers: dict[Any, str], colours: dict[int, str]) -> dict[Any, Any]:
    """The class of each value in a predicted mask, or None."""
    values = {value for _, value in reading.tally}
    if reading.colour:
        shown = {value: value & RGB for value in values}
        greys = {v: numbers.get(colour // GREY) for v, colour in shown.items() if not colour % GREY}
        return {value: colours.get(shown[value], greys.get(value)) for value in values}
    if reading.palette and all(colour in colours for colour in reading.palette.values()):
        return {value: colours.get(reading.palette.get(value, -1)) for value in values}
    return {value: numbers.get(value or 0) for value in values}


def read_predictions(
    data: Dataset, partition: Partition, folder: Path, options: ReadOptions
) -> Predictions:
    """Compare each held-out image with its prediction. One error lists all that is wrong."""
    masks, notes = data.origin.masks, list[str]()
    if masks is None or not masks.images:
        raise WdesError(
            f"{data.name} has only counts. Give the masks or annotations as the source."
        )
    if not folder.is_dir():
        raise WdesError(f"{folder} is no folder. Give the folder of the predicted masks.")
    source = Source(folder, ReadOptions())
    files, faults = _paired(source, data, partition)
    rounds = _scored_rounds(partition, files, notes)
    held = [row for _, _, rows in rounds for row in rows.tolist()]
    lacking = [data.ids[row] for row in held if row not in files]
    faults += _fault("No prediction", lacking, "Name each file after its image")
    files = {row: files[row] for row in held if row in files}
    truths = {row: masks.images[data.ids[row]][0] for row in files}
    jobs = [
        Job(str(files[row]), compare_masks, files[row], (job.function, job.path, *job.arguments))
        for row, job in truths.items()
    ]
    how = {"jobs": options.jobs, "progress": options.progress, "scheduler": options.scheduler}
    try:
        compared = count_all(jobs, replace(masks.options, cache=False, **how))
    except WdesError as error:
        raise WdesError("\n".join([f"{folder}: {error}", *faults])) from None
    readings = dict(zip(files, compared, strict=True))
    misfits = [f"{files[row].name} ({r.remarks[0]})" for row, r in readings.items() if r.remarks]
    faults += _fault("Not of its truth's size", misfits, "Resize it by nearest neighbour")
    legend = source.legend([])
    values = {value for r in compared if not r.colour for _, value in r.tally}
    numbers, is_assumed = _numbering(data, legend, values)
    colours = {**masks.colours, **legend.colours}
    classes = {row: _classes(reading, numbers, colours) for row, reading in readings.items()}
    strange = defaultdict(list)
    for row, meanings in classes.items():
        for value in (value for value, name in meanings.items() if name is None):
            strange[hex_name(value & RGB) if readings[row].colour else value].append(
                files[row].name
            )
    cases = [f"{value} in {listing(names, 2)}" for value, names in strange.items()]
    faults += _fault(
        "Labels that the dataset lacks",
        cases,
        "Use its labels, or name yours in a classes.txt beside them",
    )
    if faults:
        raise WdesError("\n  ".join([f"{folder} cannot be scored:", *faults]))
    cells = [
        (row, masks.class_of(data.ids[row], value), classes[row][guess], pixels)
        for row, reading in readings.items()
        for (value, guess), pixels in reading.tally.items()
    ]
    frame = pd.DataFrame(cells, columns=["row", "true", "predicted", "pixels"])
    is_assumed = is_assumed and any(not r.colour for r in compared)
    if is_assumed:
        order = listing(f"{n} {name or 'nothing'}" for n, name in numbers.items() if n != 255)
        notes.append(f"The predictions' numbers are taken in the order of the classes: {order}.")
    return Predictions(rounds, files, frame[frame["true"] != VOID], classes, notes, is_assumed)


def renumbering(cells: pd.DataFrame) -> list[str]:
    """Predicted classes that are plainly other true ones, as when two numberings differ."""
    from scipy.optimize import linear_sum_assignment

    table = cells.pivot_table("pixels", "true", "predicted", "sum", fill_value=0)
    both = table.to_numpy(float)
    iou = both / np.maximum(both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both, 1)
    pairs = [(r, c) for r, c in zip(*linear_sum_assignment(-iou), strict=True) if iou[r, c] > 0.3]
    named = [(table.columns[column], table.index[row]) for row, column in pairs]
    moved = [f"{said!r} lies on {true!r}" for said, true in named if said != true]
    return moved if len(moved) >= max(2, len(pairs) / 2) else []
