"""One pass over a split, from which every metric follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._kernels.columns import measure
from wdes_research._utils.arrays import GENE, Array
from wdes_research.errors import unknown
from wdes_research.problem.genes import random_genes
from wdes_research.problem.space import Space

LABELS = {
    "sd": "SD (fold sizes)",
    "pld": "PLD (pixel odds)",
    "lwd": "LWD (pixels)",
    "lwd_cumulative": "LWD (cumulative shares)",
    "lwd_relative": "LWD (relative)",
    "share_error": "Share error",
    "missing": "Missing classes",
}
RANDOM_SPLITS = 21


def terms_of(
    name: str,
    ratios: Array,
    sizes: Array,
    totals: Array,
    distance: Array,
    overall: Array,
    images: int,
) -> Array:
    """A metric's terms by fold and class (`sd`: by fold), NaN where undefined.

    `whole` holds the dataset's pixels by class, and `images` its size. The tables may be stacked.
    """
    if name == "sd":
        gaps = np.abs(sizes - ratios * sizes.sum(axis=-1, keepdims=True))
        return np.where(gaps < 1e-9, 0.0, gaps)  # or rounding would show as 4.74e-15
    fold_pixels = totals.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        match name:
            case "lwd":
                return distance[..., : len(overall)]
            case "lwd_relative":
                return distance[..., : len(overall)] / (overall / images)
            case "lwd_cumulative":
                return np.abs(np.cumsum(totals / fold_pixels - overall / overall.sum(), axis=-1))
            case "share_error":
                return np.abs(totals / fold_pixels / (overall / overall.sum()) - 1)
            case "missing":
                return (totals == 0).astype(float)
            case "pld":
                gap = np.abs(totals / (fold_pixels - totals) - overall / (overall.sum() - overall))
                return np.where(np.isfinite(gap), gap, np.nan)
    raise unknown("metric", name, LABELS)


@dataclass(eq=False)
class Profile:
    """A split's tables by fold. `distance` has every block's columns; the others, the classes."""

    space: Space
    genes: Array
    sizes: Array
    distance: Array
    totals: Array
    present: Array

    @classmethod
    def of(cls, space: Space, genes: Array) -> "Profile":
        """Measure a split."""
        sizes, distance, totals, present = measure(
            space.columns, space.decode(genes), space.n_folds
        )
        classes = space.blocks["classes"]
        return cls(space, genes, sizes, distance, totals[:, classes], present[:, classes])

    @classmethod
    def of_samples(cls, space: Space, samples: list[Array]) -> "Profile":
        """Measure folds that may overlap or leave images out, each given by its images."""
        masks = (np.isin(np.arange(space.n_images), sample, invert=True) for sample in samples)
        tables = zip(
            *(measure(space.columns, outside.astype(GENE), 2) for outside in masks), strict=True
        )
        sizes, distance, totals, present = (np.array([t[0] for t in table]) for table in tables)
        classes = space.blocks["classes"]
        return cls(
            space, np.empty(0, GENE), sizes, distance, totals[:, classes], present[:, classes]
        )

    @cached_property
    def allowance(self) -> Array:
        """By class, the folds that it is too rare to reach."""
        return np.maximum(0, self.space.n_folds - self.space.holders)

    def table(self, name: str) -> Array:
        """A metric's terms."""
        if name == "lwd":
            return self.distance[..., self.space.blocks["classes"]]
        space, tables = self.space, (self.sizes, self.totals, self.distance)
        return terms_of(name, space.ratios, *tables, space.totals, space.n_images)

    def metric(self, name: str) -> float:
        """One metric, NaN where undefined."""
        value = self.summed(name)
        return int(value) if name == "missing" else float(value)

    def summed(self, name: str) -> Any:
        """A metric from its terms. Of stacked tables, it is one for each split."""
        table = self.table(name)
        if name == "missing":
            return np.maximum(table.sum(axis=-2) - self.allowance, 0).sum(axis=-1)
        if name == "lwd_cumulative":
            table = table.sum(axis=-1)
        return table.mean(axis=-1 if name in ("sd", "lwd_cumulative") else (-2, -1))

    def with_folds_of(self, other: "Profile", folds: Array) -> "Profile":
        """This split with some folds as another has them. Together those hold the same units."""
        by_class = folds[:, None]
        return Profile(
            self.space,
            np.where(folds[self.genes], other.genes, self.genes),
            np.where(folds, other.sizes, self.sizes),
            np.where(by_class, other.distance, self.distance),
            np.where(by_class, other.totals, self.totals),
            np.where(by_class, other.present, self.present),
        )

    def metrics(self) -> dict[str, float | None]:
        """Every metric, None where undefined."""
        values = {name: self.metric(name) for name in LABELS}
        return {name: None if np.isnan(value) else value for name, value in values.items()}

    def covariates(self) -> dict[str, float]:
        """Each covariate's mean distance from the whole; for a category, summed over values."""
        distance = self.distance[:, self.space.blocks["covariates"]].mean(axis=0)
        names, _, owners = self.space.covariates
        return {name: float(distance[owners == k].sum()) for k, name in enumerate(names)}

    def why_undefined(self) -> str | None:
        """The reason for the undefined metrics, if there are any."""
        names, classes = self.space.parts.names, self.space.data.classes
        held = np.count_nonzero(self.totals, axis=1)
        if (held == 0).any():
            return (
                f"The fold {names[held.argmin()]} has no labelled pixel, so pld, lwd_cumulative "
                "and share_error are undefined."
            )
        if len(classes) == 1:
            return f"pld is undefined: the dataset has one class, {classes[0]!r}."
        if (held == 1).any():
            fold = held.argmin()
            only = classes[self.totals[fold].argmax()]
            return f"The fold {names[fold]} holds only the class {only!r}, so pld is undefined."
        return None


def stacked_metrics(profiles: list[Profile]) -> Array:
    """By split, every metric of LABELS. It is far quicker than asking each."""
    tables = zip(*((p.sizes, p.distance, p.totals, p.present) for p in profiles), strict=True)
    stack = Profile(profiles[0].space, np.empty(0, GENE), *map(np.array, tables))
    return np.column_stack([stack.summed(name) for name in LABELS])


def random_profiles(space: Space, count: int = RANDOM_SPLITS) -> list[Profile]:
    """The yardstick: the same few random splits of a space, whatever the user's seed."""

    def draw() -> list[Profile]:
        rng = np.random.default_rng(0)
        return [Profile.of(space, random_genes(space, rng)) for _ in range(count)]

    return space.memo(("random", count), draw)


def median_metrics(profiles: list[Profile]) -> dict[str, float | None]:
    """Each metric's median. An undefined value counts as worse than any other."""
    values = stacked_metrics(profiles)
    medians = np.median(np.where(np.isnan(values), np.inf, values), axis=0).tolist()
    return {n: None if np.isinf(m) else m for n, m in zip(LABELS, medians, strict=True)}


def entropy(totals: Array) -> float:
    """The Shannon entropy of the class shares, in bits."""
    shares = totals[totals > 0] / totals.sum()
    return float(abs((shares * np.log2(shares)).sum()))
