"""Terms that count: images off a fold's size, and classes that a fold lacks."""

from wdes_research._utils.arrays import Array
from wdes_research.fitness.terms import FITNESS, OF_SPACE, Costs, Term
from wdes_research.problem.profile import Profile
from wdes_research.problem.space import Space


@FITNESS.builtin("sd", arguments=OF_SPACE)
class SampleDistribution(Term):
    """Sample Distribution: the error of the fold sizes."""

    takes_stacks = True
    may_wait = False

    def __init__(self, space: Space) -> None:
        self._folds = space.n_folds

    def by_fold(self, profile: Profile) -> Array:
        return profile.table("sd") / self._folds

    def temperature(self, profile: Profile) -> float:
        return 0.0  # no swap changes it

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.size += weight / self._folds


@FITNESS.builtin("missing", arguments=OF_SPACE, weighs_classes=True)
class Missing(Term):
    """The (class, fold) pairs without a pixel, beyond those that rarity forces.

    `_kernels/coverage.py` prices its moves.
    """

    takes_stacks = True
    may_wait = False

    def __init__(self, space: Space) -> None:
        self._weights = space.class_weights

    def by_fold(self, profile: Profile) -> Array:
        absences = ((profile.totals == 0) * self._weights).sum(axis=-1)
        # The absences that rarity forces are taken off one fold, so that whole numbers stay whole.
        absences[..., 0] -= (profile.allowance * self._weights).sum()
        return absences

    def temperature(self, profile: Profile) -> float:
        return 0.0  # it moves in whole steps, which descent finds

    def add_to(self, costs: Costs, weight: float) -> None:
        costs.missing += weight * self._weights
