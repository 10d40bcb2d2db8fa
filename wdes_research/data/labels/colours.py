"""Deciding, from the whole dataset, what its channels and palettes mean."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wdes_research.data.labels.evidence import Findings, agree, outvoted, specks
from wdes_research.data.labels.legend import Legend
from wdes_research.data.labels.strays import NEAR
from wdes_research.data.pixels.reading import (
    BY_CHANNEL,
    GREY,
    INVERTED,
    Reading,
    channels,
    hex_name,
    rekeyed,
)
from wdes_research.errors import WdesError

RGB = 0xFFFFFF
ALPHA = 3


def _level(colour: int, channel: int) -> int:
    return colour >> 8 * channel & 255


def _as_labels(readings: list[Reading], label: Callable[[int], Any]) -> list[Reading]:
    return [rekeyed(reading, label, False) if reading.colour else reading for reading in readings]


def _channel_of(
    readings: list[Reading], channel: int, fits: Callable[[int], bool] = lambda colour: True
) -> list[Reading]:
    """Take each colour's level in one channel (0 to 3 for RGBA) as its label.

    A colour for which `fits` is false keeps its hex name, unless it is only a speck.
    """
    stray = specks(readings)
    return _as_labels(
        readings,
        lambda key: _level(key, channel) if fits(key) or key in stray else hex_name(key & RGB),
    )


def _colours_by_file(readings: Sequence[Reading]) -> list[set[int]]:
    stray = specks(readings)
    return [reading.tally.keys() - stray for reading in readings if reading.colour]


def _colours_differ(index: int, colours: list[int]) -> bool:
    """Whether palettes show one index in colours that stand for different classes."""
    if all(colour % GREY == 0 and colour // GREY <= NEAR for colour in colours):
        return len(colours) > 1  # very dark greys are labels, so even close ones differ
    # The default palette shows index i as the grey i, which says nothing about its class.
    chosen = [colour for colour in colours if colour != index * GREY]
    return bool(chosen) and bool(np.ptp(channels(chosen), axis=0).max() > NEAR)


def _palettes_clash(readings: Sequence[Reading]) -> bool:
    """Whether files keep one colour under different indices, as optimised PNGs do."""
    indexed = {pair for reading in readings for pair in reading.palette.items()}
    if not indexed:
        return False
    greys = {
        value
        for reading in readings
        if not reading.palette and not reading.colour
        for value in reading.tally
    }
    greys |= {
        255
        for reading in readings
        if reading.colour and any(key & RGB == RGB for key in reading.tally)
    }
    indices = {index for index, _ in indexed}
    colours = {colour for _, colour in indexed}
    if len(indexed) > max(len(indices), len(colours)):
        return True
    # It is also a clash if files without a palette hold a grey that a palette has at another index.
    recoloured = {index for index, colour in indexed if colour != index * GREY}
    own_greys = {value * GREY for value in greys - recoloured if isinstance(value, int)}
    if any(colour in own_greys and index not in greys for index, colour in indexed):
        return True
    shown: dict[int, list[int]] = defaultdict(list)
    for index, colour in indexed:
        shown[index].append(colour)
    return any(_colours_differ(index, seen) for index, seen in shown.items())


def _named_by_colour(readings: Sequence[Reading], legend: Legend) -> bool:
    """Whether the class file names the colours that palettes or grey masks show."""
    if not legend.colours:
        return False
    if any(reading.palette for reading in readings):
        return agree(
            [reading.palette.values() for reading in readings], legend.colours.__contains__
        )
    greys = [reading.tally for reading in readings if not reading.colour]
    named = agree(greys, lambda value: isinstance(value, int) and value * GREY in legend.colours)
    return named and not agree(greys, legend.names.__contains__)


def _as_colours(reading: Reading) -> Reading:
    if reading.colour:
        return reading
    if not all(isinstance(value, int) and 0 <= value <= 255 for value in reading.tally):
        raise WdesError("it mixes colour masks with labels beyond 255. Convert them to one kind")
    return rekeyed(
        reading, lambda value: reading.palette.get(value, value * GREY) | 255 << 24, True
    )


def _without_alpha(readings: list[Reading], findings: Findings) -> list[Reading]:
    """Use the alpha channel as the labels if it alone varies. Refuse if the colours vary too."""
    files = _colours_by_file(readings)
    colours = Counter(key & RGB for keys in files for key in keys)
    commonest = max(colours, key=colours.__getitem__, default=0)
    alphas = {_level(key, ALPHA) for keys in files for key in keys if key & RGB == commonest}
    if len(alphas) > 1 and agree(files, lambda key: key & RGB == commonest):
        findings.notes.append("labels from the alpha channel")
        return _channel_of(readings, ALPHA)
    mixed = sum(len({key & RGB for key in keys}) < len(keys) for keys in files)
    if mixed and not outvoted(mixed, len(files) - mixed):
        raise WdesError(
            "both its colours and its alpha channel vary, so either may hold the classes. Pass "
            "--channel r, g, b or a, or --channel colour to leave alpha out"
        )
    return readings


def _one_channel(readings: list[Reading], findings: Findings) -> list[Reading]:
    """Grey stored as RGB, or labels in one channel, become plain labels."""
    files = [{key & RGB for key in keys} - {0} for keys in _colours_by_file(readings)]
    slack = NEAR if any(reading.lossy for reading in readings) else 0

    def is_grey(colour: int) -> bool:
        levels = [_level(colour, channel) for channel in range(3)]
        return max(levels) - min(levels) <= slack

    if agree(files, is_grey):
        return _channel_of(readings, 1, is_grey)
    for channel, name in enumerate(("red", "green", "blue")):

        def is_alone(colour: int, channel: int = channel) -> bool:
            return colour & RGB == _level(colour, channel) << 8 * channel

        levels = set(filter(is_alone, set().union(*files)))
        low = agree(files, lambda colour: max(colour.to_bytes(3, "little")) < 128)
        # One or two bright levels, such as pure red, are ordinary colours and not labels.
        if agree(files, is_alone) and (low or len(levels) > 2):
            findings.notes.append(f"labels from the {name} channel")
            return _channel_of(readings, channel, is_alone)
    return readings


def _by_channel(readings: list[Reading], channel: Any) -> list[Reading]:
    """Apply a --channel that is a number, or "each" for a class in each channel."""

    def each(reading: Reading) -> Reading:
        threshold = 127 if reading.lossy else 0
        is_set = channels(list(reading.tally))[:, :3] > threshold
        pixels = (np.array(list(reading.tally.values())) @ is_set).tolist()
        return Reading({label: n for label, n in enumerate(pixels) if n}, remarks=[BY_CHANNEL])

    if channel == "each":
        if any(reading.colour and reading.objects for reading in readings):
            raise WdesError("objects are not counted in each channel of a colour image. Pick one")
        return [each(reading) if reading.colour else reading for reading in readings]
    if channel > ALPHA and any(reading.colour for reading in readings):
        raise WdesError("a colour image has the channels 0 to 3. Choose another --channel")
    return _as_labels(readings, lambda key: _level(key, channel))


def _convert_odd_files(readings: list[Reading], findings: Findings) -> list[Reading]:
    """Convert a few colour files among label masks to labels, by the others' palettes or greys."""
    coloured = [row for row, reading in enumerate(readings) if reading.colour]
    if not coloured or not outvoted(len(coloured), len(readings) - len(coloured)):
        return readings
    labels = {level * GREY: level for level in range(256)}
    labels |= {colour: index for reading in readings for index, colour in reading.palette.items()}
    for row in coloured:
        findings.odd[row].append("not stored like the rest")
    return _as_labels(readings, lambda key: labels.get(key & RGB, hex_name(key & RGB)))


