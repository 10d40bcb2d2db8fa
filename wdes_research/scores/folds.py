"""A model's scores: overall, by class and by fold, with their intervals."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from wdes_research._kernels.sums import fold_sums
from wdes_research._utils.arrays import Array
from wdes_research.errors import WdesError, listing, unknown
from wdes_research.results import wording
from wdes_research.results.table import Table, format_number
from wdes_research.scores.confusion import SCORES, Outcomes, class_mean
from wdes_research.scores.intervals import FEWEST_HOLDERS, FEWEST_PAIRED, Jackknife

ABSENT_RULES = {
    "predicted": "scores 0 there if it is predicted, and is otherwise left out",
    "skip": "is left out of its means",
    "zero": "scores 0 there",
}
COVERS = (
    "It covers which images happened to be held out, and not the noise of training again or data "
    "of another kind."
)


def decimals(value: float) -> str:
    """A score as it is quoted."""
    return "" if np.isnan(value) else f"{value:.4f}"


def _range(low: float, high: float) -> str:
    return "" if np.isnan(low) else f"{low:.3f} to {high:.3f}"


def _check(score: str) -> None:
    if score not in SCORES:
        raise unknown("score", score, SCORES)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, with null for NaN."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


@dataclass(repr=False, eq=False)
class FoldScores(wording.Summarised):
    """A model's scores, in which each class counts equally. `score_folds` returns them.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> matrices = data.counts[:, :, None] * np.eye(3)  # of a faultless model
    >>> wdes.score_folds(data, np.arange(40) % 2, matrices).interval("iou")
    (1.0, 1.0)
    """

    outcomes: Outcomes  # a row for each held-out image or, where they are summed, each fold
    parts: pd.Index  # the fold of each row
    absent: str
    average: str = "pixels"
    ids: pd.Index | None = None
    groups: Array | None = None  # numbers; None where the rows are not images
    is_leaked: Array | None = None  # whether each image has a link into its training set
    notes: list[str] = field(default_factory=list)
    roles: tuple[str, ...] = ()  # what each scored part is for

    def _sums(self, score: str, keys: Array) -> tuple[Array, Array, Array]:
        """By key and class: a score's numerators and denominators, and whether the class occurs."""
        numerators, denominators = self.outcomes.fractions(score, self.average, self.absent)
        size = keys.max() + 1
        return (
            fold_sums(numerators, keys, size),
            fold_sums(denominators, keys, size),
            fold_sums(self.outcomes.true, keys, size) > 0,
        )

    def _class_scores(self, score: str, keys: Array) -> Array:
        """The score by key and class, under the rule for absent classes. NaN is left out."""
        numerators, denominators, occurs = self._sums(score, keys)
        scores = numerators / np.where(denominators > 0, denominators, np.nan)
        if self.absent == "predicted":
            return scores
        scores[~occurs] = np.nan
        if self.absent == "zero":
            scores[~occurs & occurs.any(axis=0)] = 0
        return scores

    def jackknife(self, score: str = "iou") -> Jackknife:
        """Give a score without each group in turn.

        Parameters
        ----------
        score : "accuracy", "f1" or "iou", default "iou"
            The score.
        """
        _check(score)
        keys = np.zeros(len(self.parts), int) if self.groups is None else self.groups
        numerators, denominators, occurs = self._sums(score, keys)
        if self.absent != "predicted":
            denominators = denominators * occurs.any(axis=0)
        return Jackknife.of(numerators, denominators, occurs)

    @property
    def overall(self) -> pd.Series:
        """Accuracy, F1 and IoU of all held-out predictions together."""
        return pd.Series({score: self.jackknife(score).mean for score in SCORES})

    def interval(self, score: str = "iou") -> tuple[float, float]:
        """Give the 95% interval of an overall score, over the groups of images.

        Parameters
        ----------
        score : "accuracy", "f1" or "iou", default "iou"
            The score.

        Returns
        -------
        tuple
            Its ends. Both are NaN where the groups are too few, and the summary says so.
        """
        jackknife = self.jackknife(score)
        margin = jackknife.margin()
        low, high = np.clip([jackknife.mean - margin, jackknife.mean + margin], 0, 1).tolist()
        return low, high

    def by_class(self, score: str = "iou") -> Table:
        """Give each class's score over all folds.

        Parameters
        ----------
        score : "accuracy", "f1" or "iou", default "iou"
            The score.

        Returns
        -------
        DataFrame
            The score, `low` and `high` of its 95% interval, and the `groups` that hold the class.
        """
        jackknife = self.jackknife(score)
        values = jackknife.classes
        margins = jackknife.class_margins()
        table = Table(
            {
                score: values,
                "low": np.maximum(values - margins, 0),
                "high": np.minimum(values + margins, 1),
                "groups": jackknife.holders,
            }
        )
        return table.set_axis(pd.Index(self.outcomes.classes, name="class"))

    @property
    def classes(self) -> Table:
        """IoU by fold and class; NaN where the class is left out."""
        keys, names = pd.factorize(self.parts)
        scores = self._class_scores("iou", keys)
        if self.absent == "zero":  # such a class counts as 0 in the means, but has no score
            scores[self.lacks.to_numpy()] = np.nan
        return Table(scores, pd.Index(names, name="fold"), self.outcomes.classes)

    @property
    def lacks(self) -> pd.DataFrame:
        """By fold, whether it lacks each class that another fold has."""
        keys, names = pd.factorize(self.parts)
        _, _, occurs = self._sums("iou", keys)
        lacks = ~occurs & occurs.any(axis=0)
        return pd.DataFrame(lacks, pd.Index(names, name="fold"), self.outcomes.classes)

    def _means(self, keys: Array) -> dict[str, Array]:
        """Each score's mean over the classes, by key."""
        return {score: class_mean(self._class_scores(score, keys)) for score in SCORES}

    @property
    def folds(self) -> Table:
        """For each fold: accuracy, F1, IoU and the number of absent classes."""
        keys, _ = pd.factorize(self.parts)
        lacks = self.lacks
        return Table({**self._means(keys), "absent": lacks.sum(axis=1)}, lacks.index)

    @property
    def images(self) -> Table:
        """Each held-out image's fold, and its mean scores under the rule for absent classes."""
        if self.ids is None:
            raise WdesError("The model gave one matrix a fold. Return one for each image.")
        means = self._means(np.arange(len(self.ids)))
        return Table({"fold": self.parts, **means}).set_axis(self.ids)

    @property
    def without_leaks(self) -> pd.Series | None:
        """The overall scores without the images that have a link into training, if any have."""
        if self.is_leaked is None or not self.is_leaked.any():
            return None
        if self.is_leaked.all():
            return pd.Series(np.nan, list(SCORES))
        means = self._means(self.is_leaked.astype(int))
        return pd.Series({score: clean for score, (clean, _) in means.items()})

    @property
    def mean(self) -> pd.Series:
        """Each score's mean over the folds."""
        return self.folds[list(SCORES)].mean()

    @property
    def std(self) -> pd.Series:
        """Each score's sample standard deviation over the folds. It is no interval."""
        return self.folds[list(SCORES)].std()

    def _leak_sentences(self) -> list[str]:
        clean = self.without_leaks
        if clean is None or self.is_leaked is None:
            return []
        text = (
            f"This split leaks: {self.is_leaked.sum():,} of {len(self.is_leaked):,} held-out "
            "images have a link into training."
        )
        if not np.isnan(clean["iou"]):
            text += f" Without them mean IoU is {decimals(clean['iou'])}."
        return [text]

    def _pooling_sentences(self) -> list[str]:
        """A model is chosen on its validation part, so a pooled score is no test score."""
        by_part = self.folds["iou"]
        if len(by_part) < 2 or not {"val", "test"} <= set(self.roles):
            return []
        each = listing(f"{decimals(iou)} on {part}" for part, iou in by_part.items())
        return [
            f"This pools validation and test images, so it is no test score. By part it is {each}. "
            "For the test score with its interval, give a folder with those predictions alone."
        ]

    def headline(self) -> list[str]:
        """Mean IoU with its interval, or why it has none, and what a leak has added."""
        jackknife = self.jackknife()
        mean = f"Mean IoU {decimals(jackknife.mean)}"
        obstacle = jackknife.obstacle()
        if self.groups is None:
            obstacle = "the model gave one matrix a fold"
        caveats = [*self._pooling_sentences(), *self._leak_sentences()]
        if obstacle:
            return [f"{mean}. It has no interval: {obstacle}.", *caveats]
        lines = [
            f"{mean}, with a 95% interval of {_range(*self.interval())}.",
            *caveats,
            f"The interval is over {len(jackknife.means_left):,} groups of images. {COVERS}",
        ]
        rare = np.array(self.outcomes.classes)[jackknife.is_rare].tolist()
        if rare:
            lines.append(
                f"A class in fewer than {FEWEST_HOLDERS} groups has no interval, and widens "
                f"the mean's: class {listing(rare, 20)}."
            )
        return lines

    def tables(self) -> dict[str, pd.DataFrame]:
        """The overall scores, the classes and the folds, as text."""
        overall = {
            "score": list(SCORES.values()),
            "by image" if self.average == "image" else "overall": list(map(decimals, self.overall)),
            "95% interval": [_range(*self.interval(score)) for score in SCORES],
        }
        clean = self.without_leaks
        if clean is not None:
            overall["without leaks"] = list(map(decimals, clean))

        iou = self.by_class()
        classes = {
            "class": iou.index,
            "IoU": iou["iou"].map(decimals),
            "95% interval": list(map(_range, iou["low"], iou["high"])),
        }
        for score in ("f1", "accuracy"):
            classes[SCORES[score]] = self.by_class(score)[score].map(decimals)

        folds = pd.DataFrame(self.folds)
        folds.index = folds.index.astype(str)
        if len(folds) > 1:
            folds = pd.concat([folds, pd.DataFrame({"mean": self.mean, "std": self.std}).T])
        return {
            "overall": pd.DataFrame(overall),
            "classes": pd.DataFrame(classes).reset_index(drop=True),
            "folds": folds.map(format_number).replace("undefined", "").reset_index(names="fold"),
        }

    def remarks(self) -> list[str]:
        """The conventions that shaped the scores."""
        lacks = self.lacks
        lacking = lacks.columns[lacks.any()]
        rule = (
            f"A class that a fold lacks {ABSENT_RULES.get(self.absent)}. "
            f"That applies to class {listing(lacking)}."
        )
        return [rule, *self.notes] if len(lacking) else self.notes

    def to_dict(self) -> dict[str, Any]:
        """Give the scores for JSON.

        Returns
        -------
        dict
            `overall`, `interval`, `without_leaks`, `classes`, `folds` and `notes`.
        """
        clean = self.without_leaks
        by_class = {score: self.by_class(score) for score in SCORES}
        classes = by_class["iou"].assign(**{score: by_class[score][score] for score in SCORES})
        ends = {score: self.interval(score) for score in SCORES}
        return {
            "average": self.average,
            "overall": records(self.overall.to_frame().T)[0],
            "interval": {
                score: None if np.isnan(ends[score][0]) else ends[score] for score in SCORES
            },
            "without_leaks": None if clean is None else records(clean.to_frame().T)[0],
            "classes": records(classes.reset_index()),
            "folds": records(self.folds.reset_index()),
            "notes": [*self.headline(), *self.remarks()],
        }

    def _blocks(self) -> list[Any]:
        return [self.headline(), *self.tables().values(), self.remarks()]


