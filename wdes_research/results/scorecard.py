"""The measurements of one split, which stand without its dataset."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from wdes_research.metrics.bound import lower_bounds
from wdes_research.metrics.coverage import short_classes
from wdes_research.metrics.profile import Profile, entropy, median_metrics, terms_of
from wdes_research.problem.pins import FREE
from wdes_research.results.table import Table
from wdes_research.support.arrays import Array

SHORT_COLUMNS = ["class", "images", "groups", "absent_from", "too_rare"]


@dataclass(frozen=True)
class Scorecard:
    """Plain values only, so that it is stored as it is."""

    dataset: str
    notes: list[str]
    hash: str
    fold_names: list[int | str]
    classes: list[str]
    ratios: list[float]
    sizes: list[int]
    groups: int | None
    pinned: int
    totals: list[list[float]]
    distance: list[list[float]]
    metrics: dict[str, float | None]
    random: dict[str, float | None]
    bounds: dict[str, float]
    covariates: dict[str, dict[str, float]]
    short: list[dict[str, Any]]

    @classmethod
    def of(cls, profile: Profile, randoms: list[Profile]) -> "Scorecard":
        """Score a split beside some random ones."""
        problem = profile.problem
        key = f"bounds {profile.sizes.tolist()}"
        if key not in problem._memo:
            problem._memo[key] = lower_bounds(problem, profile.sizes)
        typical = pd.DataFrame([other.covariates() for other in randoms]).median()
        return cls(
            dataset=problem.data.name,
            notes=list(problem.data.notes),
            hash=problem.data.hash,
            fold_names=list(problem.fold_names),
            classes=list(problem.classes),
            ratios=problem.ratios.tolist(),
            sizes=profile.sizes.tolist(),
            groups=None if problem.groups is None else problem.n_units,
            pinned=int(problem._unit_sizes[problem.pinned != FREE].sum()),
            totals=profile.totals.tolist(),
            distance=profile.table("lwd").tolist(),
            metrics=profile.metrics(),
            random=median_metrics(randoms),
            bounds=problem._memo[key],
            covariates={
                name: {"distance": value, "random": float(typical[name])}
                for name, value in profile.covariates().items()
            },
            short=short_classes(profile),
        )

    def record(self) -> dict[str, Any]:
        """The fields by name."""
        return asdict(self)


class Scored:
    """What a result and an audit both tell about their split."""

    _card: Scorecard

    @property
    def metrics(self) -> dict[str, float | None]:
        """Every metric by name; None where it is undefined."""
        return dict(self._card.metrics)

    @property
    def random_metrics(self) -> dict[str, float | None]:
        """Each metric's median over random splits under the same constraints."""
        return dict(self._card.random)

    @property
    def bounds(self) -> dict[str, float]:
        """Floors under `lwd` and `lwd_relative` for any split with these fold sizes."""
        return dict(self._card.bounds)

    @property
    def entropy(self) -> float:
        """The entropy of the dataset's class shares, in bits."""
        return entropy(np.sum(self._card.totals, axis=0))

    @property
    def sizes(self) -> pd.Series:
        """Images in each fold."""
        return pd.Series(self._card.sizes, index=self._fold_index, name="images")

    @property
    def shares(self) -> Table:
        """Each class's share of the pixels, by fold."""
        totals = Table(self._card.totals, index=self._fold_index, columns=self._card.classes)
        return Table(totals.div(totals.sum(axis=1), axis=0))

    @property
    def short_classes(self) -> Table:
        """The classes that some fold lacks: where, and how many images and groups hold them."""
        return Table(self._card.short, columns=SHORT_COLUMNS)

    @property
    def _fold_index(self) -> pd.Index:
        return pd.Index(self._card.fold_names, name="fold")

    def breakdown(self, metric: str = "lwd") -> Table:
        """A metric's terms by fold and class (`sd`: by fold); NaN where undefined."""
        card = self._card
        arrays: list[Array] = [
            np.array(v) for v in (card.ratios, card.sizes, card.totals, card.distance)
        ]
        columns = ["sd"] if metric == "sd" else card.classes
        return Table(terms_of(metric, *arrays), index=self._fold_index, columns=columns)

    def _overview(self) -> dict[str, Any]:
        card = self._card
        return {
            "dataset": card.dataset,
            "notes": card.notes,
            "hash": card.hash,
            "images": sum(card.sizes),
            "classes": card.classes,
            "groups": card.groups,
            "entropy": self.entropy,
            "sizes": dict(zip(map(str, card.fold_names), card.sizes, strict=True)),
            "metrics": card.metrics,
            "random_metrics": card.random,
            "bounds": card.bounds,
            "covariates": card.covariates,
            "short_classes": card.short,
        }
