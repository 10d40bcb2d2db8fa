"""One pass over a split, from which every metric follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wdes_research._kernels.columns import Columns, Gauge, parts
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

    `overall` holds the dataset's pixels by class, and `images` its size. The tables may be stacked.
    """
    if name == "sd":
        gaps = np.abs(sizes - ratios * sizes.sum(axis=-1, keepdims=True))
        return np.where(gaps < 1e-9, 0.0, gaps)  # or rounding would show as 4.74e-15
    fold_pixels = totals.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        match name:
            case "lwd":
                return distance
            case "lwd_relative":
                return distance / (overall / images)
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


def _sample_tables(columns: Columns, samples: list[Array]) -> Array:
    """A table whose rows are of folds that may overlap. Each is measured against all the rest."""
    images = np.arange(columns.images)
    outside = np.array([np.isin(images, sample, invert=True) for sample in samples])
    return Gauge(columns, images, 2)(outside)[:, 0]


@dataclass(eq=False)
class Profile:
    """A split's measurements by fold and class. Those of several splits may be stacked."""

    space: Space
    genes: Array
    sizes: Array
    distance: Array
    totals: Array
    present: Array
    samples: list[Array] | None = None  # each fold's images, where no genes can say that

    @classmethod
    def of(cls, space: Space, genes: Array) -> "Profile":
        """Measure a split, or a matrix of them."""
        return cls.of_tables(space, genes, Gauge(space.columns, space.units, space.n_folds)(genes))

    @classmethod
    def of_tables(cls, space: Space, genes: Array, tables: Array) -> "Profile":
        """The profile of what a `Gauge` has measured."""
        return cls(space, genes, *parts(tables))

    @classmethod
    def of_samples(cls, space: Space, samples: list[Array]) -> "Profile":
        """Measure folds that may overlap or leave images out, each given by its images."""
        tables = _sample_tables(space.columns, samples)
        return cls(space, np.empty(0, GENE), *parts(tables), samples)

    def each(self) -> Iterator["Profile"]:
        """The single splits of a stack."""
        for split in zip(
            self.genes, self.sizes, self.distance, self.totals, self.present, strict=True
        ):
            yield Profile(self.space, *split)

    def distance_on(self, columns: Columns) -> Array:
        """By fold and column, the Wasserstein distance from the whole on other numbers."""
        if self.samples is not None:
            return parts(_sample_tables(columns, self.samples))[1]
        return parts(Gauge(columns, self.space.units, self.space.n_folds)(self.genes))[1]

    @cached_property
    def allowance(self) -> Array:
        """By class, the folds that it is too rare to reach."""
        return np.maximum(0, self.space.n_folds - self.space.holders)

    def table(self, name: str) -> Array:
        """A metric's terms."""
        if name == "lwd":
            return self.distance
        space = self.space
        tables = (self.sizes, self.totals, self.distance)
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

    def metrics(self) -> dict[str, float | None]:
        """Every metric, None where undefined."""
        values = {name: self.metric(name) for name in LABELS}
        return {name: None if np.isnan(value) else value for name, value in values.items()}

    def covariates(self) -> dict[str, float]:
        """Each covariate's mean distance from the whole; for a category, summed over values."""
        names, _, owners = self.space.covariates
        if not names:
            return {}
        distance = self.distance_on(self.space.covariate_columns).mean(axis=0)
        return {name: float(distance[owners == k].sum()) for k, name in enumerate(names)}

    def why_undefined(self) -> str | None:
        """The reason for the undefined metrics, if there are any."""
        names = self.space.parts.names
        classes = self.space.data.classes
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
    sizes, distance, totals, present = map(np.array, tables)
    stack = Profile(profiles[0].space, np.empty(0, GENE), sizes, distance, totals, present)
    return np.column_stack([stack.summed(name) for name in LABELS])


def random_profiles(space: Space, count: int = RANDOM_SPLITS) -> list[Profile]:
    """The baseline: the same few random splits of a space, whatever the user's seed."""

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
