"""`Problem`, which a user makes from a dataset and options."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from wdes_research._utils.arrays import GENE, Array
from wdes_research._utils.context import CURRENT_RUN
from wdes_research._utils.declarations import takes
from wdes_research.data.dataset import Dataset, id_order
from wdes_research.data.loader import as_dataset
from wdes_research.data.options import ReadOptions
from wdes_research.data.splits.parts import Parts
from wdes_research.data.splits.rounds import Partition
from wdes_research.errors import WdesError, refuse_unknown, warn
from wdes_research.fitness.objective import terms_by
from wdes_research.leakage.separation import Separation
from wdes_research.leakage.ties import SOURCE_GROUPS
from wdes_research.leakage.units import units_of
from wdes_research.options import PROBLEM_OPTIONS, PartKeywords, ProblemKeywords
from wdes_research.problem.construction import make_space
from wdes_research.problem.genes import check_fold_numbers
from wdes_research.problem.limits import FREE
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space
from wdes_research.problem.view import View, genes_of
from wdes_research.request.options import make_problem_parts

# For what may be left out: the keyword that uses it, and the one that declines it.
CHOICES = {
    SOURCE_GROUPS: ("groups='group'", "groups='none'"),
    "look-alikes": ("duplicates='group'", "duplicates='off'"),
}
OF_TILES = ("a block", "buffer=0")


def say_left_out(problems: Iterable["Problem"]) -> None:
    """Tell a researcher, once, what a split to train on would have kept together."""
    all_ties = (problem.separation.ties for problem in problems)
    left_out = dict.fromkeys(what for ties in all_ties for what in ties.left_out)
    for what in left_out:
        to_use, to_decline = CHOICES.get(what, OF_TILES)
        warn(
            "A study or a Problem keeps together only what you declare, so this one ignores "
            f"{what}. Pass {to_use} to keep them together, or {to_decline} to go on without."
        )


@takes(PartKeywords, ProblemKeywords)
class Problem(View):
    """What a search must solve. It is read-only, and in the order of the caller's data.

    A *unit* is what moves: a group, or else an image. Each *gene* is the fold of one unit.

    A problem is for studying a search, so it keeps together only what is declared, and says what
    that leaves out. `split` uses all that is known.

    Parameters
    ----------
    data : Dataset, path, DataFrame or array
        The dataset, a source that `load` reads, or a table of counts.

    Examples
    --------
    >>> data = wdes.synthetic(40, 3, rarity=0.5)
    >>> problem = wdes.Problem(data, folds=2, groups=np.arange(40) // 4)
    >>> genes = problem.random_genes(np.random.default_rng(0))
    >>> len(genes), len(problem.expand(genes))
    (10, 40)
    """

    separation: Separation  # its buffer and its inner folds

    def __init__(
        self, data: Any, folds: int | str | None = None, **options: Unpack[ProblemKeywords]
    ) -> None:
        refuse_unknown("option", options, PROBLEM_OPTIONS)
        made = make_problem_parts(
            as_dataset(data), {"folds": folds, **options}, ReadOptions(), uses_all=False
        )
        vars(self).update(data=made.data, space=made.space, separation=made.separation)
        say_left_out([self])

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "space": self.space, "separation": self.separation}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __fingerprint__(self) -> Any:
        space = self.space
        arrays = (space.pinned, space.sizes, space.class_weights, space.covariates.values)
        groups = None if space.groups is None else space.groups.tolist()
        return [
            self.data,
            repr(space.parts),
            space.tolerance,
            groups,
            self.separation,
            [a.tobytes() for a in arrays],
        ]

    def partition(self, genes: Any) -> Partition:
        """Give the split that genes stand for.

        Parameters
        ----------
        genes : array of int
            The fold of each unit.

        Returns
        -------
        Partition
            Its parts, buffers and rounds.
        """
        partition = Partition(self.space.parts, self.expand(genes), groups=self.groups)
        return self.separation.ties.buffered(partition)

    def breakdown(self, genes: Any, metric: Any = "lwd") -> Array:
        """Measure a split by fold and class.

        During a search this is free for a split that was just evaluated. Any other split counts as
        an evaluation.

        Parameters
        ----------
        genes : array of int
            The fold of each unit, or of each image.
        metric : str or function, default "lwd"
            A built-in metric, or a fitness that has terms.

        Returns
        -------
        array
            The terms, with a row for each fold; NaN where one is undefined.
        """
        if self.n_units < len(self.ids) == len(genes):
            assignment = np.asarray(genes, GENE)
            genes = genes_of(self, assignment)
            if not np.array_equal(self.expand(genes), assignment):
                raise WdesError("This split cuts a group across folds. Measure it with wdes.audit.")
        ordered = self.encode(genes)
        check_fold_numbers(self.space, ordered)
        if (run := CURRENT_RUN.get()) is not None:
            run.charge_for(self.space, ordered)
        return terms_by(self, metric, Profile.of(self.space, ordered)).copy()


def problem_of(
    space: Space, data: Dataset | None = None, separation: Separation | None = None
) -> Problem:
    """The problem of a space, in the order of `data`: by default, in id order."""
    problem = Problem.__new__(Problem)
    state = {"data": space.data if data is None else data, "space": space}
    problem.__setstate__({**state, "separation": separation or Separation()})
    return problem


def inner_problem(problem: Problem, fold: int, rows: Array) -> Problem:
    """The problem of dividing an outer fold's training set, under the same constraints."""
    outer = problem.space
    rules = problem.separation
    part = problem.data.subset(rows)
    used = part.counts.any(axis=0)
    order = id_order(part.ids)
    names = tuple(np.array(part.classes, dtype=object)[used])
    part = replace(part, counts=part.counts[:, used], classes=names)
    places = np.argsort(id_order(problem.ids))[rows][order]
    pins = rules.inner_pins.get(fold, np.full(len(problem.ids), FREE, GENE))[rows][order]
    ties = rules.ties.take(rows)
    weights = outer.class_weights[used]
    try:
        parts = Parts.asked(len(part), rules.inner, None, None)
        ordered = part.subset(order)
        space = make_space(
            ordered,
            parts,
            units_of(ties.take(order), np.array(ordered.ids, object), parts, pins),
            pins,
            rules.inner_tolerance,
            weights / weights.mean() if weights.any() else np.ones(len(weights)),
            outer.covariates._replace(values=outer.covariates.values[places]),
        )
    except WdesError as error:
        raise WdesError(
            f"In the training set of fold {outer.parts.names[fold]}: {error}"
        ) from error
    return problem_of(space, part, Separation(replace(ties, needs_no_advice=True)))
