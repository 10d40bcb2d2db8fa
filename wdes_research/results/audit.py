"""`Audit`: the findings on a split that someone already has."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.errors import WdesError, listing
from wdes_research.results import summary, wording
from wdes_research.results.scorecard import Scorecard, Scored

# Stratifying pays if a random split is typically this far off a class's share, or if this share
# of random splits leave a class out of a fold.
LARGE_ERROR = 0.05
OFTEN_MISSING = 0.1
SMALL_ERROR = 0.02  # below this, stratifying gains little


@dataclass(repr=False, eq=False)
class Audit(Scored, wording.Summarised):
    """The findings on a split. `audit` returns one.

    Attributes
    ----------
    leakage : str
        Whether the split leaks, and what was looked at, in a sentence.
    unchecked : list of str
        What should have been looked at, and could not be.
    assignment : Series
        Each image's part.
    percentiles : dict
        By metric, the percentage of random splits that do better.
    cut_groups : list of str
        Groups that lie in several parts.
    duplicates : list or None
        Sets of identical label files across parts; None if they were not compared.
    look_alikes : list or None
        Sets of near-duplicate photos across parts; None if they were not compared.
    look_alike_share : float or None
        The share of held-out images with a look-alike in training.
    too_near : list of str
        Training images that overlap a held-out one, or lie within its buffer.
    unassigned : list of str
        Images in no part.
    repeated : list of str
        Images in two parts.
    unknown : list of str
        Listed names that match no image.
    untrained : list of str
        Classes that no training part holds.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, folds=4, method="random", seed=0)
    >>> wdes.audit(data, result).problems
    []
    """

    leakage: str
    unchecked: list[str]
    assignment: pd.Series
    percentiles: dict[str, float | None]
    cut_groups: list[str]
    duplicates: list[list[str]] | None
    unassigned: list[str]
    repeated: list[str]
    unknown: list[str]
    untrained: list[str]
    look_alikes: list[list[str]] | None
    look_alike_share: float | None
    too_near: list[str]
    warnings: list[str]
    settings: dict[str, Any]
    data: Dataset
    scorecard: Scorecard
    _copies_fail: bool  # False under duplicates="warn"
    _groups_known: bool
    _notes: list[str]
    _random_missing_share: float  # the share of random splits that avoidably lack a class

    @property
    def problems(self) -> list[str]:
        """Leaks, what could not be checked, and missing classes: what `--strict` fails on."""
        avoidable = [short["class"] for short in self.scorecard.short if not short["too_rare"]]
        identical = []
        alike = []
        if self._copies_fail:
            identical = [" = ".join(names) for names in self.duplicates or ()]
            alike = [wording.look_alike_set(names, 3) for names in self.look_alikes or ()]
        findings = (
            (self.cut_groups, "Leakage: groups in more than one part"),
            (identical, "Leakage: identical label files"),
            (
                alike,
                f"Leakage: {self.look_alike_share or 0:.1%} of the held-out images have a "
                "look-alike in training. Sets of look-alikes in more than one part",
            ),
            (self.too_near, "Leakage: images that overlap held-out ones, or lie too near them"),
            (self.repeated, "Leakage: images in more than one part"),
            (self.untrained, "Classes with no training image"),
            (avoidable, "Classes that a part lacks, though there are enough to go round"),
        )
        listed = [
            f"{what} ({len(items):,}): {listing(items)}." for items, what in findings if items
        ]
        return listed + [f"Not checked: {text}" for text in self.unchecked]

    @property
    def ok(self) -> bool:
        """Whether there is no leak, nothing unchecked, and no missing class."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """Whether the split leaks, and then how it stands among random ones."""
        rank = self.percentiles["lwd"] or 0.0
        if rank <= 5:
            balance = f"is better balanced than {100 - rank:.0f}% of random splits"
        elif rank >= 95:
            balance = f"is less balanced than {rank:.0f}% of random splits"
        else:
            balance = "is about as balanced as a random split"
        leakage = summary.leakage_line(self.leakage, self.warnings)
        return f"{leakage} By {wording.metric_label('lwd', self.scorecard)}, it {balance}."

    @property
    def advice(self) -> str:
        """Whether stratifying pays on this dataset."""
        error = self.scorecard.random["share_error"]
        most = math.log2(len(self.scorecard.classes))
        if error is None or error >= LARGE_ERROR or self._random_missing_share >= OFTEN_MISSING:
            answer = "Stratifying pays on this dataset"
        elif error >= SMALL_ERROR:
            answer = "Stratifying helps a little on this dataset"
        else:
            answer = "Stratifying gains little on this dataset"
        if error is None:
            spread = "a random split leaves a fold without labels"
        else:
            spread = f"in a random split a class's share is off by {error:.1%} on average"
        even = "even" if self.entropy >= 0.8 * most else "uneven"
        return (
            f"{answer}: {spread}, and {self._random_missing_share:.0%} of random splits leave a "
            f"class out of a fold. The class shares are {even}, with an entropy of "
            f"{self.entropy:.2f} of at most {most:.2f} bits. Balance steadies a score a little, "
            "and makes no model better; look-alikes across parts can inflate a score far more."
        )

    @property
    def remarks(self) -> list[str]:
        """What was left out, and what was not looked at."""
        lines = list(self._notes)
        if self.unassigned:
            count = len(self.unassigned)
            names = listing(self.unassigned)
            lines.append(f"Images in no part, left out of the metrics ({count:,}): {names}.")
        if self.look_alikes or self.duplicates:
            lines.append("wdes split keeps look-alikes and identical files together.")
        if not self._groups_known:
            lines.append("No groups were given, so patients or videos in several parts go unseen.")
        return lines

    def _blocks(self) -> list[Any]:
        card = self.scorecard
        facts = [*summary.reading_lines(card), wording.sizes_line(card), *self.remarks]
        pays = self.advice.partition(":")[0] + "."  # the answer, without its reasons
        return [
            [self.verdict, *self.problems],
            [*facts, *wording.coverage_lines(card, summary.MOST_SHORT), pays, summary.MORE],
        ]

    def details(self) -> str:
        """The long form of the summary, with every metric and note: what `--verbose` prints."""
        card = self.scorecard
        blocks = [
            [self.verdict, *self.problems],
            [wording.dataset_line(card), wording.sizes_line(card), *self.remarks],
            wording.metrics_table(card, self.percentiles),
            ["The percentile is the share of random splits that do better."],
            [*wording.coverage_lines(card), self.advice],
        ]
        return wording.as_text(blocks)

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values: what `--json` prints."""
        names = (
            "ok",
            "verdict",
            "advice",
            "problems",
            "percentiles",
            "cut_groups",
            "duplicates",
            "unassigned",
            "repeated",
            "unknown",
            "untrained",
            "warnings",
            "look_alikes",
            "look_alike_share",
            "too_near",
            "leakage",
            "unchecked",
        )
        return {**self._overview(), **{name: getattr(self, name) for name in names}}


class FailedAudit(WdesError):
    """What a strict audit raises. It carries the findings."""

    audit: Audit
