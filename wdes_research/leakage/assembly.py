"""Build the `Ties` of what belongs together, from the source and the options."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.options import ReadOptions
from wdes_research.data.splits.buffers import Gap, Links
from wdes_research.data.splits.parts import Parts
from wdes_research.errors import WdesError, listing, number, refuse_unknown, whole_number
from wdes_research.leakage import maps
from wdes_research.leakage.copies import has_roboflow_names, identical_labels, look_alike_links
from wdes_research.leakage.groups import declines_groups, find_groups, joined, source_groups
from wdes_research.leakage.lookalikes.finder import LookAlikes, find, no_photos
from wdes_research.leakage.sequences import default_stretch, find_sequences, stretches
from wdes_research.leakage.ties import (
    LABELS,
    NAMES,
    NEIGHBOURS,
    OVERLAPPING_TILES,
    SOURCE_GROUPS,
    Ties,
)

MODES = ("group", "warn", "off")
DEFAULT_BUFFER = 1  # in images of a sequence
Options = Mapping[str, Any]


def _adding(ties: Ties, **items: Any) -> Ties:
    """The ties with more items in some of their lists."""
    longer: Any = {name: (*getattr(ties, name), *more) for name, more in items.items()}
    return replace(ties, **longer)


def _check_enough_groups(ties: Ties, parts: Parts, data: Dataset) -> None:
    if ties.groups is None or SOURCE_GROUPS not in ties.looked_at:
        return
    count = len(set(ties.groups))
    if count >= len(parts.names):
        return
    raise WdesError(
        f"{data.name} has {count:,} group{'s' if count > 1 else ''} of its own, too few for "
        f"{len(parts.names)} parts. If they are videos or stacks of slices, cut them into "
        "stretches with --sequence. Or ask for fewer folds, hold out one group at a time with "
        "--folds groups, or part them freely with --groups none (in Python, groups='none')."
    )


def _with_groups(data: Dataset, options: Options, parts: Parts | None, uses_all: bool) -> Ties:
    """The declared groups, joined with the source's own unless the user has cut those finer."""
    groups = options.get("groups")
    declined = declines_groups(groups)
    declared = find_groups(
        data,
        None if declined else groups,
        options.get("group_pattern"),
        options.get("block"),
        options.get("coordinates"),
    )
    ties = Ties(declared, is_declared=declared is not None, needs_no_advice=declined)
    if declared is not None:
        ties = replace(ties, needs_no_advice=True, looked_at=("the groups",))
    if declined or options.get("sequence") is not None:
        return ties
    source = source_groups(data)
    if source is None:
        return ties
    both = joined(declared, source)
    assert both is not None
    count = len(set(both))
    if declared is not None and count == len(set(declared)):
        return ties
    is_too_few = parts is not None and count < len(parts.names)
    # If the declared groups only subdivide the source's own, joining the two would undo them.
    is_subdivision = count == len(set(source))
    is_overruled = groups is not None and (is_too_few or is_subdivision)
    if is_overruled or not uses_all:
        if groups is None or uses_all:
            return _adding(ties, left_out=[SOURCE_GROUPS])
        return ties
    ties = _adding(replace(ties, needs_no_advice=True), looked_at=[SOURCE_GROUPS])
    if parts is None and declared is not None:
        # Each declared group is a fold, so only a buffer can keep a source's group on one side.
        return _adding(ties, links=[Links(SOURCE_GROUPS, pd.factorize(source)[0])])
    return replace(ties, groups=both)


def _with_sequences(ties: Ties, data: Dataset, options: Options, parts: Parts | None) -> Ties:
    stretch = options.get("stretch")
    buffer = options.get("buffer")
    sequences = find_sequences(data, options.get("sequence"))
    if sequences is not None and stretch is None and ties.groups is None and parts is not None:
        stretch = default_stretch(sequences, parts)
    ties = replace(ties, stretches=stretches(sequences, stretch), stretch=stretch)
    if sequences is None:
        return ties
    if buffer and options.get("block") is not None:
        raise WdesError("With both --sequence and --block a buffer has no one unit. Give one.")
    if buffer is None:
        buffer = DEFAULT_BUFFER
    elif buffer % 1 == 0:
        buffer = int(buffer)
    length = min(whole_number("buffer (images in a sequence)", buffer, 0), len(data))
    if length:
        sources = pd.factorize(sequences.sources, sort=True)[0]
        # Sources are set two buffers apart, so that frames of two sources are never neighbours.
        points = np.column_stack([sources * 2.0 * length, sequences.places])
        ties = replace(ties, gap=Gap(NEIGHBOURS, points, length))
        ties = _adding(ties, looked_at=[f"neighbouring frames (within {length})"])
    return replace(ties, needs_no_advice=True)


