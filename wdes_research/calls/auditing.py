"""`audit`."""

import inspect
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from wdes_research.calls.duplicates import loaded, photo_options
from wdes_research.calls.leakage import check_metadata_is_used, identical_labels
from wdes_research.calls.outputs import PAGE, check_outputs, describe
from wdes_research.data.dataset import Dataset, find_rows, id_order, unmatched, with_inputs
from wdes_research.data.options import READ_OPTIONS, ReadKeywords
from wdes_research.data.splits.placing import named_folds, with_buffer
from wdes_research.data.splits.reading import table_of
from wdes_research.errors import WdesError, listing, refuse_unknown, warn
from wdes_research.fitness.objective import as_metrics
from wdes_research.fitness.specs import metric_specs
from wdes_research.lookalikes.checking import check, leaks_of
from wdes_research.metrics.profile import LABELS, Profile, random_profiles
from wdes_research.partition.buffers import Nearness
from wdes_research.partition.parts import Parts
from wdes_research.partition.rounds import NOWHERE, Partition
from wdes_research.problem.advice import ungrouped_advice
from wdes_research.problem.groups import (
    find_groups,
    groups_cut,
    joined,
    look_alike_groups,
    misspelt_groups,
)
from wdes_research.problem.metadata import with_metadata
from wdes_research.problem.problem import Problem, genes_of
from wdes_research.problem.separation import BY_GROUP, nearness_of
from wdes_research.problem.sequences import find_sequences, stretches
from wdes_research.results.scorecard import Scorecard
from wdes_research.results.verdict import Audit, FailedAudit
from wdes_research.results.wording import rounds_lines
from wdes_research.space.space import Space
from wdes_research.support.arrays import GENE, Array
from wdes_research.support.files import PathLike
from wdes_research.support.inputs import recording

RANDOM_SPLITS = 200
LEAST_SPLITS, MOST_ENTRIES = 40, 2e8  # a huge table gets fewer


def _listed(data: Dataset, split: Any) -> pd.DataFrame:
    if split is None and data.origin.layout:
        split = data.origin.layout.lists
    if split is None:
        split = [item.part for item in data.origin.layout.items] if data.origin.layout else []
        if not any(split):
            raise WdesError(
                f"{data.name} is not laid out in train/, val/ and test/ folders. Give a split to "
                "audit, or a YOLO data.yaml as the source."
            )
    table = table_of(split, data)
    return table[table["fold"] != ""].reset_index(drop=True)


def _parts(sizes: pd.Series, named: set[str], folds: Any, ratios: Any, test: Any) -> Parts:
    """The sizes to judge by: those asked for, else equal folds and named parts as they are."""
    if isinstance(folds, str) and folds == BY_GROUP:
        return Parts.found(sizes.to_dict(), set(sizes.index))
    if (folds, ratios, test) != (None, None, None):
        numbered = sum(name.isdigit() for name in sizes.index)
        asked = Parts.asked(sizes.sum(), folds or (numbered if test else None), ratios, test)
        if set(map(str, asked.names)) == set(sizes.index):
            return asked
        if ratios is None and test is None and len(sizes) == folds:
            return Parts.weighted(dict.fromkeys(sorted(sizes.index), 1.0), named)
        raise WdesError(
            f"The split has the parts {listing(sizes.index, 12)}, not {listing(asked.names, 12)}. "
            "Give ratios for its own parts, or none."
        )
    return Parts.found(sizes.to_dict(), named)


def _too_near(nearness: Nearness | None, partition: Partition) -> Array:
    """The training images that lie within the buffer of a held-out one."""
    rounds = partition.contrasts() if nearness else []
    found = [
        train[nearness.near(held)[train]] for _, train, held in rounds if nearness and len(held)
    ]
    return np.unique(np.concatenate([np.empty(0, int), *found]))


def _overlapping(listed: pd.DataFrame) -> dict[str, Array]:
    """Each fold's rows, if numbered folds share images, as those of repeated hold-out do."""
    folds = listed[listed["fold"].str.isdecimal().astype(bool)]
    if not folds["row"].duplicated().any():
        return {}
    judged = listed[listed["fold"].str.fullmatch(r"\d+|test").astype(bool)]
    return {str(name): own["row"].to_numpy() for name, own in judged.groupby("fold")}


def _random_samples(space: Space, like: list[Array]) -> list[Profile]:
    rng = np.random.default_rng(0)
    draws = (
        [rng.choice(space.n_images, len(own), replace=False) for own in like]
        for _ in range(LEAST_SPLITS)
    )
    return [Profile.of_samples(space, own) for own in draws]


def _percentiles(profile: Profile, randoms: list[Profile]) -> dict[str, float | None]:
    result: dict[str, float | None] = {"sd": None}  # the random splits have the same sizes
    for name in LABELS.keys() - result.keys():
        own, theirs = profile.metric(name), np.array([other.metric(name) for other in randoms])
        tied = np.isclose(theirs, own, rtol=1e-9, atol=0)
        result[name] = (
            None if np.isnan(own) else float(100 * np.where(tied, 0.5, theirs < own).mean())
        )
    return {name: result[name] for name in LABELS}


