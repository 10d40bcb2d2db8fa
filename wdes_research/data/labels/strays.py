"""Values that are no classes: the shades of lossy or anti-aliased masks, and stray pixels."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.data.labels.evidence import PATCH, Findings, few, holders, outvoted, specks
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

NEAR = 24  # levels within which compression moves a flat area
MOST_CHANGED = 0.25  # of the pixels, by more than NEAR
MANY_SHADES = 4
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
        far |= {value for value, off in zip(batch, apart, strict=True) if off}
    return nearest, far


def _peaks(solid: Tally, colour: bool) -> list[int]:
    """The commonest solid values, less those that compression has shifted from a commoner one."""
    peaks: list[int] = []
    for value in sorted(solid, key=lambda v: (-solid[v], v))[:BATCH]:
        if not peaks or _nearest([value], peaks, colour)[1]:
            peaks.append(value)
    return peaks


def _anchors(readings: list[Reading], legend: Legend, snap: bool | None) -> list[int] | None:
    """The values that are classes, if the masks as a whole have shades between them."""
    colour, lossy = readings[0].colour, any(r.lossy for r in readings)
    total, solid = _total(r.tally for r in readings), _total(r.solid for r in readings)
    if colour and legend.colours:
        return list(legend.colours)
    if not total or not (colour or all(0 <= value <= 255 for value in total)):
        return None
    peaks = _peaks(solid, colour)
    if not colour:  # thin or small objects fill no patch
        if lossy:
            peaks = [0 if p <= NEAR else 255 if p >= 255 - NEAR else p for p in peaks]
        if max(total) >= 255 - NEAR * lossy and max(peaks, default=0) < 255 - NEAR:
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


def _changed(readings: list[Reading], new: dict[int, Any], binary: bool) -> list[Reading]:
    changed = [rekeyed(r, lambda value: new.get(value, value), r.colour) for r in readings]
    for before, after in zip(readings, changed, strict=True):  # such pixels are no objects
        after.objects = {value: n for value, n in before.objects.items() if value not in new}
        if before.bright and binary:
            after.objects[255] = before.bright
    return changed


def _snapped(readings: list[Reading], anchors: list[int], notes: list[str]) -> list[Reading]:
    colour, total = readings[0].colour, _total(r.tally for r in readings)
    nearest, far = _nearest(list(total.keys() - set(anchors)), anchors, colour)
    if not nearest:
        return readings
    pixels, solid = sum(total.values()), _total(r.solid for r in readings)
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
    return _changed(readings, nearest, not colour and set(anchors) == {0, 255})


def _usual(rows: dict[int, list[int]], strays: set[int], files: int) -> list[int]:
    """The values of more than a few masks; or, if there are no two such, all but the strays."""
    common = {value for value in rows if len(rows[value]) > few(files)} - strays
    return sorted(common if len(common) > 1 else rows.keys() - strays)


def _are_indices(rows: dict[int, list[int]], strays: set[int], readings: list[Reading]) -> bool:
    """Whether the usual labels lie side by side, and so are no shades of one another."""
    if readings[0].colour:
        return False
    levels = _usual(rows, strays, len(readings))
    bytes_apart = all(0 <= value <= 255 for value in levels) and (np.diff(levels) > NEAR).all()
    return not bytes_apart or any(r.voxel or ROUNDED in r.remarks for r in readings)


def _hairlines(readings: list[Reading], rows: dict[int, list[int]], thin: set[int]) -> set[int]:
    """Of the rare values that fill no patch, those that are a shade of a usual class."""
    measured = [value for value in thin if all(readings[row].patches for row in rows[value])]
    usual = sorted(rows.keys() - thin)
    if not measured or not usual:
        return set()
    return set(measured) - _nearest(measured, usual, readings[0].colour)[1]


def _strays(readings: list[Reading], rows: dict[int, list[int]]) -> set[int]:
    """Specks, and the shades of a few soft or lossy masks among crisp ones."""
    strays = specks(readings) & rows.keys()
    filled = {v: sum(readings[row].tally[v] >= PATCH for row in rows[v]) for v in rows}
    rare = {value for value in rows if filled[value] <= few(len(readings))}
    solid, lossy = _total(r.solid for r in readings), sum(r.lossy for r in readings)
    if outvoted(lossy, len(readings) - lossy):
        strays |= {value for value in rare if all(readings[row].lossy for row in rows[value])}
    # Black and white masks have no greys for classes, if each grey is a few masks' own.
    shades = rare if rows.keys() - rare == {0, 255} else rare - solid.keys()
    spread = readings[0].colour or len({value // 32 for value in shades}) >= 3
    indices = _are_indices(rows, strays, readings)
    if len(shades) >= MANY_SHADES and spread and not indices:
        strays |= shades
    if not indices:
        strays |= _hairlines(readings, rows, rare - solid.keys())
    if indices:  # the next label in line is a class
        top = max((rows.keys() - strays - {255}), default=0)
        while top + 1 in strays:
            top += 1
        strays = {value for value in strays if value > top and value != 255}
    touched = {row for value in strays for row in rows[value]}
    return (
        strays if 3 * len(touched) <= 2 * len(readings) and len(rows) - len(strays) > 1 else set()
    )


def _mended(
    readings: list[Reading], strays: set[int], rows: dict[int, list[int]], findings: Findings
) -> list[Reading]:
    classes, colour = _usual(rows, strays, len(readings)), readings[0].colour
    new: dict[int, Any] = _nearest(sorted(strays), classes, colour)[0]
    rule = "snapped to the nearest class"
    if _are_indices(rows, strays, readings):
        new, rule = dict.fromkeys(strays, VOID), "taken as void"
    said = [
        findings.only_in(readings, value, rows[value], hex_name(value) if colour else str(value))
        for value in sorted(strays)
    ]
    findings.notes.append(f"stray pixels {rule}: {listing(said, 2)}")
    warn(f"Some {findings.notes[-1].replace('pixels', 'pixels are', 1)}. --no-snap keeps them.")
    return _changed(readings, new, not colour and classes == [0, 255])


def _without(reading: Reading, strays: set[int], lossy: bool) -> Reading:
    tally, solid = (
        {value: n for value, n in counts.items() if value not in strays}
        for counts in (reading.tally, reading.solid)
    )
    return replace(reading, tally=tally, solid=solid, lossy=reading.lossy and lossy)


def snap(
    readings: list[Reading],
    legend: Legend,
    asked: bool | None,
    is_named: Callable[[Any], bool],
    findings: Findings,
) -> list[Reading]:
    """The readings with only the values that are classes."""
    if asked is False or not any(r.solid or r.patches for r in readings):  # shapes have no shades
        return readings
    labels = set().union(*(reading.tally for reading in readings)) - {0, 255}
    is_exact = not any(reading.lossy or reading.colour for reading in readings)
    if is_exact and len(labels) > 1 and labels == set(range(1, len(labels) + 1)):
        return readings  # labels in an unbroken line have neither shades nor strays
    rows = {
        value: holding for value, holding in holders(readings).items() if isinstance(value, int)
    }
    strays = {value for value in _strays(readings, rows) if not is_named(value)}
    lossy = [reading.lossy for reading in readings]
    few_lossy = any(lossy) and outvoted(sum(lossy), lossy.count(False))
    if few_lossy and _are_indices(rows, strays, readings):
        raise WdesError(
            f"lossy compression has mixed the labels of {findings.minority(lossy)}. Save it as "
            "PNG from its original, or count the values as they are with --no-snap"
        )
    shaded = any(r.lossy or r.colour for r in readings)
    if asked and not shaded:
        shaded = any(32 <= value != 255 for value in rows)
        shaded = shaded and not any(ROUNDED in r.remarks for r in readings)
    elif not asked:
        shaded = shaded or any(r.patches for r in readings)
        shaded = shaded and not any(r.palette or r.voxel for r in readings)
    usual = [_without(reading, strays, not few_lossy) for reading in readings] if shaded else []
    if usual and (anchors := _anchors(usual, legend, asked)):
        return _snapped(readings, anchors, findings.notes)
    return _mended(readings, strays, rows, findings) if strays else readings
