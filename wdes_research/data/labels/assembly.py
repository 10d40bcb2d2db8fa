"""From each file's reading to the count table, with notes on what was decided."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import OBJECTS_NOTE, Dataset, Origin
from wdes_research.data.labels.colours import RGB, unify_channels
from wdes_research.data.labels.evidence import Findings, max_exceptions, outvoted, rows_by_value
from wdes_research.data.labels.examples import Masks
from wdes_research.data.labels.legend import Legend
from wdes_research.data.labels.names import VOID, class_names, named_by_user
from wdes_research.data.labels.strays import snap
from wdes_research.data.options import ReadOptions
from wdes_research.data.paths import UnclearLayout
from wdes_research.data.pixels.reading import BY_CHANNEL, Reading, Tally, hex_name, rekeyed
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, warn

TO_OBJECTS = "--remap 1-=object"
NO_OBJECTS = ("background", "_background_", "0", "#000000", "null")
MUCH_COVERED = 0.1  # a class that loses this share of its area to other shapes gets a note
ENOUGH_MASKS = 4  # fewer masks cannot show whether labels are instance ids or classes
MANY_MASKS = 20  # with fewer masks, a class that only one of them holds is not suspicious


def _refuse_instances(tallies: Sequence[Tally], notes: list[str]) -> None:
    """Refuse labels that look like instance ids.

    There are two signs. A mask has many labels of which none is large. Or each mask's labels run
    from 1 to n without a gap, and n varies from mask to mask.
    """
    objects = [
        {label: n for label, n in tally.items() if isinstance(label, int) and label > 0}
        for tally in tallies[:500]
    ]
    crowded = sum(
        len(areas) >= 15 and max(areas.values()) < 0.25 * sum(areas.values()) for areas in objects
    )
    runs = [len(labels) for labels in objects if max(labels, default=0) == len(labels)]
    varying = len(set(runs)) >= 4 and max(runs) >= 5
    if 2 * crowded > len(objects) or (varying and outvoted(len(objects) - len(runs), len(runs))):
        finding = "the labels look like instance ids"
        remedy = f"Pass {TO_OBJECTS}; or, if they are classes, name them or pass --classes none"
        if len(objects) >= ENOUGH_MASKS:
            raise WdesError(f"{finding}, which are no classes. {remedy}")
        notes.append(finding)
        warn(f"The masks are too few to be sure, but {finding}. {remedy}.")


def _check_objects(readings: list[Reading]) -> None:
    """Refuse masks whose objects cannot be counted.

    A lossy mask is accepted if it is black and white. Its bright regions are then its objects.
    """
    for reading in readings:
        if reading.lossy and not reading.tally.keys() <= {0, 255}:
            raise WdesError(
                "lossy compression has broken its regions. Use lossless masks, or count pixels"
            )
        if reading.tally and not reading.objects and not reading.lossy and reading.patches:
            raise WdesError("a mask has too many scattered values to find objects. Count pixels")
        if reading.lossy and reading.bright:
            reading.objects = {255: reading.bright}


def _resolved(
    readings: list[Reading], legend: Legend, options: ReadOptions, findings: Findings
) -> list[Reading]:
    """The readings with channels, colours and strays resolved, so that keys are labels or names."""
    readings = unify_channels(readings, legend, options.channel, findings)
    readings = snap(readings, legend, options.snap, named_by_user(legend, options), findings)
    if options.counts_objects:
        _check_objects(readings)
    if not readings[0].colour:
        return readings
    findings.notes.append("a class per colour")
    return [
        rekeyed(reading, lambda key: legend.colours.get(key, hex_name(key)), False)
        for reading in readings
    ]


def _note_rare(readings: list[Reading], names: dict[Any, str], findings: Findings) -> None:
    """Add a note on each unnamed class that very few masks hold, since it may be a mistake."""
    rare = []
    for label, rows in rows_by_value(readings).items():
        is_unnamed = names.get(label) == str(label) and label != VOID
        if is_unnamed and len(rows) <= max_exceptions(len(readings)):
            rare.append(findings.describe_rare_value(readings, label, rows, str(label)))
    if rare:
        findings.notes.append(f"kept as classes: {listing(rare, 2)} (--remap joins classes)")


def _volume_factors(readings: Sequence[Reading], wanted: bool | None, notes: list[str]) -> Any:
    """The factors that turn each case's voxel counts into volumes, or None to count voxels."""
    voxels = np.array([reading.voxel or np.nan for reading in readings])
    if wanted and np.isnan(voxels).any():
        raise WdesError("not every file gives its voxel spacing. Leave out --physical")
    if wanted is False:
        return None
    sizes_differ = np.ptp(voxels) > 0.01 * voxels.min()  # false if any size is unknown
    if not wanted and not sizes_differ:
        return None
    unit = 1000.0 ** min(0, np.floor(np.log10(voxels.min() * 100) / 3))
    why = "" if wanted else "voxel sizes differ, so "
    notes.append(f"{why}counts are volumes in units of {unit:g} mm^3 (--no-physical counts voxels)")
    return voxels[:, None] / unit


