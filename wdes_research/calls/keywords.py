"""The keywords of the public calls, typed so that an editor shows them."""

import inspect
from typing import Any, TypedDict

from wdes_research.data.options import ReadKeywords
from wdes_research.problem.problem import Problem
from wdes_research.toolbox.settings import SearchKeywords

PROBLEM_OPTIONS = tuple(inspect.signature(Problem).parameters)[1:]


class ProblemKeywords(TypedDict, total=False):
    """The options of `Problem`, beside `folds`."""

    ratios: Any
    test: float | None
    groups: Any
    group_pattern: str | None
    block: float | None
    coordinates: Any
    size_tolerance: float | None
    metadata: Any
    pin: Any
    balance: Any
    class_weights: Any
    duplicates: str | None
    images: Any
    embeddings: Any
    sequence: Any
    stretch: int | None
    buffer: float | None
    inner: int | None


class SplitKeywords(SearchKeywords, ReadKeywords, total=False):
    """What `split` takes beside its named parameters."""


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
