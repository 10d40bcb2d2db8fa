"""Deciding, from the whole dataset, what its channels, palettes and edge values mean."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wdes_research.data.labels.legend import Legend
from wdes_research.data.options import ReadOptions
from wdes_research.data.pixels.reading import (
    BY_CHANNEL,
    GREY,
    INVERTED,
    ROUNDED,
    Reading,
    Tally,
    channels,
    hex_name,
    merge,
)
from wdes_research.errors import WdesError, listing, warn
from wdes_research.support.arrays import Array

RGB = 0xFFFFFF
NEAR = 24  # levels within which compression moves a flat area
MOST_CHANGED = 0.25  # of the pixels, by more than NEAR


def _mapped(tally: Tally, change: Callable[[Any], Any]) -> Tally:
    result: Tally = {}
    for key, n in tally.items():
        new = change(key)
        result[new] = result.get(new, 0) + n
    return result


def rekeyed(reading: Reading, change: Callable[[Any], Any], colour: bool) -> Reading:
    """The reading with each of its values changed."""
    tally, solid = _mapped(reading.tally, change), _mapped(reading.solid, change)
    objects = _mapped(reading.objects, change)
    return replace(reading, tally=tally, solid=solid, objects=objects, colour=colour, palette={})


def _channel_of(readings: list[Reading], channel: int) -> list[Reading]:
    """Colour readings as the labels in one of their channels, R to A."""
    return [
        rekeyed(r, lambda key: key >> 8 * channel & 255, False) if r.colour else r for r in readings
    ]


def _total(tallies: Any) -> Tally:
    total: Tally = {}
    for tally in tallies:
        merge(total, tally)
    return total


def _palettes_clash(readings: Sequence[Reading]) -> bool:
    """Whether files keep one colour under different indices, as optimised PNGs do."""
    indexed = {pair for r in readings for pair in r.palette.items()}
    if not indexed:
        return False
    greys = {v for r in readings if not r.palette and not r.colour for v in r.tally}
    greys |= {255 for r in readings if r.colour and any(key & RGB == RGB for key in r.tally)}
    white_twice = 255 in greys and 1 not in greys and (1, RGB) in indexed
    colours = {colour for _, colour in indexed}
    if white_twice or len(indexed) > max(len({index for index, _ in indexed}), len(colours)):
        return True
    shown: dict[int, list[int]] = defaultdict(list)
    for index, colour in indexed:
        shown[index] += [colour] * (colour != index * GREY)  # a plain grey ramp claims nothing
    return any(np.ptp(channels(own), axis=0).max() > NEAR for own in shown.values() if own)


def _named_by_colour(readings: Sequence[Reading], legend: Legend) -> bool:
    """Whether the class file names the colours that palettes or grey masks show."""
    if painted := {colour for r in readings for colour in r.palette.values()}:
        return painted <= legend.colours.keys()
    greys = {v for r in readings if not r.colour for v in r.tally} if legend.colours else set()
    named = all(isinstance(v, int) and v * GREY in legend.colours for v in greys)
    return named and not greys <= legend.names.keys()


def _as_colours(reading: Reading) -> Reading:
    if reading.colour:
        return reading
    if not all(isinstance(v, int) and 0 <= v <= 255 for v in reading.tally):
        raise WdesError("it mixes colour masks with labels beyond 255. Convert them to one kind")
    return rekeyed(reading, lambda v: reading.palette.get(v, v * GREY) | 255 << 24, True)


def _without_alpha(readings: list[Reading], notes: list[str]) -> list[Reading]:
    seen = set().union(*(r.tally for r in readings if r.colour))
    colours, alphas = {key & RGB for key in seen}, {key >> 24 for key in seen}
    if len(alphas) > 1 and len(colours) == 1:
        notes.append("labels from the alpha channel")
        return _channel_of(readings, 3)
    mixed = any(len({key & RGB for key in r.tally}) < len(r.tally) for r in readings if r.colour)
    if mixed:
        raise WdesError(
            "both its colours and its alpha channel vary, so either may hold the classes. Pass "
            "--channel r, g, b or a, or --channel colour to leave alpha out"
        )
    return readings


def _one_channel(readings: list[Reading], notes: list[str]) -> list[Reading]:
    """Grey stored as RGB, or labels in one channel, become plain labels."""
    levels = channels(list(set().union(*(r.tally for r in readings if r.colour))))[:, :3]
    lossy = any(r.lossy for r in readings)
    if (np.ptp(levels, axis=1) <= (NEAR if lossy else 0)).all():
        channel = 1
    elif levels.any(axis=0).sum() == 1 and (levels.max() < 128 or len(np.unique(levels)) > 3):
        channel = int(levels.any(axis=0).argmax())
        notes.append(f"labels from the {('red', 'green', 'blue')[channel]} channel")
    else:
        return readings
    return _channel_of(readings, channel)


def _by_channel(readings: list[Reading], channel: Any) -> list[Reading]:
    def each(reading: Reading) -> Reading:
        held = channels(list(reading.tally))[:, :3] > (127 if reading.lossy else 0)
        pixels = (np.array(list(reading.tally.values())) @ held).tolist()
        return Reading({c: n for c, n in enumerate(pixels) if n}, remarks=[BY_CHANNEL])

    if channel == "each":
        if any(r.colour and r.objects for r in readings):
            raise WdesError("objects are not counted in each channel of a colour image. Pick one")
        return [each(r) if r.colour else r for r in readings]
    if channel > 3 and any(r.colour for r in readings):
        raise WdesError("a colour image has the channels 0 to 3. Choose another --channel")
    return _channel_of(readings, channel)


def _one_kind(
    readings: list[Reading], legend: Legend, channel: Any, notes: list[str]
) -> list[Reading]:
    """All readings as labels, or all as colours without alpha."""
    if isinstance(channel, int) or channel == "each":
        return _by_channel(readings, channel)
    painted = {colour for r in readings for colour in r.palette.values()}
    by_colour = channel == "colour" or _named_by_colour(readings, legend)
    if channel == "index":
        by_colour = False
    elif not by_colour and len({INVERTED in r.remarks for r in readings}) > 1:
        raise WdesError(
            "some of its TIFFs show 0 as white, and other masks show it as black. Pass --channel "
            "colour to count what is shown, or --channel index to count what is stored"
        )
    elif not by_colour and _palettes_clash(readings):
        if any(colour % GREY for colour in painted):
            raise WdesError(
                "its files have different palettes, so one index has several colours. Pass "
                "--channel colour if the colours are the classes, or --channel index"
            )
        by_colour = True
    if not by_colour and not any(r.colour for r in readings):
        return readings
    if channel != "colour":
        readings = _without_alpha(readings, notes)
    coloured = [_as_colours(r) for r in readings] if by_colour else readings
    if any(r.colour for r in coloured) and channel != "colour":
        seen = {key & RGB for r in coloured if r.colour for key in r.solid or r.tally}
        if not legend.colours or not (seen - {0}) & legend.colours.keys():
            coloured = _one_channel(coloured, notes)
    if not any(r.colour for r in coloured):
        return coloured
    return [rekeyed(_as_colours(r), lambda key: key & RGB, True) for r in coloured]


def _levels(values: Any, colour: bool) -> Array:
    return channels(list(values))[:, :3] if colour else np.array(list(values)).reshape(-1, 1)


def _peaks(solid: Tally, colour: bool) -> list[int]:
    """The commonest solid values, less those that compression has shifted from a commoner one."""
    peaks: list[int] = []
    for value in sorted(solid, key=lambda v: (-solid[v], v))[:4096]:
        if (
            not peaks
            or np.abs(_levels(peaks, colour) - _levels([value], colour)).max(axis=1).min() > NEAR
        ):
            peaks.append(value)
    return peaks


def _anchors(readings: list[Reading], legend: Legend, snap: bool | None) -> list[int] | None:
    """The values that are classes, if the others are to be snapped to them."""
    colour, lossy = readings[0].colour, any(r.lossy for r in readings)
    total, solid = _total(r.tally for r in readings), _total(r.solid for r in readings)
    solid = {value: n for value, n in solid.items() if n}
    if colour and legend.colours:
        return list(legend.colours)
    if not colour and not all(isinstance(value, int) and 0 <= value <= 255 for value in total):
        return None
    peaks = _peaks(solid, colour)
    if not colour:  # thin or small objects fill no patch
        peaks = (
            [0 if p <= NEAR else 255 if p >= 255 - NEAR else p for p in peaks] if lossy else peaks
        )
        peaks += [255] * (max(total) >= 255 - NEAR * lossy and max(peaks, default=0) < 255 - NEAR)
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


def _is_soft_binary(readings: list[Reading], legend: Legend) -> bool:
    """0/255 masks, a few of which have greys of their own. Classes would recur across masks."""
    greys = Counter(value for r in readings for value in r.tally if value not in (0, 255))
    if readings[0].colour or len(greys) < 4 or greys.keys() & legend.names.keys():
        return False
    if not all(0 < value < 255 for value in greys) or len({value // 32 for value in greys}) < 3:
        return False
    pure = sum(r.tally.keys() <= {0, 255} for r in readings)
    white = all(255 in r.tally or r.tally.keys() == {0} for r in readings)
    return white and 2 * pure > len(readings) and max(greys.values()) <= max(1, len(readings) / 100)


def _snapped(
    readings: list[Reading], anchors: list[int], notes: list[str], soft: bool
) -> list[Reading]:
    colour, total = readings[0].colour, _total(r.tally for r in readings)
    known = set(anchors)
    strays = [value for value in total if value not in known]
    if not strays:
        return readings
    nearest: dict[int, int] = {}
    far: set[int] = set()
    for start in range(0, len(strays), 4096):
        batch = strays[start : start + 4096]
        gaps = _levels(batch, colour)[:, None] - _levels(anchors, colour)
        chosen = (gaps**2).sum(axis=2).argmin(axis=1)
        nearest |= {value: anchors[n] for value, n in zip(batch, chosen.tolist(), strict=True)}
        apart = np.abs(gaps[np.arange(len(batch)), chosen]).max(axis=1) > NEAR
        far |= {value for value, off in zip(batch, apart, strict=True) if off}
    pixels = sum(total.values())
    solid = {} if soft else _total(r.solid for r in readings)
    unknown = sorted((value for value in far if solid.get(value, 0) > 4), key=lambda v: -total[v])
    if unknown or sum(total[value] for value in far) > MOST_CHANGED * pixels:
        shown = unknown or sorted(far, key=lambda v: -total[v])
        raise WdesError(
            f"{listing(map(hex_name if colour else str, shown))} is near no class. Add it to "
            "--classes, or count the values as they are with --no-snap"
        )
    changed = sum(total[value] for value in strays) / pixels
    notes.append(f"{100 * changed:.2g}% of the pixels snapped to the nearest class")
    warn(f"The masks are lossy or anti-aliased: {notes[-1]}. --no-snap counts them as they are.")
    snapped = [rekeyed(r, lambda value: nearest.get(value, value), colour) for r in readings]
    for old, new in zip(readings, snapped, strict=True):  # an edge's pixels are no objects
        new.objects = {value: n for value, n in old.objects.items() if value in known}
        if old.bright and not colour and known == {0, 255}:
            new.objects[255] = old.bright
    return snapped


def _check_objects(readings: list[Reading]) -> None:
    """Refuse masks whose regions are unknown. Lossy ones give only those of what is bright."""
    for reading in readings:
        if reading.lossy and not reading.tally.keys() <= {0, 255}:
            raise WdesError(
                "lossy compression has broken its regions. Use lossless masks, or count pixels"
            )
        if reading.tally and not reading.objects and not reading.lossy and reading.patches:
            raise WdesError("a mask has too many scattered values to find objects. Count pixels")
        if reading.lossy and reading.bright:
            reading.objects = {255: reading.bright}


def settle(
    readings: list[Reading], legend: Legend, options: ReadOptions, notes: list[str]
) -> list[Reading]:
    """Readings whose keys are labels or names. What was decided is added to `notes`."""
    readings = _one_kind(readings, legend, options.channel, notes)
    plain = not any(r.patches or r.lossy or r.colour for r in readings) and not options.snap
    indexed = any(r.palette or r.voxel for r in readings) and not options.snap
    if options.snap and not any(r.lossy or r.colour for r in readings):
        # Labels that lie side by side are no shades of one another.
        plain = all(isinstance(v, str) or v < 32 or v == 255 for r in readings for v in r.tally)
        plain = plain or any(ROUNDED in r.remarks for r in readings)
    if options.snap is not False and not plain and not indexed:
        soft = _is_soft_binary(readings, legend)
        anchors = [0, 255] if soft else _anchors(readings, legend, options.snap)
        readings = readings if anchors is None else _snapped(readings, anchors, notes, soft)
    if options.counts_objects:
        _check_objects(readings)
    if not readings[0].colour:
        return readings
    notes.append("a class per colour")
    return [rekeyed(r, lambda key: legend.colours.get(key, hex_name(key)), False) for r in readings]
