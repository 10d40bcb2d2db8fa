"""From a dataset and the user's options to a search space."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.declarations import given
from wdes_research._utils.inputs import recording
from wdes_research.data.dataset import Dataset, id_order, with_inputs
from wdes_research.data.options import ReadOptions
from wdes_research.data.splits.parts import Parts, named_numbers
from wdes_research.data.text import as_list
from wdes_research.errors import WdesError, listing, number, refuse_unknown, warn, whole_number
from wdes_research.leakage.assembly import find_ties
from wdes_research.leakage.lookalikes.embeddings import read_vectors
from wdes_research.leakage.metadata import covariates, with_metadata
from wdes_research.leakage.pinned_settings import remembered_options, with_remembered
from wdes_research.leakage.pins import inner_pins, pinned_images, read_pins
from wdes_research.leakage.separation import BY_GROUP, Separation, folds_of_groups
from wdes_research.leakage.ties import SOURCE_GROUPS, Ties
from wdes_research.leakage.units import units_of
from wdes_research.problem.construction import GROUP_TOLERANCE, make_space
from wdes_research.problem.space import Space


class ProblemParts(NamedTuple):
    """What a `Problem` holds, and the options that it came from, those of its pins included."""

    data: Dataset
    space: Space
    separation: Separation
    options: dict[str, Any]


def without_empty_classes(data: Dataset) -> Dataset:
    """The dataset less the classes that have no pixel."""
    used = data.counts.any(axis=0)
    if used.all():
        return data
    names = np.array(data.classes, dtype=object)
    warn(f"No image has a pixel of {listing(names[~used])}, so it is left out.")
    objects = data.origin.objects
    origin = replace(data.origin, objects=None if objects is None else objects[:, used])
    return replace(data, counts=data.counts[:, used], classes=tuple(names[used]), origin=origin)


def _class_weights(spec: Any, known: tuple[str, ...], used: tuple[str, ...]) -> Array:
    named = {} if spec is None else named_numbers("class_weights", spec)
    refuse_unknown("class in class_weights:", named, known)
    weights = np.array([number(f"The weight of {n!r}", named.get(n, 1), 0) for n in used])
    if not weights.any():
        raise WdesError("Every class has weight 0. Give at least one a weight above 0.")
    return weights / weights.mean()


def _parts(images: int, options: Mapping[str, Any]) -> Parts | None:
    """The parts that were asked for; None where each group is a fold."""
    folds = options.get("folds")
    if not (isinstance(folds, str) and folds == BY_GROUP):
        parts = Parts.asked(images, folds, options.get("ratios"), options.get("test"))
        if options.get("inner") is not None and not parts.folds:
            raise WdesError(
                "Inner folds divide the training set of a fold. Use --folds, not --ratios."
            )
        return parts
    if unused := given(options, ("ratios", "test", "pin", "stretch")):
        raise WdesError(f"With a fold for each group, {listing(unused)} has no use. Leave it out.")
    return None


def tolerance_of(ties: Ties, asked: Any) -> float | None:
    """How far sizes may be off. None keeps them as near as the units allow."""
    if asked is not None:
        return number("size_tolerance (a share of the dataset)", asked, 0, 0.99)
    has_groups = ties.is_declared or SOURCE_GROUPS in ties.looked_at
    return GROUP_TOLERANCE if has_groups else None


def _for_leakage(options: Mapping[str, Any], data: Dataset) -> dict[str, Any]:
    """Where nothing is compared, embeddings are only for a fitness to read."""
    if options.get("embeddings") is None:
        return dict(options)
    return {
        **options,
        "embeddings": None if options.get("duplicates") == "off" else data.embeddings,
    }


def make_problem_parts(
    source: Dataset, asked: Mapping[str, Any], reading: ReadOptions, uses_all: bool
) -> ProblemParts:
    """Turn a dataset and the user's options into a space.

    With `uses_all`, everything that is known to belong together is kept together. Without it, only
    what the options declare is.
    """
    with recording() as read:
        pins = read_pins(asked.get("pin"), source)
        options = remembered_options(asked, pins)
        source = with_metadata(source, options.get("metadata"), options.get("group_pattern"))
        data = without_empty_classes(source)
        weights = _class_weights(options.get("class_weights"), source.classes, data.classes)
        inner = None if options.get("inner") is None else whole_number("inner", options["inner"], 2)
        parts = _parts(len(data), options)
        if parts is not None:  # so that faulty pins show before the photos are compared
            pinned = pinned_images(pins, data, parts.names, options.get("group_pattern"))
        if options.get("embeddings") is not None:
            data = replace(data, embeddings=read_vectors(data, options["embeddings"]))
        ties = find_ties(data, _for_leakage(options, data), parts, reading, uses_all=uses_all)
    data = with_inputs(data, read)
    rows = id_order(data.ids)
    ordered = data if (np.diff(rows) > 0).all() else data.subset(rows)
    tolerance = tolerance_of(ties, options.get("size_tolerance"))
    inner_tolerance = tolerance
    if parts is None:
        parts, pinned = folds_of_groups(ties.groups)
        units = ties.take(rows).groups
        tolerance = 0.0
    else:
        ties = with_remembered(ties, pins, pinned, parts, options)
        units = units_of(ties.take(rows), np.array(ordered.ids, object), parts, pinned[rows])
    balanced = covariates(ordered, list(map(str, as_list(options.get("balance")))))
    space = make_space(ordered, parts, units, pinned[rows], tolerance, weights, balanced)
    within = {} if inner is None else inner_pins(pins, len(data), parts, inner)
    return ProblemParts(data, space, Separation(ties, inner, within, inner_tolerance), options)
