"""Where an array's pixels lie in space, and how to turn one array onto another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from wdes_research._utils.arrays import Array

# A share of a pixel. Below one half, each pixel is still nearest to its match in the other grid.
TOLERANCE = 0.25


class Turn(NamedTuple):
    """A new order of an array's axes, and those of the new axes that run backwards."""

    order: tuple[int, ...]
    flipped: tuple[int, ...] = ()

    @property
    def changes_nothing(self) -> bool:
        """Whether every pixel stays where it is."""
        return not self.flipped and list(self.order) == sorted(self.order)

    def apply(self, array: Array) -> Array:
        """The turned array, as a view."""
        return np.flip(array.transpose(self.order), self.flipped)

    def shape_of(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape that an array has after the turn."""
        return tuple(shape[axis] for axis in self.order)

    def describe(self) -> str:
        """The turn in words."""
        steps = []
        if list(self.order) != sorted(self.order):
            order = ", ".join(map(str, self.order))
            steps.append("transposed" if len(self.order) == 2 else f"in the axis order {order}")
        if self.flipped:
            steps.append("flipped along axis " + " and ".join(map(str, self.flipped)))
        return " and ".join(steps)


def all_turns(dimensions: int) -> Iterator[Turn]:
    """Every way to reorder and flip so many axes. The first changes nothing."""
    for order in permutations(range(dimensions)):
        for is_flipped in product((False, True), repeat=dimensions):
            yield Turn(order, tuple(axis for axis in range(dimensions) if is_flipped[axis]))


@dataclass(frozen=True, eq=False)
class Grid:
    """The centre of the pixel at `index` lies at `origin + index @ steps`."""

    shape: tuple[int, ...]
    steps: Array  # a row of x, y and z for each axis of the array
    origin: Array
    system: str = ""  # the code of a map's reference system, where it is known

    @classmethod
    def of(cls, shape: Sequence[int], steps: Any, origin: Any, system: str = "") -> "Grid":
        """A grid without its axes of length 1, since masks are compared without those."""
        long_axes = [axis for axis, length in enumerate(shape) if length > 1]
        steps = np.asarray(steps, float)[long_axes, :3]
        origin = np.asarray(origin, float)[:3]
        return cls(
            tuple(int(shape[axis]) for axis in long_axes),
            np.pad(steps, ((0, 0), (0, 3 - steps.shape[1]))),
            np.pad(origin, (0, 3 - len(origin))),
            system,
        )

    @property
    def spacing(self) -> Array:
        """The distance between neighbouring pixels along each axis."""
        return np.linalg.norm(self.steps, axis=1)

    @property
    def is_sound(self) -> bool:
        """Whether the grid is usable. Some programs fill a header with zeros."""
        is_finite = np.isfinite(self.steps).all() and np.isfinite(self.origin).all()
        return bool(is_finite and self.shape and self.spacing.all())

    def scaled(self, factors: Any) -> "Grid":
        """The same grid in other units, or with x, y or z reversed."""
        return replace(self, steps=self.steps * factors, origin=self.origin * factors)

    def describe(self) -> str:
        """Its size, spacing and place in words."""
        size = " x ".join(map(str, self.shape))
        spacing = " x ".join(f"{step:.6g}" for step in self.spacing)
        origin = ", ".join(f"{value + 0:.9g}" for value in self.origin)
        system = f" in EPSG:{self.system}" if self.system else ""
        return f"{size} pixels of {spacing} from ({origin}){system}"

    def turn_onto(self, target: "Grid") -> Turn | None:
        """The turn that lays each pixel on one of `target`. None if they cover other space."""
        if len(self.shape) != len(target.shape):
            return None
        if self.system and target.system and self.system != target.system:
            return None
        # Row i says how far a step along the target's axis i moves along each of our axes.
        moves = target.steps @ np.linalg.pinv(self.steps)
        order = np.abs(moves).argmax(axis=1)
        is_flipped = moves[np.arange(len(order)), order] < 0
        turn = Turn(tuple(order.tolist()), tuple(np.flatnonzero(is_flipped).tolist()))
        if len(set(turn.order)) < len(order) or turn.shape_of(self.shape) != target.shape:
            return None
        # The gap between two grids is largest at a corner.
        last = np.array(target.shape) - 1
        corners = np.array(list(product((0, 1), repeat=len(order)))) * last
        ours = self.origin + np.where(is_flipped, last - corners, corners) @ self.steps[order]
        theirs = target.origin + corners @ target.steps
        gap = np.linalg.norm(ours - theirs, axis=1).max()
        return turn if gap <= TOLERANCE * target.spacing.min() else None