def _shows_colours(readings: list[Reading], findings: Findings) -> bool:
    """Whether the displayed colours must serve as labels, because the files' indices disagree."""
    inverted = [INVERTED in reading.remarks for reading in readings]
    if len(set(inverted)) > 1:
        raise WdesError(
            "some of its TIFFs show 0 as white, and other masks show it as black (see "
            f"{findings.minority(inverted)}). Pass --channel colour to count what is shown, or "
            "--channel index to count what is stored"
        )
    if not _palettes_clash(readings):
        return False
    if any(colour % GREY for reading in readings for colour in reading.palette.values()):
        pairs = Counter(pair for reading in readings for pair in reading.palette.items())
        usual = dict(reversed([pair for pair, _ in pairs.most_common()])).items()
        odd = findings.minority([reading.palette.items() <= usual for reading in readings])
        raise WdesError(
            f"its files have different palettes (see {odd or findings.files[0]}), so one index has "
            "several colours. Pass --channel colour if the colours are the classes, or --channel "
            "index"
        )
    return True


def unify_channels(
    readings: list[Reading], legend: Legend, channel: Any, findings: Findings
) -> list[Reading]:
    """All readings as labels, or all as colours without alpha."""
    if isinstance(channel, int) or channel == "each":
        return _by_channel(readings, channel)
    with_palette = [reading for reading in readings if reading.palette]
    few_lack_palette = outvoted(len(readings) - len(with_palette), len(with_palette))
    # If only the few files without a palette cause a clash, read them by the others' palettes.
    if (
        channel is None
        and few_lack_palette
        and _palettes_clash(readings)
        and not _palettes_clash(with_palette)
    ):
        shown = [reading if reading.palette else _as_colours(reading) for reading in readings]
        readings = _convert_odd_files(shown, findings)
    by_colour = channel != "index" and (
        channel == "colour"
        or _named_by_colour(readings, legend)
        or _shows_colours(readings, findings)
    )
    if channel != "colour" and any(reading.colour for reading in readings):
        readings = _without_alpha(readings, findings)
    if by_colour:
        readings = [_as_colours(reading) for reading in readings]
    readings = _convert_odd_files(readings, findings)
    if any(reading.colour for reading in readings) and channel != "colour":
        seen = {
            key & RGB
            for reading in readings
            if reading.colour
            for key in reading.solid or reading.tally
        }
        if not (seen - {0}) & legend.colours.keys():
            readings = _one_channel(readings, findings)
    if not any(reading.colour for reading in readings):
        return readings
    return [rekeyed(_as_colours(reading), lambda key: key & RGB, True) for reading in readings]