def _count_table(
    tallies: Sequence[Tally], names: dict[Any, str], options: ReadOptions
) -> tuple[Any, list[str]]:
    """Counts with a last column for void, and the classes."""
    classes = [name for name in dict.fromkeys(names.values()) if name != VOID]
    if len(classes) > options.max_labels:
        raise WdesError(
            f"it has {len(classes):,} distinct labels. If these are instance ids, pass "
            f"{TO_OBJECTS}; if they are classes, raise --max-labels"
        )
    columns = {name: column for column, name in enumerate(classes)}
    column_of = {label: columns.get(name, -1) for label, name in names.items()}
    table = np.zeros((len(tallies), len(classes) + 1), np.int64)
    for row, tally in zip(table, tallies, strict=True):
        for label, pixels in tally.items():
            row[column_of[label]] += pixels
    return table, classes


def _tallies(readings: Sequence[Reading], options: ReadOptions, notes: list[str]) -> list[Tally]:
    """Each file's pixels by label. Pixels that the file itself marks as missing become void."""
    tallies = [reading.tally for reading in readings]
    has_nodata = any(reading.nodata in reading.tally for reading in readings)
    if has_nodata and as_list(options.ignore) != ["none"]:
        notes.append("the rasters' no-data value is void (--ignore none keeps it)")
        tallies = [
            {VOID if label == reading.nodata else label: n for label, n in reading.tally.items()}
            for reading in readings
        ]
    if any(reading.masked for reading in readings):
        notes.append("pixels outside the rasters' own masks are void")
        tallies = [
            tally | {VOID: tally.get(VOID, 0) + reading.masked}
            for tally, reading in zip(tallies, readings, strict=True)
        ]
    return tallies


def _refuse_photos(readings: list[Reading], ids: Sequence[str], options: ReadOptions) -> None:
    photos = {
        name: reading for name, reading in zip(ids, readings, strict=True) if reading.is_photo
    }
    # Masks with dense instance ids look like photos too. They are accepted if every file looks
    # so, and the user has passed --remap.
    are_instances = options.remap and len(photos) == len(ids)
    if photos and options.snap is not False and not are_instances:
        raise UnclearLayout(
            f"{listing(photos)} look like photos, not masks. Give the folder of the masks, or say "
            "which files they are with a template such as --layout 'masks/{id}.png'"
        )


def _note_covered(readings: Sequence[Reading], names: dict[Any, str], notes: list[str]) -> None:
    """Name the classes that lose much of their area to other classes' shapes."""
    lost = Counter[str]()  # by class, the pixels that other shapes cover
    hidden = Counter[str]()  # by class, the images in which it is wholly covered
    for reading in readings:
        for label, pixels in reading.covered.items():
            name = names.get(label, str(label))
            lost[name] += pixels
            hidden[name] += label not in reading.tally
    if not lost:
        return
    visible = Counter[str]()
    for reading in readings:
        for label, pixels in reading.tally.items():
            visible[names.get(label, VOID)] += pixels
    shares = {name: n / (n + visible[name]) for name, n in lost.items() if name != VOID}
    descriptions = []
    for name, share in sorted(shares.items(), key=lambda pair: -pair[1]):
        if hidden[name]:
            descriptions.append(f"{name} {share:.0%} (all of it in {hidden[name]:,} images)")
        elif share >= MUCH_COVERED:
            descriptions.append(f"{name} {share:.0%}")
    if descriptions:
        notes.append(
            f"lost to overlapping shapes: {listing(descriptions)} (--overlap union keeps it)"
        )


