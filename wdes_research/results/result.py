"""`Result`: a split, with how it was found and how good it is."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research.data.dataset import Dataset
from wdes_research.data.exact import write_table
from wdes_research.errors import WdesError, number, refuse_unknown, unknown
from wdes_research.problem.genes import align
from wdes_research.problem.parts import Parts, named_numbers
from wdes_research.results import wording
from wdes_research.results.scorecard import Scorecard, Scored
from wdes_research.results.table import Table, figure
from wdes_research.support.arrays import Array
from wdes_research.support.files import PathLike, write_record

KIND, FORMAT_VERSION = "wdes-result", 1
STOPS = {
    "interrupted": "The search was interrupted; this is the best split found until then.",
    "time_limit": "The time limit ended the search, so the seed alone does not reproduce it.",
}


class Point(NamedTuple):
    """One split: a fold number an image, its objectives, and its scorecard."""

    folds: Array
    values: list[float]
    card: Scorecard


def plain(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """A table's columns as JSON holds them."""
    return {str(n): [None if pd.isna(v) else v for v in c.tolist()] for n, c in frame.items()}


@dataclass(repr=False, eq=False)
class Result(Scored, wording.Summarised):
    """What `split` returns."""

    method: str
    objectives: list[str]
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    history: pd.DataFrame
    seconds: float
    stopped: str
    proof: dict[str, Any] | None
    warnings: list[str]
    data: Dataset | None
    _index: pd.Index
    _point: Point
    _front: list[Point]
    # The objectives of the baselines and the bound; worked out only if a plot or file needs them.
    _references: Callable[[], dict[str, list[float]]]
    _later: list["Result"] = field(default_factory=list)

    @property
    def _card(self) -> Scorecard:  # type: ignore[override]
        return self._point.card

    @property
    def fitness(self) -> str:
        """The name of what was minimised."""
        return " & ".join(self.objectives)

    @property
    def assignment(self) -> pd.Series:
        """Each image's fold, by id, in the order of the caller's data."""
        names = self._fold_index.to_numpy()
        return pd.Series(names[self._point.folds], index=self._index, name="fold")

    def indices(self, fold: int | str) -> Array:
        """The positions, in the caller's data, of one fold's or part's images."""
        names = [str(name) for name in self._card.fold_names]
        if str(fold) not in names:
            raise unknown("fold", fold, names)
        return np.flatnonzero(self._point.folds == names.index(str(fold)))

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """(train, held-out) positions: for each fold, or for each held-out named part.

        Beside folds, a `test` part is in no pair: get it with `indices("test")`.
        """
        parts = Parts(tuple(self._card.fold_names), tuple(self._card.ratios))
        return ((train, held) for _, train, held in parts.rounds(self._point.folds))

    @property
    def front(self) -> Table:
        """The Pareto front: a row a point, a column an objective."""
        if not self._front:
            raise WdesError(f"The method {self.method!r} has no front. Use method='nsga2'.")
        return Table([point.values for point in self._front], columns=self.objectives)

    def _row(self, choice: Any, weights: Any) -> int:
        front = self.front
        scaled = (front - front.min()) / (front.max() - front.min()).replace(0, 1)
        if isinstance(choice, Mapping) or (isinstance(choice, str) and "=" in choice):
            choice, weights = "knee", choice
        if weights is not None and choice == "knee":
            given = named_numbers("weights", weights)
            refuse_unknown("objective", given, front.columns)
            vector = [number(f"The weight of {n}", given.get(n, 0), 0) for n in front.columns]
            if not any(vector):
                raise WdesError("Give at least one objective a weight above 0.")
            return int(np.argmin(scaled.to_numpy() @ vector))
        if choice == "knee":
            return int(np.argmin(scaled.sum(axis=1)))
        if weights is None and str(choice).isdigit() and int(choice) < len(front):
            return int(choice)
        raise WdesError(
            f"Pick a row from 0 to {len(front) - 1}, 'knee' or weights, not {choice!r}."
        )

    def pick(self, choice: Any = "knee", *, weights: Any = None) -> "Result":
        """The result at a row of the front, at its knee, or where a weighted sum is least.

        Each objective is first scaled to run from 0 to 1 over the front.
        """
        if self._later:
            raise WdesError("Another point would not go with the other repeats. Pick from one run.")
        row = self._row(choice, weights)
        return replace(self, _point=self._front[row])

    @property
    def repeats(self) -> list["Result"]:
        """Every repeat of a repeated split, starting with this one."""
        return [replace(self, _later=[]), *self._later]

    @property
    def overlap(self) -> Table:
        """For each two repeats, the share of images that stay together, at the best match of folds.

        A `test` part, which every repeat shares, is left out.
        """
        kept = np.ones(len(self._index), bool)
        if isinstance(self._card.fold_names[0], int):
            kept = (self.assignment != "test").to_numpy()
        splits = [repeat._point.folds[kept] for repeat in self.repeats]
        kinds = np.zeros(splits[0].max() + 1)
        return Table([[np.mean(a == align(a, b, kinds)) for b in splits] for a in splits])

    def _search_lines(self) -> list[str]:
        lines = [
            f"Method {self.method}, fitness {self.fitness}, seed {self.seed}, {self.seconds:.1f} s."
        ]
        lines += [STOPS[self.stopped]] if self.stopped in STOPS else []
        if self.proof:
            value, bound = figure(self.proof["value"]), figure(self.proof["bound"])
            gap = f"it scores {value}, the optimum at least {bound} (gap {self.proof['gap']:.1%})"
            standing = "proven optimal" if self.proof["optimal"] else f"not proven optimal: {gap}"
            lines.append(
                f"The solver minimised {self.proof['minimised']}. The split is {standing}."
            )
        if self._front:
            row = [point.values for point in self._front].index(self._point.values)
            lines.append(f"This is point {row} of a Pareto front of {len(self._front)}.")
        if tolerance := self.settings.get("size_tolerance"):
            lines.append(f"Fold sizes may be off by {100 * tolerance:g}% of the dataset.")
        if self._later:
            pairs = self.overlap.to_numpy()[np.triu_indices(len(self._later) + 1, 1)]
            lines.append(
                f"This is the first of {len(self._later) + 1} repeats. Two repeats keep "
                f"{pairs.mean():.0%} of the images together on average, {pairs.max():.0%} at most."
            )
        return lines

    def _blocks(self) -> list[Any]:
        card = self._card
        return [
            [wording.dataset_line(card), *self._search_lines(), wording.sizes_line(card)],
            wording.metrics_table(card),
            [wording.bound_line(card), *wording.coverage_lines(card)],
        ]

    def _how(self) -> dict[str, Any]:
        names = ("method", "objectives", "seed", "settings", "versions", "seconds", "stopped")
        return {name: getattr(self, name) for name in (*names, "proof", "warnings")}

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values: what `--json` prints."""
        summary = {**self._overview(), "fitness": self.fitness, **self._how()}
        if self._front:
            summary["front"] = self.front.to_dict("records")
        if self._later:
            summary["repeats"] = [repeat.metrics for repeat in self.repeats]
            summary["overlap"] = self.overlap.to_numpy().tolist()
        return summary

    def _record(self) -> dict[str, Any]:
        return {
            **self._how(),
            "ids": self._index.tolist(),
            "folds": self.assignment.tolist(),
            "values": self._point.values,
            "scorecard": self._card.record(),
            "history": plain(self.history),
            "references": self._references(),
            "front": [
                {"folds": p.folds.tolist(), "values": p.values, "scorecard": p.card.record()}
                for p in self._front
            ],
            "repeats": [repeat._record() for repeat in self._later],
        }

    def save(self, path: PathLike) -> None:
        """Write the split (`.csv`, `.tsv`, `.parquet`), or the whole result (`.json`).

        Further repeats of `split.csv` go to `split_2.csv` and so on.
        """
        if Path(path).suffix.lower() == ".json":
            write_record(path, KIND, FORMAT_VERSION, self._record())
            return
        for repeat, target in zip(self.repeats, repeat_paths(path, len(self.repeats)), strict=True):
            write_table(target, repeat.assignment.astype(str).reset_index().astype({"id": str}))


def repeat_paths(path: PathLike, repeats: int) -> list[Path]:
    """The files that a split with so many repeats is saved in."""
    path = Path(path)
    later = range(2, 0 if path.suffix.lower() == ".json" else repeats + 1)
    return [path, *(path.with_stem(f"{path.stem}_{n}") for n in later)]
