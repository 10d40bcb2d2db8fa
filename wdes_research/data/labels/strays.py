"""Values that are no classes: the shades of lossy or anti-aliased masks, and stray pixels."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.labels.evidence import (
    PATCH,
    Findings,
    max_exceptions,
    outvoted,
    rows_by_value,
    specks,
)
from wdes_research.data.labels.legend import Legend
from wdes_research.data.labels.names import VOID
from wdes_research.data.pixels.reading import (
    ROUNDED,
    Reading,
    Tally,
    channels,
    hex_name,
    merge,
    rekeyed,
)
from wdes_research.errors import WdesError, listing, warn

NEAR = 24  # compression moves the value of a flat area by at most this many levels
MOST_CHANGED = 0.25  # snapping may move at most this share of the pixels by more than NEAR
MANY_SHADES = 4  # this many rare values are taken for shades, and not for rare classes
BATCH = 4096


def _total(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        merge(total, {value: n for value, n in tally.items() if n and isinstance(value, int)})
    return total


def _levels(values: Iterable[int], colour: bool) -> Array:
    return channels(list(values))[:, :3] if colour else np.array(list(values)).reshape(-1, 1)


def _nearest(values: list[int], classes: list[int], colour: bool) -> tuple[Tally, set[int]]:
    """Each value's nearest class, and the values that are near none."""
    nearest: Tally = {}
    far: set[int] = set()
    for start in range(0, len(values), BATCH):
        batch = values[start : start + BATCH]
        gaps = _levels(batch, colour)[:, None] - _levels(classes, colour)
        chosen = (gaps**2).sum(axis=2).argmin(axis=1)
        nearest |= {value: classes[n] for value, n in zip(batch, chosen.tolist(), strict=True)}
        apart = np.abs(gaps[np.arange(len(batch)), chosen]).max(axis=1) > NEAR
        far |= {value for value, is_far in zip(batch, apart, strict=True) if is_far}
    return nearest, far


def _peaks(solid: Tally, colour: bool) -> list[int]:
    """The values that fill patches, without those that lie near a more common one."""
    peaks: list[int] = []
    for value in sorted(solid, key=lambda value: (-solid[value], value))[:BATCH]:
        if not peaks or _nearest([value], peaks, colour)[1]:
            peaks.append(value)
    return peaks


def _black_or_white(level: int) -> int:
    """Round a grey that is nearly black or nearly white, and leave any other as it is."""
    if level <= NEAR:
        return 0
    if level >= 255 - NEAR:
        return 255
    return level


