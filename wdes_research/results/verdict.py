"""`Audit`: the findings on a split that someone already has."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.errors import WdesError, listing
from wdes_research.results import wording
from wdes_research.results.scorecard import Scorecard, Scored

# A random split that is typically this far off a class's share, or that loses a class this often,
# is worth replacing; one that is within the lesser figure is not.
PAYS_ERROR, PAYS_LOSS, SMALL_ERROR = 0.05, 0.1, 0.02


@dataclass(repr=False, eq=False)
class Audit(Scored, wording.Summarised):
    """The findings on a split. `audit` returns one.

    Attributes
    ----------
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
        Training images within the buffer of a held-out one.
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

    assignment: pd.Series
    percentiles: dict[str, float | None]  # the share of random splits that are better, in percent
    cut_groups: list[str]
    duplicates: list[list[str]] | None  # identical label files across parts; None if unchecked
    unassigned: list[str]
    repeated: list[str]  # in two parts
    unknown: list[str]  # listed in the split, but not in the dataset
    untrained: list[str]  # classes that no training part holds
    look_alikes: list[list[str]] | None  # sets of near-duplicates across parts; None if unchecked
    look_alike_share: float | None  # of the held-out images, those with a look-alike in training
    too_near: list[str]  # training images within the buffer of a held-out one
    warnings: list[str]
    settings: dict[str, Any]
    data: Dataset
    scorecard: Scorecard
    _misspelt: list[str]  # groups in different parts whose names are nearly the same
    _unlike: bool  # whether the random splits lack the groups that this one was made with
    _groups_given: bool
    _groups_suspected: bool
    _looked_at: list[str]
    _notes: list[str]
    _random_loses: float  # the share of random splits that avoidably lack a class

    @property
    def problems(self) -> list[str]:
        """Leakage and missing classes: what `--strict` fails on."""
        avoidable = [short["class"] for short in self.scorecard.short if not short["too_rare"]]
        findings = (
            (self.cut_groups, "Leakage: groups in more than one part"),
            (
                self._misspelt,
                "Leakage, unless they are different groups (then rename them): names that differ "
                "only in case or spaces, in different parts",
            ),
            (
                [" = ".join(same) for same in self.duplicates or ()],
                "Leakage: identical label files",
            ),
            (
                [wording.chain(own, 3) for own in self.look_alikes or ()],
                f"Leakage: {self.look_alike_share or 0:.1%} of the held-out images have a "
                "look-alike in training. Sets of look-alikes in more than one part",
            ),
            (self.too_near, "Leakage: training images that lie too near held-out ones"),
            (self.repeated, "Leakage: images in more than one part"),
            (self.untrained, "Classes with no training image"),
            (avoidable, "Classes that a part lacks, though there are enough to go round"),
        )
        return [f"{what} ({len(items):,}): {listing(items)}." for items, what in findings if items]

    @property
    def ok(self) -> bool:
        """Whether there is no leakage and no missing class."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """How the split stands among random ones, and whether it is sound."""
        rank = self.percentiles["lwd"] or 0.0
        if rank <= 5:
            balance = f"is better balanced than {100 - rank:.0f}% of random splits"
        elif rank >= 95:
            balance = f"is less balanced than {rank:.0f}% of random splits"
        else:
            balance = "is about as balanced as a random split"
        found = wording.counted(len(self.problems), "problem")
        labels = ["label files for identical ones"] * (self.duplicates is not None)
        seen = "; ".join(["the ids for repeats", *labels, *self._looked_at])
        sound = f"It has {found}."
        if self.ok:
            sound = f"No leakage or missing class was found. Looked at: {seen}."
        if self._groups_suspected:
            start = "No class is missing, but groups" if self.ok else f"{sound} Groups"
            sound = f"{start} that were not declared may leak: see the warning."
        unlike = (
            " The random splits part neighbouring images, and so would leak. For a fair "
            "comparison, pass the split's --stretch or its groups."
        )
        name = wording.metric_label("lwd", self.scorecard)
        return f"By {name}, this split {balance}.{unlike * self._unlike} {sound}"

    @property
    def advice(self) -> str:
        """Whether stratifying pays on this dataset."""
        error, most = self.scorecard.random["share_error"], math.log2(len(self.scorecard.classes))
        if error is None or error >= PAYS_ERROR or self._random_loses >= PAYS_LOSS:
            answer = "Stratifying pays on this dataset"
        elif error >= SMALL_ERROR:
            answer = "Stratifying helps a little on this dataset"
        else:
            answer = "Stratifying gains little on this dataset"
        spread = (
            "a random split leaves a fold without labels"
            if error is None
            else f"in a random split a class's share is off by {error:.1%} on average"
        )
        even = "even" if self.entropy >= 0.8 * most else "uneven"
        return (
            f"{answer}: {spread}, and {self._random_loses:.0%} of random splits leave a class out "
            f"of a fold. The class shares are {even}, with an entropy of {self.entropy:.2f} of at "
            f"most {most:.2f} bits. Balance steadies a score a little, and makes no model better; "
            "look-alikes across parts can inflate a score far more."
        )

    @property
    def remarks(self) -> list[str]:
        """What was left out, and what was not looked at."""
        remarks = (
            (self.unassigned, "Images in no part, left out of the metrics"),
            (self.unknown, "Listed names that match no image"),
        )
        lines = [f"{what} ({len(items):,}): {listing(items)}." for items, what in remarks if items]
        lines += self._notes
        if self.look_alikes:
            lines.append("To keep look-alikes together, split with --duplicates group.")
        if not self._groups_given:
            lines.append("No groups were given, so patients or videos in several parts go unseen.")
        if self.duplicates:
            lines.append(
                "Remove all but one of each set of identical files, or give them one group."
            )
        if self.duplicates is None:
            lines.append(
                "Identical label files were not looked for: the source has no file per image."
            )
        return lines

    def _blocks(self) -> list[Any]:
        card = self.scorecard
        return [
            [self.verdict, *self.problems],
            [wording.dataset_line(card), wording.sizes_line(card), *self.remarks],
            wording.metrics_table(card, self.percentiles),
            ["The percentile is the share of random splits that do better."],
            [*wording.coverage_lines(card), self.advice],
        ]

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values: what `--json` prints."""
        names = (
            *("ok", "verdict", "advice", "problems", "percentiles", "cut_groups", "duplicates"),
            *("unassigned", "repeated", "unknown", "untrained", "warnings"),
            *("look_alikes", "look_alike_share", "too_near"),
        )
        return {**self._overview(), **{name: getattr(self, name) for name in names}}


class FailedAudit(WdesError):
    """What a strict audit raises. It carries the findings."""

    audit: Audit