def _difference(other: FoldScores, baseline: FoldScores, score: str) -> Jackknife:
    """One model's score less another's. Either may predict a class that no mask holds."""
    classes = list(dict.fromkeys([*baseline.outcomes.classes, *other.outcomes.classes]))

    def jackknife(scores: FoldScores) -> Jackknife:
        return replace(scores, outcomes=scores.outcomes.of_classes(classes)).jackknife(score)

    return jackknife(other) - jackknife(baseline)


def compared(scores: dict[str, FoldScores], score: str) -> Table:
    """Each model against the first, paired on the groups, with Bonferroni's correction."""
    (first, baseline), *others = scores.items()
    rows = []
    for name, other in others:
        if baseline.groups is None or other.ids is None or not other.ids.equals(baseline.ids):
            raise WdesError(f"{name} and {first} are not scored on the same images. Predict each.")
        gain = _difference(other, baseline, score)
        error, degrees = gain.error(FEWEST_PAIRED)
        margin = gain.margin(0.05 / len(others), FEWEST_PAIRED)
        uncorrected = 2 * stats.t.sf(abs(gain.mean) / max(error, 1e-300), degrees)
        p_value = float(np.minimum(1, len(others) * uncorrected))
        obstacle = gain.obstacle(FEWEST_PAIRED)
        if obstacle:
            verdict = f"no verdict: {obstacle}"
        elif p_value < 0.05:
            verdict = f"{'better' if gain.mean > 0 else 'worse'} than {first}"
        else:
            verdict = f"cannot be told from {first}"
        rows.append([name, gain.mean, gain.mean - margin, gain.mean + margin, p_value, verdict])
    return Table(rows, columns=["model", "difference", "low", "high", "p", "verdict"])