def _object_counts(readings: list[Reading], names: dict[Any, str], options: ReadOptions) -> Any:
    """Objects by image and class, if they are known. The background has none."""
    if not any(reading.objects for reading in readings):
        return None
    objects = [
        {
            label: n
            for label, n in reading.objects.items()
            if label in names and label != reading.nodata
        }
        for reading in readings
    ]
    table, classes = _count_table(objects, names, options)
    # In annotations, a class called 0 is a class like any other.
    are_rasters = any(
        reading.solid or reading.patches or BY_CHANNEL in reading.remarks for reading in readings
    )
    backgrounds = NO_OBJECTS if are_rasters else NO_OBJECTS[:2]
    return table[:, :-1] * np.array([name.lower() not in backgrounds for name in classes], int)


def _masks(
    ids: Sequence[str],
    stored: list[Reading],
    resolved: list[Reading],
    names: dict[Any, str],
    options: ReadOptions,
) -> Masks:
    """What is needed to read the masks again, with the meanings that were decided here."""
    images = {}
    colours = {}
    for image, before, after in zip(ids, stored, resolved, strict=True):
        if after.job is not None:
            images[image] = after.job, after.meanings
        shown = {v: v & RGB for v in before.solid} if before.colour else before.palette
        for value, colour in shown.items():
            colours[colour] = names.get(after.meanings.get(value, value), VOID)
        if before.colour and not before.lossy:
            for value in before.tally.keys() - shown.keys():
                colours.setdefault(value & RGB, names.get(after.meanings.get(value), VOID))
    return Masks(images, names, replace(options, scheduler=None), colours)


def _as_objects(data: Dataset) -> Dataset:
    """The dataset that counts its objects in place of its pixels."""
    objects = data.origin.objects
    if objects is None or not objects.any():
        raise WdesError(f"{data.name} holds no object. Leave out --measure objects.")
    kept = objects.sum(axis=0) > 0
    return replace(
        data,
        counts=objects[:, kept],
        classes=tuple(compress(data.classes, kept)),
        void=None,
        notes=(*data.notes, OBJECTS_NOTE),
        origin=replace(data.origin, objects=objects[:, kept]),
    )


def assemble(
    readings: list[Reading],
    ids: Sequence[str],
    source: str,
    options: ReadOptions,
    legend: Legend,
    void: Iterable[int] = (),
    files: Sequence[str] = (),
) -> Dataset:
    """The dataset of some readings. `void` holds the labels that the layout reserves."""
    if not readings:
        raise WdesError(f"{source} holds no image. Give a dataset with at least two.")
    notes = sorted({remark for reading in readings for remark in reading.remarks})
    findings = Findings(files or ids, notes)
    are_rasters = any(reading.solid or reading.patches for reading in readings)
    try:
        _refuse_photos(readings, ids, options)
        resolved = _resolved(readings, legend, options, findings)
        tallies = _tallies(resolved, options, notes)
        if options.counts_objects:  # an object that others cover has no pixel, but still counts
            tallies = [
                {label: 0 for label in reading.objects if label != reading.nodata} | tally
                for reading, tally in zip(resolved, tallies, strict=True)
            ]
        if are_rasters and not legend.names and options.remap is None and options.classes is None:
            _refuse_instances(tallies, notes)
        names = class_names(tallies, legend, options, void, findings)
        if are_rasters and len(readings) >= MANY_MASKS:
            _note_rare(resolved, names, findings)
        table, classes = _count_table(tallies, names, options)
        objects = _object_counts(resolved, names, options)
        if not options.counts_objects:
            _note_covered(resolved, names, notes)
            scale = _volume_factors(readings, options.physical, notes)
            if scale is not None:
                table = np.maximum(np.rint(table * scale), table > 0).astype(np.int64)
    except WdesError as error:
        raise type(error)(f"{source}: {str(error).rstrip('.')}.") from None
    places = pd.DataFrame(
        [reading.place for reading in readings]
        if any(reading.place for reading in readings)
        else None
    )
    ignored = table[:, -1].copy() if table[:, -1].any() else None
    origin = Origin(
        objects=objects,
        masks=_masks(ids, readings, resolved, names, options),
        odd={ids[row]: listing(why) for row, why in sorted(findings.odd.items())},
    )
    data = Dataset(
        table[:, :-1], tuple(ids), tuple(classes), ignored, places, source, tuple(notes), origin
    )
    return _as_objects(data) if options.counts_objects else data
