"""The measurements of one split. They can be shown and stored without its dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research.fitness.objective import Objective
from wdes_research.problem.bound import lower_bounds
from wdes_research.problem.coverage import short_classes
from wdes_research.problem.limits import FREE
from wdes_research.problem.profile import Profile, entropy, median_metrics, terms_of
from wdes_research.results.table import Table

SHORT_COLUMNS = ["class", "images", "groups", "absent_from", "too_rare"]


@dataclass(frozen=True)
class Scorecard:
    """The measurements of one split, as plain values."""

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
    whole: list[float]  # the dataset's pixels by class; audited folds may overlap
    images: int

    @classmethod
    def of(
        cls, profile: Profile, randoms: list[Profile], extra: Sequence[Objective] = ()
    ) -> "Scorecard":
        """Score a split and some random ones, on the built-in metrics and the `extra` ones."""
        space = profile.space
        data = space.data
        # All points of a front are compared with the same random splits, so the medians are cached.
        medians = space.memo(("medians", id(randoms)), lambda: _medians(randoms))
        return cls(
            dataset=data.name,
            notes=list(data.notes),
            hash=data.hash,
            fold_names=list(space.parts.names),
            classes=list(data.classes),
            ratios=space.ratios.tolist(),
            sizes=profile.sizes.tolist(),
            groups=None if space.groups is None else space.n_units,
            pinned=int(space.unit_sizes[space.pinned != FREE].sum()),
            totals=profile.totals.tolist(),
            distance=profile.table("lwd").tolist(),
            metrics=profile.metrics() | {goal.name: goal.reported(profile) for goal in extra},
            random=medians.by_metric | {goal.name: _median(goal, randoms) for goal in extra},
            bounds=space.memo(
                ("bounds", profile.sizes.tobytes()), lambda: lower_bounds(space, profile.sizes)
            ),
            covariates={
                name: {"distance": value, "random": medians.by_covariate[name]}
                for name, value in profile.covariates().items()
            },
            short=short_classes(profile),
            whole=space.totals.tolist(),
            images=space.n_images,
        )


class _Medians(NamedTuple):
    # The cache's key is the id of this list. Holding the list keeps that id from being reused.
    randoms: list[Profile]
    by_metric: dict[str, Any]
    by_covariate: dict[str, float]


def _medians(randoms: list[Profile]) -> _Medians:
    distances = [profile.covariates() for profile in randoms]
    by_covariate = {
        name: float(np.median([row[name] for row in distances])) for name in distances[0]
    }
    return _Medians(randoms, median_metrics(randoms), by_covariate)


def _median(goal: Objective, randoms: list[Profile]) -> float:
    return float(np.median([goal.value(profile) for profile in randoms]))


class Scored:
    """The measurements that a result and an audit both offer."""

    scorecard: Scorecard

    @property
    def metrics(self) -> dict[str, float | None]:
        """Every metric by name; None where it is undefined."""
        return dict(self.scorecard.metrics)

    @property
    def random_metrics(self) -> dict[str, float | None]:
        """Each metric's median over random splits under the same constraints."""
        return dict(self.scorecard.random)

    @property
    def bounds(self) -> dict[str, float]:
        """Floors under `lwd` and `lwd_relative` for any split with these fold sizes."""
        return dict(self.scorecard.bounds)

    @property
    def entropy(self) -> float:
        """The entropy of the dataset's class shares, in bits."""
        return entropy(np.array(self.scorecard.whole))

    @property
    def sizes(self) -> pd.Series:
        """Images in each fold."""
        return pd.Series(self.scorecard.sizes, index=self._fold_index, name="images")

    @property
    def shares(self) -> Table:
        """Each class's share of the pixels, by fold."""
        totals = Table(
            self.scorecard.totals, index=self._fold_index, columns=self.scorecard.classes
        )
        return Table(totals.div(totals.sum(axis=1), axis=0))

    @property
    def short_classes(self) -> Table:
        """The classes that some fold lacks: where, and how many images and groups hold them."""
        return Table(self.scorecard.short, columns=SHORT_COLUMNS)

    @property
    def _fold_index(self) -> pd.Index:
        return pd.Index(self.scorecard.fold_names, name="fold")

    def breakdown(self, metric: str = "lwd") -> Table:
        """Give a metric's terms.

        Parameters
        ----------
        metric : str, default "lwd"
            A built-in metric.

        Returns
        -------
        DataFrame
            By fold and class, or for `sd` by fold. An undefined term is NaN.
        """
        card = self.scorecard
        terms = terms_of(
            metric,
            np.array(card.ratios),
            np.array(card.sizes),
            np.array(card.totals),
            np.array(card.distance),
            np.array(card.whole),
            card.images,
        )
        columns = ["sd"] if metric == "sd" else card.classes
        return Table(terms, index=self._fold_index, columns=columns)

    def _overview(self) -> dict[str, Any]:
        card = self.scorecard
        return {
            "dataset": card.dataset,
            "notes": card.notes,
            "hash": card.hash,
            "images": card.images,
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
