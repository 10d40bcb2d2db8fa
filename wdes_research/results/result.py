"""`Result`: a split, with how it was found and how good it is."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wdes_research._utils.arrays import Array
from wdes_research._utils.files import PathLike, together, write_record
from wdes_research._utils.inputs import Guard
from wdes_research.data.dataset import Dataset
from wdes_research.data.splits.parts import TEST, named_numbers
from wdes_research.data.splits.reader import is_written_by_us
from wdes_research.data.splits.rounds import Partition
from wdes_research.data.splits.stored import write_partition
from wdes_research.data.splits.writer import write_split
from wdes_research.errors import WdesError, listing, number, refuse_unknown, unknown, warn
from wdes_research.fitness.objective import Objective
from wdes_research.problem.genes import align
from wdes_research.problem.profile import LABELS, Profile, random_profiles
from wdes_research.request.problem import Problem
from wdes_research.results import records, summary, wording
from wdes_research.results.scorecard import Scorecard, Scored
from wdes_research.results.table import Table, format_number
from wdes_research.search.scorer import Scorer

References = dict[str, list[float]]
NO_CONFLICT = "The objectives do not conflict here: one split is the best found by all of them."
STOPS = {
    "interrupted": "The search was interrupted; this is the best split found until then.",
    "time_limit": "The time limit ended the search, so the seed alone does not reproduce it.",
}


class Solution(NamedTuple):
    """One split, with its objectives and its scorecard."""

    partition: Partition
    values: list[float]
    scorecard: Scorecard
    violations: Mapping[str, float] = {}  # by constraint
    terms: Mapping[str, Any] = {}  # for each fitness that is no built-in metric, a row per fold


class Result(Scored, wording.Summarised):
    """A split, how it was found and how good it is. `split` and `load_result` return one.

    Attributes
    ----------
    leakage : str
        Whether it leaks, and what was looked at, in a sentence.
    method : str
        The method's name.
    objectives : list of str
        What was minimised.
    seed : int
        The seed that repeats it.
    settings : dict
        The options that it was made with.
    history : DataFrame
        A row for each generation.
    trace : DataFrame or None
        A row for each split that was the best when it was found, with its cost and its metrics.
    seconds : float
        The time of the search.
    stopped : str
        What ended the search.
    proof : dict or None
        The exact solver's bound and gap.
    warnings : list of str
        What was doubtful.
    data : Dataset or None
        The counts.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> result = wdes.split(data, folds=4, method="random", seed=0)
    >>> [(len(train), len(held)) for train, held in result.splits()][0]
    (30, 10)
    """

    leakage: str
    method: str
    objectives: list[str]
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    history: pd.DataFrame
    trace: pd.DataFrame | None
    seconds: float
    stopped: str
    proof: dict[str, Any] | None
    warnings: list[str]
    data: Dataset | None

    def __init__(
        self,
        search: Mapping[str, Any],
        history: pd.DataFrame,
        data: Dataset | None,
        index: pd.Index,
        solution: Solution | None,
        front: Sequence[Solution],
        references: Callable[[], References],
    ) -> None:
        """`search` holds the facts of the search, under their stored keys.

        Without a `solution`, the result is the knee of the `front`.
        """
        self.method = search["method"]
        self.objectives = search["objectives"]
        self.seed = search["seed"]
        self.settings = search["settings"]
        self.versions = search["versions"]
        self.seconds = search["seconds"]
        self.stopped = search["stopped"]
        self.proof = search["proof"]
        self.warnings = list(search["warnings"])
        self.history = history
        self.data = data
        self.trace = search.get("trace")
        self.leakage = search.get("leakage", "No check for leakage is recorded with this split.")
        self._index = index
        self._front = list(front)
        self._references = references
        self._solution = solution or self._front[self._row_of_front("knee", None)]
        self._later_repeats: list[Result] = []

    def _copy_with(self, **members: Any) -> "Result":
        other = copy.copy(self)
        vars(other).update(members)
        return other

    def with_repeats(self, later: Sequence["Result"]) -> "Result":
        """Make this the first of a repeated split.

        Parameters
        ----------
        later : list of Result
            The other repeats.

        Returns
        -------
        Result
            A copy that has them.
        """
        return self._copy_with(_later_repeats=list(later))

    @property
    def scorecard(self) -> Scorecard:  # type: ignore[override]
        """Every measurement of the split, as plain values."""
        return self._solution.scorecard

    @property
    def partition(self) -> Partition:
        """The parts with their roles, each image's part number, and the rounds."""
        return self._solution.partition

    @property
    def values(self) -> list[float]:
        """The split's value on each of the `objectives`."""
        return list(self._solution.values)

    @property
    def violations(self) -> dict[str, float]:
        """Each constraint's violation, by name. It is 0 where the constraint is met."""
        return dict(self._solution.violations)

    @property
    def terms(self) -> dict[str, Any]:
        """By fitness, the terms that `breakdown` shows beside the metrics', as plain values."""
        return dict(self._solution.terms)

    @property
    def unmet(self) -> str | None:
        """A sentence on the constraints that the split breaks, or None if it breaks none."""
        broken = [
            f"{name} by {format_number(amount)}"
            for name, amount in self.violations.items()
            if amount
        ]
        if not broken:
            return None
        return (
            f"No split was found that meets the constraints. This one violates {listing(broken)}. "
            "Check that they can be met at all. Then raise the effort, or use the default method."
        )

    def breakdown(self, metric: str = "lwd") -> Table:
        """Give the terms of a metric, or of a fitness that was minimised or asked for.

        Parameters
        ----------
        metric : str, default "lwd"
            The name of either.

        Returns
        -------
        DataFrame
            A row for each fold, and a column for each class or feature if the terms have those. An
            undefined term is NaN.
        """
        name = str(getattr(metric, "__name__", metric))
        if name in LABELS:
            return super().breakdown(name)
        if name not in self._solution.terms:
            known = listing([*LABELS, *self._solution.terms], 20)
            raise WdesError(
                f"This result has no terms of {name!r}, but of {known}. A fitness has them if it "
                "returns its terms, and if it was minimised or listed in metrics."
            )
        terms = np.array(self._solution.terms[name], float)
        if terms.ndim == 1:
            return Table({name: terms}, index=self._fold_index)
        classes = self.scorecard.classes
        columns = classes if terms.shape[1] == len(classes) else None
        return Table(terms, index=self._fold_index, columns=columns)

    @cached_property
    def references(self) -> References:
        """The objectives of random splits and of IPS, and their lower bound where it is known."""
        return self._references()

    @property
    def fitness(self) -> str:
        """The name of what was minimised."""
        return " & ".join(self.objectives)

    @property
    def assignment(self) -> pd.Series:
        """Each image's fold, by id, in the order of the caller's data."""
        names = self._fold_index.to_numpy()
        return pd.Series(names[self.partition.folds], index=self._index, name="fold")

    def indices(self, fold: int | str) -> Array:
        """Find one part's images.

        Parameters
        ----------
        fold : int or str
            The name of a fold or part.

        Returns
        -------
        array
            Their positions in the caller's data.
        """
        return self.partition.members(self._fold_number(fold))

    def _fold_number(self, fold: int | str) -> int:
        names = [str(name) for name in self.scorecard.fold_names]
        if str(fold) not in names:
            raise unknown("fold", fold, names)
        return names.index(str(fold))

    def splits(self) -> Iterator[tuple[Array, Array]]:
        """Go through the folds, or the held-out named parts.

        Training sets leave the buffer out. Beside folds, a `test` part is in no pair.

        Yields
        ------
        (array, array)
            The training and held-out positions.
        """
        return ((train, held) for _, train, held in self.partition.rounds())

    def inner(self, fold: int | str) -> list[tuple[Array, Array]]:
        """Give the inner rounds of an outer fold.

        Parameters
        ----------
        fold : int or str
            The name of a fold or part.

        Returns
        -------
        list of (array, array)
            The training and held-out positions of each.
        """
        inner = self.partition.inner.get(self._fold_number(fold))
        if inner is None:
            raise WdesError(
                f"The part {fold!r} has no inner folds. Split with folds=K and inner=N."
            )
        return [(train, held) for _, train, held in inner.rounds()]

    def with_inner(self, inner: Mapping[int, Partition]) -> "Result":
        """Add inner folds.

        Parameters
        ----------
        inner : dict
            A partition by the number of its outer fold.

        Returns
        -------
        Result
            A copy that has them.
        """
        partition = replace(self.partition, inner=inner)
        return self._copy_with(_solution=self._solution._replace(partition=partition))

    @property
    def front(self) -> Table:
        """The Pareto front: a row per point, a column per objective."""
        if not self._front:
            raise WdesError(f"The method {self.method!r} has no front. Use method='nsga2'.")
        return Table([point.values for point in self._front], columns=self.objectives)

    def _row_of_front(self, choice: Any, weights: Any) -> int:
        front = self.front
        scaled = (front - front.min()) / (front.max() - front.min()).replace(0, 1)
        if isinstance(choice, Mapping) or (isinstance(choice, str) and "=" in choice):
            weights = choice
            choice = "knee"
        if weights is not None and choice == "knee":
            given = named_numbers("weights", weights)
            refuse_unknown("objective", given, front.columns)
            vector = [
                number(f"The weight of {name}", given.get(name, 0), 0) for name in front.columns
            ]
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
        """Choose a point of the Pareto front. Each objective is first scaled from 0 to 1.

        Parameters
        ----------
        choice : int or "knee", default "knee"
            A row of `front`, or the point with the least sum.
        weights : dict, optional
            Weights by objective, to take the least weighted sum.

        Returns
        -------
        Result
            The result at that point.
        """
        if self._later_repeats:
            raise WdesError("Another point would not go with the other repeats. Pick from one run.")
        if self.partition.inner:
            raise WdesError("Another point needs other inner folds. Pass pick= to split instead.")
        row = self._row_of_front(choice, weights)
        return self._copy_with(_solution=self._front[row])

    def explore(self) -> Any:
        """Step along the Pareto front, and see each split's shares beside it.

        In a notebook this needs the `notebooks` extra.

        Returns
        -------
        widget or array of Axes
            In a notebook, a slider with its picture. Elsewhere, that picture for this point.
        """
        from wdes_research.plot.explorer import explore

        return explore(self)

    @property
    def repeats(self) -> list["Result"]:
        """Every repeat of a repeated split, starting with this one."""
        return [self.with_repeats([]), *self._later_repeats]

    @property
    def overlap(self) -> Table:
        """For each pair of repeats, the share of images in the same fold, once folds are matched.

        A `test` part, which every repeat shares, is left out.
        """
        parts = self.partition.parts
        shared = [k for k, role in enumerate(parts.roles) if role == TEST and parts.folds]
        kept = ~np.isin(self.partition.folds, shared)
        splits = [repeat.partition.folds[kept] for repeat in self.repeats]
        kinds = np.zeros(splits[0].max() + 1)  # all alike, so any fold may be matched to any other
        return Table(
            [[np.mean(one == align(one, other, kinds)) for other in splits] for one in splits]
        )

    @property
    def remarks(self) -> list[str]:
        """How the split was found, in sentences."""
        lines = [
            f"Method {self.method}, fitness {self.fitness}, seed {self.seed}, {self.seconds:.1f} s."
        ]
        if self.stopped in STOPS:
            lines.append(STOPS[self.stopped])
        if self.proof:
            lines.append(_proof_line(self.proof))
        if len(self._front) == 1:
            lines.append(NO_CONFLICT)
        elif self._front:
            row = [point.values for point in self._front].index(self.values)
            lines.append(f"This is point {row} of a Pareto front of {len(self._front)}.")
        if tolerance := self.settings.get("size_tolerance"):
            lines.append(f"Sizes may be off by {100 * tolerance:.2g}% of the dataset.")
        lines += wording.rounds_lines(self.partition, self.settings)
        if self._later_repeats:
            pairs = self.overlap.to_numpy()[np.triu_indices(len(self._later_repeats) + 1, 1)]
            lines.append(
                f"This is the first of {len(self._later_repeats) + 1} repeats. Two repeats keep "
                f"{pairs.mean():.0%} of the images together on average, {pairs.max():.0%} at most."
            )
        return lines

    def _blocks(self) -> list[Any]:
        return [[*filter(None, [self.unmet]), *summary.result_lines(self)]]

    def details(self) -> str:
        """The long form of the summary, with every metric and note: what `--verbose` prints."""
        card = self.scorecard
        blocks = [
            [*filter(None, [self.unmet]), self.leakage, wording.balance_line(card)],
            [
                wording.dataset_line(card),
                *wording.labels_lines(card),
                *wording.pins_lines(card, self.settings),
                *self.remarks,
                *summary.fitness_lines(self),
                wording.sizes_line(card),
            ],
            wording.metrics_table(card),
            [wording.bound_line(card), *wording.coverage_lines(card)],
        ]
        return wording.as_text(blocks)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values: what `--json` prints."""
        summary = {**self._overview(), "fitness": self.fitness, **_facts_of_search(self)}
        summary["values"] = self.values
        summary["violations"] = self.violations
        if self.partition.buffer:
            summary["training_kept"] = self.partition.kept()
        if self._front:
            summary["front"] = self.front.to_dict("records")
        if self._later_repeats:
            summary["repeats"] = [repeat.metrics for repeat in self.repeats]
            summary["overlap"] = self.overlap.to_numpy().tolist()
        return summary

    def save(self, path: PathLike) -> None:
        """Write the split, or the whole result.

        Repeats of `split.csv` go to `split_2.csv` and so on.

        Parameters
        ----------
        path : path
            A `.csv`, `.tsv`, `.parquet` or `.xlsx` file for the split, or `.json` for all.
        """
        targets = repeat_paths(path, len(self.repeats))
        guard = Guard(self.data.origin.inputs if self.data is not None else ())
        for target in targets:
            guard.check(target)
        if Path(path).suffix.lower() == ".json":
            write_record(path, records.KIND, records.FORMAT_VERSION, record_of(self))
            return
        check_repeat_paths(path, len(targets))
        with together():
            for repeat, target in zip(self.repeats, targets, strict=True):
                write_split(target, list(map(str, self._index)), repeat.partition)
        _warn_of_leftovers(Path(path), len(targets))


def _proof_line(proof: Mapping[str, Any]) -> str:
    value = format_number(proof["value"])
    bound = format_number(proof["bound"])
    gap = f"it scores {value}, the optimum at least {bound} (gap {proof['gap']:.1%})"
    standing = "proven optimal" if proof["optimal"] else f"not proven optimal: {gap}"
    return f"The solver minimised {proof['minimised']}. The split is {standing}."


def _facts_of_search(result: Result) -> dict[str, Any]:
    return {
        "leakage": result.leakage,
        "method": result.method,
        "objectives": result.objectives,
        "seed": result.seed,
        "settings": result.settings,
        "versions": result.versions,
        "seconds": result.seconds,
        "stopped": result.stopped,
        "proof": result.proof,
        "warnings": result.warnings,
    }


def record_of(result: Result) -> dict[str, Any]:
    """A whole result as it is stored."""

    def solution(point: Result) -> dict[str, Any]:
        return {
            "partition": write_partition(point.partition),
            "values": point.values,
            "violations": point.violations,
            "terms": point.terms,
            "scorecard": records.write_scorecard(point.scorecard),
        }

    first, *later = result.repeats
    groups = result.partition.groups
    front_size = len(first.front) if len(first.objectives) > 1 else 0
    return {
        **_facts_of_search(result),
        "ids": result.assignment.index.tolist(),
        "folds": result.assignment.tolist(),
        "groups": None if groups is None else list(map(str, groups)),
        **solution(result),
        "history": records.plain(result.history),
        "trace": None if result.trace is None else records.plain(result.trace),
        "references": result.references,
        "front": [solution(first.with_inner({}).pick(row)) for row in range(front_size)],
        "repeats": list(map(record_of, later)),
    }


def _warn_of_leftovers(path: Path, written: int) -> None:
    """Warn if an earlier run with more repeats has left files that continue our numbering."""
    pattern = re.compile(re.escape(path.stem) + r"_([1-9]\d{0,2})" + re.escape(path.suffix))
    matches = (pattern.fullmatch(file.name) for file in path.parent.iterdir())
    later = [match for match in matches if match and int(match[1]) > written]
    numbers = sorted(int(match[1]) for match in later if is_written_by_us(path.with_name(match[0])))
    if numbers and numbers[0] == written + 1:
        warn(
            f"{listing(f'{path.stem}_{n}{path.suffix}' for n in numbers)} is left from an earlier "
            "run, and may hold another test set. Delete it, or do not use it with this split."
        )


def repeat_paths(path: PathLike, repeats: int) -> list[Path]:
    """The files that a split with so many repeats is saved in."""
    path = Path(path)
    if path.suffix.lower() == ".json":  # one such file holds all repeats
        return [path]
    return [path, *(path.with_stem(f"{path.stem}_{n}") for n in range(2, repeats + 1))]


def check_repeat_paths(path: PathLike, repeats: int) -> None:
    """Refuse to let a repeat overwrite a file that is no split of ours. The user never named it."""
    for later in repeat_paths(path, repeats)[1:]:
        if later.exists() and not is_written_by_us(later):
            raise WdesError(
                f"A repeat would replace {later}, which is no split of ours. Choose another --out."
            )


def _terms(goals: Sequence[Objective], profile: Profile) -> dict[str, Any]:
    """The terms of each fitness that has some, and that is no built-in metric."""
    terms = {}
    for goal in goals:
        if goal.name not in LABELS and goal.has_terms:
            table = goal.table(profile).astype(object)
            table[pd.isna(table)] = None
            terms[goal.name] = table.tolist()
    return terms


def solution_of(
    problem: Problem,
    genes: Array,
    values: Sequence[float],
    metrics: Sequence[Objective] = (),
    scorer: Scorer | None = None,
) -> Solution:
    """Score genes of the problem's space. `scorer` is that of the run which found them."""
    space = problem.space
    profile = Profile.of(space, genes)
    card = Scorecard.of(profile, random_profiles(space), metrics)
    goals = [*metrics, *(scorer.objectives if scorer else ())]
    violations = scorer.constraints.by_name(genes) if scorer and scorer.constraints else {}
    partition = problem.partition(problem.decode(genes))
    return Solution(partition, list(values), card, violations, _terms(goals, profile))
