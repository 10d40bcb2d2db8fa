"""The splits that a user gives a search to start from."""

import os
from typing import Any

import numpy as np

from wdes_research._utils.arrays import Array
from wdes_research._utils.component import Component
from wdes_research.errors import WdesError, listing
from wdes_research.leakage.pins import pinned_images, read_pins
from wdes_research.operators import INITIALS
from wdes_research.problem.limits import FREE
from wdes_research.problem.view import View, genes_of


def _is_split(item: Any) -> bool:
    """Whether an item of a list is a whole split, and not one image's fold."""
    return os.path.exists(item) if isinstance(item, str) else not np.isscalar(item)  # noqa: PTH110


def _genes(split: Any, problem: View) -> Array:
    try:
        pins = read_pins(split, problem.data)
        folds = pinned_images(pins, problem.data, problem.fold_names, None)
    except WdesError as error:
        known = listing(map(repr, INITIALS.all()), 20)
        raise WdesError(f"initial must be {known}, a function, or splits. {error}") from error
    if (folds == FREE).any():
        lost = listing(np.array(problem.ids, dtype=object)[folds == FREE])
        raise WdesError(f"The initial split has no fold for {lost}. Give every image one.")
    return genes_of(problem, folds)


def given_starts(initial: Any, problem: View) -> list[Array]:
    """The genes of one split, or of each in a list."""
    is_list = isinstance(initial, list | tuple) and len(initial) > 0
    are_several = is_list and (len(initial) != len(problem.ids) or _is_split(initial[0]))
    return [_genes(split, problem) for split in (initial if are_several else [initial])]


def ordered_starts(initial: Any, problem: View) -> list[Array]:
    """The same in id order, as a run takes them. There are none if `initial` is an operator."""
    if isinstance(initial, Component):
        return []
    return [problem.encode(genes) for genes in given_starts(initial, problem)]
