"""One pass over a split, from which every metric follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wdes_research.errors import unknown
from wdes_research.kernels.columns import measure
from wdes_research.problem.genes import random_genes
from wdes_research.problem.problem import Problem
from wdes_research.support.arrays import Array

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


def terms_of(name: str, ratios: Array, sizes: Array, totals: Array, distance: Array) -> Array:
    """A metric's terms by fold and class (`sd`: by fold), NaN where undefined."""
    if name == "sd":
        return np.abs(sizes - ratios * sizes.sum())
    whole, own = totals.sum(axis=0), totals.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        match name:
            case "lwd":
                return distance[:, : len(whole)]
            case "lwd_relative":
                return distance[:, : len(whole)] / (whole / sizes.sum())
            case "lwd_cumulative":
                return np.abs(np.cumsum(totals / own - whole / whole.sum(), axis=1))
            case "share_error":
                return np.abs(totals / own / (whole / whole.sum()) - 1)
            case "missing":
                return (totals == 0).astype(float)
            case "pld":
                gap = np.abs(totals / (own - totals) - whole / (whole.sum() - whole))
                return np.where(np.isfinite(gap), gap, np.nan)
    raise unknown("metric", name, LABELS)


@dataclass(frozen=True)
class Profile:
    """A split's tables by fold and column. Classes are the first columns, covariates the rest."""

    problem: Problem
    genes: Array
    sizes: Array
    distance: Array
    totals: Array
    present: Array

    @classmethod
    def of(cls, problem: Problem, genes: Array) -> "Profile":
        """Measure a split."""
        folds = problem.expand(genes)
        sizes = np.bincount(folds, minlength=problem.n_folds).astype(np.int64)
        distance, totals, present = measure(problem._columns, folds, sizes)
        classes = len(problem.classes)
        totals = np.ascontiguousarray(totals[:, :classes])
        return cls(problem, genes, sizes, distance, totals, present[:, :classes])

    @cached_property
    def allowance(self) -> Array:
        """By class, the folds that it is too rare to reach."""
        return np.maximum(0, self.problem.n_folds - self.problem._holders)

    def table(self, name: str) -> Array:
        """A metric's terms."""
        return terms_of(name, self.problem.ratios, self.sizes, self.totals, self.distance)

    def metric(self, name: str) -> float:
        """One metric, NaN where undefined."""
        table = self.table(name)
        if name == "missing":
            return int(table.sum() - self.allowance.sum())
        return float(table.sum(axis=1).mean() if name == "lwd_cumulative" else table.mean())

    def metrics(self) -> dict[str, float | None]:
        """Every metric, None where undefined."""
        values = {name: self.metric(name) for name in LABELS}
        return {name: None if np.isnan(value) else value for name, value in values.items()}

    def covariates(self) -> dict[str, float]:
        """Each covariate's mean distance from the whole; for a category, summed over values."""
        distance = self.distance[:, len(self.problem.classes) :].mean(axis=0)
        owners = self.problem._owners
        return {n: float(distance[owners == k].sum()) for k, n in enumerate(self.problem._balance)}

    def why_undefined(self) -> str | None:
        """The reason for the undefined metrics, if there are any."""
        names, classes = self.problem.fold_names, self.problem.classes
        held = np.count_nonzero(self.totals, axis=1)
        if (held == 0).any():
            return (
                "pld, lwd_cumulative and share_error are undefined: fold "
                f"{names[held.argmin()]} has no labelled pixel."
            )
        if len(classes) == 1:
            return f"pld is undefined: the dataset has one class, {classes[0]!r}."
        if (held == 1).any():
            fold = held.argmin()
            only = classes[self.totals[fold].argmax()]
            return f"pld is undefined: fold {names[fold]} holds only the class {only!r}."
        return None


def random_profiles(problem: Problem, count: int = RANDOM_SPLITS) -> list[Profile]:
    """The yardstick: the same few random splits of a problem, whatever the user's seed."""
    if (key := f"random {count}") not in problem._memo:
        rng = np.random.default_rng(0)
        splits = (random_genes(problem, rng) for _ in range(count))
        problem._memo[key] = [Profile.of(problem, genes) for genes in splits]
    return problem._memo[key]


def median_metrics(profiles: list[Profile]) -> dict[str, float | None]:
    """Each metric's median. An undefined value counts as worse than any other."""
    values = np.array([[profile.metric(name) for name in LABELS] for profile in profiles])
    medians = np.median(np.where(np.isnan(values), np.inf, values), axis=0).tolist()
    return {n: None if np.isinf(m) else m for n, m in zip(LABELS, medians, strict=True)}


def entropy(totals: Array) -> float:
    """The Shannon entropy of the class shares, in bits."""
    shares = totals[totals > 0] / totals.sum()
    return float(abs((shares * np.log2(shares)).sum()))
