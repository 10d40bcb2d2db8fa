"""An audited split's balance, beside that of random splits which keep the same things together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import GENE, Array
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.splits.buffers import Links
from wdes_research.data.splits.parts import Parts
from wdes_research.data.text import as_list
from wdes_research.fitness.objective import as_metrics
from wdes_research.fitness.specs import metric_specs
from wdes_research.leakage.audited_split import AuditedSplit
from wdes_research.leakage.groups import components
from wdes_research.leakage.leaks import Leak
from wdes_research.leakage.metadata import covariates
from wdes_research.leakage.ties import GROUPS, RECORDED, Ties
from wdes_research.problem.construction import make_space
from wdes_research.problem.limits import FREE
from wdes_research.problem.profile import LABELS, Profile, random_profiles
from wdes_research.problem.space import Space
from wdes_research.request.options import tolerance_of, without_empty_classes
from wdes_research.request.problem import problem_of
from wdes_research.results.scorecard import Scorecard

# How many random splits are drawn. A huge table gets fewer, to stay within MOST_ENTRIES in all.
MOST_SPLITS = 200
LEAST_SPLITS = 40
MOST_ENTRIES = 2e8


class Balance(NamedTuple):
    """How a split stands among random ones."""

    data: Dataset  # the images that it lists, in id order
    scorecard: Scorecard
    percentiles: dict[str, float | None]
    random_missing_share: float  # the share of random splits that avoidably lack a class
    why_undefined: str | None


def _units(ties: Ties, leaks: list[Leak], audited: AuditedSplit, rows: Array) -> Array | None:
    """Each image's unit for the random splits, or None if every image is its own.

    A kind of tie counts only if the audited split respects it, so that the comparison is fair.
    """
    partition = audited.partition
    leaking = {leak.reason for leak in leaks}
    groupings = {GROUPS: ties.groups, RECORDED: partition.groups}
    grouped = [
        Links(reason, pd.factorize(names)[0])
        for reason, names in groupings.items()
        if names is not None
    ]
    if ties.stretches is not None and partition.groups is None:
        grouped.append(Links(GROUPS, pd.factorize(ties.stretches)[0]))
        if ties.gap is not None and ties.gap.reason in leaking:
            leaking.add(GROUPS)
    edges = [tie.take(rows).edges() for tie in (*grouped, *ties.links) if tie.reason not in leaking]
    # Only links within a fold are kept, so a chain that the split cut falls into the same pieces.
    folds = partition.folds[rows]
    within_folds = [pairs[folds[pairs[:, 0]] == folds[pairs[:, 1]]] for pairs in edges]
    units = components(len(rows), within_folds)
    return None if audited.samples or units.max() == len(rows) - 1 else units


def _random_samples(space: Space, like: list[Array]) -> list[Profile]:
    """Random splits whose folds may overlap, with folds of the same sizes as those in `like`."""
    rng = np.random.default_rng(0)
    draws = (
        [rng.choice(space.n_images, len(rows), replace=False) for rows in like]
        for _ in range(LEAST_SPLITS)
    )
    return [Profile.of_samples(space, samples) for samples in draws]


def _percentile(name: str, profile: Profile, randoms: list[Profile]) -> float | None:
    """The percentage of random splits that do better. A tie counts as half."""
    value = profile.metric(name)
    theirs = np.array([other.metric(name) for other in randoms])
    if name == "sd" or np.isnan(value):  # the random splits have the same sizes
        return None
    is_tied = np.isclose(theirs, value, rtol=1e-9, atol=0)
    return float(100 * np.where(is_tied, 0.5, theirs < value).mean())


def balance_of(
    data: Dataset,
    audited: AuditedSplit,
    ties: Ties,
    leaks: list[Leak],
    options: Mapping[str, Any],
    metrics: Any,
) -> Balance:
    """Measure the split, and random ones of its own sizes."""
    parts = audited.partition.parts
    order = id_order(data.ids)
    rows = order[np.isin(order, audited.assignment.index)]
    # Where all rows are listed and already in order, a large table need not be copied.
    is_in_order = len(rows) == len(data) and (np.diff(rows) > 0).all()
    listed = without_empty_classes(data if is_in_order else data.subset(rows))
    folds = audited.partition.folds[rows]
    units = _units(ties, leaks, audited, rows)
    sizes = np.ones(len(parts.names)) if audited.samples else np.bincount(folds)
    space = make_space(
        listed,
        Parts(parts.names, tuple(sizes / sizes.sum()), parts.roles),
        units,
        np.full(len(rows), FREE, GENE),
        0.0 if units is None else tolerance_of(ties, options.get("size_tolerance")),
        np.ones(len(listed.classes)),
        covariates(listed, list(map(str, as_list(options.get("balance"))))),
    )
    space = replace(space, parts=parts)
    extra_metrics = []
    if audited.samples:
        # The folds overlap, so each is compared with the dataset on its own.
        members = [np.flatnonzero(np.isin(rows, sample)) for sample in audited.samples]
        profile = Profile.of_samples(space, members)
        randoms = _random_samples(space, members)
    else:
        count = np.clip(MOST_ENTRIES / (len(space.columns.value) + 1), LEAST_SPLITS, MOST_SPLITS)
        profile = Profile.of(space, space.encode(folds).astype(GENE))
        randoms = random_profiles(space, int(count))
        extra_metrics = as_metrics(problem_of(space), metric_specs(metrics))
    return Balance(
        listed,
        Scorecard.of(profile, randoms, extra_metrics),
        {name: _percentile(name, profile, randoms) for name in LABELS},
        float(np.mean([other.metric("missing") > 0 for other in randoms])),
        profile.why_undefined(),
    )
