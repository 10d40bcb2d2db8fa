"""Where splits are worst, for the operators that aim by a metric or a fitness."""

from typing import TYPE_CHECKING, Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research.problem.profile import LABELS

if TYPE_CHECKING:
    from wdes_research.search.population import Population
    from wdes_research.search.run import Run


def _is_metric(by: Any) -> bool:
    return isinstance(by, str) and by in LABELS


def _terms(run: "Run", offspring: "Population", rows: Array, by: Any) -> Array:
    """By row and fold, and perhaps by column. An undefined term counts as the worst."""
    run.measure(offspring, rows)
    profile = offspring.profile(run.space, rows)
    if _is_metric(by):
        terms = profile.table(by)
        terms = terms * run.space.class_weights if terms.ndim == 3 else terms
    else:
        terms = np.array(list(map(run.scorer.guide(by).table, profile.each())))
    if (is_undefined := np.isnan(terms)).any():
        within_rows = tuple(range(1, terms.ndim))
        worst = np.where(is_undefined, 0, terms).max(axis=within_rows, keepdims=True)
        return np.where(is_undefined, 2 * worst + 1, terms)
    return terms


def fold_costs(run: "Run", offspring: "Population", rows: Array, by: Any) -> Array:
    """By row and fold, the sum of the terms of `by`."""
    terms = _terms(run, offspring, rows, by)
    return np.ascontiguousarray(terms if terms.ndim == 2 else terms.sum(axis=2))


def worst_cells(
    run: "Run", offspring: "Population", rows: Array, by: Any
) -> list[tuple[int, Array]]:
    """For each row: the fold of its worst term, and by unit the amounts that this term is about.

    Where the terms name no class or feature, the worst class by `lwd` is taken.
    """
    space = run.space
    terms = _terms(run, offspring, rows, by)
    amounts = (
        space.unit_counts if _is_metric(by) else run.scorer.guide(by).terms[0][1].amounts(space)
    )
    if terms.shape[2:] == amounts.shape[1:]:
        folds, columns = np.divmod(terms.reshape(len(rows), -1).argmax(axis=1), terms.shape[2])
    else:
        amounts = space.unit_counts
        folds = terms.reshape(len(rows), space.n_folds, -1).sum(axis=2).argmax(axis=1)
        columns = _terms(run, offspring, rows, "lwd")[np.arange(len(rows)), folds].argmax(axis=1)
    return [(fold, amounts[:, column]) for fold, column in zip(folds, columns, strict=True)]
