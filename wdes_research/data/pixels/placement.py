"""Laying a predicted array on its truth, by what the two files' headers say."""

from pathlib import Path
from typing import NamedTuple

from wdes_research.data.pixels.grids import Grid, Turn
from wdes_research.data.pixels.volumes import metaimage_grids, nifti_grids, nrrd_grids

X_FIRST = (".nii", ".gz", ".nrrd")  # read as x, y, z; pictures and MetaImages are read as z, y, x
BARE_ARRAYS = (".npy", ".npz", ".mat")  # these do not say which axis is which
VOLUMES = (*X_FIRST, ".mha", ".mhd")


class Misplaced(Exception):
    """The two arrays do not lie on one another. The message describes both."""


class OtherSize(Misplaced):
    """They differ in size."""


class Placement(NamedTuple):
    """How to turn a prediction onto its truth."""

    turn: Turn
    is_stated: bool  # False if the files allow several turns, and this is only the usual one


def grids_of(path: Path | None) -> list[Grid]:
    """The grids that a file's header may be taken to state; none if it has no such header."""
    suffix = path.suffix.lower() if path else ""
    if path is None or suffix not in (*VOLUMES, ".tif", ".tiff"):
        return []
    if suffix in (".tif", ".tiff"):
        from wdes_research.data.pixels.tiffs import tiff_grids

        grids = tiff_grids(path)
    elif suffix == ".nrrd":
        grids = nrrd_grids(path)
    else:
        grids = nifti_grids(path) if suffix in X_FIRST else metaimage_grids(path)
    return [grid for grid in grids if grid.is_sound]


def _turns(grids: list[Grid], targets: list[Grid]) -> list[Turn]:
    """The distinct turns that lay one of `grids` on one of `targets`, the usual reading's first."""
    turns = (grid.turn_onto(target) for grid in grids for target in targets)
    return [turn for turn in dict.fromkeys(turns) if turn is not None]


def lie_alike(first: Path, others: list[Path]) -> bool:
    """Whether the arrays of several files can be painted together as they are stored."""
    targets = grids_of(first)
    if not targets:
        return True
    for other in others:
        grids = grids_of(other)
        if grids and not any(turn.changes_nothing for turn in _turns(grids, targets)):
            return False
    return True


def _by_headers(grids: list[Grid], targets: list[Grid]) -> Placement:
    if turns := _turns(grids, targets):
        return Placement(turns[0], is_stated=len(turns) == 1)
    descriptions = grids[0].describe(), targets[0].describe()
    if descriptions[0] == descriptions[1]:
        raise Misplaced("its axes point in other directions")
    raise Misplaced(" against ".join(descriptions))


def place(
    path: Path, shape: tuple[int, ...], truth: Path | None, true_shape: tuple[int, ...]
) -> Placement:
    """How the array of `path` lies on that of `truth`. The shapes have no axis of length 1."""
    targets = [grid for grid in grids_of(truth) if grid.shape == true_shape]
    grids = [grid for grid in grids_of(path) if grid.shape == shape] if targets else []
    if grids:
        return _by_headers(grids, targets)

    suffixes = path.suffix.lower(), truth.suffix.lower() if truth else ""
    as_stored = Turn(tuple(range(len(shape))))
    reverse = Turn(as_stored.order[::-1])
    is_bare = any(suffix in BARE_ARRAYS for suffix in suffixes)
    if not any(suffix in VOLUMES for suffix in suffixes) and len(shape) <= 2:
        turns = [as_stored]
    elif is_bare or (suffixes[0] in X_FIRST) == (suffixes[1] in X_FIRST):
        turns = [as_stored, reverse]
    else:
        turns = [reverse, as_stored]
    for turn in turns:
        if turn.shape_of(shape) == true_shape:
            return Placement(turn, is_stated=len(turns) == 1)
    raise OtherSize(" against ".join(" x ".join(map(str, sides)) for sides in (shape, true_shape)))
