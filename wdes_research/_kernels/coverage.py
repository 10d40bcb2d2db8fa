"""What it costs when a fold lacks a class."""

from typing import NamedTuple

from wdes_research._kernels.jit import inner
from wdes_research._utils.arrays import Array


class Coverage(NamedTuple):
    """What it costs when a class is absent."""

    absent: Array  # by fold and class
    untrained: Array  # by class: absent from every training fold
    training: Array  # by fold, 1 or 0


@inner
def coverage_change(
    coverage: Coverage, c: int, a: int, b: int, in_a: int, in_b: int, trained: int, moved: int
) -> float:
    """The change in cost when `moved` more holders of class c go from fold b to fold a."""
    gained = moved * (coverage.training[a] - coverage.training[b])
    return (
        coverage.absent[a, c] * (int(in_a + moved == 0) - int(in_a == 0))
        + coverage.absent[b, c] * (int(in_b - moved == 0) - int(in_b == 0))
        + coverage.untrained[c] * (int(trained + gained == 0) - int(trained == 0))
    )
