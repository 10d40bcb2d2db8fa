"""A split that grows from a pinned one keeps that one's groups, buffer and inner folds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.declarations import given
from wdes_research.data.splits.buffers import Links
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.placement import recorded_groups, with_buffer
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import WdesError, listing
from wdes_research.leakage.groups import declines_groups
from wdes_research.leakage.pins import LINKED, Pins
from wdes_research.leakage.ties import RECORDED, Ties

GROUPINGS = ("groups", "group_pattern", "block")
NOT_STORED = "given"  # what a result's settings say of an array or a table
# The share of a pinned split's buffer that may be lost. Added or removed images explain that much.
MOST_BUFFER_LOST = 0.25


def _names_to_recall(settings: Mapping[str, Any], options: Mapping[str, Any]) -> list[str]:
    """The stored settings that apply again, since the new options do not contradict them."""
    names = ["sequence", "stretch", "buffer", "images", "embeddings"]
    if "sequence" not in settings:
        # Any stretch was the default for a source that is known to be videos, and is chosen anew.
        names.remove("stretch")
    if not options.keys() & set(GROUPINGS):
        names += [*GROUPINGS, "coordinates"]
    if settings.get("duplicates") == "off" and not options.keys() & {"images", "embeddings"}:
        names.append("duplicates")
    if options.get("duplicates") == "off":
        names = [name for name in names if name not in ("images", "embeddings")]
    return names


def remembered_options(asked: Mapping[str, Any], pins: Pins | None) -> dict[str, Any]:
    """The options that were given, and for the others what the pinned split was made with."""
    options = given(asked, asked)
    if pins is None:
        return options
    settings = pins.settings
    stored = given(settings, _names_to_recall(settings, options))
    recalled = {name: value for name, value in stored.items() if name not in options}
    columns = recalled.get("groups")
    # A list that is shorter than the split names columns. A longer one has a group per image.
    if isinstance(columns, list) and len(columns) < len(pins.table):
        recalled["groups"] = ",".join(map(str, columns))
    for name, value in given(recalled, ("groups", "embeddings")).items():
        if value == NOT_STORED or not isinstance(value, str):
            if pins.has_new_images:
                raise WdesError(
                    f"The pinned result was made with {name} that it does not hold for the new "
                    f"images. Pass {name} again, for all images."
                )
            del recalled[name]
    needs_columns = recalled.keys() & {"groups", "block", "sequence"}
    if needs_columns and Path(str(settings.get("metadata", NOT_STORED))).is_file():
        recalled["metadata"] = settings["metadata"]
    inner = [set(cells) - {""} for name, cells in pins.table.items() if name.startswith("inner_")]
    if any(inner):
        recalled["inner"] = max(map(len, inner))
    return {**recalled, **options}


def _with_groups(ties: Ties, pins: Pins, options: Mapping[str, Any]) -> Ties:
    """Add the pinned split's groups, where the new options do not already imply them."""
    recorded = recorded_groups(pins.table, pins.rows, pins.ids)
    if recorded is None or declines_groups(options.get("groups")):
        return ties
    links = Links(RECORDED, pd.factorize(recorded)[0])
    chains = ties.chains(len(recorded))
    edges = links.edges()
    # These images were kept with another, and none of the new ties says why.
    unexplained = edges[chains[edges[:, 0]] != chains[edges[:, 1]], 0]
    is_linked = np.array([name.startswith(LINKED) for name in recorded])
    is_named = ~is_linked & (recorded != pins.ids)
    loses_groups = (
        is_named.any()
        and not ties.is_declared
        and (ties.atoms is None or is_named[unexplained].any())
    )
    if loses_groups and not pins.has_new_images:
        return replace(ties, groups=recorded, looked_at=(*ties.looked_at, RECORDED))
    if loses_groups:
        names = listing(pd.unique(recorded[is_named]), 3)
        raise WdesError(
            f"The pinned split keeps groups together ({names}), "
            "and nothing says which the new images belong to. Pass its --group-pattern, --groups, "
            "--sequence or --block again, or --groups none to go on without."
        )
    if "duplicates" in options and options["duplicates"] != "group":
        return ties
    if pins.has_new_images and ties.look_alikes is None and is_linked[unexplained].any():
        raise WdesError(
            "The pinned split keeps look-alikes together, and there is nothing to compare the new "
            "images by. Pass its --images or --embeddings again, or --duplicates off to go on "
            "without."
        )
    return replace(ties, links=(*ties.links, links)) if len(unexplained) else ties


def _check_buffer(ties: Ties, pins: Pins, partition: Partition) -> None:
    is_known = pins.rows >= 0
    recorded = with_buffer(partition, pins.table[is_known], pins.rows[is_known]).buffer
    if not recorded:
        return
    kept = ties.buffered(partition).buffer
    lost = sum(len(np.setdiff1d(rows, kept.get(part, []))) for part, rows in recorded.items())
    if lost > MOST_BUFFER_LOST * sum(map(len, recorded.values())):
        raise WdesError(
            "The pinned split has a buffer that these options do not give. Pass its --buffer "
            "again, with --sequence or --block; or --buffer 0 to go on without."
        )


def with_remembered(
    ties: Ties, pins: Pins | None, pinned: Array, parts: Parts, options: Mapping[str, Any]
) -> Ties:
    """The ties with the pinned split's groups. Losing a group or the buffer is an error."""
    if pins is None:
        return ties
    ties = _with_groups(ties, pins, options)
    if "buffer" not in options and options.get("duplicates", "group") == "group":
        _check_buffer(ties, pins, Partition(parts, pinned))
    return ties
