"""The public function `audit`, which judges a split that someone already has."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from wdes_research._utils.context import CURRENT_RUN
from wdes_research._utils.declarations import given, takes
from wdes_research._utils.files import PathLike
from wdes_research._utils.inputs import recording
from wdes_research._utils.outputs import PAGE, check_outputs, describe
from wdes_research.balance import Balance, balance_of
from wdes_research.data.dataset import Dataset, with_inputs
from wdes_research.data.loader import load_if_path, photo_options
from wdes_research.data.options import READ_OPTIONS, ReadOptions
from wdes_research.data.splits.placement import stray_images
from wdes_research.errors import listing, refuse_unknown, warn
from wdes_research.leakage import ties as reasons
from wdes_research.leakage.advice import ungrouped_advice
from wdes_research.leakage.assembly import find_ties_for_split
from wdes_research.leakage.audited_split import AuditedSplit, read_audited_split
from wdes_research.leakage.groups import declines_groups
from wdes_research.leakage.leaks import Leak, exposed_share, leakage_sentence, leaks_of
from wdes_research.leakage.metadata import check_metadata_is_used, with_metadata
from wdes_research.leakage.ties import Ties
from wdes_research.options import PROBLEM_OPTIONS, CovariateKeywords, LeakageKeywords, PartKeywords
from wdes_research.request.keywords import AuditKeywords
from wdes_research.results.audit import Audit, FailedAudit
from wdes_research.results.wording import rounds_lines


def _ties_of(
    data: Dataset, audited: AuditedSplit, options: Mapping[str, Any], reading: ReadOptions
) -> Ties:
    ties = find_ties_for_split(data, options, audited.partition.parts, reading)
    # Stretches that the user asked for count as groups, unless the split records its own.
    if "stretch" in options and audited.partition.groups is None:
        ties = replace(ties, groups=ties.atoms)
    if unknown := audited.unknown:
        warning = (
            f"{len(unknown):,} listed names match no image: {listing(unknown)}. "
            "Give the source that holds them, or take them off the list."
        )
        in_brief = f"{len(unknown):,} listed names that match no image"
        ties = replace(
            ties,
            unchecked=(*ties.unchecked, warning),
            unchecked_in_brief=(*ties.unchecked_in_brief, in_brief),
        )
    return ties


def _untrained(data: Dataset, audited: AuditedSplit, balance: Balance) -> list[str]:
    """The classes that no round trains on."""
    if audited.samples:
        return []
    partition = audited.partition
    if partition.parts.folds:
        trained = np.flatnonzero(np.isin(partition.folds, np.flatnonzero(partition.parts.trains)))
    else:
        trained = partition.training()
    totals = data.counts[trained].sum(axis=0)
    unseen = set(np.array(data.classes, object)[totals == 0])
    return [name for name in balance.data.classes if name in unseen]


def _findings(
    data: Dataset, audited: AuditedSplit, ties: Ties, leaks: list[Leak]
) -> dict[str, Any]:
    """The fields of an `Audit` that describe leaks."""
    ids = np.array(data.ids, dtype=object)
    partition = audited.partition
    by_reason = {leak.reason: leak for leak in leaks}

    def sets(reason: str) -> list[list[str]]:
        return [sorted(ids[rows]) for rows in by_reason[reason].sets] if reason in by_reason else []

    groupings = {
        reasons.GROUPS: ties.groups,
        reasons.RECORDED: partition.groups,
        reasons.SOURCE_GROUPS: ids,
    }
    cut = [
        str(names[rows[0]])
        for reason, names in groupings.items()
        if names is not None and reason in by_reason
        for rows in by_reason[reason].sets
    ]
    near = [
        leak.training
        for leak in leaks
        if leak.reason in (reasons.OVERLAPPING_TILES, reasons.NEIGHBOURS)
    ]
    if reasons.OVERLAPPING_TILES in by_reason and not len(
        by_reason[reasons.OVERLAPPING_TILES].training
    ):
        near += by_reason[
            reasons.OVERLAPPING_TILES
        ].sets  # the tiles overlap between validation and test
    is_compared = ties.look_alikes is not None or reasons.NAMES in ties.looked_at
    alike = [leak for leak in leaks if leak.reason == reasons.LOOK_ALIKES]
    repeated = ids[np.union1d(audited.repeated, stray_images(partition)).astype(int)].tolist()
    sentence = leakage_sentence(ties, leaks, partition)
    if repeated and not leaks:
        sentence = f"This split leaks: {listing(repeated, 3)} lie in more than one part."
    return {
        "leakage": sentence,
        "cut_groups": sorted(set(cut)),
        "duplicates": sets(reasons.IDENTICAL) if reasons.LABELS in ties.looked_at else None,
        "look_alikes": sets(reasons.LOOK_ALIKES) if is_compared else None,
        "look_alike_share": exposed_share(alike, partition) if is_compared else None,
        "too_near": ids[np.unique(np.concatenate([np.empty(0, int), *near]))].tolist(),
        "repeated": repeated,
        "unchecked": list(ties.unchecked),
    }


def _make_audit(
    data: Dataset,
    audited: AuditedSplit,
    ties: Ties,
    options: Mapping[str, Any],
    metrics: Any,
    settings: dict[str, Any],
) -> Audit:
    partition = audited.partition
    rows = audited.assignment.index.to_numpy()
    leaks = leaks_of(ties, partition)
    balance = balance_of(data, audited, ties, leaks, options, metrics)
    advice = ungrouped_advice(data, partition, ties, options.get("balance"))
    only_reported = [leak for leak in leaks if not leak.is_failure]
    warnings = [balance.why_undefined, advice and advice.text]
    if only_reported:
        warnings.append(leakage_sentence(ties, only_reported, partition))
    return Audit(
        assignment=audited.assignment.set_axis(data.index[rows]).rename("fold"),
        percentiles=balance.percentiles,
        unassigned=np.delete(np.array(data.ids, dtype=object), rows).tolist(),
        unknown=audited.unknown,
        untrained=_untrained(data, audited, balance),
        warnings=[text for text in warnings if text],
        settings=settings,
        data=balance.data,
        scorecard=balance.scorecard,
        _copies_fail=options.get("duplicates") != "warn",
        _groups_known=ties.needs_no_advice or partition.groups is not None,
        _notes=rounds_lines(partition, {}),
        _random_missing_share=balance.random_missing_share,
        **_findings(data, audited, ties, leaks),
    )


@takes(PartKeywords, LeakageKeywords, CovariateKeywords, others=True)
def audit(
    data: Any,
    split: Any = None,
    *,
    metrics: Any = None,
    strict: bool = False,
    report: PathLike | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[AuditKeywords],
) -> Audit:
    """Judge any split: its leakage in every round, its balance, and missing classes.

    The options for parts say what sizes were wanted. Those for groups, photos and sequences say
    what must not be parted, as they do for `split`.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.
    split : path, dict, Series, sequence or Result, optional
        The split. By default it is the source's own `train/`, `val/` and `test/`.
    metrics : list, optional
        Further fitness functions to report.
    strict : bool, default False
        Whether a leak, something that could not be checked, or a missing class raises `WdesError`.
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
    keywords = list(inspect.signature(audit).parameters)[2:-1]  # without data, split and **reading
    refuse_unknown("option", reading, [*keywords, *READ_OPTIONS])
    options = given(reading, PROBLEM_OPTIONS)
    settings = describe({"split": split, **reading})
    check_outputs([(report, PAGE)], data, split, options.get("metadata"))
    source = load_if_path(data, given(reading, READ_OPTIONS), jobs, progress)
    source = with_metadata(source, options.get("metadata"), options.get("group_pattern"))
    with recording() as read:
        audited = read_audited_split(source, split, options)
        if declines_groups(options.get("groups")):
            audited = audited._replace(partition=replace(audited.partition, groups=None))
        ties = _ties_of(source, audited, options, photo_options(reading, jobs, progress))
    source = with_inputs(source, read)
    check_metadata_is_used(options, source)
    check_outputs([(report, PAGE)], *source.origin.inputs)
    # If a plug-in method audits a split during its search, that counts as an evaluation.
    if search := CURRENT_RUN.get():
        search.charge()
    findings = _make_audit(source, audited, ties, options, metrics, settings)
    if report is not None:
        from wdes_research.plot.report.page import write_report
        from wdes_research.plot.report.photos import leaking_pairs

        write_report(findings, report, leaking_pairs(source, ties.look_alikes, audited.partition))
    for text in (*findings.warnings, *findings.unchecked):
        warn(text)
    if strict and not findings.ok:
        error = FailedAudit("The split fails the audit. " + " ".join(findings.problems))
        error.audit = findings
        raise error
    return findings