def audit(
    data: Any,
    split: Any = None,
    *,
    folds: int | str | None = None,
    ratios: Any = None,
    test: float | None = None,
    groups: Any = None,
    group_pattern: str | None = None,
    block: float | None = None,
    coordinates: Any = None,
    size_tolerance: float | None = None,
    metadata: Any = None,
    balance: Any = None,
    duplicates: str | None = None,
    images: PathLike | None = None,
    embeddings: Any = None,
    sequence: Any = None,
    stretch: int | None = None,
    buffer: float | None = None,
    metrics: Any = None,
    strict: bool = False,
    report: PathLike | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadKeywords],
) -> Audit:
    """Judge any split: its balance, missing classes and leakage.

    The options for parts say what sizes were wanted. Those for groups, photos and sequences say
    what must not be parted.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    split : path, dict, Series, sequence or Result, optional
        The split. By default it is the source's own `train/`, `val/` and `test/`.
    folds : int or "groups", optional
        The number of equal folds. Without it or `ratios` there are 5. With "groups", each group is
        a fold of its own name.
    ratios : dict or str, optional
        Named parts in place of folds, such as `{"train": 70, "val": 15, "test": 15}`.
    test : float, optional
        The share of a held-out part beside the folds.
    groups : str, array, Series or dict, optional
        A metadata column, or each image's group. A group stays in one part.
    group_pattern : str, optional
        A regular expression. What it captures in an id is that image's group.
    block : float, optional
        The side of the squares on a map that form the groups.
    coordinates : list of str, optional
        The metadata columns for `block`. By default x and y, or lon and lat.
    size_tolerance : float, optional
        How far a part's size may be off, as a share of the dataset: 0.02 with groups, and else 0.
    metadata : path or DataFrame, optional
        A table of facts with a row for each image.
    balance : str or list of str, optional
        Metadata columns to balance too, or "folder".
    duplicates : "warn", "group" or "off", optional
        What to do about photos that look alike. By default they are checked if that is quick.
    images : path, optional
        The folder of the photos, if they are not in the source.
    embeddings : array, DataFrame or path, optional
        A vector for each image, to compare in place of the photos.
    sequence : str or list of str, optional
        A regular expression that captures an id's source and position, or two metadata columns.
    stretch : int, optional
        The images of a sequence that stay together. By default four stretches fill the smallest
        part.
    buffer : float, optional
        The gap between training and held-out images: a number of images in a sequence, or a
        distance on a map.
    metrics : list, optional
        Further fitness functions to report.
    strict : bool, default False
        Whether leakage or a missing class raises `WdesError`.
    report : path, optional
        An HTML page to write.
    jobs : int, optional
        The cores to use; all by default.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after five seconds.
    **reading
        Options of `load`, if `data` is a path.

    Returns
    -------
    Audit
        The findings.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> audit = wdes.audit(data, np.arange(40) % 2, groups=np.arange(40) // 20)
    >>> audit.ok, audit.cut_groups
    (False, ['0', '1'])
    """
    known = [*list(inspect.signature(audit).parameters)[2:-1], *READ_OPTIONS]
    refuse_unknown("option", reading, known)
    asked = {"split": split, "folds": folds, "ratios": ratios, "test": test, "groups": groups}
    asked |= {"group_pattern": group_pattern, "block": block, "metadata": metadata}
    asked |= {"duplicates": duplicates, "images": images, "embeddings": embeddings}
    asked |= {"sequence": sequence, "stretch": stretch, "buffer": buffer}
    settings = describe({**reading, **asked})
    check_outputs([(report, PAGE)], data, split, metadata)
    whole = with_metadata(loaded(data, reading, jobs, progress), metadata, group_pattern)
    check_metadata_is_used(metadata, groups, block, balance, sequence)
    sequences = find_sequences(whole, sequence)
    named = find_groups(whole, groups, group_pattern, block, coordinates)
    labels = joined(named, stretches(sequences, stretch))
    nearness = nearness_of(whole, sequences, block, coordinates, buffer)
    if sequences is not None and labels is None and buffer is None:
        nearness = nearness_of(whole, sequences, None, None, 1)  # or nothing would be checked

    with recording() as read:
        listed = _listed(whole, split)
        comparing = photo_options(reading, jobs, progress)
        checked = check(whole, duplicates, images, embeddings, comparing, patient=strict)
    whole = with_inputs(whole, read)
    check_outputs([(report, PAGE)], *whole.origin.inputs)
    listed["row"] = find_rows(whole, listed["id"])
    strangers = unmatched(whole, listed["id"].tolist(), listed["row"], "split")
    listed = listed[listed["row"] >= 0].drop_duplicates(["row", "fold"])
    placed = listed.drop_duplicates("row").set_index("row")["fold"]
    if placed.nunique() < 2:
        twice = listed["fold"].nunique() > 1
        cause = "lists the same images in all its parts" if twice else "has fewer than two parts"
        raise WdesError(f"The split {cause}, so nothing is held out. Make one with wdes split.")
    rows = id_order(whole.ids)[np.isin(id_order(whole.ids), placed.index)]
    in_order = len(rows) == len(whole) and (np.diff(rows) > 0).all()  # spares a large table's copy
    dataset, sizes = whole if in_order else whole.subset(rows), placed.value_counts()
    samples = _overlapping(listed)
    if samples:  # each fold is judged as it is, and what no fold holds is still in the dataset
        sizes = pd.Series({name: len(own) for name, own in samples.items()})
    parts = _parts(sizes, named_folds(listed), folds, ratios, test)
    numbers = {str(name): k for k, name in enumerate(parts.names)}
    assigned = placed[rows].map(numbers).fillna(len(numbers)).to_numpy(GENE)
    everywhere = np.full(len(whole), NOWHERE)
    everywhere[rows] = np.where(assigned < len(numbers), assigned, NOWHERE)
    partition = with_buffer(Partition(parts, everywhere), listed, listed["row"].to_numpy())
    alike = look_alike_groups(whole, checked.found)
    leaks = None if alike is None else leaks_of(alike, partition)
    cut = [] if labels is None else groups_cut(labels[listed["row"]], listed["fold"].to_numpy())

    # The random splits get the split's own sizes, and whole groups only if it has them too.
    grouped = labels is not None and not cut and not samples
    problem = Problem(
        dataset,
        ratios={name: 1 if samples else sizes[name] for name in numbers},
        groups=pd.factorize(labels[rows])[0] if labels is not None and grouped else None,
        size_tolerance=size_tolerance if grouped else None,
        balance=balance,
    )
    space = replace(problem.space, parts=parts)
    count = int(np.clip(MOST_ENTRIES / (len(space.columns.value) + 1), LEAST_SPLITS, RANDOM_SPLITS))
    if samples:
        members = [np.flatnonzero(np.isin(rows, samples[name])) for name in numbers]
        profile, randoms = Profile.of_samples(space, members), _random_samples(space, members)
        trained = space.totals > 0
    else:
        profile = Profile.of(space, genes_of(problem, assigned))
        randoms, trained = (
            random_profiles(space, count),
            profile.totals[parts.trains].sum(axis=0) > 0,
        )
        if partition.buffer and not parts.folds:
            seen = dict(
                zip(whole.classes, whole.counts[partition.training()].sum(axis=0) > 0, strict=True)
            )
            trained = np.array([seen[name] for name in problem.classes])
    more = [] if samples else as_metrics(problem, metric_specs(metrics))
    advice, declared = None, labels is not None or sequences is not None
    if not declared and not partition.buffer and not named_folds(listed):
        found = checked.found and checked.found.take(rows)
        advice = ungrouped_advice(
            dataset, assigned, parts, found, "folder" in space.covariates.names
        )
    ids = np.array(whole.ids, dtype=object)
    names = {str(name): name for name in parts.names}
    assignment = pd.Series(
        np.array([names.get(n, n) for n in placed[rows]], object), dataset.index, name="fold"
    )
    result = Audit(
        assignment=assignment.iloc[np.argsort(rows)],
        percentiles=_percentiles(profile, randoms),
        cut_groups=cut,
        duplicates=identical_labels(dataset, assigned),
        unassigned=np.delete(ids, rows).tolist(),
        repeated=ids[listed.loc[listed["row"].duplicated(), "row"].unique()].tolist(),
        unknown=strangers,
        untrained=[name for name, seen in zip(problem.classes, trained, strict=True) if not seen],
        look_alikes=None if leaks is None else [ids[own].tolist() for own in leaks.sets],
        look_alike_share=None if leaks is None else len(leaks.exposed) / max(1, leaks.held),
        too_near=ids[_too_near(nearness, partition)].tolist(),
        warnings=[
            text
            for text in (
                profile.why_undefined(),
                advice and advice.text,
                checked.skipped and checked.note,
            )
            if text
        ],
        settings=settings,
        data=problem.data,
        scorecard=Scorecard.of(profile, randoms, more),
        _misspelt=[] if named is None or block else misspelt_groups(named[rows], assigned),
        _unlike=labels is None and (sequences is not None or bool(partition.buffer)),
        _groups_given=declared,
        _groups_suspected=bool(advice and advice.leaks),
        _looked_at=["the groups"] * (labels is not None)
        + ["the gap around held-out images"] * (nearness is not None)
        + ([checked.found.looked_at] if checked.found else []),
        _notes=[checked.note] * (checked.found is None and not checked.skipped)
        + rounds_lines(partition, {}),
        _random_loses=float(np.mean([other.metric("missing") > 0 for other in randoms])),
    )
    if report is not None:
        from wdes_research.report.page import write_report
        from wdes_research.report.photos import evidence

        write_report(
            result,
            report,
            None if checked.found is None else evidence(whole, checked.found, partition),
        )
    for text in result.warnings:
        warn(text)
    if strict and not result.ok:
        error = FailedAudit("The split fails the audit. " + " ".join(result.problems))
        error.audit = result
        raise error
    return result