def _class_values(readings: list[Reading], legend: Legend, snap: bool | None) -> list[int] | None:
    """The values that are classes, if the masks as a whole have shades between them."""
    colour = readings[0].colour
    lossy = any(reading.lossy for reading in readings)
    total = _total(reading.tally for reading in readings)
    solid = _total(reading.solid for reading in readings)
    if colour and legend.colours:
        return list(legend.colours)
    if not total or not (colour or all(0 <= value <= 255 for value in total)):
        return None
    peaks = _peaks(solid, colour)
    if not colour:
        if lossy:
            peaks = [_black_or_white(peak) for peak in peaks]
        # Thin or small white objects fill no patch, so white may be missing from the peaks.
        least_white = 255 - NEAR if lossy else 255
        if max(total) >= least_white and max(peaks, default=0) < 255 - NEAR:
            peaks.append(255)
    if lossy and len(peaks) < 2 and len(total) > 1:
        raise WdesError(
            "lossy compression has mixed its labels beyond repair. Use lossless masks, give the "
            "colours with --classes, or count the values as they are with --no-snap"
        )
    if lossy or snap:
        return peaks or None
    edges = total.keys() - solid.keys() - set(peaks)
    if colour:
        return list(solid) if solid and len(edges) >= 16 else None
    spaced = len(peaks) >= max(2, len(solid)) and not edges <= legend.names.keys()
    spread = len(edges) >= 6 and len({value // 32 for value in edges}) >= 3
    return peaks if spaced and spread else None


def _with_values_replaced(
    readings: list[Reading], new: dict[int, Any], binary: bool
) -> list[Reading]:
    """The readings with some values replaced. A replaced value's regions are no objects."""
    changed = [
        rekeyed(reading, lambda value: new.get(value, value), reading.colour)
        for reading in readings
    ]
    for before, after in zip(readings, changed, strict=True):
        after.objects = {value: n for value, n in before.objects.items() if value not in new}
        if before.bright and binary:
            after.objects[255] = before.bright
    return changed


def _snapped(readings: list[Reading], anchors: list[int], notes: list[str]) -> list[Reading]:
    """The readings with every value moved to the nearest of the class values, `anchors`."""
    colour = readings[0].colour
    total = _total(reading.tally for reading in readings)
    nearest, far = _nearest(list(total.keys() - set(anchors)), anchors, colour)
    if not nearest:
        return readings
    pixels = sum(total.values())
    solid = _total(reading.solid for reading in readings)
    unknown = [value for value in far if solid.get(value, 0) > 4]
    if unknown or sum(total[value] for value in far) > MOST_CHANGED * pixels:
        shown = sorted(unknown or far, key=lambda value: -total[value])
        raise WdesError(
            f"{listing(map(hex_name if colour else str, shown))} is near no class. Add it to "
            "--classes, or count the values as they are with --no-snap"
        )
    share = sum(total[value] for value in nearest) / pixels
    notes.append(f"{100 * share:.2g}% of the pixels snapped to the nearest class")
    warn(f"The masks are lossy or anti-aliased: {notes[-1]}. --no-snap counts them as they are.")
    return _with_values_replaced(readings, nearest, not colour and set(anchors) == {0, 255})


def _usual_values(rows: dict[int, list[int]], strays: set[int], files: int) -> list[int]:
    """The values that more than a few masks hold.

    If there are fewer than two of those, every value that is no stray counts as usual.
    """
    common = {value for value in rows if len(rows[value]) > max_exceptions(files)} - strays
    return sorted(common if len(common) > 1 else rows.keys() - strays)


def _are_indices(rows: dict[int, list[int]], strays: set[int], readings: list[Reading]) -> bool:
    """Whether the labels are class numbers and not grey levels, so that nearness means nothing."""
    if readings[0].colour:
        return False
    levels = _usual_values(rows, strays, len(readings))
    bytes_apart = all(0 <= value <= 255 for value in levels) and (np.diff(levels) > NEAR).all()
    return not bytes_apart or any(
        reading.voxel or ROUNDED in reading.remarks for reading in readings
    )


def _thin_shades(readings: list[Reading], rows: dict[int, list[int]], thin: set[int]) -> set[int]:
    """Of the rare values that fill no patch, those that are a shade of a usual class."""
    measured = [value for value in thin if all(readings[row].patches for row in rows[value])]
    usual = sorted(rows.keys() - thin)
    if not measured or not usual:
        return set()
    return set(measured) - _nearest(measured, usual, readings[0].colour)[1]


def _strays(readings: list[Reading], rows: dict[int, list[int]]) -> set[int]:
    """Specks, and the shades of a few soft or lossy masks among crisp ones."""
    strays = specks(readings) & rows.keys()
    filled = {
        value: sum(readings[row].tally[value] >= PATCH for row in rows[value]) for value in rows
    }
    rare = {value for value in rows if filled[value] <= max_exceptions(len(readings))}
    solid = _total(reading.solid for reading in readings)
    lossy = sum(reading.lossy for reading in readings)
    if outvoted(lossy, len(readings) - lossy):
        strays |= {value for value in rare if all(readings[row].lossy for row in rows[value])}
    # If the common values are just black and white, every rare grey is a shade, even a solid one.
    shades = rare if rows.keys() - rare == {0, 255} else rare - solid.keys()
    spread = readings[0].colour or len({value // 32 for value in shades}) >= 3
    indices = _are_indices(rows, strays, readings)
    if len(shades) >= MANY_SHADES and spread and not indices:
        strays |= shades
    if not indices:
        strays |= _thin_shades(readings, rows, rare - solid.keys())
    else:
        # A rare label that directly follows the highest usual one is a class.
        top = max((rows.keys() - strays - {255}), default=0)
        while top + 1 in strays:
            top += 1
        strays = {value for value in strays if value > top and value != 255}
    touched = {row for value in strays for row in rows[value]}
    # The values are no strays if over two thirds of the masks hold them, or if one class remains.
    if 3 * len(touched) > 2 * len(readings) or len(rows) - len(strays) <= 1:
        return set()
    return strays


def _with_strays_replaced(
    readings: list[Reading], strays: set[int], rows: dict[int, list[int]], findings: Findings
) -> list[Reading]:
    """The readings with each stray value moved to the nearest class, or made void."""
    classes = _usual_values(rows, strays, len(readings))
    colour = readings[0].colour
    new: dict[int, Any] = _nearest(sorted(strays), classes, colour)[0]
    rule = "snapped to the nearest class"
    if _are_indices(rows, strays, readings):
        new = dict.fromkeys(strays, VOID)
        rule = "taken as void"
    descriptions = [
        findings.describe_rare_value(
            readings, value, rows[value], hex_name(value) if colour else str(value)
        )
        for value in sorted(strays)
    ]
    findings.notes.append(f"stray pixels {rule}: {listing(descriptions, 2)}")
    warn(f"Some {findings.notes[-1].replace('pixels', 'pixels are', 1)}. --no-snap keeps them.")
    return _with_values_replaced(readings, new, not colour and classes == [0, 255])


def _without(reading: Reading, strays: set[int], lossy: bool) -> Reading:
    tally = {value: n for value, n in reading.tally.items() if value not in strays}
    solid = {value: n for value, n in reading.solid.items() if value not in strays}
    return replace(reading, tally=tally, solid=solid, lossy=reading.lossy and lossy)


def _may_have_shades(readings: list[Reading], values: Iterable[int], asked: bool | None) -> bool:
    """Whether the masks are of a kind that can hold shades between their classes."""
    lossy_or_colour = any(reading.lossy or reading.colour for reading in readings)
    if not asked:
        if any(reading.palette or reading.voxel for reading in readings):
            return False
        return lossy_or_colour or any(reading.patches for reading in readings)
    if lossy_or_colour:
        return True
    has_greys = any(value >= 32 and value != 255 for value in values)
    return has_greys and not any(ROUNDED in reading.remarks for reading in readings)


def snap(
    readings: list[Reading],
    legend: Legend,
    asked: bool | None,
    is_named: Callable[[Any], bool],
    findings: Findings,
) -> list[Reading]:
    """The readings with only the values that are classes."""
    if asked is False or not any(
        reading.solid or reading.patches for reading in readings
    ):  # shapes have no shades
        return readings
    labels = set().union(*(reading.tally for reading in readings)) - {0, 255}
    is_exact = not any(reading.lossy or reading.colour for reading in readings)
    if is_exact and len(labels) > 1 and labels == set(range(1, len(labels) + 1)):
        return readings  # the labels 1 to n, without a gap, are all classes
    rows = {
        value: value_rows
        for value, value_rows in rows_by_value(readings).items()
        if isinstance(value, int)
    }
    strays = {value for value in _strays(readings, rows) if not is_named(value)}
    lossy = [reading.lossy for reading in readings]
    few_lossy = any(lossy) and outvoted(sum(lossy), lossy.count(False))
    if few_lossy and _are_indices(rows, strays, readings):
        raise WdesError(
            f"lossy compression has mixed the labels of {findings.minority(lossy)}. Save it as "
            "PNG from its original, or count the values as they are with --no-snap"
        )
    if _may_have_shades(readings, rows, asked):
        usual = [_without(reading, strays, not few_lossy) for reading in readings]
        anchors = _class_values(usual, legend, asked)
        if anchors:
            return _snapped(readings, anchors, findings.notes)
    return _with_strays_replaced(readings, strays, rows, findings) if strays else readings