def _with_maps(ties: Ties, data: Dataset, options: Options, uses_all: bool) -> Ties:
    block = options.get("block")
    buffer = options.get("buffer")
    if buffer and block is not None:
        gap = Gap(NEIGHBOURS, maps.points(data, options.get("coordinates"), buffer), float(buffer))
        ties = _adding(replace(ties, gap=gap), looked_at=["distances on the map"])
    tiles = None if buffer == 0 else maps.tiles_of(data)
    if tiles is None:
        return ties
    if block is None and not uses_all:
        return _adding(ties, left_out=["where its tiles overlap"])
    links = Links(OVERLAPPING_TILES, *maps.overlapping_tiles(tiles))
    ties = _adding(ties, links=[links] if links else [], looked_at=["the tiles' extents"])
    unplaced = [data.ids[row] for row in np.flatnonzero(~tiles.is_placed)]
    if not unplaced:
        return ties
    warning = (
        f"Where {len(unplaced):,} images lie on the others' map is unknown: {listing(unplaced, 3)}."
    )
    in_brief = f"{len(unplaced):,} images without a place on the map"
    return _adding(ties, unchecked=[warning], unchecked_in_brief=[in_brief])


def _with_compared_photos(ties: Ties, look_alikes: LookAlikes) -> Ties:
    ties = replace(ties, look_alikes=look_alikes)
    if look_alikes.looked_at:
        ties = _adding(ties, looked_at=[look_alikes.looked_at])
    if names := look_alikes.without_photo:
        warning = (
            f"The photos of {len(names):,} images are missing, so copies of them go unseen "
            f"({listing(names, 2)}). Supply them, or pass --duplicates off."
        )
        ties = _adding(ties, unchecked=[warning])
    return ties


def _with_copies(
    ties: Ties, data: Dataset, options: Options, reading: ReadOptions, uses_all: bool
) -> Ties:
    mode = options.get("duplicates")
    images = options.get("images")
    embeddings = options.get("embeddings")
    refuse_unknown("choice for duplicates:", [] if mode is None else [mode], MODES)
    is_given = images is not None or embeddings is not None
    if mode == "off" and is_given:
        raise WdesError(
            "With --duplicates off nothing is compared. Leave out --images and --embeddings."
        )
    if mode == "warn" and not uses_all:
        raise WdesError(
            "Only split and audit report look-alikes. Give duplicates 'group' or 'off'."
        )
    if mode == "off":
        return ties
    if mode is None and not is_given and not uses_all:
        has_photos = data.origin.layout is not None and data.origin.layout.has_photos
        if has_photos or has_roboflow_names(data):
            return _adding(ties, left_out=["look-alikes"])
        return ties
    look_alikes = find(data, images, embeddings, reading)
    if look_alikes is None and mode == "group" and not has_roboflow_names(data):
        raise no_photos(data)
    if look_alikes is not None:
        ties = _with_compared_photos(ties, look_alikes)
    if has_roboflow_names(data):
        ties = _adding(ties, looked_at=[NAMES])
    identical = identical_labels(data, photos_compared=look_alikes is not None)
    if identical.links is not None:
        ties = _adding(ties, looked_at=[LABELS])
    if identical.unchecked:
        in_brief = "label files that can no longer be read"
        ties = _adding(ties, unchecked=identical.unchecked, unchecked_in_brief=[in_brief])
    copies = [links for links in (look_alike_links(data, look_alikes), identical.links) if links]
    if mode == "warn":
        return _adding(ties, only_reported=copies)
    return _adding(ties, links=copies)


def find_ties(
    data: Dataset,
    options: Options,
    parts: Parts | None,
    reading: ReadOptions,
    *,
    uses_all: bool,
    must_fill: bool = True,
) -> Ties:
    """Find what belongs together.

    With `uses_all`, all evidence counts. Without it, only what the options declare does.
    `parts` is None where each group is a fold. With `must_fill`, too few groups are an error.
    """
    buffer = options.get("buffer")
    has_positions = options.get("sequence") is not None or options.get("block") is not None
    is_declared = has_positions or options.get("group_pattern") is not None
    if uses_all and parts is not None and not is_declared and options.get("groups") is None:
        options = {**options, "sequence": data.origin.sequence}
        has_positions = data.origin.sequence is not None
    if buffer is not None and number("buffer", buffer, 0, 1e15) and not has_positions:
        raise WdesError("A buffer needs to know where images lie. Add --sequence or --block.")
    ties = _with_groups(data, options, parts, uses_all)
    if must_fill and parts is not None:
        _check_enough_groups(ties, parts, data)
    ties = replace(ties, has_buffer=buffer != 0, is_declared=is_declared or ties.is_declared)
    ties = _with_sequences(ties, data, options, parts)
    ties = _with_maps(ties, data, options, uses_all)
    return _with_copies(ties, data, options, reading, uses_all)


def find_ties_for_split(
    data: Dataset, options: Mapping[str, Any], parts: Parts, reading: ReadOptions
) -> Ties:
    """All that belongs together, for judging a split that is already made."""
    folds_are_groups = bool(parts.folds) and isinstance(parts.names[parts.folds[0]], str)
    sized_parts = None if folds_are_groups else parts
    return find_ties(data, options, sized_parts, reading, uses_all=True, must_fill=False)
