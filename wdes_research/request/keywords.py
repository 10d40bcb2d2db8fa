"""The keywords of the public calls, typed so that an editor shows them."""

from typing import Any

from wdes_research.options import (
    CovariateKeywords,
    LeakageKeywords,
    PartKeywords,
    ProblemKeywords,
    ReadKeywords,
    SearchKeywords,
)


class SplitKeywords(ProblemKeywords, SearchKeywords, ReadKeywords, total=False):
    """What `split` takes beside its named parameters."""


class AuditKeywords(PartKeywords, LeakageKeywords, CovariateKeywords, ReadKeywords, total=False):
    """What `audit` takes beside its named parameters."""


class StudyKeywords(ProblemKeywords, SearchKeywords, total=False):
    """What a configuration of a study may set."""

    fitness: Any
    effort: float | None
    time_limit: float | None
    format: str | None
    masks: str | None
    layout: str | None
    overlap: str | None
    measure: str | None
    ignore: Any
    classes: Any
    remap: Any
